# Longhorn. A degraded volume still serves its data.
- apiVersion: longhorn.io/v1beta2
  kind: Volume
  current: status.state in ['attached', 'detached'] && status.robustness != 'faulted'
