# Velero.
- &run
  apiVersion: velero.io/v1
  kind: Backup
  failed: status.phase in ['Failed', 'FailedValidation', 'PartiallyFailed']
  current: status.phase == 'Completed'
- {<<: *run, kind: Restore}
- apiVersion: velero.io/v1
  kind: Schedule
  current: spec.?paused.orValue(false) || status.phase == 'Enabled'
- apiVersion: velero.io/v1
  kind: BackupStorageLocation
  current: status.phase == 'Available'
