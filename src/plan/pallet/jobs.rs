//! Jobs, which must not run twice by accident.

use super::{Planner, target::Target};
use crate::{
    api::{JobRecord, JobState, ObjectId},
    health::Health,
    kinds,
    plan::{self, Evidence, Subject, Wanted, pass::Flow},
    server::Metadata,
};

pub fn runs_once(id: &ObjectId) -> bool {
    kinds::of(id.pair()).runs_once
}

impl Planner<'_> {
    /// Brings the records of self-removing Jobs up to date.
    pub(super) fn note_jobs(&mut self, objects: &[Wanted]) {
        for wanted in objects.iter().filter(|wanted| wanted.expires) {
            let jobs = &self.state.progress.jobs;
            let record = plan::job_record(wanted, self.facts.ledger.tracked(&self.name, &wanted.id), jobs);
            // The record of another revision's Job is that revision's to change.
            if record.is_some() || plan::has_job_record(wanted, jobs) {
                let record = record.map(|record| JobRecord { message: self.redact(&record.message), ..record });
                let jobs = &mut self.state.progress.jobs;
                jobs.retain(|job| job.id != wanted.id.as_str());
                jobs.extend(record);
                jobs.sort_by(|a, b| a.id.cmp(&b.id));
            }
        }
    }

    /// A rollback neither sends nor awaits a Job. The good revision's has run, and the failed one's has the logs.
    pub(super) fn is_spared(&self, id: &ObjectId) -> bool {
        self.rollout().failed().is_some() && runs_once(id)
    }

    /// Before an attempt begins: a failed Job that a rollback has left would otherwise fail it unheard.
    pub(super) fn clear_failed_jobs(&mut self, target: &Target) -> Flow {
        if !self.state.progress.follows_rollback() {
            return Ok(());
        }
        for Wanted { id, version, .. } in target.wanted.iter().filter(|wanted| runs_once(&wanted.id)) {
            let Some(job) = self.get(id, version)? else { continue };
            if matches!(kinds::assess(&id.group_kind(), &job, false), Health::Failed(_))
                && self.delete(
                    Subject::new(id, version),
                    &Metadata::of(&job),
                    Evidence::FailedJob { pallet: &self.name },
                )?
            {
                self.state.progress.jobs.retain(|record| record.id != id.as_str());
            }
        }
        self.state.progress.jobs.retain(|record| record.state != JobState::Failed);
        Ok(())
    }
}
