apiVersion: batch/v1
kind: Job
metadata:
  name: inventory-schema
  annotations:
    # A Job cannot be changed, so a new image means a new Job.
    warehouse.edge.ncr.com/force: enabled
spec:
  template:
    metadata:
      labels:
        uses-database: "true"
    spec:
      restartPolicy: OnFailure
      containers:
        - name: migrate
          image: registry.example.com/shop/inventory:1.4.0
          args: [migrate, --database=postgres]
          env:
            - name: PGPASSWORD
              valueFrom:
                secretKeyRef: {name: postgres, key: password}
