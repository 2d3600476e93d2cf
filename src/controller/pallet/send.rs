//! Sending the objects of one step, and remembering which must not be sent again just yet.

use std::{
    collections::HashMap,
    time::{Duration, Instant},
};

use futures::{StreamExt, stream};

use super::{
    Pass,
    target::{Target, crd_group},
};
use crate::{
    api::{ObjectId, Reason},
    cluster::{Action, ApiError, ApplyRequest, Cluster, Delivered, Drift, Kind, SLOTS_PER_PALLET, Seen, SendError},
    controller::{
        Outcome,
        outcome::{count, list, shorten},
        report::Alarm,
        revision::Revision,
    },
    manifest::Place,
    plan::{
        self, Fight, ForcePolicy, Refusal, Sent, Wanted,
        fields::{self, Manager},
    },
    render::{Object, Redactor},
};

/// Trouble that may be over in a moment is tried again after this, and then after ever longer, up to `retryInterval`.
pub const FIRST_PAUSE: Duration = Duration::from_millis(250);
const LONGEST_ERROR: usize = 550;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Purpose {
    Change,
    Repair,
    /// To send again what is probably there.
    Verify,
    /// To find out whether it differs, and write nothing.
    Inspect,
}

pub struct Errand<'a> {
    pub wanted: &'a Wanted,
    pub kind: Kind,
    pub purpose: Purpose,
    pub present: bool,
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Gravity {
    /// Not worth reporting yet.
    Hiccup,
    Outage,
    /// It may go away, as when a webhook's backend is still starting.
    Refused,
    Definite,
}

struct Setback {
    until: Instant,
    tries: u32,
    gravity: Gravity,
    message: String,
}

/// Changes whenever an object may have become more or less like its manifest.
#[derive(Clone, Copy, PartialEq, Eq)]
struct Footprint {
    uid: u64,
    signature: Option<u64>,
    others: Option<u64>,
}

#[derive(Default)]
pub struct Setbacks {
    failures: HashMap<ObjectId, Setback>,
    fights: HashMap<ObjectId, Fight>,
    /// Objects that were not found intact under `drift: Report`, as they stood then.
    suspects: HashMap<ObjectId, (Drift, Option<Footprint>)>,
    /// The webhooks that have just refused something.
    webhooks: Vec<String>,
}

impl Setbacks {
    /// Whether the object has failed too recently to be tried again. If so, sets the alarm.
    pub fn holds(&self, id: &ObjectId, alarm: &mut Alarm) -> bool {
        let until = self.failures.get(id).map(|setback| setback.until).filter(|until| *until > Instant::now());
        until.inspect(|until| alarm.at(*until)).is_some()
    }

    pub fn clear(&mut self, id: &ObjectId) {
        self.failures.remove(id);
        self.suspects.remove(id);
    }

    pub fn is_drifted(&self, id: &ObjectId) -> bool {
        self.suspects.get(id).is_some_and(|(drift, _)| *drift == Drift::Differs)
    }

    pub fn take_webhooks(&mut self) -> Vec<String> {
        std::mem::take(&mut self.webhooks)
    }

    /// The cause has just been removed, and the API server needs a moment to notice.
    pub fn hasten(&mut self, alarm: &mut Alarm) {
        let until = Instant::now() + FIRST_PAUSE * 4;
        self.failures.values_mut().for_each(|setback| (setback.until, setback.gravity) = (until, Gravity::Hiccup));
        alarm.at(until);
    }

    /// The failures among these objects together, and whether any of them is definite.
    pub fn outcome(&self, objects: &[Wanted]) -> Option<(Outcome, bool)> {
        let mut failures: Vec<_> = objects.iter().filter_map(|wanted| self.failures.get(&wanted.id)).collect();
        failures.sort_by_key(|failure| std::cmp::Reverse(failure.gravity));
        let gravity = failures.first()?.gravity;
        let reason = match gravity {
            Gravity::Hiccup => Reason::Progressing,
            Gravity::Outage => Reason::ClusterUnavailable,
            Gravity::Refused | Gravity::Definite => Reason::ApplyFailed,
        };
        Some((Outcome::new(reason, list(failures.iter().map(|it| it.message.clone()))), gravity == Gravity::Definite))
    }
}

enum Done {
    /// With the object's managers before a repair, if that repair begins a fight.
    Delivered(Box<Delivered>, Option<Vec<Manager>>),
    Inspected(Drift),
    /// With the secrets that the error may quote.
    Failed(SendError, Redactor),
}

async fn run(errand: &Errand<'_>, parcel: &ApplyRequest<'_>, begins_fight: bool, secrets: &Redactor) -> Done {
    let mut before = None;
    if begins_fight {
        // The repair takes the rival's fields, and its name goes with the last of them.
        let found = parcel.cluster.look_up(&errand.wanted.id, &errand.wanted.version).await;
        before = Some(found.ok().flatten().map(|found| found.metadata.managed_fields).unwrap_or_default());
    }
    let done = match errand.purpose {
        Purpose::Inspect => parcel.drift().await.map(Done::Inspected),
        _ => parcel.send().await.map(|delivered| Done::Delivered(Box::new(delivered), before)),
    };
    match done {
        Ok(done) => done,
        Err(error) => {
            let (error, secrets) = parcel.secrets_in(error, secrets).await;
            Done::Failed(error, secrets)
        }
    }
}

impl Pass<'_> {
    /// Returns the objects that have been deleted to be re-created, and are not gone yet. Failures go to the setbacks.
    pub(super) async fn run_errands(
        &mut self,
        revision: &Revision,
        target: &Target,
        mut errands: Vec<Errand<'_>>,
    ) -> Result<Vec<Wanted>, Outcome> {
        errands.retain(|errand| self.is_due(errand));
        if errands.is_empty() {
            return Ok(Vec::new());
        }
        let bodies = self.bodies_of(revision, target, errands.iter().map(|errand| &errand.wanted.id).collect()).await?;
        let cluster = self.cluster.clone();
        let mut parcels = Vec::new();
        for errand in &errands {
            let object = bodies.objects.get(&errand.wanted.id).ok_or_else(|| self.render_again(target))?;
            parcels.push((errand, self.parcel(&cluster, errand, object)));
        }
        self.ensure_default_namespace(target, &errands).await?;
        if !self.rehearse(&parcels, &target.redactor).await {
            parcels.retain(|(errand, _)| errand.purpose != Purpose::Change);
        }

        let now = Instant::now();
        let begins_fight = |errand: &Errand| {
            let fight = self.actor.setbacks.fights.get(&errand.wanted.id);
            errand.purpose == Purpose::Repair && fight.is_some_and(|fight| fight.is_about_to_begin(now))
        };
        // Taken before the requests: a change that comes during them must not pass as seen.
        let states: Vec<_> = parcels.iter().map(|(it, _)| (self.footprint(&it.wanted.id), begins_fight(it))).collect();
        let sends = parcels.iter().zip(states).map(|((errand, parcel), (before, begins_fight))| async move {
            (*errand, parcel, before, run(errand, parcel, begins_fight, &target.redactor).await)
        });
        // Boxed one at a time: a thousand sends that have not begun would be megabytes.
        let mut sends = stream::iter(sends.map(Box::pin)).buffer_unordered(SLOTS_PER_PALLET).boxed();
        let (mut leaving, mut repaired) = (Vec::new(), Vec::new());
        while let Some((errand, parcel, before, done)) = sends.next().await {
            let id = &errand.wanted.id;
            match done {
                Done::Failed(error, secrets) => self.fail(errand.wanted, Some(&parcel.object.place), &error, &secrets),
                Done::Inspected(drift) => self.note_inspection(errand.wanted, drift, before),
                Done::Delivered(delivered, managers) => {
                    let unchanged = matches!(delivered.action, Action::Unchanged);
                    let seen = self.note_delivery(errand, *delivered);
                    let was_off = before.is_some_and(|it| it.signature != seen.live.signature(&parcel.manager));
                    match errand.purpose {
                        _ if seen.live.terminating => leaving.push(errand.wanted.clone()),
                        _ if unchanged => {}
                        Purpose::Verify if was_off => repaired.push(id.to_string()),
                        Purpose::Repair => {
                            self.note_repair(id, managers.as_deref(), &seen);
                            repaired.push(id.to_string());
                        }
                        _ => {}
                    }
                }
            }
        }
        if !repaired.is_empty() {
            self.event(
                Reason::DriftRepaired,
                &format!("put back {}: {}", count(repaired.len(), "object"), list(repaired.into_iter())),
            );
        }
        Ok(leaving)
    }

    /// Not for a repair during a fight, nor for an object that is as it was when it was last inspected.
    fn is_due(&mut self, errand: &Errand) -> bool {
        let (id, setbacks) = (&errand.wanted.id, &self.actor.setbacks);
        match errand.purpose {
            Purpose::Inspect => setbacks.suspects.get(id).is_none_or(|(_, then)| *then != self.footprint(id)),
            Purpose::Repair => {
                let pause =
                    setbacks.fights.get(id).map(|fight| fight.paused_until).filter(|until| *until > Instant::now());
                pause.inspect(|until| self.alarm.at(*until)).is_none()
            }
            Purpose::Change | Purpose::Verify => true,
        }
    }

    fn footprint(&self, id: &ObjectId) -> Option<Footprint> {
        let manager = plan::manager(&self.actor.name, id);
        self.context.books.with(|ledger| {
            let live = ledger.tracked(&self.actor.name, id).presence.live()?;
            Some(Footprint {
                uid: live.uid,
                signature: live.signature(&manager),
                others: live.signature(fields::OTHERS),
            })
        })
    }

    fn parcel<'a>(&self, cluster: &'a Cluster, errand: &Errand, object: &'a Object) -> ApplyRequest<'a> {
        let name = &self.actor.name;
        ApplyRequest {
            cluster,
            kind: errand.kind.clone(),
            object,
            owner: self.context.books.with(|ledger| ledger.owner_label(name, &object.id)),
            manager: plan::manager(name, &object.id),
            adopting: !errand.present && errand.purpose == Purpose::Change,
            force: ForcePolicy {
                force: self.pallet.spec.force,
                annotation: object.directives.force,
                changing: errand.purpose == Purpose::Change,
            },
        }
    }

    async fn ensure_default_namespace(&mut self, target: &Target, errands: &[Errand<'_>]) -> Result<(), Outcome> {
        let Some(name) = target.default_namespace.as_deref().filter(|name| *name != "default") else { return Ok(()) };
        let creates = |errand: &Errand| {
            !errand.present && errand.purpose != Purpose::Inspect && errand.wanted.id.namespace() == Some(name)
        };
        let shipped = |wanted: &Wanted| wanted.id.is_namespace() && wanted.id.name() == name;
        if self.has_namespace || !errands.iter().any(creates) || target.wanted.iter().any(shipped) {
            return Ok(());
        }
        self.cluster.ensure_namespace(name).await.map_err(|error| {
            let reason = if error.is_transient() { Reason::ClusterUnavailable } else { Reason::ApplyFailed };
            Outcome::new(reason, format!("the default namespace {name} cannot be created: {error}"))
        })?;
        self.has_namespace = true;
        Ok(())
    }

    /// Dry-runs an update's changes, so that an invalid revision stops before this step writes. A single change is its
    /// own rehearsal, and a first install has nothing to spoil.
    async fn rehearse(&mut self, parcels: &[(&Errand<'_>, ApplyRequest<'_>)], secrets: &Redactor) -> bool {
        let changes: Vec<_> = parcels.iter().filter(|(errand, _)| errand.purpose == Purpose::Change).collect();
        if changes.len() < 2 || self.status().last_good.is_none() {
            return true;
        }
        let rehearsals = changes.iter().map(|(errand, parcel)| {
            Box::pin(async move {
                let Err(error) = parcel.dry_run().await else { return (errand.wanted, parcel, Ok(())) };
                (errand.wanted, parcel, Err(parcel.secrets_in(error, secrets).await))
            })
        });
        let mut rehearsals = stream::iter(rehearsals).buffer_unordered(SLOTS_PER_PALLET).boxed();
        let mut passed = true;
        while let Some((wanted, parcel, result)) = rehearsals.next().await {
            match result {
                Ok(()) => drop(self.actor.setbacks.failures.remove(&wanted.id)),
                Err((error, secrets)) => {
                    self.fail(wanted, Some(&parcel.object.place), &error, &secrets);
                    passed = false;
                }
            }
        }
        passed
    }

    fn note_delivery(&mut self, errand: &Errand, Delivered { seen, action }: Delivered) -> Seen {
        let id = &errand.wanted.id;
        self.actor.setbacks.clear(id);
        self.context.books.note(&self.actor.name, id, &seen);
        if let Action::Recreated { fields } | Action::Deleted { fields } = &action {
            self.note_recreation(id, fields);
        }
        if !matches!(action, Action::Deleted { .. }) {
            let sent = Sent::new(errand.wanted.hash, &seen.live, &plan::manager(&self.actor.name, id));
            self.context.books.with(|ledger| ledger.set_sent(&self.actor.name, id, Some(sent)));
        }
        if errand.purpose == Purpose::Change {
            self.actor.written += 1;
            if id.is_crd() && errand.present {
                self.context.watches.renew(crd_group(id));
            }
        }
        seen
    }

    fn note_recreation(&mut self, id: &ObjectId, fields: &str) {
        let message = format!("{id} is deleted and re-created, since {fields} cannot be changed in place");
        self.event(Reason::Recreated, &message);
    }

    fn note_inspection(&mut self, wanted: &Wanted, drift: Drift, footprint: Option<Footprint>) {
        let (name, id) = (&self.actor.name, &wanted.id);
        self.actor.setbacks.clear(id);
        match footprint {
            Some(Footprint { uid, signature, .. }) if drift == Drift::Intact => {
                let sent = Sent { hash: wanted.hash, uid, signature };
                self.context.books.with(|ledger| ledger.set_sent(name, id, Some(sent)));
            }
            _ => drop(self.actor.setbacks.suspects.insert(id.clone(), (drift, footprint))),
        }
    }

    fn note_repair(&mut self, id: &ObjectId, fought_over: Option<&[Manager]>, seen: &Seen) {
        let (fights, now) = (&mut self.actor.setbacks.fights, Instant::now());
        let fight = Fight::after_repair(fights.remove(id), now);
        fights.retain(|_, fight| !fight.is_over(now));
        fights.insert(id.clone(), fight);
        if let Some(before) = fought_over {
            let rival = fields::rival(before, &seen.metadata.managed_fields).unwrap_or("another writer");
            let help = "Stop it, or leave the field to it with the ignore annotation";
            self.event(
                Reason::DriftFight,
                &format!("{rival} keeps changing {id}, so repairs are slowing down. {help}"),
            );
        }
    }

    pub(super) fn set_back(&mut self, wanted: &Wanted, place: Option<&Place>, error: &SendError) {
        self.fail(wanted, place, error, &Redactor::default());
    }

    /// `secrets` are masked beside the pallet's own.
    fn fail(&mut self, wanted: &Wanted, place: Option<&Place>, error: &SendError, secrets: &Redactor) {
        let (id, api) = (&wanted.id, error.api());
        if let SendError::Halfway { fields, .. } = error {
            self.note_recreation(id, fields);
        }
        let tries = self.actor.setbacks.failures.get(id).map_or(0, |setback| setback.tries);
        let moved = api.is_some_and(ApiError::is_unserved);
        if moved {
            self.context.watches.renew(id.pair().0);
        }
        let refusal = api.and_then(ApiError::refusal);
        let passing = moved || api.is_some_and(ApiError::is_transient);
        if passing {
            self.context.books.with(|ledger| ledger.doubt(&self.actor.name, id, wanted.hash));
        }
        let gravity = match api {
            _ if passing && tries == 0 => Gravity::Hiccup,
            Some(error) if error.is_transient() => Gravity::Outage,
            Some(_) if !refusal.is_some_and(Refusal::is_about_the_manifest) => Gravity::Refused,
            _ => Gravity::Definite,
        };
        let pause = if passing { self.timing.retry.min(FIRST_PAUSE * (1 << tries.min(16))) } else { self.timing.retry };
        let place = place.map(|place| format!(" ({place})")).unwrap_or_default();
        let message = shorten(&self.redact(&secrets.redact(&format!("{id}{place}: {error}"))), LONGEST_ERROR);
        let until = Instant::now() + pause;
        self.alarm.at(until);
        let setbacks = &mut self.actor.setbacks;
        setbacks.webhooks.extend(
            refusal
                .and_then(Refusal::webhook)
                .filter(|name| !setbacks.webhooks.iter().any(|it| it == name))
                .map(String::from),
        );
        setbacks.failures.insert(id.clone(), Setback { until, tries: tries + 1, gravity, message });
    }
}
