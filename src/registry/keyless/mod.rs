//! Keyless signatures. Sigstore's crate proves who signed, from the bundle and a trusted root alone; this module
//! decides whether that signer counts.

mod crypto;
mod legacy;

use std::fmt;

pub(super) use legacy::bundle_of;
use regex_lite::Regex;
use sigstore_verify::{
    TransparencyLogError, VerificationPolicy, Verifier,
    trust_root::TrustedRoot,
    types::{Artifact, Bundle, Sha256Hash, SignatureContent},
};

use super::{
    Error, ErrorKind,
    error::quoted,
    signature::{Rejection, STATEMENT_TYPE},
    trust::as_text,
};
use crate::api::{Digest, Identity};

/// Signers, any one of whom may vouch for an artifact, and the authorities that say who a signer is.
pub struct Identities {
    verifier: Verifier,
    policy: VerificationPolicy,
    /// For the issuer and the subject.
    patterns: Vec<[Regex; 2]>,
}

impl Identities {
    /// `root` is the content of a `trusted_root.json`.
    pub fn new(root: &[u8], identities: &[Identity]) -> Result<Self, Error> {
        crypto::install();
        let unusable = |cause: String| {
            let help = "store the file that `cosign trusted-root create` prints";
            Error::new(ErrorKind::Unverified, "trusted_root.json", quoted(&cause), help)
        };
        let root = TrustedRoot::from_json(&as_text(root)).map_err(|error| unusable(error.to_string()))?;
        if root.certificate_authorities.is_empty() {
            return Err(unusable("it names no certificate authority".into()));
        }
        if root.tlogs.is_empty() && root.timestamp_authorities.is_empty() {
            return Err(unusable(
                "it names neither a log nor a timestamp authority, so no signature has a time".into(),
            ));
        }
        // A private authority may run no logs. Those that the root does name are always demanded.
        let policy = VerificationPolicy::any_identity();
        let policy = if root.tlogs.is_empty() { policy.skip_tlog_unsafe() } else { policy };
        let policy = if root.ctlogs.is_empty() { policy.skip_sct() } else { policy };
        let patterns = identities.iter().map(|it| Ok([whole("issuer", &it.issuer)?, whole("subject", &it.subject)?]));
        let patterns = patterns.collect::<Result<_, Error>>()?;
        Ok(Self { verifier: Verifier::new(&root).map_err(|error| unusable(error.to_string()))?, policy, patterns })
    }

    /// The statement in the bundle, if a trusted identity has made it about this digest.
    pub(super) fn statement(&self, bundle: &str, digest: &Digest) -> Result<Vec<u8>, Rejection> {
        let bundle = Bundle::from_json(bundle).map_err(unproven)?;
        self.check(Sha256Hash::from_hex(&digest.hex()).map_err(unproven)?.into(), &bundle)?;
        match &bundle.content {
            SignatureContent::DsseEnvelope(it) if it.payload_type == STATEMENT_TYPE => Ok(it.payload.as_bytes().into()),
            _ => Err(Rejection::OtherClaim),
        }
    }

    /// Succeeds if a trusted identity has signed these very bytes.
    pub(super) fn check_payload(&self, bundle: &str, payload: &[u8]) -> Result<(), Rejection> {
        self.check(payload.into(), &Bundle::from_json(bundle).map_err(unproven)?)
    }

    fn check(&self, artifact: Artifact, bundle: &Bundle) -> Result<(), Rejection> {
        let signer = self.verifier.verify(artifact, bundle, &self.policy).map_err(|error| match error {
            sigstore_verify::Error::ArtifactMismatch { .. } => Rejection::OtherDigest,
            // The crate's message names the present moment, which would make each differ from the last.
            sigstore_verify::Error::TransparencyLog(TransparencyLogError::IntegratedTimeInFuture { time, .. }) => {
                unproven(format_args!("it was made at {time}, and this machine's clock is behind that"))
            }
            error => unproven(error),
        })?;
        let (issuer, subject) = (signer.issuer().unwrap_or_default(), signer.identity().map_or("", |it| it.as_str()));
        let is_named = !issuer.is_empty() && !subject.is_empty();
        if is_named && self.patterns.iter().any(|[by, to]| by.is_match(issuer) && to.is_match(subject)) {
            return Ok(());
        }
        Err(Rejection::OtherIdentity { issuer: quoted(issuer), subject: quoted(subject) })
    }
}

impl fmt::Debug for Identities {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Identities").field(&self.patterns).finish()
    }
}

/// A pattern that matched a part would let `ann@example.com.evil.test` pass for `ann@example.com`.
fn whole(field: &str, pattern: &str) -> Result<Regex, Error> {
    // Alone first, so that a stray parenthesis cannot pair with those put around it.
    let anchored = Regex::new(pattern).and_then(|_| Regex::new(&format!("^(?:{pattern})$")));
    anchored.map_err(|error| {
        let cause = format!("`{}` is no regular expression: {error}", quoted(pattern));
        Error::new(ErrorKind::InvalidReference, field, cause, r"write `.*` for any text, and `\.` for a dot")
    })
}

fn unproven(error: impl fmt::Display) -> Rejection {
    Rejection::Unproven(quoted(&error.to_string()))
}
