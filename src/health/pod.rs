//! Pods: their own health, and what they say about a workload that is stuck.

use serde_json::Value;

use super::{
    Health, bounded,
    status::{Condition, behind, condition, explained, items, observed_generation, raised, strings, text},
};

/// Why a pod is not ready. The order is by how much it tells, so the greatest is the one to show.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Cause {
    NotReady,
    /// It is being created, or a pull is failing for a reason that may pass. That is slow, and no failure.
    Pulling,
    Unschedulable,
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

/// How the pods of an object are found.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Pods {
    None,
    Itself,
    /// `spec.selector` is a label selector.
    BySelector,
    /// `spec.selector` is a plain map of labels.
    ByLabels,
}

impl Pods {
    /// The label selector of a workload's pods. It is never the empty one, which would select them all.
    pub fn selector(self, object: &Value) -> Option<String> {
        let selector = &object["spec"]["selector"];
        let (labels, expressions) = match self {
            Self::ByLabels => (selector, &Value::Null),
            Self::BySelector => (&selector["matchLabels"], &selector["matchExpressions"]),
            Self::None | Self::Itself => return None,
        };
        let labels =
            labels.as_object().into_iter().flatten().map(|(key, value)| Some(format!("{key}={}", value.as_str()?)));
        let terms: Vec<_> = labels.chain(items(expressions).iter().map(selector_term)).collect::<Option<_>>()?;
        (!terms.is_empty()).then(|| terms.join(","))
    }
}

fn selector_term(expression: &Value) -> Option<String> {
    let (key, values) = (expression["key"].as_str()?, strings(&expression["values"]).collect::<Vec<_>>().join(","));
    match text(&expression["operator"]) {
        "In" => Some(format!("{key} in ({values})")),
        "NotIn" => Some(format!("{key} notin ({values})")),
        "Exists" => Some(key.into()),
        "DoesNotExist" => Some(format!("!{key}")),
        _ => None,
    }
}

/// Nothing for a pod that is ready, has succeeded or is on its way out.
pub fn pod_trouble(pod: &Value) -> Option<Trouble> {
    if !pod["metadata"]["deletionTimestamp"].is_null() {
        return None;
    }
    let (cause, message) = diagnose(pod)?;
    Some(Trouble { cause, message: bounded(format!("pod {}: {message}", text(&pod["metadata"]["name"]))) })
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
        "ErrImagePull" | "ImagePullBackOff" | "RegistryUnavailable" | "ContainerCreating" => Cause::Pulling,
        "InvalidImageName" | "CreateContainerConfigError" | "CreateContainerError" => Cause::Misconfigured,
        "RunContainerError" | "PostStartHookError" => Cause::Crashing,
        // A pod with init containers says this of a container whose image is being pulled, and of all after it.
        "PodInitializing" if its_turn => Cause::Pulling,
        "PodInitializing" | "" => return None,
        _ => Cause::NotReady,
    };
    Some((cause, explained(reason, [message])))
}

fn failed_exit(state: &Value) -> Option<String> {
    let ended = &state["terminated"];
    let code = ended["exitCode"].as_i64().filter(|code| *code != 0)?;
    // Its `message` is left out: that is the program's own output, and may hold anything.
    Some(match text(&ended["reason"]) {
        "" | "Error" => format!("exited with code {code}"),
        reason => format!("exited with code {code} ({reason})"),
    })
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
