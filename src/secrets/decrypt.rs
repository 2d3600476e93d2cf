//! Opens a tree's values in their order, and checks the MAC over them.

use sha2::{Digest, Sha256, Sha512};

use super::{
    cipher::{Ciphertext, DataKey},
    metadata::{Metadata, Rule},
    tree::{self, Document, Entry, Member, Value},
};
use crate::manifest::{Place, Problem};

const RESTORE: &str = "restore the file, and edit it only with `sops edit`";
/// These are in the inventory, which cannot be redacted; and masking them would leave no message readable.
const IDENTITY: [&str; 4] = ["apiVersion:", "kind:", "metadata:name:", "metadata:namespace:"];
/// Each value is bound to the keys above it, so that long keys over many values would take quadratic time.
const LONGEST_PATH: usize = 8 << 10;

/// Returns the values that were encrypted.
pub(super) fn documents(
    documents: &mut [Document],
    metadata: &Metadata,
    key: &DataKey,
    file: &Place,
) -> Result<Vec<Vec<u8>>, Problem> {
    let (rule, mac_covers_all) = (metadata.rule(), !metadata.is_mac_only_of_encrypted());
    let mut walk = Walk {
        key,
        rule,
        file,
        mac: Sha512::new(),
        mac_covers_all,
        public: &[],
        path: String::new(),
        values: Vec::new(),
    };
    if !mac_covers_all {
        // So that the setting cannot be switched on afterwards.
        walk.mac.update(Sha256::digest("sops"));
    }
    for document in documents {
        walk.public = if tree::is_object(document) { &IDENTITY } else { &[] };
        walk.members(document, false)?;
    }
    let recorded = metadata.get("mac").and_then(Ciphertext::parse);
    let cause = match recorded.and_then(|mac| key.open(&mac, metadata.get("lastmodified")?)) {
        Some(mac) if mac == hex::encode_upper(walk.mac.finalize()).as_bytes() => return Ok(walk.values),
        Some(_) => "the MAC does not match: a value was changed, added, removed or moved since SOPS wrote the file",
        None => "the MAC cannot be read: `mac` or `lastmodified` was changed since SOPS wrote the file",
    };
    Err(Problem::manifest(cause).at(file.clone()).help(RESTORE))
}

struct Walk<'a> {
    key: &'a DataKey,
    rule: Rule,
    file: &'a Place,
    mac: Sha512,
    mac_covers_all: bool,
    /// The paths in this document whose values are no secret.
    public: &'static [&'static str],
    /// The keys above, each followed by a colon.
    path: String,
    values: Vec<Vec<u8>>,
}

impl Walk<'_> {
    /// `is_matched` says that a key above matches the rule.
    fn members(&mut self, members: &mut [Member], is_matched: bool) -> Result<(), Problem> {
        for member in members {
            let text = match &*member {
                Member::Comment(text) | Member::Remark(text) => Some(text.as_str()),
                // In a list, an encrypted comment is written as an item.
                Member::Entry(entry) => entry.value.as_str().filter(|_| entry.key.is_none()),
            };
            match (text.and_then(|text| self.comment(text)), member) {
                (Some(comment), member) => *member = Member::Comment(comment),
                (None, Member::Entry(entry)) => self.entry(entry, is_matched)?,
                // As in SOPS, a comment that does not open stays as it is. The MAC covers none.
                (None, _) => {}
            }
        }
        Ok(())
    }

    fn comment(&self, text: &str) -> Option<String> {
        let ciphertext = Ciphertext::parse(text).filter(|it| it.r#type == "comment")?;
        let plaintext = self.key.open(&ciphertext, if self.path.is_empty() { ":" } else { &self.path })?;
        Some(String::from_utf8_lossy(&plaintext).into())
    }

    fn entry(&mut self, entry: &mut Entry, mut is_matched: bool) -> Result<(), Problem> {
        let above = self.path.len();
        if let Some(key) = &entry.key {
            self.path.extend([key, ":"]);
            if self.path.len() > LONGEST_PATH {
                return Err(Problem::manifest(format!("the keys above a value are longer than {LONGEST_PATH} bytes"))
                    .at(self.file.on(entry.line))
                    .help("shorten them"));
            }
            is_matched = is_matched || matches!(&self.rule, Rule::Only(it) | Rule::AllBut(it) if it.matches(key));
        }
        match &mut entry.value {
            Value::Null => {}
            Value::List(members) | Value::Map(members) => self.members(members, is_matched)?,
            value => self.scalar(value, is_matched).map_err(|what| {
                let path = self.path.trim_end_matches(':').replace(':', ".");
                Problem::manifest(format!("the value of `{path}` {what}")).at(self.file.on(entry.line)).help(RESTORE)
            })?,
        }
        self.path.truncate(above);
        Ok(())
    }

    fn scalar(&mut self, value: &mut Value, is_matched: bool) -> Result<(), &'static str> {
        let ciphertext = value.as_str().and_then(Ciphertext::parse);
        let is_encrypted = match self.rule {
            Rule::Only(_) => is_matched,
            Rule::AllBut(_) => !is_matched,
            Rule::AsWritten => ciphertext.is_some(),
        };
        // SOPS leaves an empty string as it is.
        if is_encrypted && value.as_str() != Some("") {
            let ciphertext = ciphertext.ok_or("is not encrypted, and by the file's own rule it must be")?;
            let opened = self.key.open(&ciphertext, &self.path).and_then(|plaintext| ciphertext.typed(plaintext));
            *value = opened.ok_or("does not decrypt: it was changed or moved since SOPS wrote the file")?;
            if !self.public.contains(&self.path.as_str()) {
                self.values.push(if let Value::Bool(it) = value { it.to_string().into() } else { value.bytes() });
            }
        }
        if is_encrypted || self.mac_covers_all {
            self.mac.update(value.bytes());
        }
        Ok(())
    }
}
