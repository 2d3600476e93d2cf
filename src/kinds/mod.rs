//! What is special about each kind of object.
//!
//! [`of`] finds a kind's [`Row`] in `table`. Rendering, planning and applying ask the row, and name no kind themselves
//! except where a step is about that very kind, such as looking inside a Namespace. To add a kind, add a row.

mod row;
mod table;

pub use row::{Cleanup, Data, Generated, Recreation, ReplacementCheck, Row, Secret, Stage, Teardown};
use serde_json::Value;
pub use table::of;

use crate::{
    api::GroupKind,
    health::{Health, Rule, operators},
};

/// Judges an object by its kind's rule. See [`Rule::assess`](crate::health::Rule::assess).
pub fn assess(kind: &GroupKind, object: &Value, promises_status: bool) -> Health {
    health_rule(kind).assess(object, promises_status)
}

/// The rule for a kind when the user has none: its row's, unless that is the general rule and its operator is known.
pub fn health_rule(kind: &GroupKind) -> Rule {
    match of(kind.pair()).health {
        Rule::Conventions => operators::find(&kind.group, &kind.kind).map_or(Rule::Conventions, Rule::Operator),
        rule => rule,
    }
}
