//! Takes out of an object what the server would own, fold or fight over.

use std::collections::BTreeMap;

use base64::{Engine, prelude::BASE64_STANDARD};

use super::Redactor;
use crate::{
    api::names,
    kinds::{Cleanup, Row, Secret},
    manifest::{Data, Node, Place, Problem, decode_base64},
};

const SERVER_SET: [&str; 8] = [
    "creationTimestamp",
    "deletionGracePeriodSeconds",
    "deletionTimestamp",
    "generation",
    "managedFields",
    "resourceVersion",
    "selfLink",
    "uid",
];

/// What `kubectl get -o yaml` leaves in an export. The first may hold a Secret's values.
const EXPORTED: [&str; 2] = ["kubectl.kubernetes.io/last-applied-configuration", "deployment.kubernetes.io/revision"];

pub(super) fn normalise(object: &mut Node, kind: &Row, file: &Place, redactor: &mut Redactor) -> Result<(), Problem> {
    object.remove("status");
    if let Some(metadata) = object.at_mut(&["metadata"]) {
        for key in SERVER_SET {
            metadata.remove(key);
        }
        drop_keys(metadata, "labels", &[names::OWNER_LABEL], file)?;
        drop_keys(metadata, "annotations", &EXPORTED, file)?;
    }
    match kind.secret {
        Secret::None => {}
        Secret::Itself => fold_secret(object, file, redactor)?,
        Secret::Embedded(field) => {
            if let Some(secret) = object.at_mut(field).filter(|inner| inner["kind"].as_str() == Some("Secret")) {
                redactor.add_secret(&secret.to_value());
            }
        }
    }
    match kind.cleanup {
        Cleanup::AggregatedRules if !object["aggregationRule"].is_null() => drop(object.remove("rules")),
        Cleanup::AggregatedRules | Cleanup::None => {}
        Cleanup::CaBundle(holder) => drop_empty_bundle(object.at_mut(holder)),
        Cleanup::WebhookCaBundles => {
            let webhooks = object.at_mut(&["webhooks"]).map(Node::items_mut).unwrap_or_default();
            webhooks.iter_mut().for_each(|webhook| drop_empty_bundle(webhook.at_mut(&["clientConfig"])));
        }
    }
    Ok(())
}

/// Removes a field that must be a map if it is there at all.
fn take_map(parent: &mut Node, key: &str, file: &Place) -> Result<Option<Node>, Problem> {
    match parent.remove(key).filter(|node| !node.is_null()) {
        Some(node) if !node.is_map() => Err(Problem::manifest(format!("`{key}` is not a map"))
            .at(file.on(node.line))
            .help("write `key: value` lines")),
        map => Ok(map),
    }
}

fn drop_keys(metadata: &mut Node, field: &str, keys: &[&str], file: &Place) -> Result<(), Problem> {
    if let Some(mut map) = take_map(metadata, field, file)? {
        for key in keys {
            map.remove(key);
        }
        if !map.entries().is_empty() {
            metadata.insert(field, map);
        }
    }
    Ok(())
}

/// A placeholder for a CA injector to fill would be put back at every pass, and break the webhook.
fn drop_empty_bundle(holder: Option<&mut Node>) {
    let Some(holder) = holder else { return };
    let bundle = holder["caBundle"].spelling().and_then(decode_base64).unwrap_or_default();
    if !String::from_utf8_lossy(&bundle).contains("-----BEGIN CERTIFICATE-----") {
        holder.remove("caBundle");
    }
}

/// The server folds `stringData` into `data` without tracking it, so a key removed there would stay for ever.
fn fold_secret(secret: &mut Node, file: &Place, redactor: &mut Redactor) -> Result<(), Problem> {
    let mut folded = BTreeMap::new();
    for field in ["data", "stringData"] {
        let Some(map) = take_map(secret, field, file)? else { continue };
        for (key, node) in map.entries() {
            let refuse = |what: &str, help: &str| {
                Problem::manifest(format!("the Secret's `{field}.{key}` is not {what}"))
                    .at(file.on(node.line))
                    .help(help)
            };
            if node.is_null() {
                folded.entry(key.clone()).or_insert_with(|| node.clone());
                continue;
            }
            let text = node.as_str().ok_or_else(|| refuse("a string", "quote it"))?;
            let bytes = match field {
                "data" => {
                    decode_base64(text).ok_or_else(|| refuse("base64", "encode it, or move it to `stringData`"))?
                }
                _ => text.into(),
            };
            redactor.add(&bytes);
            folded.insert(key.clone(), Node::string(node.line, BASE64_STANDARD.encode(bytes)));
        }
    }
    if !folded.is_empty() {
        secret.insert("data", Node { line: secret.line, data: Data::Map(folded.into_iter().collect()) });
    }
    Ok(())
}
