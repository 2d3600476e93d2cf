//! Lumper keeps a Kubernetes cluster equal to a set of OCI artifacts.
//!
//! The supported interface is the `lumper` command and its custom resources. The modules are public only so that the
//! tests and the benchmark can reach them, and may change in any release. Each uses only those declared before it.

#[doc(hidden)]
pub mod backoff;

#[doc(hidden)]
pub mod graph;

mod heap;

#[doc(hidden)]
pub mod api;

#[doc(hidden)]
pub mod window;

#[doc(hidden)]
pub mod manifest;

#[doc(hidden)]
pub mod secrets;

#[doc(hidden)]
pub mod overlay;

#[doc(hidden)]
pub mod pallet;

#[doc(hidden)]
pub mod health;

#[doc(hidden)]
pub mod kinds;

#[doc(hidden)]
pub mod schema;

#[doc(hidden)]
pub mod render;

mod migrate;

#[doc(hidden)]
pub mod registry;

#[doc(hidden)]
pub mod image;

#[doc(hidden)]
pub mod server;

#[doc(hidden)]
pub mod plan;

#[doc(hidden)]
pub mod fleet;

mod bundle;

#[doc(hidden)]
pub mod tasks;

#[doc(hidden)]
pub mod cluster;

mod monitor;

#[doc(hidden)]
pub mod controller;

#[doc(hidden)]
pub mod kruise;

#[doc(hidden)]
pub mod sandbox;

#[doc(hidden)]
pub mod cli;

/// Chooses ring as the process's TLS provider. It must run before the first client is built, and may run again.
#[doc(hidden)]
#[allow(deprecated, reason = "ring lacks post-quantum key exchange, but is far smaller and needs no C++ toolchain")]
pub fn install_tls_provider() {
    use rustls::crypto::{CryptoProvider, ring, ring::kx_group};

    // The default begins with P-384, which costs both ends of each new connection milliseconds.
    let kx_groups = vec![kx_group::X25519, kx_group::SECP256R1, kx_group::SECP384R1];
    // The only error is that a provider is installed already.
    let _ = CryptoProvider { kx_groups, ..ring::default_provider() }.install_default();
}
