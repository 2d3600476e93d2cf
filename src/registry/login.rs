//! Whose credentials a request carries, and which of them fits a repository.

use std::{
    collections::{BTreeMap, HashMap},
    env, fmt, fs, io,
    path::PathBuf,
    sync::Arc,
    time::Duration,
};

use base64::{Engine, prelude::BASE64_STANDARD_NO_PAD};
use docker_credential::{CredentialRetrievalError, DockerCredential};
use parking_lot::Mutex;
use secrecy::{ExposeSecret, SecretString};
use serde::Deserialize;
use serde_json::Value;

use super::{
    Certificates, Error, ErrorKind, Repository,
    error::quoted,
    reference::{DOCKER_HUB, canonical_host},
};
use crate::api::Digest;

/// Long enough for a person to unlock a keychain.
const HELPER_DEADLINE: Duration = Duration::from_secs(120);
/// The name that Docker gives to the holder of an identity token.
pub(super) const TOKEN_USER: &str = "<token>";

/// Credentials, and the scope under which the cache files what they pulled.
#[derive(Clone)]
pub struct Login(Arc<Inner>, Option<Arc<Tls>>);

/// A client certificate gives access as a password does, so its Secret is part of the scope.
struct Tls {
    scope: String,
    identity: Digest,
    certificates: Option<Certificates>,
}

struct Inner {
    scope: String,
    /// Differs when the scope or a credential does, so that no token outlives what earned it.
    identity: Digest,
    store: Store,
}

enum Store {
    Anonymous,
    Secret(Vec<Entry>),
    User(Mutex<HashMap<Repository, Lookup>>),
}

#[derive(Clone, Debug)]
pub(super) enum Credential {
    Password {
        username: String,
        password: SecretString,
    },
    /// An OAuth refresh token, to be exchanged at the token server.
    IdentityToken {
        token: SecretString,
        /// For a token server that exchanges none.
        otherwise: Box<Self>,
    },
    /// A bearer token, to be sent as it is.
    RegistryToken(SecretString),
}

impl Credential {
    /// With no password beside it, the token stands in for one.
    pub fn identity(token: String, beside: Option<Self>) -> Self {
        let otherwise = match beside {
            Some(Self::Password { username, password }) if password.expose_secret().is_empty() => {
                Self::Password { username, password: token.as_str().into() }
            }
            Some(password) => password,
            None => Self::Password { username: TOKEN_USER.into(), password: token.as_str().into() },
        };
        Self::IdentityToken { token: token.into(), otherwise: Box::new(otherwise) }
    }
}

/// The credential, or why there is none. Having none is no error: the repository may be public.
pub(super) type Lookup = Result<Credential, String>;

struct Entry {
    /// A label may be `*`.
    host: String,
    /// Empty for the whole registry.
    path: String,
    credential: Lookup,
}

impl Login {
    pub fn anonymous() -> Self {
        Self::new("", b"", Store::Anonymous)
    }

    /// Reads the value of a `.dockerconfigjson` or `.dockercfg` key. Helpers that it names are never run.
    pub fn from_docker_config(scope: &str, json: &[u8]) -> Result<Self, Error> {
        let entries = parse_config(json).map_err(|cause| {
            let help = "make the Secret with `kubectl create secret docker-registry`";
            Error::new(ErrorKind::Denied, format_args!("Secret {scope}"), cause, help)
        })?;
        Ok(Self::new(scope, json, Store::Secret(entries)))
    }

    /// Reads from the cache what the Secret `scope` has pulled, without the Secret.
    pub fn scope_only(scope: &str) -> Self {
        Self::new(scope, b"", Store::Secret(Vec::new()))
    }

    /// Docker's config and credential helpers, consulted only when a registry asks.
    pub fn from_user() -> Self {
        Self::new("user", b"", Store::User(Mutex::default()))
    }

    fn new(scope: &str, config: &[u8], store: Store) -> Self {
        let identity = Digest::of(&[scope.as_bytes(), b"\n", config].concat());
        Self(Arc::new(Inner { scope: scope.to_owned(), identity, store }), None)
    }

    pub fn with_certificates(self, certificates: Certificates) -> Self {
        let secret = certificates.secret().to_owned();
        self.with_tls(&secret, Some(certificates))
    }

    /// Reads from the cache what was pulled with the certificates of this Secret, without the Secret.
    pub fn with_certificates_scope(self, secret: &str) -> Self {
        self.with_tls(secret, None)
    }

    fn with_tls(self, secret: &str, certificates: Option<Certificates>) -> Self {
        let scope = format!("{}\n{secret}", self.0.scope);
        let content = certificates.as_ref().map(|it| it.identity().hex()).unwrap_or_default();
        let identity = Digest::of(format!("{}{scope}{content}", self.0.identity).as_bytes());
        Self(self.0, Some(Arc::new(Tls { scope, identity, certificates })))
    }

    /// The user's own credentials, with the same certificates.
    pub fn as_user(&self) -> Self {
        match self.certificates() {
            Some(certificates) => Self::from_user().with_certificates(certificates.clone()),
            None => Self::from_user(),
        }
    }

    pub(super) fn certificates(&self) -> Option<&Certificates> {
        self.1.as_ref()?.certificates.as_ref()
    }

    pub(super) fn is_anonymous(&self) -> bool {
        matches!(self.0.store, Store::Anonymous)
    }

    pub fn scope(&self) -> &str {
        self.1.as_ref().map_or(&self.0.scope, |tls| &tls.scope)
    }

    pub(super) fn identity(&self) -> Digest {
        self.1.as_ref().map_or(self.0.identity, |tls| tls.identity)
    }

    pub(super) async fn credential(&self, repository: &Repository) -> Lookup {
        match &self.0.store {
            Store::Anonymous => Err("no credentials were given".to_owned()),
            Store::Secret(entries) => find(entries, repository)
                .unwrap_or_else(|| Err(format!("Secret {} has no entry for {}", self.0.scope, repository.host()))),
            Store::User(known) => {
                if let Some(lookup) = known.lock().get(repository) {
                    return lookup.clone();
                }
                let asked = repository.clone();
                let asking = tokio::task::spawn_blocking(move || ask_docker(&asked));
                let lookup = match tokio::time::timeout(HELPER_DEADLINE, asking).await {
                    Ok(Ok(lookup)) => lookup,
                    _ => Err("Docker's credential helper did not answer".to_owned()),
                };
                known.lock().insert(repository.clone(), lookup.clone());
                lookup
            }
        }
    }

    /// The error for a request that the registry, or its token server, turned down.
    pub(super) async fn denied(&self, repository: &Repository, place: impl fmt::Display, answer: &str) -> Error {
        let whose = match (self.credential(repository).await, &self.0.store) {
            (Err(reason), _) => reason,
            (Ok(_), Store::User(_)) => "Docker's credentials were refused".to_owned(),
            (Ok(_), _) => format!("the credentials of Secret {} were refused", self.0.scope),
        };
        let remedy = match &self.0.store {
            Store::Anonymous => "set `creds` to a Secret of type kubernetes.io/dockerconfigjson".to_owned(),
            Store::Secret(_) => format!("give the Secret credentials for {} that may read it", repository.host()),
            Store::User(_) => format!("run `docker login {}` with an account that may use it", repository.host()),
        };
        let help = format!("check the repository's name, and {remedy}");
        Error::new(ErrorKind::Denied, place, format!("access is denied ({answer}): {whose}"), help)
    }
}

impl fmt::Debug for Login {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Login").field(&self.scope()).finish()
    }
}

fn ask_docker(repository: &Repository) -> Lookup {
    let folder = env::var_os("DOCKER_CONFIG").filter(|folder| !folder.is_empty()).map(PathBuf::from);
    let file = folder.or_else(|| Some(env::home_dir()?.join(".docker"))).unwrap_or_default().join("config.json");
    let missing = || format!("{} has no entry for {}", file.display(), repository.host());
    let json = fs::read(&file).map_err(|error| match error.kind() {
        io::ErrorKind::NotFound => missing(),
        _ => format!("{} cannot be read: {error}", file.display()),
    })?;
    let server = if repository.host() == DOCKER_HUB { "https://index.docker.io/v1/" } else { repository.host() };
    let unanswered = match docker_credential::get_credential_from_reader(json.as_slice(), server) {
        Ok(DockerCredential::IdentityToken(token)) if !token.is_empty() => {
            return Ok(Credential::identity(token, None));
        }
        Ok(DockerCredential::UsernamePassword(username, password)) if !password.is_empty() => {
            return Ok(Credential::Password { username, password: password.into() });
        }
        // What a helper prints may hold a secret, so it is not repeated.
        Err(CredentialRetrievalError::HelperFailure { helper, .. }) => format!("{helper} has nothing for {server}"),
        Err(CredentialRetrievalError::HelperCommunicationError | CredentialRetrievalError::MalformedHelperResponse) => {
            format!("the credential helper named in {} cannot be run", file.display())
        }
        _ => missing(),
    };
    // The library knows fewer forms of key and entry than a Secret may use.
    let entries = parse_config(&json).map_err(|cause| format!("{}: {cause}", file.display()))?;
    find(&entries, repository).unwrap_or(Err(unanswered))
}

#[derive(Deserialize)]
struct Fields {
    auth: Option<String>,
    username: Option<String>,
    password: Option<String>,
    identitytoken: Option<String>,
    registrytoken: Option<String>,
}

fn parse_config(json: &[u8]) -> Result<Vec<Entry>, String> {
    // Serde's own message would quote the value that it stumbled on.
    let mut config: BTreeMap<String, Value> = serde_json::from_slice(json).map_err(|error| {
        format!(
            "this is not a Docker config: expected a JSON object (line {}, column {})",
            error.line(),
            error.column()
        )
    })?;
    let auths = match config.remove("auths") {
        Some(Value::Object(auths)) => auths.into_iter().collect(),
        // The older `.dockercfg` has its entries at the top.
        _ => config,
    };
    Ok(auths.into_iter().filter_map(|(key, fields)| Entry::parse(&key, fields)).collect())
}

impl Entry {
    /// An entry with nothing in it is none, and a broken one fails only the registry that it is for.
    fn parse(key: &str, fields: Value) -> Option<Self> {
        let address = key.split_once("://").map_or(key, |(_, address)| address);
        let (host, path) = address.split_once('/').unwrap_or((address, ""));
        let path = match path.split_once('/').unwrap_or((path, "")) {
            ("v1" | "v2", below) => below,
            _ => path,
        };
        let credential = match serde_json::from_value::<Fields>(fields) {
            Ok(fields) => fields.credential()?,
            Err(_) => Err("its fields are not all text"),
        };
        let credential = credential.map_err(|why| format!("the entry for {} is unusable: {why}", quoted(host)));
        Some(Self { host: canonical_host(host), path: path.trim_matches('/').to_owned(), credential })
    }

    fn covers(&self, repository: &Repository) -> bool {
        let [ours, theirs] = [&self.host, repository.host()]
            .map(|host| host.strip_suffix(":443").unwrap_or(host).split('.').collect::<Vec<_>>());
        let is_below = |rest: &str| self.path.is_empty() || rest.is_empty() || rest.starts_with('/');
        ours.len() == theirs.len()
            && ours.iter().zip(theirs).all(|(ours, theirs)| *ours == theirs || *ours == "*" && !theirs.contains(':'))
            && repository.path().strip_prefix(&self.path).is_some_and(is_below)
    }
}

impl Fields {
    fn credential(self) -> Option<Result<Credential, &'static str>> {
        let given = |field: Option<String>| field.filter(|text| !text.is_empty());
        if let Some(token) = given(self.registrytoken) {
            return Some(Ok(Credential::RegistryToken(token.into())));
        }
        if let Some(token) = given(self.identitytoken) {
            let password = self.password.unwrap_or_default().into();
            let named = given(self.username).map(|username| Credential::Password { username, password });
            return Some(Ok(Credential::identity(token, self.auth.as_deref().and_then(decode_auth).or(named))));
        }
        if let Some(auth) = given(self.auth) {
            return Some(decode_auth(&auth).ok_or("`auth` is not the base64 of `username:password`"));
        }
        let password = given(self.password)?.into();
        Some(Ok(Credential::Password { username: self.username.unwrap_or_default(), password }))
    }
}

fn decode_auth(auth: &str) -> Option<Credential> {
    // `base64` wraps its output, and `echo` adds a line end to its input.
    let digits: String = auth.chars().filter(|char| !char.is_whitespace() && *char != '=').collect();
    let text = String::from_utf8(BASE64_STANDARD_NO_PAD.decode(digits).ok()?).ok()?;
    let (username, password) = text.trim_end_matches(['\r', '\n']).split_once(':')?;
    Some(Credential::Password { username: username.to_owned(), password: password.into() })
}

/// The most specific entry: a named host before a wildcard, then the longest path.
fn find(entries: &[Entry], repository: &Repository) -> Option<Lookup> {
    entries
        .iter()
        .filter(|entry| entry.covers(repository))
        .max_by_key(|entry| (entry.credential.is_ok(), !entry.host.contains('*'), entry.path.len()))
        .map(|entry| entry.credential.clone())
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn look_up(config: &Value, repository: &str) -> Option<String> {
        let entries = parse_config(config.to_string().as_bytes()).unwrap();
        Some(match find(&entries, &repository.parse().unwrap())? {
            Ok(Credential::Password { username, password }) => format!("{username} {}", password.expose_secret()),
            Ok(Credential::IdentityToken { token, .. }) => format!("identity {}", token.expose_secret()),
            Ok(Credential::RegistryToken(token)) => format!("bearer {}", token.expose_secret()),
            Err(reason) => reason,
        })
    }

    #[test]
    fn a_url_key_matches_its_port_and_no_other() {
        let config = json!({"auths": {
            "https://reg.test:5443/v2/": {"username": "ann", "password": "a:b"},
            "reg.test:5443": {},
            "reg.test": {"auth": ""},
        }});
        assert_eq!(look_up(&config, "reg.test:5443/shop").as_deref(), Some("ann a:b"));
        assert_eq!(look_up(&config, "reg.test/shop"), None);
    }

    #[test]
    fn a_key_covers_the_repositories_that_it_names() {
        for (key, repository, covered) in [
            ("https://index.docker.io/v1/", "docker.io/team/shop", true),
            ("registry-1.docker.io", "shop", true),
            ("http://Reg.test/", "reg.test/shop", true),
            ("reg.test:443", "reg.test/shop", true),
            ("reg.test", "reg.test:5443/shop", false),
            ("reg.test", "reg.test.example/shop", false),
            ("reg.test/team", "reg.test/team/shop", true),
            ("https://reg.test/v2/team/", "reg.test/team/shop", true),
            ("reg.test/team", "reg.test/teams/shop", false),
            ("*.reg.test", "eu.reg.test/shop", true),
            ("*.reg.test", "a.eu.reg.test/shop", false),
            ("reg.*", "reg.test:5443/shop", false),
        ] {
            let config = json!({"auths": {key: {"auth": "YTpi"}}});
            assert_eq!(look_up(&config, repository).is_some(), covered, "{key} for {repository}");
        }
    }

    #[test]
    fn the_most_specific_entry_wins() {
        let entry = |password| json!({"username": "ann", "password": password});
        let config = json!({"auths": {"*.test": entry("any"), "reg.test": entry("host"), "reg.test/a": entry("path")}});
        for (repository, expected) in
            [("b.test/a", "ann any"), ("reg.test/b", "ann host"), ("reg.test/a/b", "ann path")]
        {
            assert_eq!(look_up(&config, repository).as_deref(), Some(expected));
        }
    }

    #[test]
    fn every_form_of_entry_is_read_in_both_formats() {
        for (fields, expected) in [
            (json!({"auth": "YW5uOmE6Yg=="}), "ann a:b"),
            (json!({"auth": "YW5uOmE6Yg"}), "ann a:b"),
            (json!({"auth": "YW5u\nOmE6Ygo=", "email": null}), "ann a:b"),
            (json!({"auth": "YW5uOg==", "identitytoken": "t"}), "identity t"),
            (json!({"registrytoken": "t"}), "bearer t"),
            (json!({"password": 1234}), "the entry for reg.test is unusable: its fields are not all text"),
        ] {
            let auths = json!({"reg.test": fields, "other.test": {"auth": "!"}});
            assert_eq!(look_up(&json!({"auths": auths}), "reg.test/shop").as_deref(), Some(expected));
            assert_eq!(look_up(&auths, "reg.test/shop").as_deref(), Some(expected));
        }
    }

    #[test]
    fn a_broken_config_is_not_quoted() {
        for json in [r#""hunter2""#, r#"{"auths": hunter2"#] {
            let message = Login::from_docker_config("shop/pull", json.as_bytes()).unwrap_err().to_string();
            assert!(message.starts_with("Secret shop/pull: ") && !message.contains("hunter2"), "{message}");
        }
    }
}
