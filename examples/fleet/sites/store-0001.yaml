labels: {tier: lab}
timeZone: Europe/Berlin
parameters: {store_id: "0001"}
