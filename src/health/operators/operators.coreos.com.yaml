# Operator Lifecycle Manager. An installed operator runs on while its upgrade waits for approval.
- apiVersion: operators.coreos.com/v1alpha1
  kind: Subscription
  current: |
    (status.state == 'AtLatestKnown' || has(status.installedCSV) && status.state != 'UpgradeFailed') &&
    !status.?conditions.orValue([]).exists(c, c.type.endsWith('Failed') && c.status == 'True')
- apiVersion: operators.coreos.com/v1alpha1
  kind: ClusterServiceVersion
  current: status.phase == 'Succeeded'
- apiVersion: operators.coreos.com/v1alpha1
  kind: CatalogSource
  current: status.connectionState.lastObservedState in ['READY', 'IDLE']
