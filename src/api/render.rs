//! The fields that say how an artifact is rendered, and their flags. The doc comments are the descriptions in the
//! CRDs.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// Flattened into an UnpackedPallet, a Shipment, its entries, the recipes in a status, and the flags of `render`, `ship`
/// and `diff`.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema, clap::Args)]
#[serde(rename_all = "camelCase")]
#[schemars(description = "")]
#[command(about = None, long_about = None)]
pub struct RenderSpec {
    /// Which layers to apply. Without this block, the base runtime layer.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    // `render` names the layers and `ship` amends them, so each has flags of its own.
    #[arg(skip)]
    pub unpack: Option<Unpack>,
    /// The folder to read inside a plain artifact.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[arg(long, value_name = "FOLDER", help_heading = "Unpacking")]
    pub path: Option<String>,
    /// The namespace of namespaced objects that name none. It is created if missing, and never pruned.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[arg(long, short = 'n', value_name = "NAMESPACE", help_heading = "Unpacking")]
    #[arg(help = "The namespace of objects that name none, in place of the pallet's own or `default`")]
    pub default_namespace: Option<String>,
    /// Which placeholders to replace: those that the pallet has Declared, or All, by Flux's strict rule and with a
    /// Shipment's shared values. Left out, it is Declared for a pallet, and strict for a plain artifact that is given a value.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[arg(long, value_name = "MODE", ignore_case = true, help_heading = "Unpacking")]
    #[arg(help = "Replace only the placeholders that the pallet declares, or all of them as Flux does")]
    pub substitute: Option<Substitute>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema, clap::ValueEnum)]
#[value(rename_all = "verbatim")]
pub enum Substitute {
    Declared,
    All,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Unpack {
    /// Apply the base runtime layer.
    #[serde(default)]
    pub runtime: bool,
    /// Optional runtime layers to apply as well. They need runtime, and one that the pallet lacks is skipped.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub capabilities: Vec<String>,
    /// Apply the infrastructure layer.
    #[serde(default)]
    pub infra: bool,
    /// The namespace to put the infrastructure layer's namespaced objects in.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub infra_namespace: Option<String>,
    /// Whose provider layers to use; the controller's own if left out. With runtime, it cannot be any other.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub provider: Option<String>,
}

impl Unpack {
    /// What a spec with no `unpack` block stands for.
    pub fn base() -> Self {
        Self { runtime: true, ..Self::default() }
    }
}
