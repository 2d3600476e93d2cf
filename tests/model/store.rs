//! What the API server holds, and what Kubernetes does to it unasked.

use std::{
    collections::{BTreeMap, BTreeSet},
    sync::Arc,
};

use jiff::Timestamp;
use k8s_openapi::apimachinery::pkg::apis::meta::v1::Time;
use lumper::{
    api::{Custom, PalletSpec, Shipment, ShipmentSpec, UnpackedPallet, names},
    health::Health,
    plan::{Live, Own, Seen},
    server::{Metadata, fields::Manager, mark},
};
use serde_json::json;

use crate::{
    objects::{self, Content, IDS, NAMESPACE, Set, Slot, is_custom, is_in_namespace, is_workload},
    watches::{News, Watched},
    world::{Event, World, note},
};

pub type Table<S> = BTreeMap<String, Arc<Custom<S>>>;

#[derive(Clone, Default)]
pub struct Store {
    pub version: u64,
    pub pallets: Table<PalletSpec>,
    pub shipments: Table<ShipmentSpec>,
    pub objects: BTreeMap<Slot, Object>,
    /// For the checks: the objects that were deleted by hand or with their Namespace, or overwritten by a former owner.
    pub lost: Set,
}

#[derive(Clone, PartialEq)]
pub struct Object {
    pub uid: u64,
    pub version: u64,
    pub created: Timestamp,
    pub content: Content,
    pub owner: Option<String>,
    /// The field managers that have applied it, and those that own its owner label.
    pub managers: BTreeSet<String>,
    pub label_managers: BTreeSet<String>,
    /// When an apply last changed its content: the second, and the count of restores, each of which takes longer than one.
    pub applied: (u64, u64),
    pub is_drifted: bool,
    pub is_healthy: bool,
    pub is_terminating: bool,
    /// For the checks: the manual allows it to stay behind.
    pub may_stay: bool,
}

impl Object {
    pub fn metadata(&self, slot: Slot) -> Metadata {
        let manager = |name: &String| {
            let labels = self.label_managers.contains(name).then(|| json!({format!("f:{}", names::OWNER_LABEL): {}}));
            Manager { manager: name.clone(), fields_v1: json!({"f:metadata": {"f:labels": labels}}), ..<_>::default() }
        };
        Metadata {
            name: IDS[slot].name().into(),
            namespace: IDS[slot].namespace().unwrap_or_default().into(),
            uid: self.uid.to_string(),
            resource_version: self.version.to_string(),
            creation_timestamp: Some(self.created),
            deletion_timestamp: self.is_terminating.then(String::new),
            labels: self.owner.as_ref().map_or(json!({}), |owner| json!({names::OWNER_LABEL: owner})),
            annotations: objects::annotations(slot),
            managed_fields: self.managers.union(&self.label_managers).map(manager).collect(),
            ..Metadata::default()
        }
    }

    /// Like a real signature, these tell which fields a manager owns and since when, and nothing of their values.
    pub fn live(&self) -> Live {
        let signature =
            |it: &String| (mark(it.as_str()), mark(&(self.is_drifted, self.applied, self.label_managers.contains(it))));
        Live {
            uid: mark(self.uid.to_string().as_str()),
            owner: mark(self.owner.as_deref().unwrap_or_default()),
            signatures: self.managers.iter().map(signature).collect(),
            health: if self.is_healthy { Health::Ready } else { Health::InProgress("no pod is ready".into()) },
            terminating: self.is_terminating,
            finished: false,
            hands_off: false,
            prunable: false,
        }
    }

    pub fn seen(&self, slot: Slot) -> Box<Seen> {
        Box::new(Seen { metadata: self.metadata(slot), live: self.live() })
    }

    pub fn is_as(&self, content: Content) -> bool {
        self.content == content && !self.is_drifted && !self.is_terminating
    }
}

pub trait Stored: Own + PartialEq {
    fn table(store: &mut Store) -> &mut Table<Self>;
    fn news(object: Arc<Custom<Self>>) -> News;
}

impl Stored for PalletSpec {
    fn table(store: &mut Store) -> &mut Table<Self> {
        &mut store.pallets
    }

    fn news(object: Arc<UnpackedPallet>) -> News {
        News::Pallet(object)
    }
}

impl Stored for ShipmentSpec {
    fn table(store: &mut Store) -> &mut Table<Self> {
        &mut store.shipments
    }

    fn news(object: Arc<Shipment>) -> News {
        News::Shipment(object)
    }
}

#[derive(Debug)]
enum Chore {
    StartPods(Slot),
    Finalize(Slot),
    EmptyNamespace(Slot),
    CollectOrphan(String),
}

impl World {
    /// Others write to the server too.
    fn next_version(&mut self) -> u64 {
        self.store.version += self.dice.u64(1..1_000_000);
        self.store.version
    }

    pub fn get<S: Stored>(&mut self, name: &str) -> Option<Custom<S>> {
        S::table(&mut self.store).get(name).map(|it| (**it).clone())
    }

    /// Stores a pallet or a Shipment, or removes it if it is being deleted and has no finalizer.
    pub fn put<S: Stored>(&mut self, mut new: Custom<S>) -> Arc<Custom<S>> {
        let old = S::table(&mut self.store).remove(new.name());
        let is_changed =
            old.as_ref().is_none_or(|it| it.spec != new.spec || it.is_terminating() != new.is_terminating());
        new.metadata.generation = Some(old.as_ref().map_or(0, |it| it.generation()) + i64::from(is_changed));
        new.metadata.uid = Some(old.map_or_else(|| self.dice.u64(..).to_string(), |it| it.uid().into()));
        new.metadata.resource_version = Some(self.next_version().to_string());
        let new = Arc::new(new);
        if new.is_terminating() && new.finalizers().is_empty() {
            self.broadcast(Watched::Own(S::KIND), News::Gone(S::key(new.name().into()), new.uid().into()));
        } else {
            S::table(&mut self.store).insert(new.name().into(), new.clone());
            self.broadcast(Watched::Own(S::KIND), S::news(new.clone()));
        }
        self.note_change();
        new
    }

    pub fn delete<S: Stored>(&mut self, name: &str) {
        if let Some(mut object) = self.get::<S>(name).filter(|it| !it.is_terminating()) {
            object.metadata.deletion_timestamp = Some(Time(self.now().wall));
            self.put(object);
        }
    }

    /// Watches select by the owner label, so to them an object that loses it has gone.
    pub fn put_object(&mut self, slot: Slot, new: Option<Object>) {
        if self.store.objects.get(&slot) == new.as_ref() {
            return;
        }
        let (old, version) = (self.store.objects.remove(&slot), self.next_version());
        self.store.objects.extend(new.map(|new| (slot, Object { version, ..new })));
        let labelled = |it: &Object| it.owner.is_some();
        let news = match (self.store.objects.get(&slot).cloned().filter(labelled), old.filter(labelled)) {
            (Some(new), _) => Some(News::Object(slot, new)),
            (None, old) => old.map(|old| News::ObjectGone(slot, Object { version, ..old })),
        };
        news.into_iter().for_each(|news| self.broadcast(Watched::Kind(IDS[slot].group_kind()), news));
        self.note_change();
    }

    pub fn edit_object(&mut self, slot: Slot, edit: impl FnOnce(&mut Object)) {
        if let Some(mut object) = self.store.objects.get(&slot).cloned() {
            edit(&mut object);
            self.put_object(slot, Some(object));
        }
    }

    pub fn delete_object(&mut self, slot: Slot) {
        if slot == NAMESPACE || is_custom(slot) {
            self.edit_object(slot, |object| object.is_terminating = true);
        } else {
            self.put_object(slot, None);
        }
    }

    pub fn note_change(&mut self) {
        self.last_change = self.time;
        self.review();
        if !self.events.values().any(|event| matches!(event, Event::Chore)) && !self.chores().is_empty() {
            let pause = self.up_to(1000);
            self.after(pause, Event::Chore);
        }
    }

    fn chores(&self) -> Vec<Chore> {
        let Store { objects, pallets, shipments, .. } = &self.store;
        let is_closing = objects.get(&NAMESPACE).is_some_and(|it| it.is_terminating);
        let chores = objects.iter().filter_map(|(&slot, object)| match object {
            _ if slot == NAMESPACE && objects.keys().any(|it| is_in_namespace(*it)) => None,
            Object { is_terminating: true, .. } => Some(Chore::Finalize(slot)),
            _ if is_closing && is_in_namespace(slot) => Some(Chore::EmptyNamespace(slot)),
            Object { is_healthy: false, content: Content::Good(_), .. } if is_workload(slot) => {
                Some(Chore::StartPods(slot))
            }
            _ => None,
        });
        let orphans = pallets.values().filter(|pallet| {
            let mut owners = pallet.metadata.owner_references.iter().flatten();
            !pallet.is_terminating() && owners.any(|owner| shipments.values().all(|it| it.uid() != owner.uid))
        });
        chores.chain(orphans.map(|it| Chore::CollectOrphan(it.name().into()))).collect()
    }

    pub fn do_chore(&mut self) {
        let chores = self.chores();
        let Some(chore) = self.dice.choice(chores) else { return };
        match chore {
            Chore::StartPods(slot) => {
                note!(self, "kubernetes: {} is healthy", IDS[slot]);
                self.edit_object(slot, |object| object.is_healthy = true);
            }
            Chore::Finalize(slot) => {
                note!(self, "kubernetes: {} is gone", IDS[slot]);
                self.put_object(slot, None);
            }
            Chore::EmptyNamespace(slot) => {
                note!(self, "kubernetes: {} goes with its Namespace", IDS[slot]);
                self.store.lost |= 1 << slot;
                self.delete_object(slot);
            }
            Chore::CollectOrphan(name) => {
                note!(self, "kubernetes: deletes {name}, whose Shipment is gone");
                self.delete::<PalletSpec>(&name);
            }
        }
    }
}
