//! One `ENC[…]` value.

use aes_gcm::{
    AesGcm, KeyInit, Nonce,
    aead::{Aead, Payload, consts::U32},
    aes::Aes256,
};
use base64::{Engine, prelude::BASE64_STANDARD};

use super::tree::Value;

pub(super) const START: &str = "ENC[AES256_GCM,";

pub(super) struct Ciphertext<'a> {
    data: &'a str,
    iv: &'a str,
    tag: &'a str,
    pub r#type: &'a str,
}

impl<'a> Ciphertext<'a> {
    pub fn parse(text: &'a str) -> Option<Self> {
        let (data, rest) = text.strip_prefix(START)?.strip_prefix("data:")?.split_once(",iv:")?;
        let (iv, rest) = rest.split_once(",tag:")?;
        let (tag, rest) = rest.split_once(",type:")?;
        Some(Self { data, iv, tag, r#type: rest.strip_suffix(']')? })
    }

    /// The plaintext as the type that it had.
    pub fn typed(&self, plaintext: Vec<u8>) -> Option<Value> {
        let text = || str::from_utf8(&plaintext).ok();
        match self.r#type {
            "str" | "bytes" => Some(Value::Text(plaintext)),
            "int" => text()?.parse().ok().map(Value::Int),
            "float" => text()?.parse().ok().map(Value::Float),
            "bool" => text()?.to_lowercase().parse().ok().map(Value::Bool),
            "time" => Some(Value::Time(text()?.into())),
            _ => None,
        }
    }
}

/// The key of one file's values.
pub(super) struct DataKey(AesGcm<Aes256, U32>);

impl DataKey {
    pub fn new(bytes: &[u8]) -> Option<Self> {
        AesGcm::new_from_slice(bytes).ok().map(Self)
    }

    /// `context` binds a value to its place in the file.
    pub fn open(&self, ciphertext: &Ciphertext<'_>, context: &str) -> Option<Vec<u8>> {
        let decode = |text| BASE64_STANDARD.decode(text).ok();
        let nonce = Nonce::<U32>::try_from(&decode(ciphertext.iv)?[..]).ok()?;
        let message = [decode(ciphertext.data)?, decode(ciphertext.tag)?].concat();
        self.0.decrypt(&nonce, Payload { msg: &message, aad: context.as_bytes() }).ok()
    }
}
