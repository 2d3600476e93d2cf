//! When a maintenance window is open.
//!
//! Each minute that the cron expression names opens the window once, when the zone's clocks first show that minute or
//! a later one. So a start that daylight saving skips opens it as the clocks jump, and a repeated one only the first
//! time. The duration is elapsed time.

mod cron;
#[cfg(test)]
mod tests;
mod zone;

use std::iter::successors;

use jiff::{
    SignedDuration, Timestamp,
    civil::{Date, DateTime},
    tz::{AmbiguousOffset, TimeZone},
};
pub use zone::time_zone;

use self::cron::Cron;
use crate::api::{Window, parse_duration_or_zero};

/// The 29th of February on a given weekday can be forty years away.
const LONGEST_WAIT_IN_DAYS: usize = 41 * 366;

/// What is wrong with a window. It is shown as `window.FIELD: cause`, so `spec.` can be put in front.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("window.{field}: {cause}\n  help: {help}")]
pub struct Error {
    /// `cron`, `duration` or `timeZone`.
    pub field: &'static str,
    pub cause: String,
    pub help: String,
}

#[derive(Clone, Debug)]
pub struct Schedule {
    cron: Cron,
    duration: SignedDuration,
    zone: TimeZone,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Opening {
    /// `until` is the end of the window that opened last. The next may open before then.
    Open {
        until: Timestamp,
    },
    Closed {
        opens: Timestamp,
    },
}

impl Schedule {
    pub fn new(window: &Window) -> Result<Self, Error> {
        let zone = window.time_zone.as_deref().filter(|name| !name.trim().is_empty());
        Ok(Self {
            cron: Cron::new(&window.cron)?,
            duration: duration(&window.duration)?,
            zone: zone.map_or(Ok(TimeZone::UTC), time_zone)?,
        })
    }

    pub fn at(&self, now: Timestamp) -> Opening {
        let today = self.zone.to_datetime(now).date();
        // Clocks that go back across midnight have shown tomorrow already.
        let past = successors(today.tomorrow().ok(), |day| day.yesterday().ok());
        let past = past.take(usize::try_from(self.duration.as_hours() / 24).unwrap_or_default() + 4);
        let opened = past.flat_map(|day| self.starts(day).rev()).find(|start| *start <= now);
        match opened.map(|start| start.saturating_add(self.duration).unwrap_or(Timestamp::MAX)) {
            Some(until) if now < until => Opening::Open { until },
            _ => {
                let days = successors(Some(today), |day| day.tomorrow().ok()).take(LONGEST_WAIT_IN_DAYS);
                let opens = days.flat_map(|day| self.starts(day)).find(|start| *start > now);
                Opening::Closed { opens: opens.unwrap_or(Timestamp::MAX) }
            }
        }
    }

    /// A time as the window's own clocks show it: `Sun 2027-03-28 03:00 Europe/Berlin`.
    pub fn local(&self, time: Timestamp) -> String {
        let clock = self.zone.to_datetime(time).strftime("%a %Y-%m-%d %H:%M");
        format!("{clock} {}", self.zone.iana_name().unwrap_or("UTC"))
    }

    fn starts(&self, day: Date) -> impl DoubleEndedIterator<Item = Timestamp> {
        self.cron.times(day).filter_map(|time| self.first_reached(time))
    }

    fn first_reached(&self, time: DateTime) -> Option<Timestamp> {
        let candidates = self.zone.to_ambiguous_timestamp(time);
        let earlier = candidates.earlier().ok()?;
        match candidates.offset() {
            AmbiguousOffset::Gap { .. } => self.zone.following(earlier).next().map(|jump| jump.timestamp()),
            AmbiguousOffset::Unambiguous { .. } | AmbiguousOffset::Fold { .. } => Some(earlier),
        }
    }
}

fn duration(text: &str) -> Result<SignedDuration, Error> {
    let error = |cause| Error { field: "duration", cause, help: "say how long the window stays open, as in 3h".into() };
    let duration = parse_duration_or_zero(text).map_err(|invalid| error(invalid.to_string()))?;
    let duration = SignedDuration::try_from(duration).ok().filter(|it| it.as_secs() >= 1);
    duration.ok_or_else(|| error(format!("a window of {} is never open", quoted(text))))
}

/// A user's text, short and inert.
fn quoted(text: &str) -> String {
    format!("{:?}", text.trim().chars().take(60).collect::<String>())
}
