labels: {tier: shop}
timeZone: America/Chicago
parameters: {store_id: "0042"}
