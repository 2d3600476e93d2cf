//! The clock, the events to come, and the dice that decide how long each takes and whether it fails.

use std::{
    collections::{BTreeMap, BTreeSet},
    time::{Duration, Instant},
};

use jiff::{SignedDuration, Timestamp};
use lumper::{
    plan::{Action, Key, Now, Question, Reply},
    server::{ApiError, Refusal},
};

use crate::{
    Counts,
    checks::Gates,
    executor::Process,
    registry::Registry,
    store::Store,
    user::Habits,
    watches::{News, Watched},
};

const EPOCH: Timestamp = Timestamp::constant(1_800_000_000, 0);
pub const JUMP: SignedDuration = SignedDuration::from_hours(24);
/// How long a client waits for a request that gets no answer.
const DEADLINE: Duration = Duration::from_secs(30);

/// Several times what the longest history takes.
const MOST_EVENTS: u64 = 30_000;

/// Writes a line of the history, if it is being written.
macro_rules! note {
    ($world:ident, $($text:tt)*) => {
        if $world.log.is_some() {
            let line = format!("{:8.3} {}", $world.time.as_secs_f64(), format_args!($($text)*));
            $world.log.get_or_insert_default().push(line);
        }
    };
}
pub(crate) use note;

pub enum Event {
    Pass(Key),
    Request(Key, Action),
    Reply(Key, Option<Reply>),
    Question(Key, Box<Question>),
    Watch(Watched, News),
    Chore,
}

/// When an event is due, and its place among those of that time.
pub type Due = (Duration, u64);

/// What is wrong until it is put right.
#[derive(Debug, PartialEq)]
pub enum Outage {
    Registry,
    Forbidden(Watched),
}

pub enum Fault {
    Before(ApiError),
    /// The server acts, and its reply is lost.
    After(ApiError),
}

#[derive(Clone, Copy, Debug, Default)]
pub struct Weather {
    /// Of a hundred requests, how many fail.
    pub faults: u32,
    /// Of a hundred requests and watch events, how many are slow.
    pub delays: u32,
}

pub struct World {
    pub dice: fastrand::Rng,
    start: Instant,
    pub time: Duration,
    pub wall_offset: SignedDuration,
    pub events: BTreeMap<Due, Event>,
    scheduled: u64,
    pub weather: Weather,
    pub outage: Option<Outage>,

    pub store: Store,
    pub backup: Option<Store>,
    /// What the last restore replaced.
    pub undone: Store,
    pub registry: Registry,
    pub process: Process,
    pub habits: Habits,
    /// Only in a history with windows and holds.
    pub gates: Option<Gates>,

    pub last_change: Duration,
    pub last_request: Duration,
    /// Each pallet with each digest at which it has said Ready.
    pub been_ready: BTreeSet<(String, String)>,
    pub counts: Counts,
    pub log: Option<Vec<String>>,
}

pub fn refusal(code: u16, reason: &str, name: &str) -> ApiError {
    let message = format!("{code} {reason}");
    ApiError::Refused(Box::new(Refusal { code, reason: reason.into(), message, name: name.into(), causes: Vec::new() }))
}

impl World {
    pub fn new(seed: u64, has_gates: bool, log: Option<Vec<String>>) -> Self {
        let mut dice = fastrand::Rng::with_seed(seed);
        Self {
            habits: Habits::random(&mut dice),
            gates: has_gates.then(|| Gates::new(seed)),
            dice,
            start: Instant::now(),
            time: Duration::ZERO,
            wall_offset: SignedDuration::ZERO,
            events: BTreeMap::new(),
            scheduled: 0,
            weather: Weather::default(),
            outage: None,
            store: Store::default(),
            backup: None,
            undone: Store::default(),
            registry: Registry::default(),
            process: Process::new(),
            last_change: Duration::ZERO,
            last_request: Duration::ZERO,
            been_ready: BTreeSet::new(),
            counts: Counts::new(),
            log,
        }
    }

    pub fn now(&self) -> Now {
        Now { instant: self.start + self.time, wall: EPOCH + self.time + self.wall_offset }
    }

    pub fn time_of(&self, instant: Instant) -> Duration {
        instant - self.start
    }

    /// The second in which the wall clock showed this. No history lasts as long as a jump.
    pub fn true_second(wall: Timestamp) -> i64 {
        wall.duration_since(EPOCH).as_secs_f64().floor().rem_euclid(JUMP.as_secs_f64()) as i64
    }

    pub fn count(&mut self, what: &'static str) {
        *self.counts.entry(what).or_default() += 1;
    }

    pub fn chance(&mut self, percent: u32) -> bool {
        self.dice.u32(..100) < percent
    }

    /// Each order of magnitude is as likely as the next.
    pub fn up_to(&mut self, millis: u32) -> Duration {
        let limit = (2 << self.dice.u32(..=millis.ilog2())).min(millis);
        Duration::from_micros(self.dice.u64(500..=u64::from(limit) * 1000))
    }

    pub fn latency(&mut self) -> Duration {
        let is_slow = self.chance(self.weather.delays);
        self.up_to(if is_slow { 4000 } else { 4 })
    }

    /// What goes wrong with a request, if anything, and how long its reply takes.
    pub fn fault(&mut self) -> (Option<Fault>, Duration) {
        let latency = self.latency();
        if !self.chance(self.weather.faults) {
            return (None, latency);
        }
        let reset = ApiError::Unreachable("the connection was lost".into());
        let (what, fault, latency) = match self.dice.u32(..20) {
            0..3 => ("a fault before the effect", Fault::Before(refusal(429, "TooManyRequests", "")), latency),
            3..8 => ("a fault before the effect", Fault::Before(refusal(503, "ServiceUnavailable", "")), latency),
            8..10 => ("a fault before the effect", Fault::Before(reset), latency),
            10..18 => ("a fault after the effect", Fault::After(reset), latency),
            18 => ("a silent request", Fault::Before(reset), DEADLINE),
            _ => ("a silent request", Fault::After(reset), DEADLINE),
        };
        self.count(what);
        (Some(fault), latency)
    }

    pub fn after(&mut self, pause: Duration, event: Event) -> Due {
        self.scheduled += 1;
        let due = (self.time + pause, self.scheduled);
        self.events.insert(due, event);
        due
    }

    pub fn soon(&mut self, event: Event) {
        let latency = self.latency();
        self.after(latency, event);
    }

    pub fn run_for(&mut self, length: Duration) {
        let end = self.time + length;
        while let Some(next) = self.events.first_entry().filter(|next| next.key().0 <= end) {
            assert!(self.scheduled < MOST_EVENTS, "the controller spins");
            self.time = next.key().0;
            let event = next.remove();
            self.note_open_gates();
            match event {
                Event::Pass(key) => self.begin_pass(key),
                Event::Request(key, action) => self.receive(key, action),
                Event::Reply(key, reply) => self.take_reply(key, reply),
                Event::Question(key, question) => self.answer(key, question),
                Event::Watch(watched, news) => self.deliver(watched, news),
                Event::Chore => self.do_chore(),
            }
            self.wake_the_concerned();
        }
        self.time = end;
    }
}
