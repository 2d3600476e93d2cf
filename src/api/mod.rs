//! The vocabulary that every other module shares: the custom resources, their conditions, and the names and ids
//! that appear in a cluster.

mod access;
mod condition;
mod crd;
mod digest;
mod directives;
mod duration;
mod health_rule;
mod id;
pub mod names;
mod namespaced_name;
mod overrides;
mod pallet;
mod pallet_status;
mod render;
mod resource;
mod selector;
mod shipment;
mod site;
mod window;

pub use access::{AccessSpec, Identity, Verify};
pub use condition::{Condition, ConditionStatus, ConditionType, Conditions, Moment, Reason};
pub use crd::{definitions, tidy_schema};
pub use digest::{Digest, InvalidDigest};
pub use directives::{Directives, Hook, InvalidDirective, Sending, Switch, hands_off};
pub use duration::{InvalidDuration, parse_duration, parse_duration_or_zero};
pub use health_rule::HealthRule;
pub use id::{GroupKind, InvalidId, ObjectId, split_api_version};
pub use namespaced_name::NamespacedName;
pub use overrides::{Image, Patch, PatchTarget};
pub use pallet::{Dependency, DriftPolicy, PalletSpec, ParameterSource, SourceKind, UnpackedPallet};
pub use pallet_status::{
    Attempt, Edition, Ending, FailedRevision, Inventory, InventoryEntry, JobRecord, JobState, PalletStatus,
    PastRevision, Probation, Recipe, Resolution,
};
pub use render::{Decryption, DecryptionProvider, RenderSpec, Substitute, Unpack};
pub use resource::{Custom, Spec, Status, Summary, collection};
pub(crate) use selector::{Labels, check_label};
pub use shipment::{Child, Entry, Settings, Shipment, ShipmentSpec, ShipmentStatus};
pub use site::{Assignment, FollowedPlan, SentReport, Site, SiteRelease, SiteSpec, SiteStatus, SiteTrust, Soak};
pub use window::Window;
