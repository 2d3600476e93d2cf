//! Answers a registry's challenge, with a password or with a token from the server that it names.

use std::time::{Duration, Instant};

use base64::{Engine, prelude::BASE64_STANDARD};
use reqwest::{RequestBuilder, Response, StatusCode, Url, header};
use secrecy::{ExposeSecret, SecretString};
use serde::Deserialize;

use super::{
    Error, ErrorKind, Repository,
    error::quoted,
    host::Server,
    login::{Credential, Lookup},
    refusal::{is_marked, is_page},
    remote::{Access, Remote},
};
use crate::api::Digest;

const MAX_TOKEN_ANSWER: u64 = 256 << 10;
/// What the token protocol prescribes for an answer that names no lifetime.
const DEFAULT_LIFETIME: Duration = Duration::from_secs(60);
const LIFETIME_AFTER_REFUSAL: Duration = Duration::from_secs(5);
/// ECR's lasts twelve hours, but its helper may give one from a cache.
const HELPERS_PASSWORD_LIFETIME: Duration = Duration::from_secs(600);
const LONGEST_LIFETIME: Duration = Duration::from_secs(3600);

#[derive(Clone, Debug, PartialEq, Eq)]
pub(super) enum Challenge {
    Basic,
    Bearer { realm: String, service: Option<String>, scope: Option<String> },
}

#[derive(Clone, PartialEq, Eq, Hash)]
pub(super) struct GrantKey {
    login: Digest,
    /// With its host, which after a redirect is another.
    repository: Repository,
    access: Access,
}

#[derive(Clone)]
pub(super) struct Grant {
    proof: Proof,
    /// What was answered, so that it can be answered again.
    challenge: Challenge,
    expires: Instant,
}

#[derive(Clone)]
pub(super) enum Proof {
    Password { username: String, password: SecretString },
    Token(SecretString),
}

#[derive(Deserialize)]
struct TokenAnswer {
    token: Option<String>,
    access_token: Option<String>,
    expires_in: Option<serde_json::Value>,
}

impl Challenge {
    /// Prefers a token to sending the password with each request.
    pub fn of(response: &Response) -> Option<Self> {
        (response.status() == StatusCode::UNAUTHORIZED).then_some(())?;
        let values =
            response.headers().get_all(header::WWW_AUTHENTICATE).iter().filter_map(|value| value.to_str().ok());
        values.flat_map(Self::parse).max_by_key(|challenge| *challenge != Self::Basic)
    }

    fn parse(value: &str) -> impl Iterator<Item = Self> {
        http_auth::ChallengeParser::new(value).map_while(Result::ok).filter_map(|challenge| {
            let get = |name: &str| {
                let found = challenge.params.iter().find(|(key, _)| key.eq_ignore_ascii_case(name));
                found.map(|(_, value)| value.to_unescaped())
            };
            match challenge.scheme.to_ascii_lowercase().as_str() {
                "basic" => Some(Self::Basic),
                "bearer" => Some(Self::Bearer { realm: get("realm")?, service: get("service"), scope: get("scope") }),
                _ => None,
            }
        })
    }
}

impl Proof {
    pub fn sign(&self, request: RequestBuilder) -> RequestBuilder {
        match self {
            Self::Password { username, password } => request.basic_auth(username, Some(password.expose_secret())),
            Self::Token(token) => request.bearer_auth(token.expose_secret()),
        }
    }

    fn redact(&self, text: &str) -> String {
        let spellings = match self {
            Self::Password { username, password } => {
                let password = password.expose_secret();
                vec![BASE64_STANDARD.encode(format!("{username}:{password}")), password.to_owned()]
            }
            Self::Token(token) => vec![token.expose_secret().to_owned()],
        };
        spellings.iter().filter(|secret| !secret.is_empty()).fold(text.to_owned(), |text, it| text.replace(it, "***"))
    }
}

impl Remote<'_> {
    fn grant_key(&self) -> GrantKey {
        GrantKey { login: self.login.identity(), repository: self.repository.clone(), access: self.access }
    }

    /// What this login last earned for this repository, even if it has expired.
    fn grant(&self) -> Option<Grant> {
        self.host.state.lock().grants.get(&self.grant_key()).cloned()
    }

    /// A pallet that names credentials never gets the machine's.
    pub(super) async fn ask_helper(&self) -> Option<(&'static str, Lookup)> {
        self.login.is_anonymous().then_some(())?;
        self.network.helpers.ask(self.repository.host(), self.network.options.timeout()).await
    }

    pub(super) fn last_challenge(&self) -> Option<Challenge> {
        self.grant().map(|grant| grant.challenge)
    }

    /// Takes the credential out of a server's words, in case it echoes its request.
    pub(super) fn redact(&self, text: &str) -> String {
        let state = self.host.state.lock();
        let grants = state.grants.iter().filter(|(key, _)| key.login == self.login.identity());
        let grants = grants.filter(|(key, _)| key.repository.path() == self.repository.path());
        grants.fold(text.to_owned(), |text, (_, grant)| grant.proof.redact(&text))
    }

    /// After a refusal. A token carries the rights of when it was issued, and these may soon be corrected.
    pub(super) fn renew_grant_soon(&self) {
        if let Some(grant) = self.host.state.lock().grants.get_mut(&self.grant_key()) {
            grant.expires = grant.expires.min(Instant::now() + LIFETIME_AFTER_REFUSAL);
        }
    }

    /// What to send before being asked. A registry that has asked once will ask again, so this saves a round trip.
    pub(super) async fn proof(&self, place: &str) -> Result<Option<Proof>, Error> {
        let Some(grant) = self.grant() else { return Ok(None) };
        if grant.expires > Instant::now() {
            return Ok(Some(grant.proof));
        }
        let answered = self.answer(&grant.challenge, place).await;
        if answered.is_err() {
            // The registry may have moved its token server, so the next request starts afresh.
            self.host.state.lock().grants.remove(&self.grant_key());
        }
        answered
    }

    /// Nothing, if this login has nothing that the challenge would accept.
    pub(super) async fn answer(&self, challenge: &Challenge, place: &str) -> Result<Option<Proof>, Error> {
        let (credential, password_lifetime) = match self.ask_helper().await {
            Some((_, lookup)) => (lookup, HELPERS_PASSWORD_LIFETIME),
            None => (self.login.credential(&self.repository).await, LONGEST_LIFETIME),
        };
        let (proof, lifetime) = match (challenge, credential.ok()) {
            (_, Some(Credential::RegistryToken(token))) => (Proof::Token(token), LONGEST_LIFETIME),
            (Challenge::Basic, Some(Credential::Password { username, password })) => {
                (Proof::Password { username, password }, password_lifetime)
            }
            (Challenge::Basic, _) => return Ok(None),
            (Challenge::Bearer { realm, service, scope }, credential) => {
                let ask =
                    |credential| self.token_request(realm, service.as_deref(), scope.as_deref(), credential, place);
                match (self.fetch_token(ask(credential.clone())?, place).await, credential) {
                    // Not every token server has OAuth's POST.
                    (Err(error), Some(Credential::IdentityToken { otherwise, .. }))
                        if matches!(
                            error.token_status(),
                            Some(StatusCode::NOT_FOUND | StatusCode::METHOD_NOT_ALLOWED)
                        ) =>
                    {
                        Box::pin(self.fetch_token(ask(Some(*otherwise))?, place)).await?
                    }
                    (token, _) => token?,
                }
            }
        };
        let now = Instant::now();
        let mut state = self.host.state.lock();
        state.grants.retain(|_, grant| grant.expires + LONGEST_LIFETIME > now);
        // The margin is for the time that a request spends on its way.
        let expires = now + lifetime * 9 / 10;
        state.grants.insert(self.grant_key(), Grant { proof: proof.clone(), challenge: challenge.clone(), expires });
        Ok(Some(proof))
    }

    fn token_request(
        &self,
        realm: &str,
        service: Option<&str>,
        asked_scope: Option<&str>,
        credential: Option<Credential>,
        place: &str,
    ) -> Result<RequestBuilder, Error> {
        let registry = self.url("", place)?;
        let url = Url::parse(realm).ok().filter(|url| self.network.may_follow(&registry, url)).ok_or_else(|| {
            let cause = format!("the registry's token server, `{}`, is not an HTTPS URL", quoted(realm));
            Error::new(
                ErrorKind::Denied,
                place,
                cause,
                "correct the registry's set-up, or pass that host to --plain-http",
            )
        })?;
        let actions = if self.access == Access::Push { "pull,push" } else { "pull" };
        let own_scope = format!("repository:{}:{actions}", self.repository.path());
        // A registry that maps names to others asks for the scope that it really checks.
        let mut scopes: Vec<_> = asked_scope.unwrap_or_default().split_whitespace().collect();
        if !scopes.contains(&own_scope.as_str()) && (scopes.is_empty() || self.access == Access::Push) {
            // Some token servers read only the first.
            scopes.insert(0, &own_scope);
        }
        let mut fields: Vec<_> = service.map(|service| ("service", service)).into_iter().collect();
        let client = &self.network.client;
        if let Some(Credential::IdentityToken { token, .. }) = &credential {
            let scope = scopes.join(" ");
            fields.extend([("grant_type", "refresh_token"), ("client_id", "lumper"), ("scope", &scope)]);
            fields.push(("refresh_token", token.expose_secret()));
            return Ok(client.post(url).form(&fields));
        }
        fields.extend(scopes.into_iter().map(|scope| ("scope", scope)));
        let request = client.get(url).query(&fields);
        Ok(match credential {
            Some(Credential::Password { username, password }) => Proof::Password { username, password }.sign(request),
            _ => request,
        })
    }

    async fn fetch_token(&self, request: RequestBuilder, place: &str) -> Result<(Proof, Duration), Error> {
        let at_server = format!("{place} (token server)");
        let failure = |broken| Server::Tokens.failure(broken, &self.repository, &at_server);
        let request = request.build().map_err(|error| failure(error.into()))?;
        let response = self.execute(Server::Tokens, request).await.map_err(failure)?;
        let status = response.status();
        let unavailable = |cause| Error::new(ErrorKind::Unavailable, &at_server, cause, "check the token server");
        // The body of a refusal is not repeated: token servers are known to echo the credential.
        if super::remote::is_passing(status) {
            return Err(self
                .host
                .pause(&self.repository)
                .unwrap_or_else(|| unavailable(format!("it answered {status}"))));
        }
        if !status.is_success() {
            let error = match is_page(&response) && !is_marked(&response) && status != StatusCode::UNAUTHORIZED {
                true => unavailable(format!("a web page answered {status} in its place")),
                false => self.denied(place, &format!("{status} from the token server")).await,
            };
            return Err(error.with_token_status(status));
        }
        let body = self.network.read_body(response, MAX_TOKEN_ANSWER).await.map_err(failure)?;
        body.as_deref().and_then(read_token).ok_or_else(|| unavailable("its answer holds no token".to_owned()))
    }
}

/// The token is opaque: its lifetime is what the answer says, even where it looks like a JWT.
fn read_token(body: &[u8]) -> Option<(Proof, Duration)> {
    let answer: TokenAnswer = serde_json::from_slice(body).ok()?;
    let token = answer.token.into_iter().chain(answer.access_token).find(|token| !token.is_empty())?;
    let seconds = answer.expires_in.and_then(|seconds| seconds.as_u64()).filter(|seconds| *seconds > 0);
    Some((Proof::Token(token.into()), seconds.map_or(DEFAULT_LIFETIME, Duration::from_secs).min(LONGEST_LIFETIME)))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_scope_may_hold_a_comma_and_a_header_two_challenges() {
        let header = r#"Basic realm="x", bearer Realm="https://auth.test/token",scope="repository:a:pull,push""#;
        let scope = Some("repository:a:pull,push".to_owned());
        let bearer = Challenge::Bearer { realm: "https://auth.test/token".into(), service: None, scope };
        assert_eq!(Challenge::parse(header).collect::<Vec<_>>(), [Challenge::Basic, bearer]);
    }

    #[test]
    fn a_token_has_either_name_and_a_sane_lifetime() {
        for (body, seconds) in [
            (r#"{"token": "t", "expires_in": 2}"#, Some(2)),
            (r#"{"token": "", "access_token": "t", "expires_in": "soon"}"#, Some(60)),
            (r#"{"token": "t", "expires_in": 18446744073709551615}"#, Some(3600)),
            (r#"{"expires_in": 2}"#, None),
            ("<html>", None),
        ] {
            assert_eq!(read_token(body.as_bytes()).map(|(_, lifetime)| lifetime.as_secs()), seconds, "{body}");
        }
    }

    #[test]
    fn an_echoed_password_is_redacted_in_both_spellings() {
        let proof = Proof::Password { username: "ann".into(), password: "a:b".into() };
        assert_eq!(proof.redact("got Basic YW5uOmE6Yg== (a:b)"), "got Basic *** (***)");
    }
}
