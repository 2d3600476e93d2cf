use super::{object, pallet, set};
use crate::{manifest::Problem, pallet::Limits, render::lint};

/// The errors and the warnings, without their help.
fn findings(files: &[(&str, &str)]) -> (Vec<String>, Vec<String>) {
    let packed = pallet(files);
    let findings = lint(&packed.artifact().unwrap(), &packed, &set(&[]), &Limits::default()).unwrap();
    let lines =
        |found: Vec<Problem>| found.into_iter().map(|problem| Problem { help: None, ..problem }.to_string()).collect();
    (lines(findings.errors), lines(findings.warnings))
}

#[test]
fn required_parameters_need_no_values() {
    let definition = "name: a\nparameters: {a: {}, b: {}, key: {secret: true}}";
    let secrets = object("v1 Secret", "${a}", "data:\n  key: ${key}") + &object("v1 Secret", "${b}", "");
    assert_eq!(findings(&[("pallet.yaml", definition), ("runtime/a.yaml", &secrets)]), (vec![], vec![]));
}

#[test]
fn a_fault_in_any_layer_is_found_once() {
    let (errors, _) = findings(&[
        ("pallet.yaml", "name: a"),
        ("capabilities/kiosk/a.yaml", "apiVersion: v1\nkind: Pod"),
        ("providers/gke/infra/a.yaml", &object("v1 Pod", "a/b", "")),
    ]);
    let places = errors.iter().map(|error| error.split(": ").next().unwrap());
    assert_eq!(places.collect::<Vec<_>>(), ["capabilities/kiosk/a.yaml:1", "providers/gke/infra/a.yaml:4"]);
}

#[test]
fn a_health_rule_that_does_not_compile_is_an_error() {
    let definition = "name: a\nhealthRules: [{apiVersion: v1, kind: Pod, current: 'status.phase =='}]";
    let (errors, _) = findings(&[("pallet.yaml", definition), ("runtime/a.yaml", &object("v1 ConfigMap", "a", ""))]);
    assert!(errors[0].starts_with("pallet.yaml: healthRules[0]") && errors[0].contains("1:16"), "{errors:?}");
}

#[test]
fn capabilities_that_exclude_each_other_only_warn() {
    let (errors, warnings) = findings(&[
        ("pallet.yaml", "name: a"),
        ("capabilities/big/a.yaml", &object("v1 ConfigMap", "a", "data: {size: big}")),
        ("capabilities/small/a.yaml", &object("v1 ConfigMap", "a", "data: {size: small}")),
    ]);
    assert!(errors.is_empty() && warnings[0].contains("with every capability on"), "{errors:?} {warnings:?}");
}

#[test]
fn likely_slips_are_warned_of() {
    let manifests = object("v1 ConfigMap", "a", "data:\n  a: ${stroe_id}\n  b: ${HOME}\n  c: no")
        + &object("v1 Deployment", "a", "");
    let (errors, warnings) =
        findings(&[("pallet.yaml", "name: a\nparameters: {store_id: {}}"), ("runtime/a.yaml", &manifests)]);
    let wanted = [
        "runtime/a.yaml:10: Kubernetes has no kind Deployment",
        "runtime/a.yaml:6: a placeholder is close to `${store_id}`, but is not declared and stays as it is",
        "pallet.yaml: parameter `store_id` is never used",
    ];
    assert_eq!(warnings, wanted);
    assert_eq!(errors, ["runtime/a.yaml:8: ConfigMap/a: `data.c` must be a string, not a boolean"]);
}

#[test]
fn a_fault_has_its_line_in_a_list_and_behind_an_alias() {
    let list = "apiVersion: v1\nkind: List\nitems:\n- {apiVersion: v1, kind: Pod, metadata: {name: a}}\n\
                - apiVersion: v1\n  kind: Pod\n  metadata: {name: b}\n  spec:\n    hostPID: 1\n";
    let aliased = object("v1 ConfigMap", "c", "  labels: &shared\n    size: 1\ndata: *shared");
    let (errors, _) = findings(&[("a.yaml", list), ("b.yaml", &aliased)]);
    let places = errors.iter().map(|error| error.split(": ").next().unwrap());
    assert_eq!(places.collect::<Vec<_>>(), ["a.yaml:9", "b.yaml:6", "b.yaml:6"]);
}

#[test]
fn an_undeclared_placeholder_in_a_typed_field_only_warns() {
    let manifest = object("apps/v1 Deployment", "${a}", "spec: \n  replicas: ${count}");
    let (errors, warnings) =
        findings(&[("pallet.yaml", "name: a\nparameters: {a: {}}"), ("runtime/a.yaml", &manifest)]);
    assert_eq!(errors, [""; 0]);
    assert_eq!(warnings, ["runtime/a.yaml:6: Deployment/${a}: `spec.replicas` must be a whole number, not a string"]);
}

#[test]
fn a_health_rule_of_a_shipments_entry_is_compiled_too() {
    let spec = "spec:\n  pallets:\n  - name: a\n    healthRules: [{apiVersion: v1, kind: Pod, current: '('}]";
    let (errors, _) = findings(&[("a.yaml", &object("warehouse.edge.ncr.com/v1alpha1 Shipment", "a", spec))]);
    assert!(errors[0].starts_with("a.yaml:8: ") && errors[0].contains("the health rule for Pod"), "{errors:?}");
}

#[test]
fn a_misspelt_value_for_a_placeholder_with_a_default_is_warned_of() {
    let packed = pallet(&[("a.yaml", &object("v1 ConfigMap", "a", "data:\n  size: ${node_memory:=1Gi}"))]);
    let findings = lint(&packed.artifact().unwrap(), &packed, &set(&[("node_memroy", "4Gi")]), &Limits::default());
    assert_eq!(findings.unwrap().warnings[0].help.as_deref(), Some("did you mean `node_memory`?"));
}

#[test]
fn images_are_those_of_containers_volumes_and_the_definition_and_any_other_is_suggested() {
    let definition =
        "name: a\nparameters: {tag: {default: v1}, host: {}}\nimages: ['a.test/agent:${tag}', '${host}/b:1']";
    let spec = "spec:\n  volumes: [{name: v, image: {reference: 'a.test/model:1'}}]\n  containers:\n  - {name: c, \
                image: 'a.test/web:1', args: ['--agent=a.test/agent:${tag}', '--image=${host}/b:1', a.test/other:2]}";
    let packed = pallet(&[("pallet.yaml", definition), ("runtime/a.yaml", &object("v1 Pod", "a", spec))]);
    let found = lint(&packed.artifact().unwrap(), &packed, &set(&[("tag", "v2")]), &Limits::default()).unwrap();
    assert_eq!(Vec::from_iter(found.images), ["${host}/b:1", "a.test/agent:v2", "a.test/model:1", "a.test/web:1"]);
    assert_eq!(Vec::from_iter(found.unlisted.keys()), ["a.test/other:2"]);
    assert_eq!((found.errors, found.warnings), (vec![], vec![]));
}
