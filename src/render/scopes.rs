//! Which kinds live in a namespace.

use std::{collections::BTreeMap, sync::LazyLock};

use crate::{
    api::{GroupKind, names},
    schema::builtin,
};

#[derive(Clone, Debug, Default)]
pub struct Scopes(BTreeMap<GroupKind, bool>);

/// The kinds that the schema file lacks: Lumper's own, and those that a server must be told to serve.
const OTHER_CLUSTER_SCOPED: [(&str, &str); 6] = [
    (names::GROUP, "Shipment"),
    (names::GROUP, "Site"),
    (names::GROUP, "UnpackedPallet"),
    ("admissionregistration.k8s.io", "MutatingAdmissionPolicy"),
    ("admissionregistration.k8s.io", "MutatingAdmissionPolicyBinding"),
    ("certificates.k8s.io", "ClusterTrustBundle"),
];

pub(super) static BUILTIN: LazyLock<Scopes> = LazyLock::new(|| {
    let generated = builtin::kinds().map(|it| (GroupKind::new(it.group, it.kind), it.namespaced));
    Scopes(generated.chain(OTHER_CLUSTER_SCOPED.map(|(group, kind)| (GroupKind::new(group, kind), false))).collect())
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
