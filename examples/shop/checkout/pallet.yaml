name: checkout
version: 2.1.0
description: The service behind the tills
namespace: shop
providers: [generic, gke]
dependsOn:
  - {name: inventory, tag: 1.4.0}
parameters:
  store_id:
    description: Printed on receipts
  currency:
    default: EUR
  replicas:
    type: integer
    default: 2
  till_network:
    description: The addresses that may reach the service
    default: 10.20.0.0/24
