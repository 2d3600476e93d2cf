//! Manifests built from JSON, and ways to show that the controller has left an object alone.

use lumper::api::names;
use serde_json::{Value, json};

use super::{Request, Shop};

/// Maps are merged, and all else is replaced.
fn overlay(base: &mut Value, more: Value) {
    match more {
        Value::Object(map) if base.is_object() => map.into_iter().for_each(|(key, it)| overlay(&mut base[key], it)),
        other => *base = other,
    }
}

pub fn document(mut base: Value, more: Value) -> String {
    overlay(&mut base, more);
    format!("---\n{base}\n")
}

/// `kind` is written as `apps/v1 Deployment`.
pub fn object(kind: &str, name: &str, more: Value) -> String {
    let (version, kind) = kind.split_once(' ').unwrap();
    document(json!({"apiVersion": version, "kind": kind, "metadata": {"name": name}}), more)
}

/// The manifest of one of these functions, with more laid over it.
pub fn with(manifest: &str, more: Value) -> String {
    document(serde_json::from_str(manifest.trim_start_matches('-')).unwrap(), more)
}

pub fn annotated(manifest: &str, key: &str, value: &str) -> String {
    with(manifest, json!({"metadata": {"annotations": {key: value}}}))
}

pub fn settings(name: &str, data: Value) -> String {
    object("v1 ConfigMap", name, json!({"data": data}))
}

/// A Deployment or StatefulSet whose pods have the label `app`, with more laid over its spec and its one container.
pub fn workload(kind: &str, name: &str, app: &str, spec: Value, container: Value) -> String {
    let mut main = json!({"name": "main", "image": "app:1"});
    overlay(&mut main, container);
    let template = json!({"metadata": {"labels": {"app": app}}, "spec": {"containers": [main]}});
    let base = json!({"spec": {"selector": {"matchLabels": {"app": app}}, "template": template}});
    with(&object(&format!("apps/v1 {kind}"), name, base), json!({"spec": spec}))
}

/// The Deployment `web`.
pub fn web(spec: Value, container: Value) -> String {
    workload("Deployment", "web", "web", spec, container)
}

pub fn containers(workload: &Value) -> &Value {
    &workload["spec"]["template"]["spec"]["containers"]
}

pub fn env(names: &[&str]) -> Value {
    names.iter().map(|name| json!({"name": name, "value": "1"})).collect()
}

/// The kind `Disk.@shop@.example.com`, whose spec has these properties.
pub fn disk_definition(properties: Value) -> String {
    let status = json!({"type": "object", "x-kubernetes-preserve-unknown-fields": true});
    let schema = json!({"type": "object", "properties": {"spec": {"type": "object", "properties": properties}, "status": status}});
    let version = json!({"name": "v1", "served": true, "storage": true, "schema": {"openAPIV3Schema": schema}});
    let spec = json!({"group": "@shop@.example.com", "scope": "Namespaced",
        "names": {"kind": "Disk", "plural": "disks"}, "versions": [version]});
    object("apiextensions.k8s.io/v1 CustomResourceDefinition", "disks.@shop@.example.com", json!({"spec": spec}))
}

pub const DISK: &str = "Disk.@shop@.example.com/disk";

pub fn disk(spec: Value) -> String {
    object("@shop@.example.com/v1 Disk", "disk", json!({"spec": spec}))
}

/// A ConfigMap and a Deployment for [`barrier`].
pub fn sentinels() -> String {
    settings("sentinel", json!({"a": "b"}))
        + &workload("Deployment", "sentinel", "sentinel", json!({"replicas": 0}), json!({}))
}

/// Returns once the controller has dealt with every earlier change to objects of this kind, which one watch brings in
/// order. The second repair comes in a later pass than the first, so all that the first pass sent is in the audit log.
pub async fn barrier(shop: &Shop<'_>, kind: &str) {
    let sentinel = format!("{kind}/sentinel");
    for _ in 0..2 {
        shop.patch(&sentinel, json!({"metadata": {"labels": {names::OWNER_LABEL: null}}})).await;
        shop.until(&sentinel, |it| it["metadata"]["labels"][names::OWNER_LABEL].is_string()).await;
    }
}

/// The controller's requests for objects of this name.
pub fn requests_for(shop: &Shop, name: &str) -> Vec<Request> {
    shop.requests().into_iter().filter(|request| request.name == name).collect()
}

pub fn assert_has(text: &str, parts: &[&str]) {
    for part in parts {
        assert!(text.contains(part), "{part:?} is not in: {text}");
    }
}
