# Flux. An OCI repository is only configuration, and keeps the observedGeneration -1 that its CRD fills in.
- apiVersion: source.toolkit.fluxcd.io/v1
  kind: HelmRepository
  ignoresGeneration: true
  inProgress: spec.?type.orValue('') != 'oci' && status.?observedGeneration.orValue(1) < metadata.?generation.orValue(1)
  failed: |
    spec.?type.orValue('') != 'oci' &&
    status.?conditions.orValue([]).exists(c, c.type == 'Stalled' && c.status == 'True')
  current: |
    spec.?type.orValue('') == 'oci' ||
    status.conditions.exists(c, c.type == 'Ready' && c.status == 'True') &&
      !status.conditions.exists(c, c.type == 'Reconciling' && c.status == 'True')
