//! Letting go of the objects that are in the inventory and no longer in the render.

use std::{
    collections::{BTreeMap, HashSet},
    sync::Arc,
    time::Instant,
};

use futures::{StreamExt, stream};

use super::{
    Pass,
    dispose::{Candidate, Ending},
    send::FIRST_PAUSE,
    target::{Target, crd_group},
};
use crate::{
    api::{ConditionType, Directives, ObjectId, Reason, UnpackedPallet, names},
    cluster::{ApiError, SLOTS_PER_PALLET},
    controller::{
        Outcome,
        outcome::{count, list, shorten},
    },
    plan::{Disposal, Keep, Occasion, Rank, inventory, mark},
};

#[derive(Default)]
pub struct Memory {
    retained: BTreeMap<ObjectId, Keep>,
    /// The last failure, and when to try again.
    failure: Option<(Outcome, Instant)>,
    hiccups: u32,
    /// Objects that have been deleted and are not gone yet, with the marks of their UIDs, and since when.
    deleting: Option<(Vec<(ObjectId, u64)>, Instant)>,
}

impl Memory {
    /// What to add to a message about the objects that were not pruned.
    pub fn kept(&self) -> String {
        let kept = list(self.retained.iter().map(|(id, why)| format!("{id}, since {why}")));
        if kept.is_empty() { kept } else { format!(". Kept {kept}") }
    }
}

impl Pass<'_> {
    /// Deals with the stale objects that `chosen` picks, in the order of teardown. With no target, all are stale.
    pub(super) async fn prune(
        &mut self,
        target: Option<&Target>,
        occasion: Occasion,
        chosen: impl Fn(&ObjectId) -> bool,
    ) -> Result<(), Outcome> {
        self.review_retained(occasion);
        let stale = self.stale(target, occasion, chosen);
        if stale.is_empty() {
            self.actor.pruning.deleting = None;
            return Ok(());
        }
        let waiting = if occasion == Occasion::Removal { Reason::Deleting } else { Reason::Pruning };
        self.await_siblings(waiting)?;
        self.await_claimants(waiting)?;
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

    /// Adds to the message of a wait for health that it holds a prune back.
    pub(super) fn mention_prune(&self, target: &Target, mut outcome: Outcome) -> Outcome {
        let stale = self.stale(Some(target), Occasion::Update, |_| true).len();
        if stale > 0 && self.may_prune() {
            outcome.message += &format!(". Pruning {} waits until all is healthy", count(stale, "object"));
        }
        outcome
    }

    /// A kept object is judged again once it is gone, annotated as its message suggests, or wanted by another pallet.
    fn review_retained(&mut self, occasion: Occasion) {
        let name = &self.actor.name;
        self.context.books.with(|ledger| {
            self.actor.pruning.retained.retain(|id, _| {
                let live = ledger.tracked(name, id).presence.live();
                live.is_some_and(|it| !it.terminating && (!it.prunable || occasion == Occasion::Rollback))
                    && ledger.successor(name, id).is_none()
            });
        });
    }

    /// A refused claim is in no inventory. After a restart it is not in the ledger either, until its pallet has rendered.
    fn await_claimants(&self, reason: Reason) -> Result<(), Outcome> {
        let pallets = &self.context.pallets;
        let was_refused = |it: &UnpackedPallet| {
            let ready = it.conditions().get(ConditionType::Ready);
            ready.is_some_and(|ready| ready.reason == Reason::OwnershipConflict.as_str())
                && !it.is_terminating()
                && it.name() != self.pallet.name()
        };
        let silent = pallets.select(was_refused).into_iter().find(|claimant| {
            pallets.watch(claimant.name(), &self.actor.waker).is_some_and(|(_, standing)| !standing.has_claimed())
        });
        silent.map_or(Ok(()), |claimant| {
            let message = format!("waiting until pallet {} has rendered, since it may take objects", claimant.name());
            Err(Outcome::new(reason, message))
        })
    }

    /// What another pallet is about to delete is no reason to keep a Namespace or a CRD for good. A dependency of this
    /// pallet cannot be waited for, since it waits for this one.
    fn await_tenants(&self, group: &[Candidate]) -> Result<(), Outcome> {
        let holds = |outer: &ObjectId, inner: &ObjectId| {
            (outer.is_namespace() && inner.namespace() == Some(outer.name()))
                || (outer.is_crd() && inner.pair().0 == crd_group(outer))
        };
        let (pallets, reachable) = (&self.context.pallets, self.reachable());
        let leaving =
            |it: &UnpackedPallet| it.is_terminating() && !super::is_finalized(it) && !reachable.contains_key(it.name());
        for tenant in pallets.select(leaving) {
            let inside = tenant.status.objects().find(|(inner, _)| group.iter().any(|outer| holds(&outer.id, inner)));
            if let Some((inner, _)) = inside {
                pallets.watch(tenant.name(), &self.actor.waker);
                let message = format!("waiting until pallet {} has let go of {inner}", tenant.name());
                return Err(Outcome::new(Reason::Deleting, message));
            }
        }
        Ok(())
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
        // Another pallet may have created a new object of that name since.
        let present = |(id, uid): &&(ObjectId, u64)| {
            let books = &self.context.books;
            books.with(|it| it.tracked(&self.actor.name, id).presence.live().is_some_and(|live| live.uid == *uid))
        };
        let left: Vec<_> = ids.iter().filter(present).map(|(id, _)| id.to_string()).collect();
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
        if occasion == Occasion::Removal
            && self.may_prune()
            && group.iter().any(|it| it.id.is_namespace() || it.id.is_crd())
        {
            self.await_tenants(group)?;
        }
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
                Ok(Ending::Deleted { gone: false } | Ending::Decided(Disposal::AwaitDeletion)) => {
                    deleting.push(candidate)
                }
                Ok(Ending::Decided(Disposal::AwaitSuccessor(pallet))) => {
                    unclaimed = Some(format!("waiting for pallet {pallet} to take {id}"))
                }
                Ok(Ending::Decided(Disposal::Retain(why))) => {
                    kept.push(format!("{id}, since {why}"));
                    self.watch(candidate).await;
                    self.actor.pruning.retained.insert(id, why);
                }
                Ok(Ending::Decided(fate)) => {
                    if let Disposal::Release(why) = fate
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

    /// With no watch, the object seems gone, and is looked for again.
    async fn watch(&self, candidate: &Candidate) {
        if let Ok(Some(resource)) = self.cluster.discovery.near(&candidate.id.group_kind(), &candidate.version).await {
            drop(self.context.watches.ensure(resource).await);
        }
    }

    async fn watch_deletions(&mut self, deleting: &[&Candidate], waiting: Reason) -> Outcome {
        for candidate in deleting {
            self.watch(candidate).await;
        }
        let uid = |it: &Candidate| it.found.iter().flatten().next().map_or(0, |it| mark(it.metadata.uid.as_str()));
        let ids: Vec<_> = deleting.iter().map(|candidate| (candidate.id.clone(), uid(candidate))).collect();
        let again = self.actor.pruning.deleting.as_ref().filter(|(before, _)| *before == ids).map(|(_, since)| *since);
        self.actor.pruning.deleting = Some((ids, again.unwrap_or_else(Instant::now)));
        self.await_deletions(waiting).err().unwrap_or_else(|| {
            self.alarm
                .after(again.map_or(FIRST_PAUSE / 25, |since| since.elapsed().clamp(FIRST_PAUSE, self.timing.retry)));
            Outcome::new(waiting, "waiting until the deleted objects are gone")
        })
    }
}

fn rank(candidate: &Candidate) -> Rank {
    let live = candidate.found.iter().flatten().next();
    let wave = live.and_then(|found| Directives::read(&found.metadata.markers()).ok()).map_or(0, |it| it.wave);
    Rank::of(&candidate.id, wave)
}
