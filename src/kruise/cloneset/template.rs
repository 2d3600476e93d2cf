//! From templates to the objects and patches that are sent.

use std::collections::BTreeMap;

use jiff::Timestamp;
use serde_json::{Map, Value, json};

use super::pod::{GATE, INSTANCE, Pod, REPLACED, REVISION, STATE, STATE_SINCE, State, TEMPLATE_HASH, hash_of};

/// The CloneSet, as what it makes refers to it.
#[derive(Clone, PartialEq)]
pub struct Owner {
    pub namespace: String,
    pub name: String,
    pub uid: String,
}

impl Owner {
    pub fn reference(&self) -> Value {
        json!({
            "apiVersion": "apps.kruise.io/v1alpha1",
            "kind": "CloneSet",
            "name": self.name,
            "uid": self.uid,
            "controller": true,
            "blockOwnerDeletion": true,
        })
    }

    /// The name of a pod or a revision.
    pub fn child(&self, suffix: &str) -> String {
        format!("{}-{suffix}", self.name)
    }

    fn claim_name(&self, template: &Value, instance: &str) -> String {
        format!("{}-{}", template["metadata"]["name"].as_str().unwrap_or_default(), self.child(instance))
    }

    fn metadata(&self, name: String, template: &Value, own_labels: Value) -> Value {
        let given = &template["metadata"];
        json!({
            "name": name,
            "labels": merged([&given["labels"], &own_labels]),
            "annotations": given["annotations"],
            "finalizers": given["finalizers"],
            "ownerReferences": [self.reference()],
        })
    }

    pub fn pod(&self, revision: &Revision, claim_templates: &[Value], instance: &str) -> Value {
        let labels = merged([&revision.labels(), &json!({INSTANCE: instance, STATE: State::Normal})]);
        let mut spec = merged([&revision.template["spec"]]);
        let volume = |claim: &Value| {
            let source = json!({"claimName": self.claim_name(claim, instance)});
            json!({"name": claim["metadata"]["name"], "persistentVolumeClaim": source})
        };
        put(&mut spec["volumes"], "name", claim_templates.iter().map(volume));
        // Gates cannot be added later, and the strategy may change.
        put(&mut spec["readinessGates"], "conditionType", [json!({"conditionType": GATE})]);
        let metadata = self.metadata(self.child(instance), &revision.template, labels);
        json!({"apiVersion": "v1", "kind": "Pod", "metadata": metadata, "spec": spec})
    }

    /// `selected` are the labels that the selector asks for.
    pub fn claim(&self, template: &Value, selected: &BTreeMap<String, String>, instance: &str) -> Value {
        let labels = merged([&json!(selected), &json!({INSTANCE: instance})]);
        let metadata = self.metadata(self.claim_name(template, instance), template, labels);
        json!({"apiVersion": "v1", "kind": "PersistentVolumeClaim", "metadata": metadata, "spec": template["spec"]})
    }
}

/// Always an object: the fields of those parts that are objects, the later winning.
pub fn merged<const N: usize>(parts: [&Value; N]) -> Value {
    Value::Object(parts.into_iter().filter_map(Value::as_object).flat_map(Map::clone).collect())
}

/// Adds to a list, in place of the entries with the same `key`. What is no list is left for the API server to refuse.
fn put(list: &mut Value, key: &str, entries: impl IntoIterator<Item = Value>) {
    for entry in entries {
        match list {
            Value::Null => *list = json!([entry]),
            Value::Array(list) => {
                list.retain(|old| old[key] != entry[key]);
                list.push(entry);
            }
            _ => {}
        }
    }
}

#[derive(Clone, Debug)]
pub struct Revision {
    pub name: String,
    pub template: Value,
}

impl Revision {
    pub fn hash(&self) -> &str {
        hash_of(&self.name)
    }

    fn labels(&self) -> Value {
        let fits = self.name.len() <= 63;
        json!({REVISION: if fits { &self.name } else { self.hash() }, TEMPLATE_HASH: self.hash()})
    }
}

/// The difference between two templates, where a running pod can take it.
#[derive(Debug, PartialEq)]
pub struct Change {
    /// A key that goes is null.
    labels: Value,
    annotations: Value,
    images: BTreeMap<String, Value>,
}

impl Change {
    pub fn between(from: &Value, to: &Value) -> Option<Self> {
        let ((from, from_rest), (to, to_rest)) = (Self::split(from), Self::split(to));
        (from_rest == to_rest).then(|| Self {
            labels: difference(&from.labels, &to.labels),
            annotations: difference(&from.annotations, &to.annotations),
            images: to.images.into_iter().filter(|(name, image)| from.images.get(name) != Some(image)).collect(),
        })
    }

    /// The parts of a template that can change in place, and the rest that reaches a pod.
    fn split(template: &Value) -> (Self, [Value; 2]) {
        let (metadata, mut spec) = (&template["metadata"], template["spec"].clone());
        let containers = spec.get_mut("containers").and_then(Value::as_array_mut).into_iter().flatten();
        let image = |container: &mut Value| {
            Some((container["name"].as_str()?.to_owned(), container.as_object_mut()?.remove("image")?))
        };
        let images = containers.filter_map(image).collect();
        let parts = Self { labels: metadata["labels"].clone(), annotations: metadata["annotations"].clone(), images };
        (parts, [spec, metadata["finalizers"].clone()])
    }

    /// A strategic merge patch. It names only what differs, so what others put on the pod or took off it stays so.
    pub fn patch(&self, pod: &Pod, to: &Revision) -> Value {
        let mut replaced = pod.containers.clone();
        replaced.retain(|name, _| self.images.contains_key(name));
        // One that has not restarted since an earlier change still runs the image recorded then.
        replaced.extend(pod.restarting.clone());
        let record = (!replaced.is_empty()).then(|| json!(replaced).to_string());
        let own = json!({INSTANCE: pod.instance(), STATE: pod.state});
        let mut patch = json!({"metadata": {
            "labels": merged([&self.labels, &to.labels(), &own]),
            "annotations": merged([&self.annotations, &json!({REPLACED: record})]),
        }});
        if !self.images.is_empty() {
            let containers = self.images.iter().map(|(name, image)| json!({"name": name, "image": image}));
            patch["spec"] = json!({"containers": containers.collect::<Value>()});
        }
        patch
    }
}

fn difference(from: &Value, to: &Value) -> Value {
    let keys = [from, to].into_iter().filter_map(Value::as_object).flat_map(Map::keys);
    Value::Object(keys.filter(|key| from[key] != to[key]).map(|key| (key.clone(), to[key].clone())).collect())
}

pub fn state_patch(state: State, now: Timestamp) -> Value {
    json!({"metadata": {"labels": {STATE: state}, "annotations": {STATE_SINCE: format!("{now:.0}")}}})
}

/// For the status subresource. A strategic merge leaves the kubelet's conditions alone.
pub fn gate_patch(open: bool, now: Timestamp) -> Value {
    let (status, reason) = if open { ("True", None) } else { ("False", Some("StartInPlaceUpdate")) };
    let gate = json!({"type": GATE, "status": status, "reason": reason, "lastTransitionTime": format!("{now:.0}")});
    json!({"status": {"conditions": [gate]}})
}
