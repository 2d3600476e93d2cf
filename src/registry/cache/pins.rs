//! Who needs which artifacts kept: holders for good, and pulls while they last.

use std::{
    collections::{BTreeMap, BTreeSet, HashSet},
    fs, io,
    path::{Path, PathBuf},
};

use serde::{Deserialize, Serialize};

use super::{Cache, PINS, notes::read_json};
use crate::api::Digest;

#[derive(Default)]
pub(super) struct Pins {
    held: BTreeMap<String, Held>,
    leased: Vec<Digest>,
}

struct Held {
    digests: Vec<Digest>,
    is_on_disk: bool,
}

#[derive(Serialize, Deserialize)]
struct PinFile {
    holder: String,
    digests: Vec<Digest>,
}

/// Keeps an artifact until it is dropped, so that a pull does not evict its own first layers.
pub(in crate::registry) struct Lease<'a> {
    cache: &'a Cache,
    digest: Digest,
}

impl Pins {
    pub fn load(folder: &Path) -> io::Result<Self> {
        let mut pins = Self::default();
        for entry in fs::read_dir(folder)? {
            let path = entry?.path();
            match read_json(&path) {
                Some(PinFile { holder, digests }) => drop(pins.held.insert(holder, Held { digests, is_on_disk: true })),
                None => tracing::warn!(file = %path.display(), "ignoring an unreadable pin in the cache"),
            }
        }
        Ok(pins)
    }

    pub fn manifests(&self) -> HashSet<Digest> {
        self.held.values().flat_map(|held| &held.digests).chain(&self.leased).copied().collect()
    }
}

impl Cache {
    /// Keeps these manifests, with their blobs, resolutions and signatures, in place of what `holder` kept before.
    /// They need not be in the cache yet. After an error they are still kept, but not across a restart.
    pub fn pin(&self, holder: &str, digests: &[Digest]) -> io::Result<()> {
        let digests: Vec<_> = digests.iter().copied().collect::<BTreeSet<_>>().into_iter().collect();
        {
            let pins = &mut self.0.pins.lock().held;
            if pins.get(holder).is_some_and(|held| held.is_on_disk && held.digests == digests) {
                return Ok(());
            }
            pins.insert(holder.to_owned(), Held { digests: digests.clone(), is_on_disk: false });
        }
        let file = PinFile { holder: holder.to_owned(), digests };
        self.write(&self.pin_path(holder), &serde_json::to_vec(&file)?)?;
        if let Some(held) = self.0.pins.lock().held.get_mut(holder) {
            held.is_on_disk = held.digests == file.digests;
        }
        Ok(())
    }

    pub fn unpin(&self, holder: &str) {
        if self.0.pins.lock().held.remove(holder).is_some() {
            // A file that stays only makes its holder appear again after a restart.
            let _ = fs::remove_file(self.pin_path(holder));
        }
    }

    pub fn holders(&self) -> Vec<String> {
        self.0.pins.lock().held.keys().cloned().collect()
    }

    pub(in crate::registry) fn lease(&self, digest: &Digest) -> Lease<'_> {
        self.0.pins.lock().leased.push(*digest);
        Lease { cache: self, digest: *digest }
    }

    fn pin_path(&self, holder: &str) -> PathBuf {
        self.folder(PINS).join(Digest::of(holder.as_bytes()).hex())
    }
}

impl Drop for Lease<'_> {
    fn drop(&mut self) {
        let leased = &mut self.cache.0.pins.lock().leased;
        if let Some(at) = leased.iter().position(|digest| *digest == self.digest) {
            leased.swap_remove(at);
        }
    }
}
