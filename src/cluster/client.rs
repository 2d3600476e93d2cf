//! Requests to the API server, as bytes: bounded in number, each with a deadline, and never logged.

use std::{
    sync::Arc,
    time::{Duration, Instant, SystemTime},
};

use bytes::Bytes;
use http::{Method, Response, header};
use http_body_util::BodyExt;
use kube::{client::Body, core::Status};
use parking_lot::Mutex;
use serde::{Serialize, de::DeserializeOwned};
use tokio::sync::Semaphore;

use crate::plan::Refusal;

/// Requests under way at once in the whole process. One pallet takes half at most, so a slow one leaves room.
const SLOTS: usize = 32;
pub const SLOTS_PER_PALLET: usize = SLOTS / 2;
/// Longer than the thirty seconds that a webhook may take.
const DEADLINE: Duration = Duration::from_secs(45);
const TRIES_WHEN_THROTTLED: u32 = 4;

#[derive(Clone, Debug, thiserror::Error)]
pub enum ApiError {
    #[error("{}", .0.message)]
    Refused(Box<Refusal>),
    #[error("the API server gave no answer: {0}")]
    Unreachable(String),
    #[error("the cluster does not serve {0}; install its CRD first, or correct the apiVersion")]
    NotServed(String),
}

impl ApiError {
    pub fn refusal(&self) -> Option<&Refusal> {
        match self {
            Self::Refused(refusal) => Some(refusal),
            Self::Unreachable(_) | Self::NotServed(_) => None,
        }
    }

    pub fn code(&self) -> Option<u16> {
        self.refusal().map(|refusal| refusal.code)
    }

    /// A NotFound that names the object. A version that is not served answers 404 too, for objects that exist.
    pub fn says_gone(&self, name: &str) -> bool {
        self.refusal().is_some_and(|refusal| refusal.code == 404 && refusal.name == name)
    }

    /// A 404 for the path, rather than for an object.
    pub fn is_unserved(&self) -> bool {
        self.refusal().is_some_and(|refusal| refusal.code == 404 && refusal.name.is_empty())
    }

    pub fn is_conflict(&self) -> bool {
        self.refusal().is_some_and(|refusal| refusal.code == 409 && refusal.reason == "Conflict")
    }

    /// Trouble with the server, which says nothing about the request.
    pub fn is_transient(&self) -> bool {
        matches!(self, Self::Unreachable(_)) || matches!(self.code(), Some(401 | 429 | 502..=504)) || self.is_conflict()
    }

    pub(super) fn broken(error: &(dyn std::error::Error + 'static)) -> Self {
        let root = std::iter::successors(Some(error), |error| error.source()).last().unwrap_or(error);
        Self::Unreachable(root.to_string())
    }

    pub fn from_body(code: u16, body: &[u8]) -> Self {
        let status: Status = serde_json::from_slice(body).unwrap_or_default();
        let (name, causes) = status.details.map(|details| (details.name, details.causes)).unwrap_or_default();
        let message =
            if status.message.is_empty() { format!("the API server answered {code}") } else { status.message };
        let causes = causes.into_iter().map(|cause| (cause.field, cause.message)).collect();
        let code = if status.code == 0 { code } else { status.code };
        Self::Refused(Box::new(Refusal { code, reason: status.reason, message, name, causes }))
    }
}

/// Reads a reply. The error leaves out serde's own words, which can quote a Secret.
pub fn decode<T: DeserializeOwned>(body: &[u8]) -> Result<T, ApiError> {
    serde_json::from_slice(body)
        .map_err(|error| ApiError::Unreachable(format!("its reply cannot be read at byte {}", error.column())))
}

/// How much of an object the server is to send back.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Shape {
    Whole,
    Metadata,
    MetadataList,
}

#[derive(Clone, Debug)]
pub struct Request {
    method: Method,
    path: String,
    content_type: &'static str,
    body: Bytes,
    shape: Shape,
}

impl Request {
    fn new(method: Method, path: String, content_type: &'static str, body: &impl Serialize) -> Self {
        let body = serde_json::to_vec(body).expect("request bodies have string keys only").into();
        Self { method, path, content_type, body, shape: Shape::Metadata }
    }

    pub fn get(path: String) -> Self {
        Self { method: Method::GET, path, content_type: "application/json", body: Bytes::new(), shape: Shape::Whole }
    }

    /// A server-side apply that forces conflicts.
    pub fn apply(path: String, manager: &str, body: &impl Serialize) -> Self {
        let request = Self::new(Method::PATCH, path, "application/apply-patch+yaml", body);
        request.by(manager).with("force", "true").with("fieldValidation", "Strict")
    }

    pub fn merge(path: String, patch: &impl Serialize) -> Self {
        Self::new(Method::PATCH, path, "application/merge-patch+json", patch)
    }

    pub fn json_patch(path: String, patch: &impl Serialize) -> Self {
        Self::new(Method::PATCH, path, "application/json-patch+json", patch)
    }

    pub fn create(path: String, body: &impl Serialize) -> Self {
        Self::new(Method::POST, path, "application/json", body)
    }

    pub fn replace(path: String, body: &impl Serialize) -> Self {
        Self::new(Method::PUT, path, "application/json", body)
    }

    pub fn delete(path: String, options: &impl Serialize) -> Self {
        Self::new(Method::DELETE, path, "application/json", options).shape(Shape::Whole)
    }

    /// Adds a query parameter, unless its value is empty.
    pub fn with(mut self, key: &str, value: &str) -> Self {
        if !value.is_empty() {
            let joint = if self.path.contains('?') { '&' } else { '?' };
            self.path = format!("{}{joint}{key}={}", self.path, super::escape(value));
        }
        self
    }

    pub fn by(self, manager: &str) -> Self {
        self.with("fieldManager", manager)
    }

    pub fn dry_run(self) -> Self {
        self.with("dryRun", "All")
    }

    pub fn shape(self, shape: Shape) -> Self {
        Self { shape, ..self }
    }

    pub(super) fn is_for_whole(&self, collection: &str) -> bool {
        self.shape == Shape::Whole && self.path.starts_with(collection)
    }
}

/// The time until which this process may write. It is open until someone sets a limit, as the leader election does.
#[derive(Clone, Default)]
pub struct Fence(Arc<Mutex<Option<(Instant, SystemTime)>>>);

impl Fence {
    /// The limit is kept by the wall clock too, since the monotonic one stands still while the machine sleeps.
    pub fn allow_until(&self, limit: Instant) {
        *self.0.lock() = Some((limit, SystemTime::now() + limit.saturating_duration_since(Instant::now())));
    }

    pub fn is_open(&self) -> bool {
        self.0.lock().is_none_or(|(limit, by_wall)| Instant::now() < limit && SystemTime::now() < by_wall)
    }

    fn around(&self, inner: kube::Client) -> kube::Client {
        let (fence, namespace) = (self.clone(), inner.default_namespace().to_owned());
        let service = tower::service_fn(move |request: http::Request<Body>| {
            let (fence, inner) = (fence.clone(), inner.clone());
            async move {
                if request.method() != Method::GET && !fence.is_open() {
                    return Err(tower::BoxError::from("this controller no longer leads"));
                }
                let method = request.method().clone();
                let reply = inner.send(request).await;
                super::tally::note(&method, reply.as_ref().ok().map(Response::status));
                Ok(reply?)
            }
        });
        kube::Client::new(service, namespace)
    }
}

#[derive(Clone)]
pub struct Client {
    kube: kube::Client,
    slots: Arc<Semaphore>,
    fence: Fence,
    /// The user that writes are made as.
    writer: Option<Arc<str>>,
}

impl Client {
    pub fn new(mut config: kube::Config, user_agent: &str) -> Result<Self, ApiError> {
        // kube's own retries go on for minutes, holding a slot.
        config.default_retry = false;
        config.headers.push((header::USER_AGENT, user_agent.try_into().map_err(|error| ApiError::broken(&error))?));
        let kube = kube::Client::try_from(config).map_err(|error| ApiError::broken(&error))?;
        let fence = Fence::default();
        Ok(Self { kube: fence.around(kube), slots: Arc::new(Semaphore::new(SLOTS)), fence, writer: None })
    }

    /// The underlying client, which heeds the fence, but has neither slots nor deadlines.
    pub fn kube(&self) -> &kube::Client {
        &self.kube
    }

    pub fn fence(&self) -> &Fence {
        &self.fence
    }

    /// The same client, impersonating this user, or nobody, for every write and dry run.
    pub fn writing_as(&self, user: Option<Arc<str>>) -> Self {
        Self { writer: user, ..self.clone() }
    }

    pub async fn call(&self, request: Request) -> Result<Bytes, ApiError> {
        let mut tries = 1;
        loop {
            let slot = self.slots.acquire().await;
            let exchange = async { read(self.open(&request).await?).await };
            let result = tokio::time::timeout(DEADLINE, exchange).await;
            drop(slot);
            match result.map_err(|_| ApiError::Unreachable(format!("{}s went by", DEADLINE.as_secs())))? {
                Err(error) if error.code() == Some(429) && tries < TRIES_WHEN_THROTTLED => {
                    tokio::time::sleep(Duration::from_millis(250 << tries)).await;
                    tries += 1;
                }
                result => return result,
            }
        }
    }

    pub async fn read<T: DeserializeOwned>(&self, request: Request) -> Result<T, ApiError> {
        decode(&self.call(request).await?)
    }

    /// `None` when the server says that the object of this name is not there.
    pub async fn find<T: DeserializeOwned>(&self, request: Request, name: &str) -> Result<Option<T>, ApiError> {
        match self.read(request).await {
            Err(error) if error.says_gone(name) => Ok(None),
            result => result.map(Some),
        }
    }

    /// Sends a request and returns the body of a successful reply unread.
    pub(super) async fn open(&self, request: &Request) -> Result<Body, ApiError> {
        let accept = match request.shape {
            Shape::Whole => "application/json",
            Shape::Metadata => "application/json;as=PartialObjectMetadata;g=meta.k8s.io;v=v1,application/json",
            Shape::MetadataList => "application/json;as=PartialObjectMetadataList;g=meta.k8s.io;v=v1,application/json",
        };
        let mut builder = http::Request::builder().method(&request.method).uri(&request.path);
        builder = builder.header(header::ACCEPT, accept);
        if request.method != Method::GET {
            builder = builder.header(header::CONTENT_TYPE, request.content_type);
            if let Some(user) = &self.writer {
                builder = builder.header("Impersonate-User", &**user);
            }
        }
        let request = builder.body(Body::from(request.body.clone())).map_err(|error| ApiError::broken(&error))?;
        let reply: Response<Body> = self.kube.send(request).await.map_err(|error| ApiError::broken(&error))?;
        let (head, body) = reply.into_parts();
        if head.status.is_success() {
            Ok(body)
        } else {
            Err(ApiError::from_body(head.status.as_u16(), &read(body).await?))
        }
    }
}

async fn read(body: Body) -> Result<Bytes, ApiError> {
    Ok(body.collect().await.map_err(|error| ApiError::broken(&error))?.to_bytes())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_fence_closes_when_either_clock_passes_its_limit() {
        let (fence, hour) = (Fence::default(), Duration::from_secs(3600));
        fence.allow_until(Instant::now() + hour);
        assert!(fence.is_open());
        // After the machine has slept, and after its wall clock has been set back.
        for limits in [(Instant::now() + hour, SystemTime::now() - hour), (Instant::now(), SystemTime::now() + hour)] {
            *fence.0.lock() = Some(limits);
            assert!(!fence.is_open());
        }
    }
}
