//! Giving a revision up, and putting the last good one back.

use jiff::Timestamp;

use super::{Pass, target::Target};
use crate::{
    api::{Attempt, Ending, FailedRevision, Reason},
    controller::{Class, Outcome, outcome::shorten, revision::Revision},
    plan::Occasion,
};

impl Pass<'_> {
    /// Marks the revision as failed, if it is to be rolled back and there is another to roll back to.
    pub(super) async fn gives_up(&mut self, revision: &Revision, failure: &Outcome) -> bool {
        let overdue = failure.reason == Reason::ApplyFailed
            && self.deadline().is_some_and(|deadline| deadline <= Timestamp::now());
        let failed = self.attempt(revision.id()).filter(|_| self.pallet.spec.rollback && (self.hopeless || overdue));
        let (Some(&Attempt { began, .. }), Some(good)) = (failed, self.status().last_good.clone()) else {
            return false;
        };
        // When `parametersFrom` is what changed, the last good recipe renders the very revision that failed.
        if !self.recall(&good).await.is_ok_and(|good| good.id() != revision.id()) {
            return false;
        }
        let message = shorten(&self.redact(&failure.message), 2000);
        let failed =
            FailedRevision { revision: revision.id().into(), digest: revision.recipe.digest.clone(), began, message };
        self.status_mut().failed_revision = Some(failed);
        true
    }

    pub(super) async fn roll_back(&mut self, given_up: &Target) -> Result<Outcome, Outcome> {
        let (Some(failed), Some(good)) = (self.status().failed_revision.clone(), self.status().last_good.clone())
        else {
            self.status_mut().failed_revision = None;
            self.actor.waker.wake();
            return Err(Outcome::new(Reason::Progressing, "there is no revision to roll back to"));
        };
        let short = |digest: &str| digest.chars().skip("sha256:".len()).take(12).collect::<String>();
        let (bad, back) = (short(&failed.digest), short(&good.digest));
        let stalled = |state: &str| {
            let way_out = "Publish a new revision, or try this one again with `lumper reconcile`";
            Outcome::new(Reason::RolledBack, format!("{bad} failed: {}. {state}. {way_out}", failed.message))
        };
        let restored = async {
            let revision = self.recall(&good).await?;
            let target = self.target(&revision).await?;
            // What has moved to another pallet meanwhile stays there, and what was to move here must not be pruned.
            self.claim_what_is_free(&target, &given_up.wanted)?;
            if !self.is_settled(revision.id()) && self.attempt(revision.id()).is_none() {
                self.begin(&revision, &target, Ending::RolledBack);
                self.actor.report.conclude(self.pallet, &stalled(&format!("Rolling back to {back}")));
            }
            self.save_intent().await?;
            self.bring_in(&revision, &target, Occasion::Rollback).await?;
            self.prune(Some(&target), Occasion::Rollback, |_| true).await
        };
        Ok(match restored.await {
            Ok(()) => stalled(&format!("Rolled back to {back}{}", self.actor.pruning.kept())),
            Err(pulling) if pulling.reason == Reason::Pulling => pulling,
            Err(other) => {
                if other.class() == Class::Failed {
                    self.alarm.after(self.timing.retry);
                }
                stalled(&format!("Rolling back to {back}: {other}"))
            }
        })
    }
}
