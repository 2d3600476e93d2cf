use super::*;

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
