//! Reading a spec into types, and saying what is wrong with one that cannot be read.

use std::{collections::BTreeMap, sync::Arc, time::Duration};

use super::{Outcome, references::Reader};
use crate::{
    api::{Digest, NamespacedName, PalletSpec, ParameterSource, Reason, RenderSpec, SourceKind, parse_duration},
    cluster::escape,
    pallet::{Definition, is_dns_label},
    plan::mark,
    registry::{Keys, Login, Reference, Repository, Version},
    render::{self, Origin, Supplied},
};

fn invalid(message: impl Into<String>) -> Outcome {
    Outcome::new(Reason::InvalidSpec, message)
}

#[derive(Clone, Copy, Debug)]
pub struct Timing {
    pub interval: Duration,
    pub retry: Duration,
    pub timeout: Duration,
}

impl Timing {
    pub fn read(spec: &PalletSpec) -> Result<Self, Outcome> {
        let read = |field, text: &str| parse_duration(text).map_err(|error| invalid(format!("spec.{field}: {error}")));
        Ok(Self {
            interval: read("interval", &spec.interval)?,
            retry: read("retryInterval", &spec.retry_interval)?,
            timeout: read("timeout", &spec.timeout)?,
        })
    }

    /// Repairs and deletion go on under a spec whose durations cannot be read.
    pub fn or_default(spec: &PalletSpec) -> Self {
        Self::read(spec).or_else(|_| Self::read(&PalletSpec::default())).expect("the defaults are durations")
    }
}

pub fn reference(spec: &PalletSpec) -> Result<Reference, Outcome> {
    if spec.repo.is_empty() || spec.name.is_empty() {
        return Err(invalid("spec.repo and spec.name must be set, as in `repo: registry.example.com/warehouse`"));
    }
    let repository = Repository::new(&spec.repo, &spec.name)?;
    Ok(Reference {
        repository,
        version: Version::choose(spec.digest.as_deref(), spec.semver.as_deref(), spec.tag.as_deref())?,
    })
}

/// What a spec asks to have rendered, on a controller that runs for `provider`.
pub fn options(spec: &RenderSpec, provider: &str) -> Result<render::Options, Outcome> {
    render::Options::new(spec, provider).map_err(|error| invalid(error.to_string()))
}

/// The user to impersonate. A name that is no ServiceAccount's gives a user with no rights.
pub fn writer(spec: &PalletSpec, home: &str) -> Option<Arc<str>> {
    let NamespacedName { namespace, name } = spec.service_account.as_ref()?;
    Some(format!("system:serviceaccount:{}:{}", escape(or_home(namespace, home)), escape(name)).into())
}

/// Refuses names that cannot be an object's.
pub fn check_names(spec: &PalletSpec) -> Result<(), Outcome> {
    let named = [
        ("creds", spec.access.creds.as_ref().filter(|creds| !creds.name.is_empty())),
        ("verify.secretRef", spec.access.verify.as_ref().map(|verify| &verify.secret_ref)),
        ("serviceAccount", spec.service_account.as_ref()),
    ];
    let named = named.into_iter().filter_map(|(field, it)| Some((field, &it?.namespace, &it?.name)));
    let sources = spec.parameters_from.iter().map(|source| ("parametersFrom", &source.namespace, &source.name));
    for (field, namespace, name) in named.chain(sources) {
        let letter = |c: char| c.is_ascii_lowercase() || c.is_ascii_digit();
        let sound = name.starts_with(letter) && name.chars().all(|c| letter(c) || c == '-' || c == '.');
        if !sound || !(namespace.is_empty() || is_dns_label(namespace)) {
            return Err(invalid(format!(
                "spec.{field} has name {name:?} and namespace {namespace:?}: name an object, in lower-case letters, digits and dashes"
            )));
        }
    }
    Ok(())
}

fn or_home<'a>(namespace: &'a str, home: &'a str) -> &'a str {
    if namespace.is_empty() { home } else { namespace }
}

/// What a pull needs besides its reference.
#[derive(Clone)]
pub struct Access {
    pub login: Login,
    pub keys: Option<Keys>,
    /// Differs when a credential or a key does.
    pub mark: u64,
}

/// Parameter values, and what keeps a hash of them from giving a Secret away.
#[derive(Default)]
pub struct Values {
    pub parameters: BTreeMap<String, Supplied>,
    pub salts: Vec<String>,
}

/// Reads what a spec refers to, for a controller whose own namespace is `home`.
pub struct Referred<'a> {
    pub reader: &'a mut Reader,
    pub home: &'a str,
}

impl Referred<'_> {
    pub async fn access(
        &mut self,
        creds: Option<&NamespacedName>,
        keys: Option<&NamespacedName>,
    ) -> Result<Access, Outcome> {
        let mut access = Access { login: Login::anonymous(), keys: None, mark: 0 };
        if let Some(creds) = creds.filter(|creds| !creds.name.is_empty()) {
            let (scope, secret) = self.secret("creds", creds).await?;
            let config = [".dockerconfigjson", ".dockercfg"].iter().find_map(|key| secret.entries.get(*key));
            let config = config.ok_or_else(|| {
                let help = "make it with `kubectl create secret docker-registry`";
                Outcome::new(
                    Reason::InvalidReference,
                    format!("spec.creds: Secret {scope} has no .dockerconfigjson: {help}"),
                )
            })?;
            access.login = Login::from_docker_config(&scope, config)?;
            access.mark = mark(&(scope, config));
        }
        if let Some(keys) = keys {
            let (name, secret) = self.secret("verify.secretRef", keys).await?;
            let keys = Keys::from_pem(&secret.entries);
            access.keys =
                Some(keys.map_err(|error| Outcome::new(Reason::InvalidReference, format!("Secret {name}: {error}")))?);
            access.mark = mark(&(access.mark, &secret.entries));
        }
        Ok(access)
    }

    /// Access to what `creds` has pulled before, with or without the Secret.
    pub async fn past_access(&mut self, creds: Option<&NamespacedName>) -> Access {
        self.access(creds, None).await.unwrap_or_else(|_| {
            let scope =
                creds.map(|it| format!("{}/{}", or_home(&it.namespace, self.home), it.name)).unwrap_or_default();
            Access { login: Login::scope_only(&scope), keys: None, mark: mark(&scope) }
        })
    }

    async fn secret(
        &mut self,
        field: &str,
        at: &NamespacedName,
    ) -> Result<(String, Arc<super::references::Data>), Outcome> {
        let namespace = or_home(&at.namespace, self.home);
        let name = format!("{namespace}/{}", at.name);
        let secret = self.reader.read(SourceKind::Secret, namespace, &at.name).await?;
        let missing =
            format!("spec.{field}: Secret {name} does not exist: create it, or correct its name or namespace");
        Ok((name, secret.ok_or(Outcome::new(Reason::InvalidReference, missing))?))
    }

    /// The keys of those of the sources that exist.
    pub async fn keys(&mut self, sources: &[ParameterSource]) -> Result<Vec<String>, Outcome> {
        let mut keys = Vec::new();
        for ParameterSource { kind, namespace, name, .. } in sources {
            let data = self.reader.read(*kind, or_home(namespace, self.home), name).await?;
            keys.extend(data.iter().flat_map(|data| data.entries.keys().cloned()));
        }
        Ok(keys)
    }

    /// Later sources win, and inline values win over all. A source may serve many pallets, so of its keys a pallet
    /// takes only those that it declares.
    pub async fn values(
        &mut self,
        sources: &[ParameterSource],
        inline: &BTreeMap<String, String>,
        definition: Option<&Definition>,
    ) -> Result<Values, Outcome> {
        let mut values = Values::default();
        for ParameterSource { kind, namespace, name, optional } in sources {
            let namespace = or_home(namespace, self.home);
            let about = |reason, why: &str| {
                Outcome::new(reason, format!("spec.parametersFrom: {kind:?} {namespace}/{name} {why}"))
            };
            let data = match self.reader.read(*kind, namespace, name).await? {
                Some(data) => data,
                None if *optional => continue,
                None => {
                    return Err(about(
                        Reason::InvalidReference,
                        "does not exist: create it, or mark it `optional: true`",
                    ));
                }
            };
            let origin = if *kind == SourceKind::Secret { Origin::Secret } else { Origin::ConfigMap };
            values.salts.extend((origin == Origin::Secret).then(|| data.uid.clone()));
            let declared = |key: &String| definition.is_none_or(|definition| definition.parameters.contains_key(key));
            for (key, value) in data.entries.iter().filter(|(key, _)| declared(key)) {
                let value = String::from_utf8(value.clone()).map_err(|_| {
                    about(Reason::InvalidParameters, &format!("holds no text in `{key}`: store it as base64"))
                })?;
                values.parameters.insert(key.clone(), Supplied { value, origin });
            }
        }
        values.parameters.extend(inline.iter().map(|(name, value)| (name.clone(), Supplied::inline(value))));
        Ok(values)
    }
}

/// A stored digest. One that has been edited into nonsense counts as none.
pub fn stored_digest(text: &str) -> Option<Digest> {
    text.parse().ok()
}
