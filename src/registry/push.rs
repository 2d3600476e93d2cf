//! Publishes a packed pallet. oci-client makes the uploads; [`Remote`] logs in and asks what is there already.

use std::time::Duration;

use oci_client::{
    RegistryOperation,
    client::{Certificate, CertificateEncoding, ClientConfig, ClientProtocol},
    errors::OciDistributionError,
    manifest::OCI_IMAGE_MEDIA_TYPE,
    secrets::RegistryAuth,
};
use reqwest::{StatusCode, header::HeaderValue};
use secrecy::ExposeSecret;

use super::{
    Error, ErrorKind, Login, Reference, Registry, Version,
    auth::Proof,
    error::quoted,
    login::Credential,
    network::{Broken, USER_AGENT},
    remote::{Access, Call, Remote},
};
use crate::{api::Digest, pallet::Packed};

/// An upload shows no progress, so its deadline allows for a link of this many bytes a second.
const SLOWEST_UPLOAD: u64 = 2048;

impl Registry {
    /// Uploads the blobs that the registry lacks, and then the manifest. Mirrors are never written to.
    pub async fn push(&self, reference: &Reference, packed: &Packed, login: &Login) -> Result<Digest, Error> {
        let digest = Digest::of(&packed.manifest);
        let remote = self.remote(reference.repository.clone(), login, Access::Push);
        let (host, path) = (remote.authority().to_owned(), reference.repository.path().to_owned());
        let unfit = |cause: String| Error::new(ErrorKind::InvalidReference, reference, cause, "push to a tag");
        let target = match &reference.version {
            Version::Tag(tag) => oci_client::Reference::with_tag(host, path, tag.to_string()),
            // oci-client panics on a digest here if the registry sends no Location, and takes it as a tag just as well.
            Version::Digest(named) if *named == digest => {
                oci_client::Reference::with_tag(host, path, digest.to_string())
            }
            Version::Digest(_) => return Err(unfit(format!("the pallet's digest is {digest}"))),
            Version::Semver(_) => return Err(unfit("a range of versions cannot be pushed to".to_owned())),
        };
        let mut upload = Upload { remote, target, place: reference.to_string(), client: None };
        for (blob, bytes) in &packed.blobs {
            if !upload.finds(upload.remote.blob(blob)).await? {
                upload.send_blob(blob, bytes).await?;
            }
        }
        let (client, media_type) = (upload.log_in().await?, HeaderValue::from_static(OCI_IMAGE_MEDIA_TYPE));
        let sending = client.push_manifest_raw(&upload.target, packed.manifest.clone(), media_type);
        upload.finish(packed.manifest.len(), sending).await?;
        Ok(digest)
    }
}

struct Upload<'a> {
    remote: Remote<'a>,
    target: oci_client::Reference,
    place: String,
    /// Made after the first answer, which tells whether a loopback registry has TLS.
    client: Option<oci_client::Client>,
}

impl Upload<'_> {
    async fn finds(&self, call: Call) -> Result<bool, Error> {
        let call = call.head();
        let response = self.remote.send(&call).await?;
        // An account that may only write is forbidden to look.
        if [StatusCode::NOT_FOUND, StatusCode::FORBIDDEN].contains(&response.status()) {
            return Ok(false);
        }
        self.remote.accept(&call, response).await.map(|_| true)
    }

    async fn send_blob(&mut self, digest: &Digest, bytes: &[u8]) -> Result<(), Error> {
        let client = self.log_in().await?;
        let sending = async {
            match client.push_blob(&self.target, bytes.to_vec(), &digest.to_string()).await {
                // crane's registry names no Location for a finished upload, which oci-client takes for a failure.
                Err(OciDistributionError::RegistryNoLocationError)
                    if self.finds(self.remote.blob(digest)).await.is_ok_and(|found| found) =>
                {
                    Ok(())
                }
                outcome => outcome.map(drop),
            }
        };
        self.finish(bytes.len(), sending).await
    }

    /// A client that holds a current token: on a slow link, one may not last for the whole push.
    async fn log_in(&mut self) -> Result<oci_client::Client, Error> {
        let client = match &self.client {
            Some(client) => client.clone(),
            None => self.client.insert(self.connect().await?).clone(),
        };
        let auth = match self.remote.proof(&self.place).await? {
            Some(Proof::Token(token)) => RegistryAuth::Bearer(token.expose_secret().to_owned()),
            Some(Proof::Password { username, password }) => {
                RegistryAuth::Basic(username, password.expose_secret().into())
            }
            // The registry let anyone read. It may still want a login for writing.
            None => match self.remote.login.credential(&self.remote.repository).await {
                Ok(Credential::Password { username, password }) => {
                    RegistryAuth::Basic(username, password.expose_secret().into())
                }
                _ => RegistryAuth::Anonymous,
            },
        };
        self.finish(0, client.auth(&self.target, &auth, RegistryOperation::Push)).await?;
        Ok(client)
    }

    async fn connect(&self) -> Result<oci_client::Client, Error> {
        let network = self.remote.network;
        let unusable = |cause: &str, help| Error::new(ErrorKind::Invalid, &self.place, cause, help);
        // oci-client builds a default HTTP client on the side, and panics if that fails.
        if !matches!(tokio::task::spawn_blocking(|| reqwest::Client::builder().build().is_ok()).await, Ok(true)) {
            let help = "install the system's CA certificates, or point SSL_CERT_FILE at any CA's certificate";
            return Err(unusable("pushing needs a CA bundle, and this machine has none", help));
        }
        let authorities = network.authorities.iter().map(|der| der.to_vec());
        oci_client::Client::try_from(ClientConfig {
            protocol: if self.remote.uses_tls() { ClientProtocol::Https } else { ClientProtocol::Http },
            use_monolithic_push: true,
            extra_root_certificates: authorities
                .map(|data| Certificate { encoding: CertificateEncoding::Der, data })
                .collect(),
            connect_timeout: Some(network.options.timeout()),
            user_agent: USER_AGENT,
            http_proxy: network.proxies.http.clone(),
            https_proxy: network.proxies.https.clone(),
            no_proxy: Some(network.proxies.exempt.clone()),
            ..ClientConfig::default()
        })
        .map_err(|_| unusable("the HTTP client cannot be built", "check --ca-file and the proxy variables"))
    }

    async fn finish<T>(
        &self,
        bytes: usize,
        sending: impl Future<Output = Result<T, OciDistributionError>>,
    ) -> Result<T, Error> {
        let (remote, place) = (&self.remote, self.place.as_str());
        let deadline = remote.network.options.timeout() * 2 + Duration::from_secs(bytes as u64 / SLOWEST_UPLOAD);
        Err(match tokio::time::timeout(deadline, sending).await {
            Ok(Ok(answer)) => return Ok(answer),
            Err(_) => Broken::Silent.at(place),
            Ok(Err(OciDistributionError::RequestError(error))) => Broken::from(error).at(place),
            Ok(Err(OciDistributionError::ServerError { code, message, .. })) => {
                let status = StatusCode::from_u16(code).unwrap_or(StatusCode::BAD_GATEWAY);
                remote.refusal(place, status, message.as_bytes()).await
            }
            // These carry the token server's answer, which may hold a credential.
            Ok(Err(
                OciDistributionError::AuthenticationFailure(_) | OciDistributionError::RegistryTokenDecodeError(_),
            )) => remote.login.denied(&remote.repository, place, "no token for pushing").await,
            Ok(Err(error)) => {
                let help = "check that this host is an OCI registry";
                Error::new(ErrorKind::Unavailable, place, quoted(&error.to_string()), help)
            }
        })
    }
}
