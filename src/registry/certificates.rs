//! The Secret of `certSecretRef`: authorities to trust, and a certificate to show.

use std::{collections::BTreeMap, sync::Arc};

use rustls::{
    InconsistentKeys,
    crypto::ring::sign::any_supported_type,
    pki_types::{CertificateDer, PrivateKeyDer, pem::PemObject},
    sign::CertifiedKey,
};

use super::{
    Error, ErrorKind,
    trust::{as_text, parse_authorities, parse_certificates},
};
use crate::api::Digest;

#[derive(Clone)]
pub struct Certificates {
    secret: String,
    identity: Digest,
    authorities: Vec<CertificateDer<'static>>,
    client: Option<Arc<CertifiedKey>>,
}

impl Certificates {
    /// Reads `ca.crt`, or `tls.crt` with `tls.key`, or all three.
    pub fn from_secret(name: &str, entries: &BTreeMap<String, Vec<u8>>) -> Result<Self, Error> {
        let unusable = |cause: String| {
            let help = "store an authority as ca.crt, and a client's certificate and key as tls.crt and tls.key";
            Error::new(ErrorKind::Invalid, format_args!("Secret {name}"), cause, help)
        };
        // A Secret of type kubernetes.io/tls must have both of its keys, even if it is only for an authority.
        let files =
            ["ca.crt", "tls.crt", "tls.key"].map(|key| entries.get(key).filter(|it| !it.trim_ascii().is_empty()));
        let client = match files {
            [None, None, None] => return Err(unusable("it has neither ca.crt nor tls.crt".into())),
            [_, Some(_), None] => return Err(unusable("it has tls.crt, but no tls.key".into())),
            [_, None, Some(_)] => return Err(unusable("it has tls.key, but no tls.crt".into())),
            [_, Some(chain), Some(key)] => Some(Arc::new(pair(chain, key).map_err(unusable)?)),
            [_, None, None] => None,
        };
        let authorities = files[0].map(|pem| parse_authorities(pem)).transpose();
        let authorities = authorities.map_err(|cause| unusable(format!("ca.crt {cause}")))?.unwrap_or_default();
        let identity = Digest::of(&files.map(|file| file.map_or(&[][..], Vec::as_slice)).join(&0));
        Ok(Self { secret: name.to_owned(), identity, authorities, client })
    }

    /// For a host that another has named.
    pub(super) fn without_client(&self) -> Self {
        Self { client: None, ..self.clone() }
    }

    pub(super) fn secret(&self) -> &str {
        &self.secret
    }

    pub(super) fn identity(&self) -> Digest {
        self.identity
    }

    pub(super) fn authorities(&self) -> &[CertificateDer<'static>] {
        &self.authorities
    }

    pub(super) fn client(&self) -> Option<&Arc<CertifiedKey>> {
        self.client.as_ref()
    }
}

fn pair(chain: &[u8], key: &[u8]) -> Result<CertifiedKey, String> {
    let chain = parse_certificates(chain).map_err(|cause| format!("tls.crt {cause}"))?;
    let key = PrivateKeyDer::from_pem_slice(as_text(key).as_bytes()).ok().and_then(|key| any_supported_type(&key).ok());
    let key = key.ok_or("tls.key holds no RSA, ECDSA or Ed25519 key in PEM form, without a passphrase")?;
    let pair = CertifiedKey::new(chain, key);
    match pair.keys_match() {
        Err(rustls::Error::InconsistentKeys(InconsistentKeys::KeyMismatch)) => {
            Err("tls.key is not the key of the first certificate in tls.crt".into())
        }
        // A certificate that rustls cannot read, as one of version 1, is for the server to judge.
        _ => Ok(pair),
    }
}
