mod general;
mod kinds;
mod kruise;
mod operators;
mod pods;
mod rules;

use proptest::prelude::*;
use serde_json::{Value, json};

use super::*;
use crate::{
    api::GroupKind,
    kinds::{Row, assess},
};

const NO_STATUS: &str = "waiting: no controller has reported on it yet";
const OLD_STATUS: &str = "waiting: its controller has seen generation 1, and not yet 2";

/// A workload's status at the current generation.
fn pods(existing: u64, updated: u64, available: u64) -> Value {
    json!({"observedGeneration": 2, "replicas": existing, "updatedReplicas": updated, "availableReplicas": available})
}

fn with(mut status: Value, more: Value) -> Value {
    status.as_object_mut().unwrap().extend(more.as_object().unwrap().clone());
    status
}

fn past_deadline(status: Value) -> Value {
    let condition = json!({
        "type": "Progressing", "status": "False", "reason": "ProgressDeadlineExceeded",
        "lastUpdateTime": "2026-01-01T12:00:00Z",
    });
    with(status, json!({"conditions": [condition]}))
}

/// Turns each `conditions: "Ready=False/Reason@2 …"` into the list that it stands for.
fn spelt_out(mut value: Value) -> Value {
    let condition = |short: &str| {
        let (kind, rest) = short.split_once('=').unwrap();
        let (rest, generation) = rest.split_once('@').unwrap_or((rest, ""));
        let (status, reason) = rest.split_once('/').unwrap_or((rest, ""));
        let condition = json!({"type": kind, "status": status, "reason": reason});
        generation.parse::<i64>().map_or(condition.clone(), |it| with(condition, json!({"observedGeneration": it})))
    };
    if let Some(short) = value["conditions"].as_str() {
        value["conditions"] = short.split(' ').map(condition).collect();
    }
    match value {
        Value::Array(items) => items.into_iter().map(spelt_out).collect(),
        Value::Object(fields) => fields.into_iter().map(|(name, field)| (name, spelt_out(field))).collect(),
        other => other,
    }
}

fn row(name: &str) -> &'static Row {
    crate::kinds::of(kind(name).pair())
}

fn has_rule(name: &str) -> bool {
    !matches!(row(name).health, Rule::Exists)
}

fn kind(name: &str) -> GroupKind {
    let (kind, group) = name.split_once('.').unwrap_or((name, ""));
    GroupKind::new(group, kind)
}

fn verdict(health: Health) -> String {
    match health {
        Health::Ready => "ready".into(),
        Health::InProgress(message) => format!("waiting: {message}"),
        Health::Failed(message) => format!("failed: {message}"),
    }
}

/// Each row is a spec, a status and the verdict, for an object at generation 2.
#[track_caller]
fn check(name: &str, rows: Value) {
    assert!(has_rule(name));
    for row in rows.as_array().unwrap() {
        let object = json!({"metadata": {"generation": 2}, "spec": row[0], "status": row[1]});
        assert_eq!(verdict(assess(&kind(name), &object, false)), row[2], "{name} {object}");
    }
}

fn conditions(list: &[(&str, &str)]) -> Value {
    let condition =
        |(kind, status): &(&str, &str)| json!({"type": kind, "status": status, "reason": "Why", "message": "so"});
    json!({"conditions": list.iter().map(condition).collect::<Vec<_>>()})
}

#[test]
fn a_kind_with_no_rule_is_ready_until_it_is_being_deleted() {
    for name in [
        "ConfigMap",
        "Namespace",
        "Service",
        "CronJob.batch",
        "Ingress.networking.k8s.io",
        "NetworkPolicy.networking.k8s.io",
        "HorizontalPodAutoscaler.autoscaling",
    ] {
        assert!(!row(name).is_custom && !has_rule(name), "{name}");
        assert_eq!(assess(&kind(name), &json!({"metadata": {"generation": 3}}), true), Health::Ready);
        let going = json!({"metadata": {"deletionTimestamp": "2026-01-01T00:00:00Z", "finalizers": ["a/b", "c"]}});
        assert_eq!(verdict(assess(&kind(name), &going, false)), "waiting: being deleted, and held by a/b, c");
    }
}

#[test]
fn a_familiar_group_or_kind_does_not_make_a_resource_built_in() {
    for name in ["Gateway.gateway.networking.k8s.io", "Prometheus.monitoring.k8s.io", "Job.batch.volcano.sh"] {
        assert!(row(name).is_custom && has_rule(name), "{name}");
        assert_eq!(assess(&kind(name), &json!({"status": conditions(&[("Ready", "True")])}), true), Health::Ready);
    }
}

#[test]
fn a_long_message_is_cut_between_words() {
    let object =
        json!({"status": {"conditions": [{"type": "Ready", "status": "False", "message": "pässwörd ".repeat(999)}]}});
    let Health::InProgress(message) = assess(&kind("Safe.example.com"), &object, false) else { panic!() };
    assert!(message.len() <= MESSAGE_LIMIT && message.ends_with(" pässwörd…"), "{message}");
}

/// Values of any type under the names that the rules read.
fn any_field() -> impl Strategy<Value = Value> {
    let words = "Ready True False Failed Never 99% 18446744073709551615% ErrImagePull ConflictOccurred In";
    let fields = "conditions type status message reason replicas succeeded desired observedGeneration updateStrategy \
                  partition phase containerStatuses state waiting selector matchExpressions startTime completionTime";
    let pick = |list: &'static str| proptest::sample::select(list.split(' ').map(String::from).collect::<Vec<_>>());
    let leaf = prop_oneof![
        pick(words).prop_map(Value::from),
        proptest::sample::select(vec![json!(null), json!(true), json!(-1), json!(0), json!(2), json!(u64::MAX)]),
        (0..900usize).prop_map(|length| "é ".repeat(length).into()),
    ];
    leaf.prop_recursive(4, 200, 12, move |inner| {
        prop_oneof![
            1 => proptest::collection::vec(inner.clone(), 0..3).prop_map(Value::from),
            3 => proptest::collection::vec((pick(fields), inner), 0..12).prop_map(Value::from_iter),
        ]
    })
}

proptest! {
    #[test]
    fn any_object_gets_a_short_answer(spec in any_field(), status in any_field()) {
        let object = json!({"spec": spec, "status": status});
        for name in [
            "Deployment.apps", "StatefulSet.apps", "DaemonSet.apps", "Job.batch", "Pod", "PersistentVolumeClaim",
            "CloneSet.apps.kruise.io", "ImageListPullJob.apps.kruise.io", "ResourceDistribution.apps.kruise.io",
            "Safe.example.com",
        ] {
            if let Health::InProgress(message) | Health::Failed(message) = assess(&kind(name), &object, true) {
                prop_assert!((1..=MESSAGE_LIMIT).contains(&message.len()), "{name}: {message}");
            }
            prop_assert_ne!(row(name).pods.selector(&object), Some(String::new()));
        }
        prop_assert!(pod_trouble(&object, Some(std::slice::from_ref(&object))).is_none_or(|trouble| trouble.message.len() <= MESSAGE_LIMIT));
    }
}
