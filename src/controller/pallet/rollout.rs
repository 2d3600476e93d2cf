//! The life of a revision: admitted, rolled out, and then looked after.

use std::sync::Arc;

use jiff::Timestamp;

use super::{Pass, converge::Mode, target::Target};
use crate::{
    api::{Attempt, Ending, PastRevision, Reason, Recipe},
    controller::{
        Outcome,
        outcome::{count, list},
        revision::Revision,
    },
    plan::{self, Occasion},
};

const HISTORY: usize = 5;

impl Pass<'_> {
    pub(super) fn attempt(&self, revision: &str) -> Option<&Attempt> {
        self.status().in_progress.as_deref().filter(|attempt| attempt.recipe.revision == revision)
    }

    pub(super) fn is_settled(&self, revision: &str) -> bool {
        let status = self.status();
        status.in_progress.is_none() && status.last_good.as_ref().is_some_and(|good| good.revision == revision)
    }

    /// Whether every object of this revision has been written, and no other revision since.
    pub(super) fn is_applied(&self, revision: &str) -> bool {
        self.is_settled(revision) || self.attempt(revision).is_some_and(|attempt| attempt.applied)
    }

    /// Lets a new revision begin once its dependencies are Ready and its images pulled.
    pub(super) async fn admit(&mut self, revision: &Revision, target: &Target) -> Result<(), Outcome> {
        if !self.is_settled(revision.id()) && self.attempt(revision.id()).is_none() {
            self.await_dependencies()?;
            self.pre_pull(revision, target).await?;
            if !target.warnings.is_empty() {
                self.event(Reason::RenderWarning, &list(target.warnings.iter().cloned()));
            }
            self.begin(revision, target, Ending::Superseded);
            let applying =
                format!("applying {} of {}", count(target.wanted.len(), "object"), revision.pulled.digest.short());
            self.actor.report.conclude(self.pallet, &Outcome::new(Reason::Progressing, applying));
        }
        self.save_intent().await
    }

    pub(super) fn begin(&mut self, revision: &Revision, target: &Target, previous: Ending) {
        let now = Timestamp::now();
        self.actor.interrupted = false;
        let attempt = Attempt { recipe: revision.storable(&target.redactor), began: now, since: now, applied: false };
        if let Some(before) = self.status_mut().in_progress.replace(Box::new(attempt)) {
            self.remember(&before.recipe, previous);
        }
        self.status_mut().short_digest = Some(revision.pulled.digest.short());
        self.actor.watchfulness.begin(target);
        (self.actor.written, self.actor.setbacks, self.actor.pruning) = Default::default();
    }

    pub(super) async fn save_intent(&mut self) -> Result<(), Outcome> {
        let (status, stored) = (self.status(), self.actor.report.stored());
        let [now, then] = [status, stored].map(|it| it.in_progress.as_ref().map(|attempt| &attempt.recipe.revision));
        if status.inventory != stored.inventory || (now.is_some() && now != then) {
            self.save().await?;
        }
        // Someone may have taken it off.
        Ok(self.actor.report.add_finalizer(&self.context.cluster.client, self.pallet).await?)
    }

    pub(super) async fn roll_out(&mut self, revision: &Revision, target: &Target) -> Result<Outcome, Outcome> {
        let applied = format!("applied {} of {}", count(target.wanted.len(), "object"), revision.pulled.digest.short());
        if self.bring_in(revision, target, Occasion::Update).await? {
            self.remember(&revision.recipe, Ending::Healthy);
            let written = std::mem::take(&mut self.actor.written);
            self.event(Reason::Applied, &format!("{applied}, of which {written} had to be written"));
        }
        if let Err(outcome) = self.prune(Some(target), Occasion::Update, |_| true).await {
            self.serves = self.await_siblings(Reason::Pruning).as_ref() == Err(&outcome);
            return Err(outcome);
        }
        let pallet = self.pallet;
        self.status_mut().relies_on.retain(|name| pallet.dependencies().any(|it| it == name));
        self.status_mut().last_applied = Some(revision.recipe.digest.clone());
        Ok(Outcome::new(Reason::Applied, applied + &self.actor.pruning.kept()))
    }

    /// Applies the revision and awaits its health. Returns whether it has only now become the last good one.
    pub(super) async fn bring_in(
        &mut self,
        revision: &Revision,
        target: &Target,
        occasion: Occasion,
    ) -> Result<bool, Outcome> {
        if std::mem::take(&mut self.actor.interrupted) {
            self.restart_timeout();
        }
        let applied = self.is_applied(revision.id());
        if !applied && self.pallet.spec.prune_early {
            self.prune(Some(target), occasion, plan::goes_early).await?;
        }
        self.converged = Some(revision.id().into());
        self.converge(revision, target, if applied { Mode::Keep } else { Mode::RollOut }).await?;
        self.status_mut().in_progress.iter_mut().for_each(|attempt| attempt.applied = true);
        self.await_health(&target.wanted).await.map_err(|outcome| self.mention_prune(target, outcome))?;
        let arrived = self.status_mut().in_progress.take().is_some();
        // The same revision may now come from another repository, or with other credentials.
        self.status_mut().last_good = Some(Box::new(revision.storable(&target.redactor)));
        Ok(arrived)
    }

    pub(super) fn restart_timeout(&mut self) {
        self.status_mut().in_progress.iter_mut().for_each(|attempt| attempt.since = Timestamp::now());
    }

    /// Keeps the revision's values for as long as it is in the cluster, since their sources may change or go.
    pub(super) fn keep_running(&mut self, revision: &Arc<Revision>) {
        let mut running = std::mem::take(&mut self.actor.running);
        running.retain(|it| it.id() != revision.id() && self.recipes().any(|recipe| recipe.revision == it.id()));
        running.extend((!revision.options.parameters.is_empty()).then(|| revision.clone()));
        self.actor.running = running;
    }

    /// The revisions that are in the cluster, wholly or in part.
    fn recipes(&self) -> impl Iterator<Item = &Recipe> {
        let status = self.status();
        status.in_progress.iter().map(|attempt| &attempt.recipe).chain(status.last_good.as_deref())
    }

    fn remember(&mut self, recipe: &Recipe, outcome: Ending) {
        let time = crate::api::Moment::new(0, Timestamp::now()).time;
        let history = &mut self.status_mut().history;
        history.insert(
            0,
            PastRevision { revision: recipe.revision.clone(), digest: recipe.digest.clone(), outcome, time },
        );
        history.truncate(HISTORY);
    }

    /// Acts on a request for a full pass: everything is sent again, and what was given up is tried again.
    pub(super) fn take_request(&mut self) {
        if !self.echo_request() {
            return;
        }
        let status = &mut self.actor.report.status;
        self.context.books.with(|ledger| {
            status.objects().for_each(|(id, _)| ledger.set_sent(&self.actor.name, &id, None));
            status.jobs.retain(|job| {
                job.id.parse().is_ok_and(|id| ledger.tracked(&self.actor.name, &id).presence.live().is_some())
            });
        });
        status.failed_revision = None;
        self.restart_timeout();
        (self.actor.watchfulness, self.actor.claimed) = Default::default();
    }

    /// Returns whether there was a request to echo.
    pub(super) fn echo_request(&mut self) -> bool {
        let request = self.pallet.open_request(self.status()).map(String::from);
        request.map(|request| self.status_mut().summary.last_handled_reconcile_at = Some(request)).is_some()
    }

    /// Repairs drift in what is running while the revision that the spec asks for is held up, or only partly in.
    pub(super) async fn repair_what_runs(&mut self) {
        if self.converged.as_ref().is_some_and(|revision| self.is_applied(revision)) {
            return;
        }
        let recipes: Vec<_> =
            self.recipes().filter(|it| Some(&it.revision) != self.converged.as_ref()).cloned().collect();
        for recipe in recipes {
            // Whatever goes wrong here is second to the pass's own outcome, which says what to mend.
            let recalled = self.recall(&recipe).await.ok().map(Arc::new);
            let remembered = self.actor.running.iter().find(|it| it.id() == recipe.revision).cloned();
            let Some(revision) = remembered.or(recalled) else { continue };
            let Ok(target) = self.target(&revision).await else { continue };
            let mode = if self.is_applied(revision.id()) { Mode::Keep } else { Mode::RepairOnly };
            drop(self.converge(&revision, &target, mode).await);
        }
    }
}
