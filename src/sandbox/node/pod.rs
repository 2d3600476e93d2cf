//! What a kubelet would do next with a pod.

use serde_json::{Value, json};

use super::{
    Step,
    container::{Behaviour, Container, State},
    items,
};

/// A pod annotation that overrides what its images' names ask for, and may change at any time: `succeed`, `crash`,
/// `shortlived`, `missing`, `slow`, `unready` or `forever`.
pub const SIMULATE: &str = "sandbox.warehouse.edge.ncr.com/simulate";

/// The exit code of a program that SIGTERM ended.
const TERMINATED: i32 = 143;

const SANDBOX_UP: &str = "PodReadyToStartContainers";
const INIT: &str = "initContainers";
const MAIN: &str = "containers";

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Volumes {
    Mounted,
    Missing,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Pull {
    UnderWay,
    Done,
    Failed,
}

fn has_finished(pod: &Value) -> bool {
    matches!(pod["status"]["phase"].as_str(), Some("Succeeded" | "Failed"))
}

/// Whether it will start nothing more.
pub(super) fn is_over(pod: &Value) -> bool {
    has_finished(pod) || !pod["metadata"]["deletionTimestamp"].is_null()
}

/// Whether a container is due to exit or to restart, though nobody changes the pod.
pub(super) fn changes_with_time(pod: &Value) -> bool {
    behaviours(pod).any(|(_, _, behaviour)| matches!(behaviour, Behaviour::Crash | Behaviour::ShortLived))
}

/// Each container, as the field path that an event names it by, with its image.
pub(super) fn pulls(pod: &Value) -> Vec<(String, &str, Pull)> {
    let pulls = behaviours(pod).map(|(list, spec, behaviour)| {
        let pull = match behaviour {
            Behaviour::Slow => Pull::UnderWay,
            Behaviour::Missing => Pull::Failed,
            _ => Pull::Done,
        };
        let text = |field: &str| spec[field].as_str().unwrap_or_default();
        (format!("spec.{list}{{{}}}", text("name")), text("image"), pull)
    });
    pulls.collect()
}

fn behaviours(pod: &Value) -> impl Iterator<Item = (&'static str, &Value, Behaviour)> {
    [INIT, MAIN].into_iter().flat_map(move |list| {
        items(&pod["spec"][list]).iter().map(move |spec| (list, spec, behaviour(pod, list, spec)))
    })
}

/// The annotation speaks of the main containers, and lets the init containers through.
fn behaviour(pod: &Value, list: &str, spec: &Value) -> Behaviour {
    let node = pod["spec"]["nodeName"].as_str().unwrap_or_default();
    match pod["metadata"]["annotations"][SIMULATE].as_str() {
        Some(_) if list == INIT => Behaviour::Succeed,
        Some(word) => Behaviour::of_annotation(word),
        None => Behaviour::of_image(spec["image"].as_str().unwrap_or_default(), node),
    }
}

pub(super) fn next(pod: &Value, volumes: Volumes, now: &str) -> Option<Step> {
    let (meta, finished) = (&pod["metadata"], has_finished(pod));
    let deleting = !meta["deletionTimestamp"].is_null();
    // Only whoever holds a finalizer, such as the Job controller, can see how a deleted pod ended.
    if deleting && (finished || items(&meta["finalizers"]).is_empty()) {
        return (meta["deletionGracePeriodSeconds"] != 0).then_some(Step::Delete);
    }
    if finished {
        return None;
    }
    let status = status(pod, volumes, deleting, now);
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

fn status(pod: &Value, volumes: Volumes, deleting: bool, now: &str) -> Value {
    let restarts = pod["spec"]["restartPolicy"] == "Always";
    let mut states = Vec::new();
    let mut initialized = true;
    let mut ready = true;

    let mut init_statuses = Vec::new();
    for container in containers(pod, INIT, "initContainerStatuses") {
        // An init container that has finished does not run again, even if its image changes.
        if container.previous["state"]["terminated"]["exitCode"] == 0 {
            init_statuses.push(container.previous.clone());
            continue;
        }
        let sidecar = container.spec["restartPolicy"] == "Always";
        let state = if initialized && volumes == Volumes::Mounted {
            container.state(behaviour(pod, INIT, container.spec), !sidecar, now)
        } else {
            State::Waiting("PodInitializing")
        };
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
    let init_failed =
        !initialized && !restarts && init_statuses.iter().any(|status| status["state"]["terminated"]["exitCode"] == 1);

    let mut statuses = Vec::new();
    for container in containers(pod, MAIN, "containerStatuses") {
        let state = match (deleting, initialized) {
            (true, _) => State::Exited(TERMINATED),
            (false, true) if volumes == Volumes::Missing => State::Waiting("ContainerCreating"),
            (false, true) => container.state(behaviour(pod, MAIN, container.spec), !restarts, now),
            (false, false) => State::Waiting("PodInitializing"),
        };
        ready &= state == State::Running { ready: true };
        states.push(state);
        statuses.push(container.status(state, now));
    }

    let phase = if init_failed { "Failed" } else { phase(pod, &states, restarts && !deleting) };
    // A kubelet reports nothing new until its first pull has ended, though the pod's sandbox is up by then.
    let first_pull = behaviours(pod).any(|(_, _, behaviour)| behaviour == Behaviour::Slow) && !is_true(pod, SANDBOX_UP);
    let sandbox_up = volumes == Volumes::Mounted && !first_pull && matches!(phase, "Pending" | "Running");
    json!({
        "phase": phase,
        "observedGeneration": pod["metadata"]["generation"],
        "startTime": pod["status"]["startTime"].as_str().unwrap_or(now),
        "conditions": conditions(pod, phase, Reached { sandbox_up, initialized, containers_ready: ready }, now),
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

fn phase(pod: &Value, states: &[State], restarts: bool) -> &'static str {
    if states.iter().all(|state| *state == State::Exited(0)) {
        "Succeeded"
    } else if !restarts && states.iter().all(|state| matches!(state, State::Exited(_))) {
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

struct Reached {
    sandbox_up: bool,
    initialized: bool,
    containers_ready: bool,
}

/// The pod's conditions, with the kubelet's own replaced in place and all others as they were.
fn conditions(pod: &Value, phase: &str, reached: Reached, now: &str) -> Vec<Value> {
    let Reached { sandbox_up, initialized, containers_ready } = reached;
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
        (SANDBOX_UP, (!sandbox_up).then_some("")),
        ("Initialized", (!initialized).then_some("ContainersNotInitialized")),
        ("ContainersReady", containers),
        ("Ready", containers.or((!gates_open).then_some("ReadinessGatesNotReady"))),
    ] {
        let status = if why_not.is_none() { "True" } else { "False" };
        let mut condition = json!({"type": kind, "status": status, "lastTransitionTime": now});
        if let Some(reason) = why_not.filter(|reason| !reason.is_empty()) {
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
