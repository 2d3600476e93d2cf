//! Whether an object that cannot be changed in place may be deleted and created anew.
//!
//! The server words immutability differently for nearly every kind, so for built-in kinds its text decides nothing:
//! the evidence is which of three dry runs it refuses.

use std::fmt;

use crate::{
    api::{ObjectId, Switch, names},
    kinds::{self, Data, Row},
};

/// The API server's answer to a write that it would not make.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Refusal {
    pub code: u16,
    pub reason: String,
    pub message: String,
    /// The object that the answer is about, when it names one.
    pub name: String,
    /// The fields at fault, each with what is wrong.
    pub causes: Vec<(String, String)>,
}

impl Refusal {
    pub fn fields(&self) -> impl Iterator<Item = &str> {
        self.causes.iter().map(|(field, _)| field.as_str()).filter(|field| !field.is_empty() && *field != "<nil>")
    }

    /// The webhook that denied the request, or that could not be asked.
    pub fn webhook(&self) -> Option<&str> {
        let message = self.message.strip_prefix("Internal error occurred: ").unwrap_or(&self.message);
        let rest = message.strip_prefix("admission webhook \"").or(message.strip_prefix("failed calling webhook \""))?;
        rest.split('"').next()
    }

    fn is_by_webhook(&self) -> bool {
        self.message.starts_with("admission webhook \"")
    }

    /// Every cause must say so: with `cannot shrink` beside it, a re-creation would get round that rule too.
    fn says_immutable(&self, kind: &Row) -> bool {
        // Only as a word of the sentence: a webhook's name, a field's name or a quoted value may have it too.
        let says = |text: &str| {
            let prose = text.replace("\\\\", "").replace("\\\"", "").to_lowercase();
            let mut words = prose.split('"').step_by(2).flat_map(str::split_whitespace);
            words.any(|word| word.trim_matches(['.', ',', ';', ':', '!', '(', ')']) == "immutable")
                || kind.immutable_wording.is_some_and(|wording| text.contains(wording))
        };
        if self.causes.is_empty() { says(&self.message) } else { self.causes.iter().all(|(_, why)| says(why)) }
    }

    /// The first piece of evidence. A policy's denial names no field; RBAC, quota and timeouts have other codes.
    pub fn blames_a_field(&self, kind: &Row) -> bool {
        (self.code == 422 && self.fields().next().is_some()) || (self.is_by_webhook() && self.says_immutable(kind))
    }

    /// Whether the same manifest would be refused again. The server answers a schema error with 500.
    pub fn is_about_the_manifest(&self) -> bool {
        matches!(self.code, 400 | 413 | 422)
            || (self.code == 500 && self.message.contains("failed to create typed patch"))
    }

    /// The only fault is a port or address that some Service holds now.
    pub fn is_only_allocation(&self) -> bool {
        !self.causes.is_empty() && self.causes.iter().all(|(_, why)| why.contains("already allocated"))
    }
}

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
            Self::NoEvidence => f.write_str("nothing shows that it may be deleted"),
            Self::Essential => f.write_str("the cluster or Lumper itself needs this object, so force does not apply"),
            Self::OptedOut => write!(f, "it can only be re-created, which {force}: disabled forbids"),
            Self::ForceIsOff => f.write_str("set spec.force to true to have it deleted and re-created"),
            Self::NeedsAnnotation => {
                write!(f, "re-creating it may lose data; to force that, annotate it {force}: enabled in the pallet")
            }
            Self::WouldTake(claim) => {
                write!(
                    f,
                    "re-creating it would delete {claim}; to force that, annotate it {force}: enabled in the pallet"
                )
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
        _ if !policy.changing => Some(Withheld::Repairing),
        (Switch::Disabled, _) => Some(Withheld::OptedOut),
        (Switch::Enabled, _) => None,
        (Switch::Unset, _) if kind.data == Data::Stored => Some(Withheld::NeedsAnnotation),
        (Switch::Unset, Obstacle::Refused(refusal)) if unclear(refusal) => Some(Withheld::NeedsAnnotation),
        (Switch::Unset, Obstacle::Refused(_)) => (!policy.force).then_some(Withheld::ForceIsOff),
        (Switch::Unset, Obstacle::IgnoresEdits) => None,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn disk() -> &'static Row {
        kinds::of(("example.com", "Disk"))
    }

    fn invalid(causes: &[(&str, &str)]) -> Refusal {
        let causes = causes.iter().map(|(field, why)| (field.to_string(), why.to_string())).collect();
        Refusal { code: 422, causes, ..Refusal::default() }
    }

    fn denied(why: &str) -> Refusal {
        Refusal {
            code: 400,
            message: format!("admission webhook \"guard\" denied the request: {why}"),
            ..<_>::default()
        }
    }

    #[test]
    fn only_a_named_field_or_a_webhooks_own_word_is_evidence() {
        assert!(invalid(&[("spec.selector", "may not change")]).blames_a_field(disk()));
        assert!(denied("spec.zone is immutable").blames_a_field(disk()));
        assert!(
            !invalid(&[("", "ValidatingAdmissionPolicy denied request: immutable on Fridays")]).blames_a_field(disk())
        );
        assert!(!denied("change freeze").blames_a_field(disk()));
        assert!(!Refusal { code: 403, ..invalid(&[("spec", "exceeded quota")]) }.blames_a_field(disk()));
    }

    #[test]
    fn a_name_or_a_value_that_has_the_word_does_not_say_immutable() {
        let named = r#"admission webhook "immutable.example.com" denied the request: change freeze"#;
        assert!(!Refusal { message: named.into(), ..denied("") }.says_immutable(disk()));
        for why in [r#"Invalid value: "a \" immutable b": cannot shrink"#, "spec.immutable may not be unset"] {
            assert!(!invalid(&[("spec.size", why)]).says_immutable(disk()), "{why}");
        }
        for why in [r#"Invalid value: "a\\": Value is immutable."#, "Immutable: zone", "(immutable)"] {
            assert!(invalid(&[("spec.zone", why)]).says_immutable(disk()), "{why}");
        }
    }

    #[test]
    fn data_needs_more_than_the_pallets_force() {
        let force = ForcePolicy { force: true, annotation: Switch::Unset, changing: true };
        let immutable = invalid(&[("spec.zone", "zone is immutable")]);
        let both = invalid(&[("spec.zone", "zone is immutable"), ("spec.size", "cannot shrink")]);
        let cases = [
            ("a_b_apps_Deployment", &both, force, None),
            ("a_b_apps_Deployment", &immutable, ForcePolicy { force: false, ..force }, Some(Withheld::ForceIsOff)),
            ("a_b_apps_Deployment", &immutable, ForcePolicy { changing: false, ..force }, Some(Withheld::Repairing)),
            (
                "a_b_apps_Deployment",
                &immutable,
                ForcePolicy { annotation: Switch::Disabled, ..force },
                Some(Withheld::OptedOut),
            ),
            ("a_b__PersistentVolumeClaim", &immutable, force, Some(Withheld::NeedsAnnotation)),
            ("a_b__PersistentVolumeClaim", &immutable, ForcePolicy { annotation: Switch::Enabled, ..force }, None),
            ("a_b_example.com_Disk", &immutable, force, None),
            ("a_b_example.com_Disk", &both, force, Some(Withheld::NeedsAnnotation)),
        ];
        for (id, refusal, policy, expected) in cases {
            assert_eq!(
                withhold(&id.parse().unwrap(), Obstacle::Refused(refusal), policy, false),
                expected,
                "{id} {policy:?}"
            );
        }
    }

    #[test]
    fn what_ignores_edits_needs_no_force_and_can_still_be_protected() {
        let id = "a_b_apps.kruise.io_ImageListPullJob".parse().unwrap();
        for (annotation, essential, expected) in [
            (Switch::Unset, false, None),
            (Switch::Disabled, false, Some(Withheld::OptedOut)),
            (Switch::Enabled, true, Some(Withheld::Essential)),
        ] {
            let policy = ForcePolicy { force: false, annotation, changing: true };
            assert_eq!(withhold(&id, Obstacle::IgnoresEdits, policy, essential), expected);
        }
    }
}
