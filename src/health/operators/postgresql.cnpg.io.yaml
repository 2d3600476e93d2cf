# CloudNativePG. A cluster stays Ready while it waits for a person, or cannot apply a change.
- apiVersion: postgresql.cnpg.io/v1
  kind: Cluster
  current: |
    status.conditions.exists(c, c.type == 'cnpg.io/hibernation' && c.status == 'True') ||
    status.phase == 'Cluster in healthy state' && !status.conditions.exists(c, c.type == 'Ready' && c.status != 'True')
- apiVersion: postgresql.cnpg.io/v1
  kind: Backup
  failed: status.phase == 'failed'
  current: status.phase == 'completed'
- &applied
  apiVersion: postgresql.cnpg.io/v1
  kind: Database
  current: status.applied
- {<<: *applied, kind: Publication}
- {<<: *applied, kind: Subscription}
