//! The fields that say how an artifact is rendered. The doc comments are the descriptions in the CRDs.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::resource::unset;

/// Flattened into an UnpackedPallet, a Shipment, its entries, and the recipes in a status.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
#[schemars(description = "")]
pub struct RenderSpec {
    /// Which layers to apply. Without this block, the base runtime layer.
    #[serde(default, skip_serializing_if = "unset")]
    pub unpack: Option<Unpack>,
    /// The folder to read inside a plain artifact.
    #[serde(default, skip_serializing_if = "unset")]
    pub path: Option<String>,
    /// The namespace of namespaced objects that name none. It is created if missing, and never pruned.
    #[serde(default, skip_serializing_if = "unset")]
    pub default_namespace: Option<String>,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Unpack {
    /// Apply the base runtime layer.
    #[serde(default)]
    pub runtime: bool,
    /// Optional runtime layers to apply as well. They need runtime, and one that the pallet lacks is skipped.
    #[serde(default, skip_serializing_if = "unset")]
    pub capabilities: Vec<String>,
    /// Apply the infrastructure layer.
    #[serde(default)]
    pub infra: bool,
    /// The namespace to put the infrastructure layer's namespaced objects in.
    #[serde(default, skip_serializing_if = "unset")]
    pub infra_namespace: Option<String>,
    /// Whose provider layers to use; the controller's own if left out. With runtime, it cannot be any other.
    #[serde(default, skip_serializing_if = "unset")]
    pub provider: Option<String>,
}
