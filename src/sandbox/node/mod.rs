//! The simulated nodes, and the volumes and load balancers that would come with them. No container runs.
//!
//! Each kind has a pure function from an object to the next [`Step`]. Each object has a task that takes those steps.

mod container;
mod pod;
#[cfg(test)]
mod tests;
mod volume;

use std::{
    pin::pin,
    sync::Arc,
    time::{Duration, Instant},
};

use futures::StreamExt;
use k8s_openapi::api::{
    core::v1::{Node, PersistentVolume, PersistentVolumeClaim, Pod, Service},
    storage::v1::StorageClass,
};
use kube::{
    Api, Client, ResourceExt,
    api::{ApiResource, DeleteParams, DynamicObject, Patch, Preconditions},
    runtime::watcher,
};
pub use pod::SIMULATE;
use serde_json::{Value, json};
use tokio::sync::Semaphore;
pub use volume::{PROVISIONER, STORAGE_CLASS};

use super::error::Error;
use crate::{
    backoff::Backoff,
    tasks::{ObjectReconciler, PerObject, Waker, watch},
};

/// It does not grow, since a restarted API server would have to wait it out.
const RETRY: Backoff = Backoff { first: Duration::from_secs(1), longest: Duration::from_secs(1) };
const STEPS_AT_ONCE: usize = 16;

#[derive(Debug, PartialEq)]
enum Step {
    /// Merge this into the object's status.
    Report(Value),
    Delete,
    /// Create this PersistentVolume.
    Provision(Value),
}

type Decide = Box<dyn Fn(&Value) -> Option<Step> + Send + Sync>;

struct Simulation {
    client: Client,
    resource: ApiResource,
    decide: Decide,
    turns: Semaphore,
}

struct ObjectTask(Arc<Simulation>);

fn names(count: u16) -> Vec<String> {
    (1..=count).map(|number| format!("node-{number}")).collect()
}

fn now() -> String {
    format!("{:.0}", jiff::Timestamp::now())
}

fn items(list: &Value) -> &[Value] {
    list.as_array().map_or(&[], Vec::as_slice)
}

/// Creates the Nodes and the default StorageClass.
pub async fn register(client: Client, count: u16) -> Result<(), Error> {
    for name in names(count) {
        create(&client, &ApiResource::erase::<Node>(&()), node(&name)).await?;
    }
    Ok(create(&client, &ApiResource::erase::<StorageClass>(&()), volume::class()).await?)
}

/// Runs for ever.
pub async fn simulate(client: Client, count: u16) {
    let nodes = names(count);
    let on_our_nodes = move |pod: &Value| {
        nodes.iter().any(|node| pod["spec"]["nodeName"] == **node).then(|| pod::next(pod, &now())).flatten()
    };
    let kinds: [(ApiResource, &str, Decide); 4] = [
        (ApiResource::erase::<Pod>(&()), "spec.nodeName!=", Box::new(on_our_nodes)),
        (ApiResource::erase::<PersistentVolumeClaim>(&()), "", Box::new(volume::provision)),
        (ApiResource::erase::<PersistentVolume>(&()), "", Box::new(volume::reclaim)),
        (ApiResource::erase::<Service>(&()), "spec.type=LoadBalancer", Box::new(load_balancer)),
    ];
    let loops = kinds.map(|(resource, fields, decide)| {
        Simulation { client: client.clone(), resource, decide, turns: Semaphore::new(STEPS_AT_ONCE) }.run(fields)
    });
    futures::future::join_all(loops).await;
}

impl Simulation {
    async fn run(self, fields: &str) {
        let api = Api::<DynamicObject>::all_with(self.client.clone(), &self.resource);
        let mut events = pin!(watch(api, watcher::Config::default().fields(fields), RETRY));
        let mut tasks = PerObject::<ObjectTask>::new(Arc::new(self));
        while let Some(event) = events.next().await {
            event.into_iter().for_each(|event| tasks.take_in(event, |object| object));
        }
    }

    async fn step(&self, object: &DynamicObject) -> Result<(), kube::Error> {
        let (client, name, meta) = (self.client.clone(), object.name_any(), &object.metadata);
        let api: Api<DynamicObject> = match &meta.namespace {
            Some(namespace) => Api::namespaced_with(client, namespace, &self.resource),
            None => Api::all_with(client, &self.resource),
        };
        match (self.decide)(&json!(object)) {
            None => {}
            Some(Step::Report(status)) => {
                // The version keeps a stale view from overwriting a condition that another has just set.
                let patch = json!({"metadata": {"resourceVersion": meta.resource_version}, "status": status});
                api.patch_status(&name, &Default::default(), &Patch::Merge(patch)).await?;
            }
            Some(Step::Delete) => {
                let same_object = Preconditions { uid: meta.uid.clone(), resource_version: None };
                api.delete(&name, &DeleteParams::default().grace_period(0).preconditions(same_object)).await?;
            }
            Some(Step::Provision(volume)) => {
                create(&self.client, &ApiResource::erase::<PersistentVolume>(&()), volume).await?;
            }
        }
        Ok(())
    }
}

impl ObjectReconciler for ObjectTask {
    type Object = DynamicObject;
    type Shared = Simulation;

    fn new(simulation: Arc<Simulation>) -> Self {
        Self(simulation)
    }

    async fn pass(&mut self, object: &DynamicObject, _: &Waker) -> Option<Instant> {
        let _turn = self.0.turns.acquire().await;
        self.0.step(object).await.err().map(|_| Instant::now() + RETRY.first)
    }
}

async fn create(client: &Client, resource: &ApiResource, object: Value) -> Result<(), kube::Error> {
    let mut object: DynamicObject = serde_json::from_value(object).map_err(kube::Error::SerdeError)?;
    object.types = DynamicObject::new("", resource).types;
    match Api::<DynamicObject>::all_with(client.clone(), resource).create(&Default::default(), &object).await {
        Err(kube::Error::Api(status)) if status.code == 409 => Ok(()),
        outcome => outcome.map(drop),
    }
}

/// It has no address, so the API server has nowhere to dial for logs or `exec`.
fn node(name: &str) -> Value {
    let arch = if cfg!(target_arch = "aarch64") { "arm64" } else { "amd64" };
    let capacity = json!({"cpu": "1000", "memory": "4Ti", "ephemeral-storage": "100Ti", "pods": "10000"});
    json!({
        "metadata": {
            "name": name,
            "labels": {"kubernetes.io/hostname": name, "kubernetes.io/os": "linux", "kubernetes.io/arch": arch},
        },
        "status": {
            "capacity": capacity,
            "allocatable": capacity,
            "conditions": [{
                "type": "Ready", "status": "True", "reason": "Simulated", "message": "this node runs no containers",
                "lastHeartbeatTime": now(), "lastTransitionTime": now(),
            }],
            "nodeInfo": {
                "operatingSystem": "linux", "architecture": arch,
                "kubeletVersion": "v1.34.0-simulated", "containerRuntimeVersion": "simulated://0",
            },
        },
    })
}

/// A Service with a `loadBalancerClass` belongs to another implementation, and stays pending.
fn load_balancer(service: &Value) -> Option<Step> {
    let waiting = service["spec"]["loadBalancerClass"].is_null()
        && items(&service["status"]["loadBalancer"]["ingress"]).is_empty();
    waiting.then(|| Step::Report(json!({"loadBalancer": {"ingress": [{"ip": "127.0.0.1"}]}})))
}
