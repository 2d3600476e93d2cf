# KServe. It stays Ready on the old model when the new one does not load.
- apiVersion: serving.kserve.io/v1beta1
  kind: InferenceService
  current: |
    status.conditions.exists(c, c.type == 'Stopped' && c.status == 'True') ||
    status.conditions.exists(c, c.type == 'Ready' && c.status == 'True') &&
      status.?modelStatus.transitionStatus.orValue('') in ['', 'UpToDate']
