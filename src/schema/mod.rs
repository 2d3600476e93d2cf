//! The fields and types of each kind, with no cluster to ask.
//!
//! OpenAPI is reduced to a `Shape` (`openapi`): that of Kubernetes once, into a file (`builtin`), and that of a CRD when
//! it is met. `check` holds a rendered object against its shape, and `source` finds each fault's line. `stand_in` lets a
//! pallet be rendered before its parameters have values.

pub mod builtin;
mod check;
mod fault;
mod openapi;
mod shape;
mod source;
mod stand_in;
#[cfg(test)]
mod tests;

use std::{collections::BTreeMap, sync::Arc};

pub use fault::{Fault, FaultKind, Step};
use serde_json::Value;
pub use shape::{List, Object, Shape};
pub use source::Sources;
pub use stand_in::StandIns;

use crate::api::{GroupKind, split_api_version};

/// The built-in kinds, and those of the CRDs that were added.
#[derive(Clone, Default)]
pub struct Schemas {
    /// By kind and served version.
    custom: BTreeMap<GroupKind, Arc<BTreeMap<String, Shape>>>,
}

#[derive(Debug, PartialEq)]
pub enum Checked {
    Faults(Vec<Fault>),
    /// The kind is known, but only at these values of `apiVersion`.
    OtherVersions(Vec<String>),
    NoSchema,
}

impl Schemas {
    /// Adds a CRD's kind, in place of any earlier schema of it. Returns whether the object is a CRD.
    pub fn add(&mut self, object: &Value) -> bool {
        let spec = &object["spec"];
        let is_crd = object["apiVersion"] == "apiextensions.k8s.io/v1" && object["kind"] == "CustomResourceDefinition";
        let (true, Some(group), Some(kind)) = (is_crd, spec["group"].as_str(), spec["names"]["kind"].as_str()) else {
            return false;
        };
        let served = spec["versions"].as_array().into_iter().flatten().filter(|version| version["served"] != false);
        let shapes = served.filter_map(|version| {
            Some((version["name"].as_str()?.to_owned(), openapi::custom(&version["schema"]["openAPIV3Schema"])))
        });
        self.custom.insert(GroupKind::new(group, kind), Arc::new(shapes.collect()));
        true
    }

    pub fn check(&self, object: &Value) -> Checked {
        let (group, version) = split_api_version(object["apiVersion"].as_str().unwrap_or_default());
        let kind = GroupKind::new(group, object["kind"].as_str().unwrap_or_default());
        let versions: Vec<(&str, &Shape)> = match self.custom.get(&kind) {
            Some(versions) => versions.iter().map(|(version, shape)| (version.as_str(), shape)).collect(),
            None => builtin::versions(&kind).collect(),
        };
        // Other groups have kinds whose names may hold almost anything, such as a Role.
        let needs_dns_name =
            self.custom.contains_key(&kind) || matches!(group, "" | "apps" | "batch") && kind.kind != "Event";
        let api_version = |version| if group.is_empty() { version } else { format!("{group}/{version}") };
        match versions.iter().find(|(known, _)| *known == version) {
            Some((_, shape)) => Checked::Faults(check::check(object, shape, needs_dns_name)),
            None if versions.is_empty() => Checked::NoSchema,
            None => {
                Checked::OtherVersions(versions.iter().map(|(known, _)| api_version((*known).to_owned())).collect())
            }
        }
    }
}
