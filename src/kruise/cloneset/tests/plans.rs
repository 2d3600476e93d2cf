use serde_json::{Value, json};

use super::{at, pod, revisions, wanted};
use crate::kruise::cloneset::{
    plan::{Source, Step, plan},
    pod::{Gate, Phase, Pod, REVISION, State},
};

fn steps(spec: Value, pods: &[Pod]) -> Vec<Step<'_>> {
    plan(&wanted(spec), &revisions(), &pods.iter().collect::<Vec<_>>(), at(100)).steps
}

fn unready(pod: Pod) -> Pod {
    Pod { ready_since: None, ..pod }
}

/// The values of the label `tag`, in the order in which their pods are updated one at a time.
fn rollout_order(mut strategy: Value, tags: &[&str], keeps_labels: bool) -> Vec<String> {
    strategy["maxUnavailable"] = 1.into();
    let tagged = |(index, tag): (usize, &&str)| {
        let mut pod = pod(&format!("{index:02}"), "v1");
        pod.labels.extend((!tag.is_empty()).then(|| ("tag".into(), tag.to_string())));
        pod
    };
    let mut pods: Vec<_> = tags.iter().enumerate().map(tagged).collect();
    let spec = json!({"replicas": pods.len(), "updateStrategy": strategy});
    let mut order = Vec::new();
    while let [Step::Remove(next)] = steps(spec.clone(), &pods.clone())[..] {
        order.push(next.label("tag").unwrap_or_default().to_owned());
        let pod = pods.iter_mut().find(|pod| *pod == next).unwrap();
        pod.labels.retain(|_, _| keeps_labels);
        pod.labels.insert(REVISION.into(), "v2".into());
    }
    order
}

#[test]
fn weights_add_up_and_the_heaviest_pod_goes_first() {
    let term = |weight, tags: &[&str]| json!({"weight": weight, "matchSelector": {"matchExpressions": [{"key": "tag", "operator": "In", "values": tags}]}});
    let strategy =
        json!({"priorityStrategy": {"weightPriority": [term(30, &["a", "b"]), term(30, &["b"]), term(50, &["c"])]}});
    assert_eq!(rollout_order(strategy, &["", "a", "b", "c"], true), ["b", "c", "a", ""]);
}

#[test]
fn an_ordered_key_sorts_by_its_last_number() {
    let strategy = json!({"priorityStrategy": {"orderPriority": [{"orderedKey": "tag"}]}});
    assert_eq!(rollout_order(strategy, &["9-2", "x", "s-10", "", "5a"], true), ["", "s-10", "5a", "9-2", "x"]);
}

#[test]
fn scattered_pods_are_spread_over_the_rollout() {
    let strategy = json!({"scatterStrategy": [{"key": "tag", "value": "x"}]});
    let tags = ["o", "o", "x", "x", "x", "o", "o", "o", "o"];
    assert_eq!(rollout_order(strategy.clone(), &tags, true).concat(), "xooxooxoo");
    assert_eq!(rollout_order(strategy, &tags, false).concat(), "xoxoxoooo");
}

#[test]
fn scaling_down_takes_the_least_healthy_then_the_cheapest_then_the_youngest() {
    let pods = [
        Pod { phase: Phase::Unscheduled, ..unready(pod("unscheduled", "v2")) },
        Pod { phase: Phase::Pending, ..unready(pod("pending", "v2")) },
        unready(pod("crashing", "v2")),
        Pod { deletion_cost: -1, ..pod("cheap", "v2") },
        Pod { created: at(50), ..pod("young", "v2") },
        pod("old", "v2"),
    ];
    for replicas in 0..pods.len() {
        let expected: Vec<_> = pods[..pods.len() - replicas].iter().map(Step::Remove).collect();
        assert_eq!(steps(json!({"replicas": replicas}), &pods), expected);
    }
}

#[test]
fn a_bad_revision_does_not_replace_all_pods_because_all_are_unready() {
    let mut pods = ["a", "b", "c", "d"].map(|name| unready(pod(name, "v1")));
    let spec = json!({"replicas": 4, "updateStrategy": {"maxUnavailable": 1}});
    assert_eq!(steps(spec.clone(), &pods), [Step::Remove(&pods[0])]);
    pods[0] = unready(pod("a", "v2"));
    assert_eq!(steps(spec, &pods), []);
}

#[test]
fn pausing_a_stuck_surge_removes_the_pod_that_does_not_work() {
    let pods = [pod("a", "v1"), pod("b", "v1"), unready(pod("c", "v2"))];
    let spec =
        |paused| json!({"replicas": 2, "updateStrategy": {"maxSurge": 1, "maxUnavailable": 0, "paused": paused}});
    assert_eq!(steps(spec(false), &pods), []);
    assert_eq!(steps(spec(true), &pods), [Step::Remove(&pods[2])]);
}

#[test]
fn a_named_pod_waits_for_its_replacement_when_none_may_be_unavailable() {
    let strategy = json!({"maxSurge": 1, "maxUnavailable": 0});
    let spec = json!({"scaleStrategy": {"podsToDelete": ["a"]}, "updateStrategy": strategy});
    let pods = [pod("a", "v2"), pod("b", "v2")];
    assert_eq!(steps(spec.clone(), &pods[..1]), [Step::Create(Source::Update)]);
    assert_eq!(steps(spec, &pods), [Step::Remove(&pods[0])]);
}

#[test]
fn waits_end_at_their_time() {
    let strategy = json!({"type": "InPlaceOnly", "inPlaceUpdateStrategy": {"gracePeriodSeconds": 30}});
    let wanted = wanted(json!({"minReadySeconds": 20, "updateStrategy": strategy}));
    let closed = Pod { state: State::Updating, gate: Gate::Closed(at(100)), ..pod("a", "v1") };
    let reopened = Pod { gate: Gate::Open(at(100)), ..pod("a", "v2") };
    let evicted = Pod { phase: Phase::Ended, created: at(100), ..pod("a", "v2") };
    for (pod, end, then) in [
        (&closed, 131, vec![Step::Rewrite(&closed)]),
        (&reopened, 120, vec![]),
        (&evicted, 110, vec![Step::Clear(&evicted)]),
    ] {
        let [before, after] = [end - 1, end].map(|second| plan(&wanted, &revisions(), &[pod], at(second)));
        assert_eq!((before.steps, before.wake), (vec![], Some(at(end))));
        assert_eq!((after.steps, after.wake), (then, None));
    }
}
