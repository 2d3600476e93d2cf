//! What each object of a render needs, and how it stands.

use serde_json::Value;

use super::{Presence, Sent, Step, Tracked};
use crate::{
    api::{JobRecord, JobState, ObjectId, Sending, names},
    health::Health,
    kinds,
    render::Object,
};

/// An object of a render, without its body.
#[derive(Clone, Debug)]
pub struct Wanted {
    pub id: ObjectId,
    pub version: Box<str>,
    pub hash: u64,
    pub step: Step,
    pub sending: Sending,
    pub skip_health: bool,
    /// A Job that removes itself when it has finished.
    pub expires: bool,
}

impl Wanted {
    /// The objects in the order of applying.
    pub fn list(objects: &[Object]) -> Vec<Self> {
        let first_wave = objects.iter().map(|object| object.directives.wave).min().unwrap_or_default();
        let wanted = objects.iter().map(|object| Self {
            id: object.id.clone(),
            version: object.version.as_str().into(),
            hash: object.hash,
            step: Step::of(&object.id, object.directives.wave, first_wave),
            sending: object.directives.sending,
            skip_health: object.directives.skip_health,
            expires: kinds::of(object.id.pair())
                .ttl_field
                .is_some_and(|ttl| object.value().pointer(ttl).is_some_and(Value::is_number)),
        });
        let mut wanted: Vec<_> = wanted.collect();
        wanted.sort_by_key(|wanted| wanted.step);
        wanted
    }

    fn record<'a>(&self, jobs: &'a [JobRecord]) -> Option<&'a JobRecord> {
        jobs.iter().find(|job| self.expires && job.id == self.id.as_str() && job.hash == self.stored_hash())
    }

    fn stored_hash(&self) -> String {
        format!("{:016x}", self.hash)
    }
}

/// The field manager that a pallet applies an object under. With one manager for all who share a Namespace, each
/// would wipe the others' labels.
pub fn manager(pallet: &str, id: &ObjectId) -> String {
    if id.is_namespace() {
        format!("{}/{}", names::FIELD_MANAGER, names::label_value(pallet))
    } else {
        names::FIELD_MANAGER.into()
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Need {
    Nothing,
    /// The render has something that has not been sent.
    Change,
    /// What was sent has since been changed or deleted.
    Repair,
    /// It is there, but what was sent is not remembered.
    Verify,
    /// It is on its way out, and can be sent once it is gone.
    AwaitDeletion,
}

/// `applied` says that every object of this render has been written at some time, perhaps before a restart.
pub fn need(pallet: &str, wanted: &Wanted, tracked: Tracked, applied: bool, jobs: &[JobRecord]) -> Need {
    if wanted.sending == Sending::Never || !tracked.mine || has_expired(wanted, tracked, jobs) {
        return Need::Nothing;
    }
    let live = tracked.presence.live();
    match (live, tracked.sent) {
        (Some(live), _) if live.hands_off => Need::Nothing,
        (Some(live), _) if live.terminating => Need::AwaitDeletion,
        (_, Some(sent)) if sent.hash != wanted.hash => Need::Change,
        // Its TTL could remove it just before the apply, which would then run it again.
        (Some(_), None) if has_job_record(wanted, jobs) && !tracked.mislabelled => Need::Nothing,
        (_, None) if !applied => Need::Change,
        // Its label names a pallet that has left the Namespace, so the last sharer would not know it for its own.
        (Some(_), Some(_)) if tracked.mislabelled => Need::Repair,
        (None, _) => Need::Repair,
        (Some(_), None) => Need::Verify,
        (Some(_), Some(_)) if wanted.sending == Sending::Once => Need::Nothing,
        (Some(live), Some(sent)) if Sent::new(wanted.hash, live, &manager(pallet, &wanted.id)) == sent => Need::Nothing,
        (Some(_), Some(_)) => Need::Repair,
    }
}

/// A Job that this very manifest started has been removed by its TTL. One that went unseen is taken to have finished,
/// since running a migration twice does more harm than missing its verdict.
fn has_expired(wanted: &Wanted, tracked: Tracked, jobs: &[JobRecord]) -> bool {
    wanted.record(jobs).is_some_and(|job| match tracked.presence {
        Presence::Absent => true,
        Presence::Removed(last) => last.finished || job.state != JobState::Started,
        Presence::Present(live) => live.terminating && live.finished,
    })
}

pub fn has_job_record(wanted: &Wanted, jobs: &[JobRecord]) -> bool {
    wanted.record(jobs).is_some()
}

/// The record that a Job should have now, given the ones it has.
pub fn job_record(wanted: &Wanted, tracked: Tracked, jobs: &[JobRecord]) -> Option<JobRecord> {
    let ours = |uid| tracked.sent.map_or(wanted.record(jobs).is_some(), |it| it.hash == wanted.hash && it.uid == uid);
    match tracked.presence {
        Presence::Present(live) | Presence::Removed(live) if wanted.expires && ours(live.uid) => {
            let (state, message) = match &live.health {
                _ if !live.finished => (JobState::Started, String::new()),
                Health::Failed(why) => (JobState::Failed, why.clone()),
                _ => (JobState::Succeeded, String::new()),
            };
            // Deleted while it ran: it has to run again.
            let interrupted = !live.finished && tracked.presence.live().is_none_or(|live| live.terminating);
            (!interrupted).then(|| JobRecord {
                id: wanted.id.as_str().into(),
                hash: wanted.stored_hash(),
                state,
                message,
            })
        }
        _ => wanted.record(jobs).cloned(),
    }
}

pub fn standing(wanted: &Wanted, tracked: Tracked, jobs: &[JobRecord]) -> Health {
    if wanted.skip_health || wanted.sending == Sending::Never || !tracked.mine {
        return Health::Ready;
    }
    if has_expired(wanted, tracked, jobs) {
        return match job_record(wanted, tracked, jobs) {
            Some(JobRecord { state: JobState::Failed, message, .. }) => Health::Failed(message),
            _ => Health::Ready,
        };
    }
    match tracked.presence.live() {
        None => Health::InProgress("it does not exist".into()),
        Some(live) if live.terminating => Health::InProgress("it is being deleted".into()),
        Some(live) => live.health.clone(),
    }
}
