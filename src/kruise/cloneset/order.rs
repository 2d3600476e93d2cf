//! Which pod goes first.

use std::{cmp::Reverse, collections::VecDeque};

use jiff::Timestamp;
use kube::core::SelectorExt;

use super::{
    pod::{Pod, State},
    types::Scatter,
    wanted::Wanted,
};

/// Those under way, then the least healthy, the cheapest and the youngest.
pub fn for_removal(pods: &mut [&Pod], wanted: &Wanted, now: Timestamp) {
    pods.sort_by_key(|&pod| (health(pod, wanted, now), pod.deletion_cost, Reverse(pod.created), &pod.name));
}

/// As for removal, with priority and scatter deciding among the available. `updated` are done already.
pub fn for_update<'a>(pods: &mut [&'a Pod], updated: &[&'a Pod], wanted: &Wanted, now: Timestamp) {
    for_removal(pods, wanted, now);
    pods.sort_by_cached_key(|pod| (health(pod, wanted, now), Reverse(weight(pod, wanted)), place(pod, wanted)));
    let unavailable = pods.partition_point(|pod| !pod.is_available(wanted.min_ready, now));
    let (first, rest) = pods.split_at_mut(unavailable);
    let done = [updated, first].concat();
    // The term applied last is the one that is kept exactly.
    wanted.scatter.iter().rev().for_each(|term| scatter(rest, &done, term));
}

fn health(pod: &Pod, wanted: &Wanted, now: Timestamp) -> impl Ord + use<> {
    let under_way = (pod.state != State::PreparingDelete, pod.state == State::Normal);
    (under_way, pod.is_available(wanted.min_ready, now), pod.phase, pod.serving_since().is_some())
}

fn weight(pod: &Pod, wanted: &Wanted) -> i64 {
    let matching = wanted.weights.iter().filter(|(selector, _)| selector.matches(&pod.labels));
    matching.map(|(_, weight)| i64::from(*weight)).sum()
}

/// The first ordered key that the pod has, and the last number in its value. A pod with none sorts first.
fn place(pod: &Pod, wanted: &Wanted) -> Option<(usize, Reverse<u64>)> {
    let (index, value) = wanted.ordered_keys.iter().enumerate().find_map(|(at, key)| Some((at, pod.label(key)?)))?;
    let digits = value.rsplit(|letter: char| !letter.is_ascii_digit()).find(|digits| !digits.is_empty());
    Some((index, Reverse(digits.and_then(|digits| digits.parse().ok()).unwrap_or_default())))
}

/// Takes a labelled pod whenever those have not had their share of the rollout so far.
fn scatter(pods: &mut [&Pod], done: &[&Pod], term: &Scatter) {
    let has = |pod: &Pod| pod.label(&term.key) == Some(&term.value);
    let (mut with, mut without): (VecDeque<&Pod>, VecDeque<&Pod>) = pods.iter().partition(|pod| has(pod));
    let mut done_with = done.iter().filter(|pod| has(pod)).count();
    let (all, all_with) = (done.len() + pods.len(), done_with + with.len());
    // A re-created pod has lost a label that was put on it by hand. The share is then unknown, so alternate.
    let forgotten = done_with == 0 && !done.is_empty();
    for (turn, slot) in (done.len()..).zip(pods) {
        let due = if forgotten { turn % 2 == 0 } else { done_with * all <= all_with * turn };
        let next = if due && !with.is_empty() || without.is_empty() { with.pop_front() } else { without.pop_front() };
        *slot = next.unwrap_or(slot);
        done_with += usize::from(has(slot));
    }
}
