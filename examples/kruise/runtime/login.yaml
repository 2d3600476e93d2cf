apiVersion: v1
kind: Namespace
metadata:
  name: kiosk
  labels:
    shop.example.com/registry-login: "true"
---
# Every namespace with that label gets the login, also one that another pallet creates later.
apiVersion: apps.kruise.io/v1alpha1
kind: ResourceDistribution
metadata:
  name: registry-login
spec:
  resource:
    apiVersion: v1
    kind: Secret
    metadata:
      name: registry-login
    type: kubernetes.io/dockerconfigjson
    stringData:
      .dockerconfigjson: '{"auths": {"registry.example.com": {"username": "shop", "password": "${registry_password}"}}}'
  targets:
    namespaceLabelSelector:
      matchLabels:
        shop.example.com/registry-login: "true"
