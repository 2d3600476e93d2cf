//! The P-256 keys that sign plans and reports.

use std::{fmt, str::FromStr};

use base64::{Engine, prelude::BASE64_STANDARD};
use p256::{
    SecretKey,
    ecdsa::{Signature, SigningKey, signature::Signer},
    pkcs8::{DecodePrivateKey, DecodePublicKey, EncodePublicKey},
};
use ring::{
    rand::SystemRandom,
    signature::{ECDSA_P256_SHA256_ASN1, ECDSA_P256_SHA256_ASN1_SIGNING, EcdsaKeyPair, UnparsedPublicKey},
};
use serde::{Deserialize, Deserializer, Serialize, Serializer};

use crate::api::Digest;

/// An uncompressed point, with which the DER form ends.
const POINT_SIZE: usize = 65;

/// Held as DER, and written as the base64 of that.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct PublicKey(Box<[u8]>);

#[derive(Clone)]
pub struct PrivateKey(SigningKey);

impl PublicKey {
    fn of(key: &p256::PublicKey) -> Self {
        Self(key.to_public_key_der().expect("a point has a DER form").as_bytes().into())
    }

    /// Every public key in a PEM file.
    pub fn all_in(file: &[u8]) -> Result<Vec<Self>, &'static str> {
        let blocks = pem::parse_many(file).ok().filter(|blocks| !blocks.is_empty());
        blocks.ok_or("it holds no key in PEM form")?.iter().map(|block| Self::from_der(block.contents())).collect()
    }

    fn from_der(der: &[u8]) -> Result<Self, &'static str> {
        p256::PublicKey::from_public_key_der(der).map(|key| Self::of(&key)).or(Err("this is not a P-256 public key"))
    }

    pub fn to_pem(&self) -> String {
        to_pem("PUBLIC KEY", &self.0)
    }

    /// What people tell keys apart by.
    pub fn id(&self) -> String {
        Digest::of(&self.0).short()
    }

    /// By ring, which is five times as fast as p256, and headquarters checks a report of every site.
    pub(super) fn has_signed(&self, message: &[u8], signature: &str) -> bool {
        let key = UnparsedPublicKey::new(&ECDSA_P256_SHA256_ASN1, &self.0[self.0.len() - POINT_SIZE..]);
        BASE64_STANDARD.decode(signature).is_ok_and(|signature| key.verify(message, &signature).is_ok())
    }
}

impl PrivateKey {
    /// A new key, with its PEM form.
    pub fn generate() -> (Self, String) {
        let der = EcdsaKeyPair::generate_pkcs8(&ECDSA_P256_SHA256_ASN1_SIGNING, &SystemRandom::new());
        let pem = to_pem("PRIVATE KEY", der.expect("the system gives random numbers").as_ref());
        (Self::from_pem(pem.as_bytes()).expect("a new key can be read"), pem)
    }

    /// The error quotes nothing of the file.
    pub fn from_pem(file: &[u8]) -> Result<Self, &'static str> {
        let blocks = pem::parse_many(file).unwrap_or_default();
        let key = match blocks.iter().find(|block| block.tag().ends_with("PRIVATE KEY")) {
            Some(block) if block.tag().starts_with("ENCRYPTED") => return Err("this key is encrypted"),
            Some(block) if block.tag() == "EC PRIVATE KEY" => SecretKey::from_sec1_der(block.contents()).ok(),
            Some(block) => SecretKey::from_pkcs8_der(block.contents()).ok(),
            None if blocks.is_empty() => return Err("this is no key in PEM form"),
            None => return Err("this is a public key, where the private one is needed"),
        };
        key.map(|key| Self(key.into())).ok_or("this is not a P-256 key")
    }

    pub fn public(&self) -> PublicKey {
        PublicKey::of(&self.0.verifying_key().into())
    }

    pub(super) fn sign(&self, message: &[u8]) -> String {
        let signature: Signature = self.0.sign(message);
        BASE64_STANDARD.encode(signature.to_der())
    }
}

fn to_pem(tag: &str, der: &[u8]) -> String {
    pem::encode_config(&pem::Pem::new(tag, der), pem::EncodeConfig::new().set_line_ending(pem::LineEnding::LF))
}

impl FromStr for PublicKey {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let der = BASE64_STANDARD.decode(text.trim()).ok().or_else(|| Some(pem::parse(text).ok()?.into_contents()));
        Self::from_der(&der.unwrap_or_default())
    }
}

impl fmt::Display for PublicKey {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&BASE64_STANDARD.encode(&self.0))
    }
}

impl Serialize for PublicKey {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_str(self)
    }
}

impl<'de> Deserialize<'de> for PublicKey {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        String::deserialize(deserializer)?.parse().map_err(serde::de::Error::custom)
    }
}
