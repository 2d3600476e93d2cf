//! The CloneSet controller.
//!
//! `wanted` checks a spec and `pod` reduces a pod; from those `plan`, with `order`, says what to do next. `pass` reads
//! the facts, has `execute` carry the plan out, and reports `status`. `history` keeps the revisions, `claims` decides
//! about volumes, `template` builds what is sent, and `cache` knows when its pods can be believed.

mod cache;
mod claims;
mod execute;
mod history;
mod order;
mod pass;
mod plan;
mod pod;
mod server;
mod status;
mod template;
#[cfg(test)]
mod tests;
mod types;
mod wanted;

use std::{collections::HashMap, convert::Infallible, future::ready, sync::Arc, time::Duration};

use futures::{StreamExt, stream};
use jiff::Timestamp;
use kube::{
    Api, Client, ResourceExt,
    core::PartialObjectMeta,
    runtime::{
        Controller, WatchStreamExt,
        controller::{self, Action},
        predicates,
        reflector::{self, ObjectRef, Store},
        watcher,
    },
};
use parking_lot::Mutex;
pub use types::CloneSet;

use self::{
    cache::{Cache, Changed},
    pass::{Memory, Outcome, Pass},
    pod::{INSTANCE, Wire},
    server::Server,
    template::Owner,
};

/// Lets the watch catch up with the last pass's writes, and makes one pass of a burst of events.
const SETTLE: Duration = Duration::from_millis(30);
const LONGEST_BACKOFF: Duration = Duration::from_secs(120);

/// Only metadata is watched, so one set that cannot be read does not stop the others.
type Set = PartialObjectMeta<CloneSet>;

struct Context {
    client: Client,
    cache: Mutex<Cache>,
    /// By UID, with the number of passes that have failed in a row.
    memories: Mutex<HashMap<String, (Memory, u32)>>,
    sets: Store<Set>,
}

pub async fn run(client: Client) {
    let (sets, writer) = reflector::store();
    let context = Arc::new(Context { client: client.clone(), cache: <_>::default(), memories: <_>::default(), sets });
    let paged = watcher::Config::default().page_size(100);

    let forgetful = context.clone();
    let specs = watcher(Api::<Set>::all(client.clone()), paged.clone())
        .default_backoff()
        .modify(|set| (set.metadata.managed_fields, set.metadata.annotations) = (None, None))
        .reflect(writer)
        .inspect(move |event| forgetful.forget(event))
        .applied_objects()
        .predicate_filter(predicates::generation, <_>::default());

    let watchful = context.clone();
    let pods = watcher(Api::<Wire>::all(client), paged.labels(INSTANCE))
        .default_backoff()
        .flat_map(move |event| stream::iter(watchful.woken_by(event)));

    Controller::for_stream(specs, context.sets.clone())
        .reconcile_on(pods)
        .with_config(controller::Config::default().concurrency(4).debounce(SETTLE))
        .run(reconcile, |_, never, _| match *never {}, context)
        .for_each(|result| {
            if let Err(controller::Error::QueueError(error)) = result {
                tracing::warn!(%error, "cannot watch CloneSets");
            }
            ready(())
        })
        .await;
}

impl Context {
    fn forget(&self, event: &watcher::Result<watcher::Event<Set>>) {
        if matches!(event, Ok(watcher::Event::Delete(_) | watcher::Event::InitDone)) {
            let sets = self.sets.state();
            self.memories.lock().retain(|uid, _| sets.iter().any(|set| set.metadata.uid.as_ref() == Some(uid)));
        }
    }

    fn woken_by(&self, event: watcher::Result<watcher::Event<Wire>>) -> Vec<ObjectRef<Set>> {
        let event = event.inspect_err(|error| tracing::warn!(%error, "cannot watch the pods of CloneSets"));
        let Some(changed) = event.ok().and_then(|event| self.cache.lock().take_in(event)) else { return Vec::new() };
        let woken = |set: &&Arc<Set>| match &changed {
            Changed::Set(uid) => set.metadata.uid.as_ref() == Some(uid),
            Changed::Namespace(namespace) => set.metadata.namespace.as_ref() == Some(namespace),
            Changed::Anything => true,
        };
        self.sets.state().iter().filter(woken).map(|set| ObjectRef::from_obj(&**set)).collect()
    }
}

async fn reconcile(set: Arc<Set>, context: Arc<Context>) -> Result<Action, Infallible> {
    let (namespace, name, uid) = (set.namespace().unwrap_or_default(), set.name_any(), set.uid().unwrap_or_default());
    let (mut memory, failures) = context.memories.lock().remove(&uid).unwrap_or_default();
    let pass = Pass {
        server: Server { client: context.client.clone(), namespace: namespace.clone() },
        set: Owner { namespace: namespace.clone(), name: name.clone(), uid: uid.clone() },
        cache: &context.cache,
        memory: &mut memory,
    };
    let Outcome { wake, failure } = match pass.run().await {
        Ok(outcome) => outcome,
        Err(error) if error.is_gone() => return Ok(Action::await_change()),
        Err(error) if error.is_stale() => Outcome { wake: Some(Timestamp::now()), failure: None },
        Err(error) => Outcome { wake: None, failure: Some(error.to_string()) },
    };
    let retry = failure.map(|error| {
        tracing::warn!(namespace, name, error, "a CloneSet's pass failed, and will be tried again");
        LONGEST_BACKOFF.min(Duration::from_millis(250) * 2u32.pow(failures.min(10)))
    });
    context.memories.lock().insert(uid, (memory, retry.map_or(0, |_| failures.saturating_add(1))));
    let wait = wake.map(|wake| wake.duration_since(Timestamp::now()).try_into().unwrap_or_default());
    // The timer takes no very long delay; a pass that comes early just waits again.
    let wait = wait.map(|wait: Duration| wait.min(Duration::from_secs(86_400)));
    Ok(wait.into_iter().chain(retry).min().map_or_else(Action::await_change, Action::requeue))
}
