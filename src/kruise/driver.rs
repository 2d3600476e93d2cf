//! One task that owns a controller's caches, and gives each object a pass when a cache changes or its time comes.
//!
//! Passes take turns, so they need no locks, and a pass that finds nothing to do makes no request.

use std::{
    collections::HashMap,
    future::poll_fn,
    sync::Arc,
    task::{Context, Poll},
    time::Duration,
};

use jiff::{SignedDuration, Timestamp};
use kube::{
    Api, Client, Resource, ResourceExt,
    api::{ApiResource, DeleteParams, DynamicObject, Patch, PatchParams, PostParams, Preconditions},
    runtime::watcher,
};
use serde::{Serialize, de::DeserializeOwned};
use serde_json::{Value, json};

use super::cache::{self, Cache, Key};

/// The field manager of all that these controllers write. It is not the pallets', whose fields are watched for drift.
pub const MANAGER: &str = "lumper-kruise";
/// How many requests a pass has under way at once.
pub const CONCURRENCY: usize = 8;
/// kube has no read timeout, and one request that hangs would stop every object's passes.
const PASS_LIMIT: Duration = Duration::from_secs(120);

pub trait Controller {
    type Kind: Resource<DynamicType = ()> + DeserializeOwned + PartialEq;
    /// What is remembered of one object between passes. It is dropped with the object.
    type State: Default;

    /// Polls the caches that all objects share, and says whether one changed.
    fn poll(&mut self, context: &mut Context) -> bool;

    /// The same for the caches of one object.
    fn poll_state(state: &mut Self::State, context: &mut Context) -> bool;

    /// Returns when the next pass is due, if no event comes first.
    async fn pass(
        &mut self,
        subject: Subject<'_, Self::Kind>,
        state: &mut Self::State,
    ) -> kube::Result<Option<Timestamp>>;
}

#[derive(Default)]
struct Tracked<S> {
    state: S,
    due: Option<Timestamp>,
    failures: u32,
}

pub async fn drive<C: Controller>(client: Client, mut controller: C) {
    let resource = ApiResource::erase::<C::Kind>(&());
    let mut objects =
        Cache::of_objects(cache::api(&client, &resource, ""), watcher::Config::default(), read::<C::Kind>);
    let mut tracked: HashMap<String, Tracked<C::State>> = HashMap::new();
    loop {
        let due = tracked.values().filter_map(|it| it.due).min();
        let change = poll_fn(|context| {
            let shared = objects.poll(context) | controller.poll(context);
            let changed = tracked.values_mut().fold(shared, |any, it| any | C::poll_state(&mut it.state, context));
            if changed { Poll::Ready(()) } else { Poll::Pending }
        });
        let changed = match due {
            Some(due) => tokio::time::timeout(time_until(due), change).await.is_ok(),
            None => {
                change.await;
                true
            }
        };
        if !objects.is_listed() {
            // The end of the list is a change, which gives every object a pass.
            tracked.values_mut().for_each(|it| it.due = None);
            continue;
        }
        let live: Vec<_> = objects.iter().map(|(key, object)| (key.clone(), object.clone())).collect();
        let mut before = std::mem::take(&mut tracked);
        for (key, object) in live {
            let uid = object.uid().unwrap_or_default();
            let mut it = before.remove(&uid).unwrap_or_default();
            if changed || it.due.is_some_and(|due| due <= Timestamp::now()) {
                let api = cache::api(&client, &resource, &key.0);
                let subject = Subject { object, key: &key, api, objects: &mut objects };
                let outcome = tokio::time::timeout(PASS_LIMIT, controller.pass(subject, &mut it.state)).await;
                it.conclude(
                    &resource.kind,
                    &key,
                    outcome.unwrap_or_else(|late| Err(kube::Error::Service(late.into()))),
                );
            }
            tracked.insert(uid, it);
        }
    }
}

impl<S> Tracked<S> {
    fn conclude(&mut self, kind: &str, (namespace, name): &Key, outcome: kube::Result<Option<Timestamp>>) {
        match outcome {
            Ok(due) => (self.due, self.failures) = (due, 0),
            Err(error) => {
                // These two only mean that an event is on its way.
                if !matches!(code(&error), Some(404 | 409)) {
                    tracing::warn!(kind, namespace, name, %error, "a pass failed, and will be tried again");
                }
                self.due = Some(after(Timestamp::now(), backoff(self.failures)));
                self.failures += 1;
            }
        }
    }
}

/// Each object is read by itself, so that one with no spec cannot break the watch of all.
fn read<K: Resource + DeserializeOwned>(object: DynamicObject) -> Option<Arc<K>> {
    if object.metadata.deletion_timestamp.is_some() {
        return None;
    }
    let read = serde_json::from_value(json!(object)).ok();
    if read.is_none() {
        // The cause is left out, because it could quote a Secret.
        let kind = object.types.as_ref().map(|types| types.kind.as_str());
        tracing::warn!(kind, name = object.name_any(), "ignoring an object whose spec is missing or cannot be read");
    }
    read.map(Arc::new)
}

/// The object of a pass. Each write holds only if the object is still as the pass saw it.
pub struct Subject<'a, K> {
    pub object: Arc<K>,
    key: &'a Key,
    api: Api<DynamicObject>,
    objects: &'a mut Cache<Arc<K>>,
}

impl<K: Resource + Serialize + PartialEq> Subject<'_, K> {
    pub async fn set_status(&mut self, status: &(impl Serialize + Sync)) -> kube::Result<()> {
        // A replace would have to carry the whole object, or the server forgets who manages its labels.
        let (before, mut status) = (json!(*self.object)["status"].take(), json!(status));
        if let (Some(before), Some(status)) = (before.as_object(), status.as_object_mut()) {
            before.keys().for_each(|field| _ = status.entry(field).or_insert(Value::Null));
        }
        let body = json!({"metadata": {"resourceVersion": self.object.resource_version()}, "status": status});
        let reply = self.api.patch_status(&self.key.1, &patch(), &Patch::Merge(body)).await?;
        self.take(reply);
        Ok(())
    }

    pub async fn annotate(&mut self, key: &str, value: &str) -> kube::Result<()> {
        let body =
            json!({"metadata": {"resourceVersion": self.object.resource_version(), "annotations": {key: value}}});
        let reply = self.api.patch(&self.key.1, &patch(), &Patch::Merge(body)).await?;
        self.take(reply);
        Ok(())
    }

    pub async fn delete(self) -> kube::Result<()> {
        delete(&self.api, &self.key.1, self.object.uid(), self.object.resource_version()).await?;
        self.objects.forget(self.key);
        Ok(())
    }

    fn take(&mut self, reply: DynamicObject) {
        self.objects.saw(reply);
        if let Some(object) = self.objects.get(self.key) {
            self.object = object.clone();
        }
    }
}

fn patch() -> PatchParams {
    PatchParams { field_manager: Some(MANAGER.into()), ..PatchParams::default() }
}

pub fn post() -> PostParams {
    PostParams { dry_run: false, field_manager: Some(MANAGER.into()) }
}

/// Deletes that very object. One that is gone already is no error.
pub async fn delete(
    api: &Api<DynamicObject>,
    name: &str,
    uid: Option<String>,
    resource_version: Option<String>,
) -> kube::Result<()> {
    match api.delete(name, &DeleteParams::background().preconditions(Preconditions { uid, resource_version })).await {
        Err(error) if code(&error) != Some(404) => Err(error),
        _ => Ok(()),
    }
}

pub fn code(error: &kube::Error) -> Option<u16> {
    if let kube::Error::Api(status) = error { Some(status.code) } else { None }
}

/// The server's own words, if it refused the request or has a webhook in the way, and would do so again.
pub fn refusal(error: &kube::Error) -> Option<&str> {
    match error {
        kube::Error::Api(status) if matches!(status.code, 400 | 403 | 413 | 422) => Some(&status.message),
        kube::Error::Api(status) if status.message.contains("failed calling webhook") => Some(&status.message),
        _ => None,
    }
}

/// The UID of the object's controller.
pub fn owner(object: &impl ResourceExt) -> Option<String> {
    object.owner_references().iter().find(|owner| owner.controller == Some(true)).map(|owner| owner.uid.clone())
}

/// Seconds to wait after that many earlier failures: 1, 2, 4 and so on, up to 256.
pub fn backoff(failures: u32) -> i64 {
    1 << failures.min(8)
}

/// A time that is out of range never comes.
pub fn after(time: Timestamp, seconds: i64) -> Timestamp {
    time.checked_add(SignedDuration::from_secs(seconds.max(0))).unwrap_or(Timestamp::MAX)
}

/// Kubernetes keeps times to the second.
pub fn to_the_second(time: Timestamp) -> Timestamp {
    Timestamp::from_second(time.as_second()).unwrap_or(time)
}

/// The start of a message, short enough for a status.
pub fn brief(message: &str) -> String {
    message.char_indices().nth(400).map_or_else(|| message.to_owned(), |(end, _)| format!("{}…", &message[..end]))
}

fn time_until(due: Timestamp) -> Duration {
    due.duration_since(Timestamp::now()).try_into().unwrap_or_default()
}
