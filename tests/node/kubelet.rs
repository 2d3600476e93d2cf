//! The simulated node says what the real one says. Each test runs the same pod on both, and expects the same of each.

use futures::StreamExt;
use k8s_openapi::api::core::v1::Pod;
use kube::{Api, runtime::watcher};
use serde_json::{Value, json};

use crate::{
    rig::{real_cluster, web},
    support::{Cluster, Options, eventually, own_sandbox},
};

const PODS: &str = "/api/v1/namespaces/default/pods";

fn condition<'a>(pod: &'a Value, kind: &str) -> &'a Value {
    let mut conditions = pod["status"]["conditions"].as_array().into_iter().flatten();
    conditions.find(|it| it["type"] == kind).map_or(&Value::Null, |it| &it["status"])
}

/// Applies the manifests, and gives what is reported of the container from its first start to its second exit.
async fn until_the_second_exit(cluster: &Cluster, manifests: &str) -> Vec<String> {
    let pods = Api::<Pod>::default_namespaced(cluster.client().await);
    let mut changes = watcher(pods, Default::default()).boxed();
    while !matches!(changes.next().await, Some(Ok(watcher::Event::InitDone))) {}
    cluster.apply(manifests);
    let mut reports = Vec::new();
    while let Some(change) = changes.next().await {
        let Ok(watcher::Event::Apply(pod) | watcher::Event::InitApply(pod)) = change else { continue };
        let (pod, null) = (json!(pod), Value::Null);
        let container = &pod["status"]["containerStatuses"][0];
        let Some(state) = ["running", "terminated"].into_iter().find(|it| container["state"][it] != null) else {
            continue;
        };
        let (phase, restarts) = (&pod["status"]["phase"], &container["restartCount"]);
        let (ready, last) = (condition(&pod, "Ready"), &container["lastState"]["terminated"]["exitCode"]);
        reports.push(format!("{phase} {state}, Ready {ready}, {restarts} after {last}").replace('"', ""));
        if state == "terminated" && restarts != 0 {
            break;
        }
    }
    reports.dedup();
    reports
}

#[tokio::test]
async fn a_container_is_ready_before_each_crash() {
    let expected = [
        "Running running, Ready True, 0 after null",
        "Running terminated, Ready False, 0 after null",
        "Running running, Ready True, 1 after 1",
        "Running terminated, Ready False, 1 after 1",
    ];
    // Long enough that a kubelet on a busy machine sees it run.
    let release = web("shortlived").without_probe().exiting_after(8);
    let real = real_cluster();
    release.push_image(&real);
    for cluster in [real, own_sandbox(Options::default())] {
        assert_eq!(until_the_second_exit(&cluster, &release.manifests()).await, expected);
    }
}

#[tokio::test]
async fn a_missing_volume_shows_only_in_events() {
    let release = web("v1")
        .mounting("a", json!({"configMap": {"name": "absent"}}))
        .mounting("b", json!({"secret": {"secretName": "absent"}}))
        .mounting("c", json!({"hostPath": {"path": "/missing", "type": "Directory"}}));
    let expected = [
        r#"MountVolume.SetUp failed for volume "a" : configmap "absent" not found"#,
        r#"MountVolume.SetUp failed for volume "b" : secret "absent" not found"#,
        r#"MountVolume.SetUp failed for volume "c" : hostPath type check failed: /missing is not a directory"#,
    ];
    for cluster in [real_cluster(), own_sandbox(Options::default())] {
        cluster.apply(release.manifests());
        eventually("each failure to be told of twice", async || {
            let pod = cluster.get(PODS).await?["items"][0].take();
            let uid = pod["metadata"]["uid"].as_str().ok_or("there is no pod")?;
            let selector = format!("involvedObject.uid={uid},type=Warning,reason=FailedMount,source=kubelet");
            let events = cluster.get(&format!("/api/v1/events?fieldSelector={selector}")).await?["items"].take();
            let repeated = events.as_array().unwrap().iter().filter(|event| event["count"].as_u64() > Some(1));
            let told: Vec<_> = repeated.map(|event| &event["message"]).collect();
            expected.iter().all(|message| told.contains(&&json!(message))).then_some(()).ok_or(events.to_string())
        })
        .await;

        let pod = cluster.get(PODS).await.unwrap()["items"][0].take();
        assert_eq!(pod["status"]["phase"], "Pending");
        assert_eq!(pod["status"]["containerStatuses"][0]["state"], json!({"waiting": {"reason": "ContainerCreating"}}));
        let conditions = ["PodReadyToStartContainers", "Initialized", "Ready"].map(|kind| condition(&pod, kind));
        assert_eq!(conditions, ["False", "True", "False"]);
    }
}
