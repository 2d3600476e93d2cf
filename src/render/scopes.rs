//! Which kinds live in a namespace.

use std::{collections::BTreeMap, sync::LazyLock};

use crate::api::{GroupKind, names};

#[derive(Clone, Debug, Default)]
pub struct Scopes(BTreeMap<GroupKind, bool>);

/// Each group, with its namespaced and its cluster-scoped kinds.
const KINDS: [(&str, &str, &str); 20] = [
    (
        "",
        "ConfigMap Endpoints Event LimitRange PersistentVolumeClaim Pod PodTemplate ReplicationController ResourceQuota \
         Secret Service ServiceAccount",
        "Namespace Node PersistentVolume",
    ),
    (
        "admissionregistration.k8s.io",
        "",
        "MutatingAdmissionPolicy MutatingAdmissionPolicyBinding MutatingWebhookConfiguration ValidatingAdmissionPolicy \
         ValidatingAdmissionPolicyBinding ValidatingWebhookConfiguration",
    ),
    ("apiextensions.k8s.io", "", "CustomResourceDefinition"),
    ("apiregistration.k8s.io", "", "APIService"),
    ("apps", "ControllerRevision DaemonSet Deployment ReplicaSet StatefulSet", ""),
    ("autoscaling", "HorizontalPodAutoscaler", ""),
    ("batch", "CronJob Job", ""),
    ("certificates.k8s.io", "", "CertificateSigningRequest ClusterTrustBundle"),
    ("coordination.k8s.io", "Lease", ""),
    ("discovery.k8s.io", "EndpointSlice", ""),
    ("events.k8s.io", "Event", ""),
    ("flowcontrol.apiserver.k8s.io", "", "FlowSchema PriorityLevelConfiguration"),
    ("networking.k8s.io", "Ingress NetworkPolicy", "IPAddress IngressClass ServiceCIDR"),
    ("node.k8s.io", "", "RuntimeClass"),
    ("policy", "PodDisruptionBudget", ""),
    ("rbac.authorization.k8s.io", "Role RoleBinding", "ClusterRole ClusterRoleBinding"),
    ("resource.k8s.io", "ResourceClaim ResourceClaimTemplate", "DeviceClass ResourceSlice"),
    ("scheduling.k8s.io", "", "PriorityClass"),
    ("storage.k8s.io", "CSIStorageCapacity", "CSIDriver CSINode StorageClass VolumeAttachment VolumeAttributesClass"),
    (names::GROUP, "", "Shipment UnpackedPallet"),
];

pub(super) static BUILTIN: LazyLock<Scopes> = LazyLock::new(|| {
    let mut scopes = Scopes::default();
    for (group, namespaced, cluster) in KINDS {
        namespaced.split_whitespace().for_each(|kind| scopes.insert(GroupKind::new(group, kind), true));
        cluster.split_whitespace().for_each(|kind| scopes.insert(GroupKind::new(group, kind), false));
    }
    scopes
});

impl Scopes {
    /// The kinds of Kubernetes and of Lumper, for when there is no cluster to ask.
    pub fn builtin() -> Self {
        BUILTIN.clone()
    }

    pub fn insert(&mut self, kind: GroupKind, namespaced: bool) {
        self.0.insert(kind, namespaced);
    }

    pub fn is_namespaced(&self, kind: &GroupKind) -> Option<bool> {
        self.0.get(kind).copied()
    }

    pub(super) fn kinds(&self) -> impl Iterator<Item = &GroupKind> {
        self.0.keys()
    }
}
