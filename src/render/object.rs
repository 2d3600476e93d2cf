//! The result of a render.

use std::{collections::BTreeSet, fmt};

use serde::Deserialize;
use serde_json::Value;

use super::{LeftPlaceholders, Redactor};
use crate::{
    api::{Digest, Directives, GroupKind, ObjectId},
    manifest::{Place, Problem},
};

#[derive(Clone, Debug, Default)]
pub struct Rendered {
    /// In the order of the artifact's files.
    pub objects: Vec<Object>,
    pub redactor: Redactor,
    pub warnings: Vec<Problem>,
    /// Those for which the render's own options had no value.
    pub left: LeftPlaceholders,
    /// Set only if an object was put there for want of its own, or by `targetNamespace`.
    pub default_namespace: Option<String>,
    /// The kinds whose scope was guessed.
    pub unknown_kinds: BTreeSet<GroupKind>,
}

impl Rendered {
    /// The images of every pod spec, in whatever kind it is found.
    pub fn images(&self) -> BTreeSet<String> {
        let pods: Vec<_> = self.objects.iter().flat_map(Object::pod_specs).collect();
        let images = pods.iter().flat_map(containers).filter_map(|container| container["image"].as_str());
        images.filter(|image| !image.is_empty()).map(String::from).collect()
    }
}

/// The containers of a pod spec, init containers included.
pub fn containers(pod: &Value) -> impl Iterator<Item = &Value> {
    ["containers", "initContainers"].into_iter().filter_map(|key| pod[key].as_array()).flatten()
}

/// One object, held as compact JSON: a tree of values takes ten times the memory.
#[derive(Clone)]
pub struct Object {
    pub id: ObjectId,
    pub version: String,
    pub place: Place,
    pub directives: Directives,
    /// Of the JSON, with its keys sorted and its nulls still in. A status stores it for a Job that has run, so a change
    /// in how it is taken runs that Job again.
    pub hash: u64,
    json: Box<str>,
}

impl Object {
    pub(super) fn new(id: ObjectId, version: String, place: Place, directives: Directives, json: Box<str>) -> Self {
        Self { id, version, place, directives, hash: Digest::of(json.as_bytes()).fingerprint(), json }
    }

    /// The same object and hash with another body.
    pub(super) fn with_json(&self, json: String) -> Self {
        let Self { id, version, place, directives, hash, json: _ } = self;
        Self {
            id: id.clone(),
            version: version.clone(),
            place: place.clone(),
            directives: directives.clone(),
            hash: *hash,
            json: json.into(),
        }
    }

    pub fn json(&self) -> &[u8] {
        self.json.as_bytes()
    }

    pub fn value(&self) -> Value {
        parse(&self.json)
    }

    /// Every map with a list of `containers`, at any depth, so that custom kinds need no rule of their own.
    pub fn pod_specs(&self) -> Vec<Value> {
        if self.id.is_crd() || !self.json.contains("\"containers\":[") {
            return Vec::new();
        }
        let (object, mut pods) = (self.value(), Vec::new());
        let mut pending = vec![&object];
        while let Some(value) = pending.pop() {
            pods.extend(value["containers"].is_array().then(|| value.clone()));
            pending.extend(value.as_object().into_iter().flat_map(|map| map.values()));
            pending.extend(value.as_array().into_iter().flatten());
        }
        pods
    }
}

/// Without the content, which may be a Secret's.
impl fmt::Debug for Object {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} from {}", self.id, self.place)
    }
}

/// Parses JSON that we wrote. `--max-depth` has bounded its nesting, which may exceed serde_json's limit of 128.
pub(super) fn parse(json: &str) -> Value {
    let mut parser = serde_json::Deserializer::from_str(json);
    parser.disable_recursion_limit();
    Value::deserialize(&mut parser).expect("an object's JSON is valid")
}
