//! What a refusal says about its cause.

use crate::kinds::Row;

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

    pub fn is_by_webhook(&self) -> bool {
        self.message.starts_with("admission webhook \"")
    }

    /// Every cause must say so: with `cannot shrink` beside it, a re-creation would get round that rule too.
    pub fn says_immutable(&self, kind: &Row) -> bool {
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

#[cfg(test)]
mod tests {
    use super::*;
    use crate::kinds;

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
}
