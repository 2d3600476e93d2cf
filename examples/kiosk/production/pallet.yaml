name: kiosk
namespace: kiosk
charts:
  - name: queue
    chart: ../charts/queue
    values: {memory: 128Mi}
