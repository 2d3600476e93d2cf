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
      containers:
        - name: kiosk
          image: nginx:1.28
          envFrom:
            - configMapRef: {name: kiosk}
            - secretRef: {name: payments}
          resources:
            limits: {memory: 64Mi}
