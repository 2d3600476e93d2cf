# The OpenTelemetry operator. It counts pods as text, such as 1/2, and counts none for a sidecar.
- apiVersion: opentelemetry.io/v1beta1
  kind: OpenTelemetryCollector
  current: |
    size(status) > 0 && [status.?scale.statusReplicas.orValue('0/0').split('/')].all(pods, pods[0] == pods[1])
