# Percona's operators for XtraDB Cluster and for MongoDB.
- &cluster
  apiVersion: pxc.percona.com/v1
  kind: PerconaXtraDBCluster
  current: status.state in ['ready', 'paused']
- {<<: *cluster, apiVersion: psmdb.percona.com/v1, kind: PerconaServerMongoDB}
