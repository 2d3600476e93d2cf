//! The promises, a file for each. A broken one panics, which ends the history.

mod convergence;
mod forecast;
mod gates;
mod leaks;
mod ready;
mod wanted;

pub use gates::Gates;
use lumper::{api::PalletStatus, plan::Key};

use crate::{
    executor::Phase,
    objects::{self, Set},
    world::World,
};

/// What has been so during the whole of a pass. A controller cannot be blamed for what has changed under its hands.
#[derive(Clone, Copy)]
pub struct Pass {
    /// What it must not delete.
    wanted: Set,
    /// The objects that have existed.
    existing: Set,
    /// At some time it knew of a store that had been put back since.
    is_misled: bool,
}

fn inventory(status: &PalletStatus) -> Set {
    objects::set(status.entries().iter().filter_map(|entry| objects::slot(&entry.id)))
}

impl World {
    pub fn observe_pass(&self, key: &Key) -> Pass {
        let existing = self.store.objects.iter().filter(|(_, it)| !it.is_terminating).map(|(slot, _)| *slot);
        let is_misled = self.process.watches.values().any(|watch| watch.is_misled);
        Pass { wanted: self.wanted(key.name()), existing: objects::set(existing), is_misled }
    }

    fn pass(&self, key: &Key) -> Pass {
        match self.process.tasks[key].phase {
            Phase::Passing { pass, .. } => pass,
            Phase::Asleep(_) => unreachable!("a request is made in a pass"),
        }
    }

    pub fn is_misled(&self, key: &Key) -> bool {
        self.pass(key).is_misled
    }

    /// After each change to the store.
    pub fn review(&mut self) {
        let passing = self.process.tasks.iter().filter(|(_, task)| matches!(task.phase, Phase::Passing { .. }));
        for (key, now) in passing.map(|(key, _)| (key.clone(), self.observe_pass(key))).collect::<Vec<_>>() {
            if let Some(Phase::Passing { pass, .. }) = self.process.tasks.get_mut(&key).map(|task| &mut task.phase) {
                pass.wanted &= now.wanted;
                pass.existing &= now.existing;
                pass.is_misled |= now.is_misled;
            }
        }
        self.check_inventories();
    }
}
