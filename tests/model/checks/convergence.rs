//! Once the faults stop, the cluster comes to be as it was asked for, and the controller falls silent.

use lumper::api::ConditionType;

use super::inventory;
use crate::{
    history::LULL,
    objects::{IDS, NAMESPACE, has},
    world::World,
};

impl World {
    /// At rest, with whatever the users have left wrong.
    pub fn check_rollbacks_are_done(&mut self) {
        self.check_ready_is_true();
        for pallet in self.store.pallets.values().filter(|it| !it.spec.suspend && !it.is_terminating()) {
            let (name, status) = (pallet.name(), &pallet.status);
            let Some(good) = status.last_good.as_ref().filter(|_| pallet.spec.rollback) else { continue };
            if let Some(attempt) = &status.in_progress {
                let mut bad = self.registry.revision(&attempt.recipe.digest).iter().filter(|(_, it)| !it.is_good());
                assert!(bad.all(|(slot, _)| self.has_gone_on(*slot, name)), "{name} is not rolled back");
                continue;
            }
            for (slot, manifest) in self.registry.revision(&good.digest) {
                let own = self.store.objects.get(slot).filter(|it| it.owner.as_deref() == Some(name));
                let is_right = own.is_none_or(|it| it.is_as(manifest.content) || self.is_contested(*slot, name));
                assert!(is_right, "{} is not as the last good revision of {name} has it", IDS[*slot]);
            }
        }
    }

    /// Another pallet is to have it now.
    fn has_gone_on(&self, slot: usize, from: &str) -> bool {
        let others = self.store.pallets.values().filter(|it| it.name() != from);
        others.filter_map(|it| it.status.resolved.as_ref()).any(|it| has(self.registry.objects(&it.digest), slot))
    }

    fn is_contested(&self, slot: usize, by: &str) -> bool {
        self.store.pallets.values().any(|it| it.name() != by && has(inventory(&it.status), slot))
    }

    /// At rest, with nothing left wrong.
    pub fn check_converged(&mut self) {
        self.check_ready_is_true();
        for owner in self.owners() {
            let shipment = self.store.shipments.get(owner.name);
            assert!(shipment.is_none_or(|it| it.is_ready()), "{} does not become Ready", owner.name);
            for (pallet, name) in owner.pallets {
                let (stored, digest) = match (self.store.pallets.get(*name), self.declared(owner, pallet)) {
                    (Some(stored), Some(digest)) => (stored, digest),
                    (None, None) => continue,
                    (Some(_), None) => panic!("{name} does not go"),
                    (None, Some(_)) => panic!("{name} is not made"),
                };
                assert!(stored.is_ready(), "{name} does not become Ready");
                assert_eq!(stored.status.last_applied.as_deref(), Some(digest), "{name} stays at another digest");
                let keeps = stored
                    .conditions()
                    .get(ConditionType::Ready)
                    .is_some_and(|it| it.message.contains("Kept Namespace"));
                let expected = self.registry.objects(digest) | u16::from(keeps) << NAMESPACE;
                assert!(inventory(&stored.status) == expected, "the inventory of {name} is not its revision's");
                for slot in self.registry.revision(digest).keys().filter(|slot| **slot != NAMESPACE) {
                    assert_eq!(self.store.objects[slot].owner.as_deref(), Some(*name), "the owner of {}", IDS[*slot]);
                }
            }
        }
        self.count("silence checked");
        let before = self.last_request;
        self.run_for(LULL);
        assert_eq!(self.last_request, before, "the controller makes requests with nothing to do");
    }
}
