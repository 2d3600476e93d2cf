//! kube's watcher, and a task for each object that it shows.

use std::{
    collections::HashMap,
    fmt::Debug,
    sync::{Arc, Weak},
    time::{Duration, Instant},
};

use futures::Stream;
use kube::{
    Api, Resource, ResourceExt,
    runtime::{
        WatchStreamExt,
        watcher::{self, Event},
    },
};
use parking_lot::Mutex;
use serde::de::DeserializeOwned;
use tokio_util::sync::DropGuard;

use super::{Next, Reconciler, Tasks, Waker};
use crate::backoff::Backoff;

/// A watch that has lasted this long starts again from the shortest pause.
const STABLE: Duration = Duration::from_secs(120);

/// A watch that pauses after each error, and never ends.
pub fn watch<K>(api: Api<K>, config: watcher::Config, backoff: Backoff) -> impl Stream<Item = watcher::Result<Event<K>>>
where
    K: Resource + Clone + DeserializeOwned + Debug + Send + 'static,
{
    watcher::watcher(api, config).backoff(Pauses { backoff, failures: 0, last: Instant::now() })
}

struct Pauses {
    backoff: Backoff,
    failures: u32,
    last: Instant,
}

impl Iterator for Pauses {
    type Item = Duration;

    fn next(&mut self) -> Option<Duration> {
        let earlier = if self.last.elapsed() < STABLE { self.failures } else { 0 };
        (self.failures, self.last) = (earlier.saturating_add(1), Instant::now());
        Some(self.backoff.pause(earlier))
    }
}

impl kube::runtime::utils::Backoff for Pauses {
    // This is called for every event, also for the `Init` that precedes each failed list.
    fn reset(&mut self) {}
}

/// All that the task of one object remembers between passes.
pub trait ObjectReconciler: Send + 'static {
    /// What is kept of an object. A change to it wakes the task.
    type Object: PartialEq + Send + Sync;
    type Shared: Send + Sync;

    fn new(shared: Arc<Self::Shared>) -> Self;

    /// Returns when the next pass is due, if nothing wakes the task before.
    fn pass(&mut self, object: &Self::Object, waker: &Waker) -> impl Future<Output = Option<Instant>> + Send;
}

/// A task for each object of a watch, which ends with the object or with this.
pub struct PerObject<R: ObjectReconciler> {
    shared: Arc<R::Shared>,
    /// By UID.
    slots: HashMap<String, Slot<R::Object>>,
    /// Those that a list under way has not shown yet.
    unlisted: HashMap<String, Slot<R::Object>>,
    tasks: Tasks,
    _abort: DropGuard,
}

struct Slot<T> {
    latest: Arc<Mutex<Arc<T>>>,
    waker: Waker,
}

struct Task<R: ObjectReconciler> {
    shared: Arc<R::Shared>,
    latest: Weak<Mutex<Arc<R::Object>>>,
    reconciler: R,
}

impl<R: ObjectReconciler> PerObject<R> {
    pub fn new(shared: Arc<R::Shared>) -> Self {
        let tasks = Tasks::default();
        Self { shared, slots: HashMap::new(), unlisted: HashMap::new(), _abort: tasks.abort_on_drop(), tasks }
    }

    pub fn take_in<K: Resource>(&mut self, event: Event<K>, reduce: impl FnOnce(K) -> R::Object) {
        match event {
            Event::Init => self.unlisted.extend(self.slots.drain()),
            Event::InitDone => std::mem::take(&mut self.unlisted).into_values().for_each(Slot::end),
            Event::InitApply(object) | Event::Apply(object) => {
                self.put(object.uid().unwrap_or_default(), reduce(object))
            }
            Event::Delete(object) => {
                self.slots.remove(&object.uid().unwrap_or_default()).into_iter().for_each(Slot::end)
            }
        }
    }

    pub fn wake(&self, wanted: impl Fn(&R::Object) -> bool) {
        let all = self.slots.values().chain(self.unlisted.values());
        all.filter(|slot| wanted(&slot.latest.lock())).for_each(|slot| slot.waker.wake());
    }

    fn put(&mut self, uid: String, object: R::Object) {
        let slot = match self.slots.remove(&uid).or_else(|| self.unlisted.remove(&uid)) {
            Some(slot) if **slot.latest.lock() == object => slot,
            Some(slot) => {
                *slot.latest.lock() = Arc::new(object);
                slot.waker.wake();
                slot
            }
            None => self.start(object),
        };
        self.slots.insert(uid, slot);
    }

    fn start(&self, object: R::Object) -> Slot<R::Object> {
        let slot = Slot { latest: Arc::new(Mutex::new(Arc::new(object))), waker: Waker::default() };
        let (shared, latest) = (self.shared.clone(), Arc::downgrade(&slot.latest));
        tokio::spawn(self.tasks.run(slot.waker.clone(), Task { reconciler: R::new(shared.clone()), shared, latest }));
        slot
    }
}

impl<T> Slot<T> {
    fn end(self) {
        drop(self.latest);
        self.waker.wake();
    }
}

impl<R: ObjectReconciler> Reconciler for Task<R> {
    async fn pass(&mut self, waker: &Waker) -> Next {
        let Some(object) = self.latest.upgrade().map(|latest| latest.lock().clone()) else { return Next::End };
        Next::Sleep(self.reconciler.pass(&object, waker).await)
    }

    fn restart(&mut self) {
        tracing::error!(task = std::any::type_name::<R>(), "a pass panicked; starting afresh");
        self.reconciler = R::new(self.shared.clone());
    }
}
