//! The ConfigMaps, Secrets and ServiceAccount that a pod needs in order to start its containers again.

use serde_json::Value;

use crate::api::ObjectId;

/// The key of a map anywhere in a pod's spec, the key in it that holds a name, and the kind that is named.
const REFERENCES: [(&str, &str, &str); 10] = [
    ("configMap", "name", "ConfigMap"),
    ("configMapRef", "name", "ConfigMap"),
    ("configMapKeyRef", "name", "ConfigMap"),
    ("secret", "secretName", "Secret"),
    ("secret", "name", "Secret"),
    ("secretRef", "name", "Secret"),
    ("secretKeyRef", "name", "Secret"),
    ("nodePublishSecretRef", "name", "Secret"),
    ("imagePullSecrets", "name", "Secret"),
    ("spec", "serviceAccountName", "ServiceAccount"),
];

/// A pod that has ended needs nothing.
pub fn named_by(pod: &Value) -> Vec<ObjectId> {
    let has_ended = pod["status"]["phase"] == "Succeeded" || pod["status"]["phase"] == "Failed";
    let namespace = pod["metadata"]["namespace"].as_str().unwrap_or_default();
    let (mut pending, mut named) = (Vec::from_iter((!has_ended).then_some(("spec", &pod["spec"]))), Vec::new());
    while let Some((key, value)) = pending.pop() {
        for (_, field, kind) in REFERENCES.iter().filter(|(holder, ..)| *holder == key) {
            named.extend(value[field].as_str().map(|name| ObjectId::new(namespace, name, "", kind)));
        }
        pending.extend(value.as_object().into_iter().flatten().map(|(key, inner)| (key.as_str(), inner)));
        pending.extend(value.as_array().into_iter().flatten().map(|item| (key, item)));
    }
    named
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn a_pod_names_what_it_mounts_reads_pulls_with_and_runs_as() {
        let name = |name: &str| json!({"name": name});
        let container = json!({
            "envFrom": [{"configMapRef": name("a")}, {"secretRef": name("b")}],
            "env": [{"valueFrom": {"configMapKeyRef": name("c")}}, {"valueFrom": {"secretKeyRef": name("d")}}],
        });
        let sources = json!([{"configMap": name("g")}, {"secret": name("h")}]);
        let volumes =
            json!([{"configMap": name("e")}, {"secret": {"secretName": "f"}}, {"projected": {"sources": sources}}]);
        let spec = json!({"initContainers": [container], "volumes": volumes, "imagePullSecrets": [name("i")], "serviceAccountName": "j"});
        let mut pod = json!({"metadata": {"namespace": "shop"}, "spec": spec});
        let mut named = named_by(&pod);
        named.sort();
        let kinds: Vec<_> = named.iter().map(|id| format!("{}:{}", id.name(), &id.kind()[..3])).collect();
        assert_eq!(kinds.join(" "), "a:Con b:Sec c:Con d:Sec e:Con f:Sec g:Con h:Sec i:Sec j:Ser");

        pod["status"]["phase"] = "Succeeded".into();
        assert_eq!(named_by(&pod), []);
    }
}
