# The MariaDB operator. A Job that has failed is Complete too. One with a schedule is not awaited.
- &job
  apiVersion: k8s.mariadb.com/v1alpha1
  kind: Backup
  current: |
    has(spec.schedule) ||
    status.conditions.exists(c, c.type == 'Complete' && c.status == 'True' && c.reason != 'JobFailed')
- {<<: *job, kind: Restore}
- {<<: *job, kind: SqlJob}
