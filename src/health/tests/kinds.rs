use super::*;

const NO_STATUS: &str = "waiting: no controller has reported on it yet";
const OLD_STATUS: &str = "waiting: its controller has seen generation 1, and not yet 2";

/// A workload's status at the current generation.
fn pods(existing: u64, updated: u64, available: u64) -> Value {
    json!({"observedGeneration": 2, "replicas": existing, "updatedReplicas": updated, "availableReplicas": available})
}

fn with(mut status: Value, more: Value) -> Value {
    status.as_object_mut().unwrap().extend(more.as_object().unwrap().clone());
    status
}

fn past_deadline(status: Value) -> Value {
    let condition = json!({
        "type": "Progressing", "status": "False", "reason": "ProgressDeadlineExceeded",
        "lastUpdateTime": "2026-01-01T12:00:00Z",
    });
    with(status, json!({"conditions": [condition]}))
}

#[test]
fn a_deployment_is_ready_when_all_its_pods_are_new_and_available() {
    let (two, paused) = (json!({"replicas": 2}), json!({"replicas": 2, "paused": true}));
    let refused = with(pods(0, 0, 0), conditions(&[("ReplicaFailure", "True")]));
    check(
        "Deployment.apps",
        json!([
            [two, null, NO_STATUS],
            [two, pods(2, 2, 2), "ready"],
            [{}, pods(1, 1, 1), "ready"],
            [{"replicas": 0}, {"observedGeneration": 2}, "ready"],
            [two, with(pods(2, 2, 2), json!({"observedGeneration": 1})), OLD_STATUS],
            [two, pods(3, 1, 2), "waiting: 1 of 2 pods updated, 2 available"],
            [two, pods(2, 2, 1), "waiting: 1 of 2 pods available"],
            [{}, pods(2, 1, 1), "waiting: 2 pods exist for 1 wanted, 1 updated and 1 available"],
            [two, refused, "waiting: 0 of 2 pods created; ReplicaFailure: Why: so"],
            [two, past_deadline(pods(2, 2, 0)), "failed: ProgressDeadlineExceeded: 0 of 2 pods available"],
            [two, past_deadline(pods(2, 2, 2)), "ready"],
            [two, past_deadline(json!({"observedGeneration": 1})), OLD_STATUS],
            [paused, pods(2, 2, 2), "ready"],
            [paused, past_deadline(pods(2, 0, 2)), "waiting: 0 of 2 pods updated, 2 available; the rollout is paused"],
        ]),
    );
}

#[test]
fn a_deadline_that_passed_before_the_spec_changed_is_no_failure() {
    for (fields, time, failed) in [
        ("f:spec", "2026-01-01T11:50:00Z", true),
        ("f:status", "2026-01-01T12:05:00Z", true),
        ("f:spec", "2026-01-01T12:05:00Z", false),
    ] {
        let metadata = json!({"generation": 2, "managedFields": [{"time": time, "fieldsV1": {fields: {}}}]});
        let object = json!({"metadata": metadata, "status": past_deadline(pods(1, 1, 0))});
        assert_eq!(matches!(assess(&kind("Deployment.apps"), &object, false), Health::Failed(_)), failed, "{object}");
    }
}

#[test]
fn a_stateful_set_updates_only_as_far_as_its_strategy_goes() {
    let partition = |old: u64| json!({"replicas": 3, "updateStrategy": {"rollingUpdate": {"partition": old}}});
    let on_delete = json!({"replicas": 3, "updateStrategy": {"type": "OnDelete"}});
    check(
        "StatefulSet.apps",
        json!([
            [partition(0), {"replicas": 0}, NO_STATUS],
            [partition(0), pods(1, 1, 0), "waiting: 1 of 3 pods created"],
            [partition(0), pods(3, 2, 3), "waiting: 2 of 3 pods updated, 3 available"],
            [partition(2), pods(3, 0, 3), "waiting: 0 of 1 pods updated, 3 available"],
            [partition(2), pods(3, 1, 3), "ready"],
            [partition(9), pods(3, 0, 3), "ready"],
            [on_delete, pods(3, 0, 3), "ready"],
            [on_delete, pods(3, 0, 2), "waiting: 2 of 3 pods available"],
        ]),
    );
}

#[test]
fn a_daemon_set_needs_a_pod_on_every_node_that_it_selects() {
    let nodes = |wanted: u64, updated: u64, available: u64| {
        json!({
            "observedGeneration": 2, "desiredNumberScheduled": wanted, "currentNumberScheduled": wanted,
            "updatedNumberScheduled": updated, "numberAvailable": available,
        })
    };
    check(
        "DaemonSet.apps",
        json!([
            [{}, {"desiredNumberScheduled": 0}, NO_STATUS],
            [{}, nodes(0, 0, 0), "ready"],
            [{}, nodes(2, 2, 2), "ready"],
            [{}, nodes(2, 1, 2), "waiting: 1 of 2 pods updated, 2 available"],
            [{}, nodes(2, 2, 1), "waiting: 1 of 2 pods available"],
            [{"updateStrategy": {"type": "OnDelete"}}, nodes(2, 0, 2), "ready"],
        ]),
    );
}

#[test]
fn a_replica_set_has_no_revisions() {
    for name in ["ReplicaSet.apps", "ReplicationController"] {
        check(name, json!([[{}, pods(1, 0, 1), "ready"], [{}, pods(1, 0, 0), "waiting: 0 of 1 pods available"]]));
    }
}

#[test]
fn a_job_must_be_complete() {
    let suspended =
        "waiting: suspended, so it cannot complete; resume it, or annotate it `warehouse.edge.ncr.com/health: skip`";
    check(
        "Job.batch",
        json!([
            [{"completions": 3}, {"succeeded": 1, "active": 2}, "waiting: 1 of 3 pods succeeded, 2 active, 0 failed"],
            [{}, conditions(&[("Complete", "True")]), "ready"],
            [{}, conditions(&[("Failed", "False")]), "waiting: 0 of 1 pods succeeded, 0 active, 0 failed"],
            [{}, conditions(&[("Failed", "True")]), "failed: Failed: Why: so"],
            [{}, conditions(&[("FailureTarget", "True")]), "failed: FailureTarget: Why: so"],
            [{"suspend": true}, {}, suspended],
            [{"suspend": true}, conditions(&[("Complete", "True")]), "ready"],
        ]),
    );
}

#[test]
fn storage_is_judged_by_its_phase() {
    check(
        "PersistentVolumeClaim",
        json!([
            [{}, {"phase": "Bound"}, "ready"],
            [{}, {"phase": "Pending"}, "waiting: not bound: it has no StorageClass, and no volume matches"],
            [{"storageClassName": "fast"}, {"phase": "Pending"}, "waiting: not bound: StorageClass fast has given it no volume yet"],
            [{"volumeName": "disk"}, {"phase": "Pending"}, "waiting: not bound to the volume disk yet"],
            [{"volumeName": "disk"}, {"phase": "Lost"}, "failed: its volume disk is lost"],
        ]),
    );
    check(
        "PersistentVolume",
        json!([
            [{}, {"phase": "Pending"}, "waiting: not available yet"],
            [{}, {"phase": "Available"}, "ready"],
            [{}, {"phase": "Failed", "message": "so"}, "failed: it cannot be reclaimed: so"],
        ]),
    );
    check(
        "VolumeAttachment.storage.k8s.io",
        json!([
            [{}, {"attached": true}, "ready"],
            [{}, {"attachError": {"message": "so"}}, "waiting: not attached: so"],
        ]),
    );
}

#[test]
fn a_claim_waits_for_a_consumer_only_until_it_has_one() {
    let chosen = json!({"annotations": {"volume.kubernetes.io/selected-node": "node-1"}});
    for (claim, mode, waits) in [
        (json!({"status": {"phase": "Pending"}}), "WaitForFirstConsumer", true),
        (json!({"status": {"phase": "Pending"}}), "Immediate", false),
        (json!({"status": {"phase": "Lost"}}), "WaitForFirstConsumer", false),
        (json!({"metadata": chosen}), "WaitForFirstConsumer", false),
        (json!({"metadata": {"deletionTimestamp": "2026-01-01T00:00:00Z"}}), "WaitForFirstConsumer", false),
        (json!({"spec": {"volumeName": "disk"}}), "WaitForFirstConsumer", false),
    ] {
        assert_eq!(waits_for_consumer(&claim, &json!({"volumeBindingMode": mode})), waits, "{claim} {mode}");
    }
}

#[test]
fn the_other_built_in_kinds_are_judged_by_their_conditions() {
    check(
        "CustomResourceDefinition.apiextensions.k8s.io",
        json!([
            [{}, {"conditions": null}, NO_STATUS],
            [{}, conditions(&[("NamesAccepted", "True"), ("Established", "True")]), "ready"],
            [{}, conditions(&[("NamesAccepted", "True"), ("Established", "False")]), "waiting: Established is False: Why: so"],
            [{}, conditions(&[("NamesAccepted", "False"), ("Established", "True")]), "failed: NamesAccepted is False: Why: so"],
        ]),
    );
    check(
        "APIService.apiregistration.k8s.io",
        json!([
            [{}, conditions(&[("Available", "True")]), "ready"],
            [{}, conditions(&[("Available", "False")]), "waiting: Available is False: Why: so"],
        ]),
    );
    check("Node", json!([[{}, conditions(&[("Ready", "Unknown")]), "waiting: Ready is Unknown: Why: so"]]));
    let sync_failed = json!({"type": "DisruptionAllowed", "status": "False", "reason": "SyncFailed", "message": "so"});
    check(
        "PodDisruptionBudget.policy",
        json!([
            [{}, {"observedGeneration": 1}, OLD_STATUS],
            [{}, with(conditions(&[("DisruptionAllowed", "False")]), json!({"observedGeneration": 2})), "ready"],
            [{}, {"conditions": [sync_failed]}, "waiting: it cannot be computed: so"],
        ]),
    );
    check(
        "CertificateSigningRequest.certificates.k8s.io",
        json!([
            [{}, {}, "waiting: not approved yet"],
            [{"signerName": "a/b"}, conditions(&[("Approved", "True")]), "waiting: approved, and waiting for the signer a/b"],
            [{}, conditions(&[("Denied", "True")]), "failed: Denied: Why: so"],
            [{}, {"certificate": "LS0t"}, "ready"],
        ]),
    );
    check(
        "FlowSchema.flowcontrol.apiserver.k8s.io",
        json!([
            [{}, conditions(&[("Dangling", "False")]), "ready"],
            [{}, conditions(&[("Dangling", "True")]), "waiting: Dangling: Why: so"],
        ]),
    );
    check(
        "StorageVersionMigration.storagemigration.k8s.io",
        json!([
            [{}, conditions(&[("Running", "True")]), "waiting: the migration has not finished"],
            [{}, conditions(&[("Succeeded", "True")]), "ready"],
            [{}, conditions(&[("Failed", "True")]), "failed: Failed: Why: so"],
        ]),
    );
}

#[test]
fn a_custom_resource_follows_the_ready_convention_at_its_current_generation() {
    let at = |kind: &str, generation: i64| json!({"type": kind, "status": "True", "observedGeneration": generation});
    check(
        "Safe.example.com",
        json!([
            [{}, {"phase": "Open"}, "ready"],
            [{}, conditions(&[("Ready", "True")]), "ready"],
            [{}, conditions(&[("Ready", "False"), ("Reconciling", "True")]), "waiting: Ready is False: Why: so"],
            [{}, conditions(&[("Ready", "True"), ("Reconciling", "True")]), "waiting: Reconciling: Why: so"],
            [{}, conditions(&[("Ready", "False"), ("Stalled", "True")]), "failed: Stalled: Why: so"],
            [{}, conditions(&[("Stalled", "False"), ("Reconciling", "False")]), "ready"],
            [{}, with(conditions(&[("Stalled", "True")]), json!({"observedGeneration": 1})), OLD_STATUS],
            [{}, {"observedGeneration": -1}, NO_STATUS],
            [{}, {"observedGeneration": "1"}, OLD_STATUS],
            [{}, {"observedGeneration": "7d9f8b"}, "ready"],
            [{}, {"conditions": [at("Ready", 1)]}, OLD_STATUS],
            [{}, {"observedGeneration": 2, "conditions": [at("Ready", 1)]}, OLD_STATUS],
            [{}, {"conditions": [at("Ready", 0)]}, "ready"],
            [{}, {"conditions": [at("Stalled", 1)]}, OLD_STATUS],
            [{}, {"conditions": [at("Stalled", 1), at("Ready", 2)]}, "ready"],
        ]),
    );
}

#[test]
fn a_missing_status_is_awaited_only_where_the_crd_promises_one() {
    let schema = |field: &str| json!({"openAPIV3Schema": {"properties": {"status": {"properties": {field: {}}}}}});
    let column = |name: &str, path: &str| json!([{"name": name, "jsonPath": path}]);
    let crd = json!({"spec": {"versions": [
        {"name": "plain", "schema": schema("phase"), "additionalPrinterColumns": column("Ready", ".spec.ready")},
        {"name": "generation", "schema": schema("observedGeneration")},
        {"name": "column", "additionalPrinterColumns": column("READY", ".status.readyReplicas")},
        {"name": "renamed", "additionalPrinterColumns": column("Up", ".status.conditions[?(@.type=='Ready')].status")},
    ]}});
    for (version, expected) in [
        ("plain", "ready"),
        ("absent", "ready"),
        ("generation", NO_STATUS),
        ("column", NO_STATUS),
        ("renamed", NO_STATUS),
    ] {
        for status in [json!(null), json!({}), json!({"conditions": []})] {
            let health = assess(&kind("Safe.example.com"), &json!({"status": status}), promises_status(&crd, version));
            assert_eq!(verdict(health), expected, "{version} {status}");
        }
    }
}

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
    check(
        "ResourceDistribution.apps.kruise.io",
        json!([
            [{}, {"observedGeneration": 2}, "ready"],
            [{}, failing("ConflictOccurred"), "failed: copied to 0 of 7 namespaces; ConflictOccurred in a, b, c, d, e and 2 more"],
            [{}, failing("NamespaceNotExists"), "waiting: copied to 0 of 7 namespaces; NamespaceNotExists in a, b, c, d, e and 2 more"],
        ]),
    );
}
