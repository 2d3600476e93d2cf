//! What is kept of a render. The objects' bodies last one pass, and are rendered again when one must be sent, unless
//! they are so many that they are kept compressed.

use std::{
    collections::{BTreeSet, HashMap, HashSet},
    sync::Arc,
};

use super::Planner;
use crate::{
    api::{GroupKind, ObjectId, Reason, Recipe},
    pallet::release_namespace,
    plan::{
        Action, Class, Lane, Outcome, RenderFailure, Revision, Wanted, hooks,
        pass::{Flow, need},
    },
    render::{Compressed, LeftPlaceholders, Object, Redactor, Rendered},
};

/// A revision with its render.
#[derive(Clone)]
pub struct Release {
    pub revision: Arc<Revision>,
    pub target: Arc<Target>,
}

impl Release {
    pub fn id(&self) -> &str {
        self.revision.id()
    }

    pub fn storable(&self) -> Recipe {
        self.revision.storable(&self.target.redactor)
    }
}

#[derive(Default)]
pub struct Target {
    pub revision: String,
    pub wanted: Vec<Wanted>,
    install_order: Option<Vec<Wanted>>,
    /// Kinds that discovery did not tell of, so that the ids of their objects are guesses.
    unknown: BTreeSet<GroupKind>,
    /// The namespaces that are created if they are missing: the default one, and those of charts' releases.
    pub homes: BTreeSet<String>,
    pub redactor: Arc<Redactor>,
    pub warnings: Vec<String>,
    pub left: LeftPlaceholders,
    compressed: Option<Compressed>,
}

impl Target {
    /// The objects in the order of applying.
    pub fn order(&self, is_update: bool) -> &[Wanted] {
        self.install_order.as_ref().filter(|_| !is_update).unwrap_or(&self.wanted)
    }

    pub fn is_unknown(&self, id: &ObjectId) -> bool {
        self.unknown.iter().any(|kind| kind.pair() == id.pair())
    }

    /// The groups of its CRDs.
    pub fn defined_groups(&self) -> HashSet<&str> {
        self.wanted.iter().filter_map(|wanted| wanted.id.defined_group()).collect()
    }
}

pub type Objects = Arc<HashMap<ObjectId, Arc<Object>>>;

/// The objects of one revision.
pub struct Bodies(String, Objects);

fn by_id(objects: Vec<Object>) -> Objects {
    Arc::new(objects.into_iter().map(|object| (object.id.clone(), Arc::new(object))).collect())
}

struct Memo {
    revision: String,
    keys: u64,
    /// A render that failed would fail again.
    result: Result<Arc<Target>, Outcome>,
    used: bool,
}

impl Memo {
    fn is_of(&self, revision: &Revision) -> bool {
        self.revision == revision.id() && self.keys == revision.keys()
    }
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

    pub fn forget_failures(&mut self) {
        self.memos.retain(|memo| memo.result.is_ok());
    }

    /// Ends a pass. One that is not `complete` may not have come to all of its renders, which then stay.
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

impl Planner<'_> {
    pub(super) fn release(&mut self, revision: Arc<Revision>) -> Flow<Release> {
        let Some(memo) = self.state.targets.memos.iter_mut().find(|memo| memo.is_of(&revision)) else {
            return self.render(&revision);
        };
        memo.used = true;
        Ok(Release { target: memo.result.clone()?, revision })
    }

    pub(super) fn bodies(&mut self, revision: &Arc<Revision>) -> Flow<Objects> {
        match &self.notes.bodies {
            Some(Bodies(id, objects)) if id == revision.id() => Ok(objects.clone()),
            _ => self.render(revision),
        }
    }

    /// At least these objects of a release.
    pub(super) fn bodies_of(&mut self, release: &Release, ids: HashSet<&ObjectId>) -> Flow<Objects> {
        let is_rendered = self.notes.bodies.as_ref().is_some_and(|Bodies(id, _)| id == release.id());
        let compressed = release.target.compressed.as_ref().filter(|_| !is_rendered);
        match compressed.and_then(|compressed| compressed.take(|id| ids.contains(id)).ok()) {
            Some(objects) => Ok(by_id(objects)),
            None => self.bodies(&release.revision),
        }
    }

    fn render<T>(&mut self, revision: &Arc<Revision>) -> Flow<T> {
        self.notes.render_failures.get(&(revision.id().into(), revision.keys())).cloned().map_or(Ok(()), Err)?;
        self.notes.bodies = None;
        let lane = if self.rollout().is_applied(revision.id()) { Lane::Repair } else { Lane::Rollout };
        need(Action::Render(revision.clone(), lane))
    }

    pub(super) fn record_render(&mut self, revision: &Revision, rendered: Result<Box<Rendered>, RenderFailure>) {
        let (id, keys) = (revision.id().to_owned(), revision.keys());
        let is_known = self.state.targets.memos.iter().any(|memo| memo.is_of(revision));
        let result = match rendered.map(|rendered| *rendered) {
            Ok(Rendered { objects, .. }) if is_known => return self.notes.bodies = Some(Bodies(id, by_id(objects))),
            Ok(Rendered { objects, redactor, warnings, left, default_namespace, unknown_kinds }) => {
                let wanted = Wanted::list(&objects);
                let releases = objects.iter().filter_map(|it| release_namespace(&it.place.file, &it.id));
                let target = Target {
                    revision: id.clone(),
                    install_order: hooks::install_order(&objects, &wanted),
                    wanted,
                    unknown: unknown_kinds,
                    homes: releases.map(String::from).chain(default_namespace).collect(),
                    redactor: Arc::new(redactor),
                    warnings: warnings.iter().map(ToString::to_string).collect(),
                    left,
                    compressed: Compressed::of(&objects),
                };
                self.notes.bodies = Some(Bodies(id.clone(), by_id(objects)));
                Ok(Arc::new(target))
            }
            Err(RenderFailure::Lost) => {
                self.state.sources.forget(&revision.pulled.digest);
                self.facts.wake(self.key());
                Err(Outcome::new(Reason::Pulling, "the cached artifact is damaged, and is being pulled again"))
            }
            Err(RenderFailure::Other(failure)) => Err(failure),
        };
        self.notes.render_failures.extend(result.clone().err().map(|failure| ((id.clone(), keys), failure)));
        if !is_known && result.as_ref().err().is_none_or(|failure| failure.class() == Class::Stalled) {
            self.state.targets.memos.push(Memo { revision: id, keys, result, used: true });
        }
    }

    /// Discovery no longer answers as it did at the render, so the objects may have other ids. Once in a pass, this
    /// starts over.
    pub(super) fn render_again(&mut self, target: &Target) -> Flow {
        if std::mem::replace(&mut self.notes.has_rendered_again, true) {
            return Ok(());
        }
        self.state.targets.forget(&target.revision);
        (self.state.claimed, self.notes.bodies) = (None, None);
        Err(self.start_over())
    }
}
