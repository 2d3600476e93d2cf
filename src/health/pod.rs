//! Pods: their own health, and what they say about a workload that is stuck.

use serde_json::Value;

use super::{
    Health, bounded,
    status::{Condition, behind, condition, explained, items, observed_generation, raised, text},
};

/// Why a pod is not ready. The order is by how much it tells, so the greatest is the one to show.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Cause {
    NotReady,
    /// The kubelet is setting it up, and does not say what takes the time.
    Creating,
    /// An image is on its way. That is slow, and no failure.
    Pulling,
    /// The last pull failed, for a reason that may pass.
    PullFailing,
    Unschedulable,
    /// The kubelet cannot set it up, as when a volume is missing.
    Blocked,
    Crashing,
    Misconfigured,
    /// The registry answered, and said no.
    PullRefused,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Trouble {
    pub cause: Cause,
    /// Names the pod, the container and the reason.
    pub message: String,
}

/// Nothing for a pod that is ready, has succeeded or is on its way out. `events` are the pod's, if they have been read.
pub fn pod_trouble(pod: &Value, events: Option<&[Value]>) -> Option<Trouble> {
    if !pod["metadata"]["deletionTimestamp"].is_null() {
        return None;
    }
    let (cause, message) = diagnose(pod)?;
    let (cause, message) = match events.and_then(|events| explain(cause, events)) {
        Some((cause, why)) => (cause, format!("{message}: {why}")),
        None => (cause, message),
    };
    Some(Trouble { cause, message: bounded(format!("pod {}: {message}", text(&pod["metadata"]["name"]))) })
}

/// A slow pull and a missing volume leave a pod with the very same status.
pub fn needs_events(pod: &Value) -> bool {
    matches!(diagnose(pod), Some((Cause::Creating | Cause::PullFailing, _)))
}

fn explain(cause: Cause, events: &[Value]) -> Option<(Cause, String)> {
    if !matches!(cause, Cause::Creating | Cause::PullFailing) {
        return None;
    }
    let container = |event: &Value| event["involvedObject"]["fieldPath"].clone();
    let is_pulling = |began: &Value| {
        let count = |counts: fn(&Value) -> bool| -> u64 {
            let counted = events.iter().filter(|event| container(event) == container(began) && counts(event));
            counted.map(|event| event["count"].as_u64().unwrap_or(1)).sum()
        };
        let has_ended = |it: &Value| it["reason"] == "Pulled" || text(&it["message"]).starts_with("Failed to pull");
        count(|event| event["reason"] == "Pulling") > count(has_ended)
    };
    if let Some(pull) = events.iter().find(|event| event["reason"] == "Pulling" && is_pulling(event)) {
        return Some((Cause::Pulling, text(&pull["message"]).into()));
    }
    // Volumes and the network come first, so their warnings are old news once a container has had its turn.
    if cause != Cause::Creating || events.iter().any(|event| container(event).is_string()) {
        return None;
    }
    let warnings = events.iter().filter(|it| it["type"] == "Warning" && it["reason"] != "FailedScheduling");
    match warnings.max_by_key(|event| text(&event["lastTimestamp"])) {
        Some(last) => Some((Cause::Blocked, explained(text(&last["reason"]), [text(&last["message"])]))),
        // Events expire after an hour. A failure is told again and again, and the start of a pull only once.
        None => events.is_empty().then(|| (Cause::Pulling, "its image may still be on its way".into())),
    }
}

/// Only the Failed phase is final: a crash loop often ends by itself, once what the pod needs is up.
pub fn pod(object: &Value) -> Health {
    match (text(&object["status"]["phase"]), diagnose(object)) {
        ("Succeeded", _) => Health::Ready,
        ("Failed", Some((_, message))) => Health::Failed(message),
        (_, Some((_, message))) => Health::InProgress(message),
        // A kubelet older than 1.34 reports no generation.
        (_, None) => behind(object, observed_generation(&object["status"])).unwrap_or(Health::Ready),
    }
}

fn diagnose(pod: &Value) -> Option<(Cause, String)> {
    let status = &pod["status"];
    let phase = text(&status["phase"]);
    if phase == "Succeeded" || (phase != "Failed" && raised(pod, "Ready").is_some()) {
        return None;
    }
    // An eviction or a shutdown is the node's doing, whatever exit codes it caused.
    if phase == "Failed" && !text(&status["reason"]).is_empty() {
        return Some((Cause::NotReady, explained(text(&status["reason"]), [text(&status["message"])])));
    }
    if let Some(unplaced) = condition(pod, "PodScheduled").filter(Condition::is_false) {
        return Some((Cause::Unschedulable, explained("not scheduled", [unplaced.reason(), unplaced.message()])));
    }
    let containers = [("init container", "initContainerStatuses"), ("container", "containerStatuses")]
        .into_iter()
        .flat_map(|(role, field)| items(&status[field]).iter().map(move |container| (role, container)));
    let mut worst = None;
    for (role, container) in containers {
        if let Some((cause, message)) = container_trouble(container, worst.is_none())
            && worst.as_ref().is_none_or(|(so_far, _)| cause > *so_far)
        {
            worst = Some((cause, format!("{role} {}: {message}", text(&container["name"]))));
        }
    }
    worst.or_else(|| {
        let message = match condition(pod, "Ready") {
            _ if phase == "Failed" => "it has failed".into(),
            Some(ready) => ready.to_string(),
            None => "not started yet".into(),
        };
        Some((Cause::NotReady, message))
    })
}

fn container_trouble(container: &Value, its_turn: bool) -> Option<(Cause, String)> {
    let state = &container["state"];
    if let Some(exit) = failed_exit(state) {
        return Some((Cause::Crashing, exit));
    }
    if state["running"].is_object() && container["ready"] != true {
        // Between two back-offs, a crashing container is seen running.
        return Some(match failed_exit(&container["lastState"]) {
            Some(exit) => (Cause::Crashing, format!("not ready since it {exit}")),
            None => (Cause::NotReady, "running, but not ready".into()),
        });
    }
    let waiting = state.get("waiting")?;
    let (reason, message) = (text(&waiting["reason"]), text(&waiting["message"]));
    let cause = match reason {
        "CrashLoopBackOff" => {
            let exit = failed_exit(&container["lastState"]).unwrap_or_else(|| message.into());
            return Some((Cause::Crashing, explained(reason, [&exit])));
        }
        "ErrImagePull" | "ImagePullBackOff" if is_refusal(message, text(&container["image"])) => Cause::PullRefused,
        "ErrImageNeverPull" | "SignatureValidationFailed" => Cause::PullRefused,
        "ErrImagePull" | "ImagePullBackOff" | "RegistryUnavailable" => Cause::PullFailing,
        "ContainerCreating" => Cause::Creating,
        "InvalidImageName" | "CreateContainerConfigError" | "CreateContainerError" => Cause::Misconfigured,
        "RunContainerError" | "PostStartHookError" => Cause::Crashing,
        // A pod with init containers says this of a container whose image is being pulled, and of all after it.
        "PodInitializing" if its_turn => Cause::Creating,
        "PodInitializing" | "" => return None,
        _ => Cause::NotReady,
    };
    Some((cause, explained(reason, [message])))
}

fn failed_exit(state: &Value) -> Option<String> {
    state.get("terminated").filter(|ended| ended["exitCode"].as_i64().is_some_and(|code| code != 0)).map(exit_words)
}

/// The `message` is left out: that is the program's own output, and may hold anything.
pub(super) fn exit_words(ended: &Value) -> String {
    match text(&ended["reason"]) {
        "" | "Error" | "Completed" => format!("exited with code {}", ended["exitCode"]),
        reason => format!("exited with code {} ({reason})", ended["exitCode"]),
    }
}

/// A refusal needs the registry's own words. A bare back-off, a time-out, a rate limit or a server error may all pass.
fn is_refusal(message: &str, image: &str) -> bool {
    const REFUSALS: &[&str] = &[
        "code = notfound",
        ": not found",
        "404 not found",
        "manifest unknown",
        "name unknown",
        "401 unauthorized",
        "unauthorized: ",
        "authentication required",
        "no basic auth credentials",
        "403 forbidden",
        "access denied",
        ": denied: ",
        "no match for platform",
        "no matching manifest",
    ];
    const PASSING: &[&str] = &["dial tcp", "i/o timeout", "too many requests", "toomanyrequests", "proxyconnect"];
    let message = if image.is_empty() { message.into() } else { message.replace(image, "") }.to_lowercase();
    let says = |phrases: &[&str]| phrases.iter().any(|phrase| message.contains(phrase));
    says(REFUSALS) && !says(PASSING)
}
