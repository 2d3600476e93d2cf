apiVersion: apps/v1
kind: Deployment
metadata:
  name: inventory
  annotations:
    # After the Job that migrates the schema, which is in wave 0.
    warehouse.edge.ncr.com/wave: "1"
spec:
  selector:
    matchLabels:
      app: inventory
  template:
    metadata:
      labels:
        app: inventory
        uses-database: "true"
    spec:
      serviceAccountName: inventory
      containers:
        - name: inventory
          image: registry.example.com/shop/inventory:1.4.0
          args:
            - serve
            - --database=postgres
            - --store=${store_id}
          env:
            - name: PGPASSWORD
              valueFrom:
                secretKeyRef: {name: postgres, key: password}
          ports:
            - {name: http, containerPort: 8080}
          resources:
            requests: {cpu: 50m, memory: 64Mi}
---
apiVersion: v1
kind: Service
metadata:
  name: inventory
spec:
  selector:
    app: inventory
  ports:
    - {port: 80, targetPort: http}
