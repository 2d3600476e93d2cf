apiVersion: apps/v1
kind: Deployment
metadata:
  name: checkout
spec:
  replicas: ${replicas}
  selector:
    matchLabels:
      app: checkout
  template:
    metadata:
      labels:
        app: checkout
        store: ${store_id}
    spec:
      containers:
        - name: checkout
          image: registry.example.com/shop/checkout:2.1.0
          args: [--inventory=http://inventory]
          envFrom:
            - configMapRef: {name: checkout}
          ports:
            - {name: http, containerPort: 8080}
          readinessProbe:
            httpGet: {path: /ready, port: http}
          resources:
            requests: {cpu: 50m, memory: 64Mi}
