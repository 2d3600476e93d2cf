//! The one Shipment that a Site keeps.

use serde_json::{Value, json};

use crate::{
    api::{Assignment, Reason, Shipment, ShipmentSpec, Site, SiteStatus, names},
    plan::Outcome,
};

#[derive(Debug, PartialEq)]
pub enum Write {
    Create(Value),
    /// A JSON patch.
    Replace(Value),
}

/// How the Shipment stands to the plan.
#[derive(Debug, PartialEq)]
pub enum Upkeep {
    InStep,
    Due(Write),
    /// It is left as it is.
    Left(Outcome),
}

/// The number of the plan that the Shipment was last written from. It outlasts the Site's status.
pub fn floor(shipment: Option<&Shipment>) -> i64 {
    shipment.and_then(|it| it.annotation(names::PLAN)?.parse().ok()).unwrap_or_default()
}

/// The plan's spec, with what only the site knows.
fn wanted(site: &Site, assignment: &Assignment) -> ShipmentSpec {
    let mut spec = json!(assignment.shipment);
    for (key, value) in json!(site.spec.access).as_object().into_iter().flatten() {
        spec[key] = value.clone();
    }
    let mut spec: ShipmentSpec = serde_json::from_value(spec).expect("a Site's access fields are a Shipment's");
    let settings = &mut spec.settings;
    settings.render.decryption = settings.render.decryption.take().or(site.spec.decryption.clone());
    settings.hold = settings.hold.or(site.spec.hold.then_some(true));
    spec
}

/// Whether writing `spec` takes the site back from a newer release, which does not wait for the window.
fn goes_back(status: &SiteStatus, assignment: &Assignment, shipment: &Shipment, spec: &ShipmentSpec) -> bool {
    let (release, restores, running) = (&assignment.release, &assignment.restores, status.running.as_ref());
    let reached = status.begun.or(running.map(|it| it.promotion));
    let is_ahead = reached
        .zip(restores.first())
        .is_some_and(|(reached, first)| (*first..release.promotion).contains(&reached) && !restores.contains(&reached));
    // A later write, such as the end of a hold, must not bring in values that have been set since.
    let brings_nothing_later =
        floor(Some(shipment)) < release.promotion || running.is_some_and(|it| it.overrides == release.overrides);
    is_ahead && brings_nothing_later && spec.settings.window.is_some() && spec.settings.hold != Some(true)
}

fn annotation(name: &str) -> String {
    format!("/metadata/annotations/{}", name.replace('/', "~1"))
}

/// The part of a patch that lets its spec past the window once, or takes back what was granted to an earlier spec.
fn grant(shipment: &Shipment, is_granted: bool) -> Vec<Value> {
    if is_granted {
        let request = format!("{}{}", names::ROLLBACK_REQUEST, shipment.generation());
        let add = |name| json!({"op": "add", "path": annotation(name), "value": request});
        return vec![add(names::REQUESTED_AT), add(names::APPLY_NOW)];
    }
    let earlier = shipment.annotation(names::APPLY_NOW).filter(|it| it.starts_with(names::ROLLBACK_REQUEST));
    Vec::from_iter(earlier.map(|_| json!({"op": "remove", "path": annotation(names::APPLY_NOW)})))
}

/// `scope` is the label that the controller's own objects must have.
pub fn upkeep(
    site: &Site,
    status: &SiteStatus,
    shipment: Option<&Shipment>,
    scope: Option<&(String, String)>,
) -> Upkeep {
    let left = |reason, message: String| Upkeep::Left(Outcome::new(reason, message));
    let (name, Some(plan)) = (&site.spec.fleet, &status.plan) else {
        return left(Reason::Pulling, "waiting for the plan".into());
    };
    let Some(assignment) = &plan.assignment else {
        let help = format!("run `lumper fleet promote {}`", plan.ring);
        return left(Reason::NoRelease, format!("the ring {} has no release: {help}", plan.ring));
    };
    let (spec, sequence) = (wanted(site, assignment), plan.sequence.to_string());
    let Some(shipment) = shipment else {
        // It has no owner, so that deleting the Site takes nothing with it.
        let mut body = json!(Shipment::new(name, spec));
        body["metadata"]["annotations"] = json!({names::SITE: site.name(), names::PLAN: sequence});
        scope.iter().for_each(|(key, value)| body["metadata"]["labels"][key] = value.as_str().into());
        return Upkeep::Due(Write::Create(body));
    };
    if shipment.annotation(names::SITE) != Some(site.name()) {
        let mark = format!("kubectl annotate --overwrite shipment {name} {}={}", names::SITE, site.name());
        let help = format!("to have the fleet's release replace its pallets, run `{mark}`");
        left(Reason::OwnershipConflict, format!("a Shipment {name} exists and is not this Site's: {help}"))
    } else if shipment.spec.suspend {
        left(Reason::Suspended, format!("the Shipment {name} is suspended: run `lumper resume shipment/{name}`"))
    } else if shipment.is_terminating() {
        left(Reason::Deleting, format!("the Shipment {name} is being deleted, and will then be made again"))
    } else if floor(Some(shipment)) > plan.sequence {
        left(Reason::Pulling, "waiting for the plan, since the stored one is older than the Shipment".into())
    } else if shipment.spec == spec {
        Upkeep::InStep
    } else {
        let mut patch = vec![
            json!({"op": "test", "path": "/metadata/uid", "value": shipment.uid()}),
            json!({"op": "test", "path": "/metadata/generation", "value": shipment.generation()}),
            json!({"op": "add", "path": "/spec", "value": spec}),
            json!({"op": "add", "path": annotation(names::PLAN), "value": sequence}),
        ];
        patch.extend(grant(shipment, goes_back(status, assignment, shipment, &spec)));
        Upkeep::Due(Write::Replace(patch.into()))
    }
}
