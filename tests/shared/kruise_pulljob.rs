//! The recorded runs of OpenKruise's ImageListPullJob controller, replayed on ours.

use std::collections::BTreeSet;

use lumper::kruise::definitions;
use serde_json::{Value, json};

use crate::{
    kruise_crds::{scenarios, upstream, verdict},
    support::{
        Cluster, eventually,
        kruise::{KINDS, Rest, Serving, with_definitions, writes},
    },
};

/// The recordings say in words which pulls fail or hang. The sandbox is told by the image's name.
const IMAGES: [(&str, &str); 2] = [("/flaky:1", "/flaky-missing-on-node-2:1"), ("/b:1", "/b-slow:1")];

#[tokio::test]
async fn every_run_goes_as_recorded_on_our_definition() {
    replay_all(&definitions(&KINDS)).await;
}

#[tokio::test]
async fn every_run_goes_as_recorded_on_openkruises_definition() {
    replay_all(&upstream()).await;
}

#[tokio::test]
async fn a_job_that_only_the_webhook_would_refuse_says_why_and_can_be_mended() {
    let cluster = with_definitions(false, &upstream());
    let (rest, _serving) = (Rest::of(&cluster).await, Serving::start(&cluster));
    let (metadata, spec) =
        (json!({"name": "a", "namespace": "default"}), json!({"images": ["a", "a"], "completionPolicy": {}}));
    let job = json!({"apiVersion": "apps.kruise.io/v1alpha1", "kind": "ImageListPullJob", "metadata": metadata, "spec": spec});
    let path = rest.create(&job).await;
    let job = rest.until(&path, "/status/failedImageStatuses/0/message", "spec.images names an image twice").await;
    assert_eq!((verdict(&job), writes(&cluster, "pods", "default").len()), ("InProgress", 0));
    rest.patch(&path, json!({"spec": {"images": ["a"]}})).await;
    assert_eq!(verdict(&rest.until(&path, "/status/succeeded", 1).await), "Ready");
}

async fn replay_all(definitions: &[Value]) {
    let cluster = with_definitions(true, definitions);
    let _serving = Serving::start(&cluster);
    let text = IMAGES.iter().fold(json!(scenarios("pulljob-")).to_string(), |text, (from, to)| text.replace(from, to));
    let scenarios: Vec<Value> = serde_json::from_str(&text).unwrap();
    futures::future::join_all(scenarios.iter().map(|scenario| replay(&cluster, scenario))).await;
}

async fn replay(cluster: &Cluster, scenario: &Value) {
    let (rest, name) = (Rest::of(cluster).await, scenario["name"].as_str().unwrap());
    let mut manifest = scenario["steps"][0]["manifest"].clone();
    // OpenKruise's schema requires this field, and counts on its webhook to add it.
    manifest["spec"].as_object_mut().unwrap().entry("completionPolicy").or_insert(json!({}));
    let namespace = rest.namespace(manifest["metadata"]["namespace"].as_str().unwrap(), json!({})).await;
    let path = rest.create(&manifest).await;
    let images = manifest["spec"]["images"].as_array().unwrap();

    for (step, recorded) in scenario["steps"].as_array().unwrap().iter().zip(scenario["observed"].as_array().unwrap()) {
        if step["do"].as_str().unwrap().starts_with("let ") {
            for _node in 0..2 {
                rest.finish_pull(&namespace, images[1].as_str().unwrap()).await;
            }
        } else if let Some(patch) = step.get("mergePatch") {
            rest.patch(&path, patch.clone()).await;
        }
        if recorded["deleted"] == true {
            rest.until_gone(&path).await;
            continue;
        }
        let expected = json!([comparable(&recorded["status"]), recorded["verdict"]]);
        let job = eventually(&format!("{name}, step {}", recorded["afterStep"]), async || {
            let job = rest.get(&path).await?;
            let seen = json!([comparable(&job["status"]), verdict(&job)]);
            if seen == expected { Ok(job) } else { Err(format!("\n     saw {seen}\nexpected {expected}")) }
        })
        .await;
        for child in recorded["children"].as_array().unwrap() {
            let Some(nodes) = child["status"]["failedNodes"].as_array() else { continue };
            let nodes: Vec<_> = nodes.iter().map(|node| if node == "node-a" { "node-1" } else { "node-2" }).collect();
            let failure =
                job["status"]["failedImageStatuses"].as_array().unwrap().iter().find(|it| it["name"] == child["image"]);
            assert!(failure.unwrap()["message"].as_str().unwrap().starts_with(&format!("on {}:", nodes.join(", "))));
        }
    }

    // One pod for each image and node, and three more for each that fails. A short TTL pulls nothing again.
    let expected = match name {
        "pulljob-failures" => 6 + 3 * 3,
        "pulljob-never" => 6 + 2 * 3,
        _ => 4,
    };
    assert_eq!(writes(cluster, "pods", &namespace).iter().filter(|it| *it == "create 201").count(), expected, "{name}");
    assert!(rest.list(&format!("/api/v1/namespaces/{namespace}/pods")).await.is_empty(), "{name}");
}

/// A status, less its times and what it says of OpenKruise's child jobs.
fn comparable(status: &Value) -> Value {
    let mut status = status.clone();
    for time in ["startTime", "completionTime"] {
        status[time] = status[time].is_string().into();
    }
    let failed = status["failedImageStatuses"].as_array().into_iter().flatten().map(|it| it["name"].to_string());
    status["failedImageStatuses"] = json!(failed.collect::<BTreeSet<_>>());
    status
}
