//! Lumper as a pod, and real containers under a real kubelet: `cargo test --test node`, as root.
//!
//! Each test has a [`rig::Site`] of its own, and asks the app which version it serves.

pub mod rig;
#[path = "../it/support/mod.rs"]
pub mod support;

mod bad_releases;
mod bundles;
mod containment;
mod installation;
mod kubelet;
mod own_upgrades;
mod releases;
