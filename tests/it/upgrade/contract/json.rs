//! The keys of each command's `--output json`, with their types.

use serde_json::Value;

use super::{Facts, Site, fixtures};
use crate::support::{eventually, running::Ran};

/// Between them they bring out every key. They run in the folder of the sources.
const COMMANDS: &[&str] = &[
    "render kiosk-v2",
    "inspect checkout-v1",
    "inspect till-v1",
    "status",
    "status store",
    "tree store",
    "tree kiosk",
    "diff kiosk kiosk-v1",
    "diff schema signage-v1",
];

/// These hold Kubernetes objects, whose keys are not Lumper's.
const OPAQUE: [&str; 3] = [".items[]", "[].before", "[].after"];

pub async fn of(site: &Site) -> Facts {
    let mut facts = Facts::new();
    for line in COMMANDS {
        let mut lumper = site.lumper();
        let ran = Ran::of(lumper.current_dir(fixtures::path("sources")).args(line.split(' ')).args(["-o", "json"]));
        let output = serde_json::from_str(&ran.out).unwrap_or_else(|error| panic!("{line}: {error}: {ran:?}"));
        note(format!("{} $", line.split(' ').next().unwrap()), &output, &mut facts);
    }
    let mut watch = site.lumper();
    let watch = site.cluster.spawn("status", watch.args(["status", "checkout", "--watch", "-o", "json"])).unwrap();
    let first_row = async || watch.log().lines().find_map(|line| serde_json::from_str(line).ok()).ok_or(watch.log());
    note("status --watch $".into(), &eventually("a row", first_row).await, &mut facts);
    facts
}

fn note(path: String, value: &Value, facts: &mut Facts) {
    let kind = match value {
        Value::Null => "null",
        Value::Bool(_) => "boolean",
        Value::Number(_) => "number",
        Value::String(_) => "string",
        Value::Array(items) => {
            items.iter().for_each(|item| note(format!("{path}[]"), item, facts));
            "array"
        }
        Value::Object(_) if OPAQUE.iter().any(|end| path.ends_with(end)) => "object",
        Value::Object(fields) => {
            fields.iter().for_each(|(name, field)| note(format!("{path}.{name}"), field, facts));
            "object"
        }
    };
    facts.insert(format!("{path} {kind}"));
}
