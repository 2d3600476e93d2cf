//! The health rules, on objects recorded from the real OpenKruise controllers.

use lumper::{
    api::{GroupKind, split_api_version},
    health::Health,
    kinds::assess,
};
use serde_json::Value;

#[test]
fn every_recorded_kruise_object_gets_its_verdict() {
    let cases = std::fs::read(crate::shared("cases/kruise/health.json")).unwrap();
    let cases: Vec<Value> = serde_json::from_slice(&cases).unwrap();
    assert!(!cases.is_empty());
    for case in cases {
        let object = &case["object"];
        let (group, _) = split_api_version(object["apiVersion"].as_str().unwrap());
        let health = assess(&GroupKind::new(group, object["kind"].as_str().unwrap()), object, false);
        let verdict = match health {
            Health::Ready => "Ready",
            Health::InProgress(_) => "InProgress",
            Health::Failed(_) => "Failed",
        };
        assert_eq!(verdict, case["verdict"], "{}: {}; got {health:?}", case["name"], case["why"]);
    }
}
