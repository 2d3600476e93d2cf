//! The ResourceDistribution controller.

use futures::{StreamExt, stream};
use lumper::kruise::definitions;
use serde_json::{Value, json};

use crate::support::{
    eventually,
    kruise::{KINDS, Rest, Serving, USER, collection, kruise, with_definitions, writes},
    unique,
};

fn distribution(name: &str, kind: &str, mut resource: Value, targets: Value) -> Value {
    (resource["apiVersion"], resource["kind"], resource["metadata"]["name"]) = ("v1".into(), kind.into(), name.into());
    let spec = json!({"resource": resource, "targets": targets});
    json!({"apiVersion": "apps.kruise.io/v1alpha1", "kind": "ResourceDistribution", "metadata": {"name": name}, "spec": spec})
}

fn listed(namespaces: &[&str]) -> Value {
    json!({"includedNamespaces": {"list": namespaces.iter().map(|name| json!({"name": name})).collect::<Value>()}})
}

fn config_map(namespace: &str, name: &str) -> String {
    format!("/api/v1/namespaces/{namespace}/configmaps/{name}")
}

/// Waits until a condition is True, and returns it.
async fn fault(rest: &Rest, path: &str, kind: &str) -> Value {
    eventually(kind, async || {
        let status = rest.get(path).await?["status"].take();
        let mut conditions = status["conditions"].as_array().into_iter().flatten();
        conditions.find(|it| it["type"] == kind && it["status"] == "True").cloned().ok_or(status.to_string())
    })
    .await
}

#[tokio::test]
async fn copies_follow_the_namespaces_that_a_selector_chooses() {
    let (rest, name) = (Rest::of(kruise()).await, unique("team"));
    let team = json!({"team": name});
    let (first, excluded) =
        (rest.namespace(&unique("a"), team.clone()).await, rest.namespace(&unique("b"), team.clone()).await);
    let targets =
        json!({"namespaceLabelSelector": {"matchLabels": team}, "excludedNamespaces": {"list": [{"name": excluded}]}});
    let path = rest.create(&distribution(&name, "ConfigMap", json!({"data": {"k": "v"}}), targets)).await;
    rest.until(&path, "/status/succeeded", 1).await;

    let second = rest.namespace(&unique("c"), team).await;
    rest.until(&config_map(&second, &name), "/data/k", "v").await;
    rest.patch(&format!("/api/v1/namespaces/{first}"), json!({"metadata": {"labels": {"team": null}}})).await;
    rest.until_gone(&config_map(&first, &name)).await;
    rest.until(&path, "/status/desired", 1).await;
    assert_eq!(writes(kruise(), "configmaps", &first), ["create 201", "delete 200"]);
    assert!(writes(kruise(), "configmaps", &excluded).is_empty());
}

#[tokio::test]
async fn an_edit_is_undone_and_the_labels_of_others_stay() {
    let (rest, name) = (Rest::of(kruise()).await, unique("edit"));
    let namespace = rest.new_namespace().await;
    let resource = json!({"metadata": {"labels": {"old": "1"}}, "data": {"k": "v"}});
    let path = rest.create(&distribution(&name, "ConfigMap", resource, listed(&[&namespace]))).await;
    let copy = config_map(&namespace, &name);
    rest.until(&copy, "/data/k", "v").await;

    rest.patch(&copy, json!({"metadata": {"labels": {"theirs": "1"}}, "data": {"k": "edited", "extra": "1"}})).await;
    rest.until(&copy, "/data", json!({"k": "v"})).await;
    rest.patch(&path, json!({"spec": {"resource": {"metadata": {"labels": {"old": null, "new": "1"}}}}})).await;
    rest.until(&copy, "/metadata/labels", json!({"new": "1", "theirs": "1"})).await;
    rest.delete(&copy).await;
    rest.until(&copy, "/data/k", "v").await;
}

#[tokio::test]
async fn a_foreign_object_is_never_touched_and_its_going_ends_the_conflict() {
    let (rest, name) = (Rest::of(kruise()).await, unique("clash"));
    let (taken, missing) = (rest.new_namespace().await, unique("later"));
    let metadata = json!({"name": name, "namespace": taken});
    let foreign = rest.create(&json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": metadata})).await;
    let path =
        rest.create(&distribution(&name, "ConfigMap", json!({"data": {"k": "v"}}), listed(&[&taken, &missing]))).await;
    assert_eq!(fault(&rest, &path, "ConflictOccurred").await["failedNamespace"], json!([taken]));
    assert_eq!(fault(&rest, &path, "NamespaceNotExists").await["failedNamespace"], json!([missing]));
    assert!(writes(kruise(), "configmaps", &taken).is_empty());

    rest.delete(&foreign).await;
    rest.namespace(&missing, json!({})).await;
    let status = &rest.until(&path, "/status/succeeded", 2).await["status"];
    assert!(!status.to_string().contains("True") && status["failed"].is_null(), "{status}");
}

#[tokio::test]
async fn a_refused_copy_is_reported_without_its_value_and_tried_again() {
    let (rest, name) = (Rest::of(kruise()).await, unique("refused"));
    let namespace = rest.new_namespace().await;
    let policy = |allowed: bool| {
        let rule =
            json!({"apiGroups": [""], "apiVersions": ["v1"], "operations": ["CREATE"], "resources": ["secrets"]});
        let check = format!("{allowed} || !object.metadata.name.startsWith('{name}')");
        json!({
            "apiVersion": "admissionregistration.k8s.io/v1", "kind": "ValidatingAdmissionPolicy", "metadata": {"name": name},
            "spec": {
                "matchConstraints": {"resourceRules": [rule]},
                "validations": [{"expression": check, "message": "the pin hunter2 is too weak"}],
            },
        })
    };
    kruise().apply(policy(false));
    kruise().apply(json!({
        "apiVersion": "admissionregistration.k8s.io/v1", "kind": "ValidatingAdmissionPolicyBinding",
        "metadata": {"name": name}, "spec": {"policyName": name, "validationActions": ["Deny"]},
    }));
    let probe = json!({"apiVersion": "v1", "kind": "Secret", "metadata": {"name": name, "namespace": namespace}});
    eventually("the policy to hold", async || {
        rest.send("POST", &format!("{}?dryRun=All", collection(&probe)), &probe).await.err().ok_or("allowed".into())
    })
    .await;

    let secret = json!({"stringData": {"pin": "hunter2"}});
    let path = rest.create(&distribution(&name, "Secret", secret, listed(&[&namespace]))).await;
    let reason = fault(&rest, &path, "CreateResourceFailed").await["reason"].to_string();
    assert!(reason.contains("is too weak") && !reason.contains("hunter2"), "{reason}");
    kruise().apply(policy(true));
    rest.until(&path, "/status/succeeded", 1).await;
}

#[tokio::test]
async fn an_invalid_spec_is_refused_or_else_touches_no_copy() {
    let (rest, name) = (Rest::of(kruise()).await, unique("invalid"));
    let namespace = rest.new_namespace().await;
    let account = distribution(&name, "ServiceAccount", json!({}), json!({}));
    let refusal = rest.send("POST", &collection(&account), &account).await.unwrap_err();
    assert!(refusal.contains("only a v1 Secret or ConfigMap"), "{refusal}");

    let path = rest.create(&distribution(&name, "ConfigMap", json!({"data": {"k": "v"}}), listed(&[&namespace]))).await;
    rest.until(&path, "/status/succeeded", 1).await;
    let renamed = json!({"spec": {"resource": {"metadata": {"name": "other"}}}});
    assert!(rest.send("PATCH", &path, &renamed).await.unwrap_err().contains("immutable"));

    let selector = json!({"matchExpressions": [{"key": "a", "operator": "In"}]});
    rest.patch(&path, json!({"spec": {"targets": {"includedNamespaces": null, "namespaceLabelSelector": selector}}}))
        .await;
    let reason = &fault(&rest, &path, "CreateResourceFailed").await["reason"];
    assert_eq!(reason, "spec.targets.namespaceLabelSelector: `a In` needs at least one value");
    assert_eq!(writes(kruise(), "configmaps", &namespace), ["create 201"]);
}

#[tokio::test]
async fn a_secret_reaches_a_thousand_namespaces_with_one_write_each_and_then_silence() {
    let cluster = with_definitions(false, &definitions(&KINDS));
    let rest = Rest::of(&cluster).await;
    let create = async |number| drop(rest.namespace(&format!("shop-{number}"), json!({})).await);
    stream::iter(0..1000).for_each_concurrent(8, create).await;
    let serving = Serving::start(&cluster);
    let excluded = json!({"list": [{"name": "default"}, {"name": "kube-node-lease"}]});
    let targets = json!({"allNamespaces": true, "excludedNamespaces": excluded});
    let path = rest.create(&distribution("token", "Secret", json!({"stringData": {"k": "v"}}), targets)).await;
    rest.until(&path, "/status/succeeded", 1000).await;

    let tally = |from: usize, skip: &[&str]| {
        let mut tally = std::collections::BTreeMap::new();
        for it in cluster.requests(USER).unwrap()[from..].iter().filter(|it| !skip.contains(&it.verb.as_str())) {
            *tally.entry(format!("{} {} {}", it.verb, it.resource, it.code)).or_insert(0) += 1;
        }
        json!(tally)
    };
    let expect = async |from, skip: &[&str], expected: Value| {
        let equal = async || Some(tally(from, skip)).filter(|it| *it == expected).ok_or(tally(from, skip).to_string());
        eventually("the audit log", equal).await;
        cluster.requests(USER).unwrap().len()
    };
    let filled = json!({"create secrets 201": 1000, "patch resourcedistributions 200": 1});
    let seen = expect(0, &["list", "watch"], filled).await;

    // Events are handled in order, so by the time a deleted copy is back, all that came before has had its effect.
    let repair = async |namespace: &str| {
        let copy = format!("/api/v1/namespaces/{namespace}/secrets/token");
        rest.delete(&copy).await;
        rest.until(&copy, "/data/k", "dg==").await;
    };
    rest.patch("/api/v1/namespaces/shop-1/secrets/token", json!({"metadata": {"labels": {"theirs": "1"}}})).await;
    repair("shop-2").await;
    let seen = expect(seen, &[], json!({"create secrets 201": 1})).await;

    drop(serving);
    let _restarted = Serving::start(&cluster);
    repair("shop-3").await;
    expect(seen, &["list", "watch"], json!({"create secrets 201": 1})).await;
}
