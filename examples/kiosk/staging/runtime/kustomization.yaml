resources:
  - ../../base
images:
  - {name: nginx, newTag: "1.29"}
configMapGenerator:
  - name: kiosk
    behavior: merge
    literals: [LOG_LEVEL=debug]
secretGenerator:
  - name: payments
    literals: [API_KEY=test-mode]
