//! The recorded runs of OpenKruise's ResourceDistribution controller, replayed on ours.

use lumper::kruise::definitions;
use serde_json::{Map, Value, json};

use crate::{
    kruise_crds::{scenarios, upstream, verdict},
    support::{
        Cluster, eventually,
        kruise::{API, KINDS, Rest, Serving, with_definitions},
    },
};

#[tokio::test]
async fn every_run_goes_as_recorded_on_our_definition() {
    replay_all(&with_definitions(true, &definitions(&KINDS))).await;
}

#[tokio::test]
async fn every_run_goes_as_recorded_on_openkruises_definition() {
    replay_all(&with_definitions(true, &upstream())).await;
}

#[tokio::test]
async fn what_only_the_webhook_would_refuse_does_no_harm() {
    let cluster = with_definitions(false, &upstream());
    let (rest, serving) = (Rest::of(&cluster).await, Serving::start(&cluster));
    let mut manifest =
        json!({"apiVersion": "apps.kruise.io/v1alpha1", "kind": "ResourceDistribution", "metadata": {"name": "a"}});
    rest.create(&manifest).await;
    let resource = json!({"apiVersion": "v1", "kind": "ServiceAccount", "metadata": {"name": "first"}});
    manifest["metadata"]["name"] = "b".into();
    manifest["spec"] =
        json!({"resource": resource, "targets": {"includedNamespaces": {"list": [{"name": "default"}]}}});
    let path = rest.create(&manifest).await;
    rest.until(&path, "/status/conditions/1/reason", "spec.resource must be a v1 Secret or ConfigMap").await;

    let copy = |plural, name| format!("/api/v1/namespaces/default/{plural}/{name}");
    for (kind, plural) in [("ConfigMap", "configmaps"), ("Secret", "secrets")] {
        rest.patch(&path, json!({"spec": {"resource": {"kind": kind}}})).await;
        rest.until(&copy(plural, "first"), "/kind", kind).await;
    }
    rest.until_gone(&copy("configmaps", "first")).await;

    drop(serving);
    rest.patch(&path, json!({"spec": {"resource": {"metadata": {"name": "second"}}}})).await;
    let _restarted = Serving::start(&cluster);
    rest.until(&copy("secrets", "second"), "/kind", "Secret").await;
    rest.until_gone(&copy("secrets", "first")).await;
}

async fn replay_all(cluster: &Cluster) {
    let (rest, _serving) = (Rest::of(cluster).await, Serving::start(cluster));
    for name in ["kruise-daemon-config", "kruise-system"] {
        rest.namespace(name, json!({})).await;
    }
    for scenario in scenarios("distribution-") {
        replay(&rest, &scenario).await;
    }
}

async fn replay(rest: &Rest, scenario: &Value) {
    let (name, steps) = (scenario["name"].as_str().unwrap(), scenario["steps"].as_array().unwrap());
    let manifest = steps.iter().map(|step| &step["manifest"]).find(|it| it["kind"] == "ResourceDistribution").unwrap();
    let path = format!("{API}/resourcedistributions/{}", manifest["metadata"]["name"].as_str().unwrap());
    let mut last_created = String::new();
    for (step, number) in steps.iter().zip(1..) {
        match (step["do"].as_str().unwrap(), step["target"].as_str()) {
            ("create namespaces with these labels", _) => {
                for (namespace, labels) in step["namespaces"].as_object().unwrap() {
                    rest.namespace(namespace, labels.clone()).await;
                }
            }
            ("apply", _) => drop(rest.create(manifest).await),
            ("create a foreign ConfigMap of the same name", _) => last_created = rest.create(&step["manifest"]).await,
            ("delete the foreign ConfigMap and wait 10 s", _) => rest.delete(&last_created).await,
            ("delete the distribution", _) => rest.delete(&path).await,
            ("delete a copy", Some(target)) => rest.delete(target).await,
            (_, Some(target)) => rest.patch(target, step["mergePatch"].clone()).await,
            (other, None) => panic!("unknown step: {other}"),
        }
        let mut observed = scenario["observed"].as_array().unwrap().iter();
        let Some(recorded) = observed.find(|it| it["afterStep"] == number) else { continue };
        let expected = corrected(name, number, recorded);
        eventually(&format!("{name}, step {number}"), async || {
            let seen = observe(rest, &path, &manifest["spec"]["resource"], &expected).await;
            if seen == expected { Ok(()) } else { Err(format!("\n     saw {seen}\nexpected {expected}")) }
        })
        .await;
    }
}

/// The recording, less the faults of OpenKruise 1.6.2 that we do not share.
fn corrected(scenario: &str, step: u32, recorded: &Value) -> Value {
    let mut it = json!({"copies": recorded["copies"], "status": recorded["status"], "verdict": recorded["verdict"]});
    it["sample"] = sample(&recorded["sampleCopy"]);
    match (scenario, step) {
        // Its own schema says that these two are skipped.
        ("distribution-all-namespaces", 1) => {
            it["copies"].as_object_mut().unwrap().retain(|name, _| name != "kube-system" && name != "kube-public");
            (it["status"]["desired"], it["status"]["succeeded"]) = (3.into(), 3.into());
        }
        // It notices that the foreign object has gone only at the next change of the spec.
        ("distribution-conflict", 4 | 5) => {
            it["copies"]["c-taken"] = json!({"k": "v1"});
            it["status"] = json!({"desired": 2, "succeeded": 2, "observedGeneration": 1, "conditionsTrue": []});
            it["verdict"] = "Ready".into();
        }
        // It hands on a new label only with the next change of the data.
        ("distribution-edited-copy", 6) => it["sample"]["metadata"]["labels"]["added"] = "1".into(),
        _ => {}
    }
    it
}

async fn observe(rest: &Rest, path: &str, resource: &Value, expected: &Value) -> Value {
    let (plural, name) =
        (resource["kind"].as_str().unwrap().to_lowercase() + "s", resource["metadata"]["name"].as_str().unwrap());
    let copies = rest.list(&format!("/api/v1/{plural}?fieldSelector=metadata.name%3D{name}")).await;
    let data = copies.iter().map(|it| (it["metadata"]["namespace"].as_str().unwrap().to_owned(), it["data"].clone()));
    let mut seen = json!({"copies": data.collect::<Map<_, _>>(), "status": null, "verdict": null});
    let sampled = copies.iter().find(|it| it["metadata"]["namespace"] == expected["sample"]["metadata"]["namespace"]);
    seen["sample"] = sampled.map_or(Value::Null, sample);
    if let Ok(object) = rest.get(path).await {
        let mut status = object["status"].as_object().cloned().unwrap_or_default();
        let conditions = status.remove("conditions").unwrap_or(json!([]));
        let holding = conditions.as_array().unwrap().iter().filter(|it| it["status"] == "True");
        status.insert("conditionsTrue".into(), holding.map(|it| without(it, &["lastTransitionTime"])).collect());
        (seen["status"], seen["verdict"]) = (status.into(), verdict(&object).into());
    }
    seen
}

/// A copy, less what differs from run to run.
fn sample(copy: &Value) -> Value {
    let mut sample =
        without(copy, &["apiVersion", "kind", "creationTimestamp", "managedFields", "resourceVersion", "uid"]);
    if let Some(hash) = sample.pointer_mut("/metadata/annotations/kruise.io~1resourcedistribution.resource.hashcode") {
        *hash = hash.as_str().unwrap().len().into();
    }
    sample
}

fn without(value: &Value, keys: &[&str]) -> Value {
    match value {
        Value::Object(fields) => {
            let kept = fields.iter().filter(|(key, _)| !keys.contains(&key.as_str()));
            kept.map(|(key, value)| (key.clone(), without(value, keys))).collect()
        }
        Value::Array(items) => items.iter().map(|item| without(item, keys)).collect(),
        other => other.clone(),
    }
}
