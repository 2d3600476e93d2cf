//! The pull jobs that put a revision's images on the nodes, each as its workloads would pull it.

use std::collections::{BTreeMap, BTreeSet};

use kube::core::SelectorExt;
use serde::Deserialize;
use serde_json::{Value, json};

use crate::{
    api::{Digest, Labels, ObjectId, Sending, names},
    render::{self, Object},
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
pub fn pulls<'a>(pallet: &str, seed: &str, objects: impl Iterator<Item = &'a Object>) -> Vec<Pull> {
    let sent = objects.filter(|object| object.directives.sending != Sending::Never);
    let pods = sent.flat_map(|object| object.pod_specs().into_iter().map(|pod| (&object.id, pod)));
    group(pallet, seed, pods)
}

fn group<'a>(pallet: &str, seed: &str, pods: impl Iterator<Item = (&'a ObjectId, Value)>) -> Vec<Pull> {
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
    let chosen = by_all || listed("includedNamespaces") || selects(&targets["namespaceLabelSelector"], labels);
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

fn items(list: &Value) -> &[Value] {
    list.as_array().map_or(&[], Vec::as_slice)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn pulls(pods: Vec<Value>) -> Vec<Pull> {
        let id = ObjectId::new("shop", "web", "apps", "Deployment");
        group("till", "seed", pods.into_iter().map(|pod| (&id, pod)))
    }

    #[test]
    fn images_share_a_job_if_they_share_a_login() {
        let pulls = pulls(vec![
            json!({"containers": [{"image": "a"}, {"image": "local", "imagePullPolicy": "Never"}]}),
            json!({"containers": [{"image": "a"}], "initContainers": [{"image": "b"}], "serviceAccountName": "default"}),
            json!({"containers": [{"image": "c"}], "serviceAccountName": "x", "imagePullSecrets": [{"name": "login"}]}),
            json!({"containers": [{"image": "local", "imagePullPolicy": "Never"}], "serviceAccountName": "y"}),
        ]);
        let seen: Vec<_> = pulls.iter().map(|pull| (pull.login.clone(), pull.images.join(" "))).collect();
        assert_eq!(
            seen,
            [(Login::Secrets(vec!["login".into()]), "c".into()), (Login::Account("default".into()), "a b".into())]
        );
        assert_ne!(pulls[0].name, pulls[1].name);
    }

    #[test]
    fn images_go_only_where_their_pods_may_run() {
        let (gpu, many) =
            (json!({"key": "gpu", "operator": "Exists"}), json!({"key": "cores", "operator": "Gt", "values": ["4"]}));
        let terms = json!({"nodeSelectorTerms": [{"matchExpressions": [gpu]}, {"matchExpressions": [many]}]});
        let affinity = json!({"nodeAffinity": {"requiredDuringSchedulingIgnoredDuringExecution": terms}});
        let arm = json!({"arch": "arm64"});
        for (pod, expected) in [
            (json!({"nodeSelector": {}}), json!([null])),
            (json!({"nodeName": "a", "nodeSelector": arm}), json!([{"names": ["a"]}])),
            (
                json!({"nodeSelector": arm, "affinity": affinity}),
                json!([{"matchLabels": arm, "matchExpressions": [gpu]}, {"matchLabels": arm}]),
            ),
        ] {
            assert_eq!(json!(selectors(&pod)), expected);
        }
    }

    #[test]
    fn a_pattern_is_no_image() {
        let jobs = |image: &str| pulls(vec![json!({"containers": [{"image": image}]})]).len();
        for pattern in ["", "!*:latest", "?*", "a.test/*", "a.test/", "a | b", "{{ image }}", "$(IMAGE)", "[a-z]x"] {
            assert_eq!(jobs(pattern), 0, "{pattern}");
        }
        for image in ["a", "a.test:5000/b_c/d-e:V1.2", "a:1@sha256:0f", "[::1]:5000/a", "a:1_"] {
            assert_eq!(jobs(image), 1, "{image}");
        }
    }

    #[test]
    fn a_distribution_reaches_only_its_targets_and_replaces_only_its_own() {
        let reaches = |targets: &Value, namespace, live: Option<Value>| {
            let distribution = json!({"metadata": {"name": "d"}, "spec": {"targets": targets}});
            distributes(&distribution, namespace, &[("team".into(), "x".into())].into(), live.as_ref())
        };
        let (all, shop) = (json!({"allNamespaces": true}), json!({"list": [{"name": "shop"}]}));
        let term = |operator| json!({"namespaceLabelSelector": {"matchExpressions": [{"key": "team", "operator": operator, "values": ["x"]}]}});
        for (targets, expected) in [
            (json!({"namespaceLabelSelector": {}}), false),
            (json!({"includedNamespaces": shop}), true),
            (json!({"allNamespaces": true, "excludedNamespaces": shop}), false),
            (json!({"namespaceLabelSelector": {"matchLabels": {"team": "x"}}}), true),
            (json!({"namespaceLabelSelector": {"matchLabels": {"team": "x", "a": "b"}}}), false),
            (term("In"), true),
            (term("NotIn"), false),
            (term("Like"), false),
        ] {
            assert_eq!(reaches(&targets, "shop", None), expected, "{targets}");
        }
        let owned =
            |name| Some(json!({"metadata": {"ownerReferences": [{"kind": "ResourceDistribution", "name": name}]}}));
        assert!(reaches(&all, "shop", owned("d")) && !reaches(&all, "kube-system", None));
        assert!(!reaches(&all, "shop", owned("other")) && !reaches(&all, "shop", Some(json!({}))));
    }

    #[test]
    fn a_manifest_removes_only_the_labels_that_nobody_else_has_set() {
        let entry = |manager, labels| json!({"manager": manager, "fieldsV1": {"f:metadata": {"f:labels": labels}}});
        let managers = [
            entry("lumper/till", json!({"f:old": {}, "f:both": {}, format!("f:{}", names::OWNER_LABEL): {}})),
            entry("lumper/other", json!({"f:both": {}, "f:theirs": {}})),
        ];
        let labels = json!({"old": "1", "both": "1", "theirs": "1", "unowned": "1", names::OWNER_LABEL: "till"});
        let live = json!({"metadata": {"labels": labels, "managedFields": managers}});
        let after = |shipped| json!(labels_after("till", &ObjectId::of_namespace("shop"), &live, shipped));
        assert_eq!(after(None), labels);
        let shipped = json!({"metadata": {"labels": {"new": "1", "empty": null}}});
        assert_eq!(
            after(Some(&shipped)),
            json!({"new": "1", "empty": "", "both": "1", "theirs": "1", "unowned": "1", names::OWNER_LABEL: "till"})
        );
    }

    #[test]
    fn a_long_list_is_split() {
        let containers: Value = (0..256).map(|number| json!({"image": number.to_string()})).collect();
        let sizes: Vec<_> = pulls(vec![json!({"containers": containers})]).iter().map(|it| it.images.len()).collect();
        assert_eq!(sizes, [255, 1]);
    }
}
