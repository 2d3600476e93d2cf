# Three shops in three rings. The times are seconds where a real fleet has hours, so that a rollout can be watched.
name: stores
repo: registry.example.com/stores
interval: 1s
heartbeat: 10m
shipment: {prune: true, rollback: true, timeout: 20s, probation: 3s}
rings:
  - {name: lab, selector: tier=lab, soak: 5s}
  - {name: canary, selector: tier=canary, soak: 5s}
  - {name: rest}
