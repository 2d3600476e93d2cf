//! The ImageListPullJob kind. The doc comments are the descriptions in the CRD.
//!
//! Words stay strings here: OpenKruise's own CRD lets any through, and one bad job must not break the watch of all.

use std::collections::BTreeMap;

use jiff::Timestamp;
use k8s_openapi::apimachinery::pkg::util::intstr::IntOrString;
use kube::CustomResource;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::api::Labels;

/// The most images in one job, as in OpenKruise.
pub const MAX_IMAGES: usize = 255;

/// Which images to pull, onto which nodes.
#[derive(CustomResource, Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[kube(
    group = "apps.kruise.io",
    version = "v1alpha1",
    kind = "ImageListPullJob",
    namespaced,
    status = "Status",
    derive = "PartialEq",
    doc = "An ImageListPullJob has nodes pull images before any pod needs them.",
    printcolumn(name = "TOTAL", type_ = "integer", json_path = ".status.desired"),
    printcolumn(name = "SUCCEEDED", type_ = "integer", json_path = ".status.succeeded"),
    printcolumn(name = "COMPLETED", type_ = "integer", json_path = ".status.completed"),
    printcolumn(name = "AGE", type_ = "date", json_path = ".metadata.creationTimestamp")
)]
#[serde(rename_all = "camelCase")]
#[schemars(extend(
    "required" = ["completionPolicy", "images"],
    "x-kubernetes-validations" = [{
        "rule": "!has(self.selector) || !has(self.podSelector)",
        "message": "set selector or podSelector, not both",
    }],
))]
pub struct Spec {
    /// The images to pull, each once.
    // A list of type `set` would merge, so a pallet could not take back an image that someone added. The rule's cost
    // grows with the square of the list, and with `==` also with the names; the controller checks the longest lists.
    #[schemars(length(min = 1, max = MAX_IMAGES), inner(pattern(r"^\S+$")))]
    #[schemars(extend("x-kubernetes-validations" = [{
        "rule": "size(self) > 128 || self.all(a, self.exists_one(b, b in [a]))",
        "message": "an image is named twice",
    }]))]
    pub images: Vec<String>,
    /// When the job ends.
    #[serde(default)]
    pub completion_policy: CompletionPolicy,
    /// Always asks the registry even for an image that the node has. The default is IfNotPresent.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(extend("enum" = ["Always", "IfNotPresent"]))]
    pub image_pull_policy: Option<String>,
    /// How many nodes pull one image at a time: a number, or a percentage of the nodes. The default is 1; 0 pauses.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(schema_with = "parallelism_schema")]
    pub parallelism: Option<IntOrString>,
    /// Pull onto these nodes. With neither this nor podSelector, onto all.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(extend("x-kubernetes-map-type" = "atomic"))]
    pub selector: Option<NodeSelector>,
    /// Pull onto the nodes that run these pods of the job's namespace.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(extend("x-kubernetes-map-type" = "atomic"))]
    pub pod_selector: Option<Labels>,
    /// How long and how often to try.
    #[serde(default)]
    pub pull_policy: PullPolicy,
    /// The names of image pull Secrets in the job's namespace.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub pull_secrets: Vec<String>,
    /// Metadata for the pods that pull, which the kubelet hands to the container runtime with the pull.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub sandbox_config: Option<SandboxConfig>,
}

fn parallelism_schema(_: &mut schemars::SchemaGenerator) -> schemars::Schema {
    schemars::json_schema!({"x-kubernetes-int-or-string": true, "minimum": 0, "pattern": "^[0-9]{1,9}%$"})
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
pub struct CompletionPolicy {
    /// Always ends once every pull has ended. Never stays, and follows new nodes and edits.
    #[schemars(extend("enum" = ["Always", "Never"]))]
    pub r#type: String,
    /// With Always: pulls that have not ended this long after the start fail.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(range(min = 1))]
    pub active_deadline_seconds: Option<i64>,
    /// With Always: the job is deleted this long after its end, also after a failure.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(range(min = 0))]
    pub ttl_seconds_after_finished: Option<i32>,
}

impl Default for CompletionPolicy {
    fn default() -> Self {
        Self { r#type: "Always".into(), active_deadline_seconds: None, ttl_seconds_after_finished: None }
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
pub struct PullPolicy {
    /// How often a failed pull of one image onto one node is tried again.
    #[schemars(range(min = 0))]
    pub backoff_limit: i32,
    /// How long one try may take.
    #[schemars(range(min = 1))]
    pub timeout_seconds: i32,
}

impl Default for PullPolicy {
    fn default() -> Self {
        Self { backoff_limit: 3, timeout_seconds: 600 }
    }
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct NodeSelector {
    /// The names of nodes.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub names: Vec<String>,
    #[serde(flatten)]
    pub labels: Labels,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct SandboxConfig {
    /// Labels of each pod that pulls.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub labels: BTreeMap<String, String>,
    /// Annotations of each pod that pulls.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub annotations: BTreeMap<String, String>,
}

/// How far the pulls have come, counted in images.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Status {
    /// How many images the job has.
    pub desired: i32,
    /// How many are being pulled now.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub active: Option<i32>,
    /// How many have been pulled or given up on every node.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub completed: Option<i32>,
    /// How many are on every node.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub succeeded: Option<i32>,
    /// The images that some node could not pull.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub failed_image_statuses: Vec<FailedImage>,
    /// When the job was first seen.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(with = "Option<String>", extend("format" = "date-time"))]
    pub start_time: Option<Timestamp>,
    /// When the last pull ended. A job of type Never has none.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(with = "Option<String>", extend("format" = "date-time"))]
    pub completion_time: Option<Timestamp>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct FailedImage {
    /// The image.
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub name: String,
    /// The nodes that could not pull it, and why.
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub message: String,
    /// OpenKruise's child job for the image. Lumper makes none, and leaves this out.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub image_pull_job: Option<String>,
}
