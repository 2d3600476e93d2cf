//! Whether the controllers may run: two managers of one kind would undo each other's work.

use jiff::{SignedDuration, Timestamp};
use k8s_openapi::api::{
    admissionregistration::v1::{MutatingWebhookConfiguration, ValidatingWebhookConfiguration},
    apps::v1::Deployment,
    coordination::v1::Lease,
};
use kube::{Api, Client, Resource, ResourceExt, api::ListParams};
use serde::de::DeserializeOwned;

use super::Served;

/// How long after its last renewal a lease still counts, which allows for clocks that differ.
const LEASE_GRACE: SignedDuration = SignedDuration::from_secs(60);

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error(
        "cannot serve {kind}: OpenKruise's own manager runs in this cluster ({evidence})\n  \
         help: drop --serve, since OpenKruise serves its kinds already; or uninstall OpenKruise first"
    )]
    ManagerRuns { kind: Served, evidence: String },
    #[error(
        "cannot serve {kind}: the cluster has no CustomResourceDefinition for it at apps.kruise.io/v1alpha1\n  \
         help: run `lumper install --serve {kind}`, or `kubectl apply --server-side -f crds/kruise/`"
    )]
    NotInstalled { kind: Served },
    #[error(
        "cannot tell whether OpenKruise is installed: {0}\n  \
         help: check that the API server answers, and that this account may list deployments, leases and webhook \
         configurations"
    )]
    Look(#[from] kube::Error),
}

/// Refuses where OpenKruise's own manager runs, or a kind's definition is missing. With no kinds it asks nothing.
pub async fn check(client: &Client, kinds: &[Served]) -> Result<(), Error> {
    let Some(&first) = kinds.first() else { return Ok(()) };
    if let Some(evidence) = manager(client).await? {
        return Err(Error::ManagerRuns { kind: first, evidence });
    }
    let installed = match client.list_api_group_resources(&first.resource().api_version).await {
        Ok(list) => list.resources,
        Err(kube::Error::Api(status)) if status.code == 404 => Vec::new(),
        Err(error) => return Err(error.into()),
    };
    let missing = kinds.iter().find(|kind| !installed.iter().any(|it| it.name == kind.resource().plural));
    missing.map_or(Ok(()), |&kind| Err(Error::NotInstalled { kind }))
}

/// A sign of the manager, in any namespace. The lease finds one that was renamed or runs outside the cluster.
async fn manager(client: &Client) -> kube::Result<Option<String>> {
    let runs = |deployment: &Deployment| deployment.spec.as_ref().is_some_and(|spec| spec.replicas != Some(0));
    let held = |lease: &Lease| {
        let renewed = lease.spec.as_ref().and_then(|spec| spec.renew_time.as_ref());
        renewed.is_some_and(|time| Timestamp::now().duration_since(time.0) < LEASE_GRACE)
    };
    let signs = futures::try_join!(
        find(client, "kruise-controller-manager", runs),
        find(client, "kruise-manager", held),
        find::<MutatingWebhookConfiguration>(client, "kruise-mutating-webhook-configuration", |_| true),
        find::<ValidatingWebhookConfiguration>(client, "kruise-validating-webhook-configuration", |_| true),
    )?;
    Ok(signs.0.or(signs.1).or(signs.2).or(signs.3))
}

async fn find<K>(client: &Client, name: &str, counts: impl Fn(&K) -> bool) -> kube::Result<Option<String>>
where
    K: Resource<DynamicType = ()> + Clone + DeserializeOwned + std::fmt::Debug,
{
    let named = ListParams::default().fields(&format!("metadata.name={name}"));
    let found = Api::<K>::all(client.clone()).list(&named).await?.items.into_iter().find(counts);
    Ok(found.map(|object| match object.namespace() {
        Some(namespace) => format!("{} {namespace}/{name}", K::kind(&())),
        None => format!("{} {name}", K::kind(&())),
    }))
}
