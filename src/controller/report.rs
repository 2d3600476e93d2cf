//! Writing what a pass has to say: the status, the finalizer and events.

use std::time::{Duration, Instant};

use jiff::Timestamp;
use serde_json::{Value, json};

use super::{Class, Outcome, actor::collection, outcome::shorten};
use crate::{
    api::{ConditionType, Custom, Moment, Reason, Spec, Status, names},
    cluster::{ApiError, Client, Head, Request, version},
};

/// A wait is often over within moments, and its details change faster than anyone reads them.
const QUIET: Duration = Duration::from_secs(1);
const MOST_EVENTS: usize = 10;
const LONGEST_EVENT: usize = 1000;

/// The earliest of the times at which a pass wants to be followed by another.
#[derive(Clone, Copy, Debug, Default)]
pub struct Alarm(pub Option<Instant>);

impl Alarm {
    pub fn at(&mut self, time: Instant) {
        self.0 = Some(self.0.map_or(time, |set| set.min(time)));
    }

    pub fn after(&mut self, pause: Duration) {
        self.at(Instant::now() + pause);
    }
}

/// An object's status. Its task is the only writer, so this copy is right even while the watch is behind.
pub struct Report<S: Spec> {
    pub status: S::Status,
    stored: S::Status,
    /// The resourceVersion of `stored`.
    version: u64,
    /// The last write failed, and may have been made all the same.
    unsure: bool,
    /// Since when news has been held back.
    held: Option<Instant>,
    has_finalizer: bool,
    /// The generation, and the open request for a pass, that were last seen.
    asked: (i64, Option<String>),
    events: Vec<(Reason, String)>,
}

impl<S: Spec> Default for Report<S> {
    fn default() -> Self {
        Self {
            status: <_>::default(),
            stored: <_>::default(),
            version: 0,
            unsure: false,
            held: None,
            has_finalizer: false,
            asked: (0, None),
            events: Vec::new(),
        }
    }
}

fn path<S: Spec>(object: &Custom<S>) -> String {
    format!("{}/{}", collection::<S>(), object.name())
}

impl<S: Spec> Report<S> {
    /// Takes the object's status if it is newer than ours and differs: at first, after a write whose reply was lost, or
    /// after an edit by hand. Returns whether it did.
    pub fn catch_up(&mut self, object: &Custom<S>) -> bool {
        let seen = version(object.metadata.resource_version.as_deref().unwrap_or_default());
        if seen <= self.version {
            return false;
        }
        (self.version, self.has_finalizer) = (seen, false);
        let differs = object.status != self.stored;
        if differs {
            (self.status, self.stored) = (object.status.clone(), object.status.clone());
        }
        differs
    }

    /// Whether the object has a new generation, or a new request for a pass, since the last call.
    pub fn is_asked_anew(&mut self, object: &Custom<S>) -> bool {
        let asked = (object.generation(), object.open_request(&self.status).map(String::from));
        let (generation, request) = std::mem::replace(&mut self.asked, asked);
        self.asked.0 != generation || (self.asked.1.is_some() && self.asked.1 != request)
    }

    pub fn stored(&self) -> &S::Status {
        &self.stored
    }

    /// The reason of the Ready condition as it is stored.
    pub fn reason(&self) -> Option<Reason> {
        Reason::parse(&self.stored.summary().conditions.get(ConditionType::Ready)?.reason)
    }

    /// Whether the stored status speaks of this generation and of every request for a pass.
    pub fn is_current(&self, object: &Custom<S>) -> bool {
        self.stored.summary().observed_generation == Some(object.generation())
            && object.open_request(&self.stored).is_none()
    }

    /// Whether an outcome can wait. If so, sets the alarm for when it no longer can.
    pub fn holds_back(&mut self, object: &Custom<S>, outcome: &Outcome, alarm: &mut Alarm) -> bool {
        let same_reason = self.is_current(object) && self.reason() == Some(outcome.reason);
        let ready = self.stored.summary().conditions.get(ConditionType::Ready);
        let same = same_reason && ready.is_some_and(|ready| ready.message == shorten(&outcome.message, usize::MAX));
        let routine = match outcome.class() {
            Class::Waiting => outcome.reason != Reason::Suspended,
            Class::Failed => same_reason,
            Class::Ready | Class::Stalled => false,
        };
        let until = *self.held.get_or_insert_with(Instant::now) + QUIET;
        if routine && !same && Instant::now() < until {
            alarm.at(until);
            return true;
        }
        self.held = None;
        false
    }

    /// Puts the outcome in the status, with an event if it is a new kind of failure.
    pub fn conclude(&mut self, object: &Custom<S>, outcome: &Outcome) {
        let before = self.status.summary().conditions.get(ConditionType::Ready);
        let known = before.is_some_and(|it| {
            it.reason == outcome.reason.as_str() && it.observed_generation == Some(object.generation())
        });
        if !known && matches!(outcome.class(), Class::Failed | Class::Stalled) {
            self.event(outcome.reason, &outcome.message);
        }
        outcome.write(self.status.summary_mut(), Moment::new(object.generation(), Timestamp::now()));
    }

    /// Writes what has changed, if anything has.
    pub async fn save(&mut self, client: &Client, object: &Custom<S>) -> Result<(), ApiError> {
        let path = format!("{}/status", path(object));
        let request = if self.unsure {
            let whole = json!({"op": "add", "path": "/status", "value": self.status});
            Request::json_patch(path, &json!([{"op": "test", "path": "/metadata/uid", "value": object.uid()}, whole]))
        } else if self.status == self.stored {
            return Ok(());
        } else {
            let changes = difference(json!(self.stored), json!(self.status));
            Request::merge(path, &json!({"metadata": {"uid": object.uid()}, "status": changes}))
        };
        self.unsure = true;
        let reply: Head = client.read(unchecked(request)).await?;
        self.unsure = false;
        (self.stored, self.version, self.held) = (self.status.clone(), reply.metadata.version(), None);
        Ok(())
    }

    pub async fn add_finalizer(&mut self, client: &Client, object: &Custom<S>) -> Result<(), ApiError> {
        if !self.has_finalizer && !object.finalizers().iter().any(|it| it == names::FINALIZER) {
            let finalizers = [object.finalizers(), &[names::FINALIZER.into()]].concat();
            self.version = set_finalizers(client, object, &finalizers).await?.metadata.version();
            self.has_finalizer = true;
        }
        Ok(())
    }

    /// Returns whether the object turned out to be gone already.
    pub async fn remove_finalizer(&mut self, client: &Client, object: &Custom<S>) -> Result<bool, ApiError> {
        let others: Vec<_> = object.finalizers().iter().filter(|it| *it != names::FINALIZER).cloned().collect();
        match set_finalizers(client, object, &others).await {
            Err(error) if error.says_gone(object.name()) => Ok(true),
            result => result.map(|_| false),
        }
    }

    /// Queues an event, whose message must be redacted already.
    pub fn event(&mut self, reason: Reason, message: &str) {
        if self.events.len() < MOST_EVENTS {
            self.events.push((reason, shorten(message, LONGEST_EVENT)));
        }
    }

    /// Logs the queued events and sends them. One that cannot be sent is dropped.
    pub async fn publish(&mut self, client: &Client, object: &Custom<S>) {
        for (reason, message) in std::mem::take(&mut self.events) {
            let (kind, name) = (S::KIND, object.name());
            super::metrics::note_event(kind, reason);
            let normal = matches!(reason, Reason::Applied | Reason::DriftRepaired | Reason::Recreated | Reason::Pruned);
            if normal {
                tracing::info!(kind, name, %reason, "{message}");
            } else {
                tracing::warn!(kind, name, %reason, "{message}");
            }
            let now = Moment::new(0, Timestamp::now()).time;
            let stem = name[..name.floor_char_boundary(200)].trim_end_matches(['-', '.']);
            let event = json!({
                "metadata": {"name": format!("{stem}.{:x}", Timestamp::now().as_nanosecond())},
                "involvedObject": {"apiVersion": names::API_VERSION, "kind": kind, "name": name, "uid": object.uid()},
                "type": if normal { "Normal" } else { "Warning" },
                "reason": reason.as_str(),
                "message": message,
                "source": {"component": names::FIELD_MANAGER},
                "firstTimestamp": now,
                "lastTimestamp": now,
                "count": 1,
            });
            // The events of a cluster-scoped object have to be in this namespace.
            if let Err(error) = client.call(Request::create("/api/v1/namespaces/default/events".into(), &event)).await {
                tracing::debug!(kind, name, %error, "dropping an event");
            }
        }
    }
}

/// Fails if anyone has changed the list meanwhile, so that nobody else's finalizer is lost.
async fn set_finalizers<S: Spec>(client: &Client, object: &Custom<S>, finalizers: &[String]) -> Result<Head, ApiError> {
    let patch = json!([
        {"op": "test", "path": "/metadata/uid", "value": object.uid()},
        {"op": "test", "path": "/metadata/finalizers", "value": object.metadata.finalizers},
        {"op": "add", "path": "/metadata/finalizers", "value": finalizers},
    ]);
    client.read(unchecked(Request::json_patch(path(object), &patch))).await
}

/// By default the server parses a patch twice, to warn of unknown fields, and nobody would read that warning.
fn unchecked(patch: Request) -> Request {
    patch.by(names::FIELD_MANAGER).with("fieldValidation", "Ignore")
}

/// The merge patch that turns `old` into `new`.
fn difference(old: Value, new: Value) -> Value {
    match (old, new) {
        (Value::Object(mut old), Value::Object(new)) => {
            let changed = new.into_iter().filter_map(|(key, value)| {
                let before = old.remove(&key).unwrap_or_default();
                (before != value).then(|| (key, difference(before, value)))
            });
            let mut patch: serde_json::Map<_, _> = changed.collect();
            patch.extend(old.into_iter().map(|(key, _)| (key, Value::Null)));
            patch.into()
        }
        (_, new) => new,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_patch_names_only_what_changed_and_removes_what_went() {
        let old = json!({"same": [1], "list": [1, 2], "map": {"same": 1, "gone": 2}, "gone": {"a": 1}});
        let new = json!({"same": [1], "list": [1], "map": {"same": 1, "new": 3}});
        assert_eq!(difference(old, new), json!({"list": [1], "map": {"gone": null, "new": 3}, "gone": null}));
    }
}
