use serde_json::json;

use super::{first, object, pallet, render, set};
use crate::{
    api::{RenderSpec, Substitute},
    pallet::{
        Definition, Layer, Packed,
        tests::{plain, tgz},
    },
    render::Options,
};

fn thing(spec: &str) -> String {
    object("example.com/v1 Thing", "a", &format!("spec: {spec}"))
}

fn declaring(parameters: &str, spec: &str) -> Packed {
    pallet(&[("pallet.yaml", &format!("name: a\nparameters: {parameters}")), ("runtime/a.yaml", &thing(spec))])
}

fn with(substitute: Substitute, values: &[(&str, &str)]) -> Options {
    Options { spec: RenderSpec { substitute: Some(substitute), ..RenderSpec::default() }, ..set(values) }
}

fn warnings(packed: &Packed, options: &Options) -> String {
    render(packed, options).unwrap().warnings.iter().map(|warning| format!("{warning}\n")).collect()
}

#[test]
fn all_is_strict_in_a_pallet_and_keeps_its_types_and_defaults() {
    let packed = declaring("{s: {default: 3}}", "\n- ${s}\n- ${n}\n- $$ ${unset:=d}");
    assert_eq!(first(&packed, &with(Substitute::All, &[("n", "4")]))["spec"], json!(["3", 4, "$ d"]));
    assert_eq!(warnings(&packed, &with(Substitute::All, &[("n", "4"), ("spare", "x")])), "");
    assert!(render(&packed, &with(Substitute::All, &[])).unwrap_err().contains("parameter `n` has no value"));
}

#[test]
fn all_is_strict_with_no_value_given() {
    let options = with(Substitute::All, &[]);
    assert_eq!(first(&plain(&[("a.yaml", &thing("${a:=d}"))]), &options)["spec"], "d");
    assert!(render(&plain(&[("a.yaml", &thing("${a}"))]), &options).unwrap_err().contains("`a` has no value"));
}

#[test]
fn declared_replaces_nothing_in_a_plain_artifact_and_says_so() {
    let (packed, options) = (plain(&[("a.yaml", &thing("$$ ${v}"))]), with(Substitute::Declared, &[("v", "x")]));
    assert_eq!(first(&packed, &options)["spec"], "$$ ${v}");
    assert!(warnings(&packed, &options).contains("a.yaml:5: `${v}` is left as it is"));
}

#[test]
fn a_folder_with_no_definition_takes_values_as_a_plain_artifact_does() {
    let packed = pallet(&[("a.yaml", &thing("$$ ${cluster}"))]);
    assert_eq!(first(&packed, &set(&[("cluster", "x")]))["spec"], "$ x");
    assert_eq!(first(&packed, &set(&[]))["spec"], "$$ ${cluster}");
    assert!(render(&packed, &set(&[("clustre", "x")])).unwrap_err().contains("did you mean `clustre`?"));
}

#[test]
fn a_folder_that_an_earlier_release_packed_is_as_it_was_and_warns() {
    let unnamed = Definition { name: "unnamed".into(), ..Definition::default() };
    let packed = Packed::new(&unnamed, [(Layer::default(), tgz(&[("a.yaml", &thing("${cluster}"))]))]);
    assert_eq!(first(&packed, &set(&[("cluster", "x")]))["spec"], "${cluster}");
    assert!(warnings(&packed, &set(&[("cluster", "x")])).contains("`substitute: All`"));
    assert_eq!(pallet(&[("a.yaml", &thing("$(HOME)"))]).definition().unwrap(), unnamed);
}

#[test]
fn only_a_placeholder_that_has_a_value_and_is_not_escaped_is_warned_of() {
    let opted_out = "  annotations: {warehouse.edge.ncr.com/substitute: disabled}\nspec: ${d}";
    let manifests = thing("|\n  ${HOME} $${a} ${ab}\n  ${b:=x} ${b} ${#c}") + &object("v1 Pod", "a", opted_out);
    let rendered = render(&plain(&[("a.yaml", &manifests)]), &set(&[])).unwrap();
    let found = rendered.left.warnings(|name| ["a", "b", "c", "d"].contains(&name));
    let found = found.iter().map(|warning| format!("{} {}", warning.place.as_ref().unwrap(), &warning.cause[..6]));
    assert_eq!(Vec::from_iter(found), ["a.yaml:7 `${b}`", "a.yaml:7 `${c}`"]);
    assert_eq!(rendered.warnings, []);
}

#[test]
fn a_placeholder_in_base64_is_warned_of() {
    // `${pin}`.
    let packed = plain(&[("a.yaml", &object("v1 Secret", "a", "data: {key: JHtwaW59}"))]);
    assert!(warnings(&packed, &set(&[("pin", "1")])).starts_with("a.yaml:5: the placeholder for `pin` is left"));
    assert_eq!(warnings(&packed, &set(&[("other", "1")])), "");
}

#[test]
fn a_placeholder_s_default_beside_a_respelt_name_is_warned_of() {
    let packed = plain(&[("a.yaml", &thing("${db_password:=x}"))]);
    assert!(warnings(&packed, &set(&[("DB_PASSWORD", "swordfish")])).contains("although `DB_PASSWORD` is given"));
    assert_eq!(warnings(&packed, &set(&[("DB_PASSWORD", "swordfish"), ("db_password", "y")])), "");
}

#[test]
fn the_descriptions_of_a_crd_are_left_alone_and_its_other_fields_are_not() {
    let spec = |value: &str| {
        let field = json!({"description": "Write ${var} or ${v}, $$", "default": {"description": value}});
        let properties = json!({"description": field, "default": field, "list": {"items": field, "anyOf": [field]}});
        let schema = json!({"openAPIV3Schema": {"description": "${", "properties": properties}});
        json!({"conversion": {"namespace": value}, "versions": [{"schema": schema}]})
    };
    let rest = format!("  annotations: {{description: '${{v}}'}}\nspec: {}", spec("${v}"));
    let packed = plain(&[("a.yaml", &object("apiextensions.k8s.io/v1 CustomResourceDefinition", "a", &rest))]);
    let crd = first(&packed, &set(&[("v", "x")]));
    assert_eq!((&crd["spec"], &crd["metadata"]["annotations"]["description"]), (&spec("x"), &json!("x")));
}
