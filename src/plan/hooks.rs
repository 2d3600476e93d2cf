//! Where Helm's `pre-upgrade` hooks go at a first install.
//!
//! Helm would not run them then, so they may count on what the release before has left. Sent first, they would wait for
//! objects that are waiting for them.

use std::collections::{HashMap, HashSet};

use serde_json::Value;

use super::{Step, Wanted};
use crate::{
    api::{Hook, ObjectId},
    kinds::Stage,
    render::Object,
};

/// The order of a first install, if it is not that of `wanted`. The hooks move all together, since each may build on
/// those of lower weights.
pub fn install_order(objects: &[Object], wanted: &[Wanted]) -> Option<Vec<Wanted>> {
    let hooks = Vec::from_iter(objects.iter().filter_map(|it| Some((it, it.directives.wave_after_install()?))));
    if hooks.is_empty() {
        return None;
    }
    let ordinary: HashSet<_> = objects.iter().filter(|it| it.directives.wave >= 0).map(|it| &it.id).collect();
    let has_to_wait = |hook: &Object| {
        let namespace = hook.id.namespace().unwrap_or_default();
        let is_ordinary = |(kind, name)| ordinary.contains(&ObjectId::new(namespace, name, "", kind));
        hook.directives.hook == Hook::BeforeUpgradeAndAfterInstall
            || hook.pod_specs().iter().any(|pod| needs(pod).into_iter().any(is_ordinary))
    };
    if !hooks.iter().any(|(hook, _)| has_to_wait(hook)) {
        return None;
    }
    let waves: HashMap<_, _> = hooks.into_iter().map(|(hook, wave)| (&hook.id, wave)).collect();
    let moved = wanted.iter().map(|it| match waves.get(&it.id).filter(|_| it.step.stage != Stage::Foundations) {
        Some(&wave) => Wanted { step: Step { wave, ..it.step }, ..it.clone() },
        None => it.clone(),
    });
    let mut order = Vec::from_iter(moved);
    order.sort_by_key(|wanted| wanted.step);
    Some(order)
}

/// The kinds and names of what a pod cannot start without.
fn needs(part: &Value) -> Vec<(&'static str, &str)> {
    let mut found = Vec::from_iter(part.as_array().into_iter().flatten().flat_map(needs));
    for (key, value) in part.as_object().into_iter().flatten().filter(|(_, value)| value["optional"] != true) {
        let (kind, name) = match key.as_str() {
            "serviceAccountName" | "serviceAccount" => ("ServiceAccount", value),
            "configMap" | "configMapRef" | "configMapKeyRef" => ("ConfigMap", &value["name"]),
            "secret" | "secretRef" | "secretKeyRef" => ("Secret", value.get("secretName").unwrap_or(&value["name"])),
            "claimName" => ("PersistentVolumeClaim", value),
            "imagePullSecrets" => {
                let names = value.as_array().into_iter().flatten().filter_map(|secret| secret["name"].as_str());
                found.extend(names.map(|name| ("Secret", name)));
                continue;
            }
            _ => {
                found.extend(needs(value));
                continue;
            }
        };
        found.extend(name.as_str().map(|name| (kind, name)));
    }
    found
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn a_pod_needs_its_account_and_what_it_mounts_or_reads_unless_that_is_optional() {
        let pod = json!({
            "containers": [{
                "env": [{"valueFrom": {"secretKeyRef": {"name": "a"}}}],
                "envFrom": [{"configMapRef": {"name": "b"}}, {"secretRef": {"name": "spare", "optional": true}}],
            }],
            "imagePullSecrets": [{"name": "c"}, {"name": "d"}],
            "serviceAccountName": "e",
            "volumes": [{"secret": {"secretName": "f"}}, {"persistentVolumeClaim": {"claimName": "g"}}],
        });
        let found = Vec::from_iter(needs(&pod).iter().map(|(kind, name)| format!("{kind}/{name}")));
        let wanted = "Secret/a ConfigMap/b Secret/c Secret/d ServiceAccount/e Secret/f PersistentVolumeClaim/g";
        assert_eq!(found.join(" "), wanted);
    }
}
