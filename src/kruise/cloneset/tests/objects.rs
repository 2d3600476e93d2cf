use kube::runtime::watcher::Event;
use serde::Deserialize;
use serde_json::{Value, json};

use super::{pod, template};
use crate::kruise::cloneset::{
    cache::{Cache, Changed, Floor},
    claims::{Claim, going_with, instances},
    history::canonical,
    pod::{Pod, REPLACED, Wire},
    template::{Change, Revision},
};

fn wire(metadata: Value) -> Wire {
    Wire::deserialize(json!({"metadata": metadata})).unwrap()
}

#[test]
fn the_cache_answers_only_once_it_has_seen_the_last_write() {
    let version = |version: &str| wire(json!({"namespace": "shop", "name": "a", "resourceVersion": version}));
    let mut cache = Cache::default();
    let count = |cache: &Cache, floor| cache.pods("shop", floor).map(|pods| pods.len());
    cache.take_in(Event::InitApply(version("9")));
    assert_eq!(count(&cache, Floor::At(0)), None);
    assert_eq!(cache.take_in(Event::InitDone), Some(Changed::Anything));
    assert_eq!([Floor::At(9), Floor::At(10), Floor::Unknown].map(|floor| count(&cache, floor)), [Some(1), None, None]);
    assert_eq!(cache.pods("sho", Floor::At(9)), Some(vec![]));
    assert_eq!(cache.take_in(Event::Delete(version("10"))), Some(Changed::Namespace("shop".into())));
    assert_eq!(count(&cache, Floor::At(10)), Some(0));
    cache.take_in(Event::Init);
    assert_eq!(count(&cache, Floor::At(10)), None);
}

fn claim(name: &str, instance: &str) -> Claim {
    Claim { name: name.into(), instance: instance.into(), owner: Some("set".into()), ..Claim::default() }
}

#[test]
fn a_claim_goes_with_a_pod_only_on_all_the_evidence() {
    let mounted = ["own", "disowned", "foreign", "sibling", "shared"].map(String::from).to_vec();
    let going = Pod { claims: mounted, ..pod("a", "v1") };
    let other = Pod { claims: vec!["shared".into()], ..pod("b", "v1") };
    let claims = [
        claim("own", "a"),
        Claim { owner: None, ..claim("disowned", "a") },
        Claim { owner: Some("another".into()), ..claim("foreign", "a") },
        claim("sibling", "b"),
        claim("shared", "a"),
        claim("unmounted", "a"),
    ];
    let names: Vec<_> = going_with(&going, &claims, &[&going, &other]).iter().map(|claim| &claim.name).collect();
    assert_eq!(names, ["own"]);
}

#[test]
fn new_pods_take_over_claims_that_lost_their_pod() {
    let claims = [
        claim("data", "used"),
        claim("data", "free"),
        claim("data", "leaving"),
        claim("data", "torn"),
        Claim { terminating: true, ..claim("logs", "torn") },
    ];
    let (used, leaving) = (pod("used", "v1"), Pod { terminating: true, ..pod("leaving", "v1") });
    let choose = |count| {
        let mut draws = ["used", "torn", "new"].into_iter();
        instances(count, "set", &claims, &[&used, &leaving], || draws.next().unwrap().into())
    };
    assert_eq!([choose(0), choose(1), choose(2), choose(3)], [&[][..], &["free"], &["free"], &["free", "new"]]);
}

#[test]
fn only_images_labels_and_annotations_change_in_place() {
    let main = |extra: (&str, Value)| json!([{"name": "main", "image": "web:2", extra.0: extra.1}]);
    for (part, field, value, in_place) in [
        ("metadata", "labels", json!({"app": "web", "tier": "front"}), true),
        ("metadata", "annotations", json!({"note": "x"}), true),
        ("metadata", "creationTimestamp", Value::Null, true),
        ("spec", "containers", main(("resources", json!({}))), true),
        ("metadata", "finalizers", json!(["example.com/hold"]), false),
        ("spec", "containers", main(("env", json!([{"name": "A"}]))), false),
        ("spec", "containers", json!([{"name": "renamed", "image": "web:1"}]), false),
        ("spec", "initContainers", json!([{"name": "init", "image": "web:1"}]), false),
    ] {
        let mut changed = template("web:1");
        changed[part][field] = value;
        assert_eq!(Change::between(&template("web:1"), &canonical(&changed)).is_some(), in_place, "{changed}");
    }
}

#[test]
fn an_update_in_place_is_over_when_the_container_has_restarted_or_its_image_is_back() {
    let running = |image: &str, id: &str, record: &Value| {
        let pod = json!({
            "metadata": {"annotations": {REPLACED: record.as_str().unwrap_or_default()}},
            "spec": {"containers": [{"name": "main", "image": image}]},
            "status": {"containerStatuses": [{"name": "main", "containerID": id}]},
        });
        Pod::from(Wire::deserialize(pod).unwrap())
    };
    let update = |pod: &Pod, to: &str| {
        let revision = Revision { name: "web-x".into(), template: template(to) };
        let change = Change::between(&template(&pod.containers["main"].image), &revision.template).unwrap();
        change.patch(pod, &revision)["metadata"]["annotations"][REPLACED].clone()
    };
    let record = update(&running("web:1", "first", &Value::Null), "web:2");
    assert!(running("web:2", "second", &record).restarting.is_empty());
    let waiting = running("web:2", "first", &record);
    assert!(!waiting.restarting.is_empty());
    assert!(!running("web:3", "first", &update(&waiting, "web:3")).restarting.is_empty());
    assert!(running("web:1", "first", &update(&waiting, "web:1")).restarting.is_empty());
}
