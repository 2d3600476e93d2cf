# The CSI snapshotter. It tries again after an error.
- &snapshot
  apiVersion: snapshot.storage.k8s.io/v1
  kind: VolumeSnapshot
  current: status.readyToUse
- {<<: *snapshot, kind: VolumeSnapshotContent}
