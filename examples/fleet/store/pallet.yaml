name: store
version: 1.0.0
description: What every shop runs
parameters:
  store_id:
    description: Printed on receipts
