//! A watch that keeps of each object only what its owner needs, and never falls behind its owner's own writes.

use std::{
    collections::{BTreeMap, btree_map},
    task::{Context, Poll},
    time::Duration,
};

use futures::{StreamExt, TryStreamExt, stream::BoxStream};
use kube::{
    Api, Client,
    api::{ApiResource, DynamicObject, PartialObjectMeta},
    runtime::watcher::{self, Event},
};

use crate::{backoff::Backoff, tasks::watch};

/// The pauses before a broken watch is started again.
pub const REWATCH: Backoff = Backoff { first: Duration::from_millis(800), longest: Duration::from_secs(30) };
/// Whole objects are listed in short pages, since a Secret can be a megabyte.
const PAGE: u32 = 50;

/// A namespace, empty for a cluster-scoped kind, and a name.
pub type Key = (String, String);

pub fn key(namespace: &str, name: &str) -> Key {
    (namespace.to_owned(), name.to_owned())
}

pub fn api(client: &Client, resource: &ApiResource, namespace: &str) -> Api<DynamicObject> {
    match namespace {
        "" => Api::all_with(client.clone(), resource),
        _ => Api::namespaced_with(client.clone(), namespace, resource),
    }
}

/// What is worth keeping of an object, if anything is.
type Reduce<T> = fn(DynamicObject) -> Option<T>;

pub struct Cache<T> {
    events: BoxStream<'static, watcher::Result<Event<DynamicObject>>>,
    reduce: Reduce<T>,
    entries: BTreeMap<Key, Entry<T>>,
    listed: bool,
}

struct Entry<T> {
    version: Option<u64>,
    /// None once we have deleted the object, until the watch says so too.
    value: Option<T>,
}

impl<T: PartialEq> Cache<T> {
    pub fn of_objects(api: Api<DynamicObject>, config: watcher::Config, reduce: Reduce<T>) -> Self {
        Self::new(watch(api, config.page_size(PAGE), REWATCH).boxed(), reduce)
    }

    pub fn of_metadata(client: &Client, resource: &ApiResource, reduce: Reduce<T>) -> Self {
        let api = Api::<PartialObjectMeta<DynamicObject>>::all_with(client.clone(), resource);
        let bare = |it: PartialObjectMeta<_>| DynamicObject { types: None, metadata: it.metadata, data: ().into() };
        let events = watch(api, watcher::Config::default(), REWATCH).map_ok(move |event| match event {
            Event::Init => Event::Init,
            Event::InitApply(object) => Event::InitApply(bare(object)),
            Event::InitDone => Event::InitDone,
            Event::Apply(object) => Event::Apply(bare(object)),
            Event::Delete(object) => Event::Delete(bare(object)),
        });
        Self::new(events.boxed(), reduce)
    }

    fn new(events: BoxStream<'static, watcher::Result<Event<DynamicObject>>>, reduce: Reduce<T>) -> Self {
        Self { events, reduce, entries: BTreeMap::new(), listed: false }
    }

    /// Takes in all waiting events, and says whether anything that is kept has changed.
    pub fn poll(&mut self, context: &mut Context) -> bool {
        let mut changed = false;
        while let Poll::Ready(Some(event)) = self.events.poll_next_unpin(context) {
            match event {
                Ok(Event::Init) => (self.entries, self.listed) = (BTreeMap::new(), false),
                Ok(Event::InitDone) => (changed, self.listed) = (true, true),
                Ok(Event::InitApply(object) | Event::Apply(object)) => changed |= self.saw(object),
                Ok(Event::Delete(object)) => changed |= self.saw_deletion(&object),
                Err(error) => tracing::warn!(%error, "a watch broke, and will be started again"),
            }
        }
        changed && self.listed
    }

    /// Takes in an event or the reply to a write, unless a later version is known already.
    pub fn saw(&mut self, mut object: DynamicObject) -> bool {
        let (key, version) = identity(&object);
        let known = self.entries.get(&key);
        if known.is_some_and(|known| version.is_some() && version <= known.version) {
            return false;
        }
        object.metadata.managed_fields = None;
        let value = (self.reduce)(object);
        let changed = known.and_then(|known| known.value.as_ref()) != value.as_ref();
        self.entries.insert(key, Entry { version, value });
        changed
    }

    fn saw_deletion(&mut self, object: &DynamicObject) -> bool {
        let (key, version) = identity(object);
        match self.entries.entry(key) {
            btree_map::Entry::Occupied(known) if version.is_none() || version >= known.get().version => {
                known.remove().value.is_some()
            }
            _ => false,
        }
    }

    /// Notes that the object is gone, before the watch does.
    pub fn forget(&mut self, key: &Key) {
        self.entries.entry(key.clone()).and_modify(|entry| entry.value = None);
    }

    /// Until then, an object that is not here may still exist.
    pub fn is_listed(&self) -> bool {
        self.listed
    }

    pub fn get(&self, key: &Key) -> Option<&T> {
        self.entries.get(key)?.value.as_ref()
    }

    pub fn iter(&self) -> impl Iterator<Item = (&Key, &T)> {
        self.entries.iter().filter_map(|(key, entry)| Some((key, entry.value.as_ref()?)))
    }
}

/// Resource versions of one kind are numbers that only grow. If one is not, the latest to arrive is believed.
fn identity(object: &DynamicObject) -> (Key, Option<u64>) {
    let meta = &object.metadata;
    let key = key(meta.namespace.as_deref().unwrap_or_default(), meta.name.as_deref().unwrap_or_default());
    (key, meta.resource_version.as_ref().and_then(|version| version.parse().ok()))
}

#[cfg(test)]
mod tests {
    use futures::{channel::mpsc, task::noop_waker_ref};
    use serde_json::json;

    use super::*;

    fn object(version: u64, value: u64) -> DynamicObject {
        let metadata = json!({"name": "a", "resourceVersion": version.to_string()});
        serde_json::from_value(json!({"metadata": metadata, "value": value})).unwrap()
    }

    #[test]
    fn a_late_event_does_not_undo_a_write() {
        let (watch, events) = mpsc::unbounded();
        let mut cache = Cache::new(events.map(Ok).boxed(), |object| object.data["value"].as_u64());
        let after = |cache: &mut Cache<u64>, event| {
            watch.unbounded_send(event).unwrap();
            (cache.poll(&mut Context::from_waker(noop_waker_ref())), cache.get(&key("", "a")).copied())
        };
        assert_eq!(after(&mut cache, Event::InitApply(object(1, 10))), (false, Some(10)));
        assert_eq!(after(&mut cache, Event::InitDone), (true, Some(10)));

        cache.saw(object(3, 30));
        assert_eq!(after(&mut cache, Event::Apply(object(2, 20))), (false, Some(30)));
        cache.forget(&key("", "a"));
        assert_eq!(after(&mut cache, Event::Apply(object(3, 30))), (false, None));
        cache.saw(object(5, 50));
        assert_eq!(after(&mut cache, Event::Delete(object(4, 30))), (false, Some(50)));

        assert_eq!(after(&mut cache, Event::Apply(object(6, 50))), (false, Some(50)));
        assert_eq!(after(&mut cache, Event::Delete(object(7, 50))), (true, None));
    }
}
