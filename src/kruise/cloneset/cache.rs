//! The pods of all CloneSets, from one watch, and the rule for when they can be believed.
//!
//! A pass that acted on a cache without the last pass's writes would create or delete a pod twice. So each set has a
//! [`Floor`], the resource version that its last write or read reached, and the cache answers only once the watch has
//! got that far. Until then the pass asks the API server.

use std::{collections::BTreeMap, mem, sync::Arc};

use kube::runtime::watcher::Event;

use super::pod::{Pod, Wire};

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub enum Floor {
    At(u64),
    /// After a start, or a write whose outcome is not known.
    #[default]
    Unknown,
}

impl Floor {
    pub fn at(version: Option<&str>) -> Self {
        version.and_then(|version| version.parse().ok()).map_or(Self::Unknown, Self::At)
    }
}

/// By namespace and name.
type Pods = BTreeMap<(String, String), Arc<Pod>>;

#[derive(Default)]
pub struct Cache {
    pods: Pods,
    /// A list that is still arriving.
    listing: Pods,
    /// The watch has delivered every change up to this version.
    reached: Option<u64>,
}

impl Cache {
    pub fn pods(&self, namespace: &str, floor: Floor) -> Option<Vec<Arc<Pod>>> {
        let from = self.pods.range((namespace.to_owned(), String::new())..);
        let pods = from.take_while(|((of, _), _)| of == namespace).map(|(_, pod)| pod.clone());
        (floor <= Floor::At(self.reached?)).then(|| pods.collect())
    }

    pub fn take_in(&mut self, event: Event<Wire>) -> Option<Changed> {
        let entry = |wire: Wire| {
            let namespace = wire.metadata.namespace.clone().unwrap_or_default();
            let pod = Pod::from(wire);
            ((namespace, pod.name.clone()), Arc::new(pod))
        };
        let deleted = matches!(event, Event::Delete(_));
        match event {
            Event::Init => (self.listing, self.reached) = <_>::default(),
            Event::InitApply(wire) => self.listing.extend([entry(wire)]),
            Event::InitDone => {
                self.pods = mem::take(&mut self.listing);
                self.reached = self.pods.values().filter_map(|pod| pod.version.parse().ok()).max();
                return Some(Changed::Anything);
            }
            Event::Apply(wire) | Event::Delete(wire) => {
                let (key, pod) = entry(wire);
                self.reached = pod.version.parse().ok();
                let (namespace, owner) = (key.0.clone(), pod.owner.clone());
                let before = if deleted { self.pods.remove(&key) } else { self.pods.insert(key, pod) };
                let same = before.is_none_or(|before| before.owner == owner);
                return Some(owner.filter(|_| same).map_or(Changed::Namespace(namespace), Changed::Set));
            }
        }
        None
    }
}

/// Whose pods an event may have changed.
#[derive(Debug, PartialEq)]
pub enum Changed {
    /// By its UID.
    Set(String),
    /// The pod has no owner, or has changed hands.
    Namespace(String),
    Anything,
}
