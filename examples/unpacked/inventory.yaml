apiVersion: warehouse.edge.ncr.com/v1alpha1
kind: UnpackedPallet
metadata:
  name: inventory
spec:
  repo: registry.example.com/warehouse
  name: inventory
  tag: 1.4.0
  prune: true
  force: false
  interval: 1m
  dependsOn:
    - name: postgres
  parameters:
    store_id: "0042"
