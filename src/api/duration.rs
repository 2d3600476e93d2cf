//! The durations of a spec, which are stored as text so that one bad value cannot break the watch of all.

use std::time::Duration;

const SHORTEST: Duration = Duration::from_secs(1);
/// Far enough to mean never, and near enough to add to any clock.
const LONGEST: Duration = Duration::from_secs(10 * 365 * 24 * 3600);

#[derive(Debug, PartialEq, Eq, thiserror::Error)]
pub enum InvalidDuration {
    #[error("{0:?} is ambiguous: write `m` for minutes, or count in days, as in 30d")]
    Ambiguous(String),
    #[error("{0:?} is not a duration: write a positive number with a unit, such as 90s, 5m, 1h30m or 1d")]
    Unreadable(String),
}

/// A value under a second is raised to one.
pub fn parse_duration(text: &str) -> Result<Duration, InvalidDuration> {
    Ok(parse_duration_or_zero(text)?.max(SHORTEST))
}

/// Reads Go's grammar, then humantime's.
pub fn parse_duration_or_zero(text: &str) -> Result<Duration, InvalidDuration> {
    let text = text.trim();
    let quoted = || text.chars().take(40).collect();
    if text.split(|c: char| !c.is_alphabetic()).any(|unit| unit == "M") {
        return Err(InvalidDuration::Ambiguous(quoted()));
    }
    let duration = go(text).or_else(|| humantime::parse_duration(text).ok());
    Ok(duration.ok_or_else(|| InvalidDuration::Unreadable(quoted()))?.min(LONGEST))
}

fn go(text: &str) -> Option<Duration> {
    let numeric = |c: char| c.is_ascii_digit() || c == '.';
    let mut rest = text.strip_prefix('+').unwrap_or(text);
    if rest == "0" {
        return Some(Duration::ZERO);
    }
    let mut seconds = 0.0;
    loop {
        let (number, tail) = rest.split_at(rest.find(|c| !numeric(c))?);
        let (unit, tail) = tail.split_at(tail.find(numeric).unwrap_or(tail.len()));
        let scale = match unit {
            "ns" => 1e-9,
            "us" | "µs" | "μs" => 1e-6,
            "ms" => 1e-3,
            "s" => 1.0,
            "m" => 60.0,
            "h" => 3600.0,
            _ => return None,
        };
        seconds += number.parse::<f64>().ok()? * scale;
        rest = tail;
        if rest.is_empty() {
            return Duration::try_from_secs_f64(seconds).ok();
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn both_grammars_are_read() {
        let cases =
            [("60s", 60), ("1h30m", 5400), ("1.5h", 5400), (".5m", 30), ("+2m0s", 120), ("1d", 86_400), ("5min", 300)];
        for (text, seconds) in cases {
            assert_eq!(parse_duration(text), Ok(Duration::from_secs(seconds)), "{text}");
        }
    }

    #[test]
    fn extremes_are_brought_within_range() {
        for text in ["0", "0s", "10ms", "3µs"] {
            assert_eq!(parse_duration(text), Ok(SHORTEST), "{text}");
        }
        assert_eq!(parse_duration("99999999999h"), Ok(LONGEST));
    }

    #[test]
    fn nonsense_is_refused() {
        assert!(matches!(parse_duration("1M"), Err(InvalidDuration::Ambiguous(_))));
        for text in ["", "60", "-5s", "soon", "1..2s", "s", "1e400s"] {
            assert!(matches!(parse_duration(text), Err(InvalidDuration::Unreadable(_))), "{text}");
        }
    }
}
