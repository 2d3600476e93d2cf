//! What a pallet waits for in other pallets, and what it tells them.

use std::{collections::HashMap, sync::Arc, time::Instant};

use super::Pass;
use crate::{
    api::{ConditionType, Reason, UnpackedPallet},
    controller::{Outcome, outcome::list},
    plan::graph,
};

/// A pallet's word to the others.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Standing {
    /// The generation at which it is Ready.
    ready: Option<i64>,
    /// The generation whose objects it has claimed.
    claimed: Option<i64>,
    /// It has looked at its tag and parameters at this time or later.
    as_of: Option<Instant>,
    /// A dependant wants it to look again, unless it has since this time.
    pub asked_since: Option<Instant>,
}

impl Standing {
    pub fn has_claimed(&self) -> bool {
        self.claimed.is_some()
    }
}

impl Pass<'_> {
    pub(super) fn announce_claims(&self) {
        self.context.pallets.word(&self.actor.name, |standing| standing.claimed = Some(self.pallet.generation()));
    }

    pub(super) fn announce(&self, ready: bool) {
        self.context.pallets.word(&self.actor.name, |standing| {
            standing.ready = ready.then_some(self.pallet.generation());
            standing.claimed = standing.claimed.filter(|_| self.has_claimed);
            // Only an answer that someone is waiting for is news.
            if standing.asked_since > standing.as_of {
                standing.as_of = standing.as_of.max(self.as_of);
            }
        });
    }

    /// A dependency must be Ready at its current generation, and must have looked at its own tag after this pallet found
    /// its new revision: two tags that move together are not polled together.
    pub(super) fn await_dependencies(&mut self) -> Result<(), Outcome> {
        let (pallets, since) = (&self.context.pallets, self.actor.sought.as_ref().map(|(_, since)| *since));
        let mut waits = Vec::new();
        for name in self.pallet.dependencies() {
            let Some((dependency, standing)) = pallets.watch(name, &self.actor.waker) else {
                waits.push(format!("{name} does not exist: create it, or remove it from spec.dependsOn"));
                continue;
            };
            if standing.as_of < since && standing.asked_since < since {
                pallets.word(name, |standing| standing.asked_since = since);
                pallets.wake(name);
            }
            if dependency.is_terminating() {
                waits.push(format!("{name} is being deleted"));
            } else if standing.ready != Some(dependency.generation()) {
                let ready = dependency
                    .conditions()
                    .get(ConditionType::Ready)
                    .filter(|it| it.reason != Reason::Applied.as_str());
                waits.push(format!(
                    "{name} is not Ready{}",
                    ready.map(|it| format!(" ({})", it.reason)).unwrap_or_default()
                ));
            } else if standing.as_of < since {
                waits.push(format!("{name} is fetching its latest revision"));
            }
        }
        if waits.is_empty() {
            return Ok(());
        }
        let reachable = self.reachable();
        if let Some(cycle) = graph::path(self.pallet.name(), self.pallet.name(), edges(&reachable)) {
            let message =
                format!("spec.dependsOn forms a cycle: {}. Remove one of these dependencies", cycle.join(" → "));
            return Err(Outcome::new(Reason::DependencyCycle, message));
        }
        Err(Outcome::new(Reason::DependencyNotReady, format!("waiting for dependencies: {}", list(waits.into_iter()))))
    }

    /// This pallet and all that it depends on, however indirectly.
    pub(super) fn reachable(&self) -> HashMap<String, Arc<UnpackedPallet>> {
        let (mut found, mut next) = (HashMap::new(), vec![self.pallet.name().to_owned()]);
        while let Some(name) = next.pop() {
            if let Some(pallet) = self.context.pallets.get(&name).filter(|_| !found.contains_key(&name)) {
                next.extend(pallet.dependencies().map(String::from));
                found.insert(name, pallet);
            }
        }
        found
    }

    /// An object may be moving to a sibling, so nothing is let go until every sibling has claimed what it wants.
    pub(super) fn await_siblings(&self, reason: Reason) -> Result<(), Outcome> {
        let (name, waker) = (self.pallet.name(), &self.actor.waker);
        let parent = self.pallet.shipment().and_then(|name| self.context.shipments.watch(name, waker));
        let Some((shipment, roster)) = parent.filter(|(shipment, _)| !shipment.is_terminating()) else { return Ok(()) };
        let Some(wanted) = &roster.0 else {
            let message = format!("waiting for Shipment {} to update all of its pallets", shipment.name());
            return Err(Outcome::new(reason, message));
        };
        // It deletes nothing, and its siblings are waiting for it to be made again.
        if self.pallet.is_terminating() && roster.wants(name) {
            return Ok(());
        }
        for sibling in wanted.iter().filter(|sibling| *sibling != name) {
            let state = match self.context.pallets.watch(sibling, waker).filter(|(it, _)| !it.is_terminating()) {
                Some((it, standing)) if standing.claimed == Some(it.generation()) => continue,
                // One that is Ready has all that it wants in its inventory, also if it is suspended.
                Some((it, _)) if it.conditions().holds(ConditionType::Ready, it.generation()) => continue,
                Some((it, _)) if it.spec.suspend => "is resumed",
                Some(_) => "has rendered",
                None => "is made again",
            };
            let message = format!("waiting until pallet {sibling} {state}, since objects may be moving to it");
            return Err(Outcome::new(reason, message));
        }
        Ok(())
    }

    /// A sibling whose new revision has dropped this pallet may yet be rolled back, or have resources for it to finalize.
    pub(super) fn await_former_dependants(&self) -> Result<(), Outcome> {
        let (name, parent) = (self.pallet.name(), self.pallet.shipment());
        let relies = |it: &UnpackedPallet| {
            let dropped_it = it.status.relies_on.iter().any(|it| it == name) && it.dependencies().all(|it| it != name);
            dropped_it && parent.is_some() && it.shipment() == parent && !it.is_terminating()
        };
        for sibling in self.context.pallets.select(relies) {
            if self.context.pallets.watch(sibling.name(), &self.actor.waker).is_some_and(|(it, _)| relies(&it)) {
                let message = format!("waiting until {}, which depended on it, is Ready without it", sibling.name());
                return Err(Outcome::new(Reason::Deleting, message));
            }
        }
        Ok(())
    }

    /// Pallets that are removed together go in reverse order of dependency. In a cycle, the first name goes first.
    pub(super) fn await_dependants(&self) -> Result<(), Outcome> {
        let (name, waker) = (self.pallet.name(), &self.actor.waker);
        let parent = self.pallet.shipment();
        let family_goes =
            parent.is_some_and(|it| self.context.shipments.watch(it, waker).is_none_or(|(it, _)| it.is_terminating()));
        let reachable = self.reachable();
        for dependant in self.context.pallets.select(|it| it.name() != name && it.dependencies().any(|it| it == name)) {
            let goes = dependant.is_terminating() || (family_goes && dependant.shipment() == parent);
            let yields = name < dependant.name() && reachable.contains_key(dependant.name());
            if goes
                && !yields
                && !super::is_finalized(&dependant)
                && self.context.pallets.watch(dependant.name(), waker).is_some()
            {
                return Err(Outcome::new(
                    Reason::Deleting,
                    format!("waiting until {}, which depends on it, is gone", dependant.name()),
                ));
            }
        }
        Ok(())
    }
}

fn edges<'a>(pallets: &'a HashMap<String, Arc<UnpackedPallet>>) -> impl Fn(&str) -> Vec<&'a str> {
    |name| pallets.get(name).map(|pallet| pallet.dependencies().collect()).unwrap_or_default()
}
