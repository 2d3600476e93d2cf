//! Finds what has happened to the folder behind the cache's back, and restores what needs no registry.

use std::{collections::HashMap, time::SystemTime};

use super::{Cache, folders::file_metadata};
use crate::{api::Digest, registry::index::Links};

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Audit {
    /// Why nothing can be stored, on one line that stays the same for as long as the cause does.
    pub unwritable: Option<String>,
    /// The pinned artifacts that need fetching, in order: the manifest is missing or spoilt, or a blob that was there
    /// when the artifact was last fetched, or first pinned.
    pub lost: Vec<Digest>,
}

/// For each artifact, the files that it should have.
pub(super) type Expected = HashMap<Digest, Vec<ExpectedFile>>;

#[derive(Clone, PartialEq)]
pub(super) struct ExpectedFile {
    digest: Digest,
    /// While this is unchanged, the file is not hashed again.
    stamp: Option<Stamp>,
}

#[derive(Clone, Copy, PartialEq)]
struct Stamp {
    size: u64,
    written: SystemTime,
}

impl Cache {
    /// Restores the folders, pins and notes, and reports what it cannot restore. A healthy cache is not written to,
    /// and none of its layers is read.
    ///
    /// Of the processes that share a folder, only the one that sets the pins may call this.
    pub fn audit(&self) -> Audit {
        let lost = self.lost();
        self.forget_orphaned_notes();
        self.measure_usage();
        let written = self.prepare().and_then(|()| self.save_remembered());
        // The probe evicts from a disk that is too full even for the folders.
        let written = self.probe().and(written);
        let describe = |error| format!("the cache in {} cannot be written: {error}", self.0.dir.display());
        Audit { unwritable: written.err().map(describe), lost }
    }

    /// After a fetch, expects its blobs and whatever else of the artifact is there, in place of what was expected.
    pub(in crate::registry) fn expect_fetched(&self, artifact: &Digest, blobs: &[Digest]) {
        let mut files = self.files_of(artifact);
        files.retain(|file| file.stamp.is_some() || file.digest == *artifact || blobs.contains(&file.digest));
        self.0.expected.lock().insert(*artifact, files);
    }

    /// Expects what is there of an artifact, unless its manifest is not, or something is expected of it already.
    pub(super) fn expect_present(&self, artifact: &Digest) {
        if !self.0.expected.lock().contains_key(artifact) && self.is_intact(artifact) {
            let mut files = self.files_of(artifact);
            files.retain(|file| file.stamp.is_some());
            self.0.expected.lock().entry(*artifact).or_insert(files);
        }
    }

    fn files_of(&self, artifact: &Digest) -> Vec<ExpectedFile> {
        let links = |manifest: &Digest| Links::of(&self.read(manifest).unwrap_or_default());
        let top = links(artifact);
        let mut digests: Vec<_> = top.blobs().chain([*artifact]).collect();
        for member in top.members().unwrap_or_default() {
            digests.extend(links(&member).blobs().chain([member]));
        }
        digests.into_iter().map(|digest| ExpectedFile { digest, stamp: self.stamp(&digest) }).collect()
    }

    fn stamp(&self, digest: &Digest) -> Option<Stamp> {
        let metadata = file_metadata(&self.path(digest)).ok()?;
        Some(Stamp { size: metadata.len(), written: metadata.modified().ok()? })
    }

    fn lost(&self) -> Vec<Digest> {
        let pinned = self.0.pins.lock().pinned();
        self.0.expected.lock().retain(|artifact, _| pinned.contains(artifact));
        pinned.into_iter().filter(|artifact| self.is_lost(artifact)).collect()
    }

    fn is_lost(&self, artifact: &Digest) -> bool {
        self.expect_present(artifact);
        let Some(before) = self.0.expected.lock().get(artifact).cloned() else {
            // A pin may come before the first fetch has ended.
            return !self.0.pins.lock().is_leased(artifact);
        };
        let check = |file: &ExpectedFile| {
            let stamp = Some(self.stamp(&file.digest)?);
            (stamp == file.stamp || self.is_intact(&file.digest)).then_some(ExpectedFile { stamp, ..*file })
        };
        let Some(now) = before.iter().map(check).collect::<Option<Vec<_>>>() else { return true };
        if let Some(files) = self.0.expected.lock().get_mut(artifact).filter(|files| **files == before) {
            *files = now;
        }
        false
    }
}
