//! What people ask for: Shipments and standalone pallets, and the edits that they make to them.

use std::collections::BTreeMap;

use lumper::{
    api::{Custom, PalletSpec, ShipmentSpec, names},
    plan::dry_run::Proposal,
};
use serde_json::{Value, json};

use crate::{
    objects::{self, Content, GOOD_CONTENTS, IDS, Manifest, NAMESPACE, Slot, is_custom, is_in_namespace, is_workload},
    registry::{REPO, Revision},
    store::Stored,
    world::{World, note},
};

/// A Shipment, or a standalone pallet.
#[derive(Debug, PartialEq)]
pub struct Owner {
    pub name: &'static str,
    /// Each pallet that it may have: its name in the registry, and that of its UnpackedPallet.
    pub pallets: &'static [(&'static str, &'static str)],
}

pub static OWNERS: [Owner; 4] = [
    Owner { name: "store", pallets: &[("a", "store-a"), ("b", "store-b"), ("c", "store-c")] },
    Owner { name: "solo", pallets: &[("solo", "solo")] },
    Owner { name: "kiosk", pallets: &[("d", "kiosk-d"), ("e", "kiosk-e")] },
    Owner { name: "lone", pallets: &[("lone", "lone")] },
];

impl Owner {
    pub fn is_shipment(&self) -> bool {
        self.pallets.len() > 1
    }

    pub fn of(pallet: &str) -> Option<&'static Self> {
        OWNERS.iter().find(|owner| owner.pallets.iter().any(|(_, name)| *name == pallet))
    }
}

/// An owner's pallets, by their names in the registry.
pub type Order = BTreeMap<&'static str, Revision>;

/// What stays the same through one history.
#[derive(Debug)]
pub struct Habits {
    pub owners: Vec<&'static str>,
    /// The owner, if any, that has `prune: false`.
    pub keeper: Option<&'static str>,
    pub follows_tags: bool,
    pub rollback: bool,
    pub probation: &'static str,
    /// Each entry of a Shipment depends on the one before.
    pub chains: bool,
}

impl Habits {
    pub fn random(dice: &mut fastrand::Rng) -> Self {
        let owners = [&[0][..], &[0], &[0, 1], &[0, 1], &[1, 3], &[0, 2], &[1, 2, 3]][dice.usize(..7)];
        let owners: Vec<_> = owners.iter().map(|index| OWNERS[*index].name).collect();
        let keeper = owners.get(dice.usize(..16)).copied();
        let probation = ["0s", "10s"][dice.usize(..2)];
        Self {
            owners,
            keeper,
            probation,
            follows_tags: dice.u8(..3) == 0,
            rollback: dice.u8(..4) > 0,
            chains: dice.u8(..3) == 0,
        }
    }
}

impl World {
    pub fn owners(&self) -> Vec<&'static Owner> {
        OWNERS.iter().filter(|owner| self.habits.owners.contains(&owner.name)).collect()
    }

    /// The digest that a pallet's owner asks for, unless it has no such pallet or is being deleted.
    pub fn declared(&self, owner: &Owner, pallet: &str) -> Option<&str> {
        let pinned = if owner.is_shipment() {
            &self.store.shipments.get(owner.name).filter(|it| !it.is_terminating())?.spec.entry(pallet)?.digest
        } else {
            &self.store.pallets.get(owner.name).filter(|it| !it.is_terminating())?.spec.digest
        };
        Some(pinned.as_ref().unwrap_or_else(|| &self.registry.tags[pallet]))
    }

    pub fn order(&self, owner: &Owner) -> Order {
        let revision = |pallet| Some((pallet, self.registry.revision(self.declared(owner, pallet)?).clone()));
        owner.pallets.iter().filter_map(|(pallet, _)| revision(*pallet)).collect()
    }

    pub fn is_leaving(&self, owner: &Owner) -> bool {
        self.store.shipments.get(owner.name).is_some_and(|it| it.is_terminating())
            || self.store.pallets.get(owner.name).is_some_and(|it| it.is_terminating())
    }

    pub fn is_suspended(&self, name: &str) -> bool {
        self.store.shipments.get(name).is_some_and(|it| it.spec.suspend)
            || self.store.pallets.get(name).is_some_and(|it| it.spec.suspend)
    }

    /// Pushes the pallets, and returns their owner as it would be with them.
    pub fn propose(&mut self, owner: &Owner, order: Order) -> Proposal {
        let mut spec = json!({
            "repo": REPO, "prune": self.habits.keeper != Some(owner.name), "rollback": self.habits.rollback,
            "allowEmpty": true, "interval": "30s", "timeout": "20s", "probation": self.habits.probation,
            "suspend": self.is_suspended(owner.name),
        });
        let shipment = self.store.shipments.get(owner.name).cloned();
        let stored =
            shipment.as_ref().map(|it| json!(it.spec)).or(self.store.pallets.get(owner.name).map(|it| json!(it.spec)));
        for (key, value) in ["window", "hold"].into_iter().filter_map(|key| Some((key, stored.as_ref()?.get(key)?))) {
            spec[key] = value.clone();
        }
        let mut entries = Vec::<Value>::new();
        for (pallet, mut revision) in order {
            revision.remove(&NAMESPACE);
            if revision.keys().any(|slot| is_in_namespace(*slot)) {
                revision.insert(NAMESPACE, Manifest::PLAIN);
            }
            let listed = std::fmt::from_fn(|f| {
                revision
                    .iter()
                    .try_for_each(|(slot, it)| write!(f, " {}@{}={:?}", IDS[*slot].name(), it.version, it.content))
            });
            let digest = self.registry.push(pallet, revision.clone());
            note!(self, "    {pallet} {}:{listed}", &digest[7..19]);
            let mut entry = json!({"name": pallet, "digest": Some(digest).filter(|_| !self.habits.follows_tags)});
            if let Some(before) = entries.last().filter(|_| self.habits.chains) {
                entry["dependsOn"] = json!([{"name": before["name"]}]);
            }
            entry["hold"] = json!(shipment.as_ref().and_then(|it| it.spec.entry(pallet)?.settings.hold));
            entries.push(entry);
        }
        if owner.is_shipment() {
            spec["pallets"] = entries.into();
            Proposal::Shipment(self.with_spec(owner.name, spec))
        } else {
            (spec["name"], spec["digest"]) = (owner.name.into(), entries[0]["digest"].take());
            Proposal::Pallet(self.with_spec(owner.name, spec))
        }
    }

    fn with_spec<S: Stored>(&mut self, name: &str, spec: Value) -> Box<Custom<S>> {
        let object = self.get(name).unwrap_or_else(|| Custom::new(name, S::default()));
        Box::new(Custom { spec: serde_json::from_value(spec).unwrap(), ..object })
    }

    pub fn ship(&mut self, owner: &Owner, order: Order) {
        note!(self, "USER ships {}", owner.name);
        match self.propose(owner, order) {
            Proposal::Pallet(pallet) => drop(self.put(*pallet)),
            Proposal::Shipment(shipment) => drop(self.put(*shipment)),
        }
    }

    pub fn manifest(&mut self, slot: Slot) -> Manifest {
        let version = if is_custom(slot) && self.dice.bool() { "v2" } else { "v1" };
        Manifest { content: Content::Good(self.dice.u8(..GOOD_CONTENTS)), version }
    }

    pub fn pick(&mut self, order: &Order) -> Option<(&'static str, Slot)> {
        let all = order.iter().flat_map(|(pallet, revision)| revision.keys().map(|slot| (*pallet, *slot)));
        self.dice.choice(all.filter(|(_, slot)| *slot != NAMESPACE).collect::<Vec<_>>())
    }

    /// The owner's pallets after a few changes, each of which is healthy and takes nothing from another owner.
    pub fn edited(&mut self, owner: &Owner, changes: usize) -> Order {
        let mut order = self.order(owner);
        let others = self.owners().into_iter().filter(|it| *it != owner).flat_map(|it| self.order(it).into_values());
        let taken = objects::set(others.flat_map(Revision::into_keys));
        if !owner.is_shipment() {
            order.entry(owner.name).or_default();
        }
        for _ in 0..changes {
            let (to, _) = owner.pallets[self.dice.usize(..owner.pallets.len())];
            let slot = self.dice.usize(NAMESPACE + 1..IDS.len());
            let from = order.iter().find(|(_, revision)| revision.contains_key(&slot)).map(|(pallet, _)| *pallet);
            let manifest = self.manifest(slot);
            match (from, self.dice.u8(..10)) {
                (None, _) if objects::has(taken, slot) => {}
                (None, _) => drop(order.entry(to).or_default().insert(slot, manifest)),
                (Some(from), 0..3) => drop(order.entry(from).or_default().remove(&slot)),
                (Some(from), 3) if owner.is_shipment() => {
                    self.count("an entry dropped");
                    let revision = order.remove(from).unwrap_or_default();
                    if self.dice.bool() {
                        order.entry(to).or_default().extend(revision);
                    }
                }
                (Some(from), _) => {
                    let old = order.entry(from).or_default().remove(&slot);
                    order.entry(to).or_default().insert(slot, manifest);
                    self.count(match old {
                        _ if from == to => "an edit",
                        Some(old) if old.version != manifest.version => "a move to another version",
                        _ => "a move within a Shipment",
                    });
                }
            }
        }
        order
    }

    pub fn spoil(&mut self, order: &mut Order) {
        let Some((pallet, slot)) = self.pick(order) else { return };
        let content = if is_workload(slot) { Content::Stuck } else { Content::Invalid };
        self.count(if is_workload(slot) { "an unhealthy revision" } else { "an invalid revision" });
        order.entry(pallet).or_default().entry(slot).and_modify(|manifest| manifest.content = content);
    }

    pub fn suspend(&mut self, name: &str, suspend: bool) {
        note!(self, "USER sets suspend of {name} to {suspend}");
        if let Some(mut pallet) = self.get::<PalletSpec>(name).filter(|it| !it.is_terminating()) {
            pallet.spec.suspend = suspend;
            self.put(pallet);
        } else if let Some(mut shipment) = self.get::<ShipmentSpec>(name).filter(|it| !it.is_terminating()) {
            shipment.spec.suspend = suspend;
            self.put(shipment);
        }
    }

    pub fn request_pass(&mut self, name: &str) {
        let Some(mut pallet) = self.get::<PalletSpec>(name) else { return };
        note!(self, "USER runs `lumper reconcile {name}`");
        pallet
            .metadata
            .annotations
            .get_or_insert_default()
            .insert(names::REQUESTED_AT.into(), format!("{:?}", self.time));
        self.put(pallet);
    }

    pub fn remove(&mut self, name: &str) {
        note!(self, "USER deletes {name}");
        self.delete::<PalletSpec>(name);
        self.delete::<ShipmentSpec>(name);
    }
}

/// Undoes what [`World::spoil`] did.
pub fn mend(order: &mut Order) {
    let bad = order.values_mut().flat_map(Revision::values_mut).filter(|manifest| !manifest.is_good());
    bad.for_each(|manifest| manifest.content = Content::Good(0));
}
