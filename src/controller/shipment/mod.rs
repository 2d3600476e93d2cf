//! The pass of a Shipment: resolve the whole set, bring the children to it, and sum up their states.

mod children;
mod resolve;
mod summary;

use std::{sync::Arc, time::Instant};

pub use resolve::explain;

use super::{
    Class, Context, Outcome,
    actor::Actor,
    holder, holder_named,
    references::Reader,
    report::{Alarm, Report},
    sources::Sources,
    spec::Timing,
    store::{Store, Waker},
};
use crate::{
    api::{Entry, Reason, Shipment, ShipmentSpec, names},
    plan::{PalletName, shipment::inherit},
};

/// A Shipment's word to its children: the names of all that it wants, or none while only some have its latest revision.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Roster(pub Option<Arc<[String]>>);

impl Roster {
    pub fn wants(&self, child: &str) -> bool {
        self.0.as_ref().is_some_and(|names| names.iter().any(|name| name == child))
    }
}

pub struct ShipmentActor {
    name: PalletName,
    report: Report<ShipmentSpec>,
    sources: Sources,
    reader: Reader,
    /// The last failure to write a child, and when to try again.
    setback: Option<(Outcome, Instant)>,
}

struct Pass<'a> {
    context: &'a Arc<Context>,
    shipment: &'a Shipment,
    actor: &'a mut ShipmentActor,
    timing: Timing,
    alarm: Alarm,
}

impl Actor for ShipmentActor {
    type Spec = ShipmentSpec;
    type Word = Roster;

    fn store(context: &Context) -> &Store<ShipmentSpec, Roster> {
        &context.shipments
    }

    fn new(context: &Context, name: PalletName, waker: Waker) -> Self {
        Self {
            name,
            report: Report::default(),
            sources: Sources::new(context.registry.clone(), waker.clone()),
            reader: Reader::new(context.references.clone(), waker),
            setback: None,
        }
    }

    async fn pass(&mut self, context: &Arc<Context>, shipment: &Shipment) -> Option<Instant> {
        if shipment.is_terminating() && !shipment.finalizers().iter().any(|it| it == names::FINALIZER) {
            return None;
        }
        let mut pass = Pass { context, shipment, actor: self, timing: timing(&shipment.spec), alarm: Alarm::default() };
        pass.run().await;
        pass.alarm.0
    }

    fn retire(self, context: &Context) {
        context.registry.cache().unpin(&holder_named::<ShipmentSpec>(&self.name));
    }
}

/// The whole set is resolved together, as often as its most eager entry asks.
fn timing(spec: &ShipmentSpec) -> Timing {
    let all = spec.pallets.iter().map(|entry| Timing::or_default(&inherit(spec, entry)));
    let soonest =
        |a: Timing, b: Timing| Timing { interval: a.interval.min(b.interval), retry: a.retry.min(b.retry), ..a };
    all.reduce(soonest).unwrap_or_else(|| Timing::or_default(&inherit(spec, &Entry::default())))
}

impl Pass<'_> {
    async fn run(&mut self) {
        self.observe();
        let (Ok(outcome) | Err(outcome)) = match self.shipment {
            shipment if shipment.is_terminating() => match self.finalize().await {
                Ok(()) => return,
                Err(outcome) => Err(outcome),
            },
            shipment if shipment.spec.suspend => self.pass_on_wishes().await.map(|()| self.suspended()),
            _ => self.reconcile().await,
        };
        self.report(outcome).await;
    }

    async fn reconcile(&mut self) -> Result<Outcome, Outcome> {
        let updated = match self.resolve().await {
            Ok(children) => self.update_children(&children).await,
            Err(pulling) if pulling.reason == Reason::Pulling => return Err(pulling),
            Err(failure) => Err(failure),
        };
        // Also under a spec that cannot be resolved, the children go back to repairing what they have.
        self.pass_on_wishes().await?;
        updated?;
        Ok(self.sum_up())
    }

    fn observe(&mut self) {
        let (shipment, actor) = (self.shipment, &mut *self.actor);
        actor.report.catch_up(shipment);
        if actor.report.is_asked_anew(shipment) {
            actor.sources.demand();
            actor.setback = None;
        }
        actor.sources.begin(self.timing, actor.report.reason());
        self.announce();
    }

    fn announce(&self) {
        let status = &self.actor.report.status;
        let roster =
            Roster((!status.updating).then(|| status.pallets.iter().map(|child| child.name.clone()).collect()));
        self.context.shipments.word(&self.actor.name, |word| *word = roster);
    }

    async fn report(&mut self, outcome: Outcome) {
        self.count_children();
        let (shipment, client, actor) = (self.shipment, &self.context.cluster.client, &mut *self.actor);
        let pulling = outcome.reason == Reason::Pulling;
        let silent = pulling && actor.report.is_current(shipment);
        if !silent && !actor.report.holds_back(shipment, &outcome, &mut self.alarm) {
            if let Some(request) = shipment.open_request(&actor.report.status).filter(|_| !pulling) {
                actor.report.status.summary.last_handled_reconcile_at = Some(request.into());
            }
            actor.report.conclude(shipment, &outcome);
            if let Err(error) = actor.report.save(client, shipment).await {
                tracing::warn!(name = shipment.name(), "cannot write the status: {error}");
                self.alarm.after(self.timing.retry);
            }
        }
        if outcome.class() == Class::Failed {
            self.alarm.after(self.timing.retry);
        }
        let digests: Vec<_> = actor.report.status.resolved.iter().map(|resolution| &resolution.digest).collect();
        actor.sources.pin(holder(shipment), digests).await;
        actor.sources.end(self.timing, actor.report.reason(), &mut self.alarm);
        actor.reader.sweep(!pulling);
        actor.report.publish(client, shipment).await;
    }
}
