use super::*;

#[test]
fn a_custom_resource_follows_the_ready_convention_at_its_current_generation() {
    let at = |kind: &str, generation: i64| json!({"type": kind, "status": "True", "observedGeneration": generation});
    check(
        "Safe.example.com",
        json!([
            [{}, {"phase": "Open"}, "ready"],
            [{}, conditions(&[("Ready", "True")]), "ready"],
            [{}, conditions(&[("Ready", "False"), ("Reconciling", "True")]), "waiting: Ready is False: Why: so"],
            [{}, conditions(&[("Ready", "True"), ("Reconciling", "True")]), "waiting: Reconciling: Why: so"],
            [{}, conditions(&[("Ready", "False"), ("Stalled", "True")]), "failed: Stalled: Why: so"],
            [{}, conditions(&[("Stalled", "False"), ("Reconciling", "False")]), "ready"],
            [{}, with(conditions(&[("Stalled", "True")]), json!({"observedGeneration": 1})), OLD_STATUS],
            [{}, {"observedGeneration": -1}, NO_STATUS],
            [{}, {"observedGeneration": "1"}, OLD_STATUS],
            [{}, {"observedGeneration": "7d9f8b"}, "ready"],
            [{}, {"conditions": [at("Ready", 1)]}, OLD_STATUS],
            [{}, {"observedGeneration": 2, "conditions": [at("Ready", 1)]}, OLD_STATUS],
            [{}, {"conditions": [at("Ready", 0)]}, "ready"],
            [{}, {"conditions": [at("Stalled", 1)]}, OLD_STATUS],
            [{}, {"conditions": [at("Stalled", 1), at("Ready", 2)]}, "ready"],
        ]),
    );
}

#[test]
fn a_missing_status_is_awaited_only_where_the_crd_promises_one() {
    let schema = |field: &str| json!({"openAPIV3Schema": {"properties": {"status": {"properties": {field: {}}}}}});
    let column = |name: &str, path: &str| json!([{"name": name, "jsonPath": path}]);
    let crd = json!({"spec": {"versions": [
        {"name": "plain", "schema": schema("phase"), "additionalPrinterColumns": column("Ready", ".spec.ready")},
        {"name": "generation", "schema": schema("observedGeneration")},
        {"name": "column", "additionalPrinterColumns": column("READY", ".status.readyReplicas")},
        {"name": "renamed", "additionalPrinterColumns": column("Up", ".status.conditions[?(@.type=='Ready')].status")},
    ]}});
    for (version, expected) in [
        ("plain", "ready"),
        ("absent", "ready"),
        ("generation", NO_STATUS),
        ("column", NO_STATUS),
        ("renamed", NO_STATUS),
    ] {
        for status in [json!(null), json!({}), json!({"conditions": []})] {
            let health = assess(&kind("Safe.example.com"), &json!({"status": status}), promises_status(&crd, version));
            assert_eq!(verdict(health), expected, "{version} {status}");
        }
    }
}

#[test]
fn common_conditions_count_beside_ready() {
    check(
        "Safe.example.com",
        spelt_out(json!([
            [{}, {"conditions": "Available=True Degraded=False Upgradeable=False"}, "ready"],
            [{}, {"conditions": "Available=False/NoPods"}, "waiting: Available is False: NoPods"],
            [{"replicas": 0}, {"conditions": "Available=False/NoPods"}, "ready"],
            [{}, {"conditions": "Accepted=True Programmed=Unknown"}, "waiting: Programmed is Unknown"],
            [{}, {"conditions": "Ready=True Synced=False"}, "waiting: Synced is False"],
            [{}, {"conditions": "Ready=True Healthy=Unknown"}, "ready"],
            [{}, {"conditions": "Ready=True Degraded=True"}, "waiting: Degraded"],
            [{}, {"conditions": "Healthy=False Error=True/Why"}, "waiting: Error: Why"],
            [{}, {"conditions": "Accepted=True@2 Programmed=True@1"}, OLD_STATUS],
            [{}, {"conditions": "Ready=True@2 Healthy=False@1 Error=True@1"}, "ready"],
        ])),
    );
}

#[test]
fn conditions_of_parents_and_listeners_count() {
    check(
        "Safe.example.com",
        spelt_out(json!([
            [{}, {"conditions": "Programmed=True", "listeners": [{"conditions": "ResolvedRefs=False"}]}, "waiting: ResolvedRefs is False"],
            [{}, {"parents": [{"conditions": "Accepted=True"}, {"conditions": "Accepted=False"}]}, "waiting: Accepted is False"],
            [{}, {"ancestors": [{"conditions": "Accepted=False"}]}, "waiting: Accepted is False"],
            [{}, {"parents": [{"conditions": "Accepted=False@1"}, {"conditions": "Accepted=True@2"}]}, "ready"],
            [{}, {"parents": [{"conditions": "Accepted=True@1"}]}, OLD_STATUS],
        ])),
    );
}

#[test]
fn a_failure_is_final_only_when_it_is_known_to_be_of_this_generation() {
    check(
        "Safe.example.com",
        spelt_out(json!([
            [{}, {"conditions": "Failed=True/Why"}, "waiting: Failed: Why"],
            [{}, {"conditions": "Failed=True/Why@2"}, "failed: Failed: Why"],
            [{}, {"conditions": "Failed=True/Why", "observedGeneration": 2}, "failed: Failed: Why"],
            [{}, {"conditions": "Failed=True Ready=True", "observedGeneration": 2}, "waiting: Failed"],
            [{}, {"phase": "Failed", "message": "no key"}, "waiting: phase is Failed: no key"],
            [{}, {"phase": "Failed", "observedGeneration": 2}, "failed: phase is Failed"],
            [{}, {"state": "ConfigError", "observedGeneration": 2}, "waiting: state is ConfigError"],
            [{}, {"state": "CREATE_FAILED"}, "waiting: state is CREATE_FAILED"],
            [{}, {"phase": "FailedOver"}, "ready"],
            [{}, {"state": "NO_ERROR"}, "ready"],
        ])),
    );
}
