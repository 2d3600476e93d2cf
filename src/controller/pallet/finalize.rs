//! Deleting an UnpackedPallet. It needs neither the registry nor the cache: the inventory says what there is.

use super::Pass;
use crate::{
    api::{Reason, ShipmentSpec, UnpackedPallet, names},
    cluster::{Request, escape},
    controller::{
        Outcome,
        actor::{admit, collection},
        shipment::ShipmentActor,
    },
    plan::{Occasion, shipment::lets_prune},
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
        self.consult_parent().await?;
        if self.may_prune() {
            self.await_siblings(Reason::Deleting)?;
            self.await_dependants()?;
            self.await_former_dependants()?;
        }
        self.prune(None, Occasion::Removal, |_| true).await?;
        if self.actor.report.remove_finalizer(&self.context.cluster.client, self.pallet).await? {
            self.context.pallets.remove(self.pallet.name(), self.pallet.uid());
        }
        self.context.books.change(|ledger| ledger.forget(&self.actor.name));
        Ok(())
    }

    /// What may be pruned turns on the Shipment as it is now, and its watch may be behind that of the pallets.
    async fn consult_parent(&mut self) -> Result<(), Outcome> {
        if let Some(name) = self.pallet.shipment().filter(|_| !self.actor.has_consulted_parent) {
            let request = Request::get(format!("{}/{}", collection::<ShipmentSpec>(), escape(name)));
            match (self.context.cluster.client.find(request, name).await?, self.context.shipments.get(name)) {
                (Some(shipment), Some(_)) => admit::<ShipmentActor>(self.context, shipment),
                (None, Some(stale)) => self.context.shipments.remove(name, stale.uid()),
                (_, None) => {}
            }
            self.actor.has_consulted_parent = true;
        }
        Ok(())
    }

    /// A Shipment that is told to stop pruning and then deleted may not have had the time to tell its children. A child
    /// that it still wants is about to be made again, and to want the same objects.
    pub(super) fn may_prune(&self) -> bool {
        let (pallet, shipments) = (self.pallet, &self.context.shipments);
        let parent = pallet.shipment().and_then(|name| shipments.watch(name, &self.actor.waker));
        let forbidden = parent.is_some_and(|(shipment, roster)| {
            let comes_back = pallet.is_terminating() && !shipment.is_terminating() && roster.wants(pallet.name());
            !lets_prune(&shipment.spec, pallet) || comes_back
        });
        pallet.spec.prune && !pallet.spec.suspend && !forbidden
    }
}
