apiVersion: apps/v1
kind: Deployment
metadata:
  name: kiosk
spec:
  selector:
    matchLabels: {app: kiosk}
  template:
    metadata:
      labels: {app: kiosk}
    spec:
      imagePullSecrets: [{name: registry-login}]
      containers:
        - name: kiosk
          image: registry.example.com/shop/kiosk:1.0.0
---
# The kiosk starts these itself when the link is down, so no manifest names them and spec.prePull cannot find them.
apiVersion: apps.kruise.io/v1alpha1
kind: ImageListPullJob
metadata:
  name: standby
spec:
  images:
    - registry.example.com/shop/offline-payments:3.2.0
    - registry.example.com/shop/diagnostics:1.4.1
  pullSecrets: [registry-login]
  completionPolicy:
    type: Never # stay, and fill any node that joins
