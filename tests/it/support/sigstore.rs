//! A Sigstore of the test's own: an authority that certifies signers for ten minutes, and a log that vouches for the time.

use base64::{Engine, prelude::BASE64_STANDARD};
use lumper::{
    api::Digest,
    pallet::{MANIFEST_TYPE, Packed},
};
use p256::{
    ecdsa::{Signature, SigningKey, signature::Signer},
    pkcs8::DecodePrivateKey,
};
use rcgen::{
    CertificateParams, CertifiedIssuer, CustomExtension, ExtendedKeyUsagePurpose, KeyPair, KeyUsagePurpose,
    PKCS_ECDSA_P256_SHA256, PublicKeyData, SanType, date_time_ymd,
};
use serde_json::{Value, json};

use super::{cosign::Format, distribution::authority};

pub const ISSUER: &str = "https://login.example.test";
/// 2024-01-01, when every certificate begins. All have long expired, as real ones have when they are checked.
const ISSUED: u64 = 1_704_067_200;
const STATEMENT_TYPE: &str = "application/vnd.in-toto+json";

pub struct Sigstore {
    authority: CertifiedIssuer<'static, KeyPair>,
    log: KeyPair,
}

/// What is signed, by whom and when.
#[derive(Clone, Copy)]
pub struct Signing<'a> {
    pub issuer: &'a str,
    pub email: &'a str,
    pub digest: Digest,
    /// Since the certificate was issued.
    pub after_seconds: u64,
    /// An attestation is none.
    pub is_approval: bool,
}

impl<'a> Signing<'a> {
    pub fn by(email: &'a str, digest: Digest) -> Self {
        Self { issuer: ISSUER, email, digest, after_seconds: 5, is_approval: true }
    }
}

fn base64(bytes: impl AsRef<[u8]>) -> String {
    BASE64_STANDARD.encode(bytes)
}

fn sign(key: &KeyPair, message: &str) -> String {
    let signature: Signature = SigningKey::from_pkcs8_der(&key.serialize_der()).unwrap().sign(message.as_bytes());
    base64(signature.to_der())
}

fn hash(text: &str) -> Value {
    json!({"algorithm": "sha256", "value": Digest::of(text.as_bytes()).hex()})
}

impl Sigstore {
    pub fn generate() -> Self {
        Self { authority: authority("signers"), log: KeyPair::generate_for(&PKCS_ECDSA_P256_SHA256).unwrap() }
    }

    pub fn trusted_root(&self) -> Value {
        let since = json!({"start": "2020-01-01T00:00:00Z"});
        let key = base64(self.log.subject_public_key_info());
        json!({
            "mediaType": "application/vnd.dev.sigstore.trustedroot+json;version=0.1",
            "certificateAuthorities": [{
                "uri": "https://authority.example.test", "validFor": since,
                "certChain": {"certificates": [{"rawBytes": base64(self.authority.der())}]},
            }],
            "tlogs": [{
                "baseUrl": "https://log.example.test", "hashAlgorithm": "SHA2_256", "logId": self.log_id(),
                "publicKey": {"rawBytes": key, "keyDetails": "PKIX_ECDSA_P256_SHA_256", "validFor": since},
            }],
        })
    }

    fn log_id(&self) -> Value {
        json!({"keyId": base64(hex::decode(Digest::of(&self.log.subject_public_key_info()).hex()).unwrap())})
    }

    fn certify(&self, key: &KeyPair, signing: Signing) -> rcgen::Certificate {
        let mut params = CertificateParams::default();
        params.not_before = date_time_ymd(2024, 1, 1);
        params.not_after = params.not_before + std::time::Duration::from_secs(600);
        params.subject_alt_names = vec![SanType::Rfc822Name(signing.email.try_into().unwrap())];
        params.key_usages = vec![KeyUsagePurpose::DigitalSignature];
        params.extended_key_usages = vec![ExtendedKeyUsagePurpose::CodeSigning];
        let issuer = [&[0x0c, u8::try_from(signing.issuer.len()).unwrap()], signing.issuer.as_bytes()].concat();
        params.custom_extensions = vec![CustomExtension::from_oid_content(&[1, 3, 6, 1, 4, 1, 57264, 1, 8], issuer)];
        params.signed_by(key, &self.authority).unwrap()
    }

    /// The log's entry, and its signature of it.
    fn record(&self, kind: &str, spec: Value, signing: Signing) -> (Value, String) {
        let body = base64(json!({"apiVersion": "0.0.1", "kind": kind, "spec": spec}).to_string());
        let (log, time) = (Digest::of(&self.log.subject_public_key_info()).hex(), ISSUED + signing.after_seconds);
        let entry = json!({"body": body, "integratedTime": time, "logID": log, "logIndex": 7});
        let promise = sign(&self.log, &entry.to_string());
        (entry, promise)
    }

    /// A manifest whose one layer is the signature, in the form that cosign stores.
    pub fn sign(&self, signing: Signing, format: Format) -> Packed {
        let key = KeyPair::generate_for(&PKCS_ECDSA_P256_SHA256).unwrap();
        let certificate = self.certify(&key, signing);
        let (media_type, blob, annotations) = match format {
            Format::Bundle => {
                let claim =
                    if signing.is_approval { "https://sigstore.dev/cosign/sign/v1" } else { "https://scan.test" };
                let subject = json!([{"digest": {"sha256": signing.digest.hex()}, "annotations": {}}]);
                let statement = json!({
                    "_type": "https://in-toto.io/Statement/v1", "subject": subject, "predicateType": claim, "predicate": {},
                });
                let payload = statement.to_string();
                let signed = format!("DSSEv1 {} {STATEMENT_TYPE} {} {payload}", STATEMENT_TYPE.len(), payload.len());
                let signature = sign(&key, &signed);
                let envelope = json!({"payload": base64(&payload), "payloadType": STATEMENT_TYPE, "signatures": [{"sig": signature}]});
                let spec = json!({
                    "envelopeHash": hash(&envelope.to_string()), "payloadHash": hash(&payload),
                    "signatures": [{"signature": signature, "verifier": base64(certificate.pem())}],
                });
                let (entry, promise) = self.record("dsse", spec, signing);
                let media_type = "application/vnd.dev.sigstore.bundle+json;version=0.1";
                let material = json!({
                    "x509CertificateChain": {"certificates": [{"rawBytes": base64(certificate.der())}]},
                    "tlogEntries": [{
                        "logIndex": "7", "logId": self.log_id(), "kindVersion": {"kind": "dsse", "version": "0.0.1"},
                        "integratedTime": entry["integratedTime"].to_string(), "canonicalizedBody": entry["body"],
                        "inclusionPromise": {"signedEntryTimestamp": promise},
                    }],
                });
                let bundle =
                    json!({"mediaType": media_type, "verificationMaterial": material, "dsseEnvelope": envelope});
                (media_type, bundle.to_string(), json!({}))
            }
            Format::Legacy => {
                let claim = if signing.is_approval { "cosign container image signature" } else { "a scan" };
                let image = json!({"docker-manifest-digest": signing.digest});
                let payload = json!({"critical": {"type": claim, "image": image}}).to_string();
                let signature = sign(&key, &payload);
                let signed = json!({"content": signature, "publicKey": {"content": base64(certificate.pem())}});
                let spec = json!({"data": {"hash": hash(&payload)}, "signature": signed});
                let (entry, promise) = self.record("hashedrekord", spec, signing);
                let annotations = json!({
                    "dev.cosignproject.cosign/signature": signature,
                    "dev.sigstore.cosign/certificate": certificate.pem(),
                    "dev.sigstore.cosign/bundle": json!({"SignedEntryTimestamp": promise, "Payload": entry}).to_string(),
                });
                ("application/vnd.dev.cosign.simplesigning.v1+json", payload, annotations)
            }
        };
        let (digest, empty) = (Digest::of(blob.as_bytes()), Digest::of(b"{}"));
        let manifest = json!({
            "schemaVersion": 2, "mediaType": MANIFEST_TYPE,
            "config": {"mediaType": "application/vnd.oci.empty.v1+json", "digest": empty, "size": 2},
            "layers": [{"mediaType": media_type, "digest": digest, "size": blob.len(), "annotations": annotations}],
        });
        let blobs = [(digest, blob.into()), (empty, "{}".into())].into();
        Packed { manifest: manifest.to_string().into(), blobs, ..Packed::default() }
    }
}
