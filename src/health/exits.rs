//! How often a pod's containers have ended, and how they last did.

use jiff::Timestamp;
use serde_json::Value;

use super::{
    pod::exit_words,
    status::{items, text},
};

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Exits {
    pub container: String,
    pub count: u64,
    pub last: Exit,
    /// It has not been started again since.
    pub is_down: bool,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Exit {
    Crash {
        at: Option<Timestamp>,
        how: String,
    },
    /// It was found gone, as after its node has lost power.
    Lost,
}

/// The containers that have ended though they should not have.
pub(super) fn of(pod: &Value) -> Vec<Exits> {
    let must_stay = pod["spec"]["restartPolicy"] == "Always";
    let containers = |field: &str, must_stay| items(&pod["status"][field]).iter().map(move |it| (it, must_stay));
    let all = containers("initContainerStatuses", false).chain(containers("containerStatuses", must_stay));
    all.filter_map(|(container, must_stay)| exits(container, must_stay)).collect()
}

fn exits(container: &Value, must_stay: bool) -> Option<Exits> {
    let ended = ["state", "lastState"].into_iter().find_map(|state| container[state].get("terminated"))?;
    let last = match text(&ended["reason"]) {
        "Unknown" | "ContainerStatusUnknown" => Exit::Lost,
        _ if ended["exitCode"] == 0 && !must_stay => return None,
        _ => Exit::Crash { at: text(&ended["finishedAt"]).parse().ok(), how: exit_words(ended) },
    };
    // The kubelet counts a restart only when it makes it.
    let is_down = !container["state"]["running"].is_object();
    let count = container["restartCount"].as_u64().unwrap_or_default().saturating_add(is_down.into());
    Some(Exits { container: text(&container["name"]).into(), count, last, is_down })
}
