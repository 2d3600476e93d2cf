//! `lumper reconcile`, `suspend` and `resume`.

use std::process::ExitCode;

use serde_json::json;

use super::{
    Failure, Outcome,
    connect::Connection,
    follow::Patience,
    named::{self, Named},
    output,
};
use crate::{
    api::{PalletSpec, ShipmentSpec, names},
    cluster::Client,
};

#[derive(clap::Args)]
pub struct Args {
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

impl Args {
    async fn find(&self) -> Result<(Client, Named), Failure> {
        let client = self.connection.client().await?;
        let named = Named::require(&client, &self.name).await?;
        Ok((client, named))
    }
}

impl Followed {
    async fn follow(&self, client: &Client, named: &Named) -> Outcome {
        match named {
            Named::Shipment(_) => self.patience.follow::<ShipmentSpec>(client, named.name()).await,
            Named::Pallet(_) => self.patience.follow::<PalletSpec>(client, named.name()).await,
        }
    }
}

pub async fn reconcile(args: Followed) -> Outcome {
    let (client, named) = args.target.find().await?;
    let suspended = match &named {
        Named::Shipment(shipment) => shipment.spec.suspend,
        Named::Pallet(pallet) => pallet.spec.suspend,
    };
    if suspended {
        return Err(format!("{named} is suspended\n  help: run `lumper resume {}`", args.target.name).into());
    }
    let request = json!({"metadata": {"annotations": {names::REQUESTED_AT: jiff::Timestamp::now()}}});
    named.patch(&client, &request).await?;
    output::note(format_args!("Asked for a full pass of {named}"));
    args.follow(&client, &named).await
}

pub async fn suspend(args: Args) -> Outcome {
    let (client, named) = args.find().await?;
    // Without the mark, a pallet stays suspended when its Shipment is resumed.
    let mut patch = json!({"spec": {"suspend": true}});
    if matches!(named, Named::Pallet(_)) {
        patch["metadata"] = json!({"annotations": {names::SUSPENDED_BY_SHIPMENT: null}});
    }
    named.patch(&client, &patch).await?;
    output::print(format_args!("{named} is suspended"))?;
    Ok(ExitCode::SUCCESS)
}

pub async fn resume(args: Followed) -> Outcome {
    let (client, named) = args.target.find().await?;
    if let Named::Pallet(pallet) = &named
        && let Some(parent) = pallet.shipment()
        && let Some(shipment) = named::get::<ShipmentSpec>(&client, parent).await?
    {
        let by_entry = shipment.spec.pallets.iter().any(|entry| entry.name == pallet.spec.name && entry.suspend);
        if shipment.spec.suspend || by_entry {
            let help = match by_entry {
                true => "remove `suspend` from its entry there".into(),
                false => format!("run `lumper resume shipment/{parent}`"),
            };
            return Err(format!("{named} is suspended by Shipment {parent}\n  help: {help}").into());
        }
    }
    named.patch(&client, &json!({"spec": {"suspend": null}})).await?;
    output::note(format_args!("Resumed {named}"));
    args.follow(&client, &named).await
}
