//! What each layer of a pallet is for, and which of them a cluster wants.

use std::{collections::BTreeMap, fmt};

use super::is_dns_label;
use crate::api::names;

/// The layers to unpack. The default is the base runtime layer, for the `generic` provider.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Selection {
    pub runtime: bool,
    pub infra: bool,
    pub capabilities: Vec<String>,
    pub provider: String,
}

impl Default for Selection {
    fn default() -> Self {
        Self { runtime: true, infra: false, capabilities: Vec::new(), provider: "generic".into() }
    }
}

impl Selection {
    pub fn includes(&self, layer: &Layer) -> bool {
        layer.provider.as_ref().is_none_or(|provider| *provider == self.provider)
            && match &layer.role {
                Role::Runtime => self.runtime,
                Role::Infra => self.infra,
                Role::Capability(name) => self.runtime && self.capabilities.contains(name),
            }
    }
}

#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub enum Role {
    #[default]
    Runtime,
    Infra,
    Capability(String),
}

/// One folder of a pallet. The default, the base runtime layer, is what all of a plain artifact counts as.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct Layer {
    pub provider: Option<String>,
    pub role: Role,
}

impl Layer {
    /// Of two layers that hold one object, the higher rank wins.
    pub fn rank(&self) -> u8 {
        2 * u8::from(matches!(self.role, Role::Capability(_))) + u8::from(self.provider.is_some())
    }

    pub fn annotations(&self) -> BTreeMap<String, String> {
        let (layer, capability) = match &self.role {
            Role::Runtime => ("runtime", None),
            Role::Infra => ("infra", None),
            Role::Capability(name) => ("runtime", Some(name.as_str())),
        };
        [(names::LAYER, Some(layer)), (names::CAPABILITY, capability), (names::PROVIDER, self.provider.as_deref())]
            .into_iter()
            .filter_map(|(key, value)| Some((key.to_owned(), value?.to_owned())))
            .collect()
    }

    /// The layer that has this folder.
    pub(super) fn from_folder(folder: &str) -> Option<Self> {
        let parts = Vec::from_iter(folder.trim_end_matches('/').split('/'));
        let (provider, rest) = match &parts[..] {
            ["providers", provider, rest @ ..] => (Some((*provider).to_owned()), rest),
            rest => (None, rest),
        };
        let role = match rest {
            ["runtime"] => Role::Runtime,
            ["infra"] => Role::Infra,
            ["capabilities", name] => Role::Capability((*name).to_owned()),
            _ => return None,
        };
        parts.iter().all(|part| is_dns_label(part)).then_some(Self { provider, role })
    }

    /// The layer whose folder has this path in it, or else the base runtime layer.
    pub fn of_path(path: &str) -> Self {
        path.match_indices('/').find_map(|(end, _)| Self::from_folder(&path[..end])).unwrap_or_default()
    }

    pub(super) fn from_annotations(annotations: &BTreeMap<String, String>) -> Option<Self> {
        let role = match (annotations.get(names::LAYER)?.as_str(), annotations.get(names::CAPABILITY)) {
            ("runtime", None) => Role::Runtime,
            ("runtime", Some(name)) => Role::Capability(name.clone()),
            ("infra", None) => Role::Infra,
            _ => return None,
        };
        Some(Self { provider: annotations.get(names::PROVIDER).cloned(), role })
    }
}

/// The layer's folder.
impl fmt::Display for Layer {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if let Some(provider) = &self.provider {
            write!(f, "providers/{provider}/")?;
        }
        match &self.role {
            Role::Runtime => f.write_str("runtime"),
            Role::Infra => f.write_str("infra"),
            Role::Capability(name) => write!(f, "capabilities/{name}"),
        }
    }
}
