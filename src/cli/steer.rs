//! `lumper reconcile`, `suspend` and `resume`.

use std::process::ExitCode;

use serde_json::json;

use super::{
    Failure, Outcome,
    connect::Connection,
    follow::Patience,
    named::{self, Named},
    output, owner,
    suspension::Wait,
};
use crate::{
    api::{PalletSpec, Shipment, ShipmentSpec, UnpackedPallet, names},
    cluster::Cluster,
    plan::{self, Gate},
};

#[derive(clap::Args)]
struct Args {
    /// A Shipment or an UnpackedPallet
    name: String,
    #[command(flatten)]
    connection: Connection,
}

#[derive(clap::Args)]
pub struct Followed {
    #[command(flatten)]
    target: Args,
    #[command(flatten)]
    patience: Patience,
}

#[derive(clap::Args)]
pub struct Reconcile {
    #[command(flatten)]
    followed: Followed,
    /// Apply the update that waits although the window is closed; a hold stays
    #[arg(long)]
    now: bool,
}

impl Args {
    async fn find(&self) -> Result<(Cluster, Named), Failure> {
        let cluster = self.connection.cluster().await?;
        let named = Named::require(&cluster.client, &self.name).await?;
        Ok((cluster, named))
    }
}

impl Followed {
    async fn follow(&self, cluster: &Cluster, named: &Named) -> Outcome {
        match named {
            Named::Shipment(_) => self.patience.follow::<ShipmentSpec>(cluster, named.name()).await,
            Named::Pallet(_) => self.patience.follow::<PalletSpec>(cluster, named.name()).await,
        }
    }
}

pub async fn reconcile(Reconcile { followed: args, now }: Reconcile) -> Outcome {
    let (cluster, named) = args.target.find().await?;
    if named.is_suspended() {
        return Err(format!("{named} is suspended\n  help: run `lumper resume {}`", args.target.name).into());
    }
    if now {
        refuse_if_held(&cluster, &named).await?;
    }
    let time = jiff::Timestamp::now();
    let request =
        json!({"metadata": {"annotations": {names::REQUESTED_AT: time, names::APPLY_NOW: now.then_some(time)}}});
    named.patch(&cluster.client, &request).await?;
    output::note(format_args!("Asked for a full pass of {named}"));
    args.follow(&cluster, &named).await
}

/// An entry's own hold keeps back only that pallet, so it does not stand in the way of the Shipment.
async fn refuse_if_held(cluster: &Cluster, named: &Named) -> Result<(), Failure> {
    let place = |shipment: &Shipment| match shipment.annotation(names::SITE) {
        Some(_) => format!("lift {}", plan::Wait::HOLDS_OF_A_SITE),
        None => format!("set `hold` to false in Shipment {}", shipment.name()),
    };
    let help = match named {
        Named::Shipment(it) => {
            let mut entries = it.spec.pallets.iter().map(Some).chain([None]);
            entries.all(|entry| Gate::of_entry(&it.spec, entry).is_held()).then(|| place(it))
        }
        Named::Pallet(it) => match it.shipment() {
            None => it.spec.hold.then(|| format!("set `hold` to false in {named}")),
            Some(parent) => named::get::<ShipmentSpec>(&cluster.client, parent)
                .await?
                .filter(|shipment| Gate::of_child(&shipment.spec, &it.spec).is_held())
                .map(|shipment| place(&shipment)),
        },
    };
    let Some(help) = help else { return Ok(()) };
    Err(format!("{named} is held, and --now overrides only the window\n  help: {help}").into())
}

pub async fn suspend(args: Followed) -> Outcome {
    let (cluster, named) = args.target.find().await?;
    if !named.is_suspended() {
        owner::refuse_if_suspension_is_shipped(&cluster.client, &named).await?;
    }
    // Without the mark, a pallet stays suspended when its Shipment is resumed.
    let mut patch = json!({"spec": {"suspend": true}});
    if matches!(named, Named::Pallet(_)) {
        patch["metadata"] = json!({"annotations": {names::SUSPENDED_BY_SHIPMENT: null}});
    }
    named.patch(&cluster.client, &patch).await?;
    let wait = Wait::new(&cluster, &args.patience);
    match &named {
        Named::Shipment(_) => wait.shipment(named.name(), |_| true).await?,
        Named::Pallet(_) => wait.pallet(named.name()).await?,
    }
    output::print(format_args!("{named} is suspended"))?;
    named.warn_if_unserved(&cluster).await?;
    Ok(ExitCode::SUCCESS)
}

/// Whether the Shipment, or its entry for this child, is suspended.
pub fn suspends(shipment: &Shipment, child: &UnpackedPallet) -> bool {
    shipment.spec.suspend || is_suspended_by_entry(shipment, child)
}

fn is_suspended_by_entry(shipment: &Shipment, child: &UnpackedPallet) -> bool {
    shipment.spec.entry(&child.spec.name).is_some_and(|entry| entry.suspend)
}

pub async fn resume(args: Followed) -> Outcome {
    let (cluster, named) = args.target.find().await?;
    if let Named::Pallet(pallet) = &named
        && let Some(parent) = pallet.shipment()
        && let Some(shipment) = named::get::<ShipmentSpec>(&cluster.client, parent).await?
        && suspends(&shipment, pallet)
    {
        let help = match is_suspended_by_entry(&shipment, pallet) {
            true => "remove `suspend` from its entry there".into(),
            false => format!("run `lumper resume shipment/{parent}`"),
        };
        return Err(format!("{named} is suspended by Shipment {parent}\n  help: {help}").into());
    }
    if named.is_suspended() {
        owner::refuse_if_suspension_is_shipped(&cluster.client, &named).await?;
    }
    named.patch(&cluster.client, &json!({"spec": {"suspend": null}})).await?;
    output::note(format_args!("Resumed {named}"));
    args.follow(&cluster, &named).await
}
