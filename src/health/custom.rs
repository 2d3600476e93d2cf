//! The general rule for custom resources: the kstatus conventions, and the conditions and states that many operators share.

use serde_json::Value;

use super::{
    Health,
    status::{
        Condition, all_conditions, behind, condition, is_empty, items, no_status, observed_generation, raised, text,
    },
    summary::summary,
};

/// Conditions that must be True, if the object has them.
const GOALS: [&str; 6] = ["Available", "Accepted", "Programmed", "ResolvedRefs", "Synced", "Healthy"];
/// Conditions that must not be.
const FAULTS: [&str; 3] = ["Failed", "Error", "Degraded"];

/// Whether a CRD says that a controller reports on objects of this version: its schema has `status.observedGeneration`,
/// or it prints a Ready column. Without that, an object with no status is just configuration.
pub fn promises_status(crd: &Value, version: &str) -> bool {
    items(&crd["spec"]["versions"]).iter().filter(|served| served["name"] == version).any(|served| {
        let fields = &served["schema"]["openAPIV3Schema"]["properties"]["status"]["properties"];
        fields["observedGeneration"].is_object() || items(&served["additionalPrinterColumns"]).iter().any(shows_ready)
    })
}

fn shows_ready(column: &Value) -> bool {
    let path = text(&column["jsonPath"]);
    let named_ready = text(&column["name"]).eq_ignore_ascii_case("ready");
    path.starts_with(".status") && (named_ready || path.contains("\"Ready\"") || path.contains("'Ready'"))
}

pub(super) fn assess(object: &Value, promises_status: bool) -> Health {
    if is_empty(&object["status"]) {
        return if promises_status { no_status() } else { Health::Ready };
    }
    if let Some(waiting) = behind(object, observed_generation(&object["status"])) {
        return waiting;
    }
    let stale = |condition: Condition| behind(object, condition.observed_generation());
    let (stalled, ready) = (raised(object, "Stalled"), condition(object, "Ready"));
    if let Some(stalled) = stalled.filter(|stalled| stale(*stalled).is_none()) {
        return Health::Failed(stalled.to_string());
    }
    if let Some(waiting) = ready.or(stalled).and_then(stale) {
        return waiting;
    }
    let current = || all_conditions(object).filter(|condition| stale(*condition).is_none());
    let is_ready = ready.is_some_and(|ready| ready.is_true());
    if !is_ready && let Some(failure) = failure(object) {
        return Health::Failed(failure);
    }
    // Ready comes first because its message has the error, while Reconciling's only says that a retry is due.
    let unfinished = ready.filter(|_| !is_ready).or_else(|| raised(object, "Reconciling"));
    // Beside a Ready that is True, a goal that is Unknown is one that nothing checks.
    let is_unmet =
        |goal: &Condition| is_goal(object, goal.kind()) && (goal.is_false() || !(goal.is_true() || is_ready));
    let is_fault = |fault: &Condition| FAULTS.contains(&fault.kind()) && fault.is_true();
    if let Some(condition) = unfinished.or_else(|| current().find(is_fault)).or_else(|| current().find(is_unmet)) {
        return Health::InProgress(condition.to_string());
    }
    if states(object).any(names_failure) {
        return Health::InProgress(summary(object));
    }
    // An entry for a former parent can stay behind, so the newest of each type counts.
    let newest = |goal: &&str| {
        let of_type = all_conditions(object).filter(|condition| condition.kind() == *goal);
        of_type.max_by_key(|condition| condition.observed_generation().unwrap_or(i64::MAX))
    };
    GOALS.iter().filter(|_| !is_ready).filter_map(newest).find_map(stale).unwrap_or(Health::Ready)
}

fn is_goal(object: &Value, condition: &str) -> bool {
    // What is scaled to nothing is not meant to be available.
    GOALS.contains(&condition) && !(condition == "Available" && object["spec"]["replicas"] == 0)
}

/// A `Failed` condition or state, if it is known to be about this generation. Any other may be left from the last revision,
/// and must not roll back its cure.
fn failure(object: &Value) -> Option<String> {
    let generation = object["metadata"]["generation"].as_i64();
    let is_current = |observed: Option<i64>| observed.is_some() && observed == generation;
    let of_status = observed_generation(&object["status"]);
    let failed = raised(object, "Failed").filter(|failed| is_current(failed.observed_generation().or(of_status)));
    let has_failed = is_current(of_status) && states(object).any(|state| state.eq_ignore_ascii_case("failed"));
    failed.map(|failed| failed.to_string()).or_else(|| has_failed.then(|| summary(object)))
}

fn states(object: &Value) -> impl Iterator<Item = &str> {
    ["phase", "state"].into_iter().filter_map(|field| object["status"][field].as_str())
}

/// As `Failed`, `ConfigError` and `CREATE_FAILED` do, and `FailedOver` and `NoError` do not.
fn names_failure(state: &str) -> bool {
    let state = state.to_ascii_lowercase().replace([' ', '_', '-'], "");
    let has = |words: &[&str]| words.iter().any(|word| state.contains(word));
    has(&["fail", "error", "degraded", "invalid", "unhealthy"])
        && !has(&["failover", "failedover", "failback", "noerror", "nofail"])
}
