//! The ResourceDistribution kind. The doc comments are the descriptions in the CRD.

use jiff::Timestamp;
use kube::CustomResource;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

use crate::api::Labels;

/// What to copy, and where to.
#[derive(CustomResource, Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[kube(
    group = "apps.kruise.io",
    version = "v1alpha1",
    kind = "ResourceDistribution",
    shortname = "distributor",
    status = "Status",
    derive = "PartialEq",
    doc = "A ResourceDistribution keeps copies of one Secret or ConfigMap in many namespaces.",
    printcolumn(name = "TOTAL", type_ = "integer", json_path = ".status.desired"),
    printcolumn(name = "SUCCEED", type_ = "integer", json_path = ".status.succeeded"),
    printcolumn(name = "FAILED", type_ = "integer", json_path = ".status.failed")
)]
pub struct Spec {
    /// The whole Secret or ConfigMap, with its name and no namespace.
    #[schemars(schema_with = "resource_schema")]
    pub resource: Map<String, Value>,
    /// The namespaces that get a copy: all that any field chooses, less the excluded.
    pub targets: Targets,
}

fn resource_schema(_: &mut schemars::SchemaGenerator) -> schemars::Schema {
    schemars::json_schema!({
        "type": "object",
        "x-kubernetes-embedded-resource": true,
        "x-kubernetes-preserve-unknown-fields": true,
        "x-kubernetes-validations": [
            {
                "rule": "self.apiVersion == 'v1' && self.kind in ['Secret', 'ConfigMap']",
                "message": "only a v1 Secret or ConfigMap can be distributed",
            },
            {"rule": "has(self.metadata) && has(self.metadata.name)", "message": "metadata.name is required"},
            {
                "rule": "self.kind == oldSelf.kind && self.metadata.name == oldSelf.metadata.name",
                "message": "the resource's kind and name are immutable",
            },
        ],
    })
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Targets {
    /// Every namespace but kube-system and kube-public.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub all_namespaces: Option<bool>,
    /// Namespaces that get no copy, whatever else chooses them.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub excluded_namespaces: Option<Namespaces>,
    /// Namespaces chosen by name. One that does not exist counts as failed until it does.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub included_namespaces: Option<Namespaces>,
    /// Namespaces chosen by label. An empty selector chooses none.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(extend("x-kubernetes-map-type" = "atomic"))]
    pub namespace_label_selector: Option<Labels>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Namespaces {
    /// The namespaces.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub list: Vec<Named>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Named {
    /// The namespace's name.
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub name: String,
}

/// How far the copying has come. A count of zero is left out.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Status {
    /// One for each way to fail. True means that it has happened.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub conditions: Vec<Condition>,
    /// How many namespaces should have a copy.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub desired: Option<i32>,
    /// How many of them have a current one.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub succeeded: Option<i32>,
    /// How many of them do not.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub failed: Option<i32>,
    /// The generation of the spec that this status describes.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub observed_generation: Option<i64>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Condition {
    /// The way to fail, such as ConflictOccurred.
    pub r#type: String,
    /// True or False.
    pub status: String,
    /// The cause, in words.
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub reason: String,
    /// The namespaces where it happened.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub failed_namespace: Vec<String>,
    /// When the status last changed.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(with = "Option<String>", extend("format" = "date-time"))]
    pub last_transition_time: Option<Timestamp>,
}
