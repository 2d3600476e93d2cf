//! What the planner asks of an executor, and what it is told in return.

use std::sync::Arc;

use serde_json::Value;

use super::{
    Answer, Applied, Apply, ApplyFailure, ChildWrite, Contents, Data, Delete, Facts, Keep, Key, PalletName, Question,
    Referent, RenderFailure, Revision, Seen, Store,
};
use crate::{
    api::{Digest, GroupKind, ObjectId, PalletSpec, Reason, Shipment, ShipmentSpec, Spec, UnpackedPallet},
    health::{CelRule, Health, PodReport},
    render::Rendered,
    server::{ApiError, Metadata},
};

pub struct Batch {
    /// The user to impersonate for writes to shipped objects.
    pub writer: Option<Arc<str>>,
    pub actions: Vec<Action>,
}

/// An object, and the version of its API to ask at if that is served.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Subject {
    pub id: ObjectId,
    pub version: Box<str>,
}

impl Subject {
    pub fn new(id: &ObjectId, version: &str) -> Self {
        Self { id: id.clone(), version: version.into() }
    }
}

/// Each has the reply of the like name, except where it says otherwise.
pub enum Action {
    /// In the background, so that a dead registry holds up nothing else.
    Ask(Box<Question>),
    ReadReference(Referent),
    Render(Arc<Revision>, Lane),
    /// Keeps these artifacts in the cache.
    Pin(Vec<Digest>),

    /// Sees that the ledger follows the subject's kind.
    Watch {
        example: Subject,
        is_being_defined: bool,
    },
    /// Reads an object afresh, as a watch would show it.
    Observe(Subject),
    /// Reads an object afresh, and runs this rule on it.
    Judge(Subject, Arc<CelRule>),
    /// Reads a whole object.
    Get(Subject),
    /// Reads an object's metadata, or finds evidence that it does not exist.
    LookUp(Subject),
    LookInside(ObjectId, Arc<Metadata>),
    /// Looks for a pod that names the object. Its reply is `FoundPod`.
    FindPod(ObjectId),
    /// Reads a workload's pods.
    Diagnose(Subject),
    /// Lists the objects of all kinds that have this owner label.
    Survey(String),
    /// Lists a kind by a label selector. With `follow`, a change to it wakes the pallet until it next lists without.
    List {
        kind: GroupKind,
        version: &'static str,
        selector: String,
        follow: bool,
    },

    Apply(Box<Apply>),
    /// Creates an object that is no part of the inventory.
    Create {
        subject: Subject,
        body: Box<Value>,
        dry_run: bool,
    },
    /// Changes only the owner label. Its reply is `Changed`.
    Relabel(Subject, Arc<Metadata>, Label),
    /// Takes back what this field manager applied to a shared Namespace. Its reply is `Changed`.
    Withdraw(Subject, Arc<Metadata>, String),
    Delete(Box<Delete>),

    /// Reads an UnpackedPallet or a Shipment afresh.
    Refresh(Key),
    /// Replaces the planned object's finalizers, if they are still `before`. Its reply is `Stored`.
    SetFinalizers {
        uid: String,
        /// The generation that it must still have.
        generation: Option<i64>,
        before: Option<Vec<String>>,
        after: Vec<String>,
    },
    /// Its reply is `Stored`.
    WritePalletStatus(Box<StatusWrite<PalletSpec>>),
    /// Its reply is `Stored`.
    WriteShipmentStatus(Box<StatusWrite<ShipmentSpec>>),
    WriteChild(PalletName, Box<ChildWrite>),
    /// It has no reply.
    Event {
        uid: String,
        reason: Reason,
        message: String,
    },
}

pub enum Reply {
    Answered(Box<Question>, Answer),
    ReferenceRead(Referent, Result<Option<Arc<Data>>, ApiError>),
    Rendered(Arc<Revision>, Result<Box<Rendered>, RenderFailure>),
    Pinned(Vec<Digest>),

    Watched(GroupKind, Result<(), ApiError>),
    Observed(ObjectId, Result<Option<Box<Seen>>, ApiError>),
    Judged(ObjectId, Result<Health, ApiError>),
    Got(ObjectId, Result<Option<Value>, ApiError>),
    LookedUp(ObjectId, Result<Option<Box<Metadata>>, ApiError>),
    LookedInside(ObjectId, Result<Contents, ApiError>),
    FoundPod(ObjectId, Result<Option<ObjectId>, ApiError>),
    Diagnosed(ObjectId, Result<Vec<PodReport>, ApiError>),
    Surveyed(Result<Vec<(ObjectId, Metadata)>, ApiError>),
    /// `None` if the kind is not served.
    Listed(Result<Option<Vec<Value>>, ApiError>),

    Applied(Box<Apply>, Result<Applied, Box<ApplyFailure>>),
    Created {
        id: ObjectId,
        dry_run: bool,
        result: Result<(), ApiError>,
    },
    Changed(ObjectId, Result<(), ApiError>),
    /// With whether the object is known to be gone.
    Deleted(ObjectId, Result<bool, ApiError>),

    PalletRefreshed(PalletName, Result<Option<Box<UnpackedPallet>>, ApiError>),
    ShipmentRefreshed(PalletName, Result<Option<Box<Shipment>>, ApiError>),
    /// With the object's new resourceVersion.
    Stored(Result<u64, ApiError>),
    /// With the child as it is now, unless it is gone.
    ChildWritten(PalletName, Result<Option<Box<UnpackedPallet>>, ApiError>),
}

/// Repairs render in a lane of their own, so that no rollout holds them up.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Lane {
    Rollout,
    Repair,
}

#[derive(Clone, Debug)]
pub enum Label {
    Remove(Keep),
    /// The heir gets only what its own account could have taken, so the write is made as that.
    Give {
        heir: PalletName,
        writer: Option<Arc<str>>,
    },
}

pub struct StatusWrite<S: Spec> {
    pub uid: String,
    /// What is stored now, unless that is in doubt.
    pub before: Option<S::Status>,
    pub after: S::Status,
}

/// The spec of a kind that is planned.
pub trait Own: Spec {
    fn key(name: PalletName) -> Key;
    fn store(facts: &Facts) -> &Store<Self>;
    fn writing(status: StatusWrite<Self>) -> Action;
}

impl Own for PalletSpec {
    fn key(name: PalletName) -> Key {
        Key::Pallet(name)
    }

    fn store(facts: &Facts) -> &Store<Self> {
        &facts.pallets
    }

    fn writing(status: StatusWrite<Self>) -> Action {
        Action::WritePalletStatus(Box::new(status))
    }
}

impl Own for ShipmentSpec {
    fn key(name: PalletName) -> Key {
        Key::Shipment(name)
    }

    fn store(facts: &Facts) -> &Store<Self> {
        &facts.shipments
    }

    fn writing(status: StatusWrite<Self>) -> Action {
        Action::WriteShipmentStatus(Box::new(status))
    }
}
