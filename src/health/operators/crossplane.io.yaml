# Crossplane. Managed and composite resources have Ready and Synced, which the general rule reads.
- &package
  apiVersion: pkg.crossplane.io/v1
  kind: Provider
  current: "['Installed', 'Healthy'].all(t, status.conditions.exists(c, c.type == t && c.status == 'True'))"
- {<<: *package, kind: Configuration}
- {<<: *package, kind: Function}
- apiVersion: apiextensions.crossplane.io/v1
  kind: CompositeResourceDefinition
  current: |
    status.conditions.exists(c, c.type == 'Established' && c.status == 'True') &&
    (!has(spec.claimNames) || status.conditions.exists(c, c.type == 'Offered' && c.status == 'True'))
