//! The blobs that a plan names by digest. A reader says which it lacks, and is called again once they are there.

use std::collections::{BTreeMap, BTreeSet};

use serde::{Serialize, de::DeserializeOwned};

use crate::{
    api::{Digest, Reason},
    plan::Outcome,
};

#[derive(Clone, Debug, Default)]
pub struct Parts {
    held: BTreeMap<Digest, Vec<u8>>,
    used: BTreeSet<Digest>,
}

/// Why a plan was not read.
#[derive(Debug, PartialEq, Eq)]
pub enum Unread {
    Lacks(Vec<Digest>),
    Refused(Outcome),
}

impl Unread {
    pub(super) fn refused(reason: Reason, message: impl Into<String>) -> Self {
        Self::Refused(Outcome::new(reason, message))
    }
}

impl Parts {
    pub fn insert(&mut self, part: Vec<u8>) -> Digest {
        let digest = Digest::of(&part);
        self.held.insert(digest, part);
        digest
    }

    pub(super) fn add(&mut self, value: &impl Serialize) -> Digest {
        self.insert(serde_json::json!(value).to_string().into_bytes())
    }

    pub fn iter(&self) -> impl Iterator<Item = (&Digest, &[u8])> {
        self.held.iter().map(|(digest, part)| (digest, &part[..]))
    }

    /// Names all that are lacking at once, so that they are fetched together.
    pub(super) fn require(&self, digests: impl IntoIterator<Item = Digest>) -> Result<(), Unread> {
        let lacking = BTreeSet::from_iter(digests.into_iter().filter(|digest| !self.held.contains_key(digest)));
        if lacking.is_empty() { Ok(()) } else { Err(Unread::Lacks(lacking.into_iter().collect())) }
    }

    pub(super) fn read<T: DeserializeOwned>(&mut self, digest: Digest) -> Result<T, Unread> {
        self.require([digest])?;
        self.used.insert(digest);
        serde_json::from_slice(&self.held[&digest]).map_err(|_| {
            let message = format!("part {} of the plan cannot be read: upgrade Lumper here", digest.short());
            Unread::refused(Reason::InvalidArtifact, message)
        })
    }

    /// Keeps only those that were read since the last call.
    pub fn forget_unused(&mut self) {
        let used = std::mem::take(&mut self.used);
        self.held.retain(|digest, _| used.contains(digest));
    }
}
