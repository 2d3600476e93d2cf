//! Whether a release may leave a ring, and what a rollout does next.

use std::{fmt, str::FromStr};

use serde::{Deserialize, Serialize};

use super::{Release, Ring, Row, State, Vote};
use crate::plan::count;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Gate {
    /// At least this many must have soaked.
    pub ready: Share,
    /// At most this many may have failed.
    pub failed: Share,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(into = "String", try_from = "String")]
pub enum Share {
    Sites(u32),
    /// In hundredths of a percent.
    Percent(u16),
}

/// The rows of one ring, counted.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Tally {
    /// In the order of [`State::ALL`].
    states: [usize; 5],
    pub soaked: usize,
    failed: usize,
    unknown: usize,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[serde(tag = "gate", content = "why", rename_all = "lowercase")]
pub enum Verdict {
    Open,
    /// It may yet open.
    Closed(String),
    Failed(String),
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Step {
    Promote(usize),
    /// For this ring's sites.
    Wait(usize),
    Stop(String),
    Done,
}

impl Default for Gate {
    fn default() -> Self {
        Self { ready: Share::Percent(9500), failed: Share::Sites(0) }
    }
}

impl Share {
    /// How many of these sites it is, rounded down and up.
    fn of(self, sites: usize) -> (usize, usize) {
        match self {
            Self::Sites(number) => (number as usize, number as usize),
            Self::Percent(share) => {
                (sites * usize::from(share) / 10_000, (sites * usize::from(share)).div_ceil(10_000))
            }
        }
    }
}

impl FromStr for Share {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let share = match text.trim().strip_suffix('%') {
            Some(percent) => {
                let percent = percent.trim().parse::<f64>().ok().filter(|it| (0.0..=100.0).contains(it));
                percent.map(|percent| Self::Percent((percent * 100.0).round() as u16))
            }
            None => text.trim().parse().ok().map(Self::Sites),
        };
        share.ok_or("a number of sites, or a percentage such as 95%")
    }
}

impl fmt::Display for Share {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Sites(number) => write!(f, "{number}"),
            Self::Percent(share) => write!(f, "{}%", f64::from(*share) / 100.0),
        }
    }
}

impl From<Share> for String {
    fn from(share: Share) -> Self {
        share.to_string()
    }
}

impl TryFrom<String> for Share {
    type Error = &'static str;

    fn try_from(text: String) -> Result<Self, Self::Error> {
        text.parse()
    }
}

impl Tally {
    /// One for each ring.
    pub fn all(rings: &[Ring], rows: &[Row]) -> Vec<Self> {
        let tally = |ring: &Ring| rows.iter().filter(|row| row.ring == ring.name).fold(Self::default(), Self::with);
        rings.iter().map(tally).collect()
    }

    fn with(mut self, row: &Row) -> Self {
        self.states[row.state as usize] += 1;
        match row.vote {
            Vote::Soaked => self.soaked += 1,
            Vote::Failed => self.failed += 1,
            Vote::Unknown => self.unknown += 1,
            Vote::None => {}
        }
        self
    }

    pub fn sites(&self) -> usize {
        self.states.iter().sum()
    }

    pub fn of(&self, state: State) -> usize {
        self.states[state as usize]
    }
}

impl Serialize for Tally {
    fn serialize<S: serde::Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let states = State::ALL.map(|state| (state.to_string().to_lowercase(), self.of(state)));
        serializer
            .collect_map([("sites".into(), self.sites()), ("soaked".into(), self.soaked)].into_iter().chain(states))
    }
}

/// As in `17 Ready, 2 Updating, 1 Silent`.
impl fmt::Display for Tally {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let states = State::ALL.into_iter().filter(|state| self.of(*state) > 0);
        let counts = Vec::from_iter(states.map(|state| format!("{} {state}", self.of(state))));
        f.write_str(&if counts.is_empty() { "no sites".into() } else { counts.join(", ") })
    }
}

/// Whether the release of ring `index` may go on to the next.
pub fn verdict(rings: &[Ring], tallies: &[Tally], index: usize) -> Verdict {
    let (ring, tally) = (&rings[index], &tallies[index]);
    let Some(release) = ring.release() else { return Verdict::Closed("it has no release".into()) };
    let sites = tally.sites();
    // An empty ring proves nothing, so it passes on what the ring before it has proved.
    if sites == 0 {
        return match index.checked_sub(1).filter(|before| rings[*before].has(release)) {
            Some(before) => verdict(rings, tallies, before),
            None => Verdict::Failed(format!("it has no site to try {release} on")),
        };
    }
    let (needed, allowed) = (ring.gate.ready.of(sites).1, ring.gate.failed.of(sites).0);
    let of_all = |number| format!("{number} of {}", count(sites, "site"));
    if tally.failed > allowed {
        Verdict::Failed(format!("{release} has failed at {}, and the gate allows {allowed}", of_all(tally.failed)))
    } else if tally.soaked < needed {
        let soak = humantime::format_duration(std::time::Duration::from_secs(ring.soak.into()));
        let soaked = of_all(tally.soaked);
        Verdict::Closed(format!("{release} has been healthy for {soak} at {soaked}, and the gate needs {needed}"))
    } else if tally.failed + tally.unknown > allowed {
        Verdict::Closed(format!("the reports of {} could not be read", count(tally.unknown, "site")))
    } else {
        Verdict::Open
    }
}

/// For a rollout that has given `release` to the first ring. It goes by the plan alone, so it can be run again.
pub fn next_step(rings: &[Ring], tallies: &[Tally], release: &Release) -> Step {
    let reached = rings.iter().take_while(|ring| ring.has(release)).count();
    let Some(front) = reached.checked_sub(1) else {
        return Step::Stop(format!("someone has taken {release} out of the first ring"));
    };
    // An empty first ring stops a release only where it keeps a later gate shut.
    for index in (0..reached).filter(|index| *index == front || tallies[*index].sites() > 0) {
        if let Verdict::Failed(why) = verdict(rings, tallies, index) {
            return Step::Stop(format!("the gate of {} is closed: {why}", rings[index].name));
        }
    }
    let unsettled = |tally: &Tally| tally.of(State::Updating) + tally.unknown;
    match rings.get(reached) {
        Some(_) if verdict(rings, tallies, front) == Verdict::Open => Step::Promote(reached),
        Some(_) => Step::Wait(front),
        // No ring is left to protect, so a window that is hours away, or a site that is off, is not waited for.
        None if unsettled(&tallies[front]) > 0 => Step::Wait(front),
        None => Step::Done,
    }
}
