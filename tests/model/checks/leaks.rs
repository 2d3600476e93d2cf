//! Nothing leaks: at every moment each object is in a stored inventory, unless the manual lets it stay behind.

use lumper::{
    api::{PalletStatus, UnpackedPallet},
    plan::{Keep, Key, Label},
};

use super::inventory;
use crate::{
    objects::{IDS, NAMESPACE, Slot, has},
    store::Object,
    user::Owner,
    world::World,
};

impl World {
    pub(super) fn check_inventories(&mut self) {
        let pallets = self.store.pallets.values();
        let listed = pallets.clone().fold(0, |all, pallet| all | inventory(&pallet.status));
        let lenient: Vec<_> = pallets.filter(|pallet| self.lets_go(pallet)).cloned().collect();
        for (slot, object) in &mut self.store.objects {
            object.may_stay |= lenient.iter().any(|pallet| object.owner.as_deref() == Some(pallet.name()));
            assert!(
                has(listed, *slot) || object.may_stay || object.is_terminating,
                "{} is in no inventory",
                IDS[*slot]
            );
        }
    }

    /// Pruning is off, or the pallet is deleted while it is suspended or its Shipment wants it.
    fn lets_go(&self, pallet: &UnpackedPallet) -> bool {
        let owner = Owner::of(pallet.name()).expect("every pallet has one");
        let is_spared = || {
            pallet.spec.suspend || self.is_suspended(owner.name) || self.declared(owner, &pallet.spec.name).is_some()
        };
        !pallet.spec.prune || (pallet.is_terminating() && is_spared())
    }

    /// A pallet that is deleted lets go of a Namespace that holds something.
    pub fn note_held_namespace(&mut self, by: &Key) {
        let is_leaving = self.store.pallets.get(by.name()).is_some_and(|it| it.is_terminating());
        self.store.objects.entry(NAMESPACE).and_modify(|namespace| namespace.may_stay |= is_leaving);
    }

    /// Or one in which another pallet wants something.
    pub fn is_kept_for_another(&self, by: &Key, label: &Label) -> bool {
        let Label::Remove(Keep::Holds(inner)) = label else { return false };
        let lists = |pallet: &UnpackedPallet| pallet.status.objects().any(|(id, _)| id == *inner);
        self.store.pallets.values().any(|it| it.name() != by.name() && lists(it))
    }

    /// Until the controller has noticed a restore, it writes by inventories that the store no longer has.
    pub fn put_applied(&mut self, by: &Key, slot: Slot, object: Object) {
        let may_stay = self.is_misled(by);
        self.store.objects.entry(slot).and_modify(|old| old.may_stay = may_stay);
        self.put_object(slot, Some(Object { may_stay, ..object }));
        self.check_inventories();
    }

    /// The same goes for an inventory that it writes meanwhile, or ends along with its pallet.
    pub fn note_inventory(&mut self, by: &Key, after: &PalletStatus) {
        let before = self.store.pallets.get(by.name()).filter(|_| self.is_misled(by));
        let dropped = before.map_or(0, |it| inventory(&it.status) & !inventory(after));
        self.store.objects.iter_mut().for_each(|(slot, object)| object.may_stay |= has(dropped, *slot));
    }

    pub fn check_nothing_is_left(&self) {
        let names: Vec<_> = self.store.pallets.keys().chain(self.store.shipments.keys()).collect();
        assert!(names.is_empty(), "{names:?} cannot be deleted");
        assert!(self.process.tasks.is_empty() && self.events.is_empty(), "the controller is still at work");
        assert!(IDS.iter().all(|id| !self.process.facts.ledger.is_claimed(id)), "the ledger still has a claim");
    }
}
