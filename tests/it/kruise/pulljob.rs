//! The ImageListPullJob controller.

use lumper::kruise::definitions;
use serde_json::{Value, json};

use crate::support::{
    eventually,
    kruise::{KINDS, Rest, Serving, collection, kruise, pods_made, with_definitions, writes},
    unique,
};

fn job(namespace: &str, spec: Value) -> Value {
    let metadata = json!({"name": "pull", "namespace": namespace});
    json!({"apiVersion": "apps.kruise.io/v1alpha1", "kind": "ImageListPullJob", "metadata": metadata, "spec": spec})
}

/// Returns the namespace and the job's path too.
async fn start(spec: Value) -> (Rest, String, String) {
    let rest = Rest::of(kruise()).await;
    let namespace = rest.new_namespace().await;
    let path = rest.create(&job(&namespace, spec)).await;
    (rest, namespace, path)
}

async fn end(rest: &Rest, path: &str) -> Value {
    eventually("the job to end", async || {
        let status = rest.get(path).await?["status"].take();
        if status["completionTime"].is_string() { Ok(status) } else { Err(status.to_string()) }
    })
    .await
}

#[tokio::test]
async fn a_restricted_pod_pulls_on_each_node_in_turn_and_cannot_run_the_image() {
    let rest = Rest::of(kruise()).await;
    let namespace =
        rest.namespace(&unique("strict"), json!({"pod-security.kubernetes.io/enforce": "restricted"})).await;
    let spec = json!({
        "images": ["slow:1"], "pullSecrets": ["login"], "imagePullPolicy": "Always",
        "sandboxConfig": {"labels": {"tier": "edge"}, "annotations": {"note": "a: b"}},
    });
    let path = rest.create(&job(&namespace, spec)).await;
    let (_, pod) = rest.puller(&namespace, "slow:1").await;
    let (metadata, spec, container) = (&pod["metadata"], &pod["spec"], &pod["spec"]["containers"][0]);
    assert_eq!(json!([metadata["labels"]["tier"], metadata["annotations"]["note"]]), json!(["edge", "a: b"]));
    assert_eq!(json!([container["command"], container["imagePullPolicy"]]), json!([["/dev/null/pull-only"], "Always"]));
    assert_eq!(json!([spec["imagePullSecrets"], spec["volumes"]]), json!([[{"name": "login"}], null]));
    rest.until(&path, "/status/active", 1).await;

    for node in ["node-1", "node-2"] {
        rest.puller(&namespace, "slow:1").await;
        assert_eq!(rest.list(&format!("/api/v1/namespaces/{namespace}/pods")).await.len(), 1);
        assert_eq!(rest.finish_pull(&namespace, "slow:1").await["spec"]["nodeName"], node);
    }
    assert_eq!(end(&rest, &path).await["succeeded"], 1);
    assert_eq!(pods_made(&namespace), 2);
}

#[tokio::test]
async fn a_failure_is_retried_and_then_named_with_its_node_and_cause() {
    let images = ["good:1", "missing-on-node-2:1"];
    let (rest, namespace, path) =
        start(json!({"images": images, "parallelism": "100%", "pullPolicy": {"backoffLimit": 1}})).await;
    let status = end(&rest, &path).await;
    assert_eq!(
        json!([status["desired"], status["active"], status["completed"], status["succeeded"]]),
        json!([2, 0, 2, 1])
    );
    let [failure] = &status["failedImageStatuses"].as_array().unwrap()[..] else { panic!("{status}") };
    let message = failure["message"].as_str().unwrap();
    assert!(
        failure["name"] == images[1] && message.starts_with("on node-2: ") && message.contains("not found"),
        "{failure}"
    );
    assert_eq!(pods_made(&namespace), 5);
    assert!(rest.list(&format!("/api/v1/namespaces/{namespace}/pods")).await.is_empty());
}

#[tokio::test]
async fn a_timeout_the_deadline_or_a_refused_pod_ends_a_pull() {
    let once = json!({"backoffLimit": 0, "timeoutSeconds": 1});
    let cases = [
        (json!({"pullPolicy": once}), "not pulled within timeoutSeconds (1)"),
        (json!({"completionPolicy": {"activeDeadlineSeconds": 1}}), "not pulled within activeDeadlineSeconds"),
        (json!({"pullPolicy": once, "sandboxConfig": {"labels": {"a b": "c"}}}), "metadata.labels: Invalid value"),
    ];
    let run = async |(mut spec, why): (Value, &str)| {
        spec["images"] = json!(["slow:1"]);
        let (rest, namespace, path) = start(spec).await;
        let message = end(&rest, &path).await["failedImageStatuses"][0]["message"].to_string();
        assert!(message.contains("on node-1, node-2: ") && message.contains(why), "{message}");
        assert!(rest.list(&format!("/api/v1/namespaces/{namespace}/pods")).await.is_empty());
    };
    futures::future::join_all(cases.map(run)).await;
}

#[tokio::test]
async fn a_limit_range_does_not_stop_a_pull() {
    let rest = Rest::of(kruise()).await;
    for limit in [
        json!({"type": "Container", "min": {"cpu": "10m"}}),
        json!({"type": "Container", "max": {"cpu": "50m"}}),
        json!({"type": "Container", "maxLimitRequestRatio": {"cpu": "2"}, "default": {"cpu": "50m"}}),
    ] {
        let namespace = rest.new_namespace().await;
        let (metadata, spec) = (json!({"name": "range", "namespace": namespace}), json!({"limits": [limit]}));
        rest.create(&json!({"apiVersion": "v1", "kind": "LimitRange", "metadata": metadata, "spec": spec})).await;
        let path = rest.create(&job(&namespace, json!({"images": ["a:1"], "pullPolicy": {"backoffLimit": 0}}))).await;
        let status = end(&rest, &path).await;
        assert_eq!(status["succeeded"], 1, "{status}");
    }
}

#[tokio::test]
async fn a_selector_chooses_nodes_by_name_or_label() {
    for selector in [json!({"names": ["node-2", "gone"]}), json!({"matchLabels": {"kubernetes.io/hostname": "node-2"}})]
    {
        let (rest, namespace, path) = start(json!({"images": ["missing-on-node-1:1"], "selector": selector})).await;
        assert_eq!(end(&rest, &path).await["succeeded"], 1);
        assert_eq!(pods_made(&namespace), 1);
    }
}

#[tokio::test]
async fn a_job_that_never_ends_follows_its_pods_and_its_edits() {
    let rest = Rest::of(kruise()).await;
    let namespace = rest.new_namespace().await;
    rest.until(&format!("/api/v1/namespaces/{namespace}/serviceaccounts/default"), "/metadata/name", "default").await;
    let run = async |name: &str, node: &str| {
        let metadata = json!({"name": name, "namespace": namespace, "labels": {"app": name}});
        let spec = json!({"nodeName": node, "containers": [{"name": "main", "image": "app"}]});
        rest.create(&json!({"apiVersion": "v1", "kind": "Pod", "metadata": metadata, "spec": spec})).await;
    };
    run("till", "node-2").await;
    run("other", "node-1").await;
    let selector = json!({"matchExpressions": [{"key": "app", "operator": "NotIn", "values": ["other"]}]});
    let spec = json!({"images": ["slow:1"], "podSelector": selector, "completionPolicy": {"type": "Never"}});
    let path = rest.create(&job(&namespace, spec)).await;
    assert_eq!(rest.finish_pull(&namespace, "slow:1").await["spec"]["nodeName"], "node-2");
    rest.until(&path, "/status/succeeded", 1).await;

    run("scale", "node-1").await;
    assert_eq!(rest.finish_pull(&namespace, "slow:1").await["spec"]["nodeName"], "node-1");
    rest.patch(&path, json!({"spec": {"images": ["slow:1", "new:1"]}})).await;
    assert!(rest.until(&path, "/status/succeeded", 2).await["status"]["completionTime"].is_null());
    assert_eq!(pods_made(&namespace), 4);
}

#[tokio::test]
async fn a_paused_job_waits_and_its_ttl_deletes_it_even_after_a_failure() {
    let (completion, pull) = (json!({"ttlSecondsAfterFinished": 1}), json!({"backoffLimit": 0}));
    let spec = json!({"images": ["missing:1"], "parallelism": 0, "completionPolicy": completion, "pullPolicy": pull});
    let (rest, namespace, path) = start(spec).await;
    assert_eq!(rest.until(&path, "/status/desired", 1).await["status"]["active"], 0);
    rest.patch(&path, json!({"spec": {"parallelism": 2}})).await;
    rest.until_gone(&path).await;
    assert_eq!(pods_made(&namespace), 2);
}

#[tokio::test]
async fn the_schema_refuses_an_invalid_job_and_no_long_one() {
    let rest = Rest::of(kruise()).await;
    for (spec, words) in [
        (json!({"images": []}), "spec.images"),
        (json!({"images": ["a", "a"]}), "an image is named twice"),
        (json!({"images": ["a"], "parallelism": -1}), "spec.parallelism"),
        (json!({"images": ["a"], "parallelism": "many"}), "spec.parallelism"),
        (json!({"images": ["a"], "completionPolicy": {"type": "never"}}), "spec.completionPolicy.type"),
        (json!({"images": ["a"], "selector": {}, "podSelector": {}}), "not both"),
    ] {
        let job = job("default", spec);
        let refusal = rest.send("POST", &collection(&job), &job).await.unwrap_err();
        assert!(refusal.contains(words), "{refusal}");
    }
    for count in [128, 255] {
        let job =
            job("default", json!({"images": (0..count).map(|number| format!("{number:0400}")).collect::<Value>()}));
        rest.send("POST", &format!("{}?dryRun=All", collection(&job)), &job).await.unwrap();
    }
}

#[tokio::test]
async fn a_restart_pulls_nothing_twice() {
    let cluster = with_definitions(false, &definitions(&KINDS));
    let (rest, serving) = (Rest::of(&cluster).await, Serving::start(&cluster));
    let path = rest.create(&job("default", json!({"images": ["fast:1", "slow-on-node-2:1"], "parallelism": 2}))).await;
    rest.until(&path, "/status/succeeded", 1).await;
    eventually("one pod to be left", async || match rest.list("/api/v1/pods").await.len() {
        1 => Ok(()),
        count => Err(format!("{count} pods")),
    })
    .await;

    drop(serving);
    let _restarted = Serving::start(&cluster);
    rest.finish_pull("default", "slow-on-node-2:1").await;
    assert_eq!(end(&rest, &path).await["succeeded"], 2);
    let creations: Vec<_> =
        writes(&cluster, "pods", "default").into_iter().filter(|it| it.starts_with("create")).collect();
    assert_eq!(creations, ["create 201"; 4]);
}
