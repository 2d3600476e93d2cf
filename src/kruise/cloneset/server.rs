//! The requests of a pass: in one namespace, each with a deadline.

use std::time::Duration;

use kube::{
    Client,
    api::{DeleteParams, GetParams, ListParams, Patch, PatchParams, PostParams, Preconditions},
    core::{ListMeta, ObjectMeta, Request, request},
};
use serde::{Deserialize, de::DeserializeOwned};
use serde_json::Value;

/// Not the pallet controller's name, whose fields must stay its own.
const MANAGER: &str = "lumper-cloneset";
const DEADLINE: Duration = Duration::from_secs(60);

#[derive(Clone, Copy)]
pub enum Kind {
    Set,
    Pod,
    Claim,
    Revision,
}

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("{}", .0.message)]
    Refused(Box<kube::core::Status>),
    #[error("the API server did not answer in {DEADLINE:?}")]
    Late,
    #[error(transparent)]
    Unsent(#[from] request::Error),
    #[error(transparent)]
    Other(Box<kube::Error>),
}

impl Error {
    fn status(&self) -> Option<&kube::core::Status> {
        if let Self::Refused(status) = self { Some(status) } else { None }
    }

    pub fn is_gone(&self) -> bool {
        self.status().is_some_and(|status| status.code == 404)
    }

    /// The object changed or went after it was read, which is no failure: the next pass sees it.
    pub fn is_stale(&self) -> bool {
        self.is_gone() || self.status().is_some_and(|status| status.reason == "Conflict")
    }

    pub fn is_name_taken(&self) -> bool {
        self.status().is_some_and(|status| status.reason == "AlreadyExists")
    }

    pub fn is_invalid(&self) -> bool {
        self.status().is_some_and(|status| matches!(status.code, 400 | 422))
    }

    pub fn is_over_quota(&self) -> bool {
        self.status().is_some_and(|status| status.code == 403 && status.message.contains("exceeded quota"))
    }
}

#[derive(Deserialize)]
pub struct List<T> {
    pub metadata: ListMeta,
    pub items: Vec<T>,
}

/// Any object, of which only the metadata is read.
#[derive(Deserialize)]
pub struct Object {
    #[serde(default)]
    pub metadata: ObjectMeta,
}

pub struct Server {
    pub client: Client,
    pub namespace: String,
}

impl Server {
    fn at(&self, kind: Kind) -> Request {
        let (group, plural) = match kind {
            Kind::Set => ("apis/apps.kruise.io/v1alpha1", "clonesets"),
            Kind::Pod => ("api/v1", "pods"),
            Kind::Claim => ("api/v1", "persistentvolumeclaims"),
            Kind::Revision => ("apis/apps/v1", "controllerrevisions"),
        };
        Request::new(format!("/{group}/namespaces/{}/{plural}", self.namespace))
    }

    async fn send<T: DeserializeOwned>(&self, request: http::Request<Vec<u8>>) -> Result<T, Error> {
        tokio::time::timeout(DEADLINE, self.client.request(request)).await.or(Err(Error::Late))?.map_err(|error| {
            match error {
                kube::Error::Api(status) => Error::Refused(status),
                other => Error::Other(other.into()),
            }
        })
    }

    async fn write(&self, request: http::Request<Vec<u8>>) -> Result<ObjectMeta, Error> {
        self.send(request).await.map(|object: Object| object.metadata)
    }

    pub async fn get(&self, kind: Kind, name: &str) -> Result<Value, Error> {
        self.send(self.at(kind).get(name, &GetParams::default())?).await
    }

    /// The objects that have this label, as they are now.
    pub async fn list<T: DeserializeOwned>(&self, kind: Kind, label: &str) -> Result<List<T>, Error> {
        self.send(self.at(kind).list(&ListParams::default().labels(label))?).await
    }

    pub async fn create(&self, kind: Kind, object: &Value) -> Result<ObjectMeta, Error> {
        self.write(self.at(kind).create(&post(false), object.to_string().into())?).await
    }

    pub async fn dry_run(&self, kind: Kind, object: &Value) -> Result<ObjectMeta, Error> {
        self.write(self.at(kind).create(&post(true), object.to_string().into())?).await
    }

    pub async fn patch(&self, kind: Kind, name: &str, patch: &Value) -> Result<ObjectMeta, Error> {
        // A custom resource takes no strategic merge.
        let patch = if matches!(kind, Kind::Set) { Patch::Merge(patch) } else { Patch::Strategic(patch) };
        self.write(self.at(kind).patch(name, &PatchParams::apply(MANAGER), &patch)?).await
    }

    pub async fn patch_pod_status(&self, name: &str, patch: &Value) -> Result<ObjectMeta, Error> {
        let (params, patch) = (PatchParams::apply(MANAGER), Patch::Strategic(patch));
        self.write(self.at(Kind::Pod).patch_subresource("status", name, &params, &patch)?).await
    }

    pub async fn replace_set_status(&self, name: &str, set: &Value) -> Result<ObjectMeta, Error> {
        self.write(self.at(Kind::Set).replace_subresource("status", name, &post(false), set.to_string().into())?).await
    }

    pub async fn delete(&self, kind: Kind, name: &str, uid: &str, version: Option<&str>) -> Result<ObjectMeta, Error> {
        let preconditions = Preconditions { uid: Some(uid.into()), resource_version: version.map(String::from) };
        self.write(self.at(kind).delete(name, &DeleteParams::background().preconditions(preconditions))?).await
    }
}

fn post(dry_run: bool) -> PostParams {
    PostParams { dry_run, field_manager: Some(MANAGER.into()) }
}
