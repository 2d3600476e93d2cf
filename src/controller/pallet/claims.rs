//! Claiming a render's objects, in the ledger and in the inventory.

use std::{collections::HashSet, sync::Arc};

use super::{Pass, target::Target};
use crate::{
    api::Reason,
    controller::{Outcome, outcome::list},
    plan::{Conflict, Wanted, inventory},
};

impl Pass<'_> {
    /// Claims the objects and adds them to the inventory, which is stored before any is written.
    pub(super) fn claim(&mut self, target: &Target) -> Result<(), Outcome> {
        if target.wanted.is_empty() && !self.pallet.spec.allow_empty {
            return Err(Outcome::new(
                Reason::EmptyRender,
                "the artifact has no objects in the chosen layers, so nothing is applied or pruned: check what was \
                 pushed, spec.unpack and spec.path, or set spec.allowEmpty to prune everything",
            ));
        }
        let conflicts = self.claim_what_is_free(target, &[])?;
        if conflicts.is_empty() {
            return Ok(());
        }
        // Its owner may be about to drop it.
        self.await_siblings(Reason::Progressing)?;
        let owned = list(conflicts.iter().map(|Conflict { id, owner }| format!("{id} belongs to pallet {owner}")));
        Err(Outcome::new(Reason::OwnershipConflict, format!("{owned}: remove it from one of the two pallets")))
    }

    /// `reserved` are claimed too, so that no other pallet prunes them, but do not join the inventory.
    pub(super) fn claim_what_is_free(
        &mut self,
        target: &Target,
        reserved: &[Wanted],
    ) -> Result<Vec<Conflict>, Outcome> {
        let mut conflicts = Vec::new();
        if self.actor.claimed.as_ref() != Some(&target.revision) || !reserved.is_empty() {
            let entries = self.status().entries();
            // The guessed id of an object of an unknown kind is good only if it has been applied before.
            let listed = |id: &str| entries.iter().any(|entry| entry.id == id);
            let known = || target.wanted.iter().filter(|it| !target.is_unknown(&it.id) || listed(it.id.as_str()));
            let spec_bytes = serde_json::to_vec(&self.pallet.spec).map_or(0, |json| json.len());
            if !inventory::fits(&inventory::intend(entries, known()), spec_bytes) {
                let message = "the old and new objects together are too many for one inventory: split the pallet";
                return Err(Outcome::new(Reason::ArtifactTooLarge, message));
            }
            self.context.books.change(|ledger| {
                let concerned;
                (conflicts, concerned) =
                    ledger.claim(&self.actor.name, known().chain(reserved).map(|wanted| &wanted.id));
                concerned
            });
            let refused: HashSet<_> = conflicts.iter().map(|conflict| &conflict.id).collect();
            let intended = inventory::intend(entries, known().filter(|wanted| !refused.contains(&wanted.id)));
            if self.status().inventory.as_deref() != Some(&intended) {
                self.status_mut().inventory = Some(Arc::new(intended));
            }
            self.actor.claimed = (conflicts.is_empty() && reserved.is_empty()).then(|| target.revision.clone());
        }
        self.has_claimed = true;
        self.announce_claims();
        Ok(conflicts)
    }
}
