apiVersion: apps/v1
kind: Deployment
metadata:
  name: web
  labels: {app: web, tier: front, rank: "3"}
  annotations: {owner: tills}
  finalizers: [example.com/a, example.com/b]
spec:
  replicas: 2
  selector:
    matchLabels: {app: web}
  template:
    metadata:
      creationTimestamp: null
      labels: {app: web}
    spec:
      serviceAccountName: web
      nodeSelector:
      tolerations: [{key: a, operator: Exists}, {key: b, operator: Exists}]
      initContainers:
        - {name: migrate, image: "registry.example.com:5000/shop/web:1.0"}
      containers:
        - name: web
          image: shop/web:1.0
          args: [--db=$(DB), --price=$$5]
          ports: [{containerPort: 80, name: http}, {containerPort: 53, protocol: UDP}]
          env:
            - {name: MODE, value: live}
            - {name: PORT, value: "80"}
            - name: TOKEN
              valueFrom:
                secretKeyRef: {name: keys, key: token}
          envFrom: [{configMapRef: {name: settings}}]
          volumeMounts: [{name: settings, mountPath: /etc/shop}]
        - name: proxy
          image: proxy@sha256:0123abcd
      volumes:
        - {name: settings, configMap: {name: settings}}
        - {name: scratch, emptyDir: {}}
---
apiVersion: apps/v1
kind: StatefulSet
metadata: {name: db, namespace: data, labels: {tier: back}}
spec:
  serviceName: web
  template:
    spec:
      containers: [{name: db, image: db}]
  volumeClaimTemplates: [{metadata: {name: data}}]
---
apiVersion: batch/v1
kind: CronJob
metadata: {name: report}
spec:
  jobTemplate:
    spec:
      template:
        spec:
          containers: [{name: report, image: "shop/web:1.0", envFrom: [{secretRef: {name: keys}}]}]
---
apiVersion: v1
kind: Service
metadata: {name: web, labels: {app: web}}
spec:
  selector: {app: web}
  ports: [{port: 80, name: http}, {port: 443, name: https}]
---
apiVersion: v1
kind: ServiceAccount
metadata: {name: web}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata: {name: reader}
rules: [{resources: [configmaps], resourceNames: [settings, other], verbs: [get]}]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata: {name: web}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: reader}
subjects:
  - {kind: ServiceAccount, name: web}
  - {kind: ServiceAccount, name: default, namespace: old}
  - {kind: ServiceAccount, name: stranger, namespace: far}
---
apiVersion: v1
kind: Namespace
metadata: {name: data}
---
apiVersion: example.com/v1
kind: Till
metadata: {name: till}
spec:
  size: 1
  config: settings
  picture: shop/web:1.0
  containers: [{name: a, image: "shop/web:1.0"}, {name: b, image: db}]
