//! The spec of an UnpackedPallet. The doc comments are the descriptions in the CRD.

use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{
    AccessSpec, Custom, HealthRule, NamespacedName, PalletStatus, RenderSpec, ShipmentSpec, Spec, Window,
    resource::unset,
};

pub type UnpackedPallet = Custom<PalletSpec>;

impl Spec for PalletSpec {
    const KIND: &str = "UnpackedPallet";
    const PLURAL: &str = "unpackedpallets";
    type Status = PalletStatus;
}

impl UnpackedPallet {
    /// The name of the Shipment that controls this pallet.
    pub fn shipment(&self) -> Option<&str> {
        let mut owners = self.metadata.owner_references.iter().flatten();
        let parent = owners.find(|it| it.kind == ShipmentSpec::KIND && it.api_version.starts_with(super::names::GROUP));
        parent.map(|owner| owner.name.as_str())
    }

    pub fn dependencies(&self) -> impl Iterator<Item = &str> {
        self.spec.depends_on.iter().map(|dependency| dependency.name.as_str())
    }
}

/// Which artifact to pull, and how to render and apply it.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
#[schemars(extend("required" = ["force", "name", "prune", "repo"]))]
pub struct PalletSpec {
    /// The registry and path under which the pallet is published, such as registry.example.com/warehouse.
    pub repo: String,
    /// The pallet's name, which is appended to repo.
    pub name: String,
    /// The tag to follow. It is `latest` when there is no digest, semver or tag.
    #[serde(default, skip_serializing_if = "unset")]
    pub tag: Option<String>,
    /// A version range: the highest tag that matches is followed. It wins over tag.
    #[serde(default, skip_serializing_if = "unset")]
    pub semver: Option<String>,
    /// The sha256 digest to apply. It wins over semver and tag.
    #[serde(default, skip_serializing_if = "unset")]
    pub digest: Option<String>,
    #[serde(flatten)]
    pub access: AccessSpec,
    #[serde(flatten)]
    pub render: RenderSpec,
    /// Values for the pallet's parameters. They win over parametersFrom.
    #[serde(default, skip_serializing_if = "unset")]
    pub parameters: BTreeMap<String, String>,
    /// ConfigMaps and Secrets whose keys are parameters. They are watched, and a later one wins.
    #[serde(default, skip_serializing_if = "unset")]
    pub parameters_from: Vec<ParameterSource>,
    /// UnpackedPallets that must be Ready before a new revision of this one is applied.
    #[serde(default, skip_serializing_if = "unset")]
    pub depends_on: Vec<Dependency>,
    /// The ServiceAccount to impersonate for every write.
    #[serde(default, skip_serializing_if = "unset")]
    pub service_account: Option<NamespacedName>,
    /// Delete objects that leave the pallet, and all of them when this UnpackedPallet is deleted.
    pub prune: bool,
    /// Prune kinds that hold no data before applying, for a renamed object that needs the old one's port or host.
    #[serde(default, skip_serializing_if = "unset")]
    pub prune_early: bool,
    /// Let a revision with no objects prune everything.
    #[serde(default, skip_serializing_if = "unset")]
    pub allow_empty: bool,
    /// Delete and re-create an object when a new revision changes an immutable field and the replacement is valid.
    #[serde(default)]
    pub force: bool,
    /// Put the last good revision back when a new one fails, or is not healthy within timeout.
    #[serde(default, skip_serializing_if = "unset")]
    pub rollback: bool,
    /// With rollback: for how long a healthy revision is still rolled back if it crashes. 5m if left out, and 0s for never.
    #[serde(default, skip_serializing_if = "unset")]
    pub probation: Option<String>,
    /// When objects of these kinds are ready. They win over the pallet's own rules, and over the built-in ones.
    #[serde(default, skip_serializing_if = "unset")]
    pub health_rules: Vec<HealthRule>,
    /// Pull a new revision's images onto the nodes, through an ImageListPullJob, before applying it.
    #[serde(default, skip_serializing_if = "unset")]
    pub pre_pull: bool,
    /// What to do when an object is changed in the cluster: Correct it (the default), or only Report it.
    #[serde(default, skip_serializing_if = "unset")]
    pub drift: DriftPolicy,
    /// When a new revision may be applied. It is fetched at once. Repair, rollback and a first install do not wait.
    #[serde(default, skip_serializing_if = "unset")]
    pub window: Option<Window>,
    /// Apply no new revision until this is lifted. Repair, rollback and a first install go on.
    #[serde(default, skip_serializing_if = "unset")]
    pub hold: bool,
    /// Start no further pass. One that has begun runs to its end.
    #[serde(default, skip_serializing_if = "unset")]
    pub suspend: bool,
    /// How often to ask the registry whether the tag has moved.
    #[serde(default = "default_interval")]
    pub interval: String,
    /// How long to wait before trying again after a failure.
    #[serde(default = "default_retry_interval")]
    pub retry_interval: String,
    /// How long a new revision may take to become healthy.
    #[serde(default = "default_timeout")]
    pub timeout: String,
}

fn default_interval() -> String {
    "60s".into()
}

fn default_retry_interval() -> String {
    "10s".into()
}

fn default_timeout() -> String {
    "120s".into()
}

impl Default for PalletSpec {
    fn default() -> Self {
        serde_json::from_value(serde_json::json!({"repo": "", "name": "", "prune": false}))
            .expect("every other field has a default")
    }
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct ParameterSource {
    /// ConfigMap or Secret.
    pub kind: SourceKind,
    /// The object's name.
    pub name: String,
    /// The object's namespace; the controller's own if left out.
    #[serde(default, skip_serializing_if = "unset")]
    pub namespace: String,
    /// Go on without it when it does not exist.
    #[serde(default, skip_serializing_if = "unset")]
    pub optional: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize, JsonSchema)]
pub enum SourceKind {
    ConfigMap,
    Secret,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Dependency {
    /// The name of the pallet to wait for.
    #[schemars(length(min = 1, max = 253))]
    pub name: String,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub enum DriftPolicy {
    #[default]
    Correct,
    Report,
}
