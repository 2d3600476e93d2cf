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

/// What becomes of an object that Helm would apply as a hook.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Hook {
    #[default]
    None,
    /// It runs before an install, and perhaps at other times too.
    Before,
    BeforeUpgrade,
    BeforeUpgradeAndAfterInstall,
    After,
    /// It runs only for a test, a deletion or a rollback. Helm also skips a hook that it does not know.
    Dropped,
}

impl Hook {
    /// How far the waves of hooks are from wave 0, which puts them beyond any that a person would write.
    const DISTANCE: i32 = 1_000_000_000;

    /// Reads the value of `helm.sh/hook`.
    pub fn parse(events: &str) -> Self {
        let has = |wanted: &str| events.split(',').any(|event| event.trim().eq_ignore_ascii_case(wanted));
        if has("pre-install") {
            Self::Before
        } else if has("pre-upgrade") {
            if has("post-install") { Self::BeforeUpgradeAndAfterInstall } else { Self::BeforeUpgrade }
        } else if has("post-install") || has("post-upgrade") {
            Self::After
        } else if has("crd-install") || events.trim().is_empty() || events.contains("${") {
            Self::None
        } else {
            Self::Dropped
        }
    }

    /// To Helm, a weight that is no integer is 0.
    fn wave(self, weight: Option<String>) -> i32 {
        let most = i64::from(Self::DISTANCE / 2);
        let weight = weight.and_then(|text| text.parse::<i64>().ok()).unwrap_or_default().clamp(-most, most) as i32;
        match self {
            Self::Before | Self::BeforeUpgrade | Self::BeforeUpgradeAndAfterInstall => weight - Self::DISTANCE,
            Self::After => weight + Self::DISTANCE,
            Self::None | Self::Dropped => 0,
        }
    }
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
    pub hook: Hook,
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
        let hook = own(names::HELM_HOOK).map(|events| Hook::parse(&events)).unwrap_or_default();
        // Earlier releases applied the hooks that are now dropped, and an upgrade of Lumper is no reason to delete one.
        let is_kept = hook == Hook::Dropped
            || own(names::HELM_RESOURCE_POLICY).is_some_and(|policy| policy.eq_ignore_ascii_case("keep"));
        Ok(Self {
            prune: match switch(names::PRUNE, "prune")? {
                Switch::Unset if is_kept => Switch::Disabled,
                prune => prune,
            },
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
            wave: own(names::WAVE).map(wave).transpose()?.unwrap_or_else(|| hook.wave(own(names::HELM_HOOK_WEIGHT))),
            hook,
        })
    }

    /// The wave that a `pre-upgrade` hook would have as a `post-install` one. Nothing if it has a wave of its own.
    pub fn wave_after_install(&self) -> Option<i32> {
        let is_for_upgrades = matches!(self.hook, Hook::BeforeUpgrade | Hook::BeforeUpgradeAndAfterInstall);
        (is_for_upgrades && self.wave <= -Hook::DISTANCE / 2).then(|| self.wave + 2 * Hook::DISTANCE)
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
    fn a_hook_s_wave_follows_its_event_and_then_its_weight() {
        let wave = |events: &str, weight: &str| {
            let annotations = json!({names::HELM_HOOK: events, names::HELM_HOOK_WEIGHT: weight});
            Directives::read(&json!({"annotations": annotations})).unwrap().wave
        };
        let waves = [
            wave("pre-install", "-99999999999"),
            wave("post-install, Pre-Upgrade", "-5"),
            wave("pre-delete,pre-install", "heavy"),
            wave("pre-install", "99999999999"),
            -100_000,
            wave("crd-install", "7"),
            100_000,
            wave("post-upgrade,test", "-5"),
            wave("post-install", "10"),
        ];
        assert!(waves.is_sorted_by(|a, b| a < b), "{waves:?}");
    }

    #[test]
    fn only_a_pre_upgrade_hook_with_no_wave_of_its_own_can_follow_an_install() {
        let late = |events: &str, key: &str| {
            Directives::read(&json!({"annotations": {names::HELM_HOOK: events, key: "-3"}}))
                .unwrap()
                .wave_after_install()
        };
        let after = read(names::HELM_HOOK, "post-install").unwrap().wave;
        assert_eq!(late("pre-upgrade", names::HELM_HOOK_WEIGHT), Some(after - 3));
        assert_eq!(late("pre-upgrade", names::WAVE), None);
        assert_eq!(late("pre-install,pre-upgrade", names::HELM_HOOK_WEIGHT), None);
    }

    #[test]
    fn what_helm_would_not_delete_is_not_pruned() {
        assert_eq!(read(names::HELM_RESOURCE_POLICY, " Keep").unwrap().prune, Switch::Disabled);
        assert_eq!(read(names::HELM_HOOK, "post-delete").unwrap().prune, Switch::Disabled);
        assert_eq!(read(names::HELM_RESOURCE_POLICY, "delete").unwrap().prune, Switch::Unset);
        assert_eq!(read(names::HELM_HOOK, "pre-install").unwrap().prune, Switch::Unset);
    }

    #[test]
    fn lumper_s_own_annotations_win_over_helm_s() {
        let annotations = json!({
            names::HELM_RESOURCE_POLICY: "keep", names::PRUNE: "enabled", names::HELM_HOOK: "pre-install", names::WAVE: "0",
        });
        let directives = Directives::read(&json!({"annotations": annotations})).unwrap();
        assert_eq!((directives.prune, directives.wave), (Switch::Enabled, 0));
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
