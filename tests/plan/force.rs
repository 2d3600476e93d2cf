use lumper::{
    api::Switch,
    plan::{ForcePolicy, Obstacle, Withheld, withhold},
    server::Refusal,
};

fn invalid(causes: &[(&str, &str)]) -> Refusal {
    let causes = causes.iter().map(|(field, why)| (field.to_string(), why.to_string())).collect();
    Refusal { code: 422, causes, ..Refusal::default() }
}

#[test]
fn data_needs_more_than_the_pallets_force() {
    let force = ForcePolicy { force: true, annotation: Switch::Unset, changing: true };
    let immutable = invalid(&[("spec.zone", "zone is immutable")]);
    let both = invalid(&[("spec.zone", "zone is immutable"), ("spec.size", "cannot shrink")]);
    let cases = [
        ("a_b_apps_Deployment", &both, force, None),
        ("a_b_apps_Deployment", &immutable, ForcePolicy { force: false, ..force }, Some(Withheld::ForceIsOff)),
        ("a_b_apps_Deployment", &immutable, ForcePolicy { changing: false, ..force }, Some(Withheld::Repairing)),
        (
            "a_b_apps_Deployment",
            &immutable,
            ForcePolicy { annotation: Switch::Disabled, ..force },
            Some(Withheld::OptedOut),
        ),
        ("a_b__PersistentVolumeClaim", &immutable, force, Some(Withheld::NeedsAnnotation)),
        ("a_b__PersistentVolumeClaim", &immutable, ForcePolicy { annotation: Switch::Enabled, ..force }, None),
        ("a_b_example.com_Disk", &immutable, ForcePolicy { changing: false, ..force }, Some(Withheld::RepairingData)),
        ("a_b_example.com_Disk", &immutable, force, None),
        ("a_b_example.com_Disk", &both, force, Some(Withheld::NeedsAnnotation)),
    ];
    for (id, refusal, policy, expected) in cases {
        assert_eq!(
            withhold(&id.parse().unwrap(), Obstacle::Refused(refusal), policy, false),
            expected,
            "{id} {policy:?}"
        );
    }
}

#[test]
fn what_ignores_edits_needs_no_force_and_can_still_be_protected() {
    let id = "a_b_apps.kruise.io_ImageListPullJob".parse().unwrap();
    for (annotation, essential, expected) in [
        (Switch::Unset, false, None),
        (Switch::Disabled, false, Some(Withheld::OptedOut)),
        (Switch::Enabled, true, Some(Withheld::Essential)),
    ] {
        let policy = ForcePolicy { force: false, annotation, changing: true };
        assert_eq!(withhold(&id, Obstacle::IgnoresEdits, policy, essential), expected);
    }
}
