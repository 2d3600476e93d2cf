//! What becomes of an object that has left its pallet.
//!
//! [`disposal`] asks for one fact at a time, so that the costly looks are made only for what might really be deleted.

use std::fmt;

use serde_json::Value;

use super::{PalletName, Successor, may_hold_data};
use crate::{
    api::{Directives, ObjectId, Sending, Switch, names},
    kinds,
};

/// The pallet that is letting go, and on what terms.
#[derive(Clone, Copy, Debug)]
pub struct Terms<'a> {
    pub pallet: &'a str,
    pub prune: bool,
    pub occasion: Occasion,
    /// The controller's own namespace.
    pub home: &'a str,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Occasion {
    Update,
    /// The revision is healthy, and may yet be rolled back.
    Probation,
    Rollback,
    /// The UnpackedPallet itself is being deleted.
    Removal,
}

/// What has been found out about a stale object that exists.
#[derive(Clone, Debug)]
pub struct Stale<'a> {
    pub id: &'a ObjectId,
    /// Its `labels` and `annotations`, fresh from the server.
    pub markers: &'a Value,
    pub terminating: bool,
    /// It was there before the revision that is being rolled back, which only adopted it.
    pub predates_failure: bool,
    /// A custom resource that is kept until the probation ends has finalizers, for which this may be needed.
    pub may_be_needed: bool,
    /// This pallet has sent it the label of another, which no longer lists it.
    pub has_orphaned_label: bool,
    pub successor: Option<Successor>,
    pub contents: Option<Contents>,
    /// A pod that could not start its containers again without it.
    pub naming_pod: Option<ObjectId>,
}

/// What deleting an object would take with it.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Contents {
    Nothing,
    Holds(ObjectId),
    Unknown(String),
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Disposal {
    /// It is not ours: it leaves the inventory untouched.
    Forget,
    /// It takes our label, and is judged again.
    Reclaim,
    /// It loses our label, and leaves the inventory.
    Release(Keep),
    /// It stays, in the inventory too, and is judged again with the next revision.
    Retain(Keep),
    /// It takes the other pallet's label, and leaves the inventory.
    HandOver(PalletName),
    /// It stays in the inventory until the other pallet has taken it or given up.
    AwaitSuccessor(PalletName),
    AwaitDeletion,
    /// Ask again with `contents`.
    LookInside,
    Delete,
}

/// Why an object that left the pallet stays in the cluster.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Keep {
    PruneIsOff,
    OptedOut,
    Essential,
    OnProbation,
    RolledBack,
    Holds(ObjectId),
    NamedBy(ObjectId),
    LookFailed(String),
}

impl fmt::Display for Keep {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::PruneIsOff => f.write_str("pruning is off"),
            Self::OptedOut => f.write_str("its annotations forbid pruning"),
            Self::Essential => f.write_str("the cluster or Lumper itself needs it"),
            Self::OnProbation => f.write_str("the revision is on probation, and a rollback could not bring data back"),
            Self::RolledBack => {
                f.write_str("a rollback deletes no Job, and nothing that may hold data or that was there before")
            }
            Self::Holds(example) => write!(
                f,
                "deleting it would take {example} with it; annotate it {}=enabled to allow that",
                names::PRUNE
            ),
            Self::NamedBy(pod) => write!(f, "{pod} still names it"),
            Self::LookFailed(why) => write!(f, "what it holds could not be listed ({why})"),
        }
    }
}

/// Whether this is something that Lumper never deletes, by pruning or by force.
pub fn is_essential(id: &ObjectId, markers: &Value, home: &str) -> bool {
    let name = id.name();
    let (label, value) = names::OWN_PART;
    (id.is_namespace() && (name == "default" || name == home || name.starts_with("kube-")))
        || (id.is_crd()
            && ["unpackedpallets.", "shipments.", "sites."]
                .iter()
                .any(|it| name.strip_prefix(it) == Some(names::GROUP)))
        || markers["labels"][label] == value
}

pub fn disposal(stale: &Stale, terms: Terms) -> Disposal {
    if stale.markers["labels"][names::OWNER_LABEL] != names::label_value(terms.pallet) {
        return if stale.has_orphaned_label { Disposal::Reclaim } else { Disposal::Forget };
    }
    let leaving = terms.occasion == Occasion::Removal;
    // A pallet that goes and deletes nothing need not wait, and its successor may be waiting for it.
    if let Some(Successor { pallet, recorded }) =
        stale.successor.clone().filter(|it| it.recorded || terms.prune || !leaving)
    {
        // A pallet that stays lets the successor take the object by applying it.
        let now = recorded && (leaving || stale.id.is_namespace());
        return if now { Disposal::HandOver(pallet) } else { Disposal::AwaitSuccessor(pallet) };
    }
    // An annotation that cannot be read may have been meant to protect.
    let directives = Directives::read(stale.markers).ok();
    let Some(directives) = directives.filter(|it| it.prune != Switch::Disabled && it.sending != Sending::Never) else {
        return Disposal::Release(Keep::OptedOut);
    };
    let keep = |why| if leaving { Disposal::Release(why) } else { Disposal::Retain(why) };
    let outlasts_rollback = may_hold_data(stale.id) || kinds::of(stale.id.pair()).runs_once || stale.predates_failure;
    match &stale.contents {
        _ if !terms.prune => Disposal::Release(Keep::PruneIsOff),
        _ if is_essential(stale.id, stale.markers, terms.home) => Disposal::Release(Keep::Essential),
        _ if stale.terminating => Disposal::AwaitDeletion,
        _ if terms.occasion == Occasion::Probation && (may_hold_data(stale.id) || stale.may_be_needed) => {
            Disposal::Retain(Keep::OnProbation)
        }
        _ if terms.occasion == Occasion::Rollback && outlasts_rollback => Disposal::Retain(Keep::RolledBack),
        _ if directives.prune == Switch::Enabled && terms.occasion != Occasion::Rollback => Disposal::Delete,
        None => Disposal::LookInside,
        Some(Contents::Nothing) => stale.naming_pod.clone().map_or(Disposal::Delete, |pod| keep(Keep::NamedBy(pod))),
        Some(Contents::Holds(example)) => keep(Keep::Holds(example.clone())),
        Some(Contents::Unknown(why)) => keep(Keep::LookFailed(why.clone())),
    }
}
