//! A keyless signature under a `.sig` tag has the parts of a Sigstore bundle, spread over its annotations.

use base64::{Engine, prelude::BASE64_STANDARD};
use rustls::pki_types::{CertificateDer, pem::PemObject};
use serde_json::{Value, json};

use crate::registry::index::Link;

const CERTIFICATE: &str = "dev.sigstore.cosign/certificate";
const LOG_ENTRY: &str = "dev.sigstore.cosign/bundle";

/// The bundle of a layer that has a certificate. What is missing or wrong in it is left for the verifier to name.
pub fn bundle_of(layer: &Link, signature: &str) -> Option<String> {
    let certificate = CertificateDer::from_pem_slice(layer.annotation(CERTIFICATE)?.as_bytes()).ok()?;
    let bundle = json!({
        "mediaType": "application/vnd.dev.sigstore.bundle+json;version=0.1",
        "verificationMaterial": {
            "x509CertificateChain": {"certificates": [{"rawBytes": BASE64_STANDARD.encode(certificate)}]},
            "tlogEntries": Vec::from_iter(layer.annotation(LOG_ENTRY).and_then(log_entry)),
        },
        "messageSignature": {"signature": signature},
    });
    Some(bundle.to_string())
}

fn log_entry(annotation: &str) -> Option<Value> {
    let promise: Value = serde_json::from_str(annotation).ok()?;
    let entry = &promise["Payload"];
    Some(json!({
        "logIndex": entry["logIndex"].to_string(),
        "logId": {"keyId": BASE64_STANDARD.encode(hex::decode(entry["logID"].as_str()?).ok()?)},
        "kindVersion": {"kind": "hashedrekord", "version": "0.0.1"},
        "integratedTime": entry["integratedTime"].to_string(),
        "inclusionPromise": {"signedEntryTimestamp": promise["SignedEntryTimestamp"]},
        "canonicalizedBody": entry["body"],
    }))
}
