# The VictoriaMetrics operator. A rule or a scrape that nothing selects gets no status.
- apiVersion: operator.victoriametrics.com/v1beta1
  current: "!(status.?updateStatus.orValue('') in ['expanding', 'failed'])"
- &server
  apiVersion: operator.victoriametrics.com/v1beta1
  kind: VMAgent
  current: status.?updateStatus.or(status.?clusterStatus).or(status.?status).orValue('') in ['operational', 'paused']
- {<<: *server, kind: VMAlert}
- {<<: *server, kind: VMAlertmanager}
- {<<: *server, kind: VMAuth}
- {<<: *server, kind: VMCluster}
- {<<: *server, kind: VMSingle}
