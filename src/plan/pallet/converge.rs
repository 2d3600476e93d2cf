//! Bringing the cluster to a target, step by step.

use serde_json::Value;

use super::{
    Planner,
    prune::Scope,
    target::{Release, Target},
};
use crate::{
    api::{ObjectId, Reason},
    kinds::Stage,
    plan::{
        self, Occasion, Outcome, Wanted,
        pass::{Flow, Halt, caught, stop},
    },
};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Mode {
    /// The revision is not wholly in yet: waves wait for health, and a failed step stops the later ones. With an
    /// occasion, a stale object that is in the way may be pruned.
    RollOut(Option<Occasion>),
    /// It has been in. Each object that differs is put right, whatever becomes of the others.
    Keep,
    /// Another revision is partly in. Only objects that are known to be as this one has them are put right.
    RepairOnly,
}

impl Mode {
    pub fn rolls_out(self) -> bool {
        matches!(self, Self::RollOut(_))
    }
}

/// How far a pass has come in getting the pallet's own webhooks out of the way.
#[derive(Clone, Copy, Default)]
pub enum Unblocking {
    #[default]
    NotBegun,
    /// With the count of objects written before.
    Begun(usize),
    Done,
}

impl Planner<'_> {
    pub(super) fn converge(&mut self, release: &Release, mode: Mode) -> Flow {
        let (target, mut done, mut stopped) = (&*release.target, 0, None);
        if mode != Mode::RepairOnly {
            self.choose_rules(release);
        }
        for step in target.order(self.state.progress.has_served()).chunk_by(|a, b| a.step == b.step) {
            if let (Mode::RollOut(occasion), None) = (mode, &stopped) {
                stopped = caught(self.await_earlier(target, done, occasion))?.err();
            }
            // Past a stop, the objects that this revision leaves as they were are still looked after.
            let mode = if mode.rolls_out() && stopped.is_some() { Mode::RepairOnly } else { mode };
            let result = caught(self.take_step(release, step, mode));
            self.note_jobs(step);
            let failure = result?.err();
            if let (Mode::RollOut(occasion), Some(_)) = (mode, &failure) {
                self.clear_own_webhooks(release, occasion)?;
            }
            stopped = stopped.or(failure.filter(|_| mode != Mode::RepairOnly));
            done += step.len();
        }
        if mode != Mode::RepairOnly {
            self.note_receipts(target);
            self.state.recalled.take_if(|_| stopped.is_none());
            let ids = target.wanted.iter().map(|wanted| &wanted.id);
            self.notes.drifted = Some(ids.filter(|id| self.state.setbacks.is_drifted(id)).cloned().collect());
        }
        Ok(stopped.map_or(Ok(()), Err)?)
    }

    /// Before the step that starts at `next`: a wave waits for the earlier ones, and every step for the CRDs.
    fn await_earlier(&mut self, target: &Target, next: usize, occasion: Option<Occasion>) -> Flow {
        let (earlier, later) = target.order(self.state.progress.has_served()).split_at(next);
        let Some(last) = earlier.last() else { return Ok(()) };
        if last.step.stage == Stage::Foundations {
            let crds: Vec<_> = earlier.iter().filter(|wanted| wanted.id.is_crd()).cloned().collect();
            if let Err(outcome) = caught(self.await_health(&crds))? {
                if let Some(occasion) = occasion.filter(|_| self.has_failed(&crds)) {
                    let verdict = self.notes.steps.verdict.take();
                    let rivals = Scope::Blocking(self.rival_crds(&crds)?);
                    if self.prune(Some(target), occasion, rivals)? > 0 {
                        return stop(Reason::Progressing, outcome.message);
                    }
                    self.notes.steps.verdict = verdict;
                }
                return stop(outcome.reason, outcome.message + &self.state.pruning.kept());
            }
        }
        if last.step.wave < later[0].step.wave {
            caught(self.await_health(earlier))?.map_err(|outcome| self.mention_prune(target, outcome))?;
        }
        Ok(())
    }

    /// The stale CRDs that hold a name which one of these needs, as when a CRD has only changed its plural.
    fn rival_crds(&self, crds: &[Wanted]) -> Flow<Vec<ObjectId>> {
        let mut rivals = Vec::new();
        let stored = self.state.report.stored.objects().map(|(id, _)| id);
        for old in stored.filter(|id| id.is_crd() && crds.iter().all(|it| it.id != *id)) {
            for new in crds.iter().filter(|new| new.id.defined_group() == old.defined_group()) {
                let held = self.crd_names(&old)?;
                rivals.extend(self.crd_names(&new.id)?.iter().any(|name| held.contains(name)).then(|| old.clone()));
            }
        }
        Ok(rivals)
    }

    fn crd_names(&self, id: &ObjectId) -> Flow<Vec<Value>> {
        let crd = self.get(id, "v1")?.unwrap_or_default();
        let names = &crd["spec"]["names"];
        let single = ["kind", "listKind", "plural", "singular"].iter().filter_map(|key| names.get(key));
        Ok(single.chain(names["shortNames"].as_array().into_iter().flatten()).cloned().collect())
    }

    /// When a webhook of this very pallet refuses a step, no revision could correct it in the usual order.
    fn clear_own_webhooks(&mut self, release: &Release, occasion: Option<Occasion>) -> Flow {
        let written = match self.notes.unblocking {
            Unblocking::NotBegun if !self.notes.webhooks.is_empty() => self.state.written,
            Unblocking::Begun(written) => written,
            Unblocking::NotBegun | Unblocking::Done => return Ok(()),
        };
        self.notes.unblocking = Unblocking::Begun(written);
        let mut ours = Vec::new();
        for id in self.state.report.stored.objects().map(|(id, _)| id).filter(plan::is_webhook) {
            let live = caught(self.get(&id, "v1"))?.ok().flatten().unwrap_or_default();
            let mut names = live["webhooks"].as_array().into_iter().flatten().filter_map(|it| it["name"].as_str());
            ours.extend(names.any(|name| self.notes.webhooks.contains(name)).then_some(id));
        }
        let changed: Vec<_> = release.target.wanted.iter().filter(|it| ours.contains(&it.id)).cloned().collect();
        // Each reports its own failure when its turn comes.
        drop(caught(self.take_step(release, &changed, Mode::RollOut(occasion)))?);
        let mut pruned = 0;
        if let Some(occasion) = occasion {
            pruned = caught(self.prune(Some(&release.target), occasion, Scope::Blocking(ours)))?.unwrap_or(0);
        }
        self.notes.unblocking = Unblocking::Done;
        if pruned > 0 || self.state.written > written {
            self.state.setbacks.hasten(self.now.instant);
            return Err(Halt::Do(Vec::new()));
        }
        Ok(())
    }

    /// Adds to the message of a wait for health that it holds a prune back.
    pub(super) fn mention_prune(&mut self, target: &Target, mut outcome: Outcome) -> Outcome {
        let stale = self.stale(Some(target), Occasion::Update, &Scope::All).len();
        if stale > 0 && self.pallet.spec.prune {
            outcome.message += &format!(". Pruning {} waits until all is healthy", plan::count(stale, "object"));
        }
        outcome
    }
}
