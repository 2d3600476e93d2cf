//! Writing a Shipment's children.

use std::{collections::HashSet, sync::Arc, time::Instant};

use futures::{StreamExt, stream};
use serde_json::{Value, json};

use super::{Pass, resolve::Children};
use crate::{
    api::{Child, Digest, PalletSpec, Reason, ShipmentSpec, Spec, UnpackedPallet, names},
    cluster::{ApiError, Request, SLOTS_PER_PALLET, Shape, decode, escape},
    controller::{
        Outcome,
        actor::{admit, collection},
        outcome::{count, list},
        pallet::PalletActor,
    },
    plan::graph,
};

fn path(child: &str) -> String {
    format!("{}/{}", collection::<PalletSpec>(), escape(child))
}

impl Pass<'_> {
    /// The children that exist. One of an earlier Shipment of this name counts, since it has the same objects.
    pub(super) fn children(&self) -> Vec<Arc<UnpackedPallet>> {
        self.context.pallets.select(|pallet| pallet.shipment() == Some(self.shipment.name()))
    }

    pub(super) async fn update_children(&mut self, children: &Children) -> Result<(), Outcome> {
        let wanted: HashSet<_> = children.levels.iter().flatten().map(|(name, _)| name.as_str()).collect();
        let mut dropped = self.children();
        dropped.retain(|child| !wanted.contains(child.name()) && !child.is_terminating());
        if wanted.is_empty() && !dropped.is_empty() && self.shipment.spec.settings.allow_empty != Some(true) {
            let message = "spec.pallets is empty, so no pallet is removed: list the pallets, or set spec.allowEmpty to remove them all";
            return Err(Outcome::new(Reason::EmptyRender, message));
        }
        let mut writes = Vec::new();
        for level in &children.levels {
            let changed = level.iter().map(|(name, spec)| self.write_for(name, spec)).filter_map(Result::transpose);
            writes.push(changed.collect::<Result<Vec<_>, _>>()?);
        }
        let status = &mut self.actor.report.status;
        let listed = children.levels.iter().flatten();
        let child = |(name, spec): &(String, PalletSpec)| Child {
            name: name.clone(),
            digest: spec.digest.clone().unwrap_or_default(),
            state: String::new(),
        };
        (status.pallets, status.resolved) = (listed.map(child).collect(), children.resolved.clone());
        let written: Vec<_> = writes.iter().flatten().map(|(name, _)| name.clone()).collect();
        if !written.is_empty() || !dropped.is_empty() {
            self.write(writes, &dropped).await?;
            let removed = dropped.iter().map(|child| format!("{} (removed)", child.name()));
            let changed: Vec<_> = written.into_iter().chain(removed).collect();
            self.actor.report.event(
                Reason::Applied,
                &format!("updated {}: {}", count(changed.len(), "pallet"), list(changed.into_iter())),
            );
        }
        self.actor.report.status.updating = false;
        self.actor.report.status.applied_spec = Some(self.spec_hash());
        self.announce();
        Ok(())
    }

    /// Between the first write and the last, an object that moves seems to be wanted by nobody. `updating` keeps the
    /// children from pruning it, and is stored first, so that it does after a restart too.
    async fn write(
        &mut self,
        writes: Vec<Vec<(String, Request)>>,
        dropped: &[Arc<UnpackedPallet>],
    ) -> Result<(), Outcome> {
        if let Some((failure, until)) = self.actor.setback.clone().filter(|(_, until)| *until > Instant::now()) {
            self.alarm.at(until);
            return Err(failure);
        }
        let client = &self.context.cluster.client;
        self.actor.report.status.updating = true;
        self.announce();
        self.count_children();
        let result = async {
            self.actor.report.add_finalizer(client, self.shipment).await?;
            if !self.actor.report.stored().updating {
                self.actor.report.conclude(self.shipment, &Outcome::new(Reason::Progressing, "updating the pallets"));
            }
            self.actor.report.save(client, self.shipment).await?;
            for level in writes {
                self.send(level).await?;
            }
            // A child that is deleted while its Shipment's suspension is still on it would prune nothing.
            self.pass_on_wishes().await?;
            self.delete(dropped).await
        };
        let result = result.await;
        self.actor.setback = result.clone().err().map(|failure| (failure, Instant::now() + self.timing.retry));
        result
    }

    /// The write that would make a child as it should be, unless it is so already or is still being deleted.
    fn write_for(&self, name: &str, spec: &PalletSpec) -> Result<Option<(String, Request)>, Outcome> {
        let body = self.body(name, spec);
        if let Some(child) = self.context.pallets.get(name) {
            let label = child.metadata.labels.as_ref().and_then(|labels| labels.get(names::SHIPMENT_LABEL));
            let orphan = child.shipment().is_none() && label == Some(&names::label_value(self.shipment.name()));
            if !orphan && child.shipment() != Some(self.shipment.name()) {
                let message = format!(
                    "an UnpackedPallet named {name} exists and is not this Shipment's: rename the Shipment, or delete it"
                );
                return Err(Outcome::new(Reason::OwnershipConflict, message));
            }
            // A child may be suspended by hand.
            let same = child.spec == PalletSpec { suspend: spec.suspend || child.spec.suspend, ..spec.clone() };
            let current = child.annotation(names::SHIPPED) == body["metadata"]["annotations"][names::SHIPPED].as_str();
            if child.is_terminating() || (same && current && !orphan) {
                return Ok(None);
            }
            if !same && current {
                // Someone has edited it, and an apply would leave what they added.
                let spec = PalletSpec { suspend: spec.suspend || child.spec.suspend, ..spec.clone() };
                let patch = json!([{"op": "test", "path": "/metadata/uid", "value": child.uid()}, {"op": "add", "path": "/spec", "value": spec}]);
                return Ok(Some((name.into(), Request::json_patch(path(name), &patch).by(names::FIELD_MANAGER))));
            }
        }
        Ok(Some((name.into(), Request::apply(path(name), names::FIELD_MANAGER, &body))))
    }

    fn body(&self, name: &str, spec: &PalletSpec) -> Value {
        let shipment = self.shipment;
        let owner = json!({
            "apiVersion": names::API_VERSION, "kind": ShipmentSpec::KIND, "name": shipment.name(), "uid": shipment.uid(),
            "controller": true, "blockOwnerDeletion": true,
        });
        let mut body = json!(UnpackedPallet::new(name, spec.clone()));
        let metadata = &mut body["metadata"];
        metadata["ownerReferences"] = json!([owner]);
        metadata["labels"][names::SHIPMENT_LABEL] = names::label_value(shipment.name()).into();
        self.context.scope.iter().for_each(|(key, value)| metadata["labels"][key] = value.as_str().into());
        let own_prune = shipment.spec.entry(&spec.name).is_some_and(|entry| entry.settings.prune == Some(true));
        for (mark, holds) in [(names::PRUNED_BY_ENTRY, own_prune), (names::SUSPENDED_BY_SHIPMENT, spec.suspend)] {
            if holds {
                metadata["annotations"][mark] = "true".into();
            }
        }
        body["metadata"]["annotations"][names::SHIPPED] = Digest::of(body.to_string().as_bytes()).short().into();
        body
    }

    /// Each reply goes straight into the store, so that no dependant sees its dependency as it was.
    async fn send(&self, writes: Vec<(String, Request)>) -> Result<(), Outcome> {
        let sends = writes.into_iter().map(|(name, request)| async move {
            match self.context.cluster.client.call(request.shape(Shape::Whole)).await {
                // The reply to a delete is a Status if the child is gone at once, and the watch will say so.
                Ok(reply) => decode::<UnpackedPallet>(&reply)
                    .into_iter()
                    .filter(|it| it.name() == name)
                    .for_each(|it| admit::<PalletActor>(self.context, it)),
                Err(error) if error.says_gone(&name) => {}
                Err(error) => return Some((name, error)),
            }
            None
        });
        let errors: Vec<Option<(String, ApiError)>> =
            stream::iter(sends).buffer_unordered(SLOTS_PER_PALLET).boxed().collect().await;
        let errors: Vec<_> = errors.into_iter().flatten().collect();
        let reason = if errors.iter().all(|(_, error)| error.is_transient()) {
            Reason::ClusterUnavailable
        } else {
            Reason::ApplyFailed
        };
        if errors.is_empty() {
            Ok(())
        } else {
            Err(Outcome::new(reason, list(errors.iter().map(|(name, error)| format!("{name}: {error}")))))
        }
    }

    /// Dependants are marked first, so that each finalizer finds those it has to wait for.
    async fn delete(&self, children: &[Arc<UnpackedPallet>]) -> Result<(), Outcome> {
        let named = |name: &str| children.iter().find(|child| child.name() == name);
        let names: Vec<_> = children.iter().map(|child| child.name()).collect();
        let (levels, tangled) =
            graph::levels(&names, |name| named(name).into_iter().flat_map(|it| it.dependencies()).collect::<Vec<_>>());
        for level in levels.into_iter().chain([tangled]).rev() {
            let delete = |child: &Arc<UnpackedPallet>| {
                let options = json!({"preconditions": {"uid": child.uid()}, "propagationPolicy": "Background"});
                (child.name().to_owned(), Request::delete(path(child.name()), &options))
            };
            self.send(level.into_iter().filter_map(named).map(delete).collect()).await?;
        }
        Ok(())
    }

    /// Hands down suspension and an open request for a pass, neither of which needs the set to be resolved. Only a child
    /// that was suspended this way is resumed.
    pub(super) async fn pass_on_wishes(&mut self) -> Result<(), Outcome> {
        let (spec, request) = (&self.shipment.spec, self.shipment.open_request(&self.actor.report.status));
        let patch = |child: &Arc<UnpackedPallet>| {
            let mut patch = Value::Null;
            let suspend = spec.suspend || spec.entry(&child.spec.name).is_some_and(|entry| entry.suspend);
            let marked = child.annotation(names::SUSPENDED_BY_SHIPMENT).is_some();
            if (suspend && !child.spec.suspend) || (!suspend && marked) {
                patch["metadata"]["annotations"][names::SUSPENDED_BY_SHIPMENT] = suspend.then_some("true").into();
                patch["spec"]["suspend"] = suspend.then_some(true).into();
            }
            if request.is_some() && child.annotation(names::REQUESTED_AT) != request {
                patch["metadata"]["annotations"][names::REQUESTED_AT] = request.into();
            }
            patch.get_mut("metadata")?["uid"] = child.uid().into();
            Some((child.name().to_owned(), Request::merge(path(child.name()), &patch).by(names::FIELD_MANAGER)))
        };
        // A suspended child that is being removed must go on pruning nothing.
        let mut children = self.children();
        children.retain(|child| !child.is_terminating());
        self.send(children.iter().filter_map(patch).collect()).await
    }

    /// The Shipment stays until its children are gone, so that they can still read what it allowed.
    pub(super) async fn finalize(&mut self) -> Result<(), Outcome> {
        let (client, mut children) = (&self.context.cluster.client, self.children());
        // The garbage collector takes the `orphan` finalizer off once it has taken the owner references off, and the
        // watch of the children may be behind that of the Shipment: only a fresh look shows who is still ours.
        if self.shipment.finalizers().iter().any(|finalizer| finalizer == "orphan") {
            return Err(Outcome::new(Reason::Deleting, "waiting for the pallets to be orphaned"));
        }
        let mut staying = Vec::new();
        for child in children.iter().filter(|child| !child.is_terminating()) {
            let fresh: Option<UnpackedPallet> = client.find(Request::get(path(child.name())), child.name()).await?;
            staying.extend(fresh.filter(|fresh| fresh.shipment() == Some(self.shipment.name())).map(Arc::new));
        }
        self.delete(&staying).await?;
        children = self.children();
        if children.is_empty() {
            if self.actor.report.remove_finalizer(client, self.shipment).await? {
                self.context.shipments.remove(self.shipment.name(), self.shipment.uid());
            }
            return Ok(());
        }
        Err(self.removing(&children))
    }
}
