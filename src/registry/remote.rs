//! One repository on one host, as one login sees it. Every request goes through [`Remote::send`].

use std::{sync::Arc, time::Instant};

use bytes::Bytes;
use reqwest::{Method, Request, Response, StatusCode, Url, header};
use serde_json::Value;

use super::{
    Error, ErrorKind, Login, Repository,
    auth::{Challenge, Proof},
    error::quoted,
    host::{Host, Server},
    index::INDEX_TYPE,
    network::{Broken, Network, is_loopback},
    reference::DOCKER_HUB,
};
use crate::{api::Digest, pallet::MANIFEST_TYPE};

const MAX_ERROR_BODY: u64 = 16 << 10;
const MANIFEST_TYPES: [&str; 4] = [
    MANIFEST_TYPE,
    "application/vnd.docker.distribution.manifest.v2+json",
    INDEX_TYPE,
    "application/vnd.docker.distribution.manifest.list.v2+json",
];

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
    /// Relative to `/v2/<repository>/`; for an upload, the URL that the registry named.
    path: String,
    accept: Option<String>,
    range: Option<String>,
    /// With its media type.
    body: Option<(&'static str, Bytes)>,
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

    /// With no body, and no use for that of the answer.
    pub fn bare(self, method: Method) -> Self {
        Self { method, accept: None, ..self }
    }

    pub fn sending(self, method: Method, media_type: &'static str, body: Bytes) -> Self {
        Self { method, body: Some((media_type, body)), accept: None, ..self }
    }

    /// Says which part of a blob its body is.
    pub fn holding(self, start: u64, end: u64) -> Self {
        Self { range: Some(format!("{start}-{}", end - 1)), ..self }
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
        Call { method: Method::GET, path: format!("manifests/{version}"), accept, range: None, body: None, place }
    }

    pub fn blob(&self, digest: &Digest) -> Call {
        self.get(&format!("blobs/{digest}"), &format!("blob {}", digest.short()))
    }

    pub fn get(&self, path: &str, what: &str) -> Call {
        let place = format!("{}, {what}", self.repository);
        Call { method: Method::GET, path: path.to_owned(), accept: None, range: None, body: None, place }
    }

    /// The host as it is dialled.
    fn authority(&self) -> &str {
        if self.repository.host() == DOCKER_HUB { "registry-1.docker.io" } else { self.repository.host() }
    }

    fn uses_tls(&self) -> bool {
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
        self.host.admit(queued, &self.repository)?;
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
        let url = self.url(&call.path, &call.place)?;
        let is_for_registry = url.origin() == self.url("", &call.place)?.origin();
        let mut request = self.network.client.request(call.method.clone(), url);
        if let Some(accept) = &call.accept {
            request = request.header(header::ACCEPT, accept);
        }
        if let Some(range) = &call.range {
            request = request.header(if call.body.is_some() { header::CONTENT_RANGE } else { header::RANGE }, range);
        }
        if let Some((media_type, body)) = &call.body {
            // Some registries want the length even of an empty body.
            request = request.header(header::CONTENT_TYPE, *media_type).header(header::CONTENT_LENGTH, body.len());
            request = request.body(body.clone());
        }
        if let Some(proof) = proof.filter(|_| is_for_registry) {
            request = proof.sign(request);
        }
        let Ok(request) = request.build() else {
            return Err(self.login.denied(&self.repository, &call.place, "the token cannot be sent in a header").await);
        };
        let host = self.repository.host();
        if is_for_registry && is_loopback(host) && !self.network.is_listed_as_plain(host) {
            self.execute_on_loopback(request).await
        } else {
            self.execute(Server::Registry, request).await
        }
        .map_err(|broken| self.failure(broken, &call.place))
    }

    /// Loopback needs no flag with TLS or without. It gets plain HTTP until it refuses that and takes TLS, and then TLS
    /// until a connection fails.
    async fn execute_on_loopback(&self, request: Request) -> Result<Response, Broken> {
        let for_tls = request.try_clone().filter(|request| request.url().scheme() == "http");
        let first = self.execute(Server::Registry, request).await;
        // Go's servers and nginx answer 400 to plain HTTP on a TLS port. Others hang up.
        let is_refused = matches!(first.as_ref().map(Response::status), Ok(StatusCode::BAD_REQUEST) | Err(Broken::Cut));
        if is_refused
            && let Some(mut request) = for_tls
            && request.url_mut().set_scheme("https").is_ok()
            && let second @ (Ok(_) | Err(Broken::Certificate(_))) = self.execute(Server::Registry, request).await
        {
            self.host.state.lock().speaks_tls = true;
            return second;
        }
        let mut state = self.host.state.lock();
        // A port that has lost its TLS must ask anew for what it was given over TLS.
        if matches!(first, Err(Broken::Unreachable(_))) && std::mem::take(&mut state.speaks_tls) {
            state.grants.clear();
        }
        first
    }

    pub async fn execute(&self, server: Server, request: Request) -> Result<Response, Broken> {
        let outcome = self.network.execute(request).await;
        match &outcome {
            Ok(response) => self.host.heard(server, response),
            Err(Broken::Silent) => self.host.state.lock().fell_silent = Some((Instant::now(), server)),
            Err(_) => {}
        }
        outcome
    }

    pub fn failure(&self, broken: Broken, place: &str) -> Error {
        Server::Registry.failure(broken, &self.repository, place)
    }

    /// Turns any answer but a success into its error.
    pub async fn accept(&self, call: &Call, response: Response) -> Result<Response, Error> {
        let status = response.status();
        if status.is_success() {
            return Ok(response);
        }
        if status.is_client_error() {
            self.renew_grant_soon();
        }
        let body = self.network.read_body(response, MAX_ERROR_BODY).await.ok().flatten().unwrap_or_default();
        Err(self.refusal(&call.place, status, &body).await.with_status(status))
    }

    async fn refusal(&self, place: &str, status: StatusCode, body: &[u8]) -> Error {
        let envelope: Value = serde_json::from_slice(body).unwrap_or_default();
        // What a registry says of an outage often holds a request's id, a port or a countdown.
        let is_worth_quoting = !is_passing(status) || self.access == Access::Push;
        let answer = match envelope["errors"][0]["message"].as_str().filter(|it| is_worth_quoting && !it.is_empty()) {
            Some(words) => format!("{status}, {}", quoted(&self.redact(words))),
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
                self.host.pause(&self.repository).unwrap_or_else(|| error(ErrorKind::Unavailable, "try again later"))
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
        self.network.read_body(response, limit).await.map_err(|broken| self.failure(broken, &call.place))?.ok_or_else(
            || {
                let help =
                    "check that the reference names a pallet; for a manifest, --max-manifest-size raises the limit";
                Error::new(
                    ErrorKind::TooLarge,
                    &call.place,
                    format!("it is larger than the limit of {limit} bytes"),
                    help,
                )
            },
        )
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
