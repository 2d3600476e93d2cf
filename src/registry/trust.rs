//! Which servers' certificates are believed.

use std::{
    borrow::Cow,
    fs,
    path::Path,
    sync::{Arc, OnceLock},
};

use rustls::{
    CertificateError, ClientConfig, DigitallySignedStruct, RootCertStore, SignatureScheme,
    client::{
        WebPkiServerVerifier,
        danger::{HandshakeSignatureValid, ServerCertVerified, ServerCertVerifier},
    },
    crypto::{self, CryptoProvider},
    pki_types::{CertificateDer, ServerName, UnixTime, pem::PemObject},
    sign::SingleCertAndKey,
};

use super::{Certificates, Error, ErrorKind};

const BROKEN: &str = "holds a broken certificate";

/// The certificates of `--ca-file`.
pub(super) fn read_authorities(file: &Path) -> Result<Vec<CertificateDer<'static>>, Error> {
    let unusable = |cause: String| {
        let help = "give --ca-file the certificate of the registry's authority, in PEM form";
        Error::new(ErrorKind::Invalid, file.display(), cause, help)
    };
    let pem = fs::read(file).map_err(|error| unusable(format!("cannot read it: {error}")))?;
    parse_authorities(&pem).map_err(|cause| unusable(format!("it {cause}")))
}

pub(super) fn parse_authorities(pem: &[u8]) -> Result<Vec<CertificateDer<'static>>, &'static str> {
    let certificates = parse_certificates(pem)?;
    let (_, broken) = RootCertStore::empty().add_parsable_certificates(certificates.iter().cloned());
    if broken == 0 { Ok(certificates) } else { Err(BROKEN) }
}

pub(super) fn parse_certificates(pem: &[u8]) -> Result<Vec<CertificateDer<'static>>, &'static str> {
    let certificates = CertificateDer::pem_slice_iter(as_text(pem).as_bytes()).collect::<Result<Vec<_>, _>>();
    Some(certificates.map_err(|_| BROKEN)?).filter(|it| !it.is_empty()).ok_or("holds no certificate in PEM form")
}

/// Windows saves text with a byte order mark, or as UTF-16.
pub(super) fn as_text(file: &[u8]) -> Cow<'_, str> {
    encoding_rs::UTF_8.decode(file).0
}

/// The authorities of `--ca-file` and of the system, which hold for every connection.
pub(super) struct Trust {
    authorities: Vec<CertificateDer<'static>>,
    system: Arc<OnceLock<Option<Arc<WebPkiServerVerifier>>>>,
}

impl Trust {
    pub fn new(authorities: Vec<CertificateDer<'static>>) -> Self {
        Self { authorities, system: Arc::default() }
    }

    pub fn client_config(&self, own: Option<&Certificates>) -> Result<ClientConfig, rustls::Error> {
        crate::install_tls_provider();
        let provider = CryptoProvider::get_default().ok_or(rustls::Error::General("no TLS provider".into()))?.clone();
        let authorities = self.authorities.iter().chain(own.into_iter().flat_map(Certificates::authorities));
        let private = verifier(authorities.cloned().collect(), &provider);
        let verifier = Verifier { private, system: self.system.clone(), provider: provider.clone() };
        let builder = ClientConfig::builder_with_provider(provider).with_safe_default_protocol_versions()?;
        let builder = builder.dangerous().with_custom_certificate_verifier(Arc::new(verifier));
        Ok(match own.and_then(Certificates::client) {
            Some(client) => builder.with_client_cert_resolver(Arc::new(SingleCertAndKey::from(client.clone()))),
            None => builder.with_no_client_auth(),
        })
    }
}

fn verifier(roots: Vec<CertificateDer<'static>>, provider: &Arc<CryptoProvider>) -> Option<Arc<WebPkiServerVerifier>> {
    let mut store = RootCertStore::empty();
    store.add_parsable_certificates(roots);
    // The only error is that there are no roots.
    WebPkiServerVerifier::builder_with_provider(Arc::new(store), provider.clone()).build().ok()
}

/// The standard verification, against the private authorities and then the system's. The system's are read only when a
/// certificate needs them: they cost memory, and a small machine may have none.
#[derive(Debug)]
struct Verifier {
    private: Option<Arc<WebPkiServerVerifier>>,
    system: Arc<OnceLock<Option<Arc<WebPkiServerVerifier>>>>,
    provider: Arc<CryptoProvider>,
}

/// rustls names the present second in these, which would make each message differ from the last.
fn without_time(error: rustls::Error) -> rustls::Error {
    match error {
        rustls::Error::InvalidCertificate(CertificateError::ExpiredContext { .. }) => CertificateError::Expired.into(),
        rustls::Error::InvalidCertificate(CertificateError::NotValidYetContext { .. }) => {
            CertificateError::NotValidYet.into()
        }
        other => other,
    }
}

impl ServerCertVerifier for Verifier {
    fn verify_server_cert(
        &self,
        end_entity: &CertificateDer<'_>,
        intermediates: &[CertificateDer<'_>],
        name: &ServerName<'_>,
        ocsp: &[u8],
        now: UnixTime,
    ) -> Result<ServerCertVerified, rustls::Error> {
        let unknown = rustls::Error::from(CertificateError::UnknownIssuer);
        let verify = |verifier: &Option<Arc<WebPkiServerVerifier>>| match verifier {
            Some(verifier) => verifier.verify_server_cert(end_entity, intermediates, name, ocsp, now),
            None => Err(unknown.clone()),
        };
        verify(&self.private)
            .or_else(|private| {
                let load = || verifier(rustls_native_certs::load_native_certs().certs, &self.provider);
                // The verifier that knows the issuer has the more telling complaint.
                verify(self.system.get_or_init(load)).map_err(|system| if system == unknown { private } else { system })
            })
            .map_err(without_time)
    }

    fn verify_tls12_signature(
        &self,
        message: &[u8],
        certificate: &CertificateDer<'_>,
        signature: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, rustls::Error> {
        crypto::verify_tls12_signature(
            message,
            certificate,
            signature,
            &self.provider.signature_verification_algorithms,
        )
    }

    fn verify_tls13_signature(
        &self,
        message: &[u8],
        certificate: &CertificateDer<'_>,
        signature: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, rustls::Error> {
        crypto::verify_tls13_signature(
            message,
            certificate,
            signature,
            &self.provider.signature_verification_algorithms,
        )
    }

    fn supported_verify_schemes(&self) -> Vec<SignatureScheme> {
        self.provider.signature_verification_algorithms.supported_schemes()
    }
}

#[cfg(test)]
mod tests {
    use std::time::Duration;

    use rcgen::{CertificateParams, KeyPair, PKCS_ECDSA_P256_SHA256, date_time_ymd};

    use super::*;

    #[test]
    fn a_certificate_out_of_its_dates_is_refused_in_the_same_words_at_any_time() {
        let mut params = CertificateParams::new(["reg.test".to_owned()]).unwrap();
        (params.not_before, params.not_after) = (date_time_ymd(1990, 1, 1), date_time_ymd(1991, 1, 1));
        let certificate = params.self_signed(&KeyPair::generate_for(&PKCS_ECDSA_P256_SHA256).unwrap()).unwrap();
        crate::install_tls_provider();
        let provider = CryptoProvider::get_default().unwrap().clone();
        let private = verifier(vec![certificate.der().clone()], &provider);
        let trust = Verifier { private, system: OnceLock::from(None).into(), provider };
        let refusal = |seconds| {
            let (name, now) =
                ("reg.test".try_into().unwrap(), UnixTime::since_unix_epoch(Duration::from_secs(seconds)));
            trust.verify_server_cert(certificate.der(), &[], &name, &[], now).unwrap_err().to_string()
        };
        for (seconds, words) in [(0, "NotValidYet"), (1 << 30, "Expired")] {
            assert_eq!(
                [seconds, seconds + 1].map(refusal),
                [(); 2].map(|()| format!("invalid peer certificate: {words}"))
            );
        }
    }
}
