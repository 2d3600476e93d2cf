apiVersion: warehouse.edge.ncr.com/v1alpha1
kind: UnpackedPallet
metadata:
  name: checkout
spec:
  repo: registry.example.com/warehouse
  name: checkout
  tag: 2.1.0
  prune: true
  force: false
  interval: 1m
  dependsOn:
    - name: inventory
  unpack:
    runtime: true
    infra: true
    capabilities: [offline]
  parameters:
    store_id: "0042"
    replicas: "3"
