//! A Shipment or pallet may itself be shipped by a pallet, or be kept by a Site, which undoes what a command changes in it.

use serde_json::{Value, json};

use super::{
    Failure,
    named::{self, Named},
    output,
};
use crate::{
    api::{DriftPolicy, ObjectId, Site, SiteSpec, names},
    cluster::{Client, Request},
};

/// Fails if a pallet applies the object with this `metadata`, and would repair it. Warns if it would only later.
pub async fn refuse_if_undone(client: &Client, kind: &str, metadata: &Value, help: &str) -> Result<(), Failure> {
    // Most have no owner, and their users need no right to list pallets.
    if metadata["labels"][names::OWNER_LABEL].is_null() {
        return Ok(());
    }
    let name = metadata["name"].as_str().unwrap_or_default();
    let Some(owner) = named::pallet_that_applies(client, &ObjectId::new("", name, names::GROUP, kind)).await? else {
        return Ok(());
    };
    let cause = format!("{kind} {name} is applied by pallet {}, which", owner.name());
    if owner.spec.suspend {
        output::note(format_args!("warning: {cause} undoes this when it is resumed"));
    } else if owner.spec.drift == DriftPolicy::Report {
        output::note(format_args!("warning: {cause} undoes this with its next revision"));
    } else {
        let pause = format!("run `lumper suspend pallet/{}` first", owner.name());
        return Err(format!("{cause} would undo this\n  help: {help}, or {pause}").into());
    }
    Ok(())
}

/// Fails if a Site would put back the Shipment with this `metadata`.
pub async fn refuse_if_of_a_site(client: &Client, metadata: &Value) -> Result<(), Failure> {
    let Some(name) = metadata["annotations"][names::SITE].as_str() else { return Ok(()) };
    let site = match client.find::<Site>(Request::get(named::path::<SiteSpec>(name)), name).await {
        Err(error) if error.is_unserved() => None,
        found => found?,
    };
    let Some(site) = site.filter(|site| metadata["name"] == site.spec.fleet) else { return Ok(()) };
    let help = format!("promote a release with `lumper fleet`, or leave the fleet first: `kubectl delete site {name}`");
    Err(format!("Shipment {} is kept by the Site {name}, which would undo this\n  help: {help}", site.spec.fleet)
        .into())
}

/// A pallet repairs only the fields that its manifest has, so most leave `suspend` to people.
pub async fn refuse_if_suspension_is_shipped(client: &Client, named: &Named) -> Result<(), Failure> {
    let metadata = json!(named.metadata());
    let applies_it =
        |entry: &Value| entry["operation"] == "Apply" && entry["fieldsV1"]["f:spec"]["f:suspend"].is_object();
    if metadata["managedFields"].as_array().is_some_and(|entries| entries.iter().any(applies_it)) {
        refuse_if_undone(client, named.kind(), &metadata, "take `suspend` out of its manifest there").await?;
    }
    Ok(())
}
