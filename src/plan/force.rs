//! Whether an object that cannot be changed in place may be deleted and created anew.
//!
//! The server words immutability differently for nearly every kind, so for built-in kinds its text decides nothing:
//! the evidence is which of three dry runs it refuses.

use std::fmt;

use crate::{
    api::{ObjectId, Switch, names},
    kinds::{self, Data, Recreation},
    server::Refusal,
};

/// Why an object cannot be changed in place.
#[derive(Clone, Copy, Debug)]
pub enum Obstacle<'a> {
    Refused(&'a Refusal),
    /// The server would accept the edit, and the object's controller would ignore it.
    IgnoresEdits,
}

/// What the pallet and the object allow.
#[derive(Clone, Copy, Debug)]
pub struct ForcePolicy {
    pub force: bool,
    pub annotation: Switch,
    /// The manifest is new, as opposed to being sent again to undo drift.
    pub changing: bool,
}

/// Why an object is not deleted, though its replacement may be valid.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Withheld {
    Repairing,
    /// The same, for an object that may hold data.
    RepairingData,
    Essential,
    OptedOut,
    ForceIsOff,
    NeedsAnnotation,
    WouldTake(ObjectId),
    NoEvidence,
}

impl fmt::Display for Withheld {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let force = names::FORCE;
        match self {
            Self::Repairing => {
                f.write_str("force never applies to drift repair; delete the object to have it re-created")
            }
            Self::RepairingData => {
                write!(f, "state the value that it has now in the manifest, or annotate the field {}", names::IGNORE)
            }
            Self::NoEvidence => f.write_str("nothing shows that it may be deleted"),
            Self::Essential => f.write_str("the cluster or Lumper itself needs this object, so force does not apply"),
            Self::OptedOut => write!(f, "it can only be re-created, which {force}: disabled forbids"),
            Self::ForceIsOff => f.write_str("set spec.force to true to have it deleted and re-created"),
            Self::NeedsAnnotation => {
                write!(
                    f,
                    "state the value that it has now. Re-creating it may lose data, and only {force}: enabled allows that"
                )
            }
            Self::WouldTake(claim) => {
                let help = "state the value that it has now";
                write!(f, "{help}. Re-creating it would delete {claim}, and only {force}: enabled allows that")
            }
        }
    }
}

/// The last piece of evidence: that someone has allowed this kind of loss.
pub fn withhold(id: &ObjectId, obstacle: Obstacle, policy: ForcePolicy, essential: bool) -> Option<Withheld> {
    let kind = kinds::of(id.pair());
    // An operator or a webhook may refuse a change for a reason that a re-creation would get round.
    let unclear = |refusal: &Refusal| (kind.is_custom || refusal.is_by_webhook()) && !refusal.says_immutable(kind);
    match (policy.annotation, obstacle) {
        _ if essential => Some(Withheld::Essential),
        // A StatefulSet can take its claims with it.
        _ if !policy.changing && (kind.data != Data::None || kind.recreation == Recreation::LeavingPods) => {
            Some(Withheld::RepairingData)
        }
        _ if !policy.changing => Some(Withheld::Repairing),
        (Switch::Disabled, _) => Some(Withheld::OptedOut),
        (Switch::Enabled, _) => None,
        (Switch::Unset, _) if kind.data == Data::Stored => Some(Withheld::NeedsAnnotation),
        (Switch::Unset, Obstacle::Refused(refusal)) if unclear(refusal) => Some(Withheld::NeedsAnnotation),
        (Switch::Unset, Obstacle::Refused(_)) => (!policy.force).then_some(Withheld::ForceIsOff),
        (Switch::Unset, Obstacle::IgnoresEdits) => None,
    }
}
