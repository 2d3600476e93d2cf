//! A Kustomization that reads an OCIRepository. Its artifact is shipped as it is, and its overrides go in the entry.

use serde_json::json;

use super::{
    build::{folder_of, patches},
    entry::{named, parse},
    object::{Object, is_set, text},
};
use crate::{api::Entry, manifest::Problem};

const NOT_CARRIED: [(&str, &str); 4] = [
    ("insecure", "start the controller with --plain-http for this registry"),
    ("proxySecretRef", "set HTTPS_PROXY for the controller"),
    ("serviceAccountName", "set `creds` in its entry"),
    ("layerSelector", "check with `lumper render` that the other layers hold no manifests"),
];

pub fn entry(kustomization: &Object, source: &Object, notes: &mut Vec<Problem>) -> Result<Entry, Problem> {
    kustomization.refuse(&["namePrefix", "nameSuffix", "buildMetadata"])?;
    source.refuse(&["ignore", "ref.semverFilter", "verify.matchOIDCIdentity"])?;
    let (spec, from) = (kustomization.spec(), source.spec());
    let is_by_key = from["verify"]["secretRef"].is_object() && from["verify"]["provider"] != "notation";
    if !is_by_key {
        source.refuse(&["verify"])?;
    }
    let address = text(&from["url"]).strip_prefix("oci://").and_then(|url| url.trim_end_matches('/').rsplit_once('/'));
    let (repo, name) = address.ok_or_else(|| Problem::manifest(format!("{} has no oci:// address", source.id())))?;
    notes.extend(source.notes_on(&NOT_CARRIED));
    for key in ["images", "components"].into_iter().filter(|key| is_set(&spec[key])) {
        let help = "Flux writes them into it, so names and namespaces may differ; `lumper diff` shows where";
        notes.push(kustomization.note(format_args!("its `{key}` now apply after the artifact's kustomization"), help));
    }
    if !matches!(text(&from["provider"]), "" | "generic") {
        notes.push(source.note("`provider` is not carried over", "set `creds` in its entry"));
    }
    parse(json!({
        "name": name,
        "repo": repo,
        "tag": from["ref"]["tag"],
        "semver": from["ref"]["semver"],
        "digest": from["ref"]["digest"],
        "interval": from["interval"],
        "creds": named(source, &from["secretRef"]["name"]),
        "certSecretRef": named(source, &from["certSecretRef"]["name"]),
        "verify": named(source, &from["verify"]["secretRef"]["name"]).map(|it| json!({"secretRef": it})),
        "path": folder_of(spec),
        "patches": patches(spec),
        "images": spec["images"],
        "components": spec["components"],
        "targetNamespace": spec["targetNamespace"],
    }))
}
