# `lumper install` applies this very file. Lumper never prunes or re-creates an object with the label that all of these have.
apiVersion: v1
kind: Namespace
metadata:
  name: lumper-system
  labels:
    app.kubernetes.io/name: lumper
    pod-security.kubernetes.io/enforce: restricted
---
apiVersion: v1
kind: ServiceAccount
metadata:
  name: lumper
  namespace: lumper-system
  labels:
    app.kubernetes.io/name: lumper
---
# A pallet may hold any kind, RBAC included. `spec.serviceAccount` narrows what one pallet may write.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: lumper
  labels:
    app.kubernetes.io/name: lumper
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: cluster-admin}
subjects:
  - {kind: ServiceAccount, name: lumper, namespace: lumper-system}
---
# Some clusters, GKE's among them, admit a critical pod only to a namespace that has a quota for its class.
apiVersion: v1
kind: ResourceQuota
metadata:
  name: lumper
  namespace: lumper-system
  labels:
    app.kubernetes.io/name: lumper
spec:
  hard: {pods: "100"}
  scopeSelector:
    matchExpressions:
      - {scopeName: PriorityClass, operator: In, values: [system-cluster-critical]}
---
apiVersion: v1
kind: PersistentVolumeClaim
metadata:
  name: lumper-cache
  namespace: lumper-system
  labels:
    app.kubernetes.io/name: lumper
spec:
  # Once per node, not per pod: the old and the new pod both mount it during an upgrade.
  accessModes: [ReadWriteOnce]
  resources:
    requests:
      storage: 1Gi
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: lumper
  namespace: lumper-system
  labels:
    app.kubernetes.io/name: lumper
spec:
  replicas: 1
  # The old pod leads until the new one has been fit to lead for ten seconds.
  minReadySeconds: 10
  strategy:
    type: RollingUpdate
    rollingUpdate: {maxSurge: 1, maxUnavailable: 0}
  revisionHistoryLimit: 2
  selector:
    matchLabels:
      app.kubernetes.io/name: lumper
  template:
    metadata:
      labels:
        app.kubernetes.io/name: lumper
      annotations:
        prometheus.io/scrape: "true"
        prometheus.io/port: "8080"
    spec:
      serviceAccountName: lumper
      priorityClassName: system-cluster-critical
      enableServiceLinks: false
      # Ten seconds for passes to end, and five to release the Lease.
      terminationGracePeriodSeconds: 20
      securityContext:
        runAsNonRoot: true
        runAsUser: 65532
        runAsGroup: 65532
        fsGroup: 65532
        fsGroupChangePolicy: OnRootMismatch
        seccompProfile: {type: RuntimeDefault}
      affinity:
        podAffinity:
          # Beside the old pod, where the volume is attached. A requirement would tie it to a node that has died.
          preferredDuringSchedulingIgnoredDuringExecution:
            - weight: 100
              podAffinityTerm:
                topologyKey: kubernetes.io/hostname
                labelSelector:
                  matchLabels:
                    app.kubernetes.io/name: lumper
      containers:
        - name: lumper
          image: registry.example.com/lumper:0.1.0
          # With `latest` or no tag the default is Always, and a restart would need the registry.
          imagePullPolicy: IfNotPresent
          args: [controller]
          terminationMessagePolicy: FallbackToLogsOnError
          env:
            - {name: LUMPER_LEADER_ELECT, value: "true"}
            - {name: LUMPER_LISTEN, value: "0.0.0.0:8080"}
            - {name: LUMPER_LOG_FORMAT, value: json}
            - {name: LUMPER_CACHE_DIR, value: /var/cache/lumper}
            - {name: LUMPER_CACHE_SIZE, value: 800MiB}
          ports:
            - {name: http, containerPort: 8080}
          readinessProbe:
            httpGet: {path: /readyz, port: http}
            periodSeconds: 5
            timeoutSeconds: 5
          livenessProbe:
            httpGet: {path: /healthz, port: http}
            periodSeconds: 20
            timeoutSeconds: 10
          resources:
            requests: {cpu: 10m, memory: 32Mi}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities:
              drop: [ALL]
          volumeMounts:
            - {name: cache, mountPath: /var/cache/lumper}
      volumes:
        - name: cache
          persistentVolumeClaim: {claimName: lumper-cache}
