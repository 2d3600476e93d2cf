//! What to do next, as a function of the spec and the pods.
//!
//! Each plan chooses anew which pods go and which are updated, and gives each at most one step. A pod that is under
//! way sorts first, so it is chosen again; one that is no longer chosen is put back in service. Any subset of a plan
//! keeps the budgets, so it does not matter which of its steps fail.

use std::collections::BTreeSet;

use jiff::{SignedDuration, Timestamp};

use super::{
    order,
    pod::{Gate, Pod, SPECIFIED_DELETE, State},
    wanted::{Strategy, Wanted},
};

/// Each new pod wakes the next pass, so this bounds a plan and not the set.
const MOST_CREATED: usize = 64;
/// A node that refuses every pod must not be sent new ones as fast as it can answer.
const SHORTEST_LIFE: SignedDuration = SignedDuration::from_secs(10);

pub struct Revisions<'a> {
    /// The hash of the template as it is now.
    pub update: &'a str,
    /// The hashes from which a pod can get there in place.
    pub in_place: BTreeSet<&'a str>,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Source {
    /// The revision that the partition holds pods at.
    Current,
    Update,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Step<'a> {
    Create(Source),
    /// Delete the pod and its claims.
    Remove(&'a Pod),
    /// Delete a pod that has ended, and leave its claims to the next.
    Clear(&'a Pod),
    Mark(&'a Pod, State),
    OpenGate(&'a Pod),
    CloseGate(&'a Pod),
    /// Give the pod the update revision's images, labels and annotations.
    Rewrite(&'a Pod),
}

#[derive(Debug, Default)]
pub struct Plan<'a> {
    pub steps: Vec<Step<'a>>,
    /// When time alone changes the plan or the status.
    pub wake: Option<Timestamp>,
    /// How many pods are due for an update that InPlaceOnly cannot make.
    pub stuck: usize,
}

/// `pods` are the set's own.
pub fn plan<'a>(wanted: &Wanted, revisions: &Revisions, pods: &[&'a Pod], now: Timestamp) -> Plan<'a> {
    let (active, ended): (Vec<&Pod>, Vec<&Pod>) =
        pods.iter().filter(|pod| !pod.terminating).partition(|pod| pod.is_active());
    let (mut named, staying): (Vec<&Pod>, Vec<&Pod>) = active.iter().partition(|pod| must_go(pod, wanted));
    let (mut new, mut old): (Vec<&Pod>, Vec<&Pod>) = staying.iter().partition(|pod| pod.revision() == revisions.update);
    order::for_removal(&mut named, wanted, now);
    order::for_removal(&mut new, wanted, now);
    order::for_update(&mut old, &new, wanted, now);

    // Old pods above the partition, and places for new ones that are not filled: an update turns one into the other.
    let surplus = old.len().saturating_sub(wanted.partition);
    let places = (wanted.replicas - wanted.partition).saturating_sub(new.len());
    let due = if wanted.paused { 0 } else { surplus.min(places) };
    let size = wanted.replicas + due.min(wanted.max_surge);
    let most = wanted.replicas + wanted.max_surge;

    let mut planner = Planner::new(wanted, revisions, &active, now);
    let missing = size.saturating_sub(staying.len()).min(most.saturating_sub(active.len())).saturating_sub(ended.len());
    let missing_old = missing.min(wanted.partition.saturating_sub(old.len()));
    let sources = (0..missing).map(|index| if index < missing_old { Source::Current } else { Source::Update });
    planner.plan.steps.extend(sources.take(MOST_CREATED).map(Step::Create));
    ended.iter().for_each(|pod| planner.clear(pod));

    let excess = staying.len().saturating_sub(size);
    let (old_excess, old) = old.split_at(excess.min(surplus));
    let (new_excess, new) = new.split_at(excess - old_excess.len());
    named.iter().for_each(|pod| _ = planner.remove(pod));
    let removed = old_excess.iter().chain(new_excess).filter(|pod| planner.remove(pod)).count();
    // Where the budget keeps old pods because the new ones do not work, those go instead.
    let over = (staying.len() - removed).saturating_sub(if wanted.paused { wanted.replicas } else { most });
    new.iter()
        .take(over)
        .filter(|pod| !pod.is_available(wanted.min_ready, now))
        .for_each(|pod| _ = planner.remove(pod));

    planner.update(old, due.min(surplus - old_excess.len()).min(places.saturating_sub(missing - missing_old)));
    active.iter().for_each(|pod| planner.keep(pod));
    planner.plan
}

/// A pod whose hook has begun to let go of it has been wound down, so its deletion is not taken back.
fn must_go(pod: &Pod, wanted: &Wanted) -> bool {
    wanted.pods_to_delete.contains(&pod.name)
        || pod.label(SPECIFIED_DELETE).is_some_and(|value| !value.eq_ignore_ascii_case("false"))
        || pod.state == State::PreparingDelete && !pod.has_all(&wanted.pre_delete)
}

struct Planner<'a, 'b> {
    wanted: &'b Wanted,
    revisions: &'b Revisions<'b>,
    now: Timestamp,
    /// How many more available pods may be taken out of service.
    spare: usize,
    /// As `spare`, with every old pod counted as available. It keeps a bad revision from replacing all pods just
    /// because they were all unready for a moment.
    room: usize,
    taken: BTreeSet<&'a str>,
    plan: Plan<'a>,
}

impl<'a, 'b> Planner<'a, 'b> {
    fn new(wanted: &'b Wanted, revisions: &'b Revisions, active: &[&Pod], now: Timestamp) -> Self {
        let mut planner =
            Self { wanted, revisions, now, spare: 0, room: 0, taken: <_>::default(), plan: <_>::default() };
        let least = wanted.replicas - wanted.max_unavailable;
        planner.spare = active.iter().filter(|pod| planner.is_available(pod)).count().saturating_sub(least);
        planner.room = active.iter().filter(|pod| planner.fills_room(pod)).count().saturating_sub(least);
        planner
    }

    fn is_available(&self, pod: &Pod) -> bool {
        pod.is_available(self.wanted.min_ready, self.now)
    }

    fn fills_room(&self, pod: &Pod) -> bool {
        self.is_available(pod) || pod.revision() != self.revisions.update
    }

    /// Takes the pod out of service, if the budget allows it.
    fn take(&mut self, pod: &'a Pod) -> bool {
        if self.is_available(pod) {
            let Some(spare) = self.spare.checked_sub(1) else { return false };
            self.spare = spare;
        }
        self.room = self.room.saturating_sub(self.fills_room(pod).into());
        self.taken.insert(&pod.name)
    }

    /// Whether `time` has come. If not, the plan wakes then.
    fn has_come(&mut self, time: Timestamp) -> bool {
        if time > self.now {
            self.plan.wake = Some(self.plan.wake.map_or(time, |wake| wake.min(time)));
        }
        time <= self.now
    }

    fn mark(&mut self, pod: &'a Pod, state: State) {
        if pod.state != state {
            self.plan.steps.push(Step::Mark(pod, state));
        }
    }

    fn clear(&mut self, pod: &'a Pod) {
        if self.has_come(after(pod.created, SHORTEST_LIFE)) {
            self.plan.steps.push(Step::Clear(pod));
        }
    }

    fn remove(&mut self, pod: &'a Pod) -> bool {
        if !self.take(pod) {
            return false;
        }
        if pod.has_any(&self.wanted.pre_delete) {
            self.mark(pod, State::PreparingDelete);
        } else {
            self.plan.steps.push(Step::Remove(pod));
        }
        true
    }

    fn update(&mut self, old: &[&'a Pod], due: usize) {
        let (strategy, revisions) = (self.wanted.strategy, self.revisions);
        let in_place = |pod: &Pod| strategy != Strategy::ReCreate && revisions.in_place.contains(pod.revision());
        let possible = old.iter().filter(|pod| strategy != Strategy::InPlaceOnly || in_place(pod));
        self.plan.stuck = due.saturating_sub(possible.clone().count());
        for pod in possible.take(due) {
            if pod.state == State::Normal && self.room == 0 {
                break;
            } else if !in_place(pod) {
                self.remove(pod);
            } else if self.take(pod) {
                self.update_in_place(pod);
            }
        }
    }

    fn update_in_place(&mut self, pod: &'a Pod) {
        match (pod.state, pod.gate) {
            (State::Updating, Gate::Open(_) | Gate::Unset) => self.plan.steps.push(Step::CloseGate(pod)),
            (State::Updating, Gate::Closed(since)) if !self.wanted.grace.is_zero() => {
                // The server keeps whole seconds, so the gate may have closed up to a second later than it says.
                if self.has_come(after(since, self.wanted.grace + SignedDuration::from_secs(1))) {
                    self.plan.steps.push(Step::Rewrite(pod));
                }
            }
            (State::Updating, _) => self.plan.steps.push(Step::Rewrite(pod)),
            _ if pod.has_any(&self.wanted.in_place_update) => self.mark(pod, State::PreparingUpdate),
            _ => self.mark(pod, State::Updating),
        }
    }

    /// Puts a pod that was not taken in service: for the first time, after its update, or because that was called off.
    fn keep(&mut self, pod: &'a Pod) {
        if self.taken.contains(pod.name.as_str()) {
            return;
        }
        if let Some(from) = pod.available_from(self.wanted.min_ready) {
            self.has_come(from);
        }
        match pod.state {
            state if state != State::Normal && !pod.restarting.is_empty() => self.mark(pod, State::Updating),
            _ if matches!(pod.gate, Gate::Unset | Gate::Closed(_)) => self.plan.steps.push(Step::OpenGate(pod)),
            State::Normal | State::PreparingDelete => self.mark(pod, State::Normal),
            _ if pod.has_all(&self.wanted.in_place_update) => self.mark(pod, State::Normal),
            _ => self.mark(pod, State::Updated),
        }
    }
}

fn after(time: Timestamp, wait: SignedDuration) -> Timestamp {
    time.checked_add(wait).unwrap_or(Timestamp::MAX)
}
