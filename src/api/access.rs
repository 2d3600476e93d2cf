//! The fields that say on what terms an artifact is pulled. The doc comments are the descriptions in the CRDs.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{NamespacedName, resource::unset};

/// Flattened into an UnpackedPallet, a Shipment and its entries. A pallet's dependencies are pulled on the same terms.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
#[schemars(description = "")]
pub struct AccessSpec {
    /// A Secret of type kubernetes.io/dockerconfigjson with the registry's credentials.
    #[serde(default, skip_serializing_if = "unset")]
    pub creds: Option<NamespacedName>,
    /// Refuse an artifact that none of these keys has signed.
    #[serde(default, skip_serializing_if = "unset")]
    pub verify: Option<Verify>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Verify {
    /// A Secret whose values are cosign public keys.
    pub secret_ref: NamespacedName,
}
