//! What OpenKruise's webhooks answered, against the rules for forced re-creation.

use lumper::{
    api::{ObjectId, Switch},
    kinds,
    plan::{ForcePolicy, Obstacle, Withheld, withhold},
    server::ApiError,
};
use serde_json::Value;

#[test]
fn only_a_refusal_that_says_immutable_lets_force_re_create() {
    let cases: Vec<Value> =
        serde_json::from_slice(&std::fs::read(crate::shared("cases/kruise/immutable.json")).unwrap()).unwrap();
    let immutable = [
        "cloneset-selector-apply",
        "cloneset-selector-apply-dry-run",
        "distribution-resource-name-apply",
        "distribution-resource-name-apply-dry-run",
        "distribution-resource-kind-apply",
        // These three are stopped by the dry run of the replacement, below.
        "cloneset-selector-apply-changed-and-invalid",
        "cloneset-selector-mismatch-apply",
        "distribution-resource-name-apply-changed-and-invalid",
    ];
    let (mut forced, mut valid) = (Vec::new(), Vec::new());
    for case in &cases {
        let (name, code) = (case["name"].as_str().unwrap(), case["httpStatus"].as_u64().unwrap());
        let error = ApiError::from_body(code.try_into().unwrap(), case["reply"].to_string().as_bytes());
        let refusal = error.refusal().unwrap();
        if case["request"]["method"] == "POST" {
            valid.extend((refusal.reason == "AlreadyExists").then_some(name));
            continue;
        }
        assert!(refusal.webhook().is_some() && refusal.is_about_the_manifest(), "{name}");
        let id = ObjectId::new("imm", "any", "apps.kruise.io", case["existing"]["kind"].as_str().unwrap());
        let withheld = |force| {
            withhold(
                &id,
                Obstacle::Refused(refusal),
                ForcePolicy { force, annotation: Switch::Unset, changing: true },
                false,
            )
        };
        if refusal.blames_a_field(kinds::of(id.pair())) {
            assert_eq!((withheld(true), withheld(false)), (None, Some(Withheld::ForceIsOff)), "{name}");
            forced.push(name);
        } else {
            assert_eq!(withheld(true), Some(Withheld::NeedsAnnotation), "{name}");
        }
    }
    assert!(forced.len() == immutable.len() && immutable.iter().all(|name| forced.contains(name)), "{forced:?}");
    assert!(
        valid.len() == 4 && valid.iter().all(|name| !name.contains("invalid") && !name.contains("mismatch")),
        "{valid:?}"
    );
}
