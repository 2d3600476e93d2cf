apiVersion: warehouse.edge.ncr.com/v1alpha1
kind: UnpackedPallet
metadata:
  name: postgres
spec:
  repo: registry.example.com/warehouse
  name: postgres
  tag: 17.6.0
  prune: true
  force: false
  interval: 1m
  unpack:
    runtime: true
    infra: true
    capabilities: [backup]
