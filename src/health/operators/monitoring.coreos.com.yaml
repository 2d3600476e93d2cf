# The Prometheus operator. Available is Degraded while only some pods run.
- &server
  apiVersion: monitoring.coreos.com/v1
  kind: Prometheus
  current: |
    ['Available', 'Reconciled'].all(t, status.conditions.exists(c, c.type == t && c.status == 'True')) &&
    status.?updatedReplicas.orValue(0) == status.?replicas.orValue(0)
- {<<: *server, kind: Alertmanager}
- {<<: *server, kind: PrometheusAgent}
- {<<: *server, kind: ThanosRuler}
