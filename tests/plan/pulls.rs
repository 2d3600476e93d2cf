use lumper::{
    api::{ObjectId, names},
    plan::pulls::{Login, Pull, distributes, labels_after},
};
use serde_json::{Value, json};

fn pulls(pods: Vec<Value>) -> Vec<Pull> {
    let id = ObjectId::new("shop", "web", "apps", "Deployment");
    lumper::plan::pulls::pulls("till", "seed", pods.into_iter().map(|pod| (&id, pod)))
}

#[test]
fn images_share_a_job_if_they_share_a_login() {
    let pulls = pulls(vec![
        json!({"containers": [{"image": "a"}, {"image": "local", "imagePullPolicy": "Never"}]}),
        json!({"containers": [{"image": "a"}], "initContainers": [{"image": "b"}], "serviceAccountName": "default"}),
        json!({"containers": [{"image": "c"}], "serviceAccountName": "x", "imagePullSecrets": [{"name": "login"}]}),
        json!({"containers": [{"image": "local", "imagePullPolicy": "Never"}], "serviceAccountName": "y"}),
    ]);
    let seen: Vec<_> = pulls.iter().map(|pull| (pull.login.clone(), pull.images.join(" "))).collect();
    assert_eq!(
        seen,
        [(Login::Secrets(vec!["login".into()]), "c".into()), (Login::Account("default".into()), "a b".into())]
    );
    assert_ne!(pulls[0].name, pulls[1].name);
}

#[test]
fn images_go_only_where_their_pods_may_run() {
    let (gpu, many) =
        (json!({"key": "gpu", "operator": "Exists"}), json!({"key": "cores", "operator": "Gt", "values": ["4"]}));
    let terms = json!({"nodeSelectorTerms": [{"matchExpressions": [gpu]}, {"matchExpressions": [many]}]});
    let affinity = json!({"nodeAffinity": {"requiredDuringSchedulingIgnoredDuringExecution": terms}});
    let arm = json!({"arch": "arm64"});
    for (mut pod, expected) in [
        (json!({"nodeSelector": {}}), json!([null])),
        (json!({"nodeName": "a", "nodeSelector": arm}), json!([{"names": ["a"]}])),
        (
            json!({"nodeSelector": arm, "affinity": affinity}),
            json!([{"matchLabels": arm, "matchExpressions": [gpu]}, {"matchLabels": arm}]),
        ),
    ] {
        pod["containers"] = json!([{"image": "a"}]);
        let mut nodes: Vec<_> = pulls(vec![pod]).into_iter().map(|pull| pull.nodes).collect();
        nodes.sort_by_key(Value::to_string);
        assert_eq!(json!(nodes), expected);
    }
}

#[test]
fn a_pattern_is_no_image() {
    let jobs = |image: &str| pulls(vec![json!({"containers": [{"image": image}]})]).len();
    for pattern in ["", "!*:latest", "?*", "a.test/*", "a.test/", "a | b", "{{ image }}", "$(IMAGE)", "[a-z]x"] {
        assert_eq!(jobs(pattern), 0, "{pattern}");
    }
    for image in ["a", "a.test:5000/b_c/d-e:V1.2", "a:1@sha256:0f", "[::1]:5000/a", "a:1_"] {
        assert_eq!(jobs(image), 1, "{image}");
    }
}

#[test]
fn a_distribution_reaches_only_its_targets_and_replaces_only_its_own() {
    let reaches = |targets: &Value, namespace, live: Option<Value>| {
        let distribution = json!({"metadata": {"name": "d"}, "spec": {"targets": targets}});
        distributes(&distribution, namespace, &[("team".into(), "x".into())].into(), live.as_ref())
    };
    let (all, shop) = (json!({"allNamespaces": true}), json!({"list": [{"name": "shop"}]}));
    let term = |operator| json!({"namespaceLabelSelector": {"matchExpressions": [{"key": "team", "operator": operator, "values": ["x"]}]}});
    for (targets, expected) in [
        (json!({"namespaceLabelSelector": {}}), false),
        (json!({"includedNamespaces": shop}), true),
        (json!({"allNamespaces": true, "excludedNamespaces": shop}), false),
        (json!({"namespaceLabelSelector": {"matchLabels": {"team": "x"}}}), true),
        (json!({"namespaceLabelSelector": {"matchLabels": {"team": "x", "a": "b"}}}), false),
        (json!({"namespaceSelector": {"matchLabels": {"team": "x"}}}), true),
        (term("In"), true),
        (term("NotIn"), false),
        (term("Like"), false),
    ] {
        assert_eq!(reaches(&targets, "shop", None), expected, "{targets}");
    }
    let owned = |name| Some(json!({"metadata": {"ownerReferences": [{"kind": "ResourceDistribution", "name": name}]}}));
    assert!(reaches(&all, "shop", owned("d")) && !reaches(&all, "kube-system", None));
    assert!(!reaches(&all, "shop", owned("other")) && !reaches(&all, "shop", Some(json!({}))));
}

#[test]
fn a_manifest_removes_only_the_labels_that_nobody_else_has_set() {
    let entry = |manager, labels| json!({"manager": manager, "fieldsV1": {"f:metadata": {"f:labels": labels}}});
    let managers = [
        entry("lumper/till", json!({"f:old": {}, "f:both": {}, format!("f:{}", names::OWNER_LABEL): {}})),
        entry("lumper/other", json!({"f:both": {}, "f:theirs": {}})),
    ];
    let labels = json!({"old": "1", "both": "1", "theirs": "1", "unowned": "1", names::OWNER_LABEL: "till"});
    let live = json!({"metadata": {"labels": labels, "managedFields": managers}});
    let after = |shipped| json!(labels_after("till", &ObjectId::of_namespace("shop"), &live, shipped));
    assert_eq!(after(None), labels);
    let shipped = json!({"metadata": {"labels": {"new": "1", "empty": null}}});
    assert_eq!(
        after(Some(&shipped)),
        json!({"new": "1", "empty": "", "both": "1", "theirs": "1", "unowned": "1", names::OWNER_LABEL: "till"})
    );
}

#[test]
fn a_long_list_is_split() {
    let containers: Value = (0..256).map(|number| json!({"image": number.to_string()})).collect();
    let sizes: Vec<_> = pulls(vec![json!({"containers": containers})]).iter().map(|it| it.images.len()).collect();
    assert_eq!(sizes, [255, 1]);
}
