# The RabbitMQ cluster operator. NoWarnings is only advice.
- apiVersion: rabbitmq.com/v1beta1
  kind: RabbitmqCluster
  current: |
    ['AllReplicasReady', 'ClusterAvailable', 'ReconcileSuccess'].all(t,
      status.conditions.exists(c, c.type == t && c.status == 'True'))
