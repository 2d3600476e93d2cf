use serde_json::{Value, json};

use super::{first, object, render, set};
use crate::{api::Digest, pallet::tests::plain};

fn value(manifests: &str) -> Value {
    first(&plain(&[("a.yaml", manifests)]), &set(&[]))
}

#[test]
fn a_null_is_dropped_from_a_map_and_stays_in_a_list() {
    let rest =
        "  labels: {a: null}\n  annotations: {b: null}\nspec: {limits: {cpu: ~}, args: [a, null], env: [{value: }]}";
    for kind in ["v1 Pod", "a.io/v1 Disk"] {
        let value = value(&object(kind, "a", rest));
        assert_eq!(value["spec"], json!({"limits": {}, "args": ["a", null], "env": [{}]}));
        assert_eq!((&value["metadata"]["labels"], &value["metadata"]["annotations"]), (&json!({}), &json!({"b": ""})));
    }
}

#[test]
fn a_null_stays_in_a_chart_s_values_and_in_a_patch() {
    let meant = json!({"values": {"a": {"b": null}}, "helmValues": {"a": null}, "patches": [{"a": null}]});
    let spec = json!({"source": meant, "valuesObject": null, "interval": null});
    assert_eq!(value(&object("a.io/v1 Release", "a", &format!("spec: {spec}")))["spec"], json!({"source": meant}));
}

#[test]
fn the_pallet_s_own_crd_says_where_a_null_stays() {
    let (text, nullable) = (json!({"type": "string"}), json!({"type": "string", "nullable": true}));
    let properties = json!({
        "text": text,
        "maybe": nullable,
        "values": {"additionalProperties": text},
        "list": {"items": {"properties": {"text": text, "maybe": nullable}}},
        "config": {"x-kubernetes-preserve-unknown-fields": true, "properties": {"text": text}},
    });
    let schema = json!({"openAPIV3Schema": {"properties": {"spec": {"properties": properties}}}});
    let crd = json!({"group": "a.io", "names": {"kind": "Disk"}, "versions": [{"name": "v0"}, {"name": "v1", "schema": schema}]});
    let spec = json!({
        "text": null, "maybe": null, "unknown": null, "values": {"a": null},
        "list": [{"text": null, "maybe": null}], "config": {"text": null, "a": null, "b": [{"c": null}]},
    });
    let manifests = object("a.io/v1 Disk", "a", &format!("spec: {spec}"))
        + &object("apiextensions.k8s.io/v1 CustomResourceDefinition", "disks.a.io", &format!("spec: {crd}"));
    let wanted =
        json!({"maybe": null, "values": {}, "list": [{"maybe": null}], "config": {"a": null, "b": [{"c": null}]}});
    assert_eq!(value(&manifests)["spec"], wanted);
}

#[test]
fn a_key_with_no_value_stays_if_a_pod_names_it() {
    let pod = object("v1 Pod", "a", "spec: [{secretKeyRef: {key: named}}, {subPath: file}]");
    for (kind, field) in [("v1 ConfigMap", "data"), ("v1 Secret", "data"), ("v1 Secret", "stringData")] {
        let holder = object(kind, "a", &format!("{field}: {{named: null, file: null, other: null}}"));
        assert_eq!(value(&(holder + &pod))["data"], json!({"named": "", "file": ""}));
    }
}

/// With another hash, a Job that has run and removed itself would run again.
#[test]
fn a_job_keeps_the_hash_that_a_status_may_have_for_it() {
    let metadata = json!({"name": "a", "namespace": "b", "annotations": {"helm.sh/hook": "pre-install"}});
    let spec = json!({"template": {"metadata": {"creationTimestamp": null}}, "ttlSecondsAfterFinished": 0});
    let job = json!({"apiVersion": "batch/v1", "kind": "Job", "metadata": metadata, "spec": spec}).to_string();
    let rendered = render(&plain(&[("a.json", &job)]), &set(&[])).unwrap().objects.remove(0);
    assert_eq!(rendered.value()["spec"]["template"], json!({"metadata": {}}));
    assert_eq!(rendered.hash, Digest::of(job.as_bytes()).fingerprint());
}
