//! Waiting for objects to become healthy, and finding out why they do not.

use std::{
    collections::HashMap,
    time::{Duration, Instant},
};

use super::{Planner, rollout::Rollout, target::Target};
use crate::{
    api::{ObjectId, Reason},
    backoff::Backoff,
    health::{self, Cause, Health, Trouble},
    kinds,
    plan::{
        self, Action, Outcome, Subject, Wanted, count,
        outcome::{LISTED, list},
        pass::{FIRST_PAUSE, Flow, need_all, stop},
    },
};

const LONGEST_PAUSE: Duration = Duration::from_secs(600);

#[derive(Default)]
pub struct Memory {
    /// Pending claims that were found to be waiting for their first pod, with the marks of their UIDs.
    unconsumed: HashMap<ObjectId, u64>,
    diagnosis: Option<Box<Diagnosis>>,
}

impl Memory {
    /// For a new revision. A claim's class cannot change, so it is not asked about again.
    pub fn begin(&mut self, target: &Target) {
        self.unconsumed.retain(|id, _| target.wanted.iter().any(|wanted| wanted.id == *id));
        self.diagnosis = None;
    }
}

/// What the pods of stuck workloads said. They are not watched, so they are asked at growing intervals.
struct Diagnosis {
    /// One of the workloads. The health of a wave that lacks it does not end the diagnosis.
    about: ObjectId,
    next: Instant,
    times: u32,
    /// Whether the pods have been asked since the revision failed or ran out of time.
    after_failure: bool,
    troubles: Vec<(ObjectId, Trouble)>,
}

impl Diagnosis {
    /// Pods that are not ready or not scheduled may only be waiting for the one that pulls.
    fn is_only_slow(&self) -> bool {
        let any = |causes: &[Cause]| self.troubles.iter().any(|(_, trouble)| causes.contains(&trouble.cause));
        any(&[Cause::Pulling]) && !any(&[Cause::PullRefused, Cause::Crashing, Cause::Misconfigured])
    }
}

impl Planner<'_> {
    pub(super) fn has_failed(&self, objects: &[Wanted]) -> bool {
        self.unready(objects).any(|(_, health)| matches!(health, Health::Failed(_)))
    }

    pub(super) fn await_health(&mut self, objects: &[Wanted]) -> Flow {
        self.note_jobs(objects);
        let mut stuck = Vec::new();
        for (wanted, health) in self.unready(objects).collect::<Vec<_>>() {
            if !self.waits_for_consumer(&wanted.id)? {
                stuck.push((wanted, health));
            }
        }
        if stuck.is_empty() {
            self.state.health.diagnosis.take_if(|diagnosis| objects.iter().any(|it| it.id == diagnosis.about));
            return Ok(());
        }
        stuck.sort_by_key(|(_, health)| !matches!(health, Health::Failed(_)));
        let failed = matches!(stuck[0].1, Health::Failed(_));
        let is_due = |planner: &Self| failed || planner.is_overdue();
        let reason = if failed || self.deadline().is_none() { Reason::Unhealthy } else { Reason::HealthTimeout };
        let confirmed = !is_due(self) || self.confirm(&stuck, reason)?;
        let slow = self.diagnose(&stuck, is_due(self))? && self.pallet.spec.rollback;

        let troubles = self.state.health.diagnosis.iter().flat_map(|diagnosis| &diagnosis.troubles);
        let details = list(stuck.iter().map(|(wanted, health)| {
            let (Health::InProgress(why) | Health::Failed(why)) = health else { return String::new() };
            let trouble = troubles.clone().filter(|(id, _)| *id == wanted.id).max_by_key(|(_, trouble)| trouble.cause);
            format!("{}: {why}{}", wanted.id, trouble.map(|(_, it)| format!(" ({})", it.message)).unwrap_or_default())
        }));
        let objects = count(stuck.len(), "object");
        if self.deadline().is_some() && (slow || !confirmed || !is_due(self)) {
            return stop(Reason::Progressing, format!("waiting for {objects}: {details}"));
        }
        let within = format!(" within {}", humantime::format_duration(self.pass.timing.timeout));
        let within = if reason == Reason::HealthTimeout { &within } else { "" };
        let outcome = Outcome::new(reason, format!("{objects} not healthy{within}: {details}"));
        self.notes.steps.verdict = self.deadline().map(|_| outcome.clone());
        Err(outcome.into())
    }

    fn unready<'a>(&self, objects: &'a [Wanted]) -> impl Iterator<Item = (&'a Wanted, Health)> {
        let (ledger, jobs) = (&self.facts.ledger, &self.state.progress.jobs);
        let standings = objects.iter().map(|it| (it, plan::standing(it, ledger.tracked(&self.name, &it.id), jobs)));
        standings.filter(|(_, health)| *health != Health::Ready)
    }

    /// A watch can fall silent, so a verdict on a revision needs a fresh read that bears it out.
    fn confirm(&mut self, stuck: &[(&Wanted, Health)], reason: Reason) -> Flow<bool> {
        let is_old_news = self.state.report.reason() == Some(reason) && self.fallback().is_none();
        if is_old_news || !matches!(self.rollout(), Rollout::RollingOut { .. }) {
            return Ok(true);
        }
        let sample = || stuck.iter().take(LISTED).map(|(wanted, _)| *wanted);
        let unread = sample().filter(|wanted| !self.notes.observed.contains_key(&wanted.id));
        need_all(unread.map(|wanted| Action::Observe(Subject::new(&wanted.id, &wanted.version))))?;
        if self.notes.observed[&stuck[0].0.id].clone()? {
            self.pass.alarm.at(self.now.instant + FIRST_PAUSE * 4);
            return Ok(false);
        }
        Ok(true)
    }

    /// Whether this is a pending PersistentVolumeClaim that only waits for a pod to use it.
    fn waits_for_consumer(&mut self, id: &ObjectId) -> Flow<bool> {
        let live = self.facts.ledger.tracked(&self.name, id).presence.live().filter(|_| is_claim(id));
        let pending = live.filter(|live| !live.terminating && matches!(live.health, Health::InProgress(_)));
        let Some(uid) = pending.map(|live| live.uid) else { return Ok(false) };
        // Once a pod has asked for the volume, that pod's own health tells how it goes.
        if self.state.health.unconsumed.get(id) == Some(&uid) {
            return Ok(true);
        }
        let claim = self.get(id, "v1")?.unwrap_or_default();
        let Some(class) = claim["spec"]["storageClassName"].as_str().filter(|name| !name.is_empty()) else {
            return Ok(false);
        };
        let class = self.get(&ObjectId::new("", class, "storage.k8s.io", "StorageClass"), "v1")?;
        let waits = class.is_some_and(|class| health::waits_for_consumer(&claim, &class));
        self.state.health.unconsumed.extend(waits.then(|| (id.clone(), uid)));
        Ok(waits)
    }

    /// Asks the pods when that is due, and returns whether they are only slow to pull their images. Under `rollback`
    /// the time that a pull takes does not count, so finding one starts the timeout anew.
    fn diagnose(&mut self, stuck: &[(&Wanted, Health)], failed: bool) -> Flow<bool> {
        let (now, timing) = (self.now.instant, self.pass.timing);
        let workloads = stuck.iter().map(|(wanted, _)| *wanted).filter(|it| kinds::of(it.id.pair()).has_pods);
        let workloads: Vec<_> = workloads.take(LISTED).collect();
        let Some(about) = workloads.first().map(|first| first.id.clone()) else {
            // A claim's class may appear, and nothing would say so.
            if stuck.iter().any(|(wanted, _)| is_claim(&wanted.id)) {
                self.pass.alarm.at(now + timing.retry);
            }
            return Ok(false);
        };
        let may_excuse = self.pallet.spec.rollback && self.deadline().is_some();
        let first =
            || Diagnosis { about, next: now + timing.retry, times: 0, after_failure: false, troubles: Vec::new() };
        let diagnosis = self.state.health.diagnosis.get_or_insert_with(|| Box::new(first()));
        let mut excused = false;
        if diagnosis.next <= self.pass.began || (failed && !diagnosis.after_failure) {
            let unasked = workloads.iter().filter(|it| !self.notes.troubles.contains_key(&it.id));
            need_all(unasked.map(|it| Action::Diagnose(Subject::new(&it.id, &it.version))))?;
            diagnosis.troubles.clear();
            for Wanted { id, .. } in workloads {
                let mut troubles = self.notes.troubles[id].clone()?;
                troubles.sort_by_key(|trouble| trouble.cause);
                troubles.dedup_by_key(|trouble| trouble.cause);
                diagnosis.troubles.extend(troubles.into_iter().map(|trouble| (id.clone(), trouble)));
            }
            excused = may_excuse && diagnosis.is_only_slow();
            diagnosis.times += 1;
            let grown = Backoff { first: timing.retry, longest: LONGEST_PAUSE }.pause(diagnosis.times);
            diagnosis.next = now + if excused { timing.timeout / 2 } else { grown };
            diagnosis.after_failure = failed && !excused;
        }
        self.pass.alarm.at(diagnosis.next);
        let slow = diagnosis.is_only_slow();
        if excused {
            self.restart_timer();
        }
        Ok(slow)
    }
}

fn is_claim(id: &ObjectId) -> bool {
    id.pair() == ("", "PersistentVolumeClaim")
}
