# KEDA. Fallback means that the scaler cannot read its metric.
- &scaled
  apiVersion: keda.sh/v1alpha1
  kind: ScaledObject
  current: |
    status.conditions.exists(c, c.type in ['Ready', 'Paused'] && c.status == 'True') &&
    !status.conditions.exists(c, c.type == 'Fallback' && c.status == 'True')
- {<<: *scaled, kind: ScaledJob}
