//! What the API server does about each action, and what it replies.

use std::{collections::BTreeSet, time::Duration};

use lumper::{
    api::{ConditionType, Custom, PalletSpec, ShipmentSpec, Status, UnpackedPallet},
    plan::{
        Action, Applied, Apply, ChildWrite, Contents, Delete, Key, Label, Manner, Purpose, RenderFailure, Reply,
        Revision, StatusWrite, Subject, Written, dry_run::after_write,
    },
    render::Rendered,
    server::{ApiError, Metadata},
};
use serde_json::{Value, json};

use crate::{
    objects::{self, Content, IDS, Manifest, NAMESPACE, Slot, is_in_namespace, is_workload},
    store::{Object, Stored},
    watches::Watched,
    world::{Event, Fault, World, note, refusal},
};

type Answer<T> = Result<T, ApiError>;

/// One request on its way.
pub struct Call<'a> {
    pub by: &'a Key,
    pub fault: Option<Fault>,
}

fn conflict() -> ApiError {
    refusal(409, "Conflict", "")
}

fn invalid() -> ApiError {
    refusal(422, "Invalid", "")
}

impl World {
    pub fn receive(&mut self, key: Key, action: Action) {
        let (mut fault, latency) = match &action {
            Action::Render(..) | Action::Pin(_) | Action::Event { .. } => (None, self.latency()),
            _ => {
                self.last_request = self.time;
                self.fault()
            }
        };
        // An apply, like a request for a watch, waits until its kind has been listed.
        let example = match &action {
            Action::Watch { example, .. } => Some(&example.id),
            Action::Apply(apply) => Some(&apply.object.id),
            _ => None,
        };
        if let Some(watched) = example.map(|id| Watched::Kind(id.group_kind())).filter(|_| fault.is_none()) {
            if !self.process.watches.contains_key(&watched) {
                self.start_watch(watched.clone());
            }
            let Some(result) = self.process.watches[&watched].result.clone() else {
                self.after(latency + Duration::from_millis(10), Event::Request(key, action));
                return;
            };
            fault = result.err().map(Fault::Before);
        }
        let reply = self.serve(Call { by: &key, fault }, action);
        self.after(latency, Event::Reply(key, reply));
    }

    pub fn serve(&mut self, call: Call, action: Action) -> Option<Reply> {
        let by = call.by;
        Some(match action {
            Action::Event { .. } => return None,
            Action::Pin(digests) => Reply::Pinned(digests),
            Action::Render(revision, _) => Reply::Rendered(revision.clone(), self.render(by, &revision)),
            Action::Watch { example: Subject { id, .. }, .. } => {
                Reply::Watched(id.group_kind(), self.call(call, "watches", id.kind(), |_| Ok(())))
            }
            Action::Observe(Subject { id, .. }) => {
                let read = |it: &mut Self| Ok(it.find(id.as_str()).map(|(slot, object)| object.seen(slot)));
                Reply::Observed(id.clone(), self.call(call, "reads", &id, read))
            }
            Action::LookUp(Subject { id, .. }) => {
                let read = |it: &mut Self| Ok(it.find(id.as_str()).map(|(slot, object)| object.metadata(slot).into()));
                Reply::LookedUp(id.clone(), self.call(call, "looks up", &id, read))
            }
            Action::LookInside(id, _) => {
                let look = |it: &mut Self| Ok(if id.is_namespace() { it.contents(by, &[]) } else { Contents::Nothing });
                Reply::LookedInside(id.clone(), self.call(call, "looks inside", &id, look))
            }
            Action::FindPod(id) => Reply::FoundPod(id.clone(), self.call(call, "seeks a pod for", &id, |_| Ok(None))),
            Action::Diagnose(Subject { id, .. }) => {
                Reply::Diagnosed(id.clone(), self.call(call, "asks the pods of", &id, |_| Ok(Vec::new())))
            }
            Action::Survey(owner) => Reply::Surveyed(self.call(call, "surveys", &owner, |it| {
                let labelled = it.store.objects.iter().filter(|(_, object)| object.owner.as_ref() == Some(&owner));
                Ok(labelled.map(|(slot, object)| (IDS[*slot].clone(), object.metadata(*slot))).collect())
            })),
            Action::Apply(apply) => {
                let verb = if apply.manner == Manner::DryRun { "dry-runs" } else { "applies" };
                let what = format_args!("{} {:?}", apply.object.id, Manifest::of(&apply.object).1.content);
                let result = self.call(call, verb, what, |it| it.apply(by, &apply));
                Reply::Applied(apply, result.map_err(Into::into))
            }
            Action::Relabel(Subject { id, .. }, judged, label) => {
                let what = format_args!("{id}: {label:?}");
                let result = self.call(call, "relabels", what, |it| it.relabel(by, id.as_str(), &judged, &label));
                Reply::Changed(id, result)
            }
            Action::Withdraw(Subject { id, .. }, judged, manager) => {
                Reply::Changed(id.clone(), self.call(call, "withdraws from", id, |it| it.withdraw(&judged, &manager)))
            }
            Action::Delete(delete) => {
                let id = &delete.subject().id;
                Reply::Deleted(id.clone(), self.call(call, "DELETES", id, |it| it.prune(by, &delete)))
            }
            Action::Refresh(Key::Pallet(name)) => Reply::PalletRefreshed(
                name.clone(),
                self.call(call, "reads", &name, |it| Ok(it.get(&name).map(Box::new))),
            ),
            Action::Refresh(Key::Shipment(name)) => Reply::ShipmentRefreshed(
                name.clone(),
                self.call(call, "reads", &name, |it| Ok(it.get(&name).map(Box::new))),
            ),
            Action::SetFinalizers { uid, generation, before, after } => {
                let verb = if after.is_empty() { "removes" } else { "adds" };
                if after.is_empty() {
                    self.note_inventory(by, &<_>::default());
                }
                Reply::Stored(self.call(call, verb, "its finalizer", |it| match by {
                    Key::Pallet(name) => it.set_finalizers::<PalletSpec>(name, &uid, generation, before, after),
                    Key::Shipment(name) => it.set_finalizers::<ShipmentSpec>(name, &uid, generation, before, after),
                }))
            }
            Action::WritePalletStatus(write) => {
                let (ready, inventory) = (ready(&write.after), write.after.entries());
                let names = std::fmt::from_fn(|f| f.debug_list().entries(inventory.iter().map(|it| &it.id)).finish());
                Reply::Stored(self.call(call, "stores", format_args!("{ready} with {names}"), |it| {
                    it.check_pallet_status(by, &write.after);
                    it.write_status(by.name(), &write)
                }))
            }
            Action::WriteShipmentStatus(write) => {
                let what = format_args!("{}, updating: {}", ready(&write.after), write.after.updating);
                Reply::Stored(self.call(call, "stores", what, |it| {
                    it.check_shipment_status(by, &write.after);
                    it.write_status(by.name(), &write)
                }))
            }
            Action::WriteChild(name, write) => {
                let verb = match *write {
                    ChildWrite::Apply(_) | ChildWrite::ReplaceSpec { .. } => "writes",
                    ChildWrite::Amend { .. } => "amends",
                    ChildWrite::Delete(_) => "deletes",
                };
                if matches!(*write, ChildWrite::Delete(_)) {
                    self.check_removal(by, &name);
                }
                Reply::ChildWritten(name.clone(), self.call(call, verb, &name, |it| it.write_child(&name, &write)))
            }
            Action::Ask(_)
            | Action::ReadReference(_)
            | Action::Get(_)
            | Action::Judge(..)
            | Action::List { .. }
            | Action::Create { .. } => {
                unreachable!("nothing in the model calls for this request")
            }
        })
    }

    fn call<T>(
        &mut self,
        Call { by, fault }: Call,
        verb: &str,
        what: impl std::fmt::Display,
        effect: impl FnOnce(&mut Self) -> Answer<T>,
    ) -> Answer<T> {
        note!(self, "{}: {verb} {what}", by.name());
        let (result, when) = match fault {
            None => (effect(self), "refused"),
            Some(Fault::Before(error)) => (Err(error), "not done"),
            Some(Fault::After(error)) => (drop(effect(self)), (Err(error), "done, but")).1,
        };
        if let Err(error) = &result {
            note!(self, "    {when}: {error}");
        }
        result
    }

    fn find(&self, id: &str) -> Option<(Slot, &Object)> {
        objects::slot(id).and_then(|slot| Some((slot, self.store.objects.get(&slot)?)))
    }

    /// Discovery is asked about each version once, so it fails more often than other requests.
    fn render(&mut self, by: &Key, revision: &Revision) -> Result<Box<Rendered>, RenderFailure> {
        let (mut rendered, mut failed) = (Box::<Rendered>::default(), BTreeSet::new());
        for (slot, manifest) in self.registry.revision(&revision.recipe.digest).clone() {
            let api = (IDS[slot].pair().0, manifest.version);
            if !self.process.discovered.contains(&api) && !failed.contains(&api) {
                if self.chance(self.weather.faults) {
                    return Err(refusal(429, "TooManyRequests", "").into());
                } else if self.chance(self.weather.faults * 4) {
                    note!(self, "{}: gets 503 from discovery for {api:?}", by.name());
                    self.count("a failed discovery");
                    failed.insert(api);
                } else {
                    self.process.discovered.insert(api);
                }
            }
            let one = manifest.rendered(slot, !failed.contains(&api)).clone();
            rendered.objects.extend(one.objects);
            rendered.unknown_kinds.extend(one.unknown_kinds);
            rendered.default_namespace = one.default_namespace.or(rendered.default_namespace.take());
        }
        Ok(rendered)
    }

    pub fn contents(&mut self, by: &Key, doomed: &[lumper::api::ObjectId]) -> Contents {
        let mut staying =
            self.store.objects.iter().filter(|(slot, it)| !it.is_terminating && !doomed.contains(&IDS[**slot]));
        let Some((&slot, _)) = staying.find(|(slot, _)| is_in_namespace(**slot)) else { return Contents::Nothing };
        self.note_held_namespace(by);
        Contents::Holds(IDS[slot].clone())
    }

    fn apply(&mut self, by: &Key, apply: &Apply) -> Answer<Applied> {
        let (slot, Manifest { content, .. }) = Manifest::of(&apply.object);
        assert_eq!(apply.object.id, IDS[slot], "an object was sent under a guessed id");
        let old = self.store.objects.get(&slot).cloned();
        match self.store.objects.get(&NAMESPACE).map(|it| it.is_terminating) {
            _ if content == Content::Invalid => return Err(invalid()),
            None if is_in_namespace(slot) => return Err(refusal(404, "NotFound", "shop")),
            Some(true) if is_in_namespace(slot) && old.is_none() => return Err(refusal(403, "Forbidden", "")),
            _ if apply.manner == Manner::DryRun => return Ok(Applied::Valid),
            _ => {}
        }
        let mut new = old.clone().unwrap_or_else(|| Object {
            uid: self.dice.u64(..),
            version: 0,
            created: self.now().wall,
            content,
            owner: None,
            managers: BTreeSet::new(),
            label_managers: BTreeSet::new(),
            applied: (0, 0),
            is_drifted: false,
            is_healthy: !is_workload(slot),
            is_terminating: false,
            may_stay: false,
        });
        new.is_healthy &= !is_workload(slot) || new.content == content;
        if old.as_ref().is_none_or(|old| old.content != content) {
            new.applied = (self.time.as_secs(), self.counts.get("a restore").copied().unwrap_or_default());
        }
        (new.content, new.is_drifted) = (content, false);
        if let Some(before) = new.owner.replace(apply.owner.clone()).filter(|before| *before != apply.owner) {
            note!(self, "    takes it from {before}");
            self.count("a take-over");
            self.note_take_over(by, slot);
            new.label_managers.clear();
        }
        new.managers.insert(apply.manager.clone());
        new.label_managers.insert(apply.manager.clone());
        if new.managers.len() > 1 {
            self.count("a shared Namespace");
        }
        if apply.purpose == Purpose::Repair && old.as_ref() != Some(&new) {
            self.count("a repair");
        }
        self.put_applied(by, slot, new);
        let seen = self.store.objects[&slot].seen(slot);
        Ok(Applied::Written { seen, how: Written::Applied, managers_before: Vec::new() })
    }

    fn relabel(&mut self, by: &Key, id: &str, judged: &Metadata, label: &Label) -> Answer<()> {
        let Some((slot, object)) = self.find(id) else { return Ok(()) };
        if object.version != judged.version() {
            return Err(conflict());
        }
        let (what, heir) = match label {
            Label::Remove(_) => ("an object let go", None),
            Label::Give { heir, .. } => ("a hand-over", Some(heir.to_string())),
        };
        self.count(what);
        let may_stay = self.is_misled(by) || self.is_kept_for_another(by, label);
        self.edit_object(slot, |it| {
            it.may_stay |= may_stay;
            (it.label_managers, it.owner) = (heir.iter().map(|_| "patch".into()).collect(), heir)
        });
        Ok(())
    }

    /// A label goes with the last manager that owns it.
    fn withdraw(&mut self, judged: &Metadata, manager: &str) -> Answer<()> {
        self.store.objects.get(&NAMESPACE).filter(|it| it.uid.to_string() == judged.uid).ok_or_else(conflict)?;
        self.edit_object(NAMESPACE, |it| {
            it.managers.remove(manager);
            it.label_managers.remove(manager);
            it.owner.take_if(|_| it.label_managers.is_empty());
        });
        Ok(())
    }

    fn prune(&mut self, by: &Key, delete: &Delete) -> Answer<bool> {
        let Some((slot, object)) = self.find(delete.subject().id.as_str()) else { return Ok(true) };
        if !allows(delete, &object.uid.to_string(), &object.version.to_string()) {
            self.count("a failed precondition");
            return Err(conflict());
        }
        self.check_delete(by, slot);
        self.delete_object(slot);
        Ok(!self.store.objects.contains_key(&slot))
    }

    fn own<S: Stored>(&mut self, name: &str, uid: &str) -> Answer<Custom<S>> {
        let object = self.get::<S>(name).ok_or_else(|| refusal(404, "NotFound", name))?;
        if object.uid() == uid { Ok(object) } else { Err(invalid()) }
    }

    fn set_finalizers<S: Stored>(
        &mut self,
        name: &str,
        uid: &str,
        generation: Option<i64>,
        before: Option<Vec<String>>,
        after: Vec<String>,
    ) -> Answer<u64> {
        let mut object = self.own::<S>(name, uid)?;
        if object.metadata.finalizers != before
            || generation.is_some_and(|it| it != object.generation())
            || (object.is_terminating() && after.len() > object.finalizers().len())
        {
            return Err(invalid());
        }
        object.metadata.finalizers = Some(after).filter(|all| !all.is_empty());
        Ok(version(&self.put(object)))
    }

    fn write_status<S: Stored>(&mut self, name: &str, write: &StatusWrite<S>) -> Answer<u64> {
        let mut object = self.own::<S>(name, &write.uid)?;
        object.status = match write.before.as_ref().filter(|before| **before != object.status) {
            None => write.after.clone(),
            Some(before) => {
                let patched = patch(json!(object.status), &json!(before), &json!(write.after));
                serde_json::from_value(patched).map_err(|_| invalid())?
            }
        };
        Ok(version(&self.put(object)))
    }

    fn write_child(&mut self, name: &str, write: &ChildWrite) -> Answer<Option<Box<UnpackedPallet>>> {
        let old = self.get::<PalletSpec>(name);
        match (write, &old) {
            (ChildWrite::ReplaceSpec { uid, .. } | ChildWrite::Amend { uid, .. }, Some(old)) if old.uid() != uid => {
                return Err(invalid());
            }
            (ChildWrite::Delete(delete), Some(old)) if !allows(delete, old.uid(), &version(old).to_string()) => {
                return Err(conflict());
            }
            _ => {}
        }
        after_write(write, old.as_ref(), 0).into_iter().for_each(|child| drop(self.put(child)));
        Ok(self.get(name).map(Box::new))
    }
}

fn ready(status: &impl Status) -> &str {
    status.summary().conditions.get(ConditionType::Ready).map_or("no verdict", |ready| &ready.reason)
}

fn version<S: Stored>(object: &Custom<S>) -> u64 {
    lumper::server::version(object.metadata.resource_version.as_deref().unwrap_or_default())
}

fn allows(delete: &Delete, uid: &str, version: &str) -> bool {
    let preconditions = &delete.options()["preconditions"];
    [("uid", uid), ("resourceVersion", version)]
        .iter()
        .all(|(key, is)| preconditions[key].as_str().is_none_or(|it| it == *is))
}

/// What becomes of `stored` under the merge patch that turns `before` into `after`.
fn patch(stored: Value, before: &Value, after: &Value) -> Value {
    match (before, after) {
        _ if before == after => stored,
        (Value::Object(old), Value::Object(new)) => {
            let mut merged = stored.as_object().cloned().unwrap_or_default();
            for key in old.keys().chain(new.keys()).collect::<BTreeSet<_>>() {
                let value = patch(merged.remove(key).unwrap_or_default(), &before[key], &after[key]);
                merged.extend((!value.is_null()).then(|| (key.clone(), value)));
            }
            merged.into()
        }
        _ => after.clone(),
    }
}
