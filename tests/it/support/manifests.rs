//! Small manifests that many tests ship. Each begins with `---`, so that they can be joined with `+`.

pub fn config_map(name: &str, value: &str) -> String {
    format!("---\n{{apiVersion: v1, kind: ConfigMap, metadata: {{name: {name}}}, data: {{value: {value:?}}}}}\n")
}

pub fn namespace(name: &str) -> String {
    format!("---\n{{apiVersion: v1, kind: Namespace, metadata: {{name: {name:?}}}}}\n")
}

pub fn service(name: &str, port: u32) -> String {
    format!("---\n{{apiVersion: v1, kind: Service, metadata: {{name: {name}}}, spec: {{ports: [{{port: {port}}}]}}}}\n")
}

/// The simulated node fails an image whose name has `crash`, `missing`, `slow` or `unready` in it.
pub fn deployment(name: &str, image: &str) -> String {
    format!(
        "---
apiVersion: apps/v1
kind: Deployment
metadata: {{name: {name}}}
spec:
  selector: {{matchLabels: {{app: {name}}}}}
  template:
    metadata: {{labels: {{app: {name}}}}}
    spec:
      containers: [{{name: main, image: {image:?}}}]
"
    )
}

pub fn volume_claim(name: &str) -> String {
    let spec = "{accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Gi}}}";
    format!("---\n{{apiVersion: v1, kind: PersistentVolumeClaim, metadata: {{name: {name}}}, spec: {spec}}}\n")
}

/// A Namespace and nine objects in it, of the kinds that the benchmark installs. The ConfigMap `settings` holds `value`.
pub fn app(name: &str, value: &str) -> String {
    const RBAC: &str = "rbac.authorization.k8s.io/v1";
    let pod = "{restartPolicy: Never, containers: [{name: main, image: report}]}";
    let job =
        format!("spec: {{schedule: '0 3 * * *', suspend: true, jobTemplate: {{spec: {{template: {{spec: {pod}}}}}}}}}");
    let objects = [
        ("v1", "ServiceAccount", "web", ""),
        (RBAC, "Role", "web", "rules: [{apiGroups: [''], resources: [configmaps], verbs: [get]}]"),
        (RBAC, "RoleBinding", "web", "roleRef: {kind: Role, name: web}\nsubjects: [{kind: ServiceAccount, name: web}]"),
        ("v1", "ConfigMap", "settings", &format!("data: {{value: {value:?}}}")),
        ("v1", "ConfigMap", "features", "data: {value: all}"),
        ("v1", "Secret", "web", "stringData: {token: not a real token}"),
        ("v1", "Service", "web", "spec: {ports: [{port: 80}]}"),
        ("networking.k8s.io/v1", "NetworkPolicy", "web", "spec: {podSelector: {}}"),
        ("batch/v1", "CronJob", "report", &job),
    ];
    let document = |(version, kind, object, body): (&str, &str, &str, &str)| {
        format!("---\napiVersion: {version}\nkind: {kind}\nmetadata: {{name: {object}, namespace: {name:?}}}\n{body}\n")
    };
    namespace(name) + &objects.map(document).concat()
}
