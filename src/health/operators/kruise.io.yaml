# OpenKruise. Its other kinds have their rules in kruise.rs. A job that never completes runs on each new node.
- apiVersion: apps.kruise.io/v1beta1
  kind: BroadcastJob
  failed: status.phase == 'failed'
  current: |
    status.?failed.orValue(0) == 0 && (status.phase == 'completed' ||
      spec.?completionPolicy.type.orValue('') == 'Never' && status.phase == 'running' && status.succeeded == status.desired)
