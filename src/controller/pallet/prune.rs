//! Letting go of the objects that are in the inventory and no longer in the render.

use std::{
    collections::{BTreeMap, HashSet},
    sync::Arc,
    time::Instant,
};

use futures::{StreamExt, stream};

use super::{Pass, send::FIRST_PAUSE, target::Target};
use crate::{
    api::{Directives, ObjectId, Reason, names},
    cluster::{ApiError, Found, Inspector, Propagation, SLOTS_PER_PALLET},
    controller::{
        Outcome,
        outcome::{count, list, shorten},
        spec,
    },
    plan::{self, Contents, Fate, Keep, Occasion, Rank, Stale, Terms, inventory, mark},
};

/// A busy object's resourceVersion can change between the look and the delete.
const TRIES: u32 = 5;

#[derive(Default)]
pub struct Memory {
    retained: BTreeMap<ObjectId, Keep>,
    /// The last failure, and when to try again.
    failure: Option<(Outcome, Instant)>,
    hiccups: u32,
    /// Objects that have been deleted and are not gone yet, and since when.
    deleting: Option<(Vec<ObjectId>, Instant)>,
}

impl Memory {
    pub fn retained(&self) -> usize {
        self.retained.len()
    }

    /// What to add to a message about the objects that were not pruned.
    pub fn kept(&self) -> String {
        let kept = list(self.retained.iter().map(|(id, why)| format!("{id}, since {why}")));
        if kept.is_empty() { kept } else { format!(". Kept {kept}") }
    }
}

struct Candidate {
    id: ObjectId,
    version: String,
    found: Result<Option<Found>, ApiError>,
}

/// What came of one stale object.
enum Ending {
    Gone,
    Deleted { gone: bool },
    Decided(Fate),
}

impl Pass<'_> {
    /// Deals with the stale objects that `chosen` picks, in the order of teardown. With no target, all are stale.
    pub(super) async fn prune(
        &mut self,
        target: Option<&Target>,
        occasion: Occasion,
        chosen: impl Fn(&ObjectId) -> bool,
    ) -> Result<(), Outcome> {
        let stale = self.stale(target, occasion, chosen);
        if stale.is_empty() {
            self.actor.pruning.deleting = None;
            return Ok(());
        }
        let waiting = if occasion == Occasion::Removal { Reason::Deleting } else { Reason::Pruning };
        self.await_siblings(waiting)?;
        if let Some((failure, until)) = self.actor.pruning.failure.clone().filter(|(_, until)| *until > Instant::now())
        {
            self.alarm.at(until);
            return Err(failure);
        }
        self.await_deletions(waiting)?;

        let cluster = &self.cluster;
        let lookups = stale.into_iter().map(|(id, version)| async move {
            let found = cluster.look_up(&id, &version).await;
            Candidate { id, version, found }
        });
        let mut candidates: Vec<_> =
            stream::iter(lookups.map(Box::pin)).buffer_unordered(SLOTS_PER_PALLET).boxed().collect().await;
        candidates.sort_by_cached_key(|candidate| (rank(candidate), candidate.id.clone()));
        let mut pruned = Vec::new();
        let mut result = Ok(());
        for group in candidates.chunk_by(|a, b| rank(a) == rank(b)) {
            result = self.prune_rank(group, occasion, waiting, &mut pruned).await;
            if result.is_err() {
                break;
            }
        }
        if !pruned.is_empty() {
            self.event(
                Reason::Pruned,
                &format!("deleted {}: {}", count(pruned.len(), "object"), list(pruned.into_iter())),
            );
        }
        result
    }

    fn stale(
        &self,
        target: Option<&Target>,
        occasion: Occasion,
        chosen: impl Fn(&ObjectId) -> bool,
    ) -> Vec<(ObjectId, String)> {
        let wanted: HashSet<_> = target.iter().flat_map(|target| &target.wanted).map(|it| it.id.as_str()).collect();
        let (name, memory) = (&self.actor.name, &self.actor.pruning);
        let label = mark(names::label_value(name).as_str());
        // The watch says when its label changes, or the ledger when the other pallet gives up.
        let awaited = |id: &ObjectId| {
            occasion != Occasion::Removal
                && !id.is_namespace()
                && self.context.books.with(|ledger| {
                    ledger.successor(name, id).is_some()
                        && ledger.tracked(name, id).presence.live().is_some_and(|it| it.owner == label)
                })
        };
        let entries = self.status().entries().iter().filter(|entry| !wanted.contains(entry.id.as_str()));
        let stale = entries.filter_map(|entry| Some((entry.id.parse().ok()?, entry.v.clone())));
        let doubtful = |id: &ObjectId| target.is_some_and(|target| target.is_unknown(id));
        stale
            .filter(|(id, _)| chosen(id) && !doubtful(id) && !memory.retained.contains_key(id) && !awaited(id))
            .collect()
    }

    /// Holds a prune up, with no request, for as long as the watches show an object of the last rank still there.
    fn await_deletions(&mut self, reason: Reason) -> Result<(), Outcome> {
        let Some((ids, since)) = &self.actor.pruning.deleting else { return Ok(()) };
        let present =
            |id: &&ObjectId| self.context.books.with(|it| it.tracked(&self.actor.name, id).presence.live().is_some());
        let left: Vec<_> = ids.iter().filter(present).map(ToString::to_string).collect();
        if left.is_empty() {
            return Ok(());
        }
        let (deadline, left) = (*since + self.timing.timeout, list(left.into_iter()));
        if deadline <= Instant::now() {
            let help = "its finalizers are still at work, or their controller is gone; see `kubectl describe`";
            return Err(Outcome::new(Reason::PruneFailed, format!("deleted, but still there: {left}: {help}")));
        }
        self.alarm.at(deadline);
        Err(Outcome::new(reason, format!("waiting until these are gone: {left}")))
    }

    async fn prune_rank(
        &mut self,
        group: &[Candidate],
        occasion: Occasion,
        waiting: Reason,
        pruned: &mut Vec<String>,
    ) -> Result<(), Outcome> {
        let endings: Vec<_> = {
            let (pass, inspector) = (&*self, &self.cluster.inspector());
            let endings = group.iter().map(|candidate| Box::pin(pass.dispose(candidate, occasion, inspector)));
            stream::iter(endings).buffered(SLOTS_PER_PALLET).boxed().collect().await
        };
        let (mut dropped, mut deleting, mut errors, mut kept, mut unclaimed) =
            (Vec::new(), Vec::new(), Vec::new(), Vec::new(), None);
        for (candidate, ending) in group.iter().zip(endings) {
            let id = candidate.id.clone();
            if let Ok(Ending::Deleted { .. }) = ending {
                pruned.push(id.to_string());
            }
            match ending {
                Ok(Ending::Gone | Ending::Deleted { gone: true }) => dropped.push(id),
                Ok(Ending::Deleted { gone: false } | Ending::Decided(Fate::AwaitDeletion)) => deleting.push(candidate),
                Ok(Ending::Decided(Fate::AwaitSuccessor(pallet))) => {
                    unclaimed = Some(format!("waiting for pallet {pallet} to take {id}"))
                }
                Ok(Ending::Decided(Fate::Retain(why))) => {
                    kept.push(format!("{id}, since {why}"));
                    self.actor.pruning.retained.insert(id, why);
                }
                Ok(Ending::Decided(fate)) => {
                    if let Fate::Release(why) = fate
                        && why != Keep::PruneIsOff
                    {
                        kept.push(format!("{id}, since {why}"));
                    }
                    dropped.push(id);
                }
                Err(error) => errors.push((id, error)),
            }
        }
        if !kept.is_empty() {
            self.event(Reason::Kept, &format!("kept {}", list(kept.into_iter())));
        }
        if !dropped.is_empty() {
            let status = self.status_mut();
            status.inventory = Some(Arc::new(inventory::without(status.entries(), &dropped)));
            status.jobs.retain(|job| !dropped.iter().any(|id| id.as_str() == job.id));
        }
        if !errors.is_empty() {
            return Err(self.fail_prune(&errors));
        }
        self.actor.pruning.hiccups = 0;
        if !deleting.is_empty() {
            return Err(self.watch_deletions(&deleting, waiting).await);
        }
        unclaimed
            .filter(|_| occasion == Occasion::Removal)
            .map_or(Ok(()), |message| Err(Outcome::new(waiting, message)))
    }

    fn fail_prune(&mut self, errors: &[(ObjectId, ApiError)]) -> Outcome {
        let details = list(errors.iter().map(|(id, error)| shorten(&self.redact(&format!("{id}: {error}")), 550)));
        let memory = &mut self.actor.pruning;
        let mut pause = self.timing.retry;
        if errors.iter().all(|(_, error)| error.is_transient()) {
            pause = pause.min(FIRST_PAUSE * (1 << memory.hiccups.min(16)));
            memory.hiccups += 1;
        }
        self.alarm.after(pause);
        let failure = Outcome::new(Reason::PruneFailed, format!("cannot prune {details}"));
        memory.failure = Some((failure.clone(), Instant::now() + pause));
        failure
    }

    async fn watch_deletions(&mut self, deleting: &[&Candidate], waiting: Reason) -> Outcome {
        for candidate in deleting {
            if let Ok(Some(resource)) =
                self.cluster.discovery.near(&candidate.id.group_kind(), &candidate.version).await
            {
                // With no watch, the object seems gone below, and is looked for again.
                drop(self.context.watches.ensure(resource).await);
            }
        }
        let ids: Vec<_> = deleting.iter().map(|candidate| candidate.id.clone()).collect();
        let again = self.actor.pruning.deleting.as_ref().filter(|(before, _)| *before == ids).map(|(_, since)| *since);
        self.actor.pruning.deleting = Some((ids, again.unwrap_or_else(Instant::now)));
        self.await_deletions(waiting).err().unwrap_or_else(|| {
            self.alarm
                .after(again.map_or(FIRST_PAUSE / 25, |since| since.elapsed().clamp(FIRST_PAUSE, self.timing.retry)));
            Outcome::new(waiting, "waiting until the deleted objects are gone")
        })
    }

    async fn dispose(
        &self,
        candidate: &Candidate,
        occasion: Occasion,
        inspector: &Inspector<'_>,
    ) -> Result<Ending, ApiError> {
        let id = &candidate.id;
        let shared =
            id.is_namespace() && self.context.books.with(|ledger| ledger.successor(&self.actor.name, id).is_some());
        // Two sharers that leave at once would each leave the Namespace to the other.
        let _turn = if shared { self.context.namespace_turn.acquire().await.ok() } else { None };
        let mut found = candidate.found.clone();
        for tries in 1.. {
            if tries > 1 || id.is_namespace() {
                found = self.cluster.look_up(id, &candidate.version).await;
            }
            let Some(object) = found.as_ref().map_err(Clone::clone)? else { break };
            match self.settle(id, object, occasion, inspector).await {
                Err(error) if error.is_conflict() && tries < TRIES => {}
                ending => return ending,
            }
        }
        Ok(Ending::Gone)
    }

    async fn settle(
        &self,
        id: &ObjectId,
        found: &Found,
        occasion: Occasion,
        inspector: &Inspector<'_>,
    ) -> Result<Ending, ApiError> {
        let (name, books) = (&self.actor.name, &self.context.books);
        let terms = Terms { pallet: name, prune: self.may_prune(), occasion, home: &self.cluster.home };
        let markers = found.metadata.markers();
        let mut stale = Stale {
            id,
            markers: &markers,
            terminating: found.metadata.is_terminating(),
            successor: None,
            contents: None,
        };
        let fate = loop {
            // Asked anew after the look inside, during which another pallet may have claimed it.
            stale.successor = books.with(|ledger| ledger.successor(name, id));
            match plan::fate(&stale, terms) {
                Fate::LookInside => {
                    let intended =
                        books.with(|ledger| id.is_namespace().then(|| ledger.wanted_in(id.name()).cloned())).flatten();
                    stale.contents = Some(match intended {
                        Some(example) => Contents::Holds(example),
                        None => inspector.contents(id, &found.metadata, &[]).await?,
                    });
                }
                fate => break fate,
            }
        };
        match &fate {
            Fate::Delete => {
                let gone = self.cluster.delete(found.path.clone(), &found.metadata, Propagation::Background).await?;
                return Ok(Ending::Deleted { gone });
            }
            // A label that cannot be taken off does no harm: only an inventory makes an object ours.
            Fate::Release(_) => tolerate_refusal(self.cluster.relabel(found, None).await)?,
            Fate::HandOver(heir) => {
                // The heir gets only what its own account could have taken.
                let account =
                    self.context.pallets.get(heir).and_then(|heir| spec::writer(&heir.spec, &self.cluster.home));
                tolerate_refusal(self.cluster.writing_as(account).relabel(found, Some(heir)).await)?;
            }
            _ => {}
        }
        if id.is_namespace() && matches!(fate, Fate::Forget | Fate::HandOver(_)) {
            if stale.successor.is_some() && terms.prune {
                tolerate_refusal(self.cluster.withdraw(found, &plan::manager(name, id)).await)?;
            }
            books.change(|ledger| ledger.let_go(name, id));
        }
        Ok(Ending::Decided(fate))
    }
}

fn tolerate_refusal(result: Result<(), ApiError>) -> Result<(), ApiError> {
    result.or_else(|error| if error.is_transient() { Err(error) } else { Ok(()) })
}

fn rank(candidate: &Candidate) -> Rank {
    let live = candidate.found.iter().flatten().next();
    let wave = live.and_then(|found| Directives::read(&found.metadata.markers()).ok()).map_or(0, |it| it.wave);
    Rank::of(&candidate.id, wave)
}
