//! What a kubelet would do next with a pod.

use serde_json::{Value, json};

use super::{
    Step,
    container::{Behaviour, Container, State},
    items,
};

/// A pod annotation that overrides what its images' names ask for, and may change at any time: `succeed`, `crash`,
/// `missing`, `slow`, `unready` or `forever`.
pub const SIMULATE: &str = "sandbox.warehouse.edge.ncr.com/simulate";

/// The exit code of a program that SIGTERM ended.
const TERMINATED: i32 = 143;

pub(super) fn next(pod: &Value, now: &str) -> Option<Step> {
    let meta = &pod["metadata"];
    let finished = matches!(pod["status"]["phase"].as_str(), Some("Succeeded" | "Failed"));
    let deleting = !meta["deletionTimestamp"].is_null();
    // Only whoever holds a finalizer, such as the Job controller, can see how a deleted pod ended.
    if deleting && (finished || items(&meta["finalizers"]).is_empty()) {
        return (meta["deletionGracePeriodSeconds"] != 0).then_some(Step::Delete);
    }
    if finished {
        return None;
    }
    let status = status(pod, deleting, now);
    let changed = status.as_object()?.iter().any(|(field, value)| !holds(&pod["status"][field], value));
    changed.then_some(Step::Report(status))
}

/// Whether `live` says all that `wanted` does. The server drops empty values, and may add fields of its own.
fn holds(live: &Value, wanted: &Value) -> bool {
    match wanted {
        Value::Object(fields) => fields.iter().all(|(field, value)| holds(&live[field], value)),
        Value::Array(list) => list.len() == items(live).len() && items(live).iter().zip(list).all(|(a, b)| holds(a, b)),
        _ => live == wanted,
    }
}

fn status(pod: &Value, deleting: bool, now: &str) -> Value {
    let asked = pod["metadata"]["annotations"][SIMULATE].as_str().map(Behaviour::of_annotation);
    let node = pod["spec"]["nodeName"].as_str().unwrap_or_default();
    let mut states = Vec::new();
    let mut initialized = true;
    let mut ready = true;

    let mut init_statuses = Vec::new();
    for container in containers(pod, "initContainers", "initContainerStatuses") {
        // An init container that has finished does not run again, even if its image changes.
        if container.previous["state"]["terminated"]["exitCode"] == 0 {
            init_statuses.push(container.previous.clone());
            continue;
        }
        let sidecar = container.spec["restartPolicy"] == "Always";
        let behaviour = if asked.is_some() { Behaviour::Succeed } else { Behaviour::of_image(container.image(), node) };
        let state = if initialized { container.state(behaviour, !sidecar) } else { State::Waiting("PodInitializing") };
        let mut status = container.status(state, now);
        if sidecar {
            initialized &= matches!(state, State::Running { .. }) || is_true(pod, "Initialized");
            ready &= state == State::Running { ready: true };
        } else {
            initialized &= state == State::Exited(0);
            status["ready"] = (state == State::Exited(0)).into();
        }
        init_statuses.push(status);
    }
    let init_failed = !initialized && init_statuses.iter().any(|status| status["state"]["terminated"]["exitCode"] == 1);

    let mut statuses = Vec::new();
    for container in containers(pod, "containers", "containerStatuses") {
        let behaviour = asked.unwrap_or_else(|| Behaviour::of_image(container.image(), node));
        let state = match (deleting, initialized) {
            (true, _) => State::Exited(TERMINATED),
            (false, true) => container.state(behaviour, pod["spec"]["restartPolicy"] != "Always"),
            (false, false) => State::Waiting("PodInitializing"),
        };
        ready &= state == State::Running { ready: true };
        states.push(state);
        statuses.push(container.status(state, now));
    }

    let phase = if init_failed { "Failed" } else { phase(pod, &states) };
    json!({
        "phase": phase,
        "observedGeneration": pod["metadata"]["generation"],
        "startTime": pod["status"]["startTime"].as_str().unwrap_or(now),
        "conditions": conditions(pod, phase, initialized, ready, now),
        "initContainerStatuses": init_statuses,
        "containerStatuses": statuses,
    })
}

fn containers<'a>(pod: &'a Value, specs: &str, statuses: &str) -> Vec<Container<'a>> {
    let previous = |name: &Value| items(&pod["status"][statuses]).iter().find(|status| status["name"] == *name);
    let container =
        |spec: &'a Value| Container { pod, spec, previous: previous(&spec["name"]).unwrap_or(&Value::Null) };
    items(&pod["spec"][specs]).iter().map(container).collect()
}

fn phase(pod: &Value, states: &[State]) -> &'static str {
    if states.iter().all(|state| *state == State::Exited(0)) {
        "Succeeded"
    } else if states.iter().all(|state| matches!(state, State::Exited(_))) {
        "Failed"
    } else if pod["status"]["phase"] != "Running" && states.iter().any(|state| matches!(state, State::Waiting(_))) {
        "Pending"
    } else {
        "Running"
    }
}

fn is_true(pod: &Value, kind: &str) -> bool {
    items(&pod["status"]["conditions"])
        .iter()
        .any(|condition| condition["type"] == kind && condition["status"] == "True")
}

/// The pod's conditions, with the kubelet's own replaced in place and all others as they were.
fn conditions(pod: &Value, phase: &str, initialized: bool, containers_ready: bool, now: &str) -> Vec<Value> {
    let gates = items(&pod["spec"]["readinessGates"]);
    let gates_open = gates.iter().all(|gate| is_true(pod, gate["conditionType"].as_str().unwrap_or_default()));
    let containers = match phase {
        "Succeeded" => Some("PodCompleted"),
        "Failed" => Some("PodFailed"),
        _ => (!containers_ready).then_some("ContainersNotReady"),
    };
    let mut conditions = items(&pod["status"]["conditions"]).to_vec();
    for (kind, why_not) in [
        ("PodScheduled", None),
        ("Initialized", (!initialized).then_some("ContainersNotInitialized")),
        ("ContainersReady", containers),
        ("Ready", containers.or((!gates_open).then_some("ReadinessGatesNotReady"))),
    ] {
        let status = if why_not.is_none() { "True" } else { "False" };
        let mut condition = json!({"type": kind, "status": status, "lastTransitionTime": now});
        if let Some(reason) = why_not {
            condition["reason"] = reason.into();
        }
        match conditions.iter_mut().find(|old| old["type"] == kind) {
            Some(old) => {
                if old["status"] == status {
                    condition["lastTransitionTime"] = old["lastTransitionTime"].take();
                }
                *old = condition;
            }
            None => conditions.push(condition),
        }
    }
    conditions
}
