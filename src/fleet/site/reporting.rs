//! When a report is sent: at a change, at the end of the soak, and at each heartbeat.

use std::time::{Duration, Instant};

use crate::{
    backoff::Backoff,
    fleet::{PublicKey, Report, State},
    plan::Now,
};

/// An update that is over sooner is not reported as under way.
const SETTLE_UPDATING: Duration = Duration::from_secs(5);
const SETTLE: Duration = Duration::from_secs(1);
const LONGEST_SETTLING: Duration = Duration::from_secs(10);
/// A site that changes more often between two heartbeats reports ever later, to spare its link.
const FREE_CHANGES: u32 = 8;
const FIRST_PAUSE: Duration = Duration::from_secs(1);
/// A wall clock that has been set by more than this has made the last report's time wrong.
const CLOCK_JUMP: Duration = Duration::from_secs(60);

/// What makes one report news beside another. Messages do not: they hold counts and names that come and go.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Gist {
    report: Report,
    is_soaked: bool,
    key: PublicKey,
}

#[derive(Default)]
pub struct Reporting {
    sent: Option<(Gist, Now)>,
    news: Option<News>,
    changes: u32,
    /// How many tries have failed in a row, and when the last did.
    failed: Option<(u32, Instant)>,
}

struct News {
    gist: Gist,
    steady_since: Instant,
    unreported_since: Instant,
}

impl Gist {
    pub fn of(report: &Report, soak: Duration, key: PublicKey) -> Self {
        let is_soaked = report.state == State::Ready && report.healthy_for >= soak.as_secs();
        let mut report = Report { time: <_>::default(), plan: 0, healthy_for: 0, ..report.clone() };
        report.cause.take_if(|_| report.state == State::Updating);
        let causes = report.cause.iter_mut().chain(&mut report.refusal).chain(&mut report.failures);
        causes.for_each(|cause| cause.message.clear());
        Self { report, is_soaked, key }
    }
}

impl Reporting {
    /// When a report with this gist is due.
    pub fn due(&mut self, gist: &Gist, interval: Duration, heartbeat: Duration, now: Now) -> Instant {
        let due = match &self.sent {
            Some((sent, at)) if sent == gist => {
                self.news = None;
                let by_wall = now.wall.duration_since(at.wall).as_secs_f64();
                let has_jumped = (by_wall - (now.instant - at.instant).as_secs_f64()).abs() > CLOCK_JUMP.as_secs_f64();
                if has_jumped { now.instant } else { at.instant + heartbeat }
            }
            sent => {
                let (steady_since, unreported_since) = (now.instant, now.instant);
                let news = self.news.get_or_insert_with(|| News { gist: gist.clone(), steady_since, unreported_since });
                if news.gist != *gist {
                    (news.gist, news.steady_since) = (gist.clone(), now.instant);
                }
                let settle = if gist.report.state == State::Updating { SETTLE_UPDATING } else { SETTLE };
                let settled = (news.steady_since + settle).min(news.unreported_since + LONGEST_SETTLING);
                let pauses = Backoff { first: SETTLE_UPDATING, longest: heartbeat / 4 };
                match (sent, self.changes.checked_sub(FREE_CHANGES)) {
                    // A report that could open a gate is taken back at once.
                    (Some((sent, _)), _) if sent.is_soaked && sent.report.release == gist.report.release => now.instant,
                    (Some((sent, at)), Some(excess)) if sent.report.release == gist.report.release => {
                        settled.max(at.instant + pauses.pause(excess))
                    }
                    _ => settled,
                }
            }
        };
        let retries = Backoff { first: FIRST_PAUSE, longest: interval.max(heartbeat / 12) };
        self.failed.map_or(due, |(failures, at)| due.max(at + retries.pause(failures - 1)))
    }

    pub fn note_sent(&mut self, gist: Gist, made: Now) {
        let is_change = |(sent, _): &(Gist, Now)| *sent != gist && sent.report.release == gist.report.release;
        self.changes = if self.sent.as_ref().is_some_and(is_change) { self.changes + 1 } else { 0 };
        (self.sent, self.news, self.failed) = (Some((gist, made)), None, None);
    }

    /// It may have arrived all the same, so whatever holds next is sent.
    pub fn note_failure(&mut self, now: Instant) {
        (self.sent, self.failed) =
            (None, Some((self.failed.map_or(1, |(failures, _)| failures.saturating_add(1)), now)));
    }

    /// After a credential has changed, or the registry has come back.
    pub fn forget_failures(&mut self) {
        self.failed = None;
    }

    /// After a sign that the registry has lost what was sent.
    pub fn forget_sent(&mut self) {
        self.sent = None;
    }
}
