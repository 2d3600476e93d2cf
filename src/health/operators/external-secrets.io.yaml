# External Secrets. Older releases add a condition for each change, and the last one holds.
- apiVersion: external-secrets.io/v1
  kind: ClusterExternalSecret
  current: |
    status.conditions[size(status.conditions) - 1].type == 'Ready' &&
    status.conditions[size(status.conditions) - 1].status == 'True'
