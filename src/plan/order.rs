//! The order in which objects are applied and deleted.

use std::cmp::Reverse;

use crate::{
    api::ObjectId,
    kinds::{self, Data, Stage, Teardown},
};

/// Objects of one step are sent together. Steps sort in the order of applying.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Step {
    pub wave: i32,
    pub stage: Stage,
}

impl Step {
    /// A CRD or Namespace with no wave of its own joins the first, whose objects may need it.
    pub fn of(id: &ObjectId, wave: i32, first_wave: i32) -> Self {
        let stage = kinds::of(id.pair()).stage;
        Self { wave: if stage == Stage::Foundations && wave == 0 { wave.min(first_wave) } else { wave }, stage }
    }
}

/// Objects of one rank are deleted together, and are gone before the next rank is touched.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Rank {
    wave: Reverse<i64>,
    teardown: Teardown,
}

impl Rank {
    pub fn of(id: &ObjectId, wave: i32) -> Self {
        let teardown = kinds::of(id.pair()).teardown;
        let wave = match teardown {
            Teardown::Admission => i64::MAX,
            Teardown::Foundations => i64::MIN,
            _ => wave.into(),
        };
        Self { wave: Reverse(wave), teardown }
    }
}

pub fn is_webhook(id: &ObjectId) -> bool {
    kinds::of(id.pair()).is_webhook
}

/// Whether `pruneEarly` takes this.
pub fn goes_early(id: &ObjectId) -> bool {
    kinds::of(id.pair()).goes_early
}

/// Whether deleting this may lose something that no manifest can bring back.
pub fn may_hold_data(id: &ObjectId) -> bool {
    kinds::of(id.pair()).data != Data::None
}
