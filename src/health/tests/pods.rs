use super::*;

fn waiting(reason: &str, message: &str) -> Value {
    json!({"name": "app", "image": "shop/unauthorized:1", "state": {"waiting": {"reason": reason, "message": message}}})
}

fn trouble(status: Value) -> Option<(Cause, String)> {
    pod_trouble(&json!({"metadata": {"name": "web-0"}, "status": status}), None)
        .map(|trouble| (trouble.cause, trouble.message))
}

#[test]
fn a_pull_is_refused_only_when_the_registry_says_so() {
    for (message, cause) in [
        (
            "rpc error: code = NotFound desc = failed to resolve reference: shop/unauthorized:1: not found",
            Cause::PullRefused,
        ),
        ("reading manifest 1 in registry.test/shop: manifest unknown", Cause::PullRefused),
        ("failed to authorize: failed to fetch oauth token: unexpected status: 401 Unauthorized", Cause::PullRefused),
        ("pull access denied, repository does not exist or may require authorization", Cause::PullRefused),
        ("no match for platform in manifest", Cause::PullRefused),
        ("Back-off pulling image \"shop/unauthorized:1\"", Cause::PullFailing),
        ("failed to do request: dial tcp: lookup registry.test: no such host", Cause::PullFailing),
        ("failed to authorize: failed to fetch anonymous token: net/http: TLS handshake timeout", Cause::PullFailing),
        ("mirror: manifest unknown; pinging container registry: dial tcp: i/o timeout", Cause::PullFailing),
        ("unexpected status code: 429 Too Many Requests", Cause::PullFailing),
        ("unexpected status code: 503 Service Unavailable", Cause::PullFailing),
    ] {
        for reason in ["ErrImagePull", "ImagePullBackOff"] {
            let expected = (cause, format!("pod web-0: container app: {reason}: {message}"));
            assert_eq!(trouble(json!({"containerStatuses": [waiting(reason, message)]})), Some(expected));
        }
    }
}

#[test]
fn trouble_names_the_container_that_tells_most() {
    let killed = json!({"terminated": {"exitCode": 137, "reason": "OOMKilled", "message": "the password is…"}});
    let looping = json!({"name": "app", "state": {"waiting": {"reason": "CrashLoopBackOff"}}, "lastState": killed});
    let running = json!({"name": "first", "state": {"running": {}}});
    let restarted = json!({"name": "app", "state": {"running": {}}, "lastState": killed});
    let done = json!({"name": "first", "state": {"terminated": {"exitCode": 0}}});
    let initializing = waiting("PodInitializing", "");
    let pod = |init: &[&Value], main: &[&Value]| json!({"initContainerStatuses": init, "containerStatuses": main});
    let evicted =
        json!({"phase": "Failed", "reason": "Evicted", "message": "so", "containerStatuses": [{"state": killed}]});
    for (status, cause, message) in [
        (json!({"phase": "Pending"}), Cause::NotReady, "not started yet"),
        (conditions(&[("PodScheduled", "False")]), Cause::Unschedulable, "not scheduled: Why: so"),
        (conditions(&[("Ready", "False")]), Cause::NotReady, "Ready is False: Why: so"),
        (evicted, Cause::NotReady, "Evicted: so"),
        (pod(&[], &[&waiting("ContainerCreating", "")]), Cause::Creating, "container app: ContainerCreating"),
        (pod(&[], &[&waiting("InvalidImageName", "so")]), Cause::Misconfigured, "container app: InvalidImageName: so"),
        (pod(&[], &[&running]), Cause::NotReady, "container first: running, but not ready"),
        (
            pod(&[], &[&running, &looping]),
            Cause::Crashing,
            "container app: CrashLoopBackOff: exited with code 137 (OOMKilled)",
        ),
        (
            pod(&[], &[&restarted]),
            Cause::Crashing,
            "container app: not ready since it exited with code 137 (OOMKilled)",
        ),
        (pod(&[&running], &[&initializing]), Cause::NotReady, "init container first: running, but not ready"),
        (pod(&[&done], &[&initializing]), Cause::Creating, "container app: PodInitializing"),
        (pod(&[&initializing], &[&initializing]), Cause::Creating, "init container app: PodInitializing"),
    ] {
        assert_eq!(trouble(status), Some((cause, format!("pod web-0: {message}"))));
    }
}

#[test]
fn only_events_tell_a_slow_pull_from_a_missing_volume() {
    let event = |kind: &str, reason: &str, message: &str, count: u32| {
        let of_container = (reason != "FailedMount" && reason != "Scheduled").then_some("spec.containers{app}");
        json!({"type": kind, "reason": reason, "message": message, "count": count, "involvedObject": {"fieldPath": of_container}})
    };
    let (scheduled, no_mount) = (event("Normal", "Scheduled", "", 1), event("Warning", "FailedMount", "absent", 5));
    let (pulling, pulled) = (|count| event("Normal", "Pulling", "Pulling", count), event("Normal", "Pulled", "", 1));
    let failed = |count| event("Warning", "Failed", "Failed to pull image", count);
    for (reason, events, cause) in [
        ("ContainerCreating", vec![scheduled.clone()], Cause::Creating),
        ("ContainerCreating", vec![scheduled, no_mount.clone()], Cause::Blocked),
        ("ContainerCreating", vec![no_mount.clone(), pulling(1)], Cause::Pulling),
        ("ContainerCreating", vec![no_mount, pulling(1), pulled], Cause::Creating),
        ("ContainerCreating", vec![], Cause::Pulling),
        ("ImagePullBackOff", vec![pulling(2), failed(2)], Cause::PullFailing),
        ("ImagePullBackOff", vec![pulling(3), failed(2)], Cause::Pulling),
    ] {
        let pod = json!({"status": {"containerStatuses": [waiting(reason, "")]}});
        assert_eq!(pod_trouble(&pod, Some(&events)).unwrap().cause, cause, "{events:?}");
    }
}

#[test]
fn a_pod_that_is_ready_done_or_leaving_is_no_trouble() {
    assert_eq!(trouble(conditions(&[("Ready", "True")])), None);
    assert_eq!(trouble(json!({"phase": "Succeeded"})), None);
    assert_eq!(pod_trouble(&json!({"metadata": {"deletionTimestamp": "2026-01-01T00:00:00Z"}}), None), None);
}

#[test]
fn a_shipped_pod_fails_only_in_the_failed_phase() {
    let exited = json!([{"name": "app", "state": {"terminated": {"exitCode": 2, "reason": "Error"}}}]);
    let ready = json!([{"type": "Ready", "status": "True"}]);
    check(
        "Pod",
        json!([
            [{}, {"phase": "Succeeded", "observedGeneration": 1}, "ready"],
            [{}, {"phase": "Running", "conditions": ready}, "ready"],
            [{}, {"conditions": ready, "observedGeneration": 1}, "waiting: its controller has seen generation 1, and not yet 2"],
            [{}, {"phase": "Running", "containerStatuses": exited}, "waiting: container app: exited with code 2"],
            [{}, {"phase": "Failed", "containerStatuses": exited}, "failed: container app: exited with code 2"],
            [{}, {"phase": "Failed", "conditions": ready}, "failed: it has failed"],
        ]),
    );
}

#[test]
fn a_selector_is_written_whole_or_not_at_all() {
    let term = |operator: &str| json!({"key": "tier", "operator": operator, "values": ["a", "b"]});
    let terms = ["In", "NotIn", "Exists", "DoesNotExist"].map(term);
    for (name, selector, expected) in [
        ("Deployment.apps", json!({"matchLabels": {"app": "web", "v": ""}}), Some("app=web,v=")),
        ("Job.batch", json!({"matchExpressions": terms}), Some("tier in (a,b),tier notin (a,b),tier,!tier")),
        ("CloneSet.apps.kruise.io", json!({"matchLabels": {"a": "b"}, "matchExpressions": [term("Near")]}), None),
        ("ReplicationController", json!({"app": "web"}), Some("app=web")),
        ("DaemonSet.apps", json!({}), None),
        ("Service", json!({"app": "web"}), None),
    ] {
        assert_eq!(row(name).pods.selector(&json!({"spec": {"selector": selector}})).as_deref(), expected, "{name}");
    }
}
