//! A Site's decisions, on a clock of the test's own.

use std::{
    sync::Arc,
    time::{Duration, Instant},
};

use jiff::SignedDuration;

use super::{plans, *};
use crate::{
    api::{Custom, Moment, Reason, Shipment, Site, Spec, Status, UnpackedPallet},
    fleet::site::{Memory, View, Write},
    plan::{Now, Outcome},
};

struct World {
    site: Site,
    memory: Memory,
    /// Nothing while the link is down.
    plan: Option<Sealed>,
    shipment: Option<Shipment>,
    pallet: UnpackedPallet,
    now: Now,
    reports: Vec<Report>,
    polls: usize,
}

fn say<S: Spec>(object: &mut Custom<S>, reason: Reason, now: Now) {
    let at = Moment::new(object.generation(), now.wall);
    Outcome::new(reason, "so").write(object.status.summary_mut(), at);
}

impl World {
    /// The release has been Ready for a minute, of a soak of half an hour.
    fn new() -> Self {
        let mut contents = contents("[{name: all, soak: 30m}]", 1);
        promote(&mut contents, 0, "v1", Act::Promote);
        let (site, now) = (Site::new("s0", plans::spec()), Now { instant: Instant::now(), wall: noon() });
        let (memory, plan) = (Memory::new(&site, now), Some(contents.seal(&KEYS[0])));
        let mut world =
            Self { site, memory, plan, shipment: None, pallet: <_>::default(), now, reports: Vec::new(), polls: 0 };
        world.wait(0);
        world.becomes(Reason::Applied);
        world.wait(60);
        world
    }

    fn becomes(&mut self, reason: Reason) {
        say(self.shipment.as_mut().unwrap(), reason, self.now);
        say(&mut self.pallet, reason, self.now);
    }

    fn restart(&mut self) {
        self.site.status = self.memory.status.clone();
        self.memory = Memory::new(&self.site, self.now);
    }

    /// Makes a pass at once, and then only at the alarms.
    fn wait(&mut self, seconds: u64) {
        let (end, key) = (self.now.instant + Duration::from_secs(seconds), KEYS[1].public());
        let away = || Outcome::new(Reason::RegistryUnavailable, "away");
        let mut parts = Parts::default();
        loop {
            let pallets = [Arc::new(self.pallet.clone())];
            let (site, shipment, report_key) = (&self.site, self.shipment.as_ref(), Ok(key.clone()));
            let view =
                View { site, shipment, pallets: &pallets, blindness: None, scope: None, report_key, credentials: 0 };
            let next = self.memory.next(&view, self.now);
            let is_idle = next.ask.is_none() && next.send.is_none() && next.write.is_none();
            if let Some(terms) = next.ask {
                self.polls += 1;
                let read = self.plan.as_ref().map(|plan| plans::read(&terms, plan, &mut parts).0.unwrap());
                self.memory.take_plan(read.ok_or_else(away), 0.5, self.now);
            }
            if let Some((report, gist)) = next.send {
                self.reports.extend(self.plan.is_some().then_some(report));
                self.memory.take_sent(
                    gist,
                    self.now,
                    self.plan.as_ref().map(|_| Digest::of(b"")).ok_or_else(away),
                    self.now,
                );
            }
            if let Some(Write::Create(body)) = next.write {
                self.shipment = Some(serde_json::from_value(body).unwrap());
            }
            if is_idle {
                let step = next.alarm.unwrap().min(end) - self.now.instant;
                self.now = Now { instant: self.now.instant + step, wall: self.now.wall + step };
                if self.now.instant == end {
                    return;
                }
            }
        }
    }

    /// The state and the minutes of health of each report since the last call.
    fn take(&mut self) -> Vec<(State, u64)> {
        self.reports.drain(..).map(|report| (report.state, report.healthy_for / 60)).collect()
    }
}

#[test]
fn an_idle_site_reports_at_the_end_of_its_soak_and_at_each_heartbeat() {
    let mut world = World::new();
    world.wait(3 * 3600);
    assert_eq!(world.take(), [0, 30, 90, 150].map(|minutes| (State::Ready, minutes)));
    assert!((180..=183).contains(&world.polls), "{}", world.polls);
}

#[test]
fn a_release_that_cuts_the_link_is_never_reported_as_soaked() {
    let mut world = World::new();
    world.plan = None;
    world.wait(3600);
    assert_eq!(world.take(), [(State::Ready, 0)]);
    assert_eq!(world.memory.status.state.as_deref(), Some("Ready"));
}

#[test]
fn a_wall_clock_that_jumps_neither_ends_the_soak_nor_leaves_a_wrongly_dated_report() {
    let mut world = World::new();
    world.now.wall += SignedDuration::from_hours(24);
    world.wait(60);
    assert!(world.reports[1].time > noon() + SignedDuration::from_hours(24));
    assert_eq!(world.take(), [(State::Ready, 0), (State::Ready, 1)]);
}

#[test]
fn a_break_in_health_begins_the_soak_anew_also_if_no_pass_saw_it() {
    let mut world = World::new();
    world.wait(2000);
    world.take();
    world.becomes(Reason::Unhealthy);
    world.becomes(Reason::Applied);
    world.wait(1900);
    assert_eq!(world.take(), [(State::Ready, 0), (State::Ready, 30)]);
}

#[test]
fn a_restart_keeps_the_soak_as_it_was_last_reported_and_counts_no_time_that_was_not_seen() {
    let mut world = World::new();
    world.wait(2000);
    world.take();
    world.now.wall += SignedDuration::from_hours(5);
    world.restart();
    world.wait(10);
    assert_eq!(world.take(), [(State::Ready, 30)]);
}

#[test]
fn a_site_that_flaps_spares_its_link() {
    let mut world = World::new();
    for reason in [Reason::Unhealthy, Reason::Applied].repeat(90) {
        world.becomes(reason);
        world.wait(20);
    }
    assert!((8..30).contains(&world.reports.len()), "{}", world.reports.len());
}

#[test]
fn a_release_that_is_rolled_back_on_probation_no_longer_counts_as_running() {
    let mut world = World::new();
    assert_eq!(world.memory.status.running.as_ref().unwrap().name, "store:v1");
    world.becomes(Reason::RolledBack);
    world.wait(5);
    let report = world.reports.pop().unwrap();
    assert_eq!((report.state, report.running, &*report.failures[0].reason), (State::Failed, None, "RolledBack"));
}
