//! The writes of a dry run: answered as the server would, noted as effects, and laid over later reads.

use std::collections::HashMap;

use serde_json::Value;

use super::Effect;
use crate::{
    api::{Custom, ObjectId, Spec, UnpackedPallet, names},
    health::Health,
    plan::{Action, Applied, Apply, ChildWrite, Facts, Key, Label, Live, Manner, PalletName, Reply, Seen, Written},
    server::{Metadata, mark},
};

/// Far beyond any that a server has given out.
const FIRST_VERSION: u64 = 1 << 62;

#[derive(Default)]
pub struct Writes {
    pub effects: HashMap<PalletName, Vec<(ObjectId, Effect)>>,
    pub deleted: Vec<ObjectId>,
    labels: HashMap<ObjectId, Option<String>>,
    created: Vec<ObjectId>,
    count: u64,
}

impl Writes {
    fn version(&mut self) -> u64 {
        self.count += 1;
        FIRST_VERSION + self.count
    }

    pub fn has_written(&self, id: &ObjectId) -> bool {
        self.labels.contains_key(id) || self.created.contains(id)
    }

    /// Makes an object the next generation of itself.
    pub fn touch<S: Spec>(&mut self, object: &mut Custom<S>) {
        object.metadata.generation = Some(object.generation() + 1);
        object.metadata.resource_version = Some(self.version().to_string());
    }

    /// Returns the replies to the writes, and the actions that are left.
    pub fn intercept(&mut self, facts: &Facts, key: &Key, actions: Vec<Action>) -> (Vec<Reply>, Vec<Action>) {
        let (Key::Pallet(name) | Key::Shipment(name)) = key;
        let (mut replies, mut left, mut effects) = (Vec::new(), Vec::new(), Vec::new());
        for action in actions {
            replies.push(match action {
                Action::Event { .. } => continue,
                Action::Pin(digests) => Reply::Pinned(digests),
                Action::Judge(subject, _) => Reply::Judged(subject.id, Ok(Health::Ready)),
                Action::Survey(_) => Reply::Surveyed(Ok(Vec::new())),
                Action::List { .. } => Reply::Listed(Ok(None)),
                // The pods that name it now are taken to be replaced by the revision.
                Action::FindPod(id) => Reply::FoundPod(id, Ok(None)),
                Action::Diagnose(subject) => Reply::Diagnosed(subject.id, Ok(Vec::new())),
                Action::Refresh(Key::Pallet(name)) => {
                    Reply::PalletRefreshed(name.clone(), Ok(facts.pallets.get(&name).map(|it| Box::new((*it).clone()))))
                }
                Action::Refresh(Key::Shipment(name)) => Reply::ShipmentRefreshed(
                    name.clone(),
                    Ok(facts.shipments.get(&name).map(|it| Box::new((*it).clone()))),
                ),
                Action::SetFinalizers { .. } | Action::WritePalletStatus(_) | Action::WriteShipmentStatus(_) => {
                    Reply::Stored(Ok(self.version()))
                }
                Action::WriteChild(name, write) => {
                    let child = after_write(&write, facts.pallets.get(&name).as_deref(), self.version());
                    Reply::ChildWritten(name, Ok(child.map(Box::new)))
                }
                Action::Apply(apply) if apply.manner == Manner::DryRun => Reply::Applied(apply, Ok(Applied::Valid)),
                Action::Create { subject, body, dry_run } => {
                    if !self.created.contains(&subject.id) {
                        self.created.push(subject.id.clone());
                        effects.push((subject.id.clone(), Effect::Create { after: *body }));
                    }
                    Reply::Created { id: subject.id, dry_run, result: Ok(()) }
                }
                Action::Relabel(subject, _, label) => {
                    let owner = match label {
                        Label::Give { heir, .. } => Some(names::label_value(&heir)),
                        Label::Remove(why) => {
                            effects.push((subject.id.clone(), Effect::Keep(why)));
                            None
                        }
                    };
                    self.labels.insert(subject.id.clone(), owner);
                    Reply::Changed(subject.id, Ok(()))
                }
                Action::Withdraw(subject, ..) => Reply::Changed(subject.id, Ok(())),
                Action::Delete(delete) => {
                    let id = &delete.subject().id;
                    self.deleted.push(id.clone());
                    effects.push((id.clone(), Effect::Prune));
                    Reply::Deleted(id.clone(), Ok(true))
                }
                read => {
                    left.push(read);
                    continue;
                }
            });
        }
        self.effects.entry(name.clone()).or_default().extend(effects);
        (replies, left)
    }

    /// An object that is refused never becomes healthy, so that the rest of its wave still shows, and nothing after.
    pub fn apply(&mut self, facts: &Facts, pallet: &PalletName, apply: Box<Apply>, effect: Option<Effect>) -> Reply {
        let id = &apply.object.id;
        let health = match effect {
            Some(Effect::Refused(_)) => Health::InProgress("it is refused".into()),
            _ => Health::Ready,
        };
        let effects = self.effects.entry(pallet.clone()).or_default();
        effects.extend(effect.map(|effect| (id.clone(), effect)));
        self.labels.insert(id.clone(), Some(apply.owner.clone()));
        let known = facts.ledger.tracked(pallet, id).presence.live();
        let live = Live {
            uid: known.map_or(0, |live| live.uid),
            owner: mark(apply.owner.as_str()),
            signatures: known.map(|live| live.signatures.clone()).unwrap_or_default(),
            health,
            terminating: false,
            finished: false,
            hands_off: false,
            prunable: false,
        };
        let metadata = Metadata { resource_version: self.version().to_string(), ..Metadata::default() };
        let seen = Box::new(Seen { metadata, live });
        Reply::Applied(apply, Ok(Applied::Written { seen, how: Written::Unchanged, managers_before: Vec::new() }))
    }

    /// What is being deleted is taken to go.
    pub fn overlay(&self, reply: Reply) -> Reply {
        let Reply::LookedUp(id, Ok(Some(mut live))) = reply else { return reply };
        if let Some(owner) = self.labels.get(&id) {
            live.labels[names::OWNER_LABEL] = owner.clone().map_or(Value::Null, Value::from);
        }
        let is_gone = live.is_terminating() || self.deleted.contains(&id);
        Reply::LookedUp(id, Ok((!is_gone).then_some(live)))
    }
}

/// A child as the API server would have it after this write, which takes this resourceVersion.
pub fn after_write(write: &ChildWrite, before: Option<&UnpackedPallet>, version: u64) -> Option<UnpackedPallet> {
    let mut child = before.cloned().unwrap_or_default();
    let mut annotate = |key: &str, value: Option<&str>| {
        let annotations = child.metadata.annotations.get_or_insert_default();
        drop(value.map_or(annotations.remove(key), |value| annotations.insert(key.into(), value.into())));
    };
    match write {
        ChildWrite::Apply(body) => {
            let applied: UnpackedPallet = serde_json::from_value(body.clone()).ok()?;
            for key in [names::SHIPPED, names::TAG, names::PRUNED_BY_ENTRY, names::SUSPENDED_BY_SHIPMENT] {
                annotate(key, applied.annotation(key));
            }
            let by_hand =
                before.is_some_and(|it| it.spec.suspend && it.annotation(names::SUSPENDED_BY_SHIPMENT).is_none());
            let metadata = &mut child.metadata;
            metadata.uid.get_or_insert_with(|| version.to_string());
            (metadata.name, metadata.labels) = (applied.metadata.name, applied.metadata.labels);
            (metadata.owner_references, child.spec) = (applied.metadata.owner_references, applied.spec);
            child.spec.suspend |= by_hand;
        }
        _ if before.is_none() => return None,
        ChildWrite::ReplaceSpec { spec, .. } => child.spec = (**spec).clone(),
        ChildWrite::Amend { suspend, request, .. } => {
            request.iter().for_each(|request| annotate(names::REQUESTED_AT, Some(request)));
            suspend.iter().for_each(|suspend| annotate(names::SUSPENDED_BY_SHIPMENT, suspend.then_some("true")));
            child.spec.suspend = suspend.unwrap_or(child.spec.suspend);
        }
        ChildWrite::Delete(_) => {
            let time = k8s_openapi::apimachinery::pkg::apis::meta::v1::Time(jiff::Timestamp::UNIX_EPOCH);
            child.metadata.deletion_timestamp.get_or_insert(time);
        }
    }
    let is_new = before.is_none_or(|it| it.spec != child.spec || it.is_terminating() != child.is_terminating());
    child.metadata.generation = Some(child.generation() + i64::from(is_new));
    child.metadata.resource_version = Some(version.to_string());
    Some(child)
}
