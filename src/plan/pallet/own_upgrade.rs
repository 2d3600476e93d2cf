//! The pallet that holds Lumper's own Deployment.
//!
//! A controller that cannot run cannot roll itself back. So before an upgrade, the Deployment is copied as a reserve,
//! which leads only if no other controller does, and which goes when the upgrade has passed or been rolled back.

use std::time::Duration;

use serde_json::{Value, json};

use super::{Planner, rollout::Rollout, target::Target};
use crate::{
    api::{ObjectId, Reason, names},
    plan::{
        Outcome, Role, Subject,
        pass::{Flow, caught},
    },
};

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Reserve {
    MayExist,
    Gone,
}

/// The copy has labels of its own, so that neither Deployment counts the other's pods.
fn reserve_of(deployment: &Value, owners: Value) -> Value {
    let labels = json!({names::OWN_PART.0: names::RESERVE_DEPLOYMENT});
    let mut template = deployment["spec"]["template"].clone();
    template["metadata"]["labels"][names::OWN_PART.0] = names::RESERVE_DEPLOYMENT.into();
    for container in template["spec"]["containers"].as_array_mut().into_iter().flatten() {
        let inherited = container["env"].as_array().into_iter().flatten().cloned();
        container["env"] = inherited.chain([json!({"name": "LUMPER_ROLE", "value": "reserve"})]).collect();
    }
    json!({
        "apiVersion": "apps/v1",
        "kind": "Deployment",
        "metadata": {"name": names::RESERVE_DEPLOYMENT, "labels": labels, "ownerReferences": owners},
        "spec": {"replicas": 1, "selector": {"matchLabels": labels}, "template": template},
    })
}

impl Planner<'_> {
    fn at_home(&self, name: &str) -> ObjectId {
        ObjectId::new(&self.facts.settings.home, name, "apps", "Deployment")
    }

    fn holds_lumper(&self) -> bool {
        self.facts.ledger.tracked(&self.name, &self.at_home(names::DEPLOYMENT)).mine
    }

    /// Before a revision begins. Returns the registries that the new controller must reach.
    pub(super) fn prepare_own_upgrade(&mut self, target: &Target) -> Flow<Vec<String>> {
        let (id, reserve) = (self.at_home(names::DEPLOYMENT), self.at_home(names::RESERVE_DEPLOYMENT));
        if self.pass.timing.probation.is_zero() || self.rollout().good().is_none() || !self.holds_lumper() {
            return Ok(Vec::new());
        }
        let sent = self.facts.ledger.tracked(&self.name, &id).sent.map(|sent| sent.hash);
        let changes = target.wanted.iter().any(|wanted| wanted.id == id && Some(wanted.hash) != sent);
        if let Some(running) = if changes && self.is_at_rest() { self.get(&id, "v1")? } else { None } {
            self.state.reserve = Reserve::MayExist;
            let body = reserve_of(&running, self.owner_references());
            self.create(Subject::new(&reserve, "v1"), &body, false)?.map_err(|error| {
                let reason = if error.is_transient() { Reason::ClusterUnavailable } else { Reason::ApplyFailed };
                let help = "Lumper is not upgraded without it, unless spec.probation is 0s";
                Outcome::new(reason, format!("the reserve controller {reserve} cannot be created: {error}. {help}"))
            })?;
        }
        // A controller that is cut off must not lower the bar for the next.
        let unproven = self.rollout().probation().map(|it| &it.attempt).or(self.rollout().attempt());
        let mut registries = self.facts.reached_registries();
        registries.extend(unproven.iter().flat_map(|attempt| attempt.registries.clone()));
        registries.sort();
        registries.dedup();
        Ok(registries)
    }

    /// What speaks against the new controller that is on probation, and for how long that is borne.
    pub(super) fn own_fault(&self) -> Option<(String, Duration)> {
        let probation = self.rollout().probation().filter(|_| self.holds_lumper())?;
        if self.facts.settings.role == Role::Reserve {
            return Some(("the new controller stopped leading, and the reserve took over".into(), Duration::ZERO));
        }
        let host = self.facts.unreached_registry(&probation.attempt.registries)?;
        Some((format!("the new controller cannot reach {host}, which the old one did"), self.pass.timing.timeout))
    }

    /// Whether the cluster has the good revision, and no other.
    fn is_at_rest(&self) -> bool {
        matches!(self.rollout(), Rollout::Settled { .. } | Rollout::RolledBack { .. })
    }

    /// Deletes the reserve once it is not needed. It never stops a pass.
    pub(super) fn sweep_reserve(&mut self) -> Flow {
        if self.state.reserve == Reserve::Gone || !self.is_at_rest() || !self.holds_lumper() {
            return Ok(());
        }
        // It may be this very process, so what it has done is stored first.
        let stored = &self.state.report.stored;
        if stored.in_progress.is_some() || stored.probation.is_some() {
            self.pass.alarm.at(self.now.instant + self.pass.pause(2));
            return Ok(());
        }
        let reserve = Subject::new(&self.at_home(names::RESERVE_DEPLOYMENT), "v1");
        let found = self.look_up(&reserve.id, "v1");
        match caught(found.and_then(|live| live.map_or(Ok(()), |live| self.delete_own(reserve, &live))))? {
            Ok(()) => self.state.reserve = Reserve::Gone,
            Err(_) => self.pass.alarm.at(self.now.instant + self.pass.timing.retry),
        }
        Ok(())
    }
}
