//! One watch for each claimed kind, selected by our label, which keeps the ledger up to date for all pallets.

use std::{collections::HashMap, sync::Arc, time::Duration};

use parking_lot::Mutex;
use tokio::sync::watch;

use super::{ApiError, Change, Client, Discovery, Follow, Head, Kind, Resource, Seen, Shape, Task, decode};
use crate::{
    api::{GroupKind, ObjectId, names},
    plan::{Ledger, PalletName, Presence},
};

const LISTING_DEADLINE: Duration = Duration::from_secs(60);

/// The ledger, and the way to wake the pallets that a change to it concerns.
#[derive(Clone)]
pub struct Books {
    ledger: Arc<Mutex<Ledger>>,
    wake: Arc<dyn Fn(&PalletName) + Send + Sync>,
}

impl Books {
    pub fn new(wake: impl Fn(&PalletName) + Send + Sync + 'static) -> Self {
        Self { ledger: Arc::default(), wake: Arc::new(wake) }
    }

    pub fn with<T>(&self, visit: impl FnOnce(&mut Ledger) -> T) -> T {
        visit(&mut self.ledger.lock())
    }

    pub fn change(&self, change: impl FnOnce(&mut Ledger) -> Vec<PalletName>) {
        self.with(change).iter().for_each(&*self.wake);
    }

    /// Takes in the reply to a pallet's own request, which need not wake that pallet.
    pub fn note(&self, pallet: &str, id: &ObjectId, seen: &Seen) {
        self.change(|ledger| {
            let mut concerned = ledger.observe(id, seen.metadata.version(), Presence::Present(seen.live.clone()));
            concerned.retain(|other| &**other != pallet);
            concerned
        });
    }
}

#[derive(Clone)]
enum State {
    Starting,
    Synced(Kind),
    Failing(ApiError),
    Ended(ApiError),
}

struct Watch {
    state: watch::Receiver<State>,
    _task: Task,
}

pub struct Watches {
    client: Client,
    discovery: Arc<Discovery>,
    books: Books,
    running: Mutex<HashMap<GroupKind, Watch>>,
}

impl Watches {
    pub fn new(client: Client, discovery: Arc<Discovery>, books: Books) -> Self {
        Self { client, discovery, books, running: Mutex::default() }
    }

    /// Starts the kind's watch unless it runs, and returns once the ledger knows the kind's objects.
    pub async fn ensure(&self, resource: Arc<Resource>) -> Result<Kind, ApiError> {
        let mut state = {
            let mut running = self.running.lock();
            let alive = running.get(&resource.kind).filter(|watch| !matches!(*watch.state.borrow(), State::Ended(_)));
            alive.map(|watch| watch.state.clone()).unwrap_or_else(|| {
                let watch = self.start(resource.clone());
                running.entry(resource.kind.clone()).insert_entry(watch).get().state.clone()
            })
        };
        let started = tokio::time::timeout(LISTING_DEADLINE, state.wait_for(|state| !matches!(state, State::Starting)));
        match started.await.ok().and_then(Result::ok).as_deref() {
            Some(State::Synced(kind)) => Ok(kind.at(resource)),
            Some(State::Failing(error) | State::Ended(error)) => Err(error.clone()),
            _ => Err(ApiError::Unreachable(format!("listing {} did not finish", resource.kind))),
        }
    }

    /// Stops the watches of kinds that nobody claims any more.
    pub fn sweep(&self) {
        self.running.lock().retain(|kind, _| self.books.with(|ledger| ledger.has_kind(kind)));
    }

    /// After a CRD has changed: its kinds may be served elsewhere, or be judged otherwise.
    pub fn renew(&self, group: &str) {
        self.discovery.forget(group);
        let mut running = self.running.lock();
        for (_, watch) in running.iter_mut().filter(|(kind, _)| kind.group == group) {
            let State::Synced(kind) = watch.state.borrow().clone() else { continue };
            *watch = self.start(kind.resource);
        }
    }

    pub fn count(&self) -> usize {
        self.running.lock().len()
    }

    fn start(&self, resource: Arc<Resource>) -> Watch {
        let (report, state) = watch::channel(State::Starting);
        let (client, discovery, books) = (self.client.clone(), self.discovery.clone(), self.books.clone());
        let task = Task::spawn(async move {
            let error = keep_watching(&client, &discovery, &books, &report, resource).await;
            error.into_iter().for_each(|error| _ = report.send_replace(State::Ended(error)));
        });
        Watch { state, _task: task }
    }
}

/// Follows the kind from one served version to the next, until there is none.
async fn keep_watching(
    client: &Client,
    discovery: &Discovery,
    books: &Books,
    report: &watch::Sender<State>,
    mut resource: Arc<Resource>,
) -> Option<ApiError> {
    loop {
        let kind = match Kind::new(client, resource.clone()).await {
            Ok(kind) => kind,
            Err(error) => return Some(error),
        };
        if !resource.watchable {
            report.send_replace(State::Synced(kind));
            return None;
        }
        let follow = Follow {
            client: client.clone(),
            collection: resource.collection(None),
            selector: names::OWNER_LABEL.into(),
            whole: kind.shape() == Shape::Whole,
        };
        follow.run(|change| take(change, &kind, books, report)).await;
        discovery.forget(&resource.kind.group);
        match discovery.near(&resource.kind, &resource.version).await {
            Ok(Some(moved)) if moved != resource => resource = moved,
            _ => break,
        }
    }
    let error = ApiError::NotServed(resource.kind.to_string());
    // The pallets that are woken here must find the watch ended.
    report.send_replace(State::Ended(error.clone()));
    books.change(|ledger| {
        ledger.begin_listing(&resource.kind);
        ledger.end_listing(&resource.kind)
    });
    Some(error)
}

fn take(change: Change, kind: &Kind, books: &Books, report: &watch::Sender<State>) {
    let name = &kind.resource.kind;
    let observe = |json: &[u8], presence: fn(_) -> Presence| {
        let Ok(Head { metadata }) = decode(json) else { return };
        let id = metadata.id(name);
        if books.with(|ledger| ledger.is_claimed(&id)) {
            let seen = kind.reduce_with(metadata, json);
            books.change(|ledger| ledger.observe(&id, seen.metadata.version(), presence(seen.live)));
        }
    };
    match change {
        Change::Listing => books.with(|ledger| ledger.begin_listing(name)),
        Change::Put(json) => observe(json, Presence::Present),
        Change::Removed(json) => observe(json, Presence::Removed),
        Change::Listed => {
            report.send_replace(State::Synced(kind.clone()));
            books.change(|ledger| ledger.end_listing(name));
        }
        // Once synced, what is known stands until the server is back.
        Change::Failing(_) if matches!(*report.borrow(), State::Synced(_)) => {}
        Change::Failing(error) => drop(report.send_replace(State::Failing(error.clone()))),
    }
}
