use serde_json::{Value, json};

use super::{first, ids, object, render, render_within, set};
use crate::{
    manifest::{push_as_yaml, to_yaml},
    pallet::{Limits, Size, tests::plain},
    render::Rendered,
};

fn rendered(manifests: &str) -> Result<Rendered, String> {
    render(&plain(&[("a.yaml", manifests)]), &set(&[]))
}

fn value(kind: &str, rest: &str) -> Value {
    first(&plain(&[("a.yaml", &object(kind, "a", rest))]), &set(&[]))
}

#[test]
fn lists_are_flattened_but_a_named_object_is_kept() {
    let roles = "apiVersion: rbac.authorization.k8s.io/v1\nkind: RoleList\nitems:\n- metadata: {name: a}\n- metadata: {name: b}\n";
    let packing = object("example.com/v1 PackingList", "c", "items: [{kind: Box}]");
    let rendered =
        rendered(&format!("{roles}---\napiVersion: v1\nkind: SecretList\nitems: null\n---\n{packing}")).unwrap();
    assert_eq!(ids(&rendered), ["Role/default/a", "Role/default/b", "PackingList/c"]);
    assert_eq!(rendered.objects[1].place.to_string(), "a.yaml:5");
}

#[test]
fn two_objects_with_no_separator_are_an_error_with_file_and_line() {
    let joined = (object("v1 Secret", "a", "") + &object("v1 Secret", "b", "")).replace("---\n", "");
    assert!(rendered(&joined).unwrap_err().starts_with("a.yaml:7: the key `kind` is repeated"));
}

#[test]
fn only_comments_render_to_nothing() {
    assert!(rendered("# nothing\n---\n").unwrap().objects.is_empty());
}

#[test]
fn an_empty_file_is_warned_of() {
    assert_eq!(rendered("\n").unwrap().warnings[0].cause, "the file is empty");
    assert!(rendered("# on purpose\n").unwrap().warnings.is_empty());
}

#[test]
fn a_built_in_kind_in_the_wrong_case_is_refused() {
    assert!(rendered(&object("v1 configmap", "a", "")).unwrap_err().ends_with("help: write `ConfigMap`"));
}

#[test]
fn what_the_server_or_the_controller_sets_is_dropped() {
    let rest = "  uid: x\n  resourceVersion: '1'\n  creationTimestamp: null\n  managedFields: []\n  finalizers: [keep]\n  \
                labels: {warehouse.edge.ncr.com/pallet: other}\n  annotations:\n    a: b\n    \
                kubectl.kubernetes.io/last-applied-configuration: '{}'\nstatus: {phase: Active}";
    let metadata = json!({"name": "a", "finalizers": ["keep"], "annotations": {"a": "b"}});
    assert_eq!(value("v1 Namespace", rest), json!({"apiVersion": "v1", "kind": "Namespace", "metadata": metadata}));
}

#[test]
fn what_another_controller_fills_in_is_dropped() {
    let role = |rest| value("rbac.authorization.k8s.io/v1 ClusterRole", rest).get("rules").cloned();
    assert_eq!((role("rules: []\naggregationRule: {}"), role("rules: []")), (None, Some(json!([]))));
    let real = "LS0tLS1CRUdJTiBDRVJUSUZJQ0FURS0tLS0t";
    let hooks = format!("webhooks: [{{clientConfig: {{caBundle: Cg==}}}}, {{clientConfig: {{caBundle: {real}}}}}]");
    let hooks = &value("admissionregistration.k8s.io/v1 MutatingWebhookConfiguration", &hooks)["webhooks"];
    assert_eq!(hooks, &json!([{"clientConfig": {}}, {"clientConfig": {"caBundle": real}}]));
    let crd = value(
        "apiextensions.k8s.io/v1 CustomResourceDefinition",
        "spec: {conversion: {webhook: {clientConfig: {caBundle: IA==}}}}",
    );
    assert_eq!(crd["spec"]["conversion"]["webhook"]["clientConfig"], json!({}));
    assert_eq!(value("apiregistration.k8s.io/v1 APIService", "spec: {caBundle: ''}")["spec"], json!({}));
}

#[test]
fn string_data_is_folded_into_data_and_redacted() {
    let rendered =
        rendered(&object("v1 Secret", "a", "data: {pin: b2xk, key: \"aHVu\\ndGVyMg==\"}\nstringData: {pin: '4821'}"))
            .unwrap();
    let secret = rendered.objects[0].value();
    assert_eq!((&secret["data"], secret.get("stringData")), (&json!({"key": "aHVudGVyMg==", "pin": "NDgyMQ=="}), None));
    assert_eq!(rendered.redactor.redact("hunter2 4821"), "[redacted] [redacted]");
    assert!(!format!("{rendered:?}").contains("NDgyMQ"));
}

#[test]
fn a_secret_inside_a_distribution_is_redacted_too() {
    let spec = "spec: {resource: {kind: Secret, stringData: {pin: swordfish}}}";
    let rendered = rendered(&object("apps.kruise.io/v1alpha1 ResourceDistribution", "a", spec)).unwrap();
    assert_eq!(rendered.redactor.redact("got swordfish"), "got [redacted]");
}

#[test]
fn an_error_in_a_secret_quotes_no_value() {
    for rest in ["stringData: {pin: 48213}", "data: {pin: '48213'}", "data: '48213'", "stringData: {pin: [48213]}"] {
        let problem = rendered(&object("v1 Secret", "a", rest)).unwrap_err();
        assert!(problem.starts_with("a.yaml:5: ") && !problem.contains("48213"), "{problem}");
    }
}

#[test]
fn a_name_can_neither_change_a_path_nor_break_an_id() {
    for name in ["a/b", "..", ".", "a%2fb", "'a?b'", "a#b", "''", "\"a\\nb\"", "12", "[a]", "${left}"] {
        assert!(rendered(&object("v1 Pod", name, "")).unwrap_err().starts_with("a.yaml:4: `name`"), "{name}");
    }
    for kind in ["a_b/v1 Pod", "a/b/v1 Pod", "../v1 Pod", "/v1 Pod", "v1 A_B", "v1 A/B"] {
        assert!(rendered(&object(kind, "a", "")).is_err(), "{kind}");
    }
    assert!(rendered(&object("v1 Pod", "a", "  namespace: a_b")).unwrap_err().starts_with("a.yaml:5: `namespace`"));
    assert!(rendered(&object("v1 Pod", "", "  generateName: a-")).unwrap_err().contains("generateName"));
    let role = rendered(&object("rbac.authorization.k8s.io/v1 ClusterRole", "system:a_b", "")).unwrap();
    assert_eq!(role.objects[0].id.name(), "system:a_b");
}

#[test]
fn the_hash_follows_the_meaning_and_not_the_spelling() {
    let hash = |rest| rendered(&object("v1 ConfigMap", "a", rest)).unwrap().objects[0].hash;
    assert_eq!(hash("data: {a: x, b: z}"), hash("  namespace: default\ndata:\n  b: 'z' # note\n  a: \"x\""));
    assert_ne!(hash("data: {a: x, b: z}"), hash("data: {a: z, b: x}"));
}

#[test]
fn images_are_found_in_any_workload() {
    let job =
        "spec: {jobTemplate: {spec: {template: {spec: {initContainers: [{image: a}], containers: [{image: b}]}}}}}";
    let custom = "spec: {image: no-pod, pools: [{containers: [{image: c}, {name: none}]}]}";
    let images = rendered(&(object("batch/v1 CronJob", "a", job) + &object("example.com/v1 Fleet", "a", custom)))
        .unwrap()
        .images();
    assert_eq!(Vec::from_iter(images), ["a", "b", "c"]);
}

#[test]
fn the_key_that_serde_json_treats_specially_is_refused() {
    let spec = json!({"$serde_json::private::RawValue": "[1]"});
    assert!(rendered(&object("v1 Pod", "a", &format!("spec: {spec}"))).unwrap_err().contains("reserved"));
    assert_eq!(value("v1 Pod", &format!("spec: '{spec}'"))["spec"], spec.to_string());
}

#[test]
fn a_float_is_sent_with_the_digits_that_it_was_written_with() {
    let packed = plain(&[("a.yaml", &object("example.com/v1 Thing", "a", "spec: 21214.860984802246"))]);
    let rendered = render_within(&packed, &set(&[]), &Limits::default()).unwrap();
    assert_eq!(rendered.objects[0].value()["spec"].to_string(), "21214.860984802246");
}

#[test]
fn the_deepest_document_allowed_fits_a_small_stack() {
    let work = || {
        let limits = Limits { max_depth: 400, ..Limits::default() };
        let packed = plain(&[(
            "a.yaml",
            &object("v1 Pod", "a", &format!("spec: &a {}'${{v}}'{}", "{a: ".repeat(399), "}".repeat(399))),
        )]);
        let object = render_within(&packed, &set(&[("v", "core")]), &limits).unwrap().objects.remove(0);
        let (value, mut yaml) = (object.value(), String::new());
        assert_eq!(value.pointer(&format!("/spec{}", "/a".repeat(399))).unwrap(), "core");
        push_as_yaml(&mut yaml, object.json()).unwrap();
        assert!(yaml.ends_with("a: core\n") && yaml == to_yaml(&value));
    };
    std::thread::Builder::new().stack_size(2 << 20).spawn(work).unwrap().join().unwrap();
}

#[test]
fn more_than_an_inventory_can_hold_is_refused() {
    let packed = plain(&[("a.yaml", &["a", "b", "c"].map(|name| object("v1 Pod", name, "")).concat())]);
    let within = |limits| render_within(&packed, &set(&[]), &limits);
    assert!(within(Limits { max_objects: 3, ..Limits::default() }).is_ok());
    assert!(within(Limits { max_objects: 2, ..Limits::default() }).unwrap_err().contains("--max-objects"));
    assert!(
        within(Limits { max_inventory_size: Size(90), ..Limits::default() })
            .unwrap_err()
            .contains("--max-inventory-size")
    );
}
