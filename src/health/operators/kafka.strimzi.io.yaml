# Strimzi. Trouble is NotReady: True, and Ready is then absent.
- &ready
  apiVersion: kafka.strimzi.io/v1beta2
  kind: Kafka
  current: status.conditions.exists(c, c.type == 'Ready' && c.status == 'True')
- {<<: *ready, kind: KafkaBridge}
- {<<: *ready, kind: KafkaConnect}
- {<<: *ready, kind: KafkaConnector}
- {<<: *ready, kind: KafkaMirrorMaker2}
- {<<: *ready, kind: KafkaTopic}
- {<<: *ready, kind: KafkaUser}
