use super::*;

#[test]
fn a_clone_set_is_ready_at_its_partition() {
    let partition = |replicas: u64, old: Value| json!({"replicas": replicas, "updateStrategy": {"partition": old}});
    let beta = json!({"replicas": 4, "updateStrategy": {"rollingUpdate": {"partition": 1, "paused": true}}});
    check(
        "CloneSet.apps.kruise.io",
        json!([
            [partition(5, json!(3)), pods(5, 2, 5), "ready"],
            [partition(5, json!("30%")), pods(5, 2, 5), "waiting: 2 of 3 pods updated, 5 available"],
            [partition(5, json!("99%")), pods(5, 0, 5), "waiting: 0 of 1 pods updated, 5 available"],
            [partition(5, json!("100%")), pods(5, 0, 5), "ready"],
            [partition(5, json!("12.5%")), pods(5, 4, 5), "ready"],
            [{}, with(pods(1, 1, 1), conditions(&[("InvalidSpec", "True")])), "failed: InvalidSpec: Why: so"],
            [partition(1, json!("50%")), pods(1, 0, 1), "ready"],
            [beta, pods(4, 2, 4), "waiting: 2 of 3 pods updated, 4 available; the rollout is paused"],
            [
                {},
                with(pods(0, 0, 0), conditions(&[("FailedScale", "True")])),
                "waiting: 0 of 1 pods created; FailedScale: Why: so"
            ],
            [{}, with(pods(1, 1, 1), conditions(&[("FailedScale", "True")])), "ready"],
        ]),
    );
}

#[test]
fn a_pull_job_and_a_distribution_name_what_they_could_not_reach() {
    let job = |policy: &str| json!({"images": ["a:1", "b:1"], "completionPolicy": {"type": policy}});
    let all = json!({"startTime": "then", "desired": 2, "succeeded": 2});
    let half = with(all.clone(), json!({"succeeded": 1, "failedImageStatuses": [{"name": "b:1"}]}));
    let ended = |status: &Value| with(status.clone(), json!({"completionTime": "now"}));
    check(
        "ImageListPullJob.apps.kruise.io",
        json!([
            [job("Never"), null, NO_STATUS],
            [job("Always"), ended(&all), "ready"],
            [job("Always"), all, "waiting: 2 of 2 images pulled"],
            [job("Always"), ended(&half), "failed: 1 of 2 images pulled; cannot pull b:1"],
            [job("Never"), all, "ready"],
            [job("Never"), half, "waiting: 1 of 2 images pulled; cannot pull b:1"],
            [job("Never"), {"startTime": "then", "desired": 1, "succeeded": 1}, "waiting: 1 of 2 images pulled"],
            [job("Never"), with(all.clone(), json!({"observedGeneration": 1})), OLD_STATUS],
        ]),
    );
    let failing = |kind: &str| {
        let condition = json!({"type": kind, "status": "True", "failedNamespace": ["a", "b", "c", "d", "e", "f", "g"]});
        json!({"observedGeneration": 2, "desired": 7, "conditions": [condition]})
    };
    let condition = json!({"type": "NamespaceNotExists", "status": "True", "failedNamespaces": ["a"]});
    let beta = json!({"observedGeneration": 2, "desired": 1, "conditions": [condition]});
    check(
        "ResourceDistribution.apps.kruise.io",
        json!([
            [{}, {"observedGeneration": 2}, "ready"],
            [{}, failing("ConflictOccurred"), "failed: copied to 0 of 7 namespaces; ConflictOccurred in a, b, c, d, e and 2 more"],
            [{}, beta, "waiting: copied to 0 of 1 namespaces; NamespaceNotExists in a"],
            [{}, failing("NamespaceNotExists"), "waiting: copied to 0 of 7 namespaces; NamespaceNotExists in a, b, c, d, e and 2 more"],
        ]),
    );
}

#[test]
fn a_clone_set_has_a_deadline_and_may_leave_updates_to_a_person() {
    let paused = json!({"updateStrategy": {"type": "RollingUpdate", "rollingUpdate": {"paused": true}}});
    check(
        "CloneSet.apps.kruise.io",
        json!([
            [{"updateStrategy": {"type": "OnDelete"}}, pods(1, 0, 1), "ready"],
            [{}, past_deadline(pods(1, 1, 0)), "failed: ProgressDeadlineExceeded: 0 of 1 pods available"],
            [paused, past_deadline(pods(1, 1, 0)), "waiting: 0 of 1 pods available; the rollout is paused"],
            [{}, with(pods(1, 1, 0), conditions(&[("Progressing", "True")])), "waiting: 0 of 1 pods available"],
        ]),
    );
}

#[test]
fn the_advanced_stateful_set_and_daemon_set_count_their_pods() {
    let updating = |rolling: Value| json!({"replicas": 4, "updateStrategy": {"rollingUpdate": rolling}});
    check(
        "StatefulSet.apps.kruise.io",
        json!([
            [updating(json!({"partition": 3})), pods(4, 1, 4), "ready"],
            [updating(json!({})), pods(4, 4, 3), "waiting: 3 of 4 pods available"],
        ]),
    );
    let half = json!({
        "observedGeneration": 2, "desiredNumberScheduled": 4, "currentNumberScheduled": 4,
        "updatedNumberScheduled": 2, "numberAvailable": 4,
    });
    check(
        "DaemonSet.apps.kruise.io",
        json!([
            [updating(json!({"partition": 2})), half, "ready"],
            [updating(json!({"partition": "50%"})), half, "ready"],
            [updating(json!({"selector": {"matchLabels": {"ring": "canary"}}})), half, "ready"],
            [
                updating(json!({"paused": true})),
                half,
                "waiting: 2 of 4 pods updated, 4 available; the rollout is paused"
            ],
        ]),
    );
}
