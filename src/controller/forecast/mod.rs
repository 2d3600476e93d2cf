//! What the controller would do about a spec, found out with reads and dry runs alone.
//!
//! `subjects` pulls and renders as a pass does. A ledger is then seeded from every inventory, as at the controller's
//! start, and the planner is asked about each object: `sending` for those of the render, `pruning` for those that
//! left it. `mask` takes the secrets out of the answer.

mod mask;
mod pruning;
mod sending;
mod subjects;

use std::collections::HashSet;

use serde_json::Value;

use self::subjects::Subject;
use super::{
    Outcome, collection,
    pallet::is_finalized,
    references::{Reader, References},
};
use crate::{
    api::{ObjectId, PalletSpec, Reason, Shipment, ShipmentSpec, UnpackedPallet, names},
    cluster::{Cluster, Request, list},
    pallet::{Limits, Packed},
    plan::{Conflict, Keep, Ledger, Occasion, PalletName, goes_early, inventory, shipment::lets_prune},
    registry::Registry,
    render::Redactor,
};

pub struct Forecaster {
    pub cluster: Cluster,
    pub registry: Registry,
    pub limits: Limits,
    pub provider: String,
    /// A pallet's name, and what to take for it instead of asking a registry.
    pub stand_in: Option<(String, Packed)>,
}

/// One pallet's part of the forecast, with no secret in it.
pub struct Forecast {
    pub pallet: String,
    /// Why the controller would not act on it just now.
    pub caveat: Option<&'static str>,
    pub effects: Vec<(ObjectId, Effect)>,
}

pub enum Effect {
    Create {
        after: Value,
    },
    Update {
        before: Value,
        after: Value,
    },
    Recreate {
        before: Value,
        after: Value,
        fields: String,
    },
    /// It would be sent, with a result that cannot be known until its CRD has changed.
    Unchecked(String),
    Refused(String),
    Prune,
    Keep(Keep),
    Move(PalletName),
}

impl Forecaster {
    /// The pallet's spec need not be the stored one.
    pub async fn pallet(&self, pallet: &UnpackedPallet) -> Result<Vec<Forecast>, Outcome> {
        let (all, mut reader) = (self.all_pallets().await?, self.reader());
        let source = self.source(&pallet.spec, &mut reader).await?;
        let subject = self.subject(pallet.name(), pallet.spec.clone(), &source, &all, &mut reader).await?;
        self.foresee(vec![subject], Vec::new(), &all).await
    }

    /// The Shipment need not exist.
    pub async fn shipment(&self, shipment: &Shipment) -> Result<Vec<Forecast>, Outcome> {
        let all = self.all_pallets().await?;
        let subjects = self.children(shipment, &all).await?;
        let stays = |child: &UnpackedPallet| subjects.iter().any(|subject| *subject.name == *child.name());
        let mut dropped: Vec<_> =
            all.iter().filter(|it| it.shipment() == Some(shipment.name()) && !stays(it)).cloned().collect();
        if subjects.is_empty() && !dropped.is_empty() && shipment.spec.settings.allow_empty != Some(true) {
            return Err(Outcome::new(Reason::EmptyRender, "spec.pallets is empty, and spec.allowEmpty is not set"));
        }
        let resumed = ShipmentSpec { suspend: false, ..shipment.spec.clone() };
        for child in &mut dropped {
            let by_hand = child.spec.suspend && child.annotation(names::SUSPENDED_BY_SHIPMENT).is_none();
            child.spec.prune &= !by_hand && lets_prune(&resumed, child);
        }
        self.foresee(subjects, dropped, &all).await
    }

    async fn all_pallets(&self) -> Result<Vec<UnpackedPallet>, Outcome> {
        let mut all: Vec<UnpackedPallet> =
            list::all(&self.cluster.client, Request::get(collection::<PalletSpec>())).await?;
        all.retain(|pallet| !is_finalized(pallet));
        Ok(all)
    }

    fn reader(&self) -> Reader {
        Reader::new(References::new(self.cluster.client.clone()), <_>::default())
    }

    /// `subjects` come with dependencies first.
    async fn foresee(
        &self,
        subjects: Vec<Subject>,
        dropped: Vec<UnpackedPallet>,
        all: &[UnpackedPallet],
    ) -> Result<Vec<Forecast>, Outcome> {
        let (mut ledger, conflicts) = claim(&subjects, &dropped, all);
        let (mut forecasts, mut earlier) = (Vec::new(), sending::Earlier::default());
        for (subject, conflicts) in subjects.iter().zip(conflicts) {
            let owned = |Conflict { id, owner }| (id, Effect::Refused(format!("it belongs to pallet {owner}")));
            let mut effects: Vec<_> = conflicts.into_iter().map(owned).collect();
            effects.extend(self.sending(subject, &mut ledger, &mut earlier).await?);
            forecasts.push(Forecast { pallet: subject.name.to_string(), caveat: subject.caveat(), effects });
        }

        let mut pruner = pruning::Pruner::new(&self.cluster, ledger);
        let mut removals = Vec::new();
        for pallet in &dropped {
            let stale = pallet.status.objects().collect();
            let effects = pruner.prune(pallet.name(), pallet.spec.prune, Occasion::Removal, stale).await?;
            removals.push(Forecast { pallet: pallet.name().into(), caveat: Some("it leaves the Shipment"), effects });
        }
        // An object that moves brings its old pallet's secrets with it.
        let mut redactor = Redactor::default();
        subjects.iter().for_each(|subject| redactor.absorb(&subject.redactor));
        for (subject, forecast) in subjects.iter().zip(&mut forecasts).rev() {
            let refused = forecast.effects.iter().any(|(_, effect)| matches!(effect, Effect::Refused(_)));
            let mut stale = subject.stale();
            stale.retain(|(id, _)| !refused || (subject.spec.prune_early && goes_early(id)));
            forecast.effects.extend(pruner.prune(&subject.name, subject.spec.prune, Occasion::Update, stale).await?);
            mask::effects(&mut forecast.effects, &redactor);
        }
        forecasts.extend(removals);
        Ok(forecasts)
    }
}

/// The ledger as it would stand once every subject has claimed its render, and each subject's conflicts.
fn claim(subjects: &[Subject], dropped: &[UnpackedPallet], all: &[UnpackedPallet]) -> (Ledger, Vec<Vec<Conflict>>) {
    let mut ledger = Ledger::default();
    for pallet in all {
        ledger.record(&pallet.name().into(), pallet.status.objects().map(|(id, _)| id));
    }
    for pallet in dropped {
        ledger.claim(&pallet.name().into(), []);
    }
    let mut round = || -> Vec<_> {
        subjects.iter().map(|it| ledger.claim(&it.name, it.wanted.iter().map(|wanted| &wanted.id)).0).collect()
    };
    // What one subject drops in the first round, another can have in the second.
    round();
    let conflicts = round();
    for (subject, conflicts) in subjects.iter().zip(&conflicts) {
        let refused: HashSet<_> = conflicts.iter().map(|conflict| &conflict.id).collect();
        let free = subject.wanted.iter().filter(|wanted| !refused.contains(&wanted.id));
        let intended = inventory::intend(subject.status.entries(), free);
        ledger.record(&subject.name, intended.entries.iter().filter_map(|entry| entry.id.parse().ok()));
    }
    (ledger, conflicts)
}
