use serde_json::{Value, json};

use super::{
    SIMULATE, Step, mount,
    pod::{
        self,
        Volumes::{Missing, Mounted},
    },
};

fn pod_of(image: &str, restart_policy: &str) -> Value {
    json!({
        "metadata": {"uid": "1", "generation": 1},
        "spec": {"restartPolicy": restart_policy, "containers": [{"name": "app", "image": image}]},
    })
}

/// Takes steps, each a second later than the last, until the node has nothing more to say.
fn settle(pod: &mut Value) {
    for second in 0..4 {
        match pod::next(pod, Mounted, &format!("2026-01-01T00:00:0{second}Z")) {
            Some(Step::Report(status)) => pod["status"] = status,
            _ => return,
        }
    }
    panic!("the node keeps writing: {pod:#}");
}

fn summary(pod: &Value) -> String {
    let status = &pod["status"];
    let (state, detail) = status["containerStatuses"][0]["state"].as_object().unwrap().iter().next().unwrap();
    let ready = status["conditions"].as_array().unwrap().iter().find(|condition| condition["type"] == "Ready").unwrap();
    let words =
        [&status["phase"], detail.get("reason").unwrap_or(&json!(state)), &ready["status"]].map(Value::to_string);
    words.join(" ").replace('"', "")
}

#[test]
fn an_image_or_the_annotation_chooses_what_a_pod_does() {
    for (word, restart_policy, expected) in [
        ("succeed", "Always", "Running running True"),
        ("succeed", "Never", "Succeeded Completed False"),
        ("succeed", "OnFailure", "Succeeded Completed False"),
        ("crash", "Always", "Running CrashLoopBackOff False"),
        ("crash", "Never", "Failed Error False"),
        ("crash", "OnFailure", "Failed Error False"),
        ("missing", "Always", "Pending ImagePullBackOff False"),
        ("slow", "Never", "Pending ContainerCreating False"),
        ("unready", "Always", "Running running False"),
        ("forever", "Never", "Running running True"),
    ] {
        let by_image = pod_of(&format!("shop/{word}:1"), restart_policy);
        let mut by_annotation = pod_of("shop/missing:1", restart_policy);
        by_annotation["metadata"]["annotations"] = json!({SIMULATE: word});
        for mut pod in [by_image, by_annotation] {
            settle(&mut pod);
            assert_eq!(summary(&pod), expected, "{word} with {restart_policy}");
        }
    }
}

#[test]
fn a_word_can_hold_on_one_node_and_a_command_that_cannot_exist_fails_after_the_pull() {
    for (node, expected) in [("node-1", "Pending ImagePullBackOff False"), ("node-12", "Failed StartError False")] {
        let mut pod = pod_of("app:missing-on-node-1", "Never");
        pod["spec"]["nodeName"] = node.into();
        pod["spec"]["containers"][0]["command"] = json!(["/dev/null/nothing"]);
        settle(&mut pod);
        assert_eq!(summary(&pod), expected);
    }
}

#[test]
fn a_misspelt_annotation_is_reported_with_the_right_words() {
    let mut pod = pod_of("web", "Always");
    pod["metadata"]["annotations"] = json!({SIMULATE: "crush"});
    settle(&mut pod);
    assert_eq!(summary(&pod), "Pending CreateContainerConfigError False");
    assert!(pod["status"].to_string().contains("slow, crash, shortlived, unready"));
}

#[test]
fn an_image_that_cannot_be_pulled_in_place_keeps_the_old_image_id() {
    let mut pod = pod_of("web:1", "Always");
    settle(&mut pod);
    let first = pod["status"]["containerStatuses"][0]["imageID"].clone();
    for (image, expected, restarts, same_id) in
        [("web:missing", "Running ImagePullBackOff False", 0, true), ("web:2", "Running running True", 1, false)]
    {
        pod["spec"]["containers"][0]["image"] = image.into();
        settle(&mut pod);
        let status = &pod["status"]["containerStatuses"][0];
        assert_eq!(summary(&pod), expected);
        assert_eq!((&status["restartCount"], status["imageID"] == first), (&json!(restarts), same_id));
    }
}

#[test]
fn init_containers_run_first_and_can_hold_a_pod_back() {
    for (init, restart_policy, expected) in [
        (json!({"image": "setup"}), "Always", "Running running True"),
        (json!({"image": "missing"}), "Always", "Pending PodInitializing False"),
        (json!({"image": "crash"}), "Always", "Pending PodInitializing False"),
        (json!({"image": "crash"}), "Never", "Failed PodInitializing False"),
        (json!({"image": "proxy", "restartPolicy": "Always"}), "Never", "Succeeded Completed False"),
        (json!({"image": "unready", "restartPolicy": "Always"}), "Always", "Running running False"),
    ] {
        let mut pod = pod_of("web", restart_policy);
        pod["spec"]["initContainers"] = json!([init]);
        settle(&mut pod);
        assert_eq!(summary(&pod), expected, "{init}");
        assert_eq!(pod["status"]["initContainerStatuses"][0]["image"], init["image"]);
    }
}

#[test]
fn a_deleted_pod_ends_before_it_goes_if_a_finalizer_is_watching() {
    let mut pod = pod_of("forever", "Never");
    settle(&mut pod);
    pod["metadata"]["deletionTimestamp"] = "2026-01-01T00:01:00Z".into();
    assert_eq!(pod::next(&pod, Mounted, ""), Some(Step::Delete));

    pod["metadata"]["finalizers"] = json!(["batch.kubernetes.io/job-tracking"]);
    settle(&mut pod);
    assert_eq!((summary(&pod).as_str(), pod::next(&pod, Mounted, "")), ("Failed Error False", Some(Step::Delete)));

    pod["metadata"]["deletionGracePeriodSeconds"] = 0.into();
    assert_eq!(pod::next(&pod, Mounted, ""), None);
}

/// Each report in the first `seconds`, with its second and the count of restarts.
fn timeline(mut pod: Value, seconds: i64) -> Vec<String> {
    let mut reports = Vec::new();
    for second in 0..seconds {
        let now = jiff::Timestamp::from_second(second).unwrap().to_string();
        while let Some(Step::Report(status)) = pod::next(&pod, Mounted, &now) {
            pod["status"] = status;
            let container = &pod["status"]["containerStatuses"][0];
            let last = &container["lastState"]["terminated"]["exitCode"];
            reports.push(format!("{second}: {}, {} after {last}", summary(&pod), container["restartCount"]));
            assert!(reports.len() < 20, "the node keeps writing: {reports:#?}");
        }
    }
    reports
}

#[test]
fn a_short_lived_container_is_ready_before_each_exit_and_backs_off_from_the_second() {
    let expected = [
        "0: Running running True, 0 after null",
        "3: Running Error False, 0 after null",
        "4: Running running True, 1 after 1",
        "7: Running Error False, 1 after 1",
        "8: Running CrashLoopBackOff False, 1 after 1",
        "17: Running running True, 2 after 1",
        "20: Running Error False, 2 after 1",
        "21: Running CrashLoopBackOff False, 2 after 1",
        "40: Running running True, 3 after 1",
    ];
    assert_eq!(timeline(pod_of("shortlived", "Always"), 42), expected);
    let once = ["0: Running running True, 0 after null", "3: Failed Error False, 0 after null"];
    assert_eq!(timeline(pod_of("shortlived", "Never"), 42), once);
}

#[test]
fn a_crashing_container_is_never_ready_and_restarts_after_each_back_off() {
    let expected = [(0, 1), (10, 2), (30, 3), (70, 4)];
    let expected = expected.map(|(second, count)| format!("{second}: Running CrashLoopBackOff False, {count} after 1"));
    assert_eq!(timeline(pod_of("crash", "Always"), 100), expected);
}

#[test]
fn a_missing_volume_and_a_slow_pull_give_the_same_status() {
    let slow = pod_of("slow", "Always");
    let Some(Step::Report(status)) = pod::next(&slow, Missing, "") else { panic!("there is no report") };
    assert_eq!(status["containerStatuses"][0]["state"], json!({"waiting": {"reason": "ContainerCreating"}}));
    let sandbox = json!({"type": "PodReadyToStartContainers", "status": "False", "lastTransitionTime": ""});
    assert!(status["conditions"].as_array().unwrap().contains(&sandbox), "{status}");
    assert_eq!(pod::next(&slow, Mounted, ""), Some(Step::Report(status)));
}

#[test]
fn a_pod_needs_what_it_mounts_unless_that_is_optional() {
    let path = |kind| json!({"hostPath": {"path": "/missing", "type": kind}});
    for (mut volume, cause) in [
        (json!({"configMap": {"name": "a"}}), Some(r#"configmap "a" not found"#)),
        (json!({"secret": {"secretName": "a"}}), Some(r#"secret "a" not found"#)),
        (json!({"projected": {"sources": [{"secret": {"name": "a"}}]}}), Some(r#"secret "a" not found"#)),
        (path("Directory"), Some("hostPath type check failed: /missing is not a directory")),
        (path("DirectoryOrCreate"), None),
        (json!({"hostPath": {"path": "/var/log", "type": "Directory"}}), None),
        (json!({"configMap": {"name": "a", "optional": true}}), None),
    ] {
        let mut pod = pod_of("web", "Always");
        volume["name"] = "v".into();
        pod["spec"]["volumes"] = json!([volume]);
        assert_eq!(mount::needs(&pod), []);
        pod["spec"]["containers"][0]["volumeMounts"] = json!([{"name": "v"}]);
        let expected = cause.map(|cause| format!(r#"MountVolume.SetUp failed for volume "v" : {cause}"#));
        assert_eq!(mount::needs(&pod).first().map(mount::Need::failure), expected);
    }
}
