//! The hooks of a chart that will not run as they do under Helm.

use std::collections::BTreeSet;

use super::output::Object;
use crate::manifest::{Node, Problem};

pub(super) fn doubts<'a>(objects: &'a [Object], dropped: &'a [Object]) -> impl Iterator<Item = Problem> + 'a {
    let ordinary = BTreeSet::from_iter(objects.iter().filter(|it| it.events().is_empty()).map(Object::name));
    let too_early = objects.iter().filter_map(move |hook| {
        let has = |event: &str| hook.events().split(',').any(|it| it.trim() == event);
        let has_wave = hook.node["metadata"]["annotations"].get(crate::api::names::WAVE).is_some();
        if !has("pre-upgrade") || has("pre-install") || has_wave {
            return None;
        }
        let needed = needs(&hook.node["spec"]).into_iter().find(|name| ordinary.contains(name))?;
        let cause = format!("{} is a `pre-upgrade` hook, and at a first install would wait for {needed}", hook.name());
        let help = "turn it off in the values, or patch the annotation warehouse.edge.ncr.com/wave: \"0\" onto it";
        Some(Problem::manifest(cause).help(help))
    });
    // What else such a hook has only serves its Job.
    let never_run = dropped.iter().filter(|it| matches!(it.node["kind"].as_str(), Some("Job" | "Pod"))).map(|hook| {
        Problem::manifest(format!("not packed: {} is a `{}` hook, which Lumper never runs", hook.name(), hook.events()))
            .help("if you need its work done, do it by hand at that time")
    });
    too_early.chain(never_run)
}

/// What a pod cannot start without, each as `Kind/name`.
fn needs(node: &Node) -> Vec<String> {
    let mut found = Vec::from_iter(node.items().iter().flat_map(needs));
    for (key, value) in node.entries().iter().filter(|(_, value)| value["optional"].spelling() != Some("true")) {
        let (kind, name) = match key.as_str() {
            "serviceAccountName" => ("ServiceAccount", value),
            "configMap" | "configMapRef" | "configMapKeyRef" => ("ConfigMap", &value["name"]),
            "secretRef" | "secretKeyRef" => ("Secret", &value["name"]),
            "secret" => ("Secret", value.get("secretName").unwrap_or(&value["name"])),
            "claimName" => ("PersistentVolumeClaim", value),
            _ => {
                found.extend(needs(value));
                continue;
            }
        };
        found.extend(name.as_str().map(|name| format!("{kind}/{name}")));
    }
    found
}
