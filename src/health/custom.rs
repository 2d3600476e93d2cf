//! Custom resources, by the kstatus conventions: `observedGeneration`, `Stalled`, `Reconciling` and `Ready`.

use serde_json::Value;

use super::{
    Health,
    status::{Condition, behind, condition, items, no_status, observed_generation, raised, text},
};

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
    // Ready comes first because its message has the error, while Reconciling's only says that a retry is due.
    let unfinished = ready.filter(|ready| !ready.is_true()).or_else(|| raised(object, "Reconciling"));
    unfinished.map_or(Health::Ready, |condition| Health::InProgress(condition.to_string()))
}

/// A schema's defaults can give a new object `status: {conditions: []}`, which no controller wrote.
fn is_empty(value: &Value) -> bool {
    match value {
        Value::Null => true,
        Value::Array(list) => list.is_empty(),
        Value::Object(fields) => fields.values().all(is_empty),
        _ => false,
    }
}
