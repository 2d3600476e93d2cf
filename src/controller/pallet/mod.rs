//! The pass of an UnpackedPallet: find the revision, claim its objects, send what differs, await health, prune.
//!
//! Each step is a method of [`Pass`] in a file of its own, and ends the pass by returning an outcome as its error.

mod claims;
mod converge;
mod dispose;
mod finalize;
mod health;
mod neighbours;
mod prepull;
mod prune;
mod rollback;
mod rollout;
mod send;
mod source;
mod target;

use std::{sync::Arc, time::Instant};

pub use finalize::is_finalized;
pub use neighbours::Standing;
pub use target::RenderBudget;

use super::{
    Class, Context, Outcome,
    actor::Actor,
    holder, holder_named,
    references::Reader,
    report::{Alarm, Report},
    revision::Revision,
    sources::Sources,
    spec::{self, Timing},
    store::{Store, Waker},
};
use crate::{
    api::{PalletSpec, PalletStatus, Reason, UnpackedPallet},
    cluster::Cluster,
    plan::PalletName,
};

/// What is remembered between passes. All of it can be rebuilt from the status and the cache.
pub struct PalletActor {
    name: PalletName,
    waker: Waker,
    report: Report<PalletSpec>,
    sources: Sources,
    reader: Reader,
    /// The revision last asked for, and since when.
    sought: Option<(String, Instant)>,
    /// The revision whose objects are all claimed and in the inventory.
    claimed: Option<String>,
    /// The revisions that are in the cluster, if they have values that the status cannot give back.
    running: Vec<Arc<Revision>>,
    /// The rollout was held up by something other than its objects, which `timeout` must not count.
    interrupted: bool,
    has_consulted_parent: bool,
    targets: target::Targets,
    setbacks: send::Setbacks,
    watchfulness: health::Memory,
    pruning: prune::Memory,
    pre_pull: prepull::Memory,
    /// How many objects have been changed since the revision began.
    written: usize,
}

struct Pass<'a> {
    context: &'a Arc<Context>,
    pallet: &'a UnpackedPallet,
    actor: &'a mut PalletActor,
    /// Writes as the pallet's ServiceAccount, if it has one.
    cluster: Cluster,
    timing: Timing,
    alarm: Alarm,
    /// The bodies of the objects, if this pass has needed them.
    rendered: Option<target::Bodies>,
    /// The revision that this pass has brought as far as it could.
    converged: Option<String>,
    /// The round of look-ups that this pass's digest is from, unless a newer one may exist.
    as_of: Option<Instant>,
    has_claimed: bool,
    /// The default namespace is known to exist.
    has_namespace: bool,
    /// The revision has failed in a way that waiting will not mend.
    hopeless: bool,
    /// All is applied and healthy, and only the prune waits for siblings, which may in turn wait for a dependant.
    serves: bool,
}

impl Actor for PalletActor {
    type Spec = PalletSpec;
    type Word = Standing;

    fn store(context: &Context) -> &Store<PalletSpec, Standing> {
        &context.pallets
    }

    fn touched(context: &Context, pallet: &UnpackedPallet) {
        pallet.shipment().into_iter().for_each(|shipment| context.shipments.wake(shipment));
    }

    fn new(context: &Context, name: PalletName, waker: Waker) -> Self {
        Self {
            name,
            report: Report::default(),
            sources: Sources::new(context.registry.clone(), waker.clone()),
            reader: Reader::new(context.references.clone(), waker.clone()),
            waker,
            sought: None,
            claimed: None,
            running: Vec::new(),
            interrupted: false,
            has_consulted_parent: false,
            targets: <_>::default(),
            setbacks: <_>::default(),
            watchfulness: <_>::default(),
            pruning: <_>::default(),
            pre_pull: <_>::default(),
            written: 0,
        }
    }

    async fn pass(&mut self, context: &Arc<Context>, pallet: &UnpackedPallet) -> Option<Instant> {
        if is_finalized(pallet) {
            context.books.change(|ledger| ledger.forget(&self.name));
            return None;
        }
        let mut pass = Pass {
            context,
            pallet,
            actor: self,
            cluster: context.cluster.writing_as(spec::writer(&pallet.spec, &context.cluster.home)),
            timing: Timing::or_default(&pallet.spec),
            alarm: Alarm::default(),
            rendered: None,
            converged: None,
            as_of: None,
            has_claimed: false,
            has_namespace: false,
            hopeless: false,
            serves: false,
        };
        pass.run().await;
        pass.alarm.0
    }

    fn retire(self, context: &Context) {
        context.books.change(|ledger| ledger.forget(&self.name));
        context.watches.sweep();
        context.registry.cache().unpin(&holder_named::<PalletSpec>(&self.name));
    }
}

impl Pass<'_> {
    async fn run(&mut self) {
        self.observe();
        let (Ok(outcome) | Err(outcome)) = match self.pallet {
            pallet if pallet.is_terminating() => match self.finalize().await {
                Ok(()) => return self.actor.report.publish(&self.context.cluster.client, pallet).await,
                Err(outcome) => Err(outcome),
            },
            pallet if pallet.spec.suspend => Ok(self.suspended()),
            _ => {
                let outcome = self.reconcile().await;
                self.repair_what_runs().await;
                outcome
            }
        };
        self.rendered = None;
        if outcome.reason != Reason::Pulling {
            self.sweep_pull_jobs().await;
        }
        self.report(outcome).await;
    }

    async fn reconcile(&mut self) -> Result<Outcome, Outcome> {
        let revision = Arc::new(self.revision().await?);
        self.status_mut().failed_revision.take_if(|failed| failed.revision != revision.id());
        let target = self.target(&revision).await?;
        if self.status().failed_revision.is_none() {
            self.claim(&target)?;
            self.admit(&revision, &target).await?;
            self.keep_running(&revision);
            match self.roll_out(&revision, &target).await {
                Err(failure) if self.gives_up(&revision, &failure).await => {}
                outcome => return outcome,
            }
        }
        self.roll_back(&target).await
    }

    /// Takes in what has changed about the UnpackedPallet itself.
    fn observe(&mut self) {
        let (pallet, actor) = (self.pallet, &mut *self.actor);
        if actor.report.catch_up(pallet) {
            actor.claimed = None;
            let last = actor.report.reason();
            actor.interrupted |=
                last.is_some_and(|it| it == Reason::ClusterUnavailable || Class::of(it) == Class::Waiting);
            self.note_inventory();
        }
        let actor = &mut *self.actor;
        if actor.report.is_asked_anew(pallet) {
            actor.sources.demand();
            actor.pre_pull.hasten();
            (actor.setbacks, actor.pruning) = Default::default();
        }
        let wanted_fresh = self.context.pallets.word(&actor.name, |standing| standing.asked_since).flatten();
        wanted_fresh.into_iter().for_each(|since| actor.sources.refresh(since));
        actor.sources.begin(self.timing, actor.report.reason());

        let dependencies = pallet.dependencies().collect::<Vec<_>>().join(",");
        actor.report.status.dependencies = Some(dependencies).filter(|names| !names.is_empty());
        let relies_on = &mut actor.report.status.relies_on;
        relies_on.extend(pallet.dependencies().map(String::from));
        relies_on.sort();
        relies_on.dedup();
        actor.report.status.shipment = pallet.shipment().map(String::from);
    }

    async fn report(&mut self, mut outcome: Outcome) {
        if !self.has_claimed {
            self.actor.claimed = None;
            self.context.books.change(|ledger| ledger.withdraw(&self.actor.name));
        }
        outcome.message = self.redact(&outcome.message);
        let (pallet, report) = (self.pallet, &mut self.actor.report);
        let (status, stored) = (&report.status, report.stored());
        let urgent = status.inventory != stored.inventory || status.jobs != stored.jobs;
        // A routine look at the registry, or the first after a restart, is no news.
        let silent = outcome.reason == Reason::Pulling && report.is_current(pallet);
        let mut saved = Ok(());
        if urgent || !(silent || report.holds_back(pallet, &outcome, &mut self.alarm)) {
            if outcome.reason != Reason::Pulling {
                self.echo_request();
            }
            if !silent {
                self.actor.report.conclude(pallet, &outcome);
            }
            saved = self.save().await;
        }
        match &saved {
            Ok(()) if outcome.class() == Class::Failed => self.alarm.after(self.timing.retry),
            Ok(()) => {}
            Err(failure) => {
                tracing::warn!(name = pallet.name(), "cannot write the status: {failure}");
                self.alarm.after(self.timing.retry.min(send::FIRST_PAUSE * 8));
            }
        }
        let held_up = self.converged.is_none() && !matches!(outcome.reason, Reason::Pulling | Reason::Pruning);
        self.actor.interrupted |= held_up || saved.is_err() || outcome.reason == Reason::ClusterUnavailable;
        self.announce(saved.is_ok() && (outcome.class() == Class::Ready || self.serves));
        self.tidy(outcome.reason).await;
    }

    /// Drops what this pass did not need.
    async fn tidy(&mut self, reason: Reason) {
        let actor = &mut *self.actor;
        let status = &actor.report.status;
        let recipes = status.in_progress.iter().map(|attempt| &attempt.recipe).chain(status.last_good.as_deref());
        let digests: Vec<_> =
            recipes.map(|recipe| &recipe.digest).chain(status.resolved.iter().map(|it| &it.digest)).collect();
        actor.sources.pin(holder(self.pallet), digests).await;
        actor.sources.end(self.timing, actor.report.reason(), &mut self.alarm);
        actor.reader.sweep(reason != Reason::Pulling);
        actor.targets.sweep(reason != Reason::Pulling);
        actor.report.publish(&self.context.cluster.client, self.pallet).await;
    }

    fn status(&self) -> &PalletStatus {
        &self.actor.report.status
    }

    fn status_mut(&mut self) -> &mut PalletStatus {
        &mut self.actor.report.status
    }

    /// Writes the status. Only objects in the stored inventory count as the pallet's own to write.
    async fn save(&mut self) -> Result<(), Outcome> {
        let (report, client) = (&mut self.actor.report, &self.context.cluster.client);
        let changed = report.status.inventory != report.stored().inventory;
        if changed && !self.pallet.is_terminating() {
            report.add_finalizer(client, self.pallet).await?;
        }
        if let Err(error) = report.save(client, self.pallet).await {
            if error.says_gone(self.pallet.name()) {
                self.context.pallets.remove(self.pallet.name(), self.pallet.uid());
            }
            return Err(error.into());
        }
        if changed {
            self.note_inventory();
        }
        Ok(())
    }

    fn note_inventory(&self) {
        let ids = self.actor.report.stored().objects().map(|(id, _)| id);
        self.context.books.change(|ledger| ledger.record(&self.actor.name, ids));
        self.context.watches.sweep();
    }

    fn redact(&self, text: &str) -> String {
        self.actor.targets.redact(text)
    }

    fn event(&mut self, reason: Reason, message: &str) {
        let message = self.redact(message);
        self.actor.report.event(reason, &message);
    }
}
