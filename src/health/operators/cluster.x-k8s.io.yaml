# Cluster API. The summary is Ready in v1beta1, and Available in v1beta2.
- apiVersion: cluster.x-k8s.io/v1beta2
  kind: Cluster
  failed: status.phase == 'Failed'
  current: |
    status.phase == 'Provisioned' &&
    status.conditions.exists(c, c.type in ['Ready', 'Available'] && c.status == 'True') &&
    !status.conditions.exists(c, c.type == 'RollingOut' && c.status == 'True')
- apiVersion: cluster.x-k8s.io/v1beta2
  kind: Machine
  failed: status.phase == 'Failed'
  current: status.phase == 'Running' && !status.?conditions.orValue([]).exists(c, c.type == 'Ready' && c.status != 'True')
- apiVersion: cluster.x-k8s.io/v1beta2
  kind: MachineDeployment
  failed: status.phase == 'Failed'
  current: |
    status.phase == 'Running' &&
    status.?upToDateReplicas.or(status.?updatedReplicas).orValue(0) == status.?replicas.orValue(0) &&
    status.?availableReplicas.orValue(0) == status.?replicas.orValue(0)
# Scaling is the phase of a pool whose size an autoscaler sets.
- apiVersion: cluster.x-k8s.io/v1beta2
  kind: MachinePool
  failed: status.phase == 'Failed'
  current: status.phase in ['Running', 'Scaling']
- apiVersion: controlplane.cluster.x-k8s.io/v1beta2
  kind: KubeadmControlPlane
  current: |
    status.conditions.exists(c, c.type == 'Available' && c.status == 'True') &&
    !status.conditions.exists(c, c.type == 'Ready' && c.status != 'True') &&
    status.?upToDateReplicas.or(status.?updatedReplicas).orValue(0) == status.replicas &&
    status.?readyReplicas.orValue(0) == status.replicas
# It has no condition while it selects no cluster.
- apiVersion: addons.cluster.x-k8s.io/v1beta2
  kind: ClusterResourceSet
  current: status.?conditions.orValue([]).all(c, c.type != 'ResourcesApplied' || c.status == 'True')
