//! Waiting for objects to become healthy, and finding out why they do not.

use std::{
    collections::HashMap,
    time::{Duration, Instant},
};

use jiff::Timestamp;

use super::{Pass, target::Target};
use crate::{
    api::{ObjectId, Reason},
    controller::{
        Outcome,
        outcome::{LISTED, count, list},
    },
    health::{Cause, Health, Trouble},
    kinds,
    plan::{self, Wanted},
};

const LONGEST_PAUSE: Duration = Duration::from_secs(600);

#[derive(Default)]
pub struct Memory {
    /// Pending claims that were found to be waiting for their first pod, with the marks of their UIDs.
    unconsumed: HashMap<ObjectId, u64>,
    diagnosis: Option<Diagnosis>,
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
    pause: Duration,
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

impl Pass<'_> {
    pub(super) fn deadline(&self) -> Option<Timestamp> {
        self.status().in_progress.as_ref()?.since.checked_add(self.timing.timeout).ok()
    }

    pub(super) fn has_failed(&self, objects: &[Wanted]) -> bool {
        self.unready(objects).iter().any(|(_, health)| matches!(health, Health::Failed(_)))
    }

    pub(super) async fn await_health(&mut self, objects: &[Wanted]) -> Result<(), Outcome> {
        self.note_jobs(objects);
        let mut stuck = Vec::new();
        for (wanted, health) in self.unready(objects) {
            if !self.waits_for_consumer(&wanted.id).await? {
                stuck.push((wanted, health));
            }
        }
        if stuck.is_empty() {
            self.actor.watchfulness.diagnosis.take_if(|diagnosis| objects.iter().any(|it| it.id == diagnosis.about));
            return Ok(());
        }
        stuck.sort_by_key(|(_, health)| !matches!(health, Health::Failed(_)));
        let failed = matches!(stuck[0].1, Health::Failed(_));
        let overdue = |pass: &Self| pass.deadline().is_some_and(|deadline| deadline <= Timestamp::now());
        let slow = self.diagnose(&stuck, failed || overdue(self)).await? && self.pallet.spec.rollback;

        let troubles = self.actor.watchfulness.diagnosis.iter().flat_map(|diagnosis| &diagnosis.troubles);
        let details = list(stuck.iter().map(|(wanted, health)| {
            let (Health::InProgress(why) | Health::Failed(why)) = health else { return String::new() };
            let trouble = troubles.clone().filter(|(id, _)| *id == wanted.id).max_by_key(|(_, trouble)| trouble.cause);
            format!("{}: {why}{}", wanted.id, trouble.map(|(_, it)| format!(" ({})", it.message)).unwrap_or_default())
        }));
        let objects = count(stuck.len(), "object");
        match self.deadline() {
            Some(deadline) if slow || !(failed || overdue(self)) => {
                self.alarm.after(Timestamp::now().duration_until(deadline).try_into().unwrap_or(self.timing.retry));
                Err(Outcome::new(Reason::Progressing, format!("waiting for {objects}: {details}")))
            }
            Some(_) if !failed => {
                self.hopeless = true;
                let timeout = humantime::format_duration(self.timing.timeout);
                Err(Outcome::new(Reason::HealthTimeout, format!("{objects} not healthy within {timeout}: {details}")))
            }
            deadline => {
                self.hopeless = deadline.is_some();
                Err(Outcome::new(Reason::Unhealthy, format!("{objects} not healthy: {details}")))
            }
        }
    }

    fn unready<'a>(&self, objects: &'a [Wanted]) -> Vec<(&'a Wanted, Health)> {
        self.context.books.with(|ledger| {
            let standing = |it: &'a Wanted| {
                (it, plan::standing(it, ledger.tracked(&self.actor.name, &it.id), &self.status().jobs))
            };
            objects.iter().map(standing).filter(|(_, health)| *health != Health::Ready).collect()
        })
    }

    async fn waits_for_consumer(&mut self, id: &ObjectId) -> Result<bool, Outcome> {
        if id.pair() != ("", "PersistentVolumeClaim") {
            return Ok(false);
        }
        let pending = self.context.books.with(|ledger| {
            let live = ledger.tracked(&self.actor.name, id).presence.live();
            live.filter(|live| !live.terminating && matches!(live.health, Health::InProgress(_))).map(|live| live.uid)
        });
        let Some(uid) = pending else { return Ok(false) };
        // Once a pod has asked for the volume, that pod's own health tells how it goes.
        let unconsumed = &mut self.actor.watchfulness.unconsumed;
        if unconsumed.get(id) != Some(&uid) && self.cluster.waits_for_consumer(id).await? {
            unconsumed.insert(id.clone(), uid);
        }
        Ok(unconsumed.get(id) == Some(&uid))
    }

    /// Asks the pods when that is due, and returns whether they are only slow to pull their images. Under `rollback`
    /// the time that a pull takes does not count, so finding one starts the timeout anew.
    async fn diagnose(&mut self, stuck: &[(&Wanted, Health)], failed: bool) -> Result<bool, Outcome> {
        let workloads: Vec<_> = stuck
            .iter()
            .map(|(wanted, _)| *wanted)
            .filter(|it| kinds::of(it.id.pair()).has_pods)
            .take(LISTED)
            .collect();
        if workloads.is_empty() {
            // A claim's class may appear, and nothing would say so.
            if stuck.iter().any(|(wanted, _)| wanted.id.kind() == "PersistentVolumeClaim") {
                self.alarm.after(self.timing.retry);
            }
            return Ok(false);
        }
        let (now, pause) = (Instant::now(), self.timing.retry);
        let about = workloads[0].id.clone();
        let first = || Diagnosis { about, next: now + pause, pause, after_failure: false, troubles: Vec::new() };
        let mut diagnosis = self.actor.watchfulness.diagnosis.take().unwrap_or_else(first);
        if diagnosis.next <= now || (failed && !diagnosis.after_failure) {
            diagnosis.troubles.clear();
            for wanted in workloads {
                let mut troubles = self.cluster.troubles(&wanted.id, &wanted.version).await?;
                troubles.sort_by_key(|trouble| trouble.cause);
                troubles.dedup_by_key(|trouble| trouble.cause);
                diagnosis.troubles.extend(troubles.into_iter().map(|trouble| (wanted.id.clone(), trouble)));
            }
            let excused = diagnosis.is_only_slow() && self.pallet.spec.rollback && self.deadline().is_some();
            if excused {
                self.status_mut().in_progress.iter_mut().for_each(|attempt| attempt.since = Timestamp::now());
            }
            diagnosis.pause = if excused { self.timing.timeout / 2 } else { (diagnosis.pause * 2).min(LONGEST_PAUSE) };
            (diagnosis.next, diagnosis.after_failure) = (now + diagnosis.pause, failed && !excused);
        }
        self.alarm.at(diagnosis.next);
        Ok(self.actor.watchfulness.diagnosis.insert(diagnosis).is_only_slow())
    }
}
