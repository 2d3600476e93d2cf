//! The sandbox's certificate authority, and the kubeconfigs that it signs.

use base64::{Engine, engine::general_purpose::STANDARD};
use rcgen::{
    BasicConstraints, CertificateParams, CertifiedIssuer, DistinguishedName, DnType, ExtendedKeyUsagePurpose, IsCa,
    KeyPair, KeyUsagePurpose, PKCS_ECDSA_P256_SHA256,
};
use serde_json::json;

use super::real::API_SERVICE;

pub struct Authority(CertifiedIssuer<'static, KeyPair>);

/// A certificate and its private key, as PEM.
pub struct Identity {
    pub certificate: String,
    pub key: String,
}

impl Authority {
    pub fn new() -> Result<Self, rcgen::Error> {
        let mut params = named("lumper-sandbox", CertificateParams::default());
        params.is_ca = IsCa::Ca(BasicConstraints::Unconstrained);
        params.key_usages = vec![KeyUsagePurpose::KeyCertSign];
        CertifiedIssuer::self_signed(params, key_pair()?).map(Self)
    }

    pub fn certificate(&self) -> String {
        self.0.pem()
    }

    pub fn server(&self) -> Result<Identity, rcgen::Error> {
        let names = ["127.0.0.1", "localhost", "kubernetes.default.svc"].map(String::from);
        let names: Vec<_> = names.into_iter().chain([API_SERVICE.to_string()]).collect();
        self.sign(named("kube-apiserver", CertificateParams::new(names)?), ExtendedKeyUsagePurpose::ServerAuth)
    }

    /// A kubeconfig with every right, under the name `user`.
    pub fn kubeconfig(&self, port: u16, user: &str) -> Result<String, rcgen::Error> {
        let mut params = named(user, CertificateParams::default());
        params.distinguished_name.push(DnType::OrganizationName, "system:masters");
        let identity = self.sign(params, ExtendedKeyUsagePurpose::ClientAuth)?;
        let name = "lumper-sandbox";
        let kubeconfig = json!({
            "apiVersion": "v1",
            "kind": "Config",
            "current-context": name,
            "contexts": [{"name": name, "context": {"cluster": name, "user": user}}],
            "clusters": [{"name": name, "cluster": {
                "server": format!("https://127.0.0.1:{port}"),
                "certificate-authority-data": STANDARD.encode(self.certificate()),
            }}],
            "users": [{"name": user, "user": {
                "client-certificate-data": STANDARD.encode(identity.certificate),
                "client-key-data": STANDARD.encode(identity.key),
            }}],
        });
        Ok(format!("{kubeconfig:#}\n"))
    }

    fn sign(&self, mut params: CertificateParams, usage: ExtendedKeyUsagePurpose) -> Result<Identity, rcgen::Error> {
        params.extended_key_usages = vec![usage];
        params.use_authority_key_identifier_extension = true;
        let key = key_pair()?;
        Ok(Identity { certificate: params.signed_by(&key, &self.0)?.pem(), key: key.serialize_pem() })
    }
}

/// The API server checks a client's certificate on every request, and P-384 would add half again to the cost of each.
pub fn key_pair() -> Result<KeyPair, rcgen::Error> {
    KeyPair::generate_for(&PKCS_ECDSA_P256_SHA256)
}

fn named(name: &str, mut params: CertificateParams) -> CertificateParams {
    params.distinguished_name = DistinguishedName::new();
    params.distinguished_name.push(DnType::CommonName, name);
    params
}
