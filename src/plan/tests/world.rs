//! A cluster and a controller as plain data, around the real planner.
//!
//! A pass is cut at each request, so that other pallets, people, failures and restarts can come between any two. The
//! world decides nothing: it does as the planner says, and judges each deletion by facts that the planner cannot see.

use std::collections::{BTreeMap, VecDeque};

use serde_json::json;

use super::{live, pallets, wanted};
use crate::{
    api::{InventoryEntry, ObjectId, names},
    plan::{
        Contents, Disposal, Ledger, Live, Need, Occasion, PalletName, Presence, Rank, Sent, Stale, Terms, Wanted, fate,
        inventory, manager, need,
    },
};

/// Each object with the hash of its manifest.
pub type Render = BTreeMap<ObjectId, u64>;

#[derive(Clone, Debug, PartialEq)]
pub struct Object {
    pub uid: u64,
    pub hash: u64,
    pub label: Option<String>,
    pub protected: bool,
    /// Made by someone else, whatever its label says, and never applied by a pallet.
    pub foreign: bool,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Luck {
    Good,
    Refused,
    /// The server acts, and the controller sees an error.
    ReplyLost,
}

#[derive(Clone, Debug)]
enum Next {
    Claim,
    Store,
    Send(ObjectId),
    Prune(ObjectId),
}

#[derive(Debug, Default)]
pub struct Pallet {
    pub name: PalletName,
    pub spec: Render,
    pub prune: bool,
    pub deleted: bool,
    pub stored: Vec<InventoryEntry>,
    pub refused: bool,
    /// The spec as of its last claim.
    rendered: Render,
    /// Whether the running controller has been told of that.
    announced: bool,
    applied: bool,
    status: Vec<InventoryEntry>,
    agenda: VecDeque<Next>,
}

impl Pallet {
    pub fn lists(&self, id: &ObjectId) -> bool {
        self.stored.iter().any(|entry| entry.id == id.as_str())
    }
}

#[derive(Debug, Default)]
pub struct World {
    pub objects: BTreeMap<ObjectId, Object>,
    pub pallets: [Pallet; 3],
    /// Requests that would change an object or an inventory.
    pub writes: usize,
    pub deletions: usize,
    /// Objects that kept their UID from one pallet to another.
    pub moves: usize,
    ledger: Ledger,
    version: u64,
    events: VecDeque<(ObjectId, u64, Presence)>,
}

fn ids(entries: &[InventoryEntry]) -> impl Iterator<Item = ObjectId> {
    entries.iter().map(|entry| entry.id.parse().unwrap())
}

/// The field sets never differ here, so no change of values shows in a signature.
fn reduce(object: &Object) -> Option<Live> {
    Some(Live { uid: object.uid, ..live(object.label.as_deref()?) })
}

impl World {
    pub fn new() -> Self {
        Self { pallets: pallets().map(|name| Pallet { name, prune: true, ..Pallet::default() }), ..Self::default() }
    }

    pub fn new_uid(&self) -> u64 {
        self.version + 1
    }

    /// Changes the cluster, and queues the event of a watch that selects by our label.
    pub fn put(&mut self, id: &ObjectId, object: Option<Object>) {
        let (before, after) = (self.objects.remove(id).as_ref().and_then(reduce), object.as_ref().and_then(reduce));
        self.objects.extend(object.map(|object| (id.clone(), object)));
        self.version += 1;
        let presence = after.map(Presence::Present).or(before.map(Presence::Removed));
        self.events.extend(presence.map(|presence| (id.clone(), self.version, presence)));
    }

    pub fn deliver_event(&mut self) -> bool {
        self.events.pop_front().map(|(id, version, presence)| self.ledger.observe(&id, version, presence)).is_some()
    }

    pub fn restart(&mut self) {
        self.ledger = Ledger::default();
        self.events.clear();
        for pallet in &mut self.pallets {
            (pallet.status, pallet.agenda, pallet.announced) = (pallet.stored.clone(), VecDeque::new(), false);
            self.ledger.record(&pallet.name, ids(&pallet.stored));
        }
        for (id, live) in self.objects.iter().filter_map(|(id, object)| Some((id, reduce(object)?))) {
            self.ledger.observe(id, self.version, Presence::Present(live));
        }
    }

    pub fn pass(&mut self, index: usize) {
        self.step(index, Luck::Good);
        while !self.pallets[index].agenda.is_empty() {
            self.step(index, Luck::Good);
        }
    }

    /// Takes the pallet's pass one request further. A failure ends the pass, which still tries to store its status.
    pub fn step(&mut self, index: usize, luck: Luck) {
        let next = self.pallets[index].agenda.pop_front().unwrap_or(Next::Claim);
        let went_well = match &next {
            Next::Claim => return self.claim(index, luck),
            Next::Store => self.store(index, luck),
            Next::Send(id) => self.send(index, id, luck),
            Next::Prune(id) => self.prune(index, id, luck),
        };
        if !went_well {
            self.pallets[index].agenda = if let Next::Store = next { [].into() } else { [Next::Store].into() };
        }
    }

    fn claim(&mut self, index: usize, luck: Luck) {
        let pallet = &mut self.pallets[index];
        if luck != Luck::Good && !pallet.deleted {
            pallet.announced = false;
            self.ledger.withdraw(&pallet.name);
            return;
        }
        let render = if pallet.deleted { Render::new() } else { pallet.spec.clone() };
        pallet.applied &= render == pallet.rendered;
        let (conflicts, _) = self.ledger.claim(&pallet.name, render.keys());
        let free = render.iter().filter(|(id, _)| conflicts.iter().all(|conflict| conflict.id != **id));
        let mut free: Vec<Wanted> = free.map(|(id, hash)| wanted(id, *hash)).collect();
        free.sort_by_key(|wanted| wanted.step);
        pallet.status = inventory::intend(&pallet.status, &free).entries;
        let mut stale: Vec<_> = ids(&pallet.status).filter(|id| !render.contains_key(id)).collect();
        stale.sort_by_key(|id| Rank::of(id, 0));
        (pallet.rendered, pallet.announced, pallet.refused) = (render, true, !conflicts.is_empty());
        pallet.agenda = [Next::Store].into();
        if conflicts.is_empty() {
            pallet.agenda.extend(free.into_iter().map(|wanted| Next::Send(wanted.id)));
            pallet.agenda.extend(stale.into_iter().map(Next::Prune).chain([Next::Store]));
        }
    }

    fn store(&mut self, index: usize, luck: Luck) -> bool {
        let pallet = &mut self.pallets[index];
        if pallet.status != pallet.stored {
            if luck == Luck::Refused {
                return false;
            }
            self.writes += 1;
            pallet.stored = pallet.status.clone();
            self.ledger.record(&pallet.name, ids(&pallet.stored));
        }
        if pallet.deleted && pallet.rendered.is_empty() && pallet.stored.is_empty() {
            self.ledger.forget(&pallet.name);
        }
        luck == Luck::Good
    }

    fn send(&mut self, index: usize, id: &ObjectId, luck: Luck) -> bool {
        let pallet = &self.pallets[index];
        let (name, hash) = (pallet.name.clone(), pallet.rendered[id]);
        if need(&name, &wanted(id, hash), self.ledger.tracked(&name, id), pallet.applied, &[]) != Need::Nothing {
            let homeless = id
                .namespace()
                .is_some_and(|it| it != "shop" && !self.objects.contains_key(&ObjectId::of_namespace(it)));
            if luck == Luck::Refused || homeless {
                return false;
            }
            let (old, label) = (self.objects.get(id), Some(self.ledger.owner_label(&name, id)));
            self.moves += usize::from(old.is_some_and(|old| old.label.is_some() && old.label != label));
            let (uid, protected) = old.map_or((self.new_uid(), false), |old| (old.uid, old.protected));
            let object = Object { uid, hash, label, protected, foreign: false };
            let reply = reduce(&object).unwrap();
            self.writes += 1;
            self.put(id, Some(object));
            if luck == Luck::ReplyLost {
                self.ledger.doubt(&name, id, hash);
                return false;
            }
            self.ledger.set_sent(&name, id, Some(Sent::new(hash, &reply, &manager(&name, id))));
            self.ledger.observe(id, self.version, Presence::Present(reply));
        }
        let pallet = &mut self.pallets[index];
        pallet.applied |= !matches!(pallet.agenda.front(), Some(Next::Send(_)));
        true
    }

    /// The look and the write are one step here, as the write's preconditions make them on a server.
    fn prune(&mut self, index: usize, id: &ObjectId, luck: Luck) -> bool {
        if luck == Luck::Refused {
            return false;
        }
        if let Some(object) = self.objects.get(id).cloned() {
            let after = match self.judge(index, id, &object) {
                Disposal::Forget => Some(object.clone()),
                Disposal::Release(_) => Some(Object { label: None, ..object }),
                Disposal::HandOver(heir) => Some(Object { label: Some(heir.to_string()), ..object }),
                Disposal::Delete => None,
                Disposal::AwaitSuccessor(_) => return !self.pallets[index].deleted,
                Disposal::Retain(_) => return true,
                fate @ (Disposal::AwaitDeletion | Disposal::LookInside) => panic!("{id} cannot end with {fate:?}"),
            };
            if after.is_none() {
                self.check_deletion(index, id);
            }
            if after.as_ref() != self.objects.get(id) {
                self.writes += 1;
                self.put(id, after);
            }
        }
        if luck == Luck::Good {
            let pallet = &mut self.pallets[index];
            pallet.status = inventory::without(&pallet.status, std::slice::from_ref(id)).entries;
            self.ledger.let_go(&pallet.name, id);
        }
        luck == Luck::Good
    }

    fn judge(&self, index: usize, id: &ObjectId, object: &Object) -> Disposal {
        let pallet = &self.pallets[index];
        let protection = object.protected.then_some("disabled");
        let markers = json!({"labels": {names::OWNER_LABEL: object.label}, "annotations": {names::PRUNE: protection}});
        let occasion = if pallet.deleted && pallet.rendered.is_empty() { Occasion::Removal } else { Occasion::Update };
        let terms = Terms { pallet: &pallet.name, prune: pallet.prune, occasion, home: "lumper-system" };
        let successor = self.ledger.successor(&pallet.name, id);
        let stale =
            Stale { id, markers: &markers, terminating: false, predates_failure: false, successor, contents: None };
        match fate(&stale, terms) {
            Disposal::LookInside => {
                let intended = self.ledger.wanted_in(id.name()).filter(|_| id.is_namespace());
                let inside = intended.or_else(|| self.inside(id).next()).cloned();
                fate(&Stale { contents: Some(inside.map_or(Contents::Nothing, Contents::Holds)), ..stale }, terms)
            }
            fate => fate,
        }
    }

    fn inside(&self, id: &ObjectId) -> impl Iterator<Item = &ObjectId> {
        self.objects.keys().filter(|inner| id.is_namespace() && inner.namespace() == Some(id.name()))
    }

    fn check_deletion(&mut self, index: usize, id: &ObjectId) {
        let (pallet, object) = (&self.pallets[index], &self.objects[id]);
        assert!(pallet.prune, "{id} is deleted with pruning off");
        assert!(!object.protected, "{id} is deleted though it is protected");
        assert!(!object.foreign, "{id} is deleted though it is foreign");
        assert_eq!(object.label.as_deref(), Some(&*pallet.name), "{id} is deleted by a stranger");
        assert_eq!(self.inside(id).next(), None, "{id} is deleted with something in it");
        let wants = |it: &&Pallet| it.rendered.contains_key(id) && (it.announced || it.lists(id));
        assert_eq!(self.pallets.iter().find(wants).map(|it| &it.name), None, "{id} is deleted though it is wanted");
        self.deletions += 1;
    }
}
