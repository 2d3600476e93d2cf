//! Behaviour, tested against a real API server and a real registry: one module per feature.

pub mod support;

mod health_rules;
mod sandbox;
