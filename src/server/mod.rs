//! What the API server says, as plain data: its errors, and objects' metadata and managed fields.

mod error;
pub mod fields;
mod metadata;
mod refusal;

use std::hash::{DefaultHasher, Hash, Hasher};

pub use error::ApiError;
pub use metadata::{Head, Metadata, Owner, version};
pub use refusal::Refusal;

/// A hash to compare with others of the same process. It is never stored.
pub fn mark(value: &(impl Hash + ?Sized)) -> u64 {
    let mut hasher = DefaultHasher::new();
    value.hash(&mut hasher);
    hasher.finish()
}
