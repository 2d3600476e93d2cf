//! The UnpackedPallets or Shipments of the cluster, each with the task that reconciles it and a word from that task.

use std::{collections::HashMap, sync::Arc};

use parking_lot::Mutex;

pub use crate::tasks::{Listeners, Waker};
use crate::{
    api::{Custom, Spec, names},
    cluster::version,
    plan::PalletName,
};

pub struct Slot<S: Spec, W> {
    pub object: Option<Arc<Custom<S>>>,
    /// What the object's task tells the others.
    pub word: W,
    /// Zero from the start of a listing until the object is seen in it.
    version: u64,
    task: Option<Waker>,
    listeners: Listeners,
}

impl<S: Spec, W: Default> Default for Slot<S, W> {
    fn default() -> Self {
        Self { object: None, word: W::default(), version: 0, task: None, listeners: Listeners::default() }
    }
}

pub struct Store<S: Spec, W>(Mutex<HashMap<PalletName, Slot<S, W>>>);

impl<S: Spec, W> Default for Store<S, W> {
    fn default() -> Self {
        Self(Mutex::default())
    }
}

impl<S: Spec, W: Default + Clone + PartialEq> Store<S, W> {
    pub fn get(&self, name: &str) -> Option<Arc<Custom<S>>> {
        self.0.lock().get(name)?.object.clone()
    }

    pub fn select(&self, wanted: impl Fn(&Custom<S>) -> bool) -> Vec<Arc<Custom<S>>> {
        let mut found: Vec<_> =
            self.0.lock().values().flat_map(|slot| &slot.object).filter(|it| wanted(it)).cloned().collect();
        found.sort_by(|a, b| a.name().cmp(b.name()));
        found
    }

    /// The object and its task's word. `waker` is woken when either changes, or the object comes to be.
    pub fn watch(&self, name: &str, waker: &Waker) -> Option<(Arc<Custom<S>>, W)> {
        let mut slots = self.0.lock();
        let slot = slots.entry(name.into()).or_default();
        slot.listeners.add(waker);
        Some((slot.object.clone()?, slot.word.clone()))
    }

    /// Reads or changes a word. A change wakes those who watch it.
    pub fn word<T>(&self, name: &str, change: impl FnOnce(&mut W) -> T) -> Option<T> {
        let mut slots = self.0.lock();
        let slot = slots.get_mut(name)?;
        let before = slot.word.clone();
        let result = change(&mut slot.word);
        if slot.word != before {
            slot.listeners.wake();
        }
        Some(result)
    }

    pub fn wake(&self, name: &str) {
        self.0.lock().get(name).and_then(|slot| slot.task.as_ref()).into_iter().for_each(Waker::wake);
    }

    /// Takes in a watch event or the reply to a write. Returns the name and waker for a new task, if it needs one.
    pub fn put(&self, mut object: Custom<S>) -> Option<(PalletName, Waker)> {
        object.metadata.managed_fields = None;
        object.metadata.annotations.iter_mut().for_each(|all| all.retain(|key, _| key.starts_with(names::GROUP)));
        let name = PalletName::from(object.name());
        let new = version(object.metadata.resource_version.as_deref().unwrap_or_default());
        let mut slots = self.0.lock();
        let slot = slots.entry(name.clone()).or_default();
        if new <= slot.version {
            return None;
        }
        let old = slot.object.as_deref();
        // The task wrote the status itself.
        let news = old.is_none_or(|old| {
            let same_but_version = kube::core::ObjectMeta { resource_version: None, ..old.metadata.clone() };
            same_but_version != kube::core::ObjectMeta { resource_version: None, ..object.metadata.clone() }
        });
        if old.is_some_and(|old| old.uid() != object.uid()) {
            slot.word = W::default();
        }
        (slot.object, slot.version) = (Some(Arc::new(object)), new);
        slot.listeners.wake();
        match &slot.task {
            Some(task) if news => task.wake(),
            Some(_) => {}
            None => return Some((name, slot.task.insert(Waker::default()).clone())),
        }
        None
    }

    pub fn remove(&self, name: &str, uid: &str) {
        let mut slots = self.0.lock();
        slots.get_mut(name).filter(|slot| slot.object.as_ref().is_some_and(|it| it.uid() == uid)).map(Slot::vacate);
    }

    pub fn begin_listing(&self) {
        self.0.lock().values_mut().for_each(|slot| slot.version = 0);
    }

    pub fn end_listing(&self) {
        self.0.lock().values_mut().filter(|slot| slot.version == 0 && slot.object.is_some()).for_each(Slot::vacate);
    }

    /// Lets a task end, unless its object has come back.
    pub fn retire(&self, name: &str) -> bool {
        let mut slots = self.0.lock();
        let gone = slots.get(name).is_none_or(|slot| slot.object.is_none());
        if gone && let Some(mut slot) = slots.remove(name) {
            // They listen again, on a new slot.
            slot.listeners.wake();
        }
        gone
    }
}

impl<S: Spec, W: Default> Slot<S, W> {
    fn vacate(&mut self) {
        (self.object, self.word) = (None, W::default());
        self.listeners.wake();
        self.task.iter().for_each(Waker::wake);
    }
}
