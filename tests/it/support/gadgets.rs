//! A custom kind of each shop's own, and the other manifests that pruning and ordering are tried on.

use lumper::{
    api::{ConditionType, PalletSpec, UnpackedPallet, names},
    manifest::read_values,
};
use serde_json::{Value, json};

use super::{Handle, Shop};

pub const GADGET_CRD: &str = "CustomResourceDefinition/gadgets.@shop@.test";
/// Followed by a name.
pub const GADGET: &str = "Gadget.@shop@.test/";

pub fn document(object: Value) -> String {
    format!("---\n{object}\n")
}

/// One manifest with these values set at these JSON pointers.
pub fn with(manifest: &str, changes: Value) -> String {
    let mut object = read_values("test", manifest.as_bytes()).unwrap().remove(0);
    for (pointer, value) in changes.as_object().unwrap() {
        jsonptr::Pointer::parse(pointer).unwrap().assign(&mut object, value.clone()).unwrap();
    }
    document(object)
}

pub fn annotated(manifest: &str, key: &str, value: &str) -> String {
    with(manifest, json!({"/metadata/annotations": {key: value}}))
}

pub fn in_wave(wave: i32, manifest: &str) -> String {
    annotated(manifest, names::WAVE, &wave.to_string())
}

pub fn in_namespace(namespace: &str, manifest: &str) -> String {
    with(manifest, json!({"/metadata/namespace": namespace}))
}

/// It serves these versions and stores the last.
pub fn gadget_crd(plural: &str, versions: &[&str]) -> String {
    let schema = json!({"openAPIV3Schema": {"type": "object", "x-kubernetes-preserve-unknown-fields": true}});
    let version = |name: &&str| json!({"name": name, "served": true, "storage": versions.last() == Some(name), "schema": schema, "subresources": {"status": {}}});
    document(json!({
        "apiVersion": "apiextensions.k8s.io/v1",
        "kind": "CustomResourceDefinition",
        "metadata": {"name": format!("{plural}.@shop@.test")},
        "spec": {
            "group": "@shop@.test",
            "scope": "Namespaced",
            "names": {"kind": "Gadget", "plural": plural},
            "versions": versions.iter().map(version).collect::<Vec<_>>(),
        },
    }))
}

pub fn gadget(name: &str, size: u32) -> String {
    document(
        json!({"apiVersion": "@shop@.test/v1", "kind": "Gadget", "metadata": {"name": name}, "spec": {"size": size}}),
    )
}

/// A Job that is removed the moment it ends.
pub fn fleeting_job(name: &str, image: &str) -> String {
    let pod = json!({"restartPolicy": "Never", "containers": [{"name": "main", "image": image}]});
    let spec = json!({"ttlSecondsAfterFinished": 0, "backoffLimit": 0, "template": {"spec": pod}});
    document(json!({"apiVersion": "batch/v1", "kind": "Job", "metadata": {"name": name}, "spec": spec}))
}

/// A webhook for the ConfigMaps of the shop's namespace, whose Service does not exist.
pub fn dead_webhook(failure_policy: &str) -> String {
    document(json!({
        "apiVersion": "admissionregistration.k8s.io/v1",
        "kind": "ValidatingWebhookConfiguration",
        "metadata": {"name": "@shop@"},
        "webhooks": [{
            "name": "guard.@shop@.test",
            "admissionReviewVersions": ["v1"],
            "sideEffects": "None",
            "failurePolicy": failure_policy,
            "clientConfig": {"service": {"namespace": "@shop@", "name": "absent"}},
            "namespaceSelector": {"matchLabels": {"kubernetes.io/metadata.name": "@shop@"}},
            "rules": [{"apiGroups": [""], "apiVersions": ["v1"], "resources": ["configmaps"], "operations": ["*"]}],
        }],
    }))
}

impl Shop<'_> {
    pub async fn owner(&self, object: &str) -> Option<String> {
        self.get(object).await["metadata"]["labels"][names::OWNER_LABEL].as_str().map(String::from)
    }

    /// The resources that the controller has deleted, in order.
    pub fn deletions(&self) -> Vec<String> {
        let mut deletions = self.requests();
        deletions.retain(|request| request.verb == "delete" && request.code < 300);
        deletions.sort_by_key(|request| request.received);
        deletions.into_iter().map(|request| request.resource).collect()
    }

    pub fn writes_to(&self, resource: &str) -> usize {
        self.requests().iter().filter(|request| request.is_write() && request.resource == resource).count()
    }
}

impl Handle<'_, PalletSpec> {
    /// Changes the spec in a way that asks for nothing new, so that the next status is from a later pass.
    pub async fn nudge(&self) -> &Self {
        self.set(json!({"interval": format!("{}h", self.get().await.generation())})).await
    }

    /// Waits until the Ready condition's message has this text, and returns the message.
    pub async fn says(&self, text: &str) -> String {
        let message = |it: &UnpackedPallet| it.conditions().get(ConditionType::Ready).unwrap().message.clone();
        message(&self.until(&format!("saying {text:?}"), |it| message(it).contains(text)).await)
    }
}
