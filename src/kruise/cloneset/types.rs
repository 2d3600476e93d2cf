//! The CloneSet kind. The doc comments are the descriptions in the CRD.
//!
//! Words and amounts stay loose here, because OpenKruise's own CRD lets any through; `wanted` checks them.

use std::collections::BTreeMap;

use jiff::Timestamp;
use kube::CustomResource;
use schemars::{JsonSchema, Schema, SchemaGenerator, json_schema};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use crate::api::Labels;

/// Which pods to keep, how many, and how to update them.
#[derive(CustomResource, Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[kube(
    group = "apps.kruise.io",
    version = "v1alpha1",
    kind = "CloneSet",
    namespaced,
    shortname = "clone",
    status = "Status",
    doc = "A CloneSet keeps a number of pods of one template, and updates them in place or by re-creating them.",
    scale(
        spec_replicas_path = ".spec.replicas",
        status_replicas_path = ".status.replicas",
        label_selector_path = ".status.labelSelector"
    ),
    printcolumn(name = "DESIRED", type_ = "integer", json_path = ".spec.replicas"),
    printcolumn(name = "UPDATED", type_ = "integer", json_path = ".status.updatedReplicas"),
    printcolumn(name = "UPDATED_READY", type_ = "integer", json_path = ".status.updatedReadyReplicas"),
    printcolumn(name = "READY", type_ = "integer", json_path = ".status.readyReplicas"),
    printcolumn(name = "TOTAL", type_ = "integer", json_path = ".status.replicas"),
    printcolumn(name = "AGE", type_ = "date", json_path = ".metadata.creationTimestamp"),
    printcolumn(
        name = "CONTAINERS",
        type_ = "string",
        priority = 1,
        json_path = ".spec.template.spec.containers[*].name"
    ),
    printcolumn(
        name = "IMAGES",
        type_ = "string",
        priority = 1,
        json_path = ".spec.template.spec.containers[*].image"
    ),
    printcolumn(name = "SELECTOR", type_ = "string", priority = 1, json_path = ".status.labelSelector")
)]
#[serde(rename_all = "camelCase")]
#[schemars(extend("x-kubernetes-validations" = [{
    "rule": "!has(self.selector.matchLabels) || self.selector.matchLabels.all(key, has(self.template.metadata) && \
             has(self.template.metadata.labels) && key in self.template.metadata.labels && \
             self.template.metadata.labels[key] == self.selector.matchLabels[key])",
    "message": "the selector must match the template's labels",
}]))]
pub struct Spec {
    /// How many pods to keep.
    #[serde(default = "number::<1>")]
    #[schemars(range(min = 0))]
    pub replicas: i32,
    /// The labels by which the pods are known. It must match the template, and cannot change.
    #[schemars(schema_with = "selector_schema")]
    pub selector: Labels,
    /// The pod to make. Each change to it is a revision.
    #[schemars(schema_with = "template_schema", required)]
    pub template: Value,
    /// Claims that each pod gets for itself. They are deleted when the controller removes or re-creates their pod.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    #[schemars(schema_with = "claims_schema")]
    pub volume_claim_templates: Vec<Value>,
    /// How long a pod must be ready before it counts as available.
    #[serde(default)]
    #[schemars(range(min = 0))]
    pub min_ready_seconds: i32,
    /// How many revisions to keep beside those in use.
    #[serde(default = "number::<10>")]
    #[schemars(range(min = 0))]
    pub revision_history_limit: i32,
    /// Which pods to remove.
    #[serde(default)]
    pub scale_strategy: ScaleStrategy,
    /// How pods get to a new revision.
    #[serde(default)]
    pub update_strategy: UpdateStrategy,
    /// Labels and finalizers by which another controller delays a pod's deletion or update.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub lifecycle: Option<Lifecycle>,
}

fn number<const N: i32>() -> i32 {
    N
}

fn selector_schema(generator: &mut SchemaGenerator) -> Schema {
    let mut schema = Labels::json_schema(generator);
    // The API server accepts a rule over a map only if the map is bounded.
    if let Some(labels) = schema.pointer_mut("/properties/matchLabels") {
        labels["maxProperties"] = 256.into();
        labels["additionalProperties"]["maxLength"] = 63.into();
    }
    schema.insert("x-kubernetes-map-type".into(), "atomic".into());
    schema.insert(
        "x-kubernetes-validations".into(),
        json!([
            {"rule": "self == oldSelf", "message": "the selector is immutable"},
            {
                "rule": "has(self.matchLabels) && size(self.matchLabels) > 0 || \
                         has(self.matchExpressions) && size(self.matchExpressions) > 0",
                "message": "an empty selector would match every pod",
            },
        ]),
    );
    schema
}

/// An object of which the schema knows only some fields.
fn open(required: &[&str], properties: Value) -> Schema {
    let mut schema =
        json_schema!({"type": "object", "x-kubernetes-preserve-unknown-fields": true, "properties": properties});
    if !required.is_empty() {
        schema.insert("required".into(), required.into());
    }
    schema
}

fn name_schema() -> Value {
    json!({"type": "string", "maxLength": 63, "pattern": "^[a-z0-9]([-a-z0-9]*[a-z0-9])?$"})
}

/// Enough of a pod for the commonest mistakes to be refused at once. The controller has the rest checked by a dry run.
fn template_schema(_: &mut SchemaGenerator) -> Schema {
    let labels = json!({"type": "object", "additionalProperties": {"type": "string", "maxLength": 63}});
    let container = open(&["name"], json!({"name": name_schema(), "image": {"type": "string", "minLength": 1}}));
    let pod = json!({
        "containers": {"type": "array", "minItems": 1, "items": container},
        "restartPolicy": {"type": "string", "enum": ["Always"]},
    });
    open(&["spec"], json!({"metadata": open(&[], json!({"labels": labels})), "spec": open(&["containers"], pod)}))
}

fn claims_schema(_: &mut SchemaGenerator) -> Schema {
    let claim = open(&["metadata"], json!({"metadata": open(&["name"], json!({"name": name_schema()}))}));
    json_schema!({"type": "array", "items": claim})
}

fn amount_schema(_: &mut SchemaGenerator) -> Schema {
    json_schema!({"x-kubernetes-int-or-string": true, "minimum": 0, "pattern": r"^[0-9]+(\.[0-9]+)?%$"})
}

#[derive(Clone, Debug, Default, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct ScaleStrategy {
    /// Pods to remove, and to replace unless replicas is lowered too. A name leaves the list when its pod is gone.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub pods_to_delete: Vec<String>,
}

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
#[schemars(extend("x-kubernetes-validations" = [
    {
        "rule": "!(string(self.maxSurge) in ['0', '0%'] && string(self.maxUnavailable) in ['0', '0%'])",
        "message": "maxSurge and maxUnavailable cannot both be 0",
    },
    {
        "rule": "self.type != 'InPlaceOnly' || string(self.maxSurge) in ['0', '0%']",
        "message": "InPlaceOnly cannot have a maxSurge",
    },
]))]
pub struct UpdateStrategy {
    /// ReCreate replaces pods. InPlaceIfPossible changes them where only images, labels and annotations differ, and
    /// replaces the others. InPlaceOnly leaves the others as they are.
    #[schemars(extend("enum" = ["ReCreate", "InPlaceIfPossible", "InPlaceOnly"]))]
    pub r#type: String,
    /// How many pods stay at old revisions: a number, or a percentage of replicas, rounded up.
    #[schemars(schema_with = "amount_schema")]
    pub partition: Value,
    /// How many pods above replicas there may be while some are replaced. A percentage is rounded up.
    #[schemars(schema_with = "amount_schema")]
    pub max_surge: Value,
    /// How many of replicas may be unavailable. A percentage is rounded up, or down if there is a surge.
    #[schemars(schema_with = "amount_schema")]
    pub max_unavailable: Value,
    /// Stops updating pods. Scaling goes on.
    pub paused: bool,
    /// Settings for updates in place.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub in_place_update_strategy: Option<InPlace>,
    /// Which pods are updated first.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub priority_strategy: Option<Priority>,
    /// Labels whose pods are spread over the whole rollout.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub scatter_strategy: Vec<Scatter>,
}

impl Default for UpdateStrategy {
    fn default() -> Self {
        Self {
            r#type: "ReCreate".into(),
            partition: 0.into(),
            max_surge: 0.into(),
            max_unavailable: "20%".into(),
            paused: false,
            in_place_update_strategy: None,
            priority_strategy: None,
            scatter_strategy: Vec::new(),
        }
    }
}

#[derive(Clone, Debug, Default, Serialize, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
pub struct InPlace {
    /// How long a pod is not ready before its images change, so that traffic can leave it.
    #[schemars(range(min = 0))]
    pub grace_period_seconds: i32,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
#[schemars(extend("x-kubernetes-validations" = [{
    "rule": "!has(self.orderPriority) || !has(self.weightPriority) || \
             size(self.orderPriority) == 0 || size(self.weightPriority) == 0",
    "message": "set orderPriority or weightPriority, not both",
}]))]
pub struct Priority {
    /// Pods with none of these labels go first, then those with the first, and so on.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub order_priority: Vec<Order>,
    /// Pods with the highest sum of weights go first.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub weight_priority: Vec<Weight>,
}

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Order {
    /// A label. The pod with the highest last number in its value goes first.
    #[schemars(length(min = 1))]
    pub ordered_key: String,
}

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Weight {
    /// The pods that get the weight.
    #[schemars(extend("x-kubernetes-map-type" = "atomic"))]
    pub match_selector: Labels,
    /// From 1 to 100.
    #[schemars(range(min = 1, max = 100))]
    pub weight: i32,
}

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct Scatter {
    /// The label's key.
    #[schemars(length(min = 1))]
    pub key: String,
    /// The label's value.
    pub value: String,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Lifecycle {
    /// A pod that has any of these waits as PreparingDelete, and is deleted once it has none.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub pre_delete: Option<Hook>,
    /// A pod that has any of these waits as PreparingUpdate until it has none, and then as Updated until it has all.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub in_place_update: Option<Hook>,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
pub struct Hook {
    /// Labels, with these values.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub labels_handler: BTreeMap<String, String>,
    /// Finalizers.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub finalizers_handler: Vec<String>,
}

/// What the pods are like. One that has ended or is being deleted is not counted.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Status {
    /// The generation of the spec that this status describes.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub observed_generation: Option<i64>,
    /// How many pods there are.
    pub replicas: i32,
    /// How many are ready.
    pub ready_replicas: i32,
    /// How many have been ready for minReadySeconds, and are not being updated or removed.
    pub available_replicas: i32,
    /// How many are at updateRevision.
    pub updated_replicas: i32,
    /// How many are at updateRevision and ready.
    pub updated_ready_replicas: i32,
    /// The ControllerRevision of the template as it is now.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub update_revision: Option<String>,
    /// The last ControllerRevision that all pods had. Pods within the partition are made from it.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub current_revision: Option<String>,
    /// How often a new revision's name was taken. It is part of the next name's hash.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub collision_count: Option<i32>,
    /// The selector as text, for autoscalers.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub label_selector: Option<String>,
    /// InvalidSpec, FailedScale and FailedUpdate, each only while it holds.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub conditions: Vec<Condition>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Condition {
    /// What is wrong.
    pub r#type: String,
    /// True, False or Unknown.
    pub status: String,
    /// The cause, in one word.
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub reason: String,
    /// The cause, and what to do.
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub message: String,
    /// Since when it holds.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(with = "Option<String>", extend("format" = "date-time"))]
    pub last_transition_time: Option<Timestamp>,
}
