//! Nothing that is wanted is ever deleted.

use lumper::{
    api::{ConditionType, Reason, Resolution, UnpackedPallet},
    plan::Key,
};

use super::inventory;
use crate::{
    objects::{self, IDS, NAMESPACE, Set, Slot, has, is_custom, is_in_namespace},
    store::Store,
    user::{OWNERS, Owner},
    world::World,
};

impl World {
    pub fn check_delete(&mut self, by: &Key, slot: Slot) {
        let (pass, name) = (self.pass(by), by.name());
        // Until it has noticed a restore, only the pallet's fresh reads protect, which show nothing of other pallets.
        let is_for_another = pass.is_misled && !has(self.own_wants(name), slot);
        assert!(!has(pass.wanted, slot) || is_for_another, "{name} deleted {}, which is wanted", IDS[slot]);
        if let Some(inside) =
            (0..IDS.len()).find(|it| slot == NAMESPACE && is_in_namespace(*it) && has(pass.existing, *it))
        {
            panic!("{name} deleted a Namespace that holds {}", IDS[inside]);
        }
        self.store.lost &= !(1 << slot);
        self.count(match self.store.pallets.get(name) {
            Some(pallet) if pallet.status.failed_revision.is_some() && !pallet.is_terminating() => {
                "a prune in a rollback"
            }
            _ if slot == NAMESPACE => "a prune of a Namespace",
            _ => "a prune",
        });
    }

    /// A write that was under way when the object moved on is someone else's doing to its new owner.
    pub fn note_take_over(&mut self, by: &Key, slot: Slot) {
        self.store.lost |= 1 << slot & !self.own_wants(by.name());
    }

    fn own_wants(&self, name: &str) -> Set {
        let owner = Owner::of(name).expect("every pallet has one");
        let declared = owner.pallets.iter().find(|(_, it)| *it == name).and_then(|(it, _)| self.declared(owner, it));
        declared.map_or(0, |digest| self.registry.objects(digest))
    }

    /// What this pallet must not delete, as things stand.
    pub(super) fn wanted(&self, name: &str) -> Set {
        let Some(owner) = Owner::of(name) else { return 0 };
        if self.habits.keeper == Some(owner.name) || self.is_suspended(owner.name) || self.is_suspended(name) {
            return Set::MAX;
        }
        // A tag that has moved counts only once the owner has seen it. A restore takes that from the status at once, and
        // from the owner only when it notices.
        let known = if self.process.has_missed_restore() { &self.undone } else { &self.store };
        let [mut latest, mut seen, mut others] = [0; 3];
        for other in &OWNERS {
            for (pallet, unpacked) in other.pallets {
                let Some(digest) = self.declared(other, pallet) else { continue };
                let digests = [Some(digest), resolved(&self.store, other, pallet), resolved(known, other, pallet)];
                let stored = self.store.pallets.get(*unpacked).map(|it| &**it).filter(|it| !it.is_terminating());
                let [now, recorded, remembered] =
                    digests.map(|it| self.wanted_at(it.unwrap_or(digest), stored, *unpacked == name));
                let then = recorded & remembered;
                if other == owner {
                    (latest, seen) = (latest | now, seen | then);
                } else {
                    others |= now & then & stored.map_or(0, |it| announced(it, digest));
                }
            }
        }
        latest & seen | others
    }

    fn wanted_at(&self, digest: &str, stored: Option<&UnpackedPallet>, is_own: bool) -> Set {
        let mut wanted = self.registry.objects(digest);
        let Some(status) = stored.map(|it| &it.status) else { return wanted };
        let failed = status.failed_revision.as_ref().filter(|failed| failed.digest == digest);
        if let Some(failed) = failed {
            // A rollback takes away what the failed revision made, unless that may hold data.
            let made = self.store.objects.iter().filter(|(slot, object)| {
                Self::true_second(object.created) >= Self::true_second(failed.began)
                    && **slot != NAMESPACE
                    && !is_custom(**slot)
            });
            wanted &= !objects::set(made.map(|(slot, _)| *slot));
        }
        // Nothing is pruned for the sake of a revision that is not healthy.
        if let Some(good) =
            status.last_good.as_ref().filter(|_| is_own && (failed.is_some() || !self.registry.is_good(digest)))
        {
            wanted |= self.registry.objects(&good.digest);
        }
        wanted
    }
}

fn resolved<'a>(store: &'a Store, owner: &Owner, pallet: &str) -> Option<&'a str> {
    let all = match store.shipments.get(owner.name) {
        Some(shipment) => &shipment.status.resolved,
        None => store.pallets.get(owner.name)?.status.resolved.as_slice(),
    };
    let is_of_tag =
        |it: &&Resolution| it.reference.strip_suffix(":latest").is_some_and(|it| it.rsplit('/').next() == Some(pallet));
    all.iter().find(is_of_tag).map(|it| it.digest.as_str())
}

/// What a pallet has made known to other owners that it wants.
fn announced(pallet: &UnpackedPallet, digest: &str) -> Set {
    let is_current = pallet.status.resolved.as_ref().is_some_and(|it| it.digest == digest) && !pallet.spec.suspend;
    let Some(ready) = pallet.conditions().get(ConditionType::Ready).filter(|_| is_current) else { return 0 };
    let is_refused =
        ready.reason == Reason::OwnershipConflict.as_str() && ready.observed_generation == Some(pallet.generation());
    let refused = (0..IDS.len()).filter(|slot| is_refused && ready.message.contains(&IDS[*slot].to_string()));
    inventory(&pallet.status) | objects::set(refused)
}
