use serde_json::{Value, json};

use super::{
    plan::{self, Fault, Need, Write},
    template::{Replica, Template},
};

fn template(resource: Value) -> Result<Template, String> {
    let distribution = json!({"metadata": {"name": "d", "uid": "u"}, "spec": {"resource": resource, "targets": {}}});
    Template::of(&serde_json::from_value(distribution).unwrap())
}

fn resource(kind: &str, fields: Value) -> Value {
    let mut resource = json!({"apiVersion": "v1", "kind": kind, "metadata": {"name": "a"}});
    resource.as_object_mut().unwrap().extend(fields.as_object().unwrap().clone());
    resource
}

#[test]
fn targets_are_all_that_is_chosen_less_the_excluded() {
    let team = [("team".to_owned(), "x".to_owned())];
    let live = [("a", &team[..]), ("b", &[]), ("kube-public", &[]), ("kube-system", &[])];
    let list = |name: &str| json!({"list": [{"name": name}]});
    for (targets, expected) in [
        (json!({}), ""),
        (json!({"namespaceLabelSelector": {}}), ""),
        (json!({"allNamespaces": true}), "a b"),
        (json!({"allNamespaces": true, "includedNamespaces": list("kube-system")}), "a b kube-system"),
        (json!({"includedNamespaces": list("c"), "namespaceLabelSelector": {"matchLabels": {"team": "x"}}}), "a c?"),
        (json!({"allNamespaces": true, "includedNamespaces": list("a"), "excludedNamespaces": list("a")}), "b"),
    ] {
        let parsed = serde_json::from_value(targets.clone()).unwrap();
        let chosen = plan::targets(&parsed, live.into_iter()).unwrap();
        let chosen: Vec<_> =
            chosen.iter().map(|(name, exists)| format!("{name}{}", if *exists { "" } else { "?" })).collect();
        assert_eq!(chosen.join(" "), expected, "{targets}");
    }
}

#[test]
fn only_our_own_copy_is_ever_written() {
    let template = template(resource("ConfigMap", json!({"data": {"k": "v"}}))).unwrap();
    let changed = |pointer: &str, value: Value| {
        let mut object = json!(template.object);
        *object.pointer_mut(pointer).unwrap() = value;
        Replica::of(&serde_json::from_value(object).unwrap())
    };
    let need = |target, live: &Replica| plan::need(target, Some(live), &template.wanted);
    let edited = changed("/data/k", json!("edited"));
    assert_eq!(need(Some(true), &changed("/metadata/labels", json!({"mine": "1"}))), Need::Nothing);
    assert_eq!(need(Some(true), &edited), Need::Write(Write::Update));
    assert_eq!(need(Some(true), &changed("/metadata/annotations", json!({}))), Need::Write(Write::Update));
    assert!(matches!(need(None, &edited), Need::Write(Write::Delete { .. })));
    for foreign in
        [changed("/metadata/ownerReferences", json!([])), changed("/metadata/ownerReferences/0/uid", json!("x"))]
    {
        assert!(matches!(need(Some(true), &foreign), Need::Cannot(failure) if failure.0 == Fault::ConflictOccurred));
        assert_eq!(need(None, &foreign), Need::Nothing);
    }
}

#[test]
fn a_secret_is_compared_as_the_server_would_store_it() {
    let given = json!({"data": {"a": "b25l\n", "b": "b2xk"}, "stringData": {"b": "two"}});
    let stored = json!({"type": "Opaque", "data": {"a": "b25l", "b": "dHdv"}});
    assert_eq!(template(resource("Secret", given)).unwrap().object.data, stored);
}

#[test]
fn an_invalid_resource_is_refused_by_field_and_not_by_value() {
    for (kind, fields, expected) in [
        ("ServiceAccount", json!({}), "spec.resource must be a v1 Secret or ConfigMap"),
        ("Secret", json!({"data": {"pin": "hunter2!"}}), "spec.resource.data.pin is not base64"),
        ("Secret", json!({"stringData": {"pin": 1234}}), "spec.resource.stringData.pin must be a string; quote it"),
        ("ConfigMap", json!({"stringData": {}}), "spec.resource.stringData is not a field of a ConfigMap"),
        ("ConfigMap", json!({"data": ["a"]}), "spec.resource.data must be a map"),
    ] {
        assert_eq!(template(resource(kind, fields)).err().as_deref(), Some(expected));
    }
    assert!(template(resource("Secret", json!({"metadata": {"name": "a,type=b"}}))).is_err());
}
