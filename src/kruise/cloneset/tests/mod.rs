mod objects;
mod plans;
mod specs;
mod world;

use jiff::Timestamp;
use serde::Deserialize;
use serde_json::{Value, json};

use super::{
    plan::Revisions,
    pod::{Gate, INSTANCE, Phase, Pod, REVISION},
    template::merged,
    types::Spec,
    wanted::{Invalid, Wanted},
};

fn at(second: i64) -> Timestamp {
    Timestamp::from_second(second).unwrap()
}

fn template(image: &str) -> Value {
    json!({"metadata": {"labels": {"app": "web"}}, "spec": {"containers": [{"name": "main", "image": image}]}})
}

/// A valid spec, with these fields in place of its own.
fn check(fields: Value) -> Result<Wanted, Invalid> {
    let base = json!({"selector": {"matchLabels": {"app": "web"}}, "template": template("web:1")});
    Wanted::of(Spec::deserialize(merged([&base, &fields])).unwrap(), None)
}

fn wanted(fields: Value) -> Wanted {
    check(fields).unwrap()
}

/// A pod of the set `set` that has been available for long.
fn pod(name: &str, revision: &str) -> Pod {
    Pod {
        name: name.into(),
        uid: name.into(),
        owner: Some("set".into()),
        labels: [(REVISION.into(), format!("web-{revision}")), (INSTANCE.into(), name.into())].into(),
        gate: Gate::Open(at(0)),
        phase: Phase::Running,
        ready_since: Some(at(0)),
        ..Pod::default()
    }
}

/// To `v2`, which `v1` can become in place.
fn revisions() -> Revisions<'static> {
    Revisions { update: "v2", in_place: ["v1"].into() }
}
