//! The one place where a delete comes from. An executor can delete nothing without a [`Delete`].

use serde_json::{Value, json};

use super::{Disposal, ForcePolicy, Obstacle, Stale, Subject, Terms, Withheld, disposal, is_essential, withhold};
use crate::{
    api::{Directives, Sending, Switch, names},
    server::Metadata,
};

/// Why an object may be deleted.
pub enum Evidence<'a> {
    /// It has left its pallet.
    Stale(&'a Stale<'a>, Terms<'a>),
    /// It cannot be changed in place, and the server would accept its replacement.
    Unchangeable { obstacle: Obstacle<'a>, force: ForcePolicy, home: &'a str },
    /// It is this pallet's Job, which has failed and was rolled back, and a new attempt is to run it again.
    FailedJob { pallet: &'a str },
    /// It exists for the sake of the object with this UID, which is done with it: a Shipment's child, a pallet's pull
    /// job or reserve controller, or the pod of a StatefulSet that has been deleted or has another template.
    OwnedBy(&'a str),
}

/// It holds only for the object as it was judged.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Delete {
    subject: Subject,
    uid: String,
    resource_version: Option<String>,
    propagation: &'static str,
}

/// The delete of the object that the server has shown as `live`, if the evidence suffices.
pub fn delete(subject: Subject, live: &Metadata, evidence: Evidence) -> Result<Delete, Withheld> {
    let lacking = |suffices: bool| (!suffices).then_some(Withheld::NoEvidence);
    let withheld = match evidence {
        Evidence::Stale(stale, terms) => lacking(disposal(stale, terms) == Disposal::Delete),
        Evidence::Unchangeable { obstacle, force, home } => {
            withhold(&subject.id, obstacle, force, is_essential(&subject.id, &live.markers(), home))
        }
        Evidence::FailedJob { pallet } => {
            let is_free = |it: Directives| it.force != Switch::Disabled && it.sending == Sending::Always;
            let is_ours = live.owner_label() == Some(&names::label_value(pallet));
            lacking(is_ours && Directives::read(&live.markers()).is_ok_and(is_free))
        }
        Evidence::OwnedBy(uid) => lacking(live.owner_references.iter().any(|owner| owner.uid == uid)),
    };
    // What is owned is busy with its status, which changes nothing about whose it is.
    let resource_version = (!matches!(evidence, Evidence::OwnedBy(_))).then(|| live.resource_version.clone());
    withheld.map_or(Ok(Delete { subject, uid: live.uid.clone(), resource_version, propagation: "Background" }), Err)
}

impl Delete {
    pub fn subject(&self) -> &Subject {
        &self.subject
    }

    /// The same, but for what the object owns, which stays.
    pub fn orphaning(self) -> Self {
        Self { propagation: "Orphan", ..self }
    }

    /// The body of the request.
    pub fn options(&self) -> Value {
        let preconditions = json!({"uid": self.uid, "resourceVersion": self.resource_version});
        json!({"preconditions": preconditions, "propagationPolicy": self.propagation})
    }
}
