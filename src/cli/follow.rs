//! Following a Shipment until its outcome is known.

use std::{collections::HashMap, process::ExitCode, time::Duration};

use super::{Outcome, output};
use crate::{
    api::{Aspect, Reason, Shipment, ShipmentSpec},
    cluster::{Client, Request, escape},
    controller::{Class, collection},
};

const PAUSE: Duration = Duration::from_millis(100);

/// Reports each pallet's state as it changes. Succeeds if the Shipment becomes Ready.
pub async fn shipment(client: &Client, name: &str) -> Outcome {
    let mut shown = HashMap::new();
    loop {
        let shipment: Shipment =
            client.read(Request::get(format!("{}/{}", collection::<ShipmentSpec>(), escape(name)))).await?;
        let ready =
            shipment.conditions().get(Aspect::Ready).filter(|it| it.observed_generation == Some(shipment.generation()));
        if let Some(ready) = ready {
            for child in &shipment.status.pallets {
                if shown.insert(child.name.clone(), child.state.clone()).as_ref() != Some(&child.state) {
                    output::note(format_args!("  {}: {}", child.name, child.state));
                }
            }
            let class = Reason::parse(&ready.reason).map_or(Class::Failed, Class::of);
            if class != Class::Waiting {
                let verdict = if class == Class::Ready { "Ready" } else { &ready.reason };
                output::print(format_args!("Shipment {name} is {verdict}: {}", ready.message))?;
                return Ok(if class == Class::Ready { ExitCode::SUCCESS } else { ExitCode::FAILURE });
            }
        }
        tokio::time::sleep(PAUSE).await;
    }
}
