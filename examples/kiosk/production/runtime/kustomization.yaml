resources:
  - ../../base
  - payments.yaml
replicas:
  - {name: kiosk, count: 2}
