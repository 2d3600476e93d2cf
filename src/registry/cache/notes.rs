//! What the cache knows about its content. A note that is lost or unreadable costs only a request.
//!
//! Each note that is read or made is also remembered, so it serves while the disk refuses it, and can be written again.

use std::{
    collections::HashMap,
    io,
    path::{Path, PathBuf},
};

use serde::{Serialize, de::DeserializeOwned};

use super::{Cache, NOTES, TAGS, folders::read_file};
use crate::{
    api::Digest,
    registry::{Login, Reference, Repository, Resolved, signature::Signature},
};

/// Enough for every key of a rotation.
const MAX_SIGNATURES: usize = 8;
/// A larger file is not one that the cache wrote.
const MAX_NOTE: u64 = 16 << 20;

pub(super) type Notes = HashMap<Name, Note>;

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(super) enum Name {
    Pull { manifest: Digest, by: Digest },
    Signatures { manifest: Digest },
    Resolution { of: Digest },
}

#[derive(Clone, PartialEq)]
pub(super) struct Note {
    /// The note is of use for as long as this is cached or pinned.
    manifest: Digest,
    content: Box<[u8]>,
}

impl Cache {
    pub(in crate::registry) fn was_pulled(&self, digest: &Digest, repository: &Repository, login: &Login) -> bool {
        let name = Name::Pull { manifest: *digest, by: key(repository, login) };
        self.recall(name, |_| Some((*digest, ()))).is_some()
    }

    pub(in crate::registry) fn note_pull(&self, digest: &Digest, repository: &Repository, login: &Login) {
        self.note(Name::Pull { manifest: *digest, by: key(repository, login) }, *digest, Vec::new());
    }

    pub(in crate::registry) fn signatures(&self, digest: &Digest) -> Vec<Signature> {
        let parse = |json: &[u8]| Some((*digest, serde_json::from_slice(json).ok()?));
        self.recall(Name::Signatures { manifest: *digest }, parse).unwrap_or_default()
    }

    pub(in crate::registry) fn note_signature(&self, digest: &Digest, signature: Signature) {
        let mut signatures = self.signatures(digest);
        signatures.retain(|kept| *kept != signature);
        signatures.insert(0, signature);
        signatures.truncate(MAX_SIGNATURES);
        self.note_json(Name::Signatures { manifest: *digest }, *digest, &signatures);
    }

    pub(in crate::registry) fn resolution(&self, reference: &Reference, login: &Login) -> Option<Resolved> {
        let parse = |json: &[u8]| serde_json::from_slice(json).ok().map(|to: Resolved| (to.digest, to));
        self.recall(Name::Resolution { of: key(reference, login) }, parse)
    }

    pub(in crate::registry) fn note_resolution(&self, reference: &Reference, login: &Login, to: &Resolved) {
        self.note_json(Name::Resolution { of: key(reference, login) }, to.digest, to);
    }

    pub(super) fn save_notes(&self) -> io::Result<()> {
        let names: Vec<_> = self.0.notes.lock().keys().copied().collect();
        names.into_iter().try_for_each(|name| self.save_note(name))
    }

    pub(super) fn forget_orphaned_notes(&self) {
        let kept = self.0.pins.lock().manifests();
        self.0.notes.lock().retain(|_, note| kept.contains(&note.manifest) || self.contains(&note.manifest));
    }

    /// `parse` gives the manifest that the note is about, and its meaning.
    fn recall<T>(&self, name: Name, parse: impl FnOnce(&[u8]) -> Option<(Digest, T)>) -> Option<T> {
        let remembered = self.0.notes.lock().get(&name).map(|note| note.content.clone());
        let content = remembered.or_else(|| read_file(&self.note_path(name), MAX_NOTE).map(Into::into))?;
        let (manifest, meaning) = parse(&content)?;
        self.0.notes.lock().entry(name).or_insert(Note { manifest, content });
        Some(meaning)
    }

    fn note_json(&self, name: Name, manifest: Digest, value: &impl Serialize) {
        if let Ok(json) = serde_json::to_vec(value) {
            self.note(name, manifest, json);
        }
    }

    fn note(&self, name: Name, manifest: Digest, content: Vec<u8>) {
        self.0.notes.lock().insert(name, Note { manifest, content: content.into() });
        if let Err(error) = self.save_note(name) {
            tracing::debug!(%manifest, %error, "cannot write a note to the cache yet");
        }
    }

    fn save_note(&self, name: Name) -> io::Result<()> {
        let remembered = || self.0.notes.lock().get(&name).cloned();
        while let Some(note) = remembered() {
            self.write_if_different(&self.note_path(name), &note.content)?;
            // Another thread may have changed it meanwhile, and have written first.
            if remembered() == Some(note) {
                break;
            }
        }
        Ok(())
    }

    /// In `notes/`, a name starts with its manifest's digest, which is how eviction finds it.
    fn note_path(&self, name: Name) -> PathBuf {
        match name {
            Name::Pull { manifest, by } => self.folder(NOTES).join(format!("{}.{}", manifest.hex(), by.hex())),
            Name::Signatures { manifest } => self.folder(NOTES).join(format!("{}.signatures", manifest.hex())),
            Name::Resolution { of } => self.folder(TAGS).join(of.hex()),
        }
    }
}

fn key(name: impl std::fmt::Display, login: &Login) -> Digest {
    Digest::of(format!("{name}\n{}", login.scope()).as_bytes())
}

pub(super) fn read_json<T: DeserializeOwned>(path: &Path) -> Option<T> {
    serde_json::from_slice(&read_file(path, MAX_NOTE)?).ok()
}
