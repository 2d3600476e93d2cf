use serde_json::json;

use super::{at, check, wanted};
use crate::kruise::cloneset::{
    pod::{INSTANCE, REVISION, SPECIFIED_DELETE, STATE, TEMPLATE_HASH},
    status::{Aspect, Problem, Reason, in_doubt, status},
};

#[test]
fn percentages_round_as_the_api_says() {
    for (replicas, strategy, partition_surge_unavailable) in [
        (5, json!({}), (0, 0, 1)),
        (5, json!({"partition": "30%", "maxUnavailable": "30%"}), (2, 0, 2)),
        (6, json!({"maxSurge": "25%", "maxUnavailable": "25%"}), (0, 2, 1)),
        (3, json!({"maxSurge": "1%"}), (0, 1, 0)),
        (5, json!({"partition": "12.5%"}), (1, 0, 1)),
        (5, json!({"partition": "99%"}), (4, 0, 1)),
        (1, json!({"partition": "99%"}), (1, 0, 1)),
        (5, json!({"partition": "150%", "maxUnavailable": 70}), (5, 0, 5)),
        (0, json!({"partition": 9}), (0, 0, 0)),
    ] {
        let wanted = wanted(json!({"replicas": replicas, "updateStrategy": strategy}));
        assert_eq!(
            (wanted.partition, wanted.max_surge, wanted.max_unavailable),
            partition_surge_unavailable,
            "{strategy}"
        );
    }
}

#[test]
fn an_invalid_spec_is_refused_by_its_field() {
    let update = |strategy| json!({"updateStrategy": strategy});
    let pod = |spec| json!({"template": {"metadata": {"labels": {"app": "web"}}, "spec": spec}});
    let expression = |term| json!({"selector": {"matchExpressions": [term]}});
    let claim = json!({"metadata": {"name": "data"}});
    let weight = |weight| json!([{"weight": weight, "matchSelector": {}}]);
    for (spec, field) in [
        (json!({"replicas": -1}), "replicas"),
        (json!({"minReadySeconds": -1}), "minReadySeconds"),
        (json!({"revisionHistoryLimit": -1}), "revisionHistoryLimit"),
        (json!({"selector": {}}), "selector"),
        (expression(json!({"key": "app", "operator": "Like"})), "selector"),
        (expression(json!({"key": "app", "operator": "NotIn"})), "selector"),
        (json!({"selector": {"matchLabels": {"app": "other"}}}), "template.metadata.labels"),
        (json!({"template": {"metadata": {"labels": {"app": 1}}}}), "template"),
        (json!({"template": {"metadata": []}}), "template"),
        (pod(json!({"containers": []})), "template.spec.containers"),
        (pod(json!({"containers": [{}], "restartPolicy": "Never"})), "template.spec.restartPolicy"),
        (pod(json!({"containers": [{}], "activeDeadlineSeconds": 5})), "template.spec.activeDeadlineSeconds"),
        (json!({"volumeClaimTemplates": [{}]}), "volumeClaimTemplates"),
        (json!({"volumeClaimTemplates": [claim, claim]}), "volumeClaimTemplates"),
        (update(json!({"type": "Rolling"})), "updateStrategy.type"),
        (update(json!({"partition": "3"})), "updateStrategy.partition"),
        (update(json!({"partition": -1})), "updateStrategy.partition"),
        (update(json!({"maxSurge": "NaN%"})), "updateStrategy.maxSurge"),
        (update(json!({"maxUnavailable": "0%"})), "updateStrategy.maxUnavailable"),
        (update(json!({"type": "InPlaceOnly", "maxSurge": 1})), "updateStrategy.maxSurge"),
        (update(json!({"priorityStrategy": {"weightPriority": weight(101)}})), "updateStrategy.priorityStrategy"),
        (
            update(json!({"priorityStrategy": {"weightPriority": weight(1), "orderPriority": [{"orderedKey": "a"}]}})),
            "updateStrategy.priorityStrategy",
        ),
        (update(json!({"scatterStrategy": [{"key": "", "value": ""}]})), "updateStrategy.scatterStrategy"),
    ] {
        assert_eq!(check(spec.clone()).err().map(|invalid| invalid.field), Some(field), "{spec}");
    }
}

#[test]
fn a_selector_is_written_in_the_order_of_its_keys() {
    let terms =
        json!([{"key": "tier", "operator": "NotIn", "values": ["b", "a"]}, {"key": "a", "operator": "DoesNotExist"}]);
    let wanted = wanted(json!({"selector": {"matchLabels": {"app": "web"}, "matchExpressions": terms}}));
    assert_eq!(wanted.selector.to_string(), "!a,app=web,tier notin (a,b)");
}

#[test]
fn a_spec_whose_every_pod_would_be_replaced_is_refused() {
    let refused = |selector, key: &str, value: &str| {
        let template = json!({"metadata": {"labels": {"app": "web", key: value}}, "spec": {"containers": [{}]}});
        check(json!({"selector": selector, "template": template})).err().map(|invalid| invalid.field)
    };
    for key in [INSTANCE, REVISION, STATE, TEMPLATE_HASH] {
        assert_eq!(refused(json!({"matchLabels": {key: "a"}}), key, "a"), Some("selector"));
        let absent = json!({"matchExpressions": [{"key": key, "operator": "DoesNotExist"}]});
        assert_eq!(refused(absent, "other", "a"), Some("selector"));
        assert_eq!(refused(json!({"matchLabels": {"app": "web"}}), key, "a"), None);
    }
    for (value, field) in [("true", Some("template.metadata.labels")), ("False", None)] {
        assert_eq!(refused(json!({"matchLabels": {"app": "web"}}), SPECIFIED_DELETE, value), field);
    }
}

#[test]
fn a_spec_is_in_doubt_until_a_pass_has_accepted_it() {
    let after = |problems: &[Problem]| status(&<_>::default(), Some(2), None, &[], problems, at(0));
    let failed = |aspect| Problem { aspect, reason: Reason::RequestFailed, message: String::new() };
    assert!(in_doubt(&after(&[]), Some(3)));
    for problem in [Problem::invalid("wrong"), failed(Aspect::InvalidSpec), failed(Aspect::FailedUpdate)] {
        assert!(in_doubt(&after(&[problem]), Some(2)));
    }
    assert!(!in_doubt(&after(&[Problem::stuck(1), failed(Aspect::FailedScale)]), Some(2)));
}
