//! One object on its way to the cluster, and what can come of it.

use std::sync::Arc;

use super::{ForcePolicy, Seen, Withheld};
use crate::{
    render::{Object, Redactor},
    server::{
        ApiError, Refusal,
        fields::{Manager, Novelty},
    },
};

pub struct Apply {
    pub object: Arc<Object>,
    pub manner: Manner,
    pub purpose: Purpose,
    /// The value of the owner label.
    pub owner: String,
    pub manager: String,
    pub novelty: Novelty,
    pub force: ForcePolicy,
    /// The secrets of its revision, which a refusal may quote.
    pub secrets: Arc<Redactor>,
    /// Its CRD is in the same revision, and may take a moment more to be served.
    pub is_being_defined: bool,
    /// Taken before the request: a change that comes during it must not pass as seen.
    pub(super) before: Option<Footprint>,
    /// The resourceVersion that was known then.
    pub(super) known_version: u64,
}

impl Apply {
    /// Whether the object is not known to have been ours.
    pub fn is_adopting(&self) -> bool {
        self.before.is_none() && self.purpose == Purpose::Change
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Manner {
    Write,
    /// A repair takes the rival's fields, and its name goes with the last of them, so the managers are read first.
    WriteAndNameRival,
    /// Fails as a write would.
    DryRun,
    /// Finds out whether the object differs.
    Inspect,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Purpose {
    Change,
    Repair,
    /// To send again what is probably there.
    Verify,
}

/// Changes whenever an object may have become more or less like its manifest.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) struct Footprint {
    pub uid: u64,
    pub signature: Option<u64>,
    pub others: Option<u64>,
}

pub enum Applied {
    Written { seen: Box<Seen>, how: Written, managers_before: Vec<Manager> },
    Valid,
    Inspected(Drift),
}

#[derive(Debug)]
pub enum Written {
    Applied,
    /// It is known to have been as the manifest has it.
    Unchanged,
    /// Applied, but for a claim's size, which someone else has raised to this.
    Expanded {
        size: String,
    },
    /// Deleted for the sake of these fields, and created anew.
    Recreated {
        fields: String,
    },
    /// Deleted for the sake of these fields, and not gone yet.
    Deleted {
        fields: String,
    },
}

/// How an object stands against a manifest that has been applied.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Drift {
    /// Any change to it will show in our field set.
    Intact,
    /// It has the manifest's values, but some are another manager's, so that our field set would not show a change.
    Equal,
    Differs,
}

pub struct ApplyFailure {
    pub error: ApplyError,
    /// What the error may quote of the object as it is.
    pub secrets: Redactor,
}

impl From<ApiError> for Box<ApplyFailure> {
    fn from(error: ApiError) -> Self {
        Box::new(ApplyFailure { error: error.into(), secrets: Redactor::default() })
    }
}

#[derive(Debug, thiserror::Error)]
pub enum ApplyError {
    #[error(transparent)]
    Api(#[from] ApiError),
    #[error("{fields} cannot be changed in place: {why}. The API server said: {}", refusal.message)]
    Immutable { fields: String, why: Withheld, refusal: Box<Refusal> },
    #[error("spec cannot be changed in place, since its controller ignores edits: {0}")]
    IgnoresEdits(Withheld),
    #[error("it is deleted, since {fields} cannot be changed in place, and not re-created yet: {error}")]
    Halfway { fields: String, error: ApiError },
}

impl ApplyError {
    pub fn api(&self) -> Option<&ApiError> {
        match self {
            Self::Api(error) | Self::Halfway { error, .. } => Some(error),
            Self::Immutable { .. } | Self::IgnoresEdits(_) => None,
        }
    }
}
