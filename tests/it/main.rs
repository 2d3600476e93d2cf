//! Behaviour, tested against a real API server and a real registry: one module per feature.

pub mod cloneset_rig;
pub mod support;

mod adoption;
mod bad_input;
mod cloneset;
mod cloneset_faults;
mod cloneset_pallet;
mod crds;
mod dependencies;
mod drift;
mod economy;
mod force;
mod health_rules;
mod kruise_check;
mod kruise_distribution;
mod kruise_pallets;
mod kruise_prepull;
mod kruise_pulljob;
mod layers;
mod offline;
mod operating;
mod pallets;
mod permissions;
mod preview;
mod redaction;
mod registry;
mod registry_cache;
mod registry_environment;
mod registry_link;
mod registry_login;
mod rollback;
mod sandbox;
mod shipment_moves;
mod shipments;
mod signatures;
mod unpacking;
