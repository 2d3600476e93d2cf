//! `lumper lint`, on files, pallets and folders of pallets.

use serde_json::{Value, json};

use super::{folder, offline};
use crate::support::manifests::config_map;

const WEB: &str = "\
apiVersion: v1
kind: Service
metadata: {name: web}
spec:
  ports:
    - port: 80
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: web
spec:
  replicas: 2
  template:
    spec:
      containers:
        - name: web
          imagePullPolicy: Always
          env:
            - name: DEBUG
              value: 'true'
          ports:
            - containerPort: 8080
          resources:
            limits:
              memory: 1Gi
";

const SHIPMENT: &str =
    "apiVersion: warehouse.edge.ncr.com/v1alpha1\nkind: Shipment\nmetadata: {name: a}\nspec:\n  prun: true\n";

const CRD: &str = "\
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: {name: tills.example.com}
spec:
  group: example.com
  scope: Namespaced
  names: {kind: Till, plural: tills}
  versions:
    - name: v1
      served: true
      schema: {openAPIV3Schema: {type: object, properties: {drawers: {type: integer}}}}
";

const TILL: &str = "apiVersion: example.com/v1\nkind: Till\nmetadata: {name: a}\ndrawer: 2\n";

/// Each finding as `severity file:line`.
fn places(files: &[(&str, &str)], arguments: &str, code: i32) -> Vec<String> {
    let ran = offline(&folder(files), &format!("lint -o json {arguments}")).exits(code);
    let place = |it: &Value| format!("{} {}:{}", it["severity"], it["file"], it["line"]).replace('"', "");
    serde_json::from_str::<Vec<Value>>(&ran.out).unwrap().iter().map(place).collect()
}

#[test]
fn a_wrong_field_or_type_is_one_error_with_its_file_and_line() {
    offline(&folder(&[("web.yaml", WEB)]), "lint --strict").exits(0);
    for (right, wrong, line, words) in [
        ("replicas:", "replica:", 13, "`spec.replica` is an unknown field\n  help: did you mean `replicas`?"),
        ("8080", "eighty", 23, "containerPort` must be a whole number, not a string"),
        ("port: 80", "port: \"80\"", 6, "Service/web: `spec.ports[0].port` must be a whole number"),
        ("'true'", "true", 21, "must be a string, not a boolean\n  help: quote it"),
        ("1Gi", "1GB", 26, "is not a quantity"),
        ("Always", "always", 18, "did you mean `Always`?"),
    ] {
        let dir = folder(&[("web/pallet.yaml", "name: web"), ("web/runtime/a.yaml", &WEB.replace(right, wrong))]);
        let ran = offline(&dir, "lint web").exits(1).says(&format!("error: web/runtime/a.yaml:{line}: ")).says(words);
        assert_eq!(ran.out, "web: 1 error, no warnings\n");
    }
}

#[test]
fn a_file_is_checked_alone_whatever_its_name_and_lumpers_own_kinds_are_known() {
    for name in ["shipment.yaml", "some/Shipment.YML", "shipment.txt", ".shipment"] {
        let dir = folder(&[(name, SHIPMENT), ("broken.yaml", "[")]);
        let found: Value = serde_json::from_str(&offline(&dir, &format!("lint {name} -o json")).exits(1).out).unwrap();
        let (message, help) = ("Shipment/a: `spec.prun` is an unknown field", "did you mean `prune`?");
        assert_eq!(found, json!([{"severity": "error", "file": name, "line": 5, "message": message, "help": help}]));
    }
    assert_eq!(places(&[("a.yaml", SHIPMENT), ("b.yaml", "[")], "a.yaml b.yaml c.yaml", 1).len(), 3);
    offline(&folder(&[("web.yaml", WEB)]), "render web.yaml").exits(0).says("kind: Deployment");
}

#[test]
fn a_file_in_a_pallet_has_its_parameters_and_only_its_own_faults() {
    let web = WEB.replace("replicas: 2", "replicas: ${n}").replace("name: web}", "name: 'web-${n}'}");
    let definition = "name: web\nparameters: {n: {type: integer}}";
    let files = [("web/pallet.yaml", definition), ("web/runtime/web.yaml", &web), ("web/infra/other.yaml", SHIPMENT)];
    for path in ["web/runtime/web.yaml", "web/runtime"] {
        assert_eq!(places(&files, path, 0), [""; 0], "{path}");
    }
    for path in ["web/infra/other.yaml", "web/pallet.yaml", "./web/", "web/infra"] {
        assert_eq!(places(&files, path, 1), ["error web/infra/other.yaml:5"], "{path}");
    }
}

#[test]
fn a_folder_of_pallets_is_checked_whole_and_shares_its_crds() {
    let files = [
        ("shipment.yaml", SHIPMENT),
        ("renovate.json", "{}"),
        ("apps/till/pallet.yaml", "name: till"),
        ("apps/till/runtime/till.yaml", TILL),
        ("broken/pallet.yaml", "name: broken\ntypo: 1"),
        ("operator/pallet.yaml", "name: operator\nparameters: {size: {}}"),
        ("operator/runtime/crd.yaml", &(CRD.to_owned() + &config_map("a", "${size}"))),
        ("charts/x/templates/a.yaml", "apiVersion: {{ .Values }}"),
    ];
    let wanted = ["error apps/till/runtime/till.yaml:4", "error broken/pallet.yaml:2", "error shipment.yaml:5"];
    assert_eq!(places(&files, ". --set size=1", 1), wanted);
    offline(&folder(&files), "lint").says("note: ./charts is not checked");
}

#[test]
fn a_custom_kind_is_checked_once_its_crd_is_known_and_named_until_then() {
    let dir =
        folder(&[("app/till.yaml", TILL), ("crds/nested/till.yaml", CRD), ("old.yaml", &TILL.replace("v1", "v0"))]);
    offline(&dir, "lint --strict app").exits(0).says("checked only with --crds: Till");
    offline(&dir, "lint app --crds crds").exits(1).says("did you mean `drawers`?");
    offline(&dir, "lint app --crds app").exits(1).says("finds no CustomResourceDefinition");
    offline(&dir, "lint old.yaml --crds crds").exits(0).says("write `apiVersion: example.com/v1`");
    assert_eq!(places(&[("a.yaml", TILL), ("z.yaml", CRD)], "", 1), ["error a.yaml:4"]);
}

#[test]
fn a_parameter_with_no_value_yet_is_judged_only_by_its_type() {
    let web = WEB.replace("replicas: 2", "replicas: ${n}").replace("Always", "${pull}").replace("1Gi", "${memory}B");
    assert_eq!(places(&[("a.yaml", &web)], "--strict", 0), [""; 0]);
    let named = web.replace("name: web}", "name: '${site}'}");
    assert_eq!(places(&[("a.yaml", &named)], "--strict", 0), [""; 0]);
    assert_eq!(places(&[("a.yaml", &named.replace("replicas:", "replica:"))], "", 1), ["error a.yaml:13"]);
    let typed = "name: web\nparameters: {n: {type: integer}, pull: {}, memory: {}}";
    let files = [("pallet.yaml", typed), ("runtime/a.yaml", &web)];
    assert_eq!(places(&files, "--strict", 0), [""; 0]);
    assert_eq!(places(&files, "--set memory=1G", 1), ["error runtime/a.yaml:26"]);
    let untyped = folder(&[("pallet.yaml", &typed.replace("type: integer", "")), files[1]]);
    offline(&untyped, "lint").exits(1).says("runtime/a.yaml:13: ").says("give the parameter that `type`");
}

#[test]
fn a_secrets_default_and_a_directive_with_no_effect_are_warned_of_and_no_value_is_shown() {
    let definition = "name: a\nparameters: {pin: {secret: true, default: hunter2}}";
    let marked = |metadata: &str| config_map(&format!("a, {metadata}"), "${pin}");
    for metadata in
        ["annotations: {warehouse.edge.ncr.com/prun: disabled}", "labels: {warehouse.edge.ncr.com/prune: disabled}"]
    {
        let dir = folder(&[("pallet.yaml", definition), ("runtime/a.yaml", &marked(metadata))]);
        offline(&dir, "lint")
            .exits(0)
            .says("`pin` has a default")
            .says("the annotation `warehouse.edge.ncr.com/prune`");
        offline(&dir, "lint --strict").exits(1).says("no errors, 2 warnings");
    }
    let web = WEB.replace("Always", "${pin}").replace("replicas:", "${pin}:");
    let ran =
        offline(&folder(&[("pallet.yaml", definition), ("runtime/a.yaml", &web)]), "lint").exits(1).says("2 errors");
    assert!(!ran.err.contains("hunter2"), "{}", ran.err);
}
