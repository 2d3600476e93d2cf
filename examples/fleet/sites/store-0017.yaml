labels: {tier: canary}
timeZone: Europe/Lisbon
parameters: {store_id: "0017"}
