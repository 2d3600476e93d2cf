resources:
  - kiosk.yaml
configMapGenerator:
  - name: kiosk
    literals:
      - LOG_LEVEL=info
      - QUEUE=queue:4222
