//! What is special about each kind of object.
//!
//! [`of`] finds a kind's [`Row`] in `table`. Rendering, planning and applying ask the row, and name no kind themselves
//! except where a step is about that very kind, such as looking inside a Namespace. To add a kind, add a row.

mod row;
mod table;

pub use row::{Cleanup, Data, Generated, Recreation, ReplacementCheck, Row, Secret, Stage, Teardown};
use serde_json::Value;
pub use table::of;

use crate::{api::GroupKind, health::Health};

/// Judges an object by its kind's rule. See [`Rule::assess`](crate::health::Rule::assess).
pub fn assess(kind: &GroupKind, object: &Value, promises_status: bool) -> Health {
    of(kind.pair()).health.assess(object, promises_status)
}
