# Altinity's ClickHouse operator.
- apiVersion: clickhouse.altinity.com/v1
  kind: ClickHouseInstallation
  current: &completed status.status == 'Completed'
- apiVersion: clickhouse-keeper.altinity.com/v1
  kind: ClickHouseKeeperInstallation
  current: *completed
