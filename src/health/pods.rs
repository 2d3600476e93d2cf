//! The pods of a workload: how they are found, and what each says about it.

use serde_json::Value;

use super::{
    Cause, Exits, Trouble, exits, pod_trouble,
    status::{condition, items, strings, text, unobserved},
};

/// How the pods of an object are found.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Pods {
    None,
    Itself,
    /// `spec.selector` is a label selector.
    BySelector,
    /// `spec.selector` is a plain map of labels.
    ByLabels,
}

impl Pods {
    /// The label selector of a workload's pods. It is never the empty one, which would select them all.
    pub fn selector(self, object: &Value) -> Option<String> {
        let selector = &object["spec"]["selector"];
        let (labels, expressions) = match self {
            Self::ByLabels => (selector, &Value::Null),
            Self::BySelector => (&selector["matchLabels"], &selector["matchExpressions"]),
            Self::None | Self::Itself => return None,
        };
        let labels =
            labels.as_object().into_iter().flatten().map(|(key, value)| Some(format!("{key}={}", value.as_str()?)));
        let terms: Vec<_> = labels.chain(items(expressions).iter().map(selector_term)).collect::<Option<_>>()?;
        (!terms.is_empty()).then(|| terms.join(","))
    }
}

fn selector_term(expression: &Value) -> Option<String> {
    let (key, values) = (expression["key"].as_str()?, strings(&expression["values"]).collect::<Vec<_>>().join(","));
    match text(&expression["operator"]) {
        "In" => Some(format!("{key} in ({values})")),
        "NotIn" => Some(format!("{key} notin ({values})")),
        "Exists" => Some(key.into()),
        "DoesNotExist" => Some(format!("!{key}")),
        _ => None,
    }
}

/// A selector may match other workloads' pods too.
pub fn belongs_to(pod: &Value, workload: &Value) -> bool {
    let (pod, workload) = (&pod["metadata"], &workload["metadata"]);
    let replica_set = format!("{}-{}", text(&workload["name"]), text(&pod["labels"]["pod-template-hash"]));
    let owns = |owner: &Value| owner["uid"] == workload["uid"] || owner["name"] == replica_set.as_str();
    items(&pod["ownerReferences"]).iter().any(owns)
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct PodReport {
    pub name: String,
    pub uid: String,
    pub workload_uid: String,
    pub trouble: Option<Trouble>,
    /// Its trouble is more than any new pod has while it starts.
    pub is_broken: bool,
    pub template: Template,
    pub exits: Vec<Exits>,
}

/// Which of a StatefulSet's templates a pod has.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Template {
    /// The newest, or one that the update strategy lets it keep.
    Wanted,
    /// The last that all pods had.
    Previous,
    /// One whose rollout never ended.
    Abandoned,
}

impl PodReport {
    /// `events` are the pod's, if they have been read.
    pub fn new(workload: &Value, pod: &Value, events: Option<&[Value]>) -> Self {
        let trouble = pod_trouble(pod, events);
        let is_broken = trouble.as_ref().is_some_and(|trouble| match trouble.cause {
            // An evicted pod lingers long after it has been replaced.
            Cause::NotReady => pod["status"]["phase"] != "Failed" && has_been_ready(pod),
            cause => cause >= Cause::Crashing,
        });
        let field = |object: &Value, key: &str| text(&object["metadata"][key]).to_owned();
        Self {
            name: field(pod, "name"),
            uid: field(pod, "uid"),
            workload_uid: field(workload, "uid"),
            trouble,
            is_broken,
            template: template(workload, pod),
            exits: exits::of(pod),
        }
    }
}

/// A pod that has never been ready has had its Ready condition since before its containers started.
fn has_been_ready(pod: &Value) -> bool {
    let changed = condition(pod, "Ready").map_or("", |ready| text(&ready.0["lastTransitionTime"]));
    items(&pod["status"]["containerStatuses"]).iter().any(|container| {
        let started = container["state"]["running"]["startedAt"].as_str();
        container["restartCount"].as_u64() > Some(0) || started.is_some_and(|started| started < changed)
    })
}

fn template(workload: &Value, pod: &Value) -> Template {
    let (status, strategy) = (&workload["status"], &workload["spec"]["updateStrategy"]);
    let number = |value: &Value| value.as_u64().unwrap_or_default();
    let first_updated =
        number(&workload["spec"]["ordinals"]["start"]) + number(&strategy["rollingUpdate"]["partition"]);
    let ordinal = text(&pod["metadata"]["name"]).rsplit('-').next().and_then(|ordinal| ordinal.parse().ok());
    let is_rolled = strategy["type"] == "RollingUpdate" && ordinal >= Some(first_updated);
    let is_known = unobserved(workload).is_none() && status["updateRevision"].is_string();
    match pod["metadata"]["labels"]["controller-revision-hash"].as_str().filter(|_| is_rolled && is_known) {
        Some(hash) if status["updateRevision"] == hash => Template::Wanted,
        Some(hash) if status["currentRevision"] == hash => Template::Previous,
        Some(_) => Template::Abandoned,
        None => Template::Wanted,
    }
}
