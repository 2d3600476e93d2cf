//! The objects that must not be sent again just yet, and why.

use std::{collections::HashMap, time::Instant};

use super::Planner;
use crate::{
    api::{ObjectId, Reason},
    plan::{ApplyFailure, Drift, Facts, Fight, Sight, apply::Footprint, pass::FIRST_PAUSE, shorten},
    render::Object,
    server::{ApiError, Refusal},
};

const LONGEST_ERROR: usize = 550;

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Gravity {
    /// One failed request says nothing, and is not worth reporting.
    FirstTry,
    /// Its kind cannot be watched.
    Unseen,
    Unavailable,
    /// It may go away, as when a webhook's backend is still starting.
    Refused,
    /// The same manifest would be refused again.
    Definite,
}

impl Gravity {
    pub fn reason(self) -> Reason {
        match self {
            Self::FirstTry => Reason::Progressing,
            Self::Unseen | Self::Unavailable => Reason::ClusterUnavailable,
            Self::Refused | Self::Definite => Reason::ApplyFailed,
        }
    }
}

pub struct Setback {
    pub at: Instant,
    until: Instant,
    tries: u32,
    pub gravity: Gravity,
    pub message: String,
}

#[derive(Default)]
pub struct Setbacks {
    failures: HashMap<ObjectId, Setback>,
    pub fights: HashMap<ObjectId, Fight>,
    /// Objects that were not found intact under `drift: Report`, as they stood then.
    pub suspects: HashMap<ObjectId, (Drift, Option<Footprint>)>,
}

impl Setbacks {
    pub fn is_empty(&self) -> bool {
        self.failures.is_empty()
    }

    pub fn get(&self, id: &ObjectId) -> Option<&Setback> {
        self.failures.get(id)
    }

    pub fn clear(&mut self, id: &ObjectId) {
        self.failures.remove(id);
        self.suspects.remove(id);
    }

    /// The count of tries stays, since the write may fail where its dry run does not.
    pub fn pass_dry_run(&mut self, id: &ObjectId) {
        self.failures.entry(id.clone()).and_modify(|setback| setback.gravity = Gravity::FirstTry);
    }

    /// For the kinds that are watched again.
    pub fn forget_unseen(&mut self, facts: &Facts) {
        self.failures
            .retain(|id, it| it.gravity != Gravity::Unseen || facts.sight(&id.group_kind()) != Some(&Sight::Clear));
    }

    pub fn is_drifted(&self, id: &ObjectId) -> bool {
        self.suspects.get(id).is_some_and(|(drift, _)| *drift == Drift::Differs)
    }

    pub fn count_repair(&mut self, id: &ObjectId, now: Instant) {
        let fight = Fight::after_repair(self.fights.remove(id), now);
        self.fights.retain(|_, fight| !fight.is_over(now));
        self.fights.insert(id.clone(), fight);
    }

    /// The cause has just been removed, and the API server needs a moment to notice.
    pub fn hasten(&mut self, now: Instant) {
        for setback in self.failures.values_mut() {
            (setback.until, setback.gravity, setback.tries) = (now + FIRST_PAUSE * 4, Gravity::FirstTry, 0);
        }
    }
}

impl Planner<'_> {
    /// Whether the object has failed too recently to be tried again. It gets a last try when the revision's time is up.
    pub(super) fn is_held(&mut self, id: &ObjectId) -> bool {
        let Some(&Setback { at, until, .. }) = self.state.setbacks.get(id) else { return false };
        let deadline = self.deadline().filter(|deadline| *deadline > at);
        self.pass.waits_until(deadline.map_or(until, |deadline| deadline.min(until)))
    }

    pub(super) fn set_back(&mut self, object: &Object, ApplyFailure { error, secrets }: &ApplyFailure) {
        let (id, api) = (&object.id, error.api());
        let refusal = api.and_then(ApiError::refusal);
        let gravity = match api {
            Some(error) if error.is_transient() => Gravity::Unavailable,
            Some(_) if !refusal.is_some_and(Refusal::is_about_the_manifest) => Gravity::Refused,
            _ => Gravity::Definite,
        };
        let passing = gravity == Gravity::Unavailable || api.is_some_and(ApiError::is_unserved);
        if passing || refusal.is_some_and(|it| it.code >= 500 && gravity != Gravity::Definite) {
            self.facts.ledger.doubt(&self.name, id, object.hash);
        }
        self.notes.webhooks.extend(refusal.and_then(Refusal::webhook).map(String::from));
        self.fail(id, gravity, passing, &secrets.redact(&format!("{id} ({}): {error}", object.place)));
    }

    pub(super) fn set_back_unseen(&mut self, id: &ObjectId, error: &ApiError) {
        match error {
            ApiError::NotServed(_) => self.fail(id, Gravity::Refused, false, &format!("{id}: {error}")),
            _ => self.fail(id, Gravity::Unseen, true, &format!("{id}: {}", error.about_watch(id.group_kind()))),
        }
    }

    /// Trouble that is `passing` is tried again ever more slowly, and any other after `retryInterval`.
    fn fail(&mut self, id: &ObjectId, gravity: Gravity, passing: bool, message: &str) {
        let earlier = self.state.setbacks.get(id).map_or(0, |setback| setback.tries);
        let gravity = if earlier == 0 && gravity != Gravity::Definite { Gravity::FirstTry } else { gravity };
        let pause =
            if passing || gravity == Gravity::FirstTry { self.pass.pause(earlier) } else { self.pass.timing.retry };
        let (at, message) = (self.now.instant, shorten(&self.redact(message), LONGEST_ERROR));
        let setback = Setback { at, until: at + pause, tries: earlier.saturating_add(1), gravity, message };
        self.state.setbacks.failures.insert(id.clone(), setback);
        self.pass.forget_refreshes();
    }
}
