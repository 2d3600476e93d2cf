//! The labels, annotations and other names that Lumper reads from and writes to a cluster.

macro_rules! warehouse {
    ($name:literal) => {
        concat!("warehouse.edge.ncr.com/", $name)
    };
}

pub const GROUP: &str = "warehouse.edge.ncr.com";
pub const VERSION: &str = "v1alpha1";
pub const API_VERSION: &str = warehouse!("v1alpha1");
pub const FIELD_MANAGER: &str = "lumper";
pub const FINALIZER: &str = warehouse!("finalizer");
/// Where the controller runs unless told otherwise.
pub const SYSTEM_NAMESPACE: &str = "lumper-system";

/// On every applied object: the pallet that owns it.
pub const OWNER_LABEL: &str = warehouse!("pallet");
/// On an UnpackedPallet or Shipment: a new value asks for a full pass.
pub const REQUESTED_AT: &str = warehouse!("requested-at");
/// Beside that, and with the same value: the pass may apply an update outside the window.
pub const APPLY_NOW: &str = warehouse!("apply-now");
/// Begins the value of a Site's request to let a rollback past the window. It asks no pallet for a full pass.
pub const ROLLBACK_REQUEST: &str = "rollback-";

/// On the pull jobs of `spec.prePull`: the UID of their pallet.
pub const PRE_PULL_LABEL: &str = warehouse!("pre-pull");
/// On a child pallet: its Shipment.
pub const SHIPMENT_LABEL: &str = warehouse!("shipment");
/// On a child pallet: a hash of what its Shipment last wrote.
pub const SHIPPED: &str = warehouse!("shipped");
/// On a child pallet: `prune` is set by its own entry, not by the Shipment.
pub const PRUNED_BY_ENTRY: &str = warehouse!("pruned-by-entry");
/// On a child pallet: it is suspended because its Shipment or its entry is.
pub const SUSPENDED_BY_SHIPMENT: &str = warehouse!("suspended-by-shipment");
/// On a child pallet: the tag by which its Shipment found its digest.
pub const TAG: &str = warehouse!("tag");
/// On a Shipment: the Site that keeps it.
pub const SITE: &str = warehouse!("site");
/// On such a Shipment: the number of the plan that it was last written from.
pub const PLAN: &str = warehouse!("plan");
/// The entry of a Site's `reportKey` Secret.
pub const REPORT_KEY: &str = "report.key";
/// The controller's own Deployment, and the copy of it that is kept while an upgrade is on probation.
pub const DEPLOYMENT: &str = "lumper";
pub const RESERVE_DEPLOYMENT: &str = "lumper-reserve";
/// The label and value that mark the parts of Lumper's own installation.
pub const OWN_PART: (&str, &str) = ("app.kubernetes.io/name", "lumper");

// On shipped objects.
pub const PRUNE: &str = warehouse!("prune");
pub const FORCE: &str = warehouse!("force");
pub const SUBSTITUTE: &str = warehouse!("substitute");
pub const HEALTH: &str = warehouse!("health");
pub const APPLY: &str = warehouse!("apply");
pub const IGNORE: &str = warehouse!("ignore");
pub const CIPHERTEXT: &str = warehouse!("ciphertext");
pub const WAVE: &str = warehouse!("wave");

// On the layers of an artifact.
pub const LAYER: &str = warehouse!("layer");
pub const CAPABILITY: &str = warehouse!("capability");
pub const PROVIDER: &str = warehouse!("provider");

/// The prefix of the markers and owner labels of Flux's kustomize-controller.
pub const FLUX_PREFIX: &str = "kustomize.toolkit.fluxcd.io/";

// Helm's annotations.
pub const HELM_HOOK: &str = "helm.sh/hook";
pub const HELM_HOOK_WEIGHT: &str = "helm.sh/hook-weight";
pub const HELM_RESOURCE_POLICY: &str = "helm.sh/resource-policy";

/// A pallet's name as a label value, which holds 63 characters at most.
pub fn label_value(name: &str) -> String {
    if name.len() <= 63 {
        return name.to_owned();
    }
    let head: String = name.chars().take(50).collect();
    format!("{head}-{}", super::Digest::of(name.as_bytes()).short())
}
