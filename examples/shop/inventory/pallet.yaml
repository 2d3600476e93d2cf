name: inventory
version: 1.4.0
description: Counts what is on the shelves, and reorders it
namespace: shop
dependsOn:
  - {name: postgres, tag: 17.6.0}
parameters:
  store_id:
    description: The shop's number, as head office knows it
  reorder_below:
    description: Reorder fresh food when fewer than this many are left
    type: integer
    default: 12
  auto_order:
    description: Send orders without asking the manager
    type: boolean
    default: false
