//! The registry, and the controller's cache of it.

use std::{
    collections::{BTreeMap, BTreeSet},
    sync::{Arc, LazyLock},
};

use lumper::{
    api::{Digest, Reason},
    pallet::{Artifact, Definition, Packed},
    plan::{Answer, Outcome, Pulled, Question},
    registry::Resolved,
};

use crate::objects::{self, Manifest, Set, Slot};

pub const REPO: &str = "registry.example.com/warehouse";

pub type Revision = BTreeMap<Slot, Manifest>;

/// The planner only hands an artifact on to the renderer, which here goes by the digest.
static ARTIFACT: LazyLock<Arc<Artifact>> =
    LazyLock::new(|| Arc::new(Packed::new(&Definition::default(), []).artifact().unwrap()));

#[derive(Default)]
pub struct Registry {
    revisions: BTreeMap<String, Revision>,
    /// The digest of each pallet's one tag.
    pub tags: BTreeMap<&'static str, String>,
    cached: BTreeSet<Digest>,
}

impl Registry {
    pub fn push(&mut self, pallet: &'static str, revision: Revision) -> String {
        let digest = Digest::of(format!("{pallet} {revision:?}").as_bytes()).to_string();
        self.revisions.insert(digest.clone(), revision);
        self.tags.insert(pallet, digest.clone());
        digest
    }

    pub fn revision(&self, digest: &str) -> &Revision {
        &self.revisions[digest]
    }

    pub fn objects(&self, digest: &str) -> Set {
        objects::set(self.revision(digest).keys().copied())
    }

    pub fn is_good(&self, digest: &str) -> bool {
        self.revision(digest).values().all(Manifest::is_good)
    }

    pub fn answer(&mut self, question: &Question, is_away: bool) -> Answer {
        match question {
            Question::Resolve(query) if !is_away => {
                Answer::Resolved(Resolved::to(self.tags[query.reference.repository.name()].parse().unwrap()))
            }
            Question::Pull(_, digest) if !is_away || self.cached.contains(digest) => {
                self.cached.insert(*digest);
                Answer::Pulled(Pulled { digest: *digest, artifact: ARTIFACT.clone(), definition: None })
            }
            _ => Answer::Failed(Outcome::new(Reason::RegistryUnavailable, "the registry is away")),
        }
    }
}
