//! The process's one TLS provider.

use std::sync::Arc;

use rustls::{
    SignatureAlgorithm, SignatureScheme,
    crypto::{CryptoProvider, KeyProvider, ring, ring::kx_group},
    pki_types::PrivateKeyDer,
    sign::{Signer, SigningKey},
};

/// Chooses ring as the process's TLS provider. It must run before the first client is built, and may run again.
#[allow(deprecated, reason = "ring lacks post-quantum key exchange, but is far smaller and needs no C++ toolchain")]
pub fn install_tls_provider() {
    // The default begins with P-384, which costs both ends of each new connection milliseconds.
    let kx_groups = vec![kx_group::X25519, kx_group::SECP256R1, kx_group::SECP384R1];
    // The only error is that a provider is installed already.
    let _ = CryptoProvider { kx_groups, key_provider: &UnpairedKeys, ..ring::default_provider() }.install_default();
}

/// Keys that do not show their public half. rustls would parse our own certificate to compare the two, and it refuses
/// X.509 version 1, which MicroK8s issues and an API server takes.
#[derive(Debug)]
struct UnpairedKeys;

#[derive(Debug)]
struct Unpaired(Arc<dyn SigningKey>);

impl KeyProvider for UnpairedKeys {
    fn load_private_key(&self, key: PrivateKeyDer<'static>) -> Result<Arc<dyn SigningKey>, rustls::Error> {
        Ok(Arc::new(Unpaired(ring::sign::any_supported_type(&key)?)))
    }
}

impl SigningKey for Unpaired {
    fn choose_scheme(&self, offered: &[SignatureScheme]) -> Option<Box<dyn Signer>> {
        self.0.choose_scheme(offered)
    }

    fn algorithm(&self) -> SignatureAlgorithm {
        self.0.algorithm()
    }
}
