//! The age keys that a render may decrypt with.

use std::{io::Read, sync::Arc};

use age::{Decryptor, Identity, armor::ArmoredReader};

use super::{cipher::DataKey, metadata::Metadata};
use crate::{
    api::Digest,
    manifest::{Problem, ProblemKind},
};

type Key = Arc<dyn Identity + Send + Sync>;

#[derive(Clone)]
pub struct Keyring {
    keys: Vec<Key>,
    mark: u64,
    fallback: Fallback,
}

/// What becomes of a file that none of the keys opens.
#[derive(Clone, PartialEq, Eq)]
enum Fallback {
    Refuse { help: String },
    StandIns,
}

impl PartialEq for Keyring {
    fn eq(&self, other: &Self) -> bool {
        (self.mark, &self.fallback) == (other.mark, &other.fallback)
    }
}

impl Eq for Keyring {}

impl Keyring {
    /// An empty one. `help` is the way out for a file that none of its keys opens.
    pub fn new(help: impl Into<String>) -> Self {
        Self { keys: Vec::new(), mark: 0, fallback: Fallback::Refuse { help: help.into() } }
    }

    /// For a check, which goes on without the key.
    pub fn or_stand_ins(keyring: Option<Self>) -> Self {
        Self { fallback: Fallback::StandIns, ..keyring.unwrap_or_else(|| Self::new("")) }
    }

    /// Adds the keys of a file as `age-keygen` writes it. The error quotes none of it.
    pub fn add(&mut self, file: &[u8]) -> Result<(), String> {
        let text = String::from_utf8_lossy(file);
        let lines = text.trim_start_matches('\u{feff}').lines().map(str::trim).zip(1..);
        let before = self.keys.len();
        for (line, number) in lines.filter(|(line, _)| !line.is_empty() && !line.starts_with('#')) {
            self.keys.push(parse(line).map_err(|what| format!("has {what} on line {number}"))?);
        }
        self.mark = Digest::of(&[&self.mark.to_le_bytes(), file].concat()).fingerprint();
        if self.keys.len() == before { Err("has no key".into()) } else { Ok(()) }
    }

    /// Differs when a key does. It is not to be stored or shown.
    pub fn mark(&self) -> u64 {
        self.mark
    }

    pub(super) fn allows_stand_ins(&self) -> bool {
        self.fallback == Fallback::StandIns
    }

    pub(super) fn data_key(&self, metadata: &Metadata) -> Result<DataKey, Problem> {
        metadata.unsupported().map_or(Ok(()), Err)?;
        metadata.age("enc").find_map(|wrapped| self.unwrap(wrapped)).ok_or_else(|| {
            // A post-quantum recipient is two thousand letters long.
            let recipients = metadata.age("recipient").take(5).map(|it| &it[..it.floor_char_boundary(62)]);
            let cause =
                format!("no key opens this file, which is encrypted for {}", Vec::from_iter(recipients).join(", "));
            let problem = Problem::new(ProblemKind::Key, cause);
            if let Fallback::Refuse { help } = &self.fallback { problem.help(help) } else { problem }
        })
    }

    fn unwrap(&self, wrapped: &str) -> Option<DataKey> {
        let decryptor = Decryptor::new_buffered(ArmoredReader::new(wrapped.trim().as_bytes())).ok()?;
        let reader = decryptor.decrypt(self.keys.iter().map(|key| &**key as &dyn Identity)).ok()?;
        let mut bytes = Vec::new();
        reader.take(64).read_to_end(&mut bytes).ok()?;
        DataKey::new(&bytes)
    }
}

#[allow(deprecated, reason = "X25519 is what age-keygen makes by default, and what existing files are encrypted for")]
fn parse(line: &str) -> Result<Key, &'static str> {
    match (line.parse::<age::x25519::Identity>(), line.parse::<age::pq::Identity>()) {
        (Ok(key), _) => Ok(Arc::new(key)),
        (_, Ok(key)) => Ok(Arc::new(key)),
        _ if line.starts_with("age1") => Err("a public key, where the private one is needed,"),
        _ if line.starts_with("AGE-PLUGIN-") => Err("a plugin's key, which Lumper cannot use,"),
        _ if line.starts_with("-----BEGIN") => Err("an SSH, PGP or encrypted key, which Lumper cannot use,"),
        _ => Err("something that is no age key"),
    }
}
