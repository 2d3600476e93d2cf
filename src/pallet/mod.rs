//! The artifact format.

mod artifact;
mod definition;
mod layer;
mod limits;
mod packed;

pub use artifact::{ARTIFACT_TYPE, Artifact, Blobs, CONFIG_TYPE, Descriptor, LAYER_TYPE, MANIFEST_TYPE};
pub use definition::{Definition, Dependency, Parameter, ParameterType};
pub use layer::{Layer, Role, Selection};
pub use limits::{Limits, Size};
pub use packed::Packed;
