//! The pull jobs that put a revision's images on the nodes, each as its workloads would pull it.

use std::collections::{BTreeMap, BTreeSet};

use kube::core::SelectorExt;
use serde::Deserialize;
use serde_json::{Value, json};

use crate::{
    api::{Digest, Labels, ObjectId, names},
    manifest::items,
    render,
};

/// OpenKruise refuses a job with more.
const MOST_IMAGES: usize = 255;

#[derive(Clone, Debug, PartialEq)]
pub struct Pull {
    /// The job's name, which changes with the revision.
    pub name: String,
    pub namespace: String,
    pub login: Login,
    /// The job's `selector`, or null for all nodes.
    pub nodes: Value,
    pub images: Vec<String>,
}

/// Where a pod's pull secrets come from.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Login {
    Secrets(Vec<String>),
    /// A pod that names none gets its ServiceAccount's.
    Account(String),
}

impl Login {
    /// The names in the `imagePullSecrets` of a pod spec or a ServiceAccount.
    pub fn secrets(holder: &Value) -> Vec<String> {
        let names = items(&holder["imagePullSecrets"]).iter().filter_map(|secret| secret["name"].as_str());
        names.filter(|name| !name.is_empty()).map(String::from).collect()
    }

    fn of(pod: &Value) -> Self {
        let account = [&pod["serviceAccountName"], &pod["serviceAccount"]].into_iter().filter_map(Value::as_str);
        match Self::secrets(pod) {
            none if none.is_empty() => {
                Self::Account(account.chain(["default"]).find(|it| !it.is_empty()).into_iter().collect())
            }
            secrets => Self::Secrets(secrets),
        }
    }
}

/// One job for each namespace, login and choice of nodes. `seed` tells pallets and revisions apart.
pub fn pulls<'a>(pallet: &str, seed: &str, pods: impl Iterator<Item = (&'a ObjectId, Value)>) -> Vec<Pull> {
    let mut groups = BTreeMap::new();
    for (id, pod) in pods {
        // An image that is never pulled was put on the node by other means.
        let pulled = render::containers(&pod).filter(|container| container["imagePullPolicy"] != "Never");
        let images: Vec<_> = pulled.filter_map(|container| container["image"].as_str()).collect();
        for nodes in selectors(&pod) {
            let key = (id.namespace().unwrap_or("default"), Login::of(&pod), nodes.to_string());
            let (_, all) = groups.entry(key).or_insert_with(|| (nodes, BTreeSet::new()));
            all.extend(images.iter().filter(|image| is_reference(image)).map(|image| image.to_string()));
        }
    }
    let stem: String = pallet.chars().take(40).collect();
    let mut pulls = Vec::new();
    for ((namespace, login, _), (nodes, images)) in groups {
        for images in Vec::from_iter(images).chunks(MOST_IMAGES) {
            let hash = Digest::of(format!("{seed} {}", pulls.len()).as_bytes()).short();
            let name = format!("{}-{hash}", stem.trim_end_matches(['.', '-']));
            pulls.push(Pull {
                name,
                namespace: namespace.into(),
                login: login.clone(),
                nodes: nodes.clone(),
                images: images.into(),
            });
        }
    }
    pulls
}

/// A policy or a template has `containers` too, with patterns and variables that no node could ever pull.
fn is_reference(image: &str) -> bool {
    let plain = |letter: char| letter.is_ascii_alphanumeric();
    // Only an IPv6 host has brackets.
    let rest = image.strip_prefix('[').and_then(|rest| rest.split_once(']')).map(|(_, rest)| rest);
    let rest = rest.filter(|rest| rest.contains('/')).or(image.starts_with(plain).then_some(image));
    rest.is_some_and(|rest| {
        !rest.ends_with(['/', ':', '@']) && rest.chars().all(|it| plain(it) || "._-/:@".contains(it))
    })
}

/// The labels that a live Namespace has once the pallet's manifest for it, if there is one, is applied.
pub fn labels_after(pallet: &str, id: &ObjectId, live: &Value, shipped: Option<&Value>) -> BTreeMap<String, String> {
    let labels_of = |object: &Value| -> BTreeMap<String, String> {
        let labels = object["metadata"]["labels"].as_object().into_iter().flatten();
        labels.map(|(key, value)| (key.clone(), value.as_str().unwrap_or_default().into())).collect()
    };
    let mut labels = labels_of(live);
    if let Some(shipped) = shipped {
        let ours = super::manager(pallet, id);
        let only_ours = |key: &str| {
            let owns = |it: &&Value| it["fieldsV1"]["f:metadata"]["f:labels"].get(format!("f:{key}")).is_some();
            let owners: Vec<_> = items(&live["metadata"]["managedFields"]).iter().filter(owns).collect();
            matches!(owners[..], [owner] if owner["manager"] == ours)
        };
        labels.retain(|key, _| !only_ours(key));
        labels.extend(labels_of(shipped));
        labels.entry(names::OWNER_LABEL.into()).or_insert_with(|| names::label_value(pallet));
    }
    labels
}

/// Whether a ResourceDistribution would put its resource in the namespace. `live` is what has that name there now.
pub fn distributes(
    distribution: &Value,
    namespace: &str,
    labels: &BTreeMap<String, String>,
    live: Option<&Value>,
) -> bool {
    let targets = &distribution["spec"]["targets"];
    let listed = |field: &str| items(&targets[field]["list"]).iter().any(|it| it["name"] == namespace);
    let by_all = targets["allNamespaces"] == true && !matches!(namespace, "kube-system" | "kube-public");
    // At v1alpha1, and at v1beta1.
    let by_labels =
        ["namespaceLabelSelector", "namespaceSelector"].iter().any(|field| selects(&targets[field], labels));
    let chosen = by_all || listed("includedNamespaces") || by_labels;
    let owns =
        |owner: &Value| owner["kind"] == "ResourceDistribution" && owner["name"] == distribution["metadata"]["name"];
    let free = live.is_none_or(|live| items(&live["metadata"]["ownerReferences"]).iter().any(owns));
    chosen && free && !listed("excludedNamespaces")
}

/// An empty selector chooses nothing, and nor does one that is not understood.
fn selects(selector: &Value, labels: &BTreeMap<String, String>) -> bool {
    let selector = Labels::deserialize(selector).ok().and_then(|it| it.selector().ok());
    selector.is_some_and(|selector| !selector.selects_all() && selector.matches(labels))
}

/// Where the pod may run: an image built for one kind of node could never be pulled onto another.
fn selectors(pod: &Value) -> Vec<Value> {
    if let Some(node) = pod["nodeName"].as_str().filter(|name| !name.is_empty()) {
        return vec![json!({"names": [node]})];
    }
    let required = &pod["affinity"]["nodeAffinity"]["requiredDuringSchedulingIgnoredDuringExecution"];
    let selector = |term: &Value| {
        let mut selector = Value::Null;
        if pod["nodeSelector"].as_object().is_some_and(|labels| !labels.is_empty()) {
            selector["matchLabels"] = pod["nodeSelector"].clone();
        }
        // A label selector cannot compare numbers, so it chooses some nodes more.
        let expressions =
            items(&term["matchExpressions"]).iter().filter(|it| it["operator"] != "Gt" && it["operator"] != "Lt");
        if expressions.clone().next().is_some() {
            selector["matchExpressions"] = expressions.cloned().collect();
        }
        selector
    };
    match items(&required["nodeSelectorTerms"]) {
        [] => vec![selector(&Value::Null)],
        terms => terms.iter().map(selector).collect(),
    }
}
