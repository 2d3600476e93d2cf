//! Finding an object for certain, deleting it, and letting go of it.

use serde_json::{Value, json};

use super::{ApiError, Cluster, Head, Metadata, Request, Shape};
use crate::api::{ObjectId, names};

/// An object that exists, and where.
#[derive(Clone, Debug)]
pub struct Found {
    pub path: String,
    pub metadata: Metadata,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, serde::Serialize)]
pub enum Propagation {
    Background,
    Orphan,
}

impl Cluster {
    /// `None` only on evidence: a NotFound that names the object, or a kind that nothing defines.
    pub async fn look_up(&self, id: &ObjectId, version: &str) -> Result<Option<Found>, ApiError> {
        let kind = id.group_kind();
        for _ in 0..2 {
            let Some(resource) = self.discovery.near(&kind, version).await? else { break };
            // Its CRD was replaced by one of the other scope, so an object of that name is another object.
            if resource.namespaced != id.namespace().is_some() {
                return Ok(None);
            }
            let path = resource.path(id);
            match self.client.find(Request::get(path.clone()).shape(Shape::Metadata), id.name()).await {
                Err(error) if error.is_unserved() => self.discovery.forget(&kind.group),
                found => return Ok(found?.map(|Head { metadata }| Found { path, metadata })),
            }
        }
        if self.discovery.is_undefined(&kind).await? { Ok(None) } else { Err(ApiError::NotServed(kind.to_string())) }
    }

    /// Deletes the object only if it is still exactly as it was judged. Returns whether it is known to be gone.
    pub async fn delete(&self, path: String, judged: &Metadata, propagation: Propagation) -> Result<bool, ApiError> {
        let preconditions = json!({"uid": judged.uid, "resourceVersion": judged.resource_version});
        let options = json!({"preconditions": preconditions, "propagationPolicy": propagation});
        let reply: Option<Head> = self.client.find(Request::delete(path, &options), &judged.name).await?;
        Ok(reply.is_none_or(|reply| !reply.metadata.is_terminating()))
    }

    /// Changes or removes the owner label alone. An apply could not: it would remove every field that it left out.
    pub async fn relabel(&self, found: &Found, owner: Option<&str>) -> Result<(), ApiError> {
        let Metadata { name, resource_version, .. } = &found.metadata;
        let label = owner.map(names::label_value);
        let patch = json!({"metadata": {"resourceVersion": resource_version, "labels": {names::OWNER_LABEL: label}}});
        self.client.find::<Head>(Request::merge(found.path.clone(), &patch), name).await.map(drop)
    }

    /// Takes back what one of several pallets applied to a Namespace.
    pub async fn withdraw(&self, namespace: &Found, manager: &str) -> Result<(), ApiError> {
        let Metadata { name, uid, managed_fields, .. } = &namespace.metadata;
        if managed_fields.iter().any(|it| it.manager == manager) {
            let nothing = json!({"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": name, "uid": uid}});
            self.client.call(Request::apply(namespace.path.clone(), manager, &nothing)).await?;
        }
        Ok(())
    }

    /// Creates a Namespace that no pallet owns, unless it exists.
    pub async fn ensure_namespace(&self, name: &str) -> Result<(), ApiError> {
        if self.look_up(&ObjectId::of_namespace(name), "v1").await?.is_some() {
            return Ok(());
        }
        let body: Value = json!({"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": name}});
        match self.client.call(Request::create("/api/v1/namespaces".into(), &body)).await {
            Err(error) if error.code() != Some(409) => Err(error),
            _ => Ok(()),
        }
    }
}
