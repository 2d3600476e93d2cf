# Rook. HEALTH_WARN is the lasting state of many small clusters that serve their data.
- apiVersion: ceph.rook.io/v1
  kind: CephCluster
  current: status.phase in ['Ready', 'Connected'] && status.ceph.health in ['HEALTH_OK', 'HEALTH_WARN']
- &ready
  apiVersion: ceph.rook.io/v1
  kind: CephBlockPool
  current: status.phase in ['Ready', 'Connected']
- {<<: *ready, kind: CephFilesystem}
- {<<: *ready, kind: CephObjectStore}
- {<<: *ready, kind: CephObjectStoreUser}
