//! Finding the Shipment or UnpackedPallet that a command names.

use serde_json::Value;

use super::Failure;
use crate::{
    api::{Custom, PalletSpec, Shipment, ShipmentSpec, Spec, UnpackedPallet, collection},
    cluster::{Client, Request, Shape, escape, list},
    manifest::nearest,
    server::{ApiError, Head},
};

/// The field manager of what these commands write.
pub const MANAGER: &str = "lumper-cli";

pub enum Named {
    Shipment(Box<Shipment>),
    Pallet(Box<UnpackedPallet>),
}

pub fn path<S: Spec>(name: &str) -> String {
    format!("{}/{}", collection::<S>(), escape(name))
}

/// The server's own words for a missing CRD are "404 page not found".
pub fn explain(error: ApiError) -> Failure {
    match error.is_unserved() {
        true => "Lumper is not installed in this cluster\n  help: run `lumper install`, or check --context".into(),
        false => error.into(),
    }
}

pub async fn get<S: Spec>(client: &Client, name: &str) -> Result<Option<Custom<S>>, Failure> {
    if name.is_empty() {
        return Err("the name is empty".into());
    }
    client.find(Request::get(path::<S>(name)), name).await.map_err(explain)
}

pub async fn all<S: Spec>(client: &Client) -> Result<Vec<Custom<S>>, Failure> {
    list::all(client, Request::get(collection::<S>())).await.map_err(explain)
}

impl Named {
    /// Reads `NAME`, `shipment/NAME` or `pallet/NAME`.
    pub async fn find(client: &Client, text: &str) -> Result<Option<Self>, Failure> {
        let (kind, name) = text.split_once('/').unwrap_or(("", text));
        let kind = kind.split('.').next().unwrap_or_default().to_lowercase();
        let (shipment, pallet) = match kind.trim_end_matches('s') {
            "" => futures::try_join!(get::<ShipmentSpec>(client, name), get::<PalletSpec>(client, name))?,
            "shipment" => (get(client, name).await?, None),
            "pallet" | "unpackedpallet" => (None, get(client, name).await?),
            _ => return Err(format!("{text:?} is no name: write NAME, shipment/NAME or pallet/NAME").into()),
        };
        match (shipment, pallet) {
            (Some(_), Some(_)) => Err(format!(
                "{name} is both a Shipment and an UnpackedPallet\n  help: write shipment/{name} or pallet/{name}"
            )
            .into()),
            (Some(shipment), None) => Ok(Some(Self::Shipment(Box::new(shipment)))),
            (None, pallet) => Ok(pallet.map(|pallet| Self::Pallet(Box::new(pallet)))),
        }
    }

    pub async fn require(client: &Client, text: &str) -> Result<Self, Failure> {
        if let Some(found) = Self::find(client, text).await? {
            return Ok(found);
        }
        let mut known = Vec::new();
        for path in [collection::<ShipmentSpec>(), collection::<PalletSpec>()] {
            let heads: Vec<Head> = list::all(client, Request::get(path).shape(Shape::MetadataList)).await?;
            known.extend(heads.into_iter().map(|head| head.metadata.name));
        }
        let help = match nearest(text, known.iter().map(String::as_str)) {
            Some(name) => format!("did you mean {name}?"),
            None => "`lumper status` lists them".into(),
        };
        Err(format!("there is no Shipment or UnpackedPallet {text:?}\n  help: {help}").into())
    }

    pub fn name(&self) -> &str {
        match self {
            Self::Shipment(shipment) => shipment.name(),
            Self::Pallet(pallet) => pallet.name(),
        }
    }

    pub async fn patch(&self, client: &Client, patch: &Value) -> Result<(), ApiError> {
        let path = match self {
            Self::Shipment(_) => path::<ShipmentSpec>(self.name()),
            Self::Pallet(_) => path::<PalletSpec>(self.name()),
        };
        client.call(Request::merge(path, patch).by(MANAGER)).await.map(drop)
    }
}

impl std::fmt::Display for Named {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        let kind = if matches!(self, Self::Shipment(_)) { ShipmentSpec::KIND } else { PalletSpec::KIND };
        write!(f, "{kind} {}", self.name())
    }
}
