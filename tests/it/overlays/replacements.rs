//! `replacements` and `vars`.

use lumper::overlay::Error;
use serde_json::json;

use super::{Folder, find, over, shop};

fn replace(source: &str, target: &str) -> Folder {
    shop(&format!("replacements: [{{source: {{{source}}}, targets: [{{{target}}}]}}]"))
}

#[test]
fn a_value_goes_to_every_field_that_the_paths_find() {
    let built = shop("namePrefix: a-")
        .under(
            r"
            replacements:
              - source: {kind: Service, name: web}
                targets:
                  - select: {name: 'web|db'}
                    reject: [{kind: Service.*}, {group: rbac.*}, {labelSelector: tier=back}]
                    fieldPaths:
                      - spec.template.spec.containers.[name=^w].env.[name=O].value
                      - spec.template.spec.containers.*.image
                      - spec.template.spec.containers.0.args.[=--db]
                      - metadata.annotations.[example.com/service]
                      - metadata.labels.example\.com/service
                      - spec.template.spec.volumes.[name=new].hostPath.path
                      - spec.template.spec.tolerations.2.key
                    options: {create: true}
              - path: more.yaml
            ",
        )
        .with(
            "more.yaml",
            "
            - source: {kind: Service, fieldPath: 'spec.ports.[name=https]'}
              targets: [{select: {kind: Till}, fieldPaths: [spec.port, spec.containers.1], options: {create: true}}]
            - {sourceValue: '7', targets: [{select: {kind: Till}, fieldPaths: [spec.size, spec.config]}]}
            ",
        )
        .is_the_same();
    let till = &find(&built, "Till")["spec"];
    assert_eq!([&till["size"], &till["config"], &till["port"]["port"]], [&json!(7), &json!("7"), &json!(443)]);
}

#[test]
fn a_delimiter_takes_and_puts_one_part() {
    for (index, picture) in [(-1, "1.0/shop/web:1.0"), (0, "1.0/web:1.0"), (9, "shop/web:1.0/1.0")] {
        let source = "kind: Till, fieldPath: spec.picture, options: {delimiter: ':', index: 1}";
        let target =
            format!("select: {{kind: Till}}, fieldPaths: [spec.picture], options: {{delimiter: /, index: {index}}}");
        assert_eq!(find(&replace(source, &target).is_the_same(), "Till")["spec"]["picture"], picture);
    }
}

#[test]
fn a_path_goes_on_inside_a_string_of_json_but_not_of_yaml() {
    let data = json!({"flat": r#"{"z": "<", "db": {"host": "x", "port": 1}}"#, "tall": "{\n  \"db\": {}\n}\n", "yaml": "db: {}"});
    let object = json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": "a"}, "data": data}).to_string();
    let into = |paths| {
        let target = format!("{{select: {{}}, fieldPaths: [{paths}], options: {{create: true}}}}");
        over(&object, &format!("replacements: [{{source: {{name: a}}, targets: [{target}]}}]"))
    };
    let built = into("data.flat.db.host, data.tall.db.host").is_the_same();
    assert_eq!(built[0]["data"]["flat"], r#"{"db":{"host":"a","port":1},"z":"\u003c"}"#);
    assert!(matches!(into("data.yaml.db.host").is_refused("inside a string"), Error::NeedsKustomize(_)));
}

#[test]
fn a_replacement_that_finds_too_little_or_too_much_fails() {
    let till = |path: &str| format!("select: {{kind: Till}}, fieldPaths: [{path}]");
    for (source, target, words) in [
        ("name: web", till("spec.config"), "4 objects fit"),
        ("name: nobody", till("spec.config"), "no object fits"),
        ("kind: Till, fieldPath: spec.absent", till("spec.config"), "no field at this path"),
        ("kind: Till, options: {delimiter: /, index: 1}", till("spec.config"), "no part at this `index`"),
        ("kind: Till", till("spec.absent"), "no field at this path"),
        ("kind: Till", till("spec.containers.2.name"), "no field at this path"),
        ("kind: Till", till("spec.size"), "a field of another type"),
        ("kind: Till", "fieldPaths: [a]".into(), "no `select`"),
    ] {
        replace(source, &target).fails_in_both(words);
    }
}

#[test]
fn vars_take_their_values_at_the_very_end() {
    let built = shop(
        "
        commonLabels: {database: $(DB)}
        commonAnnotations: {port: $(PORT), text: 'on $(PORT) $(UNKNOWN) $$(DB) $(ALL) $( $'}
        vars:
          - {name: DB, objref: {apiVersion: apps/v1, kind: StatefulSet, name: db}}
          - {name: PORT, objref: {version: v1, kind: Service, name: web}, fieldref: {fieldpath: 'spec.ports[1].port'}}
          - {name: ALL, objref: {apiVersion: v1, kind: Service, name: web}, fieldref: {fieldPath: spec.ports}}
        ",
    )
    .under("namePrefix: a-")
    .is_the_same();
    let container = &find(&built, "Deployment")["spec"]["template"]["spec"]["containers"][0];
    assert_eq!(container["args"], json!(["--db=a-db", "--price=$5"]));
    let var = |kind| format!("vars: [{{name: A, objref: {{apiVersion: v1, kind: {kind}, name: web}}}}]");
    shop(&var("Pod")).fails_in_both("the var `A` has no object");
    shop(&var("Service")).under(&var("Service")).fails_in_both("declared twice");
}
