# The Flink operator. Early releases have no lifecycleState.
- &job
  apiVersion: flink.apache.org/v1beta1
  kind: FlinkDeployment
  failed: has(status.observedGeneration) && status.?lifecycleState.orValue('') in ['FAILED', 'ROLLED_BACK']
  current: |
    status.?jobManagerDeploymentStatus.orValue('') != 'ERROR' &&
    (has(status.lifecycleState) ? status.lifecycleState in ['STABLE', 'SUSPENDED'] :
      status.jobStatus.state in ['RUNNING', 'FINISHED', 'SUSPENDED'])
- {<<: *job, kind: FlinkSessionJob}
