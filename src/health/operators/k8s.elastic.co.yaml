# Elastic Cloud on Kubernetes. Elasticsearch on one node is yellow for good, since no replica can be placed.
- apiVersion: elasticsearch.k8s.elastic.co/v1
  kind: Elasticsearch
  failed: has(status.observedGeneration) && status.phase == 'Invalid'
  current: status.phase == 'Ready' && status.health in ['green', 'yellow']
- &green
  apiVersion: kibana.k8s.elastic.co/v1
  kind: Kibana
  current: status.health == 'green'
- {<<: *green, apiVersion: agent.k8s.elastic.co/v1alpha1, kind: Agent}
- {<<: *green, apiVersion: apm.k8s.elastic.co/v1, kind: ApmServer}
- {<<: *green, apiVersion: beat.k8s.elastic.co/v1beta1, kind: Beat}
- {<<: *green, apiVersion: logstash.k8s.elastic.co/v1alpha1, kind: Logstash}
