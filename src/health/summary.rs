//! The operator's own words for the state of an object, since a CEL rule gives only true or false.

use serde_json::Value;

use super::status::{Condition, all_conditions, explained, text};

/// Where operators put one word for the state, below `status`.
const STATES: &[&str] = &[
    "/phase",
    "/state",
    "/status",
    "/health",
    "/health/status",
    "/sync/status",
    "/ceph/health",
    "/currentState",
    "/printableStatus",
    "/updateStatus",
    "/lastOperationStatus",
    "/PostgresClusterStatus",
    "/certificateStatus",
    "/applicationState/state",
    "/jobManagerDeploymentStatus",
    "/jobStatus/state",
    "/connectorStatus/connector/state",
    "/modelStatus/transitionStatus",
    "/scale/statusReplicas",
];

/// Where they say why.
const CAUSES: &[&str] = &[
    "/message",
    "/reason",
    "/phaseReason",
    "/failureMessage",
    "/failureReason",
    "/errorMessage",
    "/error",
    "/error/message",
    "/errors/0",
    "/messages/0",
    "/message/0",
    "/validationErrors/0",
    "/applicationState/errorMessage",
    "/modelStatus/lastFailureInfo/message",
    "/reconciliationStatus/error",
];

/// Such as `phase is Degraded; Progressing is False: ProgressDeadlineExceeded`. It is empty if the status tells nothing.
pub fn summary(object: &Value) -> String {
    let status = &object["status"];
    let at = |path: &str| status.pointer(path).map(text).filter(|text| !text.is_empty());
    let states = STATES.iter().filter_map(|path| Some(format!("{} is {}", path[1..].replace('/', "."), at(path)?)));
    let states = states.collect::<Vec<_>>().join(", ");
    let cause = CAUSES.iter().find_map(|path| at(path)).unwrap_or_default();
    let overall = if states.is_empty() { cause.into() } else { explained(states, [cause]) };

    let mut troubles: Vec<_> = all_conditions(object).filter_map(|it| Some((gravity(it)?, it))).collect();
    troubles.sort_by_key(|(gravity, _)| *gravity);
    let troubles = troubles.iter().take(2).map(|(_, condition)| condition.to_string());
    [overall].into_iter().filter(|it| !it.is_empty()).chain(troubles).collect::<Vec<_>>().join("; ")
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Gravity {
    Fault,
    NotReady,
    Unmet,
    Busy,
}

/// How much a condition says of what is wrong, going by its name.
fn gravity(condition: Condition) -> Option<Gravity> {
    let named = |words: &[&str]| words.iter().any(|word| condition.kind().contains(word));
    let faults =
        ["Fail", "Error", "Degraded", "Stalled", "Invalid", "NotReady", "Unhealthy", "Partial", "Fallback", "Terminal"];
    if named(&faults) {
        return condition.is_true().then_some(Gravity::Fault);
    }
    if named(&["Paused", "Reconciling", "Pending", "Delet", "Scaling", "Rolling", "Remediating", "Issuing", "Conflict"])
    {
        return condition.is_true().then_some(Gravity::Busy);
    }
    match condition.kind() {
        _ if condition.is_true() => None,
        "Ready" | "Available" | "Healthy" => Some(Gravity::NotReady),
        "" | "Active" => None,
        _ => Some(Gravity::Unmet),
    }
}
