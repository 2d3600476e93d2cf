//! What kustomize 5.8 knows of the built-in kinds. It carries the schema of Kubernetes 1.21, so a newer kind or version
//! is namespaced to it and has no list that merges, and Lumper's own tables would give other results.

use super::object::Gvk;

/// The way to the lists whose items a patch merges. It replaces any other list.
pub struct Shape {
    /// What tells this list's items apart: up to two keys, or none for the values themselves.
    pub keys: Option<&'static [&'static str]>,
    /// Of the map, or of each item.
    fields: &'static [(&'static str, &'static Shape)],
}

impl Shape {
    pub fn field(&self, key: &str) -> Option<&'static Shape> {
        self.fields.iter().find(|(name, _)| *name == key).map(|(_, shape)| *shape)
    }
}

const fn map(fields: &'static [(&'static str, &'static Shape)]) -> Shape {
    Shape { keys: None, fields }
}

const fn by(keys: &'static [&'static str]) -> Shape {
    Shape { keys: Some(keys), fields: &[] }
}

type Field = (&'static str, &'static Shape);

const NAMED: &Shape = &by(&["name"]);
const METADATA: Field = ("metadata", &map(&[("finalizers", &by(&[])), ("ownerReferences", &by(&["uid"]))]));
const CONDITIONS: Field = ("conditions", &by(&["type"]));
const STATUS: Field = ("status", &map(&[CONDITIONS]));

const ENV: Field = ("env", NAMED);
const MOUNTS: Field = ("volumeMounts", &by(&["mountPath"]));
const DEVICES: Field = ("volumeDevices", &by(&["devicePath"]));
const CONTAINERS: &Shape =
    &Shape { fields: &[ENV, MOUNTS, DEVICES, ("ports", &by(&["containerPort", "protocol"]))], ..by(&["name"]) };
const EPHEMERAL: Field = ("ephemeral", &map(&[("volumeClaimTemplate", &map(&[METADATA]))]));
const POD_SPEC: Field = (
    "spec",
    &map(&[
        ("containers", CONTAINERS),
        ("initContainers", CONTAINERS),
        ("ephemeralContainers", &Shape { fields: &[ENV, MOUNTS, DEVICES], ..by(&["name"]) }),
        ("volumes", &Shape { fields: &[EPHEMERAL], ..by(&["name"]) }),
        ("imagePullSecrets", NAMED),
        ("hostAliases", &by(&["ip"])),
        ("topologySpreadConstraints", &by(&["topologyKey", "whenUnsatisfiable"])),
    ]),
);
const TEMPLATE: Field = ("template", &map(&[METADATA, POD_SPEC]));
const WORKLOAD_SPEC: Field = ("spec", &map(&[TEMPLATE]));

const PLAIN: &Shape = &map(&[METADATA]);
const CONDITIONED: &Shape = &map(&[METADATA, STATUS]);
const WORKLOAD: &Shape = &map(&[METADATA, WORKLOAD_SPEC, STATUS]);
const CRON_JOB: &Shape = &map(&[METADATA, ("spec", &map(&[("jobTemplate", &map(&[METADATA, WORKLOAD_SPEC]))]))]);
const POD: &Shape = &map(&[METADATA, POD_SPEC, ("status", &map(&[CONDITIONS, ("podIPs", &by(&["ip"]))]))]);
const POD_TEMPLATE: &Shape = &map(&[METADATA, TEMPLATE]);
const SERVICE: &Shape = &map(&[METADATA, STATUS, ("spec", &map(&[("ports", &by(&["port", "protocol"]))]))]);
const ACCOUNT: &Shape = &map(&[METADATA, ("secrets", NAMED)]);
const WEBHOOKS: &Shape = &map(&[METADATA, ("webhooks", NAMED)]);
const CSI_NODE: &Shape = &map(&[METADATA, ("spec", &map(&[("drivers", NAMED)]))]);
const COMPONENT: &Shape = &map(&[METADATA, CONDITIONS]);
const NODE: &Shape = &map(&[
    METADATA,
    ("spec", &map(&[("podCIDRs", &by(&[]))])),
    ("status", &map(&[CONDITIONS, ("addresses", &by(&["type"]))])),
]);

#[derive(PartialEq)]
enum Scope {
    Cluster,
    Namespace,
}

fn known(Gvk { group, version, kind }: Gvk<'_>) -> Option<(Scope, &'static Shape)> {
    use Scope::{Cluster, Namespace};
    const V1: &[&str] = &["v1"];
    const BETA: &[&str] = &["v1beta1"];
    const BOTH: &[&str] = &["v1", "v1beta1"];
    let (versions, scope, shape) = match (group, kind) {
        ("", "ConfigMap" | "Secret" | "Endpoints" | "Event" | "LimitRange" | "ResourceQuota" | "Binding") => {
            (V1, Namespace, PLAIN)
        }
        ("", "Pod") => (V1, Namespace, POD),
        ("", "PodTemplate") => (V1, Namespace, POD_TEMPLATE),
        ("", "Service") => (V1, Namespace, SERVICE),
        ("", "ServiceAccount") => (V1, Namespace, ACCOUNT),
        ("", "PersistentVolumeClaim") => (V1, Namespace, CONDITIONED),
        ("", "PersistentVolume") => (V1, Cluster, PLAIN),
        ("", "Namespace") => (V1, Cluster, CONDITIONED),
        ("", "Node") => (V1, Cluster, NODE),
        ("", "ComponentStatus") => (V1, Cluster, COMPONENT),
        ("apps", "Deployment" | "StatefulSet" | "DaemonSet" | "ReplicaSet") | ("batch", "Job") => {
            (V1, Namespace, WORKLOAD)
        }
        ("", "ReplicationController") => (V1, Namespace, WORKLOAD),
        ("apps", "ControllerRevision") | ("networking.k8s.io", "NetworkPolicy") => (V1, Namespace, PLAIN),
        ("batch", "CronJob") => (BOTH, Namespace, CRON_JOB),
        ("autoscaling", "HorizontalPodAutoscaler") => (&["v1", "v2beta1", "v2beta2"][..], Namespace, PLAIN),
        ("policy", "PodDisruptionBudget") => (BOTH, Namespace, CONDITIONED),
        ("extensions", "Ingress") | ("storage.k8s.io", "CSIStorageCapacity") => (BETA, Namespace, PLAIN),
        ("rbac.authorization.k8s.io", "Role" | "RoleBinding")
        | ("networking.k8s.io", "Ingress")
        | ("coordination.k8s.io", "Lease")
        | ("discovery.k8s.io", "EndpointSlice")
        | ("events.k8s.io", "Event") => (BOTH, Namespace, PLAIN),
        ("rbac.authorization.k8s.io", "ClusterRole" | "ClusterRoleBinding")
        | ("apiextensions.k8s.io", "CustomResourceDefinition")
        | ("certificates.k8s.io", "CertificateSigningRequest")
        | ("networking.k8s.io", "IngressClass")
        | ("node.k8s.io", "RuntimeClass")
        | ("scheduling.k8s.io", "PriorityClass")
        | ("storage.k8s.io", "CSIDriver" | "StorageClass" | "VolumeAttachment") => (BOTH, Cluster, PLAIN),
        ("storage.k8s.io", "CSINode") => (BOTH, Cluster, CSI_NODE),
        ("apiregistration.k8s.io", "APIService") => (BOTH, Cluster, CONDITIONED),
        ("admissionregistration.k8s.io", "MutatingWebhookConfiguration" | "ValidatingWebhookConfiguration") => {
            (BOTH, Cluster, WEBHOOKS)
        }
        ("flowcontrol.apiserver.k8s.io", "FlowSchema" | "PriorityLevelConfiguration")
        | ("policy", "PodSecurityPolicy") => (BETA, Cluster, PLAIN),
        _ => return None,
    };
    versions.contains(&version).then_some((scope, shape))
}

pub fn is_cluster_scoped(gvk: Gvk<'_>) -> bool {
    known(gvk).is_some_and(|(scope, _)| scope == Scope::Cluster)
}

pub fn shape(gvk: Gvk<'_>) -> Option<&'static Shape> {
    known(gvk).map(|(_, shape)| shape)
}
