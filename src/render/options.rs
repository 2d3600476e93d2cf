//! What a render is asked for.

use std::collections::{BTreeMap, BTreeSet};

use super::Supplied;
use crate::{
    api::{RenderSpec, Unpack},
    pallet::Selection,
    secrets::Keyring,
};

#[derive(Clone, Default, PartialEq, Eq)]
pub struct Options {
    pub spec: RenderSpec,
    /// The layers that `spec.unpack` chooses, with the provider filled in.
    pub selection: Selection,
    pub parameters: BTreeMap<String, Supplied>,
    /// The keys of `parametersFrom` that are not among `parameters`, since the pallet does not declare them.
    pub undeclared_keys: BTreeSet<String>,
    /// Without one, nothing is decrypted.
    pub keyring: Option<Keyring>,
}

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum InvalidUnpack {
    #[error("spec.unpack.capabilities are runtime layers: add `runtime: true`, or remove them")]
    CapabilitiesWithoutRuntime,
    #[error("spec.unpack selects no layer: add `runtime: true` or `infra: true`, or remove the block")]
    NoLayer,
    #[error(
        "spec.unpack.provider is {asked:?}, but with `runtime: true` it must be this controller's, {own:?}: \
         remove it, or unpack only `infra`"
    )]
    OtherProvider { asked: String, own: String },
}

impl Options {
    /// What a spec asks of a controller that runs for `provider`. The caller adds the parameters and keys.
    pub fn new(spec: &RenderSpec, provider: &str) -> Result<Self, InvalidUnpack> {
        let Unpack { runtime, infra, capabilities, provider: asked, .. } =
            spec.unpack.clone().unwrap_or_else(Unpack::base);
        let asked = given(&asked).unwrap_or(provider).to_owned();
        let selection = match (runtime, infra) {
            (false, _) if !capabilities.is_empty() => return Err(InvalidUnpack::CapabilitiesWithoutRuntime),
            (false, false) => return Err(InvalidUnpack::NoLayer),
            (true, _) if asked != provider => return Err(InvalidUnpack::OtherProvider { asked, own: provider.into() }),
            _ => Selection { runtime, infra, capabilities, provider: asked },
        };
        Ok(Self { spec: spec.clone(), selection, ..Self::default() })
    }

    pub fn infra_namespace(&self) -> Option<&str> {
        given(&self.spec.unpack.as_ref()?.infra_namespace)
    }

    pub fn default_namespace(&self) -> Option<&str> {
        given(&self.spec.default_namespace)
    }

    pub fn path(&self) -> Option<&str> {
        given(&self.spec.path)
    }
}

/// An empty string is how an entry clears a Shipment's setting, and what a template leaves for no value.
fn given(field: &Option<String>) -> Option<&str> {
    field.as_deref().filter(|text| !text.is_empty())
}
