//! What is remembered of one registry between requests. Hosts share nothing, so one that hangs holds up no other.

use std::{
    collections::HashMap,
    fmt,
    time::{Duration, Instant},
};

use jiff::{Timestamp, fmt::rfc2822::DateTimeParser};
use parking_lot::Mutex;
use reqwest::{Response, StatusCode, header};
use tokio::sync::Semaphore;

use super::{
    Error, ErrorKind,
    auth::{Grant, GrantKey},
    network::{Broken, text_of},
};

const CONCURRENT_REQUESTS: usize = 8;
const CONCURRENT_DOWNLOADS: usize = 4;
/// A wrong clock or a wild header must not cut a cluster off for days.
const LONGEST_PAUSE: Duration = Duration::from_secs(3600);

pub(super) struct Host {
    pub requests: Semaphore,
    pub downloads: Semaphore,
    pub state: Mutex<State>,
}

#[derive(Default)]
pub(super) struct State {
    /// Whether this loopback host turned out to speak TLS.
    pub speaks_tls: bool,
    /// When a request last timed out, if nothing has been heard since.
    pub fell_silent: Option<Instant>,
    pub grants: HashMap<GrantKey, Grant>,
    paused_until: Option<Instant>,
}

impl Default for Host {
    fn default() -> Self {
        Self {
            requests: Semaphore::new(CONCURRENT_REQUESTS),
            downloads: Semaphore::new(CONCURRENT_DOWNLOADS),
            state: Mutex::default(),
        }
    }
}

impl Host {
    /// Refuses a request, waiting since `queued`, that is not worth sending.
    pub fn admit(&self, queued: Instant, place: impl fmt::Display) -> Result<(), Error> {
        // Else a hundred queued pallets would each wait for the timeouts of all before them.
        if self.state.lock().fell_silent.is_some_and(|at| at > queued) {
            return Err(Broken::Silent.at(place));
        }
        self.pause(place).map_or(Ok(()), Err)
    }

    /// The error to give while a `Retry-After` runs.
    pub fn pause(&self, place: impl fmt::Display) -> Option<Error> {
        let left = self.state.lock().paused_until?.checked_duration_since(Instant::now())?;
        let cause = "the registry is busy, and asked for a pause (Retry-After)";
        let help = "wait; if it happens often, lengthen `interval` or use a mirror";
        Some(Error::new(ErrorKind::Unavailable, place, cause, help).with_retry_after(Some(left)))
    }

    pub fn heard(&self, response: &Response) {
        let is_busy = [StatusCode::TOO_MANY_REQUESTS, StatusCode::SERVICE_UNAVAILABLE].contains(&response.status());
        let pause = text_of(response, header::RETRY_AFTER).filter(|_| is_busy).and_then(|value| {
            // The server's own clock is the one to count from: a machine with no battery may be years off.
            retry_after(value, text_of(response, header::DATE).and_then(parse_date).unwrap_or_else(Timestamp::now))
        });
        let mut state = self.state.lock();
        state.fell_silent = None;
        state.paused_until = state.paused_until.max(pause.map(|pause| Instant::now() + pause));
    }
}

fn parse_date(text: &str) -> Option<Timestamp> {
    DateTimeParser::new().parse_timestamp(text).ok()
}

fn retry_after(value: &str, now: Timestamp) -> Option<Duration> {
    let pause = match value.trim().parse() {
        Ok(seconds) => Duration::from_secs(seconds),
        Err(_) => parse_date(value)?.duration_since(now).try_into().ok()?,
    };
    Some(pause.min(LONGEST_PAUSE))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn retry_after_is_seconds_or_a_date_and_at_most_an_hour() {
        let now = "2015-10-21T07:28:00Z".parse().unwrap();
        for (value, seconds) in [
            ("120", Some(120)),
            ("Wed, 21 Oct 2015 07:28:30 GMT", Some(30)),
            ("Wed, 21 Oct 2015 07:27:00 GMT", None),
            ("18446744073709551615", Some(3600)),
            ("-1", None),
            ("soon", None),
        ] {
            assert_eq!(retry_after(value, now), seconds.map(Duration::from_secs), "{value}");
        }
    }
}
