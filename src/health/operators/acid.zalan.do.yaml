# Zalando's Postgres operator.
- apiVersion: acid.zalan.do/v1
  kind: postgresql
  current: status.PostgresClusterStatus == 'Running'
