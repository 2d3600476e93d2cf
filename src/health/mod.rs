//! Is this object ready, and if not, why. Every answer is a function of the object alone.
//!
//! [`assess`] finds the kind's rule: `workload` and `pod` for what runs, `built_in` for the rest of Kubernetes, `kruise`
//! for three OpenKruise kinds, and `custom` for all others. The rules read objects through `status`.

mod built_in;
mod custom;
mod kruise;
mod pod;
mod status;
#[cfg(test)]
mod tests;
mod workload;

pub use built_in::{is_built_in, waits_for_consumer};
pub use custom::promises_status;
pub use kruise::{percentage, pods_kept_old};
pub use pod::{Cause, Trouble, pod_selector, pod_trouble};
use serde_json::Value;

use crate::api::GroupKind;

/// A message does not repeat the object's name, and is at most about a kilobyte long.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Health {
    Ready,
    /// It may yet become ready with no change to it.
    InProgress(String),
    /// Its controller has given up.
    Failed(String),
}

type Rule = fn(&Value) -> Health;

fn rule(kind: &GroupKind) -> Option<Rule> {
    Some(match kind.pair() {
        ("apps", "Deployment") => workload::deployment,
        ("apps", "StatefulSet") => workload::stateful_set,
        ("apps", "DaemonSet") => workload::daemon_set,
        ("apps", "ReplicaSet") | ("", "ReplicationController") => workload::replica_set,
        ("batch", "Job") => workload::job,
        ("", "Pod") => pod::pod,
        ("", "PersistentVolumeClaim") => built_in::claim,
        ("", "PersistentVolume") => built_in::volume,
        ("", "Node") | ("networking.k8s.io", "ServiceCIDR") => |object| built_in::needs(object, "Ready"),
        ("apiregistration.k8s.io", "APIService") => |object| built_in::needs(object, "Available"),
        ("apiextensions.k8s.io", "CustomResourceDefinition") => built_in::definition,
        ("policy", "PodDisruptionBudget") => built_in::disruption_budget,
        ("certificates.k8s.io", "CertificateSigningRequest") => built_in::signing_request,
        ("flowcontrol.apiserver.k8s.io", "FlowSchema") => built_in::flow_schema,
        ("storage.k8s.io", "VolumeAttachment") => built_in::attachment,
        ("storagemigration.k8s.io", "StorageVersionMigration") => built_in::migration,
        (kruise::GROUP, "CloneSet") => kruise::clone_set,
        (kruise::GROUP, "ImageListPullJob") => kruise::pull_job,
        (kruise::GROUP, "ResourceDistribution") => kruise::distribution,
        _ => return None,
    })
}

/// Whether [`assess`] reads more of this kind than its metadata.
pub fn has_rule(kind: &GroupKind) -> bool {
    rule(kind).is_some() || !is_built_in(kind)
}

/// `promises_status` is what [`promises_status`] says of a custom kind's CRD; other kinds ignore it.
pub fn assess(kind: &GroupKind, object: &Value, promises_status: bool) -> Health {
    let health = match (terminating(&object["metadata"]), rule(kind)) {
        (Some(message), _) => Health::InProgress(message),
        (None, Some(rule)) => rule(object),
        (None, None) if is_built_in(kind) => Health::Ready,
        (None, None) => custom::assess(object, promises_status),
    };
    match health {
        Health::Ready => Health::Ready,
        Health::InProgress(message) => Health::InProgress(bounded(message)),
        Health::Failed(message) => Health::Failed(bounded(message)),
    }
}

fn terminating(metadata: &Value) -> Option<String> {
    metadata["deletionTimestamp"].as_str()?;
    Some(match status::list(status::strings(&metadata["finalizers"])) {
        None => "being deleted".into(),
        Some(finalizers) => format!("being deleted, and held by {finalizers}"),
    })
}

const MESSAGE_LIMIT: usize = 1024;

/// Cuts between words, and marks the cut: redaction looks there for the first words of a secret.
fn bounded(message: String) -> String {
    if message.len() <= MESSAGE_LIMIT {
        return message;
    }
    let head = &message[..message.floor_char_boundary(MESSAGE_LIMIT - '…'.len_utf8())];
    format!("{}…", head.rsplit_once(char::is_whitespace).map_or("", |(words, _)| words))
}
