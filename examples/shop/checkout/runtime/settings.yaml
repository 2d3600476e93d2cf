apiVersion: v1
kind: ConfigMap
metadata:
  name: checkout
data:
  STORE_ID: ${store_id}
  CURRENCY: ${currency}
  CARD_PAYMENTS: online
