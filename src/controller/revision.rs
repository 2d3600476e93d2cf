//! A revision: an artifact with its parameters and render options, and what they render to.

use std::collections::BTreeSet;

use futures::future::join_all;
use serde_json::json;

use super::{
    Outcome,
    sources::Pulled,
    spec::{self, Referred},
};
use crate::{
    api::{Digest, GroupKind, PalletSpec, Reason, Recipe},
    cluster::{ApiError, Discovery},
    pallet::{Blobs, Limits},
    registry::Repository,
    render::{self, Redactor, Rendered, Scopes},
};

pub struct Revision {
    /// Its `parameters` are still whole: see [`Self::storable`].
    pub recipe: Recipe,
    pub pulled: Pulled,
    pub options: render::Options,
}

/// What a spec asks for of this artifact.
pub fn recipe(spec: &PalletSpec, repository: &Repository, digest: Digest) -> Recipe {
    Recipe {
        revision: String::new(),
        repository: repository.to_string(),
        digest: digest.to_string(),
        creds: spec.access.creds.clone(),
        render: spec.render.clone(),
        parameters: spec.parameters.clone(),
        withheld: Vec::new(),
        parameters_from: spec.parameters_from.clone(),
    }
}

/// A stored recipe made whole again, with its secret parameters as the spec has them now.
pub fn restore(stored: &Recipe, spec: &PalletSpec) -> Recipe {
    let mut recipe = stored.clone();
    for name in std::mem::take(&mut recipe.withheld) {
        recipe.parameters.extend(spec.parameters.get(&name).map(|value| (name, value.clone())));
    }
    recipe
}

impl Revision {
    /// Reads the recipe's `parametersFrom`, and names the revision after all that its render depends on.
    pub async fn new(
        mut recipe: Recipe,
        pulled: Pulled,
        provider: &str,
        referred: &mut Referred<'_>,
    ) -> Result<Self, Outcome> {
        let values = referred.values(&recipe.parameters_from, &recipe.parameters, pulled.definition.as_deref()).await?;
        let options = render::Options { parameters: values.parameters, ..spec::options(&recipe.render, provider)? };
        let (selection, parameters) =
            (&options.selection, options.parameters.iter().map(|(name, it)| [name, &it.value]));
        // Stored in statuses: a change to this list makes every pallet roll out again.
        let inputs = json!([
            pulled.digest,
            [selection.runtime, selection.infra],
            selection.capabilities,
            selection.provider,
            [options.infra_namespace(), options.default_namespace(), options.path()],
            parameters.collect::<Vec<_>>(),
            values.salts,
        ]);
        recipe.revision = format!("{:016x}", Digest::of(inputs.to_string().as_bytes()).fingerprint());
        Ok(Self { recipe, pulled, options })
    }

    pub fn id(&self) -> &str {
        &self.recipe.revision
    }

    /// The recipe without the values of parameters that are declared secret, or that end up in a Secret.
    pub fn storable(&self, redactor: &Redactor) -> Recipe {
        let declared =
            |name: &str| self.pulled.definition.iter().any(|it| it.parameters.get(name).is_some_and(|it| it.secret));
        let mut recipe = self.recipe.clone();
        recipe.parameters.retain(|name, value| {
            let quoted = format!("\"{value}\"");
            let secret = declared(name) || redactor.redact(&quoted) != quoted;
            recipe.withheld.extend(secret.then(|| name.clone()));
            !secret
        });
        recipe
    }

    /// Renders off the runtime's thread, and places the objects by the cluster's own scopes. A kind that the cluster
    /// does not serve, or whose API is broken, is left among the result's unknown kinds.
    pub async fn render(
        &self,
        blobs: impl Blobs + Send + 'static,
        limits: &Limits,
        discovery: &Discovery,
    ) -> Result<Rendered, Outcome> {
        let (artifact, options, limits) = (self.pulled.artifact.clone(), self.options.clone(), limits.clone());
        let draft = blocking(move || render::read(&artifact, &blobs, &options, &limits)).await??;
        let kinds: BTreeSet<(GroupKind, String)> = draft.kinds();
        let lookups: Vec<_> = kinds.iter().map(|(kind, version)| discovery.near(kind, version)).collect();
        let mut scopes = Scopes::default();
        for found in join_all(lookups).await {
            match found {
                Ok(Some(resource)) => scopes.insert(resource.kind.clone(), resource.namespaced),
                Err(error @ ApiError::Unreachable(_)) => return Err(error.into()),
                Ok(None) | Err(_) => {}
            }
        }
        Ok(blocking(move || draft.place(&scopes)).await??)
    }
}

async fn blocking<T: Send + 'static>(work: impl FnOnce() -> T + Send + 'static) -> Result<T, Outcome> {
    let failed = |_| Outcome::new(Reason::InvalidArtifact, "rendering failed unexpectedly; see the controller's log");
    tokio::task::spawn_blocking(work).await.map_err(failed)
}
