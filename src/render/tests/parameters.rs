use proptest::prelude::*;
use serde_json::json;

use super::{first, object, pallet, render, set};
use crate::{
    pallet::{Packed, tests::plain},
    render::{Options, Origin, Supplied},
};

fn declaring(parameters: &str, manifest: &str) -> Packed {
    pallet(&[("pallet.yaml", &format!("name: a\nparameters: {parameters}")), ("runtime/a.yaml", manifest)])
}

fn thing(rest: &str) -> String {
    object("example.com/v1 Thing", "a", rest)
}

#[test]
fn a_quoted_placeholder_is_that_very_string() {
    let manifest = thing("spec: \"${v}\"");
    for packed in [declaring("{v: {}}", &manifest), plain(&[("a.yaml", &manifest)])] {
        for value in ["off", "007", "1.10", "4e2", "null", "", "3", "true"] {
            assert_eq!(first(&packed, &set(&[("v", value)]))["spec"], value);
        }
    }
}

#[test]
fn an_unquoted_placeholder_takes_its_declared_type() {
    let spec = "spec:\n  replicas: ${n}\n  paused: ${b}\n  text: ${s}\n  part: ${n}0\n  quoted: '${n}'";
    let packed = declaring("{n: {type: integer}, b: {type: boolean}, s: {}}", &thing(spec));
    let wanted = json!({"replicas": 3, "paused": true, "text": "3", "part": "30", "quoted": "3"});
    assert_eq!(first(&packed, &set(&[("n", "3\n"), ("b", "True"), ("s", "3")]))["spec"], wanted);
    let problem = render(&packed, &set(&[("n", "three"), ("b", "true"), ("s", "")])).unwrap_err();
    assert!(problem.starts_with("parameter `n` must be a whole number"), "{problem}");
}

#[test]
fn in_a_plain_artifact_only_canonical_json_is_typed() {
    let packed = plain(&[("a.yaml", &thing("spec: ${v}"))]);
    for typed in [json!(3), json!(-1.5), json!(0), json!(true), json!(false)] {
        assert_eq!(first(&packed, &set(&[("v", &typed.to_string())]))["spec"], typed);
    }
    for text in ["007", "1.10", "1.0", "4e2", "+1", "-0", "0x1", "off", "True", "null", "", "[1]", "\"a\"", ".nan"] {
        assert_eq!(first(&packed, &set(&[("v", text)]))["spec"], text);
    }
}

#[test]
fn fields_known_to_be_strings_stay_strings() {
    let pod = "  labels:\n    a: ${n}\nspec:\n  priority: ${n}\n  containers:\n  - args:\n    - ${n}\n    env:\n    - value: ${n}";
    let manifests = object("v1 Pod", "${n}", pod) + &object("v1 ConfigMap", "a", "data:\n  a: ${n}");
    let rendered = render(&declaring("{n: {type: integer}}", &manifests), &set(&[("n", "3")])).unwrap();
    let (pod, map) = (rendered.objects[0].value(), rendered.objects[1].value());
    assert_eq!(pod["spec"], json!({"priority": 3, "containers": [{"args": ["3"], "env": [{"value": "3"}]}]}));
    assert_eq!([&pod["metadata"]["name"], &pod["metadata"]["labels"]["a"], &map["data"]["a"]], ["3"; 3]);
}

#[test]
fn scripts_and_dashboards_need_no_escaping() {
    let texts = ["$1:${2}", "$$ $(date) ${f%.txt}", "${DS_MAIN}"];
    let manifest = thing(&format!("spec: {}", json!(texts)));
    assert_eq!(first(&declaring("{v: {default: x}}", &manifest), &set(&[("DS_MAIN", "x")]))["spec"], json!(texts));
    assert_eq!(first(&plain(&[("a.yaml", &manifest)]), &set(&[]))["spec"], json!(texts));
}

#[test]
fn an_object_can_opt_out() {
    for marker in [
        "annotations: {warehouse.edge.ncr.com/substitute: Disabled}",
        "labels: {kustomize.toolkit.fluxcd.io/substitute: disabled}",
    ] {
        let packed = plain(&[("a.yaml", &thing(&format!("  {marker}\nspec: $$ ${{v}} ${{unset}}")))]);
        assert_eq!(first(&packed, &set(&[("v", "x")]))["spec"], "$$ ${v} ${unset}");
    }
}

#[test]
fn missing_parameters_are_all_listed_at_the_first_line_that_needs_one() {
    let packed = declaring("{store_id: {}, zone: {}, ok: {default: x}}", &thing("spec: |\n  ${ok}\n  ${zone}"));
    let problem = render(&packed, &set(&[])).unwrap_err();
    assert!(
        problem.starts_with("runtime/a.yaml:7: parameters `store_id`, `zone` have no value\n  help: set"),
        "{problem}"
    );
    let problem = render(&packed, &set(&[("zone", "a"), ("storeId", "1")])).unwrap_err();
    assert_eq!(
        problem,
        "pallet.yaml: parameter `store_id` has no value\n  help: `storeId` is given: did you mean `store_id`?"
    );
}

#[test]
fn an_unset_name_in_a_plain_artifact_is_named_with_its_escape() {
    let problem = render(&plain(&[("a.yaml", &thing("spec: ${HOME}"))]), &set(&[("v", "x")])).unwrap_err();
    assert!(
        problem.starts_with("a.yaml:5: parameter `HOME` has no value") && problem.contains("`$${HOME}`"),
        "{problem}"
    );
}

#[test]
fn an_undeclared_or_exposed_parameter_is_warned_of() {
    let packed = declaring("{replicas: {default: 1}, key: {secret: true}}", &thing(""));
    let warnings = render(&packed, &set(&[("replica", "2"), ("key", "swordfish")])).unwrap().warnings;
    assert_eq!(warnings[0].help.as_deref(), Some("did you mean `replicas`?"));
    assert!(warnings.len() == 2 && warnings[1].cause.contains("`key` is given inline"));
}

#[test]
fn two_keys_cannot_become_one() {
    let packed = declaring("{k: {}}", &thing("spec:\n  ${k}: 1\n  b: 2"));
    assert_eq!(render(&packed, &set(&[("k", "c")])).unwrap().objects[0].value()["spec"], json!({"b": 2, "c": 1}));
    assert!(render(&packed, &set(&[("k", "b")])).unwrap_err().contains("two keys become `b`"));
}

#[test]
fn no_error_and_no_name_shows_a_secret() {
    let wave = "  annotations:\n    warehouse.edge.ncr.com/wave: ${key^^}";
    for (declared, manifest) in [
        ("{key: {secret: true, type: integer}}", thing("")),
        ("{key: {secret: true}}", thing(wave)),
        ("{key: {secret: true}}", object("v1 Secret", "${key}", "")),
        ("{key: {}}", object("v1 Secret", "a", "data:\n  a: ${key}")),
    ] {
        let problem = render(&declaring(declared, &manifest), &set(&[("key", "swordfish")])).unwrap_err();
        assert!(!problem.to_lowercase().contains("swordfish"), "{problem}");
    }
}

#[test]
fn a_value_from_a_secret_is_redacted_though_not_declared_secret() {
    let supplied = Supplied { value: "swordfish".into(), origin: Origin::Secret };
    let options = Options { parameters: [("key".to_owned(), supplied)].into(), ..Options::default() };
    let rendered = render(&declaring("{key: {}}", &thing("spec: ${key}")), &options).unwrap();
    assert_eq!(rendered.redactor.redact("got swordfish"), "got [redacted]");
}

#[test]
fn substitution_cannot_outgrow_the_document_limit() {
    let packed = plain(&[("a.yaml", &thing(&format!("spec: {}", "${v}".repeat(100))))]);
    assert!(render(&packed, &set(&[("v", &"x".repeat(1 << 20))])).unwrap_err().contains("--max-document-size"));
}

proptest! {
    #![proptest_config(ProptestConfig { failure_persistence: None, ..ProptestConfig::default() })]

    #[test]
    fn a_value_adds_no_structure_and_is_not_expanded_again(value in "([-:#\"'\n {}\\[&*é]|\\$\\{v\\}|\\$\\$|kind: X|---){1,8}") {
        let packed = plain(&[("a.yaml", &thing("spec:\n  a: ${v}\n  b: <${v}>"))]);
        let wanted = json!({"a": value, "b": format!("<{value}>")});
        prop_assert_eq!(&first(&packed, &set(&[("v", &value)]))["spec"], &wanted);
    }
}
