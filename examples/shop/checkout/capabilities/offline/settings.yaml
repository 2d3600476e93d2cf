# Replaces the ConfigMap of the base layer: with the link down, small card payments are queued.
apiVersion: v1
kind: ConfigMap
metadata:
  name: checkout
data:
  STORE_ID: ${store_id}
  CURRENCY: ${currency}
  CARD_PAYMENTS: queue-when-offline
  OFFLINE_LIMIT: 50 ${currency}
