//! Bringing the cluster to a target, step by step.

use std::{sync::Arc, time::Duration};

use futures::future::join_all;
use serde_json::Value;

use super::{
    Pass,
    send::{Errand, Purpose},
    target::{Target, crd_group},
};
use crate::{
    api::{ConditionStatus, ConditionType, DriftPolicy, JobRecord, Moment, ObjectId, Reason},
    cluster::{ApiError, Kind, Resource},
    controller::{Outcome, outcome::list, revision::Revision},
    plan::{self, Need, Occasion, Stage, Wanted},
};

/// An established CRD takes a moment more to appear in discovery.
const DISCOVERY_PAUSE: Duration = Duration::from_millis(50);
const DISCOVERY_TRIES: u32 = 20;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Mode {
    /// The revision is not wholly in yet: waves wait for health, and a failed step stops the later ones.
    RollOut,
    /// It has been in. Each object that differs is put right, whatever becomes of the others.
    Keep,
    /// Another revision is partly in. Only objects that are known to be as this one has them are put right.
    RepairOnly,
}

impl Pass<'_> {
    pub(super) async fn converge(&mut self, revision: &Revision, target: &Target, mode: Mode) -> Result<(), Outcome> {
        let (mut done, mut stopped) = (0, None);
        for step in target.wanted.chunk_by(|a, b| a.step == b.step) {
            if mode == Mode::RollOut && stopped.is_none() {
                stopped = self.await_earlier(target, done).await.err();
            }
            // Past a stop, the objects that this revision leaves as they were are still looked after.
            let mode = if mode == Mode::RollOut && stopped.is_some() { Mode::RepairOnly } else { mode };
            let result = self.take_step(revision, target, step, mode).await;
            self.note_jobs(step);
            if mode == Mode::RollOut && result.is_err() {
                self.clear_own_webhooks(revision, target).await;
            }
            stopped = stopped.or(result.err().filter(|_| mode != Mode::RepairOnly));
            done += step.len();
        }
        if mode != Mode::RepairOnly {
            self.note_drift(target);
        }
        stopped.map_or(Ok(()), Err)
    }

    /// Before the step that starts at `next`: a wave waits for the earlier ones, and every step for the CRDs.
    async fn await_earlier(&mut self, target: &Target, next: usize) -> Result<(), Outcome> {
        let earlier = &target.wanted[..next];
        let Some(last) = earlier.last() else { return Ok(()) };
        if last.step.stage == Stage::Foundations {
            let crds: Vec<_> = earlier.iter().filter(|wanted| wanted.id.is_crd()).cloned().collect();
            if let Err(outcome) = self.await_health(&crds).await {
                if self.has_failed(&crds) {
                    let (before, rivals) = (self.status().entries().len(), self.rival_crds(&crds).await?);
                    let pruned = self.prune(Some(target), self.occasion(), |id| rivals.contains(id)).await;
                    if pruned.is_err() || self.status().entries().len() < before {
                        self.hopeless = false;
                        return pruned.and(Err(Outcome::new(Reason::Progressing, outcome.message)));
                    }
                }
                return Err(Outcome::new(outcome.reason, outcome.message + &self.actor.pruning.kept()));
            }
        }
        if last.step.wave < target.wanted[next].step.wave {
            self.await_health(earlier).await.map_err(|outcome| self.mention_prune(target, outcome))?;
        }
        Ok(())
    }

    fn occasion(&self) -> Occasion {
        if self.status().failed_revision.is_some() { Occasion::Rollback } else { Occasion::Update }
    }

    /// The stale CRDs that hold a name which one of these needs, as when a CRD has only changed its plural.
    async fn rival_crds(&self, crds: &[Wanted]) -> Result<Vec<ObjectId>, ApiError> {
        let stale = self.status().objects().filter(|(id, _)| id.is_crd() && crds.iter().all(|it| it.id != *id));
        let mut rivals = Vec::new();
        for old in stale.map(|(id, _)| id).collect::<Vec<_>>() {
            let held = self.crd_names(&old).await?;
            for new in crds.iter().filter(|new| crd_group(&new.id) == crd_group(&old)) {
                if self.crd_names(&new.id).await?.iter().any(|name| held.contains(name)) {
                    rivals.push(old.clone());
                }
            }
        }
        Ok(rivals)
    }

    async fn crd_names(&self, id: &ObjectId) -> Result<Vec<Value>, ApiError> {
        let crd = self.cluster.fetch(id, "v1").await?.unwrap_or_default();
        let names = &crd["spec"]["names"];
        let single = ["kind", "listKind", "plural", "singular"].iter().filter_map(|key| names.get(key));
        Ok(single.chain(names["shortNames"].as_array().into_iter().flatten()).cloned().collect())
    }

    pub(super) async fn take_step(
        &mut self,
        revision: &Revision,
        target: &Target,
        step: &[Wanted],
        mode: Mode,
    ) -> Result<(), Outcome> {
        let name = self.actor.name.clone();
        let mut open: Vec<_> =
            step.iter().filter(|wanted| !self.actor.setbacks.holds(&wanted.id, &mut self.alarm)).collect();
        if mode == Mode::RepairOnly {
            let was_sent = |wanted: &&Wanted| {
                self.context
                    .books
                    .with(|it| it.tracked(&name, &wanted.id).sent.is_some_and(|it| it.hash == wanted.hash))
            };
            open.retain(was_sent);
        }
        let kinds = self.kinds(target, &open).await;
        let (mut errands, mut leaving) = (Vec::new(), Vec::new());
        for wanted in open {
            let found = kinds.iter().find(|(example, _)| same_kind(example, wanted));
            let kind = match found.map(|(_, kind)| kind) {
                Some(Ok(_)) if target.is_unknown(&wanted.id) => return Err(self.render_again(target)),
                Some(Ok(kind)) => kind.clone(),
                Some(Err(error)) => {
                    self.set_back(wanted, None, &error.clone().into());
                    continue;
                }
                None => continue,
            };
            let (need, present) = self.context.books.with(|ledger| {
                let tracked = ledger.tracked(&name, &wanted.id);
                (
                    plan::need(&name, wanted, tracked, mode != Mode::RollOut, &self.status().jobs),
                    tracked.presence.live().is_some(),
                )
            });
            let watching = self.pallet.spec.drift == DriftPolicy::Report && mode != Mode::RollOut;
            let purpose = match need {
                Need::Nothing => {
                    self.actor.setbacks.clear(&wanted.id);
                    continue;
                }
                Need::AwaitDeletion => {
                    leaving.push(wanted.clone());
                    continue;
                }
                _ if watching => Purpose::Inspect,
                Need::Change => Purpose::Change,
                Need::Repair => Purpose::Repair,
                Need::Verify => Purpose::Verify,
            };
            errands.push(Errand { wanted, kind, purpose, present });
        }
        let held = step.iter().any(|wanted| self.actor.setbacks.holds(&wanted.id, &mut self.alarm));
        if mode == Mode::RollOut && held && self.status().last_good.is_some() {
            // An update's changes go in together or not at all.
            errands.retain(|errand| errand.purpose != Purpose::Change);
        }
        leaving.extend(self.run_errands(revision, target, errands).await?);
        if let Some((outcome, definite)) = self.actor.setbacks.outcome(step) {
            self.hopeless |= definite && mode == Mode::RollOut;
            return Err(outcome);
        }
        if mode == Mode::RollOut && !leaving.is_empty() {
            leaving.iter_mut().for_each(|wanted| wanted.skip_health = false);
            self.await_health(&leaving).await?;
            self.actor.waker.wake();
            return Err(Outcome::new(Reason::Progressing, "re-creating objects"));
        }
        Ok(())
    }

    /// A kind that was unknown at the render is served now, so its objects can be given their real ids.
    pub(super) fn render_again(&mut self, target: &Target) -> Outcome {
        self.actor.targets.forget(&target.revision);
        (self.actor.claimed, self.rendered) = (None, None);
        self.actor.waker.wake();
        Outcome::new(Reason::Progressing, "the cluster's kinds have changed")
    }

    /// Each kind among these objects, with an example, once it is served and watched.
    pub(super) async fn kinds<'a>(
        &self,
        target: &Target,
        objects: &[&'a Wanted],
    ) -> Vec<(&'a Wanted, Result<Kind, ApiError>)> {
        let mut examples: Vec<&Wanted> = Vec::new();
        for wanted in objects {
            if !examples.iter().any(|example| same_kind(example, wanted)) {
                examples.push(wanted);
            }
        }
        let lookups = examples.iter().map(|wanted| async {
            let resource = self.resource(target, wanted).await?;
            self.context.watches.ensure(resource).await
        });
        let kinds = join_all(lookups.collect::<Vec<_>>()).await;
        examples.into_iter().zip(kinds).collect()
    }

    async fn resource(&self, target: &Target, wanted: &Wanted) -> Result<Arc<Resource>, ApiError> {
        let kind = wanted.id.group_kind();
        for tries in 1.. {
            match self.cluster.discovery.at(&kind, &wanted.version).await? {
                Some(resource) => return Ok(resource),
                None if tries < DISCOVERY_TRIES && target.defines(&kind.group) => {
                    tokio::time::sleep(DISCOVERY_PAUSE).await
                }
                None => break,
            }
        }
        Err(ApiError::NotServed(format!("{kind} at version {}", wanted.version)))
    }

    /// When a webhook of this very pallet refuses a step, no revision could mend it in the usual order.
    async fn clear_own_webhooks(&mut self, revision: &Revision, target: &Target) {
        let blockers = self.actor.setbacks.take_webhooks();
        let configurations = self.status().objects().filter(|(id, _)| !blockers.is_empty() && plan::is_webhook(id));
        let mut ours = Vec::new();
        for id in configurations.map(|(id, _)| id).collect::<Vec<_>>() {
            let Ok(Some(live)) = self.cluster.fetch(&id, "v1").await else { continue };
            let mut webhooks = live["webhooks"].as_array().into_iter().flatten();
            ours.extend(webhooks.any(|webhook| blockers.iter().any(|name| webhook["name"] == *name)).then_some(id));
        }
        if ours.is_empty() {
            return;
        }
        let progress = |pass: &Self| (pass.actor.written, pass.status().entries().len());
        let before = progress(self);
        let changed: Vec<_> = target.wanted.iter().filter(|wanted| ours.contains(&wanted.id)).cloned().collect();
        // Each reports its own failure when its turn comes.
        drop(self.take_step(revision, target, &changed, Mode::RollOut).await);
        drop(self.prune(Some(target), self.occasion(), |id| ours.contains(id)).await);
        if progress(self) != before {
            self.hopeless = false;
            self.actor.setbacks.hasten(&mut self.alarm);
        }
    }

    /// Brings the records of self-removing Jobs up to date.
    pub(super) fn note_jobs(&mut self, objects: &[Wanted]) {
        for wanted in objects.iter().filter(|wanted| wanted.expires) {
            let jobs = &self.status().jobs;
            let (before, record) = self.context.books.with(|ledger| {
                let tracked = ledger.tracked(&self.actor.name, &wanted.id);
                (plan::has_job_record(wanted, jobs), plan::job_record(wanted, tracked, jobs))
            });
            // The record of another revision's Job is that revision's to change.
            if before || record.is_some() {
                let record = record.map(|record| JobRecord { message: self.redact(&record.message), ..record });
                let jobs = &mut self.status_mut().jobs;
                jobs.retain(|job| job.id != wanted.id.as_str());
                jobs.extend(record);
                jobs.sort_by(|a, b| a.id.cmp(&b.id));
            }
        }
    }

    /// Keeps the Drifted condition, under `drift: Report`.
    fn note_drift(&mut self, target: &Target) {
        let drifted: Vec<_> = target.wanted.iter().filter(|it| self.actor.setbacks.is_drifted(&it.id)).collect();
        let conditions = &mut self.actor.report.status.summary.conditions;
        if drifted.is_empty() || self.pallet.spec.drift != DriftPolicy::Report {
            return conditions.remove(ConditionType::Drifted);
        }
        let objects = list(drifted.iter().map(|wanted| wanted.id.to_string()));
        let message = format!("changed in the cluster: {objects}. See `lumper diff`, or set spec.drift to Correct");
        let known = conditions.get(ConditionType::Drifted).is_some_and(|condition| condition.message == message);
        let at = Moment::new(self.pallet.generation(), jiff::Timestamp::now());
        conditions.set(ConditionType::Drifted, ConditionStatus::True, Reason::DriftDetected, &message, at);
        if !known {
            self.event(Reason::DriftDetected, &message);
        }
    }
}

fn same_kind(a: &Wanted, b: &Wanted) -> bool {
    a.id.pair() == b.id.pair() && a.version == b.version
}
