//! What an object's own annotations ask of Lumper.

use serde_json::Value;

use super::names;

/// An annotation that turns something on or off for one object, whatever the pallet says.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Switch {
    #[default]
    Unset,
    Enabled,
    Disabled,
}

/// When an object is sent.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Sending {
    #[default]
    Always,
    /// Created when it is missing, and never changed.
    Once,
    /// Neither created, changed nor deleted.
    Never,
}

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Directives {
    pub prune: Switch,
    pub force: Switch,
    pub substitute: Switch,
    pub sending: Sending,
    /// Fields that people add with kubectl may stay (Flux's `ssa: merge`).
    pub merge: bool,
    pub skip_health: bool,
    /// JSON pointers to fields that are sent at creation and then left to others.
    pub ignore: Vec<String>,
    pub wave: i32,
}

#[derive(Debug, thiserror::Error)]
#[error("annotation {key} is {value:?}, and must be {expected}")]
pub struct InvalidDirective {
    key: &'static str,
    value: String,
    expected: &'static str,
}

impl Directives {
    /// Reads an object's `metadata`. A value that cannot be understood is an error, since a misspelt
    /// `prune: disabled` would otherwise protect nothing.
    pub fn read(metadata: &Value) -> Result<Self, InvalidDirective> {
        let own = |key: &str| text(&metadata["annotations"][key]);
        let choice = |key: &'static str, words: &[&str], expected| match own(key) {
            Some(value) if !words.contains(&value.to_lowercase().as_str()) => {
                Err(InvalidDirective { key, value, expected })
            }
            value => Ok(value.map(|value| value.to_lowercase())),
        };
        let switch = |key, marker| {
            let word = choice(key, &["enabled", "disabled"], "`enabled` or `disabled`")?;
            Ok(match word.or_else(|| flux(metadata, marker)).as_deref() {
                Some("disabled") => Switch::Disabled,
                // Flux's `prune: enabled` is only its default, not leave to delete what a Namespace holds.
                Some("enabled") if marker != "prune" || own(key).is_some() => Switch::Enabled,
                _ => Switch::Unset,
            })
        };
        let ssa = flux(metadata, "ssa");
        let once = choice(names::APPLY, &["once"], "`once`")?.is_some() || ssa.as_deref() == Some("ifnotpresent");
        Ok(Self {
            prune: switch(names::PRUNE, "prune")?,
            force: switch(names::FORCE, "force")?,
            substitute: switch(names::SUBSTITUTE, "substitute")?,
            sending: match (hands_off(metadata), once) {
                (true, _) => Sending::Never,
                (false, true) => Sending::Once,
                (false, false) => Sending::Always,
            },
            merge: ssa.as_deref() == Some("merge"),
            skip_health: choice(names::HEALTH, &["skip"], "`skip`")?.is_some(),
            ignore: own(names::IGNORE).map(pointers).transpose()?.unwrap_or_default(),
            wave: own(names::WAVE).map(wave).transpose()?.unwrap_or_default(),
        })
    }
}

/// Whether Flux's markers in this `metadata` say that the object is to be left wholly alone.
pub fn hands_off(metadata: &Value) -> bool {
    flux(metadata, "reconcile").as_deref() == Some("disabled") || flux(metadata, "ssa").as_deref() == Some("ignore")
}

/// Flux reads its markers from labels as well as annotations.
fn flux(metadata: &Value, marker: &str) -> Option<String> {
    let key = format!("{}{marker}", names::FLUX_PREFIX);
    text(&metadata["annotations"][&key]).or_else(|| text(&metadata["labels"][&key])).map(|word| word.to_lowercase())
}

fn text(value: &Value) -> Option<String> {
    match value {
        Value::Null => None,
        Value::String(text) => Some(text.trim().to_owned()),
        other => Some(other.to_string()),
    }
}

fn wave(value: String) -> Result<i32, InvalidDirective> {
    value.parse().map_err(|_| InvalidDirective { key: names::WAVE, value, expected: "an integer" })
}

fn pointers(value: String) -> Result<Vec<String>, InvalidDirective> {
    const IDENTITY: [&str; 5] = ["/apiVersion", "/kind", "/metadata", "/metadata/name", "/metadata/namespace"];
    let list: Vec<_> = value.split(',').map(str::trim).filter(|part| !part.is_empty()).map(String::from).collect();
    if list.iter().all(|part| jsonptr::Pointer::parse(part).is_ok() && !IDENTITY.contains(&part.as_str())) {
        return Ok(list);
    }
    let expected = "comma-separated JSON pointers such as /spec/replicas, none of them to the object's name or kind";
    Err(InvalidDirective { key: names::IGNORE, value, expected })
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn read(key: &str, value: &str) -> Result<Directives, InvalidDirective> {
        Directives::read(&json!({"annotations": {key: value}}))
    }

    #[test]
    fn values_are_read_in_any_letter_case() {
        assert_eq!(read(names::PRUNE, "Disabled").unwrap().prune, Switch::Disabled);
        assert_eq!(read(names::APPLY, "ONCE").unwrap().sending, Sending::Once);
        assert_eq!(read(names::IGNORE, "/spec/minReplicas, /a").unwrap().ignore, ["/spec/minReplicas", "/a"]);
    }

    #[test]
    fn a_misspelt_value_is_an_error() {
        for (key, value) in [(names::PRUNE, "disable"), (names::WAVE, "one"), (names::IGNORE, "spec.replicas")] {
            assert!(read(key, value).unwrap_err().to_string().contains(key));
        }
    }

    #[test]
    fn flux_markers_count_as_labels_too() {
        let metadata = json!({"labels": {"kustomize.toolkit.fluxcd.io/prune": "disabled"}});
        assert_eq!(Directives::read(&metadata).unwrap().prune, Switch::Disabled);
        assert_eq!(read("kustomize.toolkit.fluxcd.io/ssa", "IfNotPresent").unwrap().sending, Sending::Once);
        assert_eq!(read("kustomize.toolkit.fluxcd.io/reconcile", "disabled").unwrap().sending, Sending::Never);
        assert_eq!(read("kustomize.toolkit.fluxcd.io/prune", "enabled").unwrap().prune, Switch::Unset);
    }
}
