//! Made-up values of the right type, so that a file can be checked and compared without its key.

use super::{
    cipher::Ciphertext,
    tree::{self, Document, Member, Value},
};
use crate::api::Digest;

/// With its seven hex digits, it passes as a name and as base64.
const START: &str = "encrypted";

pub fn has_stand_in(text: &str) -> bool {
    text.split(START).skip(1).any(|rest| rest.bytes().take_while(u8::is_ascii_hexdigit).count() >= 7)
}

/// Returns whether an object's kind or name is encrypted. One of an unknown kind is left out.
pub(super) fn fill(documents: &mut [Document]) -> bool {
    let hides = |members: &[Member], keys: [&str; 2]| {
        keys.iter().any(|key| tree::get(members, key).and_then(Value::as_str).and_then(Ciphertext::parse).is_some())
    };
    let mut is_anonymous = false;
    for document in documents {
        if let Some(Value::Map(metadata)) = tree::get(document, "metadata").filter(|_| tree::is_object(document)) {
            is_anonymous |= hides(metadata, ["name", "namespace"]);
            if hides(document, ["apiVersion", "kind"]) {
                is_anonymous = true;
                document.clear();
            }
        }
        replace(document);
    }
    is_anonymous
}

fn replace(members: &mut [Member]) {
    for member in members {
        let Member::Entry(entry) = member else { continue };
        if let Value::List(members) | Value::Map(members) = &mut entry.value {
            replace(members);
        }
        let Some((text, ciphertext)) = entry.value.as_str().and_then(|it| Some((it, Ciphertext::parse(it)?))) else {
            continue;
        };
        // `sops edit` keeps the ciphertext of a value that stays, so a comparison shows which ones change.
        let number = Digest::of(text.as_bytes()).fingerprint() as u32 >> 4;
        match ciphertext.r#type {
            "comment" => *member = Member::Comment(String::new()),
            "int" | "float" => entry.value = Value::Int(i64::from(number % 65_535) + 1),
            "bool" => entry.value = Value::Bool(number.is_multiple_of(2)),
            _ => entry.value = Value::Text(format!("{START}{number:07x}").into()),
        }
    }
}
