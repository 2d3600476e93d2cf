//! The labels, annotations and other names that Lumper reads from and writes to a cluster.

macro_rules! warehouse {
    ($name:literal) => {
        concat!("warehouse.edge.ncr.com/", $name)
    };
}

pub const GROUP: &str = "warehouse.edge.ncr.com";
pub const API_VERSION: &str = warehouse!("v1alpha1");
pub const FIELD_MANAGER: &str = "lumper";
pub const FINALIZER: &str = warehouse!("finalizer");
/// Where the controller runs unless told otherwise.
pub const SYSTEM_NAMESPACE: &str = "lumper-system";

/// On every applied object: the pallet that owns it.
pub const OWNER_LABEL: &str = warehouse!("pallet");
/// On an UnpackedPallet or Shipment: a new value asks for a full pass.
pub const REQUESTED_AT: &str = warehouse!("requested-at");

// On shipped objects.
pub const PRUNE: &str = warehouse!("prune");
pub const FORCE: &str = warehouse!("force");
pub const SUBSTITUTE: &str = warehouse!("substitute");
pub const HEALTH: &str = warehouse!("health");
pub const APPLY: &str = warehouse!("apply");
pub const IGNORE: &str = warehouse!("ignore");
pub const WAVE: &str = warehouse!("wave");

// On the layers of an artifact.
pub const LAYER: &str = warehouse!("layer");
pub const CAPABILITY: &str = warehouse!("capability");
pub const PROVIDER: &str = warehouse!("provider");

/// The prefix of the markers and owner labels of Flux's kustomize-controller.
pub const FLUX_PREFIX: &str = "kustomize.toolkit.fluxcd.io/";
