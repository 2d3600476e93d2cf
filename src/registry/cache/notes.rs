//! What the cache knows about its content. A note that is lost or unreadable costs only a request.

use std::{
    fs, io,
    path::{Path, PathBuf},
};

use serde::de::DeserializeOwned;

use super::{Cache, NOTES, TAGS};
use crate::{
    api::Digest,
    registry::{Login, Reference, Repository, Resolved, signature::Signature},
};

/// Enough for every key of a rotation.
const MAX_SIGNATURES: usize = 8;

impl Cache {
    /// A note's name starts with its manifest's digest, which is how eviction finds it.
    fn note(&self, digest: &Digest, topic: &str) -> PathBuf {
        self.folder(NOTES).join(format!("{}.{topic}", digest.hex()))
    }

    pub(in crate::registry) fn was_pulled(&self, digest: &Digest, repository: &Repository, login: &Login) -> bool {
        self.note(digest, &key(repository, login)).exists()
    }

    pub(in crate::registry) fn note_pull(
        &self,
        digest: &Digest,
        repository: &Repository,
        login: &Login,
    ) -> io::Result<()> {
        let note = self.note(digest, &key(repository, login));
        if note.exists() { Ok(()) } else { self.write(&note, b"") }
    }

    pub(in crate::registry) fn signatures(&self, digest: &Digest) -> Vec<Signature> {
        read_json(&self.note(digest, "signatures")).unwrap_or_default()
    }

    pub(in crate::registry) fn note_signature(&self, digest: &Digest, signature: Signature) -> io::Result<()> {
        let mut signatures = self.signatures(digest);
        signatures.retain(|kept| *kept != signature);
        signatures.insert(0, signature);
        signatures.truncate(MAX_SIGNATURES);
        self.write(&self.note(digest, "signatures"), &serde_json::to_vec(&signatures)?)
    }

    pub(in crate::registry) fn resolution(&self, reference: &Reference, login: &Login) -> Option<Resolved> {
        read_json(&self.folder(TAGS).join(key(reference, login)))
    }

    pub(in crate::registry) fn note_resolution(
        &self,
        reference: &Reference,
        login: &Login,
        to: &Resolved,
    ) -> io::Result<()> {
        self.write(&self.folder(TAGS).join(key(reference, login)), &serde_json::to_vec(to)?)
    }
}

fn key(name: impl std::fmt::Display, login: &Login) -> String {
    Digest::of(format!("{name}\n{}", login.scope()).as_bytes()).hex()
}

pub(super) fn read_json<T: DeserializeOwned>(path: &Path) -> Option<T> {
    serde_json::from_slice(&fs::read(path).ok()?).ok()
}
