apiVersion: apps/v1
kind: Deployment
metadata:
  name: kiosk
spec:
  template:
    spec:
      containers:
        - name: kiosk
          resources:
            limits: {memory: 256Mi}
