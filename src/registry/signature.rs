//! Decides whether a cosign signature vouches for a digest. Nothing here touches the network.

use std::{collections::BTreeMap, sync::Arc};

use base64::{Engine, prelude::BASE64_STANDARD};
use p256::{
    ecdsa::{self, VerifyingKey, signature::Verifier},
    pkcs8::DecodePublicKey,
};
use rustls::pki_types::{SubjectPublicKeyInfoDer, pem::PemObject};
use serde::{Deserialize, Serialize};

use super::{Error, ErrorKind, error::quoted};
use crate::api::Digest;

const STATEMENT_TYPE: &str = "application/vnd.in-toto+json";
const SIGN_PREDICATE: &str = "https://sigstore.dev/cosign/sign/v1";
const SIMPLE_SIGNING_TYPE: &str = "cosign container image signature";

/// Public keys, any one of which may vouch for an artifact.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Keys(Arc<[VerifyingKey]>);

/// A signature with all that is needed to check it again. Both texts are base64.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(super) struct Signature {
    format: Format,
    payload: String,
    signature: String,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
enum Format {
    /// An in-toto statement in a DSSE envelope, from a Sigstore bundle.
    Bundle,
    /// The payload of a `.sig` tag.
    SimpleSigning,
}

/// Why a signature does not count, the most telling reason last.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Rejection {
    UntrustedKey,
    /// A trusted key signed it, but as an attestation, not as an approval.
    OtherClaim,
    OtherDigest,
}

impl Keys {
    /// Reads the public keys among the entries of a Secret. Others, such as the private key that cosign stores beside
    /// them, are passed over.
    pub fn from_pem(entries: impl IntoIterator<Item = (impl AsRef<str>, impl AsRef<[u8]>)>) -> Result<Self, Error> {
        let unusable = |place: &str, cause| {
            let help = "store the `cosign.pub` that `cosign generate-key-pair` writes";
            Error::new(ErrorKind::Unverified, place, cause, help)
        };
        let mut keys = Vec::new();
        for (name, pem) in entries {
            let (name, before) = (name.as_ref(), keys.len());
            let place = format!("key `{}`", quoted(name));
            for der in SubjectPublicKeyInfoDer::pem_slice_iter(pem.as_ref()) {
                let key = der.ok().and_then(|der| VerifyingKey::from_public_key_der(&der).ok());
                keys.push(key.ok_or_else(|| unusable(&place, "this is not an ECDSA P-256 public key"))?);
            }
            if keys.len() == before && name.ends_with(".pub") {
                return Err(unusable(&place, "this is not a public key in PEM form"));
            }
        }
        if keys.is_empty() {
            return Err(unusable("`verify`", "the Secret holds no public key"));
        }
        Ok(Self(keys.into()))
    }
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Bundle {
    dsse_envelope: Envelope,
}

#[derive(Deserialize)]
struct Envelope {
    payload: String,
    signatures: Vec<EnvelopeSignature>,
}

#[derive(Deserialize)]
struct EnvelopeSignature {
    sig: String,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Statement {
    predicate_type: String,
    subject: Vec<Subject>,
}

#[derive(Deserialize)]
struct Subject {
    digest: BTreeMap<String, String>,
}

#[derive(Deserialize)]
struct SimpleSigning {
    critical: Critical,
}

#[derive(Deserialize)]
struct Critical {
    r#type: String,
    image: Image,
}

#[derive(Deserialize)]
#[serde(rename_all = "kebab-case")]
struct Image {
    docker_manifest_digest: String,
}

impl Signature {
    /// A bundle has exactly one signature.
    pub fn from_bundle(json: &[u8]) -> Option<Self> {
        let Envelope { payload, signatures } = serde_json::from_slice::<Bundle>(json).ok()?.dsse_envelope;
        Some(Self { format: Format::Bundle, payload, signature: signatures.into_iter().next()?.sig })
    }

    pub fn from_simple_signing(payload: &[u8], signature: &str) -> Self {
        Self {
            format: Format::SimpleSigning,
            payload: BASE64_STANDARD.encode(payload),
            signature: signature.to_owned(),
        }
    }

    pub fn check(&self, digest: &Digest, keys: &Keys) -> Result<(), Rejection> {
        let payload = self.signed_payload(keys).ok_or(Rejection::UntrustedKey)?;
        let names_digest = match self.format {
            Format::Bundle => serde_json::from_slice::<Statement>(&payload)
                .ok()
                .filter(|statement| statement.predicate_type == SIGN_PREDICATE)
                .map(|statement| statement.subject.iter().any(|it| it.digest.get("sha256") == Some(&digest.hex()))),
            Format::SimpleSigning => serde_json::from_slice::<SimpleSigning>(&payload)
                .ok()
                .filter(|claim| claim.critical.r#type == SIMPLE_SIGNING_TYPE)
                .map(|claim| claim.critical.image.docker_manifest_digest == digest.to_string()),
        };
        if names_digest.ok_or(Rejection::OtherClaim)? { Ok(()) } else { Err(Rejection::OtherDigest) }
    }

    /// The payload, if one of the keys signed it.
    fn signed_payload(&self, keys: &Keys) -> Option<Vec<u8>> {
        let payload = BASE64_STANDARD.decode(&self.payload).ok()?;
        let signature = ecdsa::Signature::from_der(&BASE64_STANDARD.decode(&self.signature).ok()?).ok()?;
        // DSSE signs the payload's type with it, so an envelope of any other type fails here.
        let mut message = match self.format {
            Format::Bundle => {
                format!("DSSEv1 {} {STATEMENT_TYPE} {} ", STATEMENT_TYPE.len(), payload.len()).into_bytes()
            }
            Format::SimpleSigning => Vec::new(),
        };
        message.extend_from_slice(&payload);
        keys.0.iter().any(|key| key.verify(&message, &signature).is_ok()).then_some(payload)
    }
}
