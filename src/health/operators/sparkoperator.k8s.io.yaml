# The Spark operator. A streaming application never completes.
- apiVersion: sparkoperator.k8s.io/v1beta2
  kind: SparkApplication
  current: status.applicationState.state in ['RUNNING', 'SUCCEEDING', 'COMPLETED', 'SUSPENDED']
- apiVersion: sparkoperator.k8s.io/v1beta2
  kind: ScheduledSparkApplication
  current: spec.?suspend.orValue(false) || status.scheduleState == 'Scheduled'
