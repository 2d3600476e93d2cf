use serde_json::json;

use super::{check, wanted};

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
