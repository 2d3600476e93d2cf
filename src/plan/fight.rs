//! Backing off from an object that someone else keeps changing.

use std::time::{Duration, Instant};

use crate::backoff::Backoff;

/// As many repairs as a person at a keyboard might cause.
const FREE_REPAIRS: u32 = 8;
/// How long an object must be left alone for its repairs to be forgotten.
const PEACE: Duration = Duration::from_secs(10);
const PAUSES: Backoff = Backoff { first: Duration::from_secs(1), longest: Duration::from_secs(300) };

/// The recent repairs of one object.
#[derive(Clone, Copy, Debug)]
pub struct Fight {
    repairs: u32,
    /// No repair is made before this.
    pub paused_until: Instant,
}

impl Fight {
    /// Counts a repair made at `now`.
    pub fn after_repair(before: Option<Self>, now: Instant) -> Self {
        let repairs = before.filter(|fight| !fight.is_over(now)).map_or(1, |fight| fight.repairs.saturating_add(1));
        let pause = repairs.checked_sub(FREE_REPAIRS).map(|excess| PAUSES.pause(excess));
        Self { repairs, paused_until: now + pause.unwrap_or_default() }
    }

    /// Whether a repair at `now` would be the one that turns this into a fight.
    pub fn is_about_to_begin(&self, now: Instant) -> bool {
        self.repairs == FREE_REPAIRS - 1 && !self.is_over(now)
    }

    pub fn is_over(&self, now: Instant) -> bool {
        now > self.paused_until + PEACE
    }
}
