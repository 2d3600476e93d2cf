//! Questions about health that an object cannot answer by itself.

use serde_json::Value;

use super::{Cluster, Request, escape};
use crate::{
    api::ObjectId,
    health::{self, Pods, Trouble},
    kinds,
    server::ApiError,
};

impl Cluster {
    pub async fn fetch(&self, id: &ObjectId, version: &str) -> Result<Option<Value>, ApiError> {
        let Some(resource) = self.discovery.near(&id.group_kind(), version).await? else { return Ok(None) };
        self.client.find(Request::get(resource.path(id)), id.name()).await
    }

    /// Whether a pending PersistentVolumeClaim is only waiting for a pod to use it.
    pub async fn waits_for_consumer(&self, claim: &ObjectId) -> Result<bool, ApiError> {
        let Some(claim) = self.fetch(claim, "v1").await? else { return Ok(false) };
        let Some(name) = claim["spec"]["storageClassName"].as_str().filter(|name| !name.is_empty()) else {
            return Ok(false);
        };
        let class = self.fetch(&ObjectId::new("", name, "storage.k8s.io", "StorageClass"), "v1").await?;
        Ok(class.is_some_and(|class| health::waits_for_consumer(&claim, &class)))
    }

    /// What is wrong with the pods of a workload.
    pub async fn troubles(&self, id: &ObjectId, version: &str) -> Result<Vec<Trouble>, ApiError> {
        let (Some(namespace), Some(object)) = (id.namespace(), self.fetch(id, version).await?) else {
            return Ok(Vec::new());
        };
        let pods = kinds::of(id.pair()).pods;
        if pods == Pods::Itself {
            return Ok(health::pod_trouble(&object).into_iter().collect());
        }
        let Some(selector) = pods.selector(&object) else { return Ok(Vec::new()) };
        let request = Request::get(format!("/api/v1/namespaces/{}/pods", escape(namespace)));
        let mut pages = super::list::Pages::new(&self.client, request.with("labelSelector", &selector));
        let mut troubles = Vec::new();
        while let Some(pods) = pages.next::<Value>().await? {
            let staying = pods.iter().filter(|pod| pod["metadata"]["deletionTimestamp"].is_null());
            troubles.extend(staying.filter_map(health::pod_trouble));
        }
        Ok(troubles)
    }
}
