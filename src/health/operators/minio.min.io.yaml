# The MinIO operator.
- apiVersion: minio.min.io/v2
  kind: Tenant
  current: status.currentState == 'Initialized' && status.?healthStatus.orValue('') != 'red'
