//! The controller's watches. Each keeps its order, lags behind the store by itself, and is listed afresh when it breaks.

use std::{sync::Arc, time::Duration};

use lumper::{
    api::{GroupKind, PalletSpec, Shipment, Spec, UnpackedPallet},
    plan::{Key, Presence, Sight},
    server::ApiError,
};

use crate::{
    objects::{IDS, Slot},
    store::Object,
    world::{Event, Fault, Outage, World, note, refusal},
};

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Watched {
    Own(&'static str),
    Kind(GroupKind),
}

#[derive(Default)]
pub struct Watch {
    /// `None` until the first list has been made, or has failed.
    pub result: Option<Result<(), ApiError>>,
    pub has_listed: bool,
    /// What it has shown is of a store that has since been put back.
    pub is_misled: bool,
    is_open: bool,
    /// When its last event is due.
    busy_until: Duration,
}

pub enum News {
    BeginListing,
    ListArrives,
    Listed(u64),
    Pallet(Arc<UnpackedPallet>),
    Shipment(Arc<Shipment>),
    Gone(Key, String),
    Object(Slot, Object),
    ObjectGone(Slot, Object),
}

impl World {
    pub fn start_watch(&mut self, watched: Watched) {
        self.process.watches.insert(watched.clone(), Watch::default());
        self.soon(Event::Watch(watched, News::BeginListing));
    }

    /// It shows nothing more, which the controller notices after a while.
    pub fn break_watch(&mut self, watched: &Watched) {
        let pause = self.up_to(40_000);
        self.close(watched);
        self.after(pause, Event::Watch(watched.clone(), News::BeginListing));
    }

    fn close(&mut self, watched: &Watched) {
        self.events.retain(|_, event| !matches!(event, Event::Watch(of, _) if of == watched));
        if let Some(watch) = self.process.watches.get_mut(watched) {
            (watch.is_open, watch.busy_until) = (false, Duration::ZERO);
        }
    }

    /// Stops the watches of kinds that nobody claims any more.
    pub fn sweep_watches(&mut self) {
        let ledger = &self.process.facts.ledger;
        let is_idle = |it: &Watched, _: &mut Watch| matches!(it, Watched::Kind(kind) if !ledger.has_kind(kind));
        for (watched, _) in self.process.watches.extract_if(.., is_idle).collect::<Vec<_>>() {
            self.close(&watched);
            if let Watched::Kind(kind) = watched {
                self.process.facts.set_sight(&kind, None);
            }
        }
    }

    pub fn broadcast(&mut self, watched: Watched, news: News) {
        let due = self.time + self.latency();
        let Some(watch) = self.process.watches.get_mut(&watched).filter(|watch| watch.is_open) else { return };
        watch.busy_until = watch.busy_until.max(due);
        let lag = watch.busy_until - self.time;
        self.after(lag, Event::Watch(watched, news));
    }

    pub fn deliver(&mut self, watched: Watched, news: News) {
        let facts = &mut self.process.facts;
        match (news, &watched) {
            (News::BeginListing, _) => {
                match &watched {
                    Watched::Own(kind) => facts.begin_listing(kind),
                    Watched::Kind(kind) => facts.ledger.begin_listing(kind),
                }
                self.soon(Event::Watch(watched, News::ListArrives));
            }
            (News::ListArrives, _) => self.list(watched),
            (News::Listed(version), _) => {
                match &watched {
                    Watched::Own(kind) => facts.end_listing(kind),
                    Watched::Kind(kind) => facts.revise(|ledger| ledger.end_listing(kind, version)),
                }
                self.tell(&watched, Ok(()));
            }
            (News::Pallet(pallet), _) => facts.put_pallet(Arc::unwrap_or_clone(pallet)),
            (News::Shipment(shipment), _) => facts.put_shipment(Arc::unwrap_or_clone(shipment)),
            (News::Gone(key, uid), _) => facts.remove(&key, &uid),
            (News::Object(slot, object), _) if !facts.ledger.is_claimed(&IDS[slot]) => {
                facts.note_unclaimed(&IDS[slot], &object.metadata(slot));
            }
            (News::Object(slot, object), _) => {
                facts.revise(|ledger| ledger.observe(&IDS[slot], object.version, Presence::Present(object.live())));
            }
            (News::ObjectGone(slot, object), _) => {
                facts.revise(|ledger| ledger.observe(&IDS[slot], object.version, Presence::Removed(object.live())));
            }
        }
    }

    fn list(&mut self, watched: Watched) {
        let is_forbidden = self.outage == Some(Outage::Forbidden(watched.clone()));
        let failure = self.fault().0.map(|(Fault::Before(error) | Fault::After(error))| error);
        if let Some(error) = is_forbidden.then(|| refusal(403, "Forbidden", "")).or(failure) {
            // A failure that may pass goes unreported for a while, unless someone is waiting for the first list.
            if is_forbidden || self.process.watches[&watched].result.is_none() || self.dice.bool() {
                self.tell(&watched, Err(error));
            }
            let pause = if is_forbidden { Duration::from_secs(5) } else { self.up_to(5000) };
            self.after(pause, Event::Watch(watched, News::BeginListing));
            return;
        }
        let store = &self.store;
        let items: Vec<_> = match &watched {
            Watched::Own(PalletSpec::KIND) => store.pallets.values().cloned().map(News::Pallet).collect(),
            Watched::Own(_) => store.shipments.values().cloned().map(News::Shipment).collect(),
            Watched::Kind(kind) => {
                let listed =
                    store.objects.iter().filter(|(slot, it)| IDS[**slot].pair() == kind.pair() && it.owner.is_some());
                listed.map(|(slot, object)| News::Object(*slot, object.clone())).collect()
            }
        };
        self.process.watches.entry(watched.clone()).or_default().is_open = true;
        items
            .into_iter()
            .chain([News::Listed(self.store.version)])
            .for_each(|news| self.broadcast(watched.clone(), news));
    }

    fn tell(&mut self, watched: &Watched, result: Result<(), ApiError>) {
        note!(self, "watch of {watched}: {}", result.as_ref().map_or_else(ToString::to_string, |()| "listed".into()));
        let sight = result.clone().map_or_else(Sight::Blind, |()| Sight::Clear);
        match watched {
            Watched::Own(kind) => self.process.facts.set_own_sight(kind, sight),
            Watched::Kind(kind) => self.process.facts.set_sight(kind, Some(sight)),
        }
        let watch = self.process.watches.entry(watched.clone()).or_default();
        watch.has_listed |= result.is_ok();
        watch.is_misled &= result.is_err();
        watch.result = Some(result);
    }
}

impl std::fmt::Display for Watched {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str(match self {
            Self::Own(kind) => kind,
            Self::Kind(kind) => &kind.kind,
        })
    }
}
