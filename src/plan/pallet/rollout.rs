//! Which revisions are in the cluster, and how long the newest has had.

use std::time::{Duration, Instant};

use jiff::Timestamp;

use crate::api::{Attempt, ConditionType, FailedRevision, PalletStatus, Probation, Reason, Recipe, UnpackedPallet};

/// `good` is the last revision that was healthy and passed its probation.
#[derive(Clone, Default)]
pub enum Rollout {
    #[default]
    Empty,
    Settled {
        good: Box<Recipe>,
    },
    RollingOut {
        attempt: Box<Attempt>,
        good: Option<Box<Recipe>>,
    },
    OnProbation {
        probation: Box<Probation>,
        good: Option<Box<Recipe>>,
    },
    /// The attempt is still the failed one until the good one has been rendered.
    RollingBack {
        attempt: Box<Attempt>,
        good: Box<Recipe>,
        failed: Box<FailedRevision>,
    },
    RolledBack {
        good: Box<Recipe>,
        failed: Box<FailedRevision>,
    },
}

impl Rollout {
    /// A failure with nothing to go back to can only have been written by hand, and is dropped.
    pub fn read(status: &PalletStatus) -> Self {
        // A release that knows no probation leaves the field as it was.
        let is_current = |it: &Probation| {
            status.in_progress.is_none()
                && status.failed_revision.is_none()
                && status.last_good.as_ref().is_none_or(|good| good.revision != it.attempt.recipe.revision)
                && it.attempt.recipe.digest.contains(status.short_digest.as_deref().unwrap_or_default())
        };
        if let Some(probation) = status.probation.clone().filter(|it| is_current(it)) {
            return Self::OnProbation { probation, good: status.last_good.clone() };
        }
        match (status.in_progress.clone(), status.last_good.clone(), status.failed_revision.clone().map(Box::new)) {
            (None, None, _) => Self::Empty,
            (None, Some(good), None) => Self::Settled { good },
            (None, Some(good), Some(failed)) => Self::RolledBack { good, failed },
            (Some(attempt), Some(good), Some(failed)) => Self::RollingBack { attempt, good, failed },
            (Some(attempt), good, _) => Self::RollingOut { attempt, good },
        }
    }

    /// Starts on a revision, and returns the attempt that it takes the place of.
    pub fn begin(&mut self, new: Attempt) -> Option<Attempt> {
        let attempt = Box::new(new);
        let replaced;
        (*self, replaced) = match std::mem::take(self) {
            Self::Empty => (Self::RollingOut { attempt, good: None }, None),
            Self::Settled { good } => (Self::RollingOut { attempt, good: Some(good) }, None),
            Self::RollingOut { attempt: old, good } => (Self::RollingOut { attempt, good }, Some(*old)),
            Self::OnProbation { probation, good } => (Self::RollingOut { attempt, good }, Some(probation.attempt)),
            Self::RollingBack { attempt: old, good, failed } => {
                (Self::RollingBack { attempt, good, failed }, Some(*old))
            }
            Self::RolledBack { good, failed } => (Self::RollingBack { attempt, good, failed }, None),
        };
        replaced
    }

    /// The revision is wholly applied and healthy.
    pub fn arrive(&mut self, recipe: Recipe, now: Timestamp) {
        *self = match std::mem::take(self) {
            Self::RollingOut { attempt, good } => {
                let probation = Probation { attempt: Attempt { recipe, ..*attempt }, from: now, until: now };
                Self::OnProbation { probation: Box::new(probation), good }
            }
            Self::OnProbation { mut probation, good } => {
                probation.attempt.recipe = recipe;
                Self::OnProbation { probation, good }
            }
            Self::Empty | Self::Settled { .. } => Self::Settled { good: Box::new(recipe) },
            Self::RollingBack { failed, .. } | Self::RolledBack { failed, .. } => {
                Self::RolledBack { good: Box::new(recipe), failed }
            }
        };
    }

    pub fn give_up(&mut self, message: String) {
        let (attempt, good) = match self.clone() {
            Self::RollingOut { attempt, good: Some(good) } => (attempt, good),
            Self::OnProbation { probation, good: Some(good) } => (Box::new(probation.attempt), good),
            _ => return,
        };
        let Recipe { revision, digest, .. } = attempt.recipe.clone();
        let failed = Box::new(FailedRevision { revision, digest, began: attempt.began, message });
        *self = Self::RollingBack { attempt, good, failed };
    }

    /// Another revision takes over, or the failed one is to be tried again.
    pub fn forget_failure(&mut self) {
        *self = match std::mem::take(self) {
            Self::RollingBack { attempt, good, .. } => Self::RollingOut { attempt, good: Some(good) },
            Self::RolledBack { good, .. } => Self::Settled { good },
            other => other,
        };
    }

    pub fn attempt(&self) -> Option<&Attempt> {
        match self {
            Self::RollingOut { attempt, .. } | Self::RollingBack { attempt, .. } => Some(attempt),
            Self::Empty | Self::Settled { .. } | Self::OnProbation { .. } | Self::RolledBack { .. } => None,
        }
    }

    pub fn attempt_mut(&mut self) -> Option<&mut Attempt> {
        match self {
            Self::RollingOut { attempt, .. } | Self::RollingBack { attempt, .. } => Some(attempt),
            Self::Empty | Self::Settled { .. } | Self::OnProbation { .. } | Self::RolledBack { .. } => None,
        }
    }

    pub fn probation(&self) -> Option<&Probation> {
        if let Self::OnProbation { probation, .. } = self { Some(probation) } else { None }
    }

    pub fn good(&self) -> Option<&Recipe> {
        match self {
            Self::Empty => None,
            Self::RollingOut { good, .. } | Self::OnProbation { good, .. } => good.as_deref(),
            Self::Settled { good } | Self::RollingBack { good, .. } | Self::RolledBack { good, .. } => Some(good),
        }
    }

    pub fn failed(&self) -> Option<&FailedRevision> {
        match self {
            Self::RollingBack { failed, .. } | Self::RolledBack { failed, .. } => Some(failed),
            Self::Empty | Self::Settled { .. } | Self::RollingOut { .. } | Self::OnProbation { .. } => None,
        }
    }

    /// The revisions that are in the cluster, wholly or in part, the newest first.
    pub fn recipes(&self) -> impl Iterator<Item = &Recipe> {
        let newest = self.attempt().or(self.probation().map(|probation| &probation.attempt));
        newest.map(|attempt| &attempt.recipe).into_iter().chain(self.good())
    }

    /// Whether this revision has begun, and no other since.
    pub fn has_begun(&self, revision: &str) -> bool {
        self.recipes().next().is_some_and(|newest| newest.revision == revision)
    }

    pub fn is_attempt(&self, revision: &str) -> bool {
        self.attempt().is_some() && self.has_begun(revision)
    }

    /// Whether every object of this revision has been written, and no other revision since.
    pub fn is_applied(&self, revision: &str) -> bool {
        self.has_begun(revision) && self.attempt().is_none_or(|attempt| attempt.applied)
    }

    pub fn has_failed(&self, revision: &str) -> bool {
        self.failed().is_some_and(|failed| failed.revision == revision)
    }
}

/// Measures an attempt against `timeout`. It is never stored: the wall clock, which alone outlasts a restart, can jump.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Timer {
    /// It starts anew when the rollout goes on.
    Stopped,
    Running(Instant),
    /// It ran out before a restart, at this generation.
    Expired(i64),
}

impl Timer {
    pub fn after_restart(pallet: &UnpackedPallet) -> Self {
        let ready =
            pallet.conditions().get(ConditionType::Ready).filter(|it| it.reason == Reason::HealthTimeout.as_str());
        ready.and_then(|ready| ready.observed_generation).map_or(Self::Stopped, Self::Expired)
    }

    pub fn excuse(&mut self, time: Duration) {
        if let Self::Running(since) = self {
            *since += time;
        }
    }
}
