//! The vocabulary that every other module shares: the two custom resources, their conditions, and the names and ids
//! that appear in a cluster.

mod digest;
mod directives;
mod id;
pub mod names;

pub use digest::{Digest, InvalidDigest};
pub use directives::{Directives, InvalidDirective, Sending, Switch, hands_off};
pub use id::{GroupKind, InvalidId, ObjectId, split_api_version};
