//! Probation: a revision that has become healthy is still given up if its containers then crash again and again.
//!
//! The kubelet counts restarts, so the pods are read only while a workload is not ready, and once at the end.

use std::{
    collections::HashMap,
    time::{Duration, Instant},
};

use super::{
    Planner,
    rollout::Rollout,
    target::{Release, Target},
};
use crate::{
    api::{Ending, Moment, Reason},
    kinds,
    plan::{
        Crashes, Now, Outcome, Wanted,
        pass::{Flow, caught},
    },
    server::ApiError,
};

pub struct Trial {
    /// When it began, or a container last crashed.
    clean_since: Now,
    pub began: Instant,
    /// Containers crash after a reboot until what they need is up, so there is no verdict before this.
    booted: Instant,
    next_look: Instant,
    crashes: Crashes,
}

impl Trial {
    /// `boot_time` is zero unless the node may just have started.
    pub fn new(now: Now, boot_time: Duration) -> Box<Self> {
        let (began, crashes) = (now.instant, Crashes::default());
        Box::new(Self { clean_since: now, began, booted: began + boot_time, next_look: began, crashes })
    }
}

/// What a look at the pods came to.
enum Finding {
    NoCrash,
    /// Not often enough to count, or not lately.
    SomeCrash,
    Crashing(String),
    Unknown(ApiError),
}

/// The objects whose containers should keep running.
fn workloads(target: &Target) -> Vec<&Wanted> {
    let runs = |it: &&Wanted| {
        let kind = kinds::of(it.id.pair());
        kind.has_pods && !kind.runs_once && !it.skip_health
    };
    target.wanted.iter().filter(runs).collect()
}

impl Planner<'_> {
    /// Ends the probation when it is over, or gives the revision up.
    pub(super) fn serve_probation(&mut self, release: &Release, is_healthy: bool) -> Flow {
        let (length, now) = (self.pass.timing.probation, self.now);
        if self.rollout().probation().is_none() {
            return Ok(());
        }
        if length.is_zero() || self.rollout().good().is_some_and(|good| good.revision == release.id()) {
            self.pass_probation();
            return Ok(());
        }
        let trial = self.state.trial.get_or_insert_with(|| Trial::new(now, self.pass.timing.timeout));
        let (began, may_look) = (trial.began, trial.next_look <= self.pass.began || trial.next_look == trial.began);
        let may_end = is_healthy && trial.clean_since.instant + length <= self.pass.began;
        let mut asked = workloads(&release.target);
        if !may_end {
            let unready: HashMap<_, _> = self.unready(&release.target.wanted).map(|(it, why)| (&it.id, why)).collect();
            asked.retain(|it| self.fallback().is_some() && unready.contains_key(&it.id));
        }
        if may_end || may_look {
            self.read_pods(&asked)?;
        }
        let finding = self.count_crashes(&asked);
        let own_fault = self.own_fault();
        let failure = match (&finding, own_fault.clone()) {
            (Finding::Crashing(how), _) => Some(how.clone()),
            (_, Some((why, patience))) if began + patience <= now.instant => Some(why),
            _ => None,
        };
        if let Some(failure) = failure {
            // The good revision may first have to be read, and the pass that then follows needs the evidence too.
            self.state.trial.iter_mut().for_each(|trial| trial.next_look = self.pass.began);
            self.notes.steps.verdict = Some(Outcome::new(Reason::Unhealthy, format!("on probation, {failure}")));
            self.consider_giving_up(release)?;
        }
        let (Some(trial), Rollout::OnProbation { probation, .. }) =
            (&self.state.trial, &mut self.state.progress.rollout)
        else {
            return Ok(());
        };
        probation.until = Moment::new(0, trial.clean_since.wall.saturating_add(length).unwrap_or(now.wall)).time;
        let is_over = !self.pass.waits_until(trial.clean_since.instant + length);
        let is_in_doubt = own_fault.is_some() || matches!(finding, Finding::Crashing(_) | Finding::Unknown(_));
        if may_end && is_over && !is_in_doubt {
            self.pass_probation();
        } else if is_in_doubt || !asked.is_empty() {
            let next = Some(trial.next_look).filter(|next| *next > now.instant);
            self.pass.alarm.at(next.unwrap_or(now.instant + self.pass.timing.retry));
        }
        Ok(())
    }

    /// Before the next revision begins: the one on probation is what to go back to, if all is well with it.
    pub(super) fn cut_probation_short(&mut self) -> Flow {
        let Some(probation) = self.rollout().probation().cloned() else { return Ok(()) };
        let release = match caught(self.running(&probation.attempt.recipe))? {
            Ok(release) => release,
            Err(unknown) if unknown.reason.is_ignorance() => return Err(unknown.into()),
            Err(_) => return Ok(()),
        };
        self.repair(&release)?;
        match caught(self.await_health(&release.target.wanted))? {
            Ok(()) => {}
            Err(unknown) if unknown.reason.is_ignorance() => {
                return Err(unknown.into());
            }
            Err(_) => return Ok(()),
        }
        let asked = workloads(&release.target);
        self.read_pods(&asked)?;
        match self.count_crashes(&asked) {
            Finding::NoCrash if self.own_fault().is_none() => self.pass_probation(),
            // A first install often crashes until what it needs is up, and is better than nothing to go back to.
            Finding::SomeCrash if self.rollout().good().is_none() => self.pass_probation(),
            Finding::Unknown(error) if error.is_transient() || self.state.report.is_first_outage() => {
                return Err(error.into());
            }
            _ => {}
        }
        Ok(())
    }

    /// Takes in what this pass has read of the pods of these workloads.
    fn count_crashes(&mut self, workloads: &[&Wanted]) -> Finding {
        let (now, timing) = (self.now, self.pass.timing);
        let from = self.rollout().probation().map_or(now.wall, |probation| probation.from);
        let trial = self.state.trial.get_or_insert_with(|| Trial::new(now, timing.timeout));
        let (mut crashing, mut error) = (None, None);
        for Wanted { id, .. } in workloads {
            let Some(pods) = self.notes.pods.get(id) else { continue };
            trial.next_look = now.instant + timing.retry;
            error = error.or(pods.as_ref().err().cloned());
            let news = trial.crashes.count(pods.as_deref().unwrap_or_default(), from);
            if news.crash {
                trial.clean_since = now;
            }
            if news.reboot {
                trial.booted = now.instant + timing.timeout;
            }
            crashing = crashing.or(news.crashing.map(|how| format!("{id}: {how}")));
        }
        match (crashing.filter(|_| trial.booted <= now.instant), error) {
            (Some(how), _) => Finding::Crashing(how),
            (None, Some(error)) => Finding::Unknown(error),
            (None, None) if trial.crashes.is_empty() => Finding::NoCrash,
            (None, None) => Finding::SomeCrash,
        }
    }

    fn pass_probation(&mut self) {
        let Some(probation) = self.rollout().probation() else { return };
        let good = Box::new(probation.attempt.recipe.clone());
        self.state.progress.add_to_history(&good, Ending::Healthy, self.now);
        self.state.progress.rollout = Rollout::Settled { good };
        (self.state.trial, self.state.pruning, self.notes.pruned) = Default::default();
    }
}
