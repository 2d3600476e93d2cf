//! `lumper install`: puts the controller in a cluster, or upgrades it.

use std::{process::ExitCode, time::Duration};

use serde_json::Value;

use super::{
    Failure, Outcome,
    connect::Connection,
    follow::Patience,
    output,
    parts::{self, Fitting},
    steps::Steps,
};
use crate::{
    api::{ObjectId, names},
    cluster::{Cluster, Request, Shape, list},
    health::Health,
    kinds, kruise,
    plan::shorten,
    server::{ApiError, Head},
};

const PAUSE: Duration = Duration::from_millis(500);

#[derive(clap::Args)]
pub struct Args {
    /// Print the manifests, and touch no cluster
    #[arg(long)]
    export: bool,
    #[command(flatten)]
    fitting: Fitting,
    #[command(flatten)]
    patience: Patience,
    #[command(flatten)]
    connection: Connection,
}

pub async fn run(mut args: Args) -> Outcome {
    let (definitions, mut objects) = (parts::definitions(&args.fitting.serve), args.fitting.objects()?);
    if args.export {
        for object in definitions.iter().chain(&objects) {
            output::print(format_args!("---\n{}", output::yaml(object)))?;
        }
        return Ok(ExitCode::SUCCESS);
    }
    let cluster = args.connection.cluster().await?;
    match kruise::check(cluster.client.kube(), &args.fitting.serve).await {
        Ok(()) | Err(kruise::Error::NotInstalled { .. }) => {}
        Err(error) => return Err(error.into()),
    }
    // Under another provider, every pallet would prune this one's objects.
    if args.fitting.provider.is_none() {
        args.fitting.provider = parts::installed_provider(&cluster).await?;
        objects = args.fitting.objects()?;
    }
    warn(&cluster, &args.fitting).await?;
    cluster.define(&ours(&cluster, definitions).await?).await?;
    for object in &objects {
        let (id, version) = parts::identify(object);
        let resource = cluster.discovery.at(&id.group_kind(), version).await?;
        let path = resource.ok_or_else(|| ApiError::NotServed(id.group_kind().to_string()))?.path(&id);
        // Under the controller's own field manager, so that a pallet can take the installation over field for field.
        let applied = cluster.client.call(Request::apply(path, names::FIELD_MANAGER, object)).await;
        applied.map_err(|error| format!("{id}: {error}"))?;
        output::note(format_args!("applied {id}"));
    }
    if !args.patience.no_wait {
        await_rollout(&cluster, args.patience.timeout).await?;
        output::print(format_args!("Lumper is running in {}", cluster.home))?;
    }
    Ok(ExitCode::SUCCESS)
}

/// An OpenKruise CRD that somebody else installed may have fields that ours lacks, and objects that use them.
async fn ours(cluster: &Cluster, definitions: Vec<Value>) -> Result<Vec<Value>, ApiError> {
    let ((label, value), mut ours) = (names::OWN_PART, Vec::new());
    for definition in definitions {
        let (id, version) = parts::identify(&definition);
        let is_foreign = cluster.look_up(&id, version).await?.is_some_and(|it| it.metadata.labels[label] != value);
        if is_foreign && definition["spec"]["group"] != names::GROUP {
            output::note(format_args!("left {id} as it is, since `lumper install` did not put it there"));
        } else {
            ours.push(definition);
        }
    }
    Ok(ours)
}

async fn warn(cluster: &Cluster, fitting: &Fitting) -> Result<(), ApiError> {
    let running = cluster.look_up(&parts::deployment(&cluster.home), "v1").await?;
    if let Some(pallet) = running.as_ref().and_then(|found| found.metadata.owner_label()) {
        output::note(format_args!(
            "warning: pallet {pallet} manages Lumper, and will undo this unless it is suspended"
        ));
    }
    if running.is_none() && !fitting.ephemeral_cache && fitting.storage_class.is_none() {
        let request = Request::get("/apis/storage.k8s.io/v1/storageclasses".into()).shape(Shape::MetadataList);
        let is_default =
            |class: &Head| class.metadata.annotations["storageclass.kubernetes.io/is-default-class"] == "true";
        if !list::all::<Head>(&cluster.client, request).await?.iter().any(is_default) {
            output::note(
                "warning: the cluster has no default StorageClass, so the cache may get no volume\n  \
                 help: give --storage-class or --ephemeral-cache, or create a PersistentVolume for it",
            );
        }
    }
    Ok(())
}

async fn await_rollout(cluster: &Cluster, patience: Duration) -> Result<(), Failure> {
    let (id, steps, began) = (parts::deployment(&cluster.home), Steps::new(), std::time::Instant::now());
    steps.begin("Waiting for the controller's pod");
    let result = loop {
        let deployment = cluster.fetch(&id, "v1").await?.ok_or_else(|| format!("{id} has been deleted"))?;
        match kinds::assess(&id.group_kind(), &deployment, false) {
            Health::Ready => break Ok(()),
            Health::InProgress(why) if began.elapsed() < patience => steps.detail(&why),
            Health::InProgress(why) | Health::Failed(why) => break Err(stuck(cluster, &id, &why).await.into()),
        }
        tokio::time::sleep(PAUSE).await;
    };
    steps.finish();
    result
}

async fn stuck(cluster: &Cluster, id: &ObjectId, why: &str) -> String {
    let trouble = cluster.troubles(id, "v1").await.unwrap_or_default().into_iter().max_by_key(|it| it.cause);
    let cause = shorten(trouble.as_ref().map_or(why, |trouble| &trouble.message), usize::MAX);
    format!("{id} is not ready: {cause}\n  help: correct it and install again; an older pod goes on leading meanwhile")
}
