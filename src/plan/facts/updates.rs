//! What pallets tell of their updates, and what their Shipments allow them.

use std::collections::BTreeMap;

use super::{Facts, Key, PalletName, Topic};
use crate::{
    api::{ShipmentStatus, UnpackedPallet, names},
    plan::Gate,
    server::mark,
};

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Update {
    /// What the spec asks for has begun, or has been given up.
    None,
    /// The pallet is suspended, or its spec yields no revision.
    Unknown,
    Coming(RevisionId, Readiness),
}

/// A revision's hash, as a number.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct RevisionId(u64);

impl RevisionId {
    pub fn parse(text: &str) -> Option<Self> {
        u64::from_str_radix(text, 16).ok().map(Self)
    }

    pub fn text(self) -> String {
        format!("{:016x}", self.0)
    }
}

/// How a revision that has not begun stands to its gate.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Readiness {
    /// It has not come as far as the gate, or is through.
    NotAtGate,
    PrePulling,
    /// It could not begin even if it were allowed to.
    Hindered,
    Prepared,
    /// It is through its own gate, and a dependency is not through its.
    BehindDependency,
}

/// The generation and the request for a pass that an [`Update`] answers.
pub type Asked = (i64, u64);

fn asked(pallet: &UnpackedPallet) -> Asked {
    (pallet.generation(), mark(&pallet.annotation(names::REQUESTED_AT)))
}

impl Facts {
    pub(in crate::plan) fn announce_update(&mut self, name: &PalletName, pallet: &UnpackedPallet, update: Update) {
        let (is_coming, update) = (matches!(update, Update::Coming(..)), Some((asked(pallet), update)));
        if self.standing(name).update == update {
            return;
        }
        self.announce(name, |standing| standing.update = update);
        let parent = pallet
            .shipment()
            .filter(|name| self.shipments.get(name).is_some_and(|it| is_coming || Gate::is_in(&it.spec)));
        parent.into_iter().for_each(|name| self.wake(Key::Shipment(name.into())));
    }

    /// `None` until the pallet has made a pass as it is now.
    pub(in crate::plan) fn update(&self, pallet: &UnpackedPallet) -> Option<Update> {
        let (answered, update) = self.standing(pallet.name()).update?;
        (answered == asked(pallet) && !pallet.is_terminating()).then_some(update)
    }

    /// Whether its update is known to be kept back by a gate.
    pub(in crate::plan) fn is_at_gate(&self, pallet: &UnpackedPallet) -> bool {
        match self.update(pallet) {
            None | Some(Update::None | Update::Unknown | Update::Coming(_, Readiness::NotAtGate)) => false,
            Some(Update::Coming(_, Readiness::BehindDependency)) => true,
            Some(Update::Coming(revision, _)) => self.allowed(pallet) != Some(&revision.text()),
        }
    }

    /// Whether a child's Shipment has a gate, or has had one that the child's spec may date from.
    pub(in crate::plan) fn is_gated(&self, child: &UnpackedPallet) -> bool {
        child.shipment().is_some_and(|name| self.relations.allowed.contains_key(name) || self.is_at_gate(child))
    }

    /// Only what is stored is told to the children, so that a restart finishes what any of them has begun.
    pub(in crate::plan) fn announce_allowed(&mut self, shipment: &PalletName, stored: Option<&ShipmentStatus>) {
        let children = stored.into_iter().flat_map(|status| &status.pallets);
        let allowed: BTreeMap<_, _> =
            children.filter_map(|it| it.allowed.clone().map(|to| (it.name.clone(), to))).collect();
        if self.relations.allowed.remove(shipment).unwrap_or_default() != allowed {
            self.notify(&Topic::Family(shipment.clone()));
        }
        if !allowed.is_empty() {
            self.relations.allowed.insert(shipment.clone(), allowed);
        }
    }

    /// The revision that a child may apply, whatever its gate says.
    pub(in crate::plan) fn allowed(&self, child: &UnpackedPallet) -> Option<&str> {
        self.relations.allowed.get(child.shipment()?)?.get(child.name()).map(String::as_str)
    }
}
