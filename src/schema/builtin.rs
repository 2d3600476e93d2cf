//! The kinds of Kubernetes itself, from `builtin.jsonl`: its release, a line for each kind, and a line for each type.
//!
//! The controller asks only for the kinds. They come first, so that the rest is never read into its memory.

use std::{
    collections::{BTreeMap, BTreeSet},
    sync::LazyLock,
};

use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::{Shape, openapi};
use crate::api::GroupKind;

const FILE: &str = include_str!("builtin.jsonl");

#[derive(Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Kind<'a> {
    pub group: &'a str,
    pub kind: &'a str,
    pub version: &'a str,
    pub namespaced: bool,
    r#type: &'a str,
}

/// The release whose API server the file was made from, as in `1.34`.
pub fn release() -> &'static str {
    FILE.lines().next().unwrap_or_default().trim_matches('"')
}

/// Each kind that can be applied, once for each of its versions.
pub fn kinds() -> impl Iterator<Item = Kind<'static>> {
    let lines = FILE.lines().skip(1).take_while(|line| line.starts_with('{'));
    lines.map(|line| serde_json::from_str(line).expect("a generated line is a kind"))
}

/// A type by its name, as in `core.v1.Container`.
pub fn named(name: &str) -> Option<&'static Shape> {
    static TYPES: LazyLock<BTreeMap<&str, Shape>> = LazyLock::new(|| {
        let lines = FILE.lines().filter(|line| line.starts_with('['));
        lines.map(|line| serde_json::from_str::<(&str, Shape)>(line).expect("a generated line is a type")).collect()
    });
    TYPES.get(name)
}

pub(super) fn versions<'a>(wanted: &GroupKind) -> impl Iterator<Item = (&'a str, &'a Shape)> {
    static KINDS: LazyLock<Vec<Kind>> = LazyLock::new(|| kinds().collect());
    let same = KINDS.iter().filter(|it| (it.group, it.kind) == wanted.pair());
    same.filter_map(|it| Some((it.version, named(it.r#type)?)))
}

/// The file's text, from what an API server serves at `/openapi/v2`. Custom kinds are left out.
pub fn generate(document: &Value) -> String {
    let entries = |key: &str| document[key].as_object().into_iter().flatten();
    let kinds: BTreeSet<_> = entries("paths").filter_map(|(path, verbs)| applied_at(path, &verbs["patch"])).collect();
    let definitions: BTreeMap<_, _> =
        entries("definitions").filter_map(|(name, schema)| Some((openapi::type_name(name)?, schema))).collect();
    let (mut types, mut pending) = (BTreeMap::new(), Vec::from_iter(kinds.iter().map(|it| it.r#type.to_owned())));
    while let Some(name) = pending.pop() {
        if let Some(schema) = definitions.get(name.as_str()).filter(|_| !types.contains_key(&name)) {
            let shape = openapi::builtin(schema);
            references(&shape, &mut pending);
            types.insert(name, shape);
        }
    }
    let version = document["info"]["version"].as_str().unwrap_or_default().trim_start_matches('v');
    let release = json!(version.split('.').take(2).collect::<Vec<_>>().join("."));
    let lines = [release].into_iter().chain(kinds.iter().map(|it| json!(it))).chain(types.iter().map(|it| json!(it)));
    lines.map(|line| format!("{line}\n")).collect()
}

/// The kind whose objects are patched at this path, unless that is a subresource's.
fn applied_at<'a>(path: &str, patch: &'a Value) -> Option<Kind<'a>> {
    let name = |key: &str| patch["x-kubernetes-group-version-kind"][key].as_str().filter(|_| path.ends_with("/{name}"));
    Some(Kind {
        group: name("group")?,
        kind: name("kind")?,
        version: name("version")?,
        namespaced: path.contains("/{namespace}/"),
        r#type: openapi::type_name(patch["responses"]["200"]["schema"]["$ref"].as_str()?)?,
    })
}

fn references(shape: &Shape, names: &mut Vec<String>) {
    match shape {
        Shape::Ref(name) => names.push(name.clone()),
        Shape::List(list) => references(&list.of, names),
        Shape::Map(values) => references(values, names),
        Shape::Object(object) => object.fields.values().for_each(|field| references(field, names)),
        _ => {}
    }
}
