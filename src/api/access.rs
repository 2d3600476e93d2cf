//! The fields that say on what terms an artifact is pulled, and their flags. The doc comments are the descriptions in
//! the CRDs.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{NamespacedName, resource::unset};

/// Flattened into an UnpackedPallet, a Shipment, its entries, and the flags of `ship` and `diff`. A pallet's
/// dependencies are pulled on the same terms.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema, clap::Args)]
#[serde(rename_all = "camelCase")]
#[schemars(description = "")]
#[command(about = None, long_about = None)]
pub struct AccessSpec {
    /// A Secret of type kubernetes.io/dockerconfigjson with the registry's credentials.
    #[serde(default, skip_serializing_if = "unset")]
    #[arg(long, value_name = "[NAMESPACE/]NAME", help_heading = "Spec")]
    #[arg(help = "The Secret with the registry's credentials")]
    pub creds: Option<NamespacedName>,
    /// A Secret with the registry's authority as ca.crt, or a client certificate as tls.crt and tls.key, or both.
    #[serde(default, skip_serializing_if = "unset")]
    #[arg(long = "cert-secret", value_name = "[NAMESPACE/]NAME", help_heading = "Spec")]
    #[arg(help = "The Secret with the registry's authority, or a client certificate")]
    pub cert_secret_ref: Option<NamespacedName>,
    /// Refuse an artifact that none of these keys has signed.
    #[serde(default, skip_serializing_if = "unset")]
    #[arg(skip)]
    pub verify: Option<Verify>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Verify {
    /// A Secret whose values are cosign public keys.
    pub secret_ref: NamespacedName,
}
