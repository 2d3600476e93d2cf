//! Ready is true: when it is written, and after the controller has had time to see what has changed.

use lumper::{
    api::{ConditionType, PalletStatus, Reason, ShipmentStatus, Status},
    plan::Key,
};

use crate::{
    objects::{IDS, has},
    watches::Watched,
    world::{Outage, World},
};

fn says(status: &impl Status, reason: Reason) -> bool {
    status.summary().conditions.get(ConditionType::Ready).is_some_and(|ready| ready.reason == reason.as_str())
}

impl World {
    /// A watch may not have shown yet what someone else has done, but all that Lumper does must have been done.
    pub fn check_pallet_status(&mut self, by: &Key, status: &PalletStatus) {
        let (name, Some(stored)) = (by.name(), self.store.pallets.get(by.name()).cloned()) else { return };
        self.note_inventory(by, status);
        self.check_beginning(by, status);
        if status.failed_revision.is_some() && stored.status.failed_revision.is_none() {
            self.count("a rollback");
        }
        if says(status, Reason::OwnershipConflict) {
            self.count("a conflict");
        }
        if !says(status, Reason::Applied) {
            return;
        }
        self.been_ready.extend(status.last_applied.clone().map(|digest| (name.into(), digest)));
        let is_news =
            status.summary.conditions.get(ConditionType::Ready) != stored.conditions().get(ConditionType::Ready);
        if !is_news || stored.spec.suspend || self.is_misled(by) {
            return;
        }
        self.count("Ready checked");
        let digest = status.last_applied.as_ref().expect("a pallet that is Ready has applied something");
        let pinned =
            stored.spec.digest.as_ref().filter(|_| status.summary.observed_generation == Some(stored.generation()));
        assert!(pinned.is_none_or(|it| it == digest), "{name} says Ready, with another digest than its spec's");
        for (slot, manifest) in self.registry.revision(digest).iter().filter(|(slot, _)| !has(self.store.lost, **slot))
        {
            let is_right =
                self.store.objects.get(slot).is_some_and(|it| it.content == manifest.content && it.is_healthy);
            assert!(is_right, "{name} says Ready before {} is applied and healthy", IDS[*slot]);
        }
    }

    pub fn check_shipment_status(&self, by: &Key, status: &ShipmentStatus) {
        let is_stored = self.store.shipments.get(by.name()).is_some_and(|it| {
            it.conditions().get(ConditionType::Ready) == status.summary.conditions.get(ConditionType::Ready)
        });
        let is_news = !is_stored && !self.is_misled(by);
        for child in status.pallets.iter().filter(|_| says(status, Reason::Applied) && is_news) {
            let has_been = self.been_ready.contains(&(child.name.clone(), child.digest.clone()));
            assert!(has_been, "{} says Ready before {} has", by.name(), child.name);
        }
    }

    /// A suspended pallet looks at nothing, and a controller that cannot list its own kinds does not start.
    pub fn check_ready_is_true(&mut self) {
        let pallets = self.store.pallets.values().filter(|it| !it.spec.suspend && self.process.has_started());
        for pallet in pallets.cloned().collect::<Vec<_>>() {
            let (name, Some(digest)) = (pallet.name(), &pallet.status.last_applied) else { continue };
            let revision = self.registry.revision(digest).clone();
            let is_blind = match &self.outage {
                Some(Outage::Forbidden(Watched::Kind(kind))) => {
                    revision.keys().any(|it| IDS[*it].pair() == kind.pair())
                }
                Some(Outage::Forbidden(Watched::Own(_))) => true,
                Some(Outage::Registry) | None => false,
            };
            if is_blind {
                self.count("blindness checked");
            }
            assert!(!is_blind || !pallet.is_ready(), "{name} is Ready, though a watch that it needs is forbidden");
            for (slot, manifest) in revision.iter().filter(|_| pallet.is_ready()) {
                let is_right =
                    self.store.objects.get(slot).is_some_and(|it| it.is_as(manifest.content) && it.is_healthy);
                assert!(is_right, "{name} is Ready, though {} is not as it should be", IDS[*slot]);
            }
        }
        for shipment in
            self.store.shipments.values().filter(|it| it.is_ready() && !it.spec.suspend && self.process.has_started())
        {
            for child in shipment.spec.pallets.iter().map(|entry| shipment.child_name(&entry.name)) {
                let is_ready = self.store.pallets.get(&child).is_some_and(|it| it.is_ready());
                assert!(is_ready, "{} is Ready, though {child} is not", shipment.name());
            }
        }
    }
}
