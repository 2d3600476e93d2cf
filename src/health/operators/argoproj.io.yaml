# Argo Rollouts. Its observedGeneration is a string. Before 1.0 that was a hash, and there was no phase.
- apiVersion: argoproj.io/v1alpha1
  kind: Rollout
  inProgress: |
    has(status.phase) && string(status.observedGeneration) != string(metadata.generation) ||
    has(spec.workloadRef) && metadata.?annotations[?'rollout.argoproj.io/workload-generation']
      .optMap(wanted, wanted != status.?workloadObservedGeneration.orValue(wanted)).orValue(false)
  failed: status.?phase.orValue('') == 'Degraded'
  current: |
    has(status.phase) ? status.phase == 'Healthy' :
      status.updatedReplicas == status.replicas &&
      status.conditions.exists(c, c.type == 'Available' && c.status == 'True') &&
      !status.conditions.exists(c, c.type == 'Progressing' && c.status != 'True') &&
      !status.conditions.exists(c, c.type == 'InvalidSpec' && c.status == 'True')
- &analysis
  apiVersion: argoproj.io/v1alpha1
  kind: AnalysisRun
  failed: status.phase in ['Failed', 'Error']
  current: status.phase == 'Successful'
- {<<: *analysis, kind: Experiment}

# Argo CD. An application that is out of sync may be waiting for a person, and still runs.
- apiVersion: argoproj.io/v1alpha1
  kind: Application
  current: |
    status.health.status in ['Healthy', 'Suspended'] &&
    !status.?conditions.orValue([]).exists(c, c.type.endsWith('Error'))
- apiVersion: argoproj.io/v1alpha1
  kind: ApplicationSet
  current: |
    status.conditions.exists(c, c.type == 'ResourcesUpToDate' && c.status == 'True') &&
    !status.conditions.exists(c, c.type in ['ErrorOccurred', 'RolloutProgressing'] && c.status == 'True')

# Argo Workflows. A CronWorkflow has no status until its first run.
- apiVersion: argoproj.io/v1alpha1
  kind: Workflow
  failed: status.phase in ['Failed', 'Error']
  current: status.phase == 'Succeeded'
- apiVersion: argoproj.io/v1alpha1
  kind: CronWorkflow
  current: |
    !has(status.conditions) || status.conditions == null ||
    !status.conditions.exists(c, c.type in ['SpecError', 'SubmissionError'] && c.status == 'True')

# Argo Events.
- &events
  apiVersion: argoproj.io/v1alpha1
  kind: EventBus
  current: status.conditions.exists(c, c.type == 'Deployed') && status.conditions.all(c, c.status == 'True')
- {<<: *events, kind: EventSource}
- {<<: *events, kind: Sensor}
