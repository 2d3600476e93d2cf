//! A Shipment's state, from its children's.

use std::sync::Arc;

use super::Pass;
use crate::{
    api::{ConditionType, Reason, UnpackedPallet},
    controller::{
        Class, Outcome,
        outcome::{count, list, shorten},
    },
};

const READY: &str = "Ready";

/// What a child says about its current generation.
fn state(child: Option<&UnpackedPallet>) -> Outcome {
    let current = child.filter(|child| child.open_request(&child.status).is_none()).and_then(|child| {
        let ready = child
            .conditions()
            .get(ConditionType::Ready)
            .filter(|it| it.observed_generation == Some(child.generation()))?;
        Some(Outcome::new(Reason::parse(&ready.reason)?, &ready.message))
    });
    current.unwrap_or_else(|| Outcome::new(Reason::Progressing, "starting"))
}

impl Pass<'_> {
    pub(super) fn count_children(&mut self) {
        let status = &mut self.actor.report.status;
        for child in &mut status.pallets {
            let reason = state(self.context.pallets.get(&child.name).as_deref()).reason;
            child.state = if reason == Reason::Applied { READY } else { reason.as_str() }.into();
        }
        let ready = status.pallets.iter().filter(|child| child.state == READY).count();
        (status.ready, status.total) = (ready.try_into().ok(), status.pallets.len().try_into().ok());
    }

    /// A child that has failed gives the Shipment its reason.
    pub(super) fn sum_up(&self) -> Outcome {
        let listed = &self.actor.report.status.pallets;
        let states = listed.iter().map(|child| (&child.name, state(self.context.pallets.get(&child.name).as_deref())));
        let mut unready: Vec<_> = states.filter(|(_, state)| state.class() != Class::Ready).collect();
        unready.sort_by_key(|(_, state)| match state.class() {
            Class::Stalled => 0,
            Class::Failed => 1,
            _ => 2 + u8::from(state.reason == Reason::DependencyNotReady),
        });
        let Some((_, worst)) = unready.first() else {
            let mut leaving = self.children();
            leaving.retain(|child| child.is_terminating());
            let all_ready = Outcome::new(Reason::Applied, format!("{} ready", count(listed.len(), "pallet")));
            return if leaving.is_empty() { all_ready } else { self.removing(&leaving) };
        };
        let reason = if worst.class() == Class::Waiting { Reason::PalletNotReady } else { worst.reason };
        let details = list(unready.iter().map(|(name, state)| format!("{name}: {}", shorten(&state.message, 550))));
        Outcome::new(
            reason,
            format!("{} of {} ready. {details}", listed.len() - unready.len(), count(listed.len(), "pallet")),
        )
    }

    pub(super) fn removing(&self, children: &[Arc<UnpackedPallet>]) -> Outcome {
        let states: Vec<_> = children.iter().map(|child| (child.name(), state(Some(child)))).collect();
        let failed = states.iter().any(|(_, state)| state.reason == Reason::PruneFailed);
        let details = list(states.iter().map(|(name, state)| format!("{name}: {}", shorten(&state.message, 550))));
        let reason = if failed { Reason::PruneFailed } else { Reason::Deleting };
        Outcome::new(reason, format!("removing {}. {details}", count(children.len(), "pallet")))
    }

    /// A suspended Shipment stays Ready only if suspension is all that changed.
    pub(super) fn suspended(&self) -> Outcome {
        let stored = self.actor.report.stored();
        let unchanged = stored.applied_spec.as_deref() == Some(&self.spec_hash());
        match self.sum_up() {
            ready if unchanged && matches!(ready.class(), Class::Ready | Class::Waiting) => ready,
            _ => Outcome::new(
                Reason::Suspended,
                "suspended before it was Ready at this spec: set spec.suspend to false to go on",
            ),
        }
    }

    pub(super) fn spec_hash(&self) -> String {
        let spec = crate::api::ShipmentSpec { suspend: false, ..self.shipment.spec.clone() };
        crate::api::Digest::of(serde_json::json!(spec).to_string().as_bytes()).short()
    }
}
