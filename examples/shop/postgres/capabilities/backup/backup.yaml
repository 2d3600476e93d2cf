apiVersion: v1
kind: PersistentVolumeClaim
metadata:
  name: postgres-backups
  annotations:
    # The backups outlive this capability, and this pallet.
    warehouse.edge.ncr.com/prune: disabled
spec:
  accessModes: [ReadWriteOnce]
  resources:
    requests:
      storage: ${db_size}
---
apiVersion: batch/v1
kind: CronJob
metadata:
  name: postgres-backup
spec:
  schedule: 30 3 * * *
  concurrencyPolicy: Forbid
  jobTemplate:
    spec:
      template:
        metadata:
          labels:
            uses-database: "true"
        spec:
          restartPolicy: OnFailure
          containers:
            - name: dump
              image: postgres:17.6
              # The pallet does not declare `day`, so the script needs no escaping.
              command:
                - sh
                - -ec
                - |
                  day=$(date +%a)
                  pg_dump --host=postgres --username=shop --format=custom --file="/backups/${day}.dump"
              env:
                - name: PGPASSWORD
                  valueFrom:
                    secretKeyRef: {name: postgres, key: password}
              volumeMounts:
                - {name: backups, mountPath: /backups}
          volumes:
            - name: backups
              persistentVolumeClaim: {claimName: postgres-backups}
