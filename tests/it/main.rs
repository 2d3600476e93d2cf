//! Behaviour, tested against a real API server and a real registry: one module per feature.

pub mod support;

mod crds;
mod health_rules;
mod kruise_check;
mod kruise_distribution;
mod kruise_pulljob;
mod pallets;
mod registry;
mod registry_cache;
mod registry_environment;
mod registry_link;
mod registry_login;
mod sandbox;
mod signatures;
mod unpacking;
