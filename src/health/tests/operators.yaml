# Kinds, written A,B.group, and for each row the start of the verdict, a status, and perhaps a spec and annotations.
# The object is at generation 2. `conditions` is short for the list: Type=Status, then /Reason and @generation if it has them.

postgresql.acid.zalan.do:
  - [ready, {PostgresClusterStatus: Running}]
  - ["waiting: PostgresClusterStatus is SyncFailed", {PostgresClusterStatus: SyncFailed}]
  - ["waiting: no controller has reported on it yet", null]
ClickHouseInstallation.clickhouse.altinity.com ClickHouseKeeperInstallation.clickhouse-keeper.altinity.com:
  - [ready, {status: Completed}]
  - ["waiting: status is Aborted: no quorum", {status: Aborted, errors: [no quorum]}]

Rollout.argoproj.io:
  - [ready, {observedGeneration: "2", phase: Healthy}]
  - [waiting, {observedGeneration: "1", phase: Healthy}]
  - [waiting, {observedGeneration: "1", phase: Degraded}]
  - ["waiting: phase is Paused", {observedGeneration: "2", phase: Paused, conditions: Available=True}]
  - ["failed: phase is Degraded: aborted", {observedGeneration: "2", phase: Degraded, message: aborted}]
  - [ready, {observedGeneration: 5f7c, replicas: 2, updatedReplicas: 2, conditions: Available=True Progressing=True}]
  - [waiting, {observedGeneration: 5f7c, replicas: 2, updatedReplicas: 2, conditions: Available=True Progressing=False}]
  - [ready, {observedGeneration: "2", phase: Healthy, workloadObservedGeneration: "4"}, &by-ref {workloadRef: {name: web}}, &at-4 {rollout.argoproj.io/workload-generation: "4"}]
  - [waiting, {observedGeneration: "2", phase: Healthy, workloadObservedGeneration: "3"}, *by-ref, *at-4]
AnalysisRun,Experiment.argoproj.io:
  - [ready, {phase: Successful}]
  - [waiting, {phase: Inconclusive}]
  - [failed, {phase: Error}]
Application.argoproj.io:
  - [ready, {health: {status: Healthy}, sync: {status: OutOfSync}}]
  - ["waiting: health.status is Degraded", {health: {status: Degraded}}]
  - - "waiting: health.status is Healthy; ComparisonError: no such path"
    - {health: {status: Healthy}, conditions: [{type: ComparisonError, message: no such path}]}
ApplicationSet.argoproj.io:
  - [ready, {conditions: ErrorOccurred=False ResourcesUpToDate=True}]
  - ["waiting: ErrorOccurred: Template", {conditions: ErrorOccurred=True/Template ResourcesUpToDate=False}]
  - [waiting, {conditions: ResourcesUpToDate=True RolloutProgressing=True}]
Workflow.argoproj.io:
  - [ready, {phase: Succeeded}]
  - [waiting, {phase: Running}]
  - [failed, {phase: Failed}]
CronWorkflow.argoproj.io:
  - [ready, null]
  - [ready, {conditions: null, active: []}]
  - ["waiting: SpecError", {conditions: SpecError=True}]
EventBus,EventSource,Sensor.argoproj.io:
  - [ready, {conditions: Configured=True Deployed=True}]
  - ["waiting: Deployed is False", {conditions: Configured=True Deployed=False}]

CephCluster.ceph.rook.io:
  - [ready, {phase: Ready, ceph: {health: HEALTH_WARN}}]
  - ["waiting: phase is Ready, ceph.health is HEALTH_ERR", {phase: Ready, ceph: {health: HEALTH_ERR}}]
  - ["waiting: phase is Progressing", {phase: Progressing}]
CephBlockPool,CephFilesystem,CephObjectStore,CephObjectStoreUser.ceph.rook.io:
  - [ready, {phase: Ready}]
  - [waiting, {phase: Progressing}]

Cluster.cluster.x-k8s.io:
  - [ready, {phase: Provisioned, conditions: Ready=True}]
  - [ready, {phase: Provisioned, conditions: Available=True@2 RollingOut=False@2}]
  - [waiting, {phase: Provisioned, conditions: Available=True@2 RollingOut=True@2}]
  - [waiting, {phase: Provisioning}]
  - [failed, {phase: Failed, observedGeneration: 2}]
  - ["waiting: its controller has seen generation 1", {phase: Failed, observedGeneration: 1}]
Machine,MachinePool.cluster.x-k8s.io:
  - [ready, {phase: Running, conditions: Ready=True}]
  - [waiting, {phase: Provisioned}]
  - ["failed: phase is Failed: no capacity", {phase: Failed, failureMessage: no capacity}]
MachineDeployment.cluster.x-k8s.io:
  - [ready, {phase: Running, replicas: 3, updatedReplicas: 3, availableReplicas: 3}]
  - [ready, {phase: Running}]
  - [waiting, {phase: Running, replicas: 3, upToDateReplicas: 1, availableReplicas: 3}]
  - [failed, {phase: Failed}]
KubeadmControlPlane.controlplane.cluster.x-k8s.io:
  - [ready, {conditions: Available=True, replicas: 3, upToDateReplicas: 3, readyReplicas: 3}]
  - [waiting, {conditions: Available=True Ready=True, replicas: 3, updatedReplicas: 1, readyReplicas: 3}]
ClusterResourceSet.addons.cluster.x-k8s.io:
  - [ready, {observedGeneration: 2}]
  - [ready, {conditions: ResourcesApplied=True}]
  - [waiting, {conditions: ResourcesApplied=False}]

ConfigConnector,ConfigConnectorContext.core.cnrm.cloud.google.com:
  - [ready, {healthy: true}]
  - ["waiting: bad mode", {healthy: false, errors: [bad mode]}]
Provider,Configuration,Function.pkg.crossplane.io:
  - [ready, {conditions: Installed=True Healthy=True}]
  - ["waiting: Installed is False: Unpacking", {conditions: Installed=False/Unpacking Healthy=True}]
  - ["waiting: its controller has seen generation 1", {conditions: Installed=True@1 Healthy=True@1}]
CompositeResourceDefinition.apiextensions.crossplane.io:
  - [ready, {conditions: Established=True}]
  - [waiting, {conditions: Established=True}, {claimNames: {kind: Disk}}]
ClusterExternalSecret.external-secrets.io:
  - [ready, {conditions: NotReady=True Ready=True}]
  - ["waiting: PartiallyReady", {conditions: Ready=True PartiallyReady=True}]
  - [waiting, {conditions: Ready=False}]
Canary.flagger.app:
  - [ready, {phase: Succeeded}]
  - [waiting, {phase: Progressing}]
  - [waiting, {phase: Failed}]
FlinkDeployment,FlinkSessionJob.flink.apache.org:
  - [ready, {lifecycleState: STABLE}]
  - [ready, {jobStatus: {state: RUNNING}}]
  - [waiting, {lifecycleState: DEPLOYED, jobStatus: {state: RUNNING}}]
  - [waiting, {lifecycleState: FAILED}]
  - [failed, {lifecycleState: ROLLED_BACK, observedGeneration: 2}]

HelmRepository.source.toolkit.fluxcd.io:
  - [ready, null, {type: oci}]
  - [ready, {observedGeneration: -1}, {type: oci}]
  - ["waiting: no controller has reported on it yet", {observedGeneration: -1}]
  - [ready, {observedGeneration: 2, conditions: Ready=True}]
  - ["waiting: its controller has seen generation 1", {observedGeneration: 1, conditions: Ready=True}]
  - ["failed: Stalled: URLInvalid", {observedGeneration: 2, conditions: Stalled=True/URLInvalid Ready=False}]
PeerAuthentication.security.istio.io VirtualService.networking.istio.io Telemetry.telemetry.istio.io WasmPlugin.extensions.istio.io:
  - [ready, null]
  - [ready, {observedGeneration: 1}]

HTTPRoute,GRPCRoute,TCPRoute,TLSRoute,UDPRoute.gateway.networking.k8s.io:
  - [ready, null]
  - [waiting, null, &attached {parentRefs: [{name: edge}]}]
  - [ready, {parents: [{conditions: Accepted=False@1}, {conditions: Accepted=True@2 ResolvedRefs=True@2}]}, *attached]
  - [waiting, {parents: [{conditions: Accepted=True@1}]}, *attached]
  - [waiting, {parents: [{conditions: Accepted=True@2 PartiallyInvalid=True@2}]}, *attached]
  - ["waiting: ResolvedRefs is False: BackendNotFound", {parents: [{conditions: ResolvedRefs=False/BackendNotFound}]}, *attached]

Grafana.grafana.integreatly.org:
  - [ready, {stage: complete, stageStatus: success}]
  - ["waiting: stageStatus is failed: no quota", {stage: deployment, stageStatus: failed, lastMessage: no quota}]
GrafanaDashboard.grafana.integreatly.org:
  - [ready, {conditions: DashboardSynchronized=True}]
  - [waiting, {conditions: DashboardSynchronized=False}]
  - ["waiting: NoMatchingInstance", {conditions: NoMatchingInstance=True}]
  - [waiting, null]
Elasticsearch.elasticsearch.k8s.elastic.co:
  - [ready, {phase: Ready, health: yellow}]
  - ["waiting: phase is Ready, health is red", {phase: Ready, health: red}]
  - [waiting, {phase: ApplyingChanges, health: green}]
  - [failed, {phase: Invalid, observedGeneration: 2}]
Kibana.kibana.k8s.elastic.co Agent.agent.k8s.elastic.co ApmServer.apm.k8s.elastic.co Beat.beat.k8s.elastic.co Logstash.logstash.k8s.elastic.co:
  - [ready, {health: green}]
  - [waiting, {health: red}]
Keycloak.k8s.keycloak.org:
  - [ready, {conditions: Ready=True HasErrors=False}]
  - [ready, {conditions: [{type: Ready, status: true}]}]
  - ["waiting: HasErrors", {conditions: Ready=True HasErrors=True}]
Backup,Restore,SqlJob.k8s.mariadb.com:
  - [ready, {conditions: Complete=True/JobComplete}]
  - [ready, {conditions: Complete=False/CronJobScheduled}, {schedule: {cron: "@daily"}}]
  - ["waiting: Complete: JobFailed", {conditions: Complete=True/JobFailed}]
VirtualServer,VirtualServerRoute,TransportServer.k8s.nginx.org:
  - [ready, {state: Warning}]
  - [waiting, {state: Invalid}]
  - [waiting, null]
Kafka,KafkaBridge,KafkaConnect,KafkaConnector,KafkaMirrorMaker2,KafkaTopic,KafkaUser.kafka.strimzi.io:
  - [ready, {conditions: Warning=True Ready=True}]
  - ["waiting: NotReady: TimeoutException", {conditions: NotReady=True/TimeoutException}]
ScaledObject,ScaledJob.keda.sh:
  - [ready, {conditions: Ready=True Active=False Fallback=Unknown}]
  - [ready, {conditions: Ready=Unknown Paused=True}]
  - ["waiting: Fallback", {conditions: Ready=True Fallback=True}]
BroadcastJob.apps.kruise.io:
  - [ready, {phase: completed, failed: 0}]
  - [ready, {phase: running, succeeded: 2, desired: 2}, {completionPolicy: {type: Never}}]
  - [waiting, {phase: running, succeeded: 1, desired: 2}]
  - [waiting, {phase: completed, failed: 1}]
  - [failed, {phase: failed}]

VirtualMachine.kubevirt.io:
  - [ready, {ready: true, observedGeneration: 1}, {runStrategy: Always}]
  - [ready, {printableStatus: Stopped, conditions: Ready=False}, {runStrategy: Halted}]
  - [waiting, {printableStatus: Stopped}, {running: true}]
  - ["waiting: printableStatus is ErrorUnschedulable", {printableStatus: ErrorUnschedulable}]
VirtualMachineInstance.kubevirt.io:
  - [ready, {phase: Running, conditions: Ready=True}]
  - [waiting, {phase: Scheduling}]
  - [failed, {phase: Failed}]
DataVolume.cdi.kubevirt.io:
  - [ready, {phase: WaitForFirstConsumer, conditions: Ready=False}]
  - [waiting, {phase: ImportInProgress}]
  - [failed, {phase: Failed}]

Volume.longhorn.io:
  - [ready, {state: attached, robustness: degraded}]
  - [waiting, {state: detached, robustness: faulted}]
Tenant.minio.min.io:
  - [ready, {currentState: Initialized, healthStatus: green}]
  - [waiting, {currentState: Initialized, healthStatus: red}]
  - [waiting, {currentState: Restarting MinIO}]
MongoDBCommunity.mongodbcommunity.mongodb.com:
  - [ready, {phase: Running}]
  - [waiting, {phase: Pending}]
Prometheus,Alertmanager,PrometheusAgent,ThanosRuler.monitoring.coreos.com:
  - [ready, {conditions: Available=True Reconciled=True, replicas: 2, updatedReplicas: 2}]
  - [waiting, {conditions: Available=True Reconciled=False}]
  - ["waiting: Available is Degraded", {conditions: Available=Degraded Reconciled=True}]
OpenTelemetryCollector.opentelemetry.io:
  - [ready, {scale: {statusReplicas: 2/2}}]
  - [ready, {version: 0.100.0}]
  - ["waiting: scale.statusReplicas is 1/2", {scale: {statusReplicas: 1/2}}]
VMRule.operator.victoriametrics.com:
  - [ready, null]
  - ["waiting: updateStatus is failed: bad query", {updateStatus: failed, reason: bad query}]
VMAgent,VMAlert,VMAlertmanager,VMAuth,VMCluster,VMSingle.operator.victoriametrics.com:
  - [ready, {updateStatus: operational}]
  - [waiting, {updateStatus: expanding}]
  - [waiting, null]

Subscription.operators.coreos.com:
  - [ready, {state: AtLatestKnown}]
  - [ready, {state: UpgradePending, installedCSV: shop.v1}]
  - [waiting, {state: UpgradePending}]
  - [waiting, {state: AtLatestKnown, conditions: InstallPlanFailed=True}]
ClusterServiceVersion.operators.coreos.com:
  - [ready, {phase: Succeeded}]
  - [waiting, {phase: Installing}]
CatalogSource.operators.coreos.com:
  - [ready, {connectionState: {lastObservedState: READY}}]
  - [waiting, {connectionState: {lastObservedState: TRANSIENT_FAILURE}}]
PerconaXtraDBCluster.pxc.percona.com PerconaServerMongoDB.psmdb.percona.com:
  - [ready, {state: ready}]
  - [waiting, {state: initializing}]

Cluster.postgresql.cnpg.io:
  - [ready, {phase: Cluster in healthy state, conditions: Ready=True}]
  - [ready, {phase: Cluster in healthy state, conditions: Ready=False cnpg.io/hibernation=True}]
  - ["waiting: phase is Waiting for user action", {phase: Waiting for user action, conditions: Ready=True}]
Backup.postgresql.cnpg.io:
  - [ready, {phase: completed}]
  - [waiting, {phase: running}]
  - ["failed: phase is failed: no bucket", {phase: failed, error: no bucket}]
Database,Publication,Subscription.postgresql.cnpg.io:
  - [ready, {applied: true}]
  - ["waiting: no such role", {applied: false, message: no such role}]

HTTPProxy.projectcontour.io:
  - [ready, {currentStatus: valid}]
  - [waiting, {currentStatus: invalid}]
  - [waiting, {currentStatus: NotReconciled}]
ExtensionService.projectcontour.io:
  - [ready, {conditions: Valid=True}]
  - [waiting, {conditions: Valid=False}]
RabbitmqCluster.rabbitmq.com:
  - [ready, {conditions: AllReplicasReady=True ClusterAvailable=True NoWarnings=False ReconcileSuccess=True}]
  - ["waiting: AllReplicasReady is False", {conditions: AllReplicasReady=False ClusterAvailable=True ReconcileSuccess=True}]
RedisCluster.redis.redis.opstreelabs.in:
  - [ready, {state: Ready}]
  - [waiting, {state: Bootstrap}]
Route.route.openshift.io:
  - [ready, {ingress: [{conditions: Admitted=False}, {conditions: Admitted=True}]}]
  - ["waiting: Admitted is False: HostAlreadyClaimed", {ingress: [{conditions: Admitted=False/HostAlreadyClaimed}]}]
Service,Configuration.serving.knative.dev:
  - [ready, {conditions: Ready=True}]
  - [waiting, {conditions: Ready=Unknown}]
  - [failed, {observedGeneration: 2, conditions: Ready=False/RevisionFailed}]
InferenceService.serving.kserve.io:
  - [ready, {conditions: Ready=True, modelStatus: {transitionStatus: UpToDate}}]
  - [waiting, {conditions: Ready=True, modelStatus: {transitionStatus: BlockedByFailedLoad}}]
VolumeSnapshot,VolumeSnapshotContent.snapshot.storage.k8s.io:
  - [ready, {readyToUse: true}]
  - ["waiting: no class", {readyToUse: false, error: {message: no class}}]
VirtualService.gateway.solo.io Upstream.gloo.solo.io:
  - [ready, {statuses: {gloo: {state: Accepted}}}]
  - [ready, {state: 1}]
  - [waiting, {statuses: {gloo: {reportedBy: gloo}}}]
  - ["waiting: no upstream", {statuses: {gloo: {state: Rejected, reason: no upstream}}}]
SparkApplication.sparkoperator.k8s.io:
  - [ready, {applicationState: {state: RUNNING}}]
  - ["waiting: applicationState.state is FAILED: no driver", {applicationState: {state: FAILED, errorMessage: no driver}}]
ScheduledSparkApplication.sparkoperator.k8s.io:
  - [ready, {scheduleState: Scheduled}]
  - [waiting, {scheduleState: FailedValidation}]

Backup,Restore.velero.io:
  - [ready, {phase: Completed}]
  - [waiting, {phase: InProgress}]
  - [failed, {phase: PartiallyFailed}]
Schedule.velero.io:
  - [ready, {phase: Enabled}]
  - [ready, null, {paused: true}]
  - ["waiting: phase is FailedValidation: bad cron", {phase: FailedValidation, validationErrors: [bad cron]}]
BackupStorageLocation.velero.io:
  - [ready, {phase: Available}]
  - [waiting, {phase: Unavailable}]
