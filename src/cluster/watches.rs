//! One watch for each claimed kind, selected by our label, which keeps the ledger up to date for all pallets.

use std::{collections::HashMap, sync::Arc, time::Duration};

use parking_lot::Mutex;
use tokio::sync::{mpsc, watch};

use super::{Change, Cluster, Follow, Kind, Resource, Shape, Task, decode, follow::RETRY};
use crate::{
    api::{GroupKind, names},
    plan::{Facts, Key, Presence, Sight},
    server::{ApiError, Head},
};

const LISTING_DEADLINE: Duration = Duration::from_secs(60);

/// The facts, and the way to wake those whom a change to them concerns.
#[derive(Clone)]
pub struct SharedFacts {
    facts: Arc<Mutex<Facts>>,
    woken: mpsc::UnboundedSender<Key>,
}

impl SharedFacts {
    pub fn new(facts: Facts) -> (Self, mpsc::UnboundedReceiver<Key>) {
        let (woken, to_wake) = mpsc::unbounded_channel();
        (Self { facts: Arc::new(Mutex::new(facts)), woken }, to_wake)
    }

    pub fn with<T>(&self, visit: impl FnOnce(&mut Facts) -> T) -> T {
        let mut facts = self.facts.lock();
        let result = visit(&mut facts);
        // Nobody listens once the controller has stopped.
        facts.take_woken().into_iter().for_each(|key| _ = self.woken.send(key));
        result
    }
}

/// `None` until the first list has been made, or has failed.
type State = Option<Result<Kind, ApiError>>;

struct Watch {
    resource: Arc<Resource>,
    state: watch::Receiver<State>,
    _task: Task,
}

pub struct Watches {
    cluster: Cluster,
    facts: SharedFacts,
    running: Mutex<HashMap<GroupKind, Watch>>,
}

impl Watches {
    pub fn new(cluster: Cluster, facts: SharedFacts) -> Self {
        Self { cluster, facts, running: Mutex::default() }
    }

    /// Starts the kind's watch unless it runs, and returns once the ledger knows the kind's objects.
    pub async fn ensure(&self, resource: Arc<Resource>) -> Result<Kind, ApiError> {
        let ask = async {
            loop {
                let mut state = {
                    let mut running = self.running.lock();
                    running.retain(|_, watch| !matches!(*watch.state.borrow(), Some(Err(ApiError::NotServed(_)))));
                    running.entry(resource.kind.clone()).or_insert_with(|| self.start(resource.clone())).state.clone()
                };
                // It has no answer if it was replaced meanwhile.
                if let Ok(Some(kind)) = state.wait_for(Option::is_some).await.as_deref() {
                    return kind.clone().map(|kind| kind.at(resource.clone()));
                }
            }
        };
        let late = |_| Err(ApiError::Unreachable(format!("listing {} did not finish", resource.kind)));
        tokio::time::timeout(LISTING_DEADLINE, ask).await.unwrap_or_else(late)
    }

    /// Stops the watches of kinds that nobody claims any more.
    pub fn sweep(&self) {
        self.facts.with(|facts| {
            let unclaimed: Vec<_> = self.running.lock().extract_if(|kind, _| !facts.ledger.has_kind(kind)).collect();
            unclaimed.iter().for_each(|(kind, _)| facts.set_sight(kind, None));
        });
    }

    /// After a CRD has changed: its kinds may be served elsewhere, or be judged otherwise.
    pub fn renew(&self, group: &str) {
        self.cluster.discovery.forget(group);
        for (kind, watch) in self.running.lock().iter_mut().filter(|(kind, _)| kind.group == group) {
            self.facts.with(|facts| facts.set_sight(kind, None));
            *watch = self.start(watch.resource.clone());
        }
    }

    pub fn count(&self) -> usize {
        self.running.lock().len()
    }

    fn start(&self, resource: Arc<Resource>) -> Watch {
        let (report, state) = watch::channel(None);
        let watcher =
            Watcher { cluster: self.cluster.clone(), facts: self.facts.clone(), report, kind: resource.kind.clone() };
        Watch { resource: resource.clone(), state, _task: Task::spawn(watcher.run(resource)) }
    }
}

struct Watcher {
    cluster: Cluster,
    facts: SharedFacts,
    report: watch::Sender<State>,
    kind: GroupKind,
}

impl Watcher {
    /// Follows the kind from one served version to the next, until there is none.
    async fn run(self, mut resource: Arc<Resource>) {
        for failures in 0.. {
            match self.follow(resource.clone()).await {
                Ok(Some(moved)) => resource = moved,
                Ok(None) => break,
                Err(error) if failures > 0 => self.tell(Err(error)),
                Err(_) => {}
            }
            tokio::time::sleep(RETRY.pause(failures)).await;
        }
        self.report.send_replace(Some(Err(ApiError::NotServed(self.kind.to_string()))));
        self.facts.with(|facts| {
            facts.set_sight(&self.kind, None);
            facts.ledger.begin_listing(&self.kind);
            facts.revise(|ledger| [ledger.end_listing(&self.kind, 0), ledger.claimants(&self.kind)].concat());
        });
    }

    /// Returns where the kind is served, once that is no longer here.
    async fn follow(&self, resource: Arc<Resource>) -> Result<Option<Arc<Resource>>, ApiError> {
        let Cluster { client, discovery, .. } = &self.cluster;
        let kind = Kind::new(client, resource.clone()).await?;
        if !resource.watchable {
            self.tell(Ok(kind));
            return std::future::pending().await;
        }
        let (collection, selector) = (resource.collection(None), names::OWNER_LABEL.into());
        let follow = Follow { client: client.clone(), collection, selector, whole: kind.shape() == Shape::Whole };
        let served = || {
            discovery.forget(&self.kind.group);
            discovery.near(&self.kind, &resource.version)
        };
        let has_moved = || async { served().await.is_ok_and(|now| now.as_ref() != Some(&resource)) };
        follow.run(|change| self.take(change, &kind), has_moved).await;
        served().await
    }

    fn tell(&self, state: Result<Kind, ApiError>) {
        let sight = state.as_ref().map_or_else(|error| Sight::Blind(error.clone()), |_| Sight::Clear);
        let before = self.report.send_replace(Some(state));
        match (&sight, before) {
            (Sight::Blind(error), None | Some(Ok(_))) => tracing::warn!("{}", error.about_watch(&self.kind)),
            (Sight::Clear, Some(Err(_))) => tracing::info!("watching {} again", self.kind),
            _ => {}
        }
        self.facts.with(|facts| facts.set_sight(&self.kind, Some(sight)));
    }

    fn take(&self, change: Change, kind: &Kind) {
        let observe = |json: &[u8], presence: fn(_) -> Presence, is_there: bool| {
            let Ok(Head { metadata }) = decode(json) else { return };
            let id = metadata.id(&self.kind);
            self.facts.with(|facts| {
                if facts.ledger.is_claimed(&id) {
                    let seen = kind.reduce_with(metadata, json);
                    facts.revise(|ledger| ledger.observe(&id, seen.metadata.version(), presence(seen.live)));
                } else if is_there {
                    facts.note_unclaimed(&id, &metadata);
                }
            });
        };
        match change {
            Change::Listing => self.facts.with(|facts| facts.ledger.begin_listing(&self.kind)),
            Change::Put(json) => observe(json, Presence::Present, true),
            Change::Removed(json) => observe(json, Presence::Removed, false),
            Change::Listed(version) => {
                self.facts.with(|facts| facts.revise(|ledger| ledger.end_listing(&self.kind, version)))
            }
            Change::Following => self.tell(Ok(kind.clone())),
            Change::Failing(error) => self.tell(Err(error.clone())),
        }
    }
}
