//! Decides whether a cosign signature vouches for a digest. Nothing here touches the network.

use std::{collections::BTreeMap, sync::Arc};

use base64::{Engine, prelude::BASE64_STANDARD};
use p256::{
    ecdsa::{self, VerifyingKey, signature::Verifier},
    pkcs8::DecodePublicKey,
};
use rustls::pki_types::{SubjectPublicKeyInfoDer, pem::PemObject};
use serde::{Deserialize, Serialize, de::IgnoredAny};

use super::{Error, ErrorKind, Identities, error::quoted, index::Link, keyless};
use crate::api::Digest;

pub(super) const STATEMENT_TYPE: &str = "application/vnd.in-toto+json";
const SIGN_PREDICATE: &str = "https://sigstore.dev/cosign/sign/v1";
const SIMPLE_SIGNING_TYPE: &str = "cosign container image signature";

/// Public keys and keyless identities, any one of which may vouch for an artifact.
#[derive(Clone, Debug, Default)]
pub struct Keys {
    public: Arc<[VerifyingKey]>,
    identities: Option<Arc<Identities>>,
}

/// A signature with all that is needed to check it again. Both texts are base64.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(super) struct Signature {
    format: Format,
    payload: String,
    signature: String,
    /// The Sigstore bundle, if the signature comes with a certificate.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    keyless: Option<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
enum Format {
    /// An in-toto statement in a DSSE envelope, from a Sigstore bundle.
    Bundle,
    /// The payload of a `.sig` tag.
    SimpleSigning,
}

/// Why a signature does not count, the most telling reason last.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Rejection {
    UntrustedKey,
    /// The trusted root does not bear out its certificate, its log entry or the signature itself.
    Unproven(String),
    OtherIdentity {
        issuer: String,
        subject: String,
    },
    /// A trusted key signed it, but as an attestation, not as an approval.
    OtherClaim,
    OtherDigest,
}

/// Identities cannot be compared, so they are equal only to themselves.
impl PartialEq for Keys {
    fn eq(&self, other: &Self) -> bool {
        self.public == other.public
            && self.identities.as_ref().map(Arc::as_ptr) == other.identities.as_ref().map(Arc::as_ptr)
    }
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
        Ok(Self { public: keys.into(), identities: None })
    }

    pub fn with_identities(self, identities: Identities) -> Self {
        Self { identities: Some(Arc::new(identities)), ..self }
    }

    pub(super) fn is_keyless(&self) -> bool {
        self.public.is_empty()
    }
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Bundle {
    dsse_envelope: Envelope,
    #[serde(default)]
    verification_material: BTreeMap<String, IgnoredAny>,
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
        let Bundle { dsse_envelope: Envelope { payload, signatures }, verification_material } =
            serde_json::from_slice(json).ok()?;
        let is_keyless =
            ["certificate", "x509CertificateChain"].iter().any(|it| verification_material.contains_key(*it));
        let keyless = is_keyless.then(|| String::from_utf8_lossy(json).into_owned());
        Some(Self { format: Format::Bundle, payload, signature: signatures.into_iter().next()?.sig, keyless })
    }

    pub fn from_simple_signing(payload: &[u8], signature: &str, layer: &Link) -> Self {
        Self {
            format: Format::SimpleSigning,
            payload: BASE64_STANDARD.encode(payload),
            signature: signature.to_owned(),
            keyless: keyless::bundle_of(layer, signature),
        }
    }

    pub fn check(&self, digest: &Digest, keys: &Keys) -> Result<(), Rejection> {
        let payload = self.signed_payload(keys).map_or_else(|| self.keyless_payload(digest, keys), Ok)?;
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

    /// The payload, if one of the identities signed it.
    fn keyless_payload(&self, digest: &Digest, keys: &Keys) -> Result<Vec<u8>, Rejection> {
        let (bundle, identities) =
            self.keyless.as_ref().zip(keys.identities.as_ref()).ok_or(Rejection::UntrustedKey)?;
        match self.format {
            Format::Bundle => identities.statement(bundle, digest),
            Format::SimpleSigning => {
                let payload = BASE64_STANDARD.decode(&self.payload).map_err(|_| Rejection::UntrustedKey)?;
                identities.check_payload(bundle, &payload).map(|()| payload)
            }
        }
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
        keys.public.iter().any(|key| key.verify(&message, &signature).is_ok()).then_some(payload)
    }
}
