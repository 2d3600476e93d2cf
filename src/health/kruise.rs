//! OpenKruise's kinds, at v1alpha1 and v1beta1. None has a Ready condition, so the general rule would pass them unstarted.

use serde_json::Value;

use super::{
    Health,
    status::{
        Condition, behind, conditions, count, explained, items, list, no_status, observed_generation, raised, strings,
        text, unobserved,
    },
    workload::{Rollout, by_deadline, paused, updates_on_delete},
};

pub fn clone_set(object: &Value) -> Health {
    let strategy = &object["spec"]["updateStrategy"];
    // v1beta1 moved `partition` and `paused` one level down.
    let strategy = strategy.get("rollingUpdate").unwrap_or(strategy);
    let rollout = Rollout::of(object);
    let old = if updates_on_delete(object) { u64::MAX } else { pods_kept_old(&strategy["partition"], rollout.wanted) };
    // FailedScale and FailedUpdate can outlive their cause, so they explain a wait and never end it.
    let failures = conditions(object).filter(|condition| condition.is_true() && !condition.message().is_empty());
    let failures = failures.filter(|condition| condition.kind() != "Progressing");
    let notes = paused(&strategy["paused"]).into_iter().chain(failures.map(|failure| failure.to_string()));
    // Only Lumper's own controller sets this one, where OpenKruise's webhook would have refused the object.
    let invalid = raised(object, "InvalidSpec").map(|invalid| Health::Failed(invalid.to_string()));
    let health = by_deadline(object, strategy["paused"] == true, rollout.keeping_old(old).health(notes));
    unobserved(object).or(invalid).unwrap_or(health)
}

pub fn daemon_set(object: &Value) -> Health {
    let strategy = &object["spec"]["updateStrategy"]["rollingUpdate"];
    let rollout = Rollout::on_nodes(object);
    // The status does not tell how many nodes a selector chooses for the update.
    let updates_some = updates_on_delete(object) || strategy["selector"].is_object();
    let old = if updates_some { u64::MAX } else { pods_kept_old(&strategy["partition"], rollout.wanted) };
    unobserved(object).unwrap_or_else(|| rollout.keeping_old(old).health(paused(&strategy["paused"])))
}

/// The number in a text such as `25%` or `12.5%`.
pub fn percentage(amount: &Value) -> Option<f64> {
    let digits = text(amount).strip_suffix('%')?;
    digits.parse().ok().filter(|_| digits.bytes().all(|byte| byte.is_ascii_digit() || byte == b'.'))
}

/// How many of a workload's pods its partition holds at old revisions.
pub fn pods_kept_old(partition: &Value, replicas: u64) -> u64 {
    let Some(percent) = percentage(partition) else { return partition.as_u64().unwrap_or_default() };
    let old = (replicas as f64 * percent / 100.0).ceil() as u64;
    // Rounding up must not keep a canary from starting.
    if old == replicas && percent < 100.0 && replicas > 1 { old - 1 } else { old }
}

pub fn pull_job(object: &Value) -> Health {
    let status = &object["status"];
    // OpenKruise's own controller reports no generation for this kind.
    if let Some(waiting) = behind(object, observed_generation(status)) {
        return waiting;
    }
    let finished = !status["completionTime"].is_null();
    if status["startTime"].is_null() && !finished {
        return no_status();
    }
    let (succeeded, desired) = (count(object, "succeeded"), count(object, "desired"));
    let images = items(&object["spec"]["images"]).len() as u64;
    let progress = |wanted| {
        let failed = list(items(&status["failedImageStatuses"]).iter().filter_map(|image| image["name"].as_str()));
        let failed = failed.map(|images| format!("; cannot pull {images}")).unwrap_or_default();
        let cause = text(&status["failedImageStatuses"][0]["message"]);
        explained(format_args!("{succeeded} of {wanted} images pulled{failed}"), [cause])
    };
    match (object["spec"]["completionPolicy"]["type"] == "Never", finished) {
        (true, _) if succeeded == desired && desired == images => Health::Ready,
        (false, true) if succeeded >= desired => Health::Ready,
        (false, true) => Health::Failed(progress(desired)),
        _ => Health::InProgress(progress(images)),
    }
}

pub fn distribution(object: &Value) -> Health {
    if let Some(waiting) = unobserved(object) {
        return waiting;
    }
    let (succeeded, desired) = (count(object, "succeeded"), count(object, "desired"));
    let failures: Vec<_> = conditions(object).filter(Condition::is_true).collect();
    let message = failures.iter().fold(format!("copied to {succeeded} of {desired} namespaces"), |message, failure| {
        // v1beta1 made the name plural.
        let namespaces = failure.0.get("failedNamespaces").unwrap_or(&failure.0["failedNamespace"]);
        let place = list(strings(namespaces)).map(|names| format!(" in {names}")).unwrap_or_default();
        explained(format_args!("{message}; {}{place}", failure.kind()), [failure.reason()])
    });
    if failures.iter().any(|failure| failure.kind() == "ConflictOccurred") {
        Health::Failed(message)
    } else if succeeded == desired && failures.is_empty() {
        Health::Ready
    } else {
        Health::InProgress(message)
    }
}
