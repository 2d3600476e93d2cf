//! A Kustomization's settings, as those of a Shipment's entry.

use serde_json::{Value, json};

use super::{
    object::{Object, is_set, text},
    variables::Values,
    walk::Unit,
};
use crate::{api::Entry, manifest::Problem};

/// The fields that are carried over, or that need not be: Lumper watches every object, and awaits its health.
const KNOWN: &str = "buildMetadata commonMetadata components decryption deletionPolicy dependsOn force healthCheckExprs \
    healthChecks ignoreMissingComponents images interval namePrefix nameSuffix patches path postBuild prune retryInterval \
    serviceAccountName sourceRef suspend targetNamespace timeout wait";

/// A reference to an object in the namespace of `holder`.
pub fn named(holder: &Object, name: &Value) -> Option<Value> {
    is_set(name).then(|| json!({"name": name, "namespace": holder.id().namespace}))
}

/// From the fields that are set.
pub fn parse(mut fields: Value) -> Result<Entry, Problem> {
    fields.as_object_mut().into_iter().for_each(|fields| fields.retain(|_, value| is_set(value)));
    serde_json::from_value(fields).map_err(|error| Problem::manifest(format!("a field has the wrong form: {error}")))
}

/// Adds to `base`, which says what to pull.
pub fn complete(base: &Entry, unit: &Unit, parameters: &Values) -> Result<Entry, Problem> {
    let (kustomization, mut fields) = (&unit.kustomization, json!(base));
    let spec = kustomization.spec();
    for key in ["prune", "force", "suspend", "timeout", "retryInterval"].into_iter().filter(|key| is_set(&spec[key])) {
        fields[key] = spec[key].clone();
    }
    fields["healthRules"] = spec["healthCheckExprs"].clone();
    fields["serviceAccount"] = json!(named(kustomization, &spec["serviceAccountName"]));
    let keys = named(kustomization, &spec["decryption"]["secretRef"]["name"]);
    fields["decryption"] = json!(keys.map(|secret| json!({"secretRef": secret})));
    fields["parameters"] = json!(parameters);
    fields["parametersFrom"] = json!(unit.variables.sources);
    parse(fields).map_err(|problem| kustomization.note(problem.cause, "correct it, and run this again"))
}

pub fn notes(kustomization: &Object) -> Vec<Problem> {
    let spec = kustomization.spec();
    let keys = spec.as_object().into_iter().flatten().filter(|(_, value)| is_set(value)).map(|(key, _)| key.as_str());
    let unknown = keys.filter(|key| !KNOWN.split_whitespace().any(|known| known == *key));
    let help = "Lumper has no such field; see whether `lumper diff` shows a change";
    let mut notes = kustomization.notes_on(&Vec::from_iter(unknown.map(|key| (key, help))));
    if spec["decryption"].is_object() && !spec["decryption"]["secretRef"].is_object() {
        let help = "add an age key to its files with `sops updatekeys`, and set `decryption` in its entry";
        notes.push(kustomization.note("it decrypts with no Secret of keys", help));
    }
    if text(&spec["deletionPolicy"]) == "Orphan" && spec["prune"] == true {
        let help = "suspend the pallet before you remove it, or its objects are deleted";
        notes.push(kustomization.note("`deletionPolicy` is not carried over", help));
    }
    notes
}
