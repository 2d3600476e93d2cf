name: postgres
version: 17.6.0
description: The shop's database
namespace: shop
parameters:
  db_password:
    description: Of the user `shop`; a real shop sets it from a Secret, with parametersFrom
    secret: true
    default: example-only-Zq81
  db_size:
    description: The size of the data volume
    default: 1Gi
