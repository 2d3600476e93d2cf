name: kiosk-staging
namespace: kiosk-staging
charts:
  - {name: queue, chart: ../charts/queue}
