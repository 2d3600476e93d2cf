//! Deleting an UnpackedPallet. It needs neither the registry nor the cache: the inventory says what there is.

use super::Pass;
use crate::{
    api::{Reason, UnpackedPallet, names},
    controller::Outcome,
    plan::{Occasion, shipment::inherit},
};

/// Whether the pallet is being deleted, and Lumper is done with it.
pub fn is_finalized(pallet: &UnpackedPallet) -> bool {
    pallet.is_terminating() && !pallet.finalizers().iter().any(|finalizer| finalizer == names::FINALIZER)
}

impl Pass<'_> {
    pub(super) async fn finalize(&mut self) -> Result<(), Outcome> {
        self.context.books.change(|ledger| ledger.claim(&self.actor.name, []).1);
        self.has_claimed = true;
        self.sweep_pull_jobs().await;
        if self.may_prune() {
            self.await_siblings(Reason::Deleting)?;
            self.await_dependants()?;
        }
        self.prune(None, Occasion::Removal, |_| true).await?;
        self.actor.report.remove_finalizer(&self.context.cluster.client, self.pallet).await?;
        self.context.books.change(|ledger| ledger.forget(&self.actor.name));
        Ok(())
    }

    /// A Shipment that is told to stop pruning and then deleted may not have had the time to tell its children.
    pub(super) fn may_prune(&self) -> bool {
        let parent = self.pallet.shipment().and_then(|name| self.context.shipments.get(name));
        let forbidden = parent.is_some_and(|shipment| {
            let entry = shipment.spec.pallets.iter().find(|entry| entry.name == self.pallet.spec.name);
            match entry.map(|entry| inherit(&shipment.spec, entry)) {
                Some(handed_down) => handed_down.suspend || !handed_down.prune,
                None => shipment.spec.suspend || shipment.spec.settings.prune == Some(false),
            }
        });
        self.pallet.spec.prune && !self.pallet.spec.suspend && !forbidden
    }
}
