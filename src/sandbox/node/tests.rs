use serde_json::{Value, json};

use super::{SIMULATE, Step, pod};

fn pod_of(image: &str, restart_policy: &str) -> Value {
    json!({
        "metadata": {"uid": "1", "generation": 1},
        "spec": {"restartPolicy": restart_policy, "containers": [{"name": "app", "image": image}]},
    })
}

/// Takes steps, each a second later than the last, until the node has nothing more to say.
fn settle(pod: &mut Value) {
    for second in 0..4 {
        match pod::next(pod, &format!("2026-01-01T00:00:0{second}Z")) {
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
    assert!(pod["status"].to_string().contains("slow, crash, unready"));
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
    assert_eq!(pod::next(&pod, ""), Some(Step::Delete));

    pod["metadata"]["finalizers"] = json!(["batch.kubernetes.io/job-tracking"]);
    settle(&mut pod);
    assert_eq!((summary(&pod).as_str(), pod::next(&pod, "")), ("Failed Error False", Some(Step::Delete)));

    pod["metadata"]["deletionGracePeriodSeconds"] = 0.into();
    assert_eq!(pod::next(&pod, ""), None);
}
