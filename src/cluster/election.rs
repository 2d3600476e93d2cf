//! Leader election on a Lease.
//!
//! Every write names the resourceVersion that it saw, so of two candidates one wins. No timestamp in the Lease is
//! believed: it has expired when this process has watched it stay unchanged for its whole duration. The leader's
//! [`Fence`] closes a third of the duration sooner than that, which is the time left for writes that are under way.

use std::time::{Duration, Instant};

use jiff::Timestamp;
use serde_json::{Value, json};

use super::{Client, Fence, Request, Shape, escape};
use crate::{
    api::{Digest, names},
    plan::Role,
    server::ApiError,
};

/// The Lease of a controller that serves every object.
pub const LEASE: &str = "lumper";
const LONGEST_PAUSE: Duration = Duration::from_secs(1);
const TIME_TO_RESIGN: Duration = Duration::from_secs(5);

#[derive(Debug, thiserror::Error)]
#[error("this controller no longer leads: the Lease {0}")]
pub struct Deposed(String);

pub struct Election {
    /// Not the client that `fence` guards, or a lapsed Lease could never be renewed.
    client: Client,
    fence: Fence,
    collection: String,
    name: String,
    identity: String,
    duration: Duration,
    role: Role,
}

/// The Lease of a controller that serves only the objects with this label, or all.
pub fn lease_name(scope: Option<(&str, &str)>) -> String {
    let suffix = scope.map(|(key, value)| format!("-{}", Digest::of(format!("{key}={value}").as_bytes()).short()));
    format!("{LEASE}{}", suffix.unwrap_or_default())
}

fn holder(lease: &Value) -> &str {
    lease["spec"]["holderIdentity"].as_str().unwrap_or_default()
}

/// Whether a Lease that has been seen unchanged for this long may be taken. Its holder's duration counts, not ours.
fn is_free(lease: &Value, unchanged: Duration, our_duration: Duration, role: Role) -> bool {
    let duration = lease["spec"]["leaseDurationSeconds"].as_u64().map_or(our_duration, Duration::from_secs);
    match role {
        Role::Regular => holder(lease).is_empty() || unchanged >= duration,
        // Every other controller has its chance first, also one that starts with its node.
        Role::Reserve => unchanged >= duration * 2,
    }
}

impl Election {
    /// Closes the fence until the election is won. Controllers with different scopes have different Leases.
    pub fn new(
        client: Client,
        fence: Fence,
        namespace: &str,
        scope: Option<&(String, String)>,
        duration: Duration,
    ) -> Self {
        fence.allow_until(Instant::now());
        let host = std::env::var("HOSTNAME").unwrap_or_else(|_| "lumper".into());
        Self {
            client,
            fence,
            collection: format!("/apis/coordination.k8s.io/v1/namespaces/{}/leases", escape(namespace)),
            name: lease_name(scope.map(|(key, value)| (key.as_str(), value.as_str()))),
            identity: format!("{host}_{:016x}", fastrand::u64(..)),
            duration: Duration::from_secs(duration.as_secs()),
            role: Role::Regular,
        }
    }

    pub fn in_role(self, role: Role) -> Self {
        Self { role, ..self }
    }

    /// Finds out by a dry run whether this account could take the Lease.
    pub async fn dry_run(&self) -> Result<(), ApiError> {
        let lease = self.read().await?;
        match self.client.call(self.claiming(lease).dry_run()).await {
            Err(error) if error.code() != Some(409) => Err(error),
            _ => Ok(()),
        }
    }

    /// Returns the Lease once it is ours.
    pub async fn win(&self) -> Value {
        let mut seen: Option<(Value, Instant)> = None;
        let mut complained = false;
        loop {
            match self.campaign(&mut seen).await {
                Ok(Some(lease)) => {
                    tracing::info!(lease = self.name, identity = self.identity, "leading");
                    return lease;
                }
                Err(error) if error.code() != Some(409) => {
                    if !std::mem::replace(&mut complained, true) {
                        tracing::warn!(lease = self.name, %error, "cannot take part in the election");
                    }
                }
                _ => complained = false,
            }
            tokio::time::sleep(self.pause()).await;
        }
    }

    async fn campaign(&self, seen: &mut Option<(Value, Instant)>) -> Result<Option<Value>, ApiError> {
        let Some(lease) = self.read().await? else {
            // A leader learns only at its next renewal that the Lease was deleted, so its term has to run out first.
            let free =
                seen.as_ref().is_none_or(|(last, since)| is_free(last, since.elapsed(), self.duration, self.role));
            return if free { self.claim(None).await.map(Some) } else { Ok(None) };
        };
        if seen.as_ref().is_none_or(|(last, _)| holder(last) != holder(&lease)) && !holder(&lease).is_empty() {
            tracing::info!(lease = self.name, leader = holder(&lease), "standing by");
        }
        seen.take_if(|(last, _)| *last != lease);
        let unchanged = seen.get_or_insert_with(|| (lease.clone(), Instant::now())).1.elapsed();
        // It is ours already if the reply to our claim was lost.
        if holder(&lease) == self.identity || is_free(&lease, unchanged, self.duration, self.role) {
            return self.claim(Some(lease)).await.map(Some);
        }
        Ok(None)
    }

    /// Renews the Lease until it is seen to be another's. An API server that is away only closes the fence: if the
    /// Lease still names this process afterwards, nobody else has led meanwhile.
    pub async fn hold(&self, lease: Value) -> Deposed {
        let mut known = Some(lease);
        loop {
            let renewed = known.is_some();
            tokio::time::sleep(if renewed { self.duration / 4 } else { self.pause() }).await;
            let lease = match known.take().filter(|_| self.fence.is_open()) {
                Some(lease) => lease,
                None => match self.read().await {
                    Ok(Some(lease)) if holder(&lease) == self.identity => lease,
                    Ok(lease) => return self.deposed(lease.as_ref()),
                    Err(_) => continue,
                },
            };
            match self.claim(Some(lease)).await {
                Ok(lease) => known = Some(lease),
                Err(error) if renewed => tracing::warn!(lease = self.name, %error, "cannot renew the Lease"),
                Err(_) => {}
            }
        }
    }

    fn deposed(&self, lease: Option<&Value>) -> Deposed {
        self.fence.allow_until(Instant::now());
        Deposed(match lease.map(holder) {
            None => format!("{} was deleted", self.name),
            Some("") => format!("{} has been another's meanwhile", self.name),
            Some(other) => format!("{} is held by {other}", self.name),
        })
    }

    /// Stops writing, and frees the Lease if it is ours, so that a standby need not wait for it to expire.
    pub async fn resign(&self) {
        self.fence.allow_until(Instant::now());
        let release = async {
            while let Some(mut lease) = self.read().await?.filter(|lease| holder(lease) == self.identity) {
                lease["spec"]["holderIdentity"] = "".into();
                match self.client.call(Request::replace(self.path(), &lease)).await {
                    // A renewal was still under way.
                    Err(error) if error.is_conflict() => {}
                    result => return result.map(drop),
                }
            }
            Ok::<_, ApiError>(())
        };
        if !matches!(tokio::time::timeout(TIME_TO_RESIGN, release).await, Ok(Ok(()))) {
            tracing::warn!(lease = self.name, "cannot release the Lease, so it is left to expire");
        }
    }

    async fn claim(&self, lease: Option<Value>) -> Result<Value, ApiError> {
        // From before the request, since a standby's count cannot start any sooner.
        let sent = Instant::now();
        let lease = self.in_time(self.client.read(self.claiming(lease))).await?;
        self.fence.allow_until(sent + self.duration * 2 / 3);
        Ok(lease)
    }

    fn claiming(&self, before: Option<Value>) -> Request {
        let (label, value) = names::OWN_PART;
        let exists = before.is_some();
        let mut lease = before.unwrap_or_else(|| json!({"metadata": {"name": self.name, "labels": {label: value}}}));
        let now = json!(format!("{:.6}", Timestamp::now()));
        if holder(&lease) != self.identity {
            let transitions = lease["spec"]["leaseTransitions"].as_u64().map_or(0, |count| count + 1);
            lease["spec"] =
                json!({"holderIdentity": self.identity, "acquireTime": now, "leaseTransitions": transitions});
        }
        lease["spec"]["renewTime"] = now;
        lease["spec"]["leaseDurationSeconds"] = self.duration.as_secs().into();
        let request = if exists {
            Request::replace(self.path(), &lease)
        } else {
            Request::create(self.collection.clone(), &lease)
        };
        request.by(names::FIELD_MANAGER).shape(Shape::Whole)
    }

    async fn read(&self) -> Result<Option<Value>, ApiError> {
        self.in_time(self.client.find(Request::get(self.path()), &self.name)).await
    }

    /// One request that hangs must leave time for another before the fence closes.
    async fn in_time<T>(&self, request: impl Future<Output = Result<T, ApiError>>) -> Result<T, ApiError> {
        self.client.within(self.duration / 3, request).await
    }

    fn pause(&self) -> Duration {
        (self.duration / 10).min(LONGEST_PAUSE)
    }

    fn path(&self) -> String {
        format!("{}/{}", self.collection, self.name)
    }
}
