# One shop. `checkout` depends on `inventory`, and that on `postgres`, so naming it ships all three.
apiVersion: warehouse.edge.ncr.com/v1alpha1
kind: Shipment
metadata:
  name: store
spec:
  repo: registry.example.com/warehouse
  prune: true
  interval: 1m
  unpack:
    runtime: true
    infra: true
    # A pallet that lacks one of these skips it.
    capabilities: [backup, offline]
  parameters:
    store_id: "0042"
  pallets:
    - name: checkout
      parameters:
        replicas: "3"
