//! What is kept of a render. The objects' bodies last one pass, and are rendered again when one must be sent, unless
//! they are so many that they are kept compressed.

use std::{
    collections::{BTreeSet, HashMap, HashSet},
    sync::Arc,
};

use tokio::sync::{OwnedSemaphorePermit, Semaphore};

use super::Pass;
use crate::{
    api::{GroupKind, ObjectId, Reason},
    controller::{Class, Outcome, revision::Revision},
    pallet::Blobs,
    plan::Wanted,
    render::{Compressed, Object, Redactor, Rendered},
};

/// In KiB of compressed layers, of which a render takes some twenty times.
const BUDGET: u32 = 512;
const LEAST_SHARE: u32 = 32;

/// Bounds the memory that renders take at once. Repairs have a lane of their own, so no rollout holds them up.
pub struct RenderBudget {
    rollouts: Arc<Semaphore>,
    repairs: Arc<Semaphore>,
}

impl Default for RenderBudget {
    fn default() -> Self {
        let lane = || Arc::new(Semaphore::new(BUDGET as usize));
        Self { rollouts: lane(), repairs: lane() }
    }
}

pub struct Target {
    pub revision: String,
    pub wanted: Vec<Wanted>,
    /// Kinds that the cluster did not serve, so that the ids of their objects are guesses.
    pub unknown: BTreeSet<GroupKind>,
    pub default_namespace: Option<String>,
    pub redactor: Redactor,
    pub warnings: Vec<String>,
    shelf: Option<Compressed>,
}

impl Target {
    pub fn is_unknown(&self, id: &ObjectId) -> bool {
        self.unknown.iter().any(|kind| kind.pair() == id.pair())
    }

    /// Whether one of its CRDs is of this group.
    pub fn defines(&self, group: &str) -> bool {
        self.wanted.iter().any(|wanted| wanted.id.is_crd() && crd_group(&wanted.id) == group)
    }
}

pub fn crd_group(crd: &ObjectId) -> &str {
    crd.name().split_once('.').map_or("", |(_, group)| group)
}

#[derive(Clone)]
pub struct Bodies {
    revision: String,
    pub objects: Arc<HashMap<ObjectId, Object>>,
    _share: Option<Arc<OwnedSemaphorePermit>>,
}

impl Bodies {
    fn new(revision: &Revision, objects: Vec<Object>, share: Option<OwnedSemaphorePermit>) -> Self {
        let objects = Arc::new(objects.into_iter().map(|object| (object.id.clone(), object)).collect());
        Self { revision: revision.id().into(), objects, _share: share.map(Arc::new) }
    }
}

struct Memo {
    revision: String,
    /// A render that failed would fail again.
    result: Result<Arc<Target>, Outcome>,
    used: bool,
}

#[derive(Default)]
pub struct Targets {
    memos: Vec<Memo>,
    /// The secrets of the revisions last dropped, which objects and their statuses may still quote.
    retired: Redactor,
}

impl Targets {
    pub fn forget(&mut self, revision: &str) {
        self.memos.retain(|memo| memo.revision != revision);
    }

    pub fn sweep(&mut self, complete: bool) {
        let mut retired = Redactor::default();
        let dropped = self.memos.extract_if(.., |memo| !std::mem::take(&mut memo.used) && complete);
        dropped.flat_map(|memo| memo.result).for_each(|target| retired.absorb(&target.redactor));
        if !retired.is_empty() {
            self.retired = retired;
        }
        self.memos.shrink_to_fit();
    }

    pub fn redact(&self, text: &str) -> String {
        // All at once: masking one value would hide a longer one that holds it.
        let mut all = self.retired.clone();
        self.memos.iter().flat_map(|memo| &memo.result).for_each(|target| all.absorb(&target.redactor));
        all.redact(text)
    }
}

impl Pass<'_> {
    pub(super) async fn target(&mut self, revision: &Revision) -> Result<Arc<Target>, Outcome> {
        if let Some(memo) = self.actor.targets.memos.iter_mut().find(|memo| memo.revision == revision.id()) {
            memo.used = true;
            return memo.result.clone();
        }
        let result = self.render(revision).await.map(|(mut rendered, share)| {
            let (wanted, shelf) = (Wanted::list(&rendered.objects), Compressed::of(&rendered.objects));
            self.keep(revision, std::mem::take(&mut rendered.objects), share);
            Arc::new(Target {
                revision: revision.id().into(),
                wanted,
                shelf,
                unknown: rendered.unknown_kinds,
                default_namespace: rendered.default_namespace,
                redactor: rendered.redactor,
                warnings: rendered.warnings.iter().map(ToString::to_string).collect(),
            })
        });
        if result.as_ref().err().is_none_or(|failure| failure.class() == Class::Stalled) {
            self.actor.targets.memos.push(Memo { revision: revision.id().into(), result: result.clone(), used: true });
        }
        result
    }

    /// The objects of a target that is known already.
    pub(super) async fn bodies(&mut self, revision: &Revision) -> Result<Bodies, Outcome> {
        if let Some(bodies) = self.rendered.as_ref().filter(|bodies| bodies.revision == revision.id()) {
            return Ok(bodies.clone());
        }
        let (rendered, share) = self.render(revision).await?;
        Ok(self.keep(revision, rendered.objects, share))
    }

    /// At least these objects of a target.
    pub(super) async fn bodies_of(
        &mut self,
        revision: &Revision,
        target: &Target,
        ids: HashSet<&ObjectId>,
    ) -> Result<Bodies, Outcome> {
        let shelf =
            target.shelf.as_ref().filter(|_| self.rendered.as_ref().is_none_or(|it| it.revision != revision.id()));
        match shelf.and_then(|shelf| shelf.take(|id| ids.contains(id)).ok()) {
            Some(objects) => Ok(Bodies::new(revision, objects, None)),
            None => self.bodies(revision).await,
        }
    }

    fn keep(&mut self, revision: &Revision, objects: Vec<Object>, share: Option<OwnedSemaphorePermit>) -> Bodies {
        self.rendered.insert(Bodies::new(revision, objects, share)).clone()
    }

    async fn render(&mut self, revision: &Revision) -> Result<(Rendered, Option<OwnedSemaphorePermit>), Outcome> {
        self.rendered = None;
        let (context, cache) = (self.context, self.context.registry.cache());
        let blobs = revision.pulled.artifact.needed(&revision.options.selection);
        let kib = blobs.iter().map(|blob| blob.size).fold(0, u64::saturating_add) / 1024;
        // The largest takes just over half, so that small ones pass it, and a second large one waits.
        let share = u32::try_from(kib).unwrap_or(u32::MAX).clamp(LEAST_SHARE, BUDGET / 2 + 1);
        let lane = if self.is_applied(revision.id()) { &context.renders.repairs } else { &context.renders.rollouts };
        let share = lane.clone().acquire_many_owned(share).await.ok();
        match revision.render(cache.clone(), &context.limits, &self.cluster.discovery).await {
            Ok(rendered) => Ok((rendered, share)),
            Err(failure)
                if failure.reason == Reason::InvalidArtifact
                    && blobs.iter().any(|it| cache.open(&it.digest).is_err()) =>
            {
                self.actor.sources.forget(&revision.pulled.digest);
                Err(Outcome::new(Reason::Pulling, "the cached artifact is damaged, and is being pulled again"))
            }
            Err(failure) => Err(failure),
        }
    }
}
