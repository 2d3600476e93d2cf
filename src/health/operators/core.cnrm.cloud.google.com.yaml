# Config Connector.
- &healthy
  apiVersion: core.cnrm.cloud.google.com/v1beta1
  kind: ConfigConnector
  current: status.healthy
- {<<: *healthy, kind: ConfigConnectorContext}
