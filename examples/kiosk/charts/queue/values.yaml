image: nats:2.11
memory: 32Mi
