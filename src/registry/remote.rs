//! One repository on one host, as one login sees it. Every read goes through [`Remote::send`].

use std::{sync::Arc, time::Instant};

use oci_client::{
    errors::OciEnvelope,
    manifest::{
        IMAGE_MANIFEST_LIST_MEDIA_TYPE, IMAGE_MANIFEST_MEDIA_TYPE, OCI_IMAGE_INDEX_MEDIA_TYPE, OCI_IMAGE_MEDIA_TYPE,
    },
};
use reqwest::{Method, Request, Response, StatusCode, Url, header};

use super::{
    Error, ErrorKind, Login, Repository,
    auth::{Challenge, Proof},
    error::quoted,
    host::Host,
    network::{Broken, Network, is_loopback, read_body},
    reference::DOCKER_HUB,
};
use crate::api::Digest;

const MAX_ERROR_BODY: u64 = 16 << 10;
const MANIFEST_TYPES: [&str; 4] =
    [OCI_IMAGE_MEDIA_TYPE, IMAGE_MANIFEST_MEDIA_TYPE, OCI_IMAGE_INDEX_MEDIA_TYPE, IMAGE_MANIFEST_LIST_MEDIA_TYPE];

pub(super) struct Remote<'a> {
    pub network: &'a Network,
    pub host: Arc<Host>,
    pub repository: Repository,
    pub login: &'a Login,
    pub access: Access,
}

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(super) enum Access {
    Pull,
    Push,
}

/// A request, before it has a scheme and credentials.
pub(super) struct Call {
    method: Method,
    /// Relative to `/v2/<repository>/`.
    path: String,
    accept: Option<String>,
    range: Option<String>,
    /// How errors name it.
    pub place: String,
}

impl Call {
    pub fn accepting(self, media_type: &str) -> Self {
        Self { accept: Some(media_type.to_owned()), ..self }
    }

    pub fn head(self) -> Self {
        Self { method: Method::HEAD, ..self }
    }

    /// Asks for the rest of a blob. The end is spelt out, since crane's registry refuses an open range.
    pub fn resuming(self, offset: u64, size: u64) -> Self {
        Self { range: (offset > 0).then(|| format!("bytes={offset}-{}", size.saturating_sub(1))), ..self }
    }
}

/// Whether the same request may well succeed later.
pub(super) fn is_passing(status: StatusCode) -> bool {
    status.is_server_error() || [StatusCode::TOO_MANY_REQUESTS, StatusCode::REQUEST_TIMEOUT].contains(&status)
}

impl Remote<'_> {
    /// `version` is a tag or a digest.
    pub fn manifest(&self, version: &str) -> Call {
        let place = format!("{}{}{version}", self.repository, if version.contains(':') { '@' } else { ':' });
        let accept = Some(MANIFEST_TYPES.join(", "));
        Call { method: Method::GET, path: format!("manifests/{version}"), accept, range: None, place }
    }

    pub fn blob(&self, digest: &Digest) -> Call {
        self.get(&format!("blobs/{digest}"), &format!("blob {}", digest.short()))
    }

    pub fn get(&self, path: &str, what: &str) -> Call {
        let place = format!("{}, {what}", self.repository);
        Call { method: Method::GET, path: path.to_owned(), accept: None, range: None, place }
    }

    /// The host as it is dialled.
    pub fn authority(&self) -> &str {
        if self.repository.host() == DOCKER_HUB { "registry-1.docker.io" } else { self.repository.host() }
    }

    pub fn uses_tls(&self) -> bool {
        let host = self.repository.host();
        !self.network.is_listed_as_plain(host) && (!is_loopback(host) || self.host.state.lock().speaks_tls)
    }

    pub fn url(&self, path: &str, place: &str) -> Result<Url, Error> {
        let scheme = if self.uses_tls() { "https" } else { "http" };
        Url::parse(&format!("{scheme}://{}/v2/{}/", self.authority(), self.repository.path()))
            .and_then(|base| base.join(path))
            .map_err(|error| Error::new(ErrorKind::InvalidReference, place, error.to_string(), "check the host's name"))
    }

    /// Sends a call, logging in if asked to. The answer may have any status.
    pub async fn send(&self, call: &Call) -> Result<Response, Error> {
        let queued = Instant::now();
        let _turn = self.host.requests.acquire().await;
        self.host.admit(queued, &call.place)?;
        let proof = self.proof(&call.place).await?;
        let response = self.send_as(call, proof.as_ref()).await?;
        // Only the registry itself may ask for credentials, not a server that it redirected to.
        let is_challenge = response.status() == StatusCode::UNAUTHORIZED
            && response.url().origin() == self.url("", &call.place)?.origin();
        match Challenge::of(&response).filter(|_| is_challenge) {
            // A second try with one password would only bring a lock-out nearer.
            Some(Challenge::Basic) if proof.is_some() => Ok(response),
            Some(challenge) => match self.answer(&challenge, &call.place).await? {
                Some(proof) => self.send_as(call, Some(&proof)).await,
                None => Ok(response),
            },
            None => Ok(response),
        }
    }

    async fn send_as(&self, call: &Call, proof: Option<&Proof>) -> Result<Response, Error> {
        let mut request = self.network.client.request(call.method.clone(), self.url(&call.path, &call.place)?);
        if let Some(accept) = &call.accept {
            request = request.header(header::ACCEPT, accept);
        }
        if let Some(range) = &call.range {
            request = request.header(header::RANGE, range);
        }
        if let Some(proof) = proof {
            request = proof.sign(request);
        }
        let Ok(request) = request.build() else {
            return Err(self.login.denied(&self.repository, &call.place, "the token cannot be sent in a header").await);
        };
        let host = self.repository.host();
        let may_guess = is_loopback(host) && !self.network.is_listed_as_plain(host);
        let spare = request.try_clone().filter(|_| may_guess);
        let first = self.execute(request).await;
        match spare {
            Some(spare) => self.try_other_scheme(spare, first).await,
            None => first,
        }
        .map_err(|broken| broken.at(&call.place))
    }

    /// A registry on loopback may or may not have TLS, and the way in which it fails tells which.
    async fn try_other_scheme(
        &self,
        mut request: Request,
        first: Result<Response, Broken>,
    ) -> Result<Response, Broken> {
        let was_tls = request.url().scheme() == "https";
        let looks_wrong = match &first {
            // What Go's servers and nginx say to plain HTTP on a TLS port. Others hang up.
            Ok(response) => !was_tls && response.status() == StatusCode::BAD_REQUEST,
            Err(Broken::Cut(_)) => !was_tls,
            Err(Broken::Unreachable(_)) => was_tls,
            Err(_) => false,
        };
        if !looks_wrong || request.url_mut().set_scheme(if was_tls { "http" } else { "https" }).is_err() {
            return first;
        }
        // A port that has lost its TLS must ask anew for what it was given over TLS.
        if was_tls {
            request.headers_mut().remove(header::AUTHORIZATION);
        }
        match self.execute(request).await {
            Ok(response) => {
                let mut state = self.host.state.lock();
                state.speaks_tls = !was_tls;
                state.grants.clear();
                Ok(response)
            }
            Err(broken @ Broken::Certificate(_)) => Err(broken),
            Err(_) => first,
        }
    }

    pub async fn execute(&self, request: Request) -> Result<Response, Broken> {
        let outcome = self.network.execute(request).await;
        match &outcome {
            Ok(response) => self.host.heard(response),
            Err(Broken::Silent) => self.host.state.lock().fell_silent = Some(Instant::now()),
            Err(_) => {}
        }
        outcome
    }

    /// Turns any answer but a success into its error.
    pub async fn accept(&self, call: &Call, response: Response) -> Result<Response, Error> {
        let status = response.status();
        if status.is_success() {
            return Ok(response);
        }
        let body = read_body(response, MAX_ERROR_BODY).await.ok().flatten().unwrap_or_default();
        Err(self.refusal(&call.place, status, &body).await.with_status(status))
    }

    pub async fn refusal(&self, place: &str, status: StatusCode, body: &[u8]) -> Error {
        let envelope = serde_json::from_slice::<OciEnvelope>(body).ok();
        let words = envelope.and_then(|envelope| envelope.errors.into_iter().next()).map(|error| error.message);
        let answer = match words.filter(|words| !words.is_empty()) {
            Some(words) => format!("{status}, {}", quoted(&self.redact(&words))),
            None => status.to_string(),
        };
        let error = |kind, help| Error::new(kind, place, format!("the registry answered {answer}"), help);
        match status {
            StatusCode::UNAUTHORIZED | StatusCode::FORBIDDEN => {
                self.login.denied(&self.repository, place, &answer).await
            }
            StatusCode::NOT_FOUND | StatusCode::GONE => {
                error(ErrorKind::NotFound, "check the repository's name and the tag or digest, and that it was pushed")
            }
            StatusCode::PROXY_AUTHENTICATION_REQUIRED => {
                error(ErrorKind::Unavailable, "give the proxy's variable a user and password")
            }
            _ if is_passing(status) => {
                self.host.pause(place).unwrap_or_else(|| error(ErrorKind::Unavailable, "try again later"))
            }
            _ if self.access == Access::Push => {
                error(ErrorKind::Invalid, "check that the registry takes OCI artifacts, and that the tag may be moved")
            }
            _ => error(ErrorKind::Unavailable, "check that this host is an OCI registry"),
        }
    }

    /// The body of a successful answer, of at most `limit` bytes.
    pub async fn body(&self, call: &Call, response: Response, limit: u64) -> Result<Vec<u8>, Error> {
        let response = self.accept(call, response).await?;
        read_body(response, limit).await.map_err(|broken| broken.at(&call.place))?.ok_or_else(|| {
            let help = "check that the reference names a pallet; for a manifest, --max-manifest-size raises the limit";
            Error::new(ErrorKind::TooLarge, &call.place, format!("it is larger than the limit of {limit} bytes"), help)
        })
    }

    pub async fn read(&self, call: &Call, limit: u64) -> Result<Vec<u8>, Error> {
        self.body(call, self.send(call).await?, limit).await
    }

    pub async fn read_verified(&self, call: &Call, digest: &Digest, limit: u64) -> Result<Vec<u8>, Error> {
        let bytes = self.read(call, limit).await?;
        if Digest::of(&bytes) == *digest {
            Ok(bytes)
        } else {
            Err(corrupt(&call.place, "it does not match its digest"))
        }
    }
}

pub(super) fn corrupt(place: &str, cause: &str) -> Error {
    let help = "push the artifact again, and check any proxy or mirror on the way";
    Error::new(ErrorKind::Corrupt, place, cause, help)
}

/// The error for a success that is not what a registry sends: most often the page of a captive portal.
pub(super) fn not_a_registry(place: &str) -> Error {
    let help = "check that this host is an OCI registry, and that no portal or proxy answers in its place";
    Error::new(ErrorKind::Unavailable, place, "the answer is not a registry's", help)
}
