//! The schemas that `lint` uses, against the real API server.

use std::fs;

use lumper::schema::builtin;

use super::{folder, in_repository, offline};
use crate::support::{eventually, running::Ran, sandbox, shop};

#[tokio::test]
async fn the_schema_file_is_what_the_api_server_serves() {
    let file = in_repository("src/schema/builtin.jsonl");
    let served =
        builtin::generate(&serde_json::from_str(&sandbox().kubectl(&["get", "--raw", "/openapi/v2"])).unwrap());
    if std::env::var_os("LUMPER_BLESS").is_some() {
        fs::write(&file, &served).unwrap();
    }
    assert!(
        fs::read_to_string(&file).unwrap() == served,
        "{} is stale: run this test with LUMPER_BLESS=1",
        file.display()
    );
}

/// Has both judge each manifest, and each must come to the verdict that is given.
fn assert_verdicts(cases: impl IntoIterator<Item = (String, bool)>, crds: &str) {
    for (manifest, is_valid) in cases {
        let dir = folder(&[("a.yaml", &manifest), ("crds.yaml", crds)]);
        let apply = "apply --server-side --dry-run=server --filename=a.yaml".split(' ');
        let server = Ran::of(sandbox().kubectl_command().current_dir(&dir).args(apply));
        let lint = offline(
            &dir,
            if crds.is_empty() { "lint --strict a.yaml" } else { "lint --strict a.yaml --crds crds.yaml" },
        );
        assert_eq!((server.code == 0, lint.code == 0), (is_valid, is_valid), "{manifest}\n{server:?}\n{lint:?}");
    }
}

fn verdicts(valid: &[&str], invalid: &[&str], manifest: impl Fn(&str) -> String) -> Vec<(String, bool)> {
    let cases = valid.iter().map(|it| (it, true)).chain(invalid.iter().map(|it| (it, false)));
    cases.map(|(fields, is_valid)| (manifest(fields), is_valid)).collect()
}

#[test]
fn lint_and_the_api_server_agree_on_a_built_in_kind() {
    let valid = [
        "args: null, env: null, resources: {limits: null}, imagePullPolicy: ''",
        "resources: {limits: {cpu: 0.5, memory: '1e9', ephemeral-storage: 1.5Gi}, requests: {cpu: ' 100m', memory: 1}}",
        "ports: [{containerPort: 53.0, protocol: TCP}, {containerPort: 53, protocol: UDP}]",
        "livenessProbe: {tcpSocket: {port: web}}, readinessProbe: {tcpSocket: {port: 80}}",
    ];
    let invalid = [
        "arg: [a]",
        "args: [1]",
        "command: sleep",
        "tty: 'true'",
        "imagePullPolicy: always",
        "env: [{name: a, value: true}]",
        "env: [{name: a, value: b}, {name: a, value: c}]",
        "env: [null]",
        "ports: [{containerPort: eighty}]",
        "ports: [{containerPort: '80'}]",
        "ports: [{containerPort: 80.5}]",
        "resources: []",
        "resources: {limits: {memory: 1GB}}",
        "resources: {limits: {memory: ''}}",
        "livenessProbe: {tcpSocket: {port: '80'}}",
    ];
    let deployment = |fields: &str| {
        let pod =
            format!("{{metadata: {{labels: {{a: b}}}}, spec: {{containers: [{{name: a, image: a, {fields}}}]}}}}");
        let spec = format!("{{selector: {{matchLabels: {{a: b}}}}, template: {pod}}}");
        format!("apiVersion: apps/v1\nkind: Deployment\nmetadata: {{name: judged}}\nspec: {spec}\n")
    };
    assert_verdicts(verdicts(&valid, &invalid, deployment), "");

    let named = |kind: &str, name: &str| format!("{{apiVersion: {kind}, metadata: {{name: {name:?}}}}}");
    assert_verdicts(verdicts(&["a.b-c"], &["Web", "my_web", " web"], |name| named("v1, kind: ConfigMap", name)), "");
    assert_verdicts([(named("rbac.authorization.k8s.io/v1, kind: Role", "system:My_Role"), true)], "");
}

const CRD: &str = "
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: {name: tills.@shop@.example.com}
spec:
  group: @shop@.example.com
  scope: Namespaced
  names: {kind: Till, plural: tills}
  versions:
    - name: v1
      served: true
      storage: true
      schema:
        openAPIV3Schema:
          type: object
          properties:
            spec:
              type: object
              required: [mode]
              properties:
                mode: {type: string, enum: [Open, Closed], default: Open}
                port: {x-kubernetes-int-or-string: true}
                weight: {type: number}
                prices: {type: object, additionalProperties: {type: integer}}
                anything: {x-kubernetes-preserve-unknown-fields: true}
                printer: {type: object, required: [model], properties: {model: {type: string}}}
                extra: {type: object, x-kubernetes-preserve-unknown-fields: true, properties: {size: {type: integer}}}
                template: {type: object, x-kubernetes-embedded-resource: true, properties: {data: {type: string}}}
";

#[tokio::test]
async fn lint_and_the_api_server_agree_on_a_custom_kind() {
    let shop = shop().await;
    let till = |fields: &str| {
        shop.fill(&format!("apiVersion: @shop@.example.com/v1\nkind: Till\nmetadata: {{name: a, labels: {{a: b}}}}\nspec: {{{fields}}}\n"))
    };
    shop.apply(CRD).await;
    eventually("the kind", async || shop.path(&format!("Till.{}.example.com/a", shop.name)).await.ok_or(String::new()))
        .await;
    let valid = [
        "port: 80, weight: 1, prices: {tea: 2}",
        "port: '80', weight: 0.5, anything: [1, {a: b}], extra: {size: 1, other: {a: b}}",
        "template: {apiVersion: v1, kind: A, metadata: {name: a}, data: a}",
    ];
    let invalid = [
        "mod: Open",
        "mode: open",
        "port: 0.5",
        "port: true",
        "prices: {tea: two}",
        "extra: {size: big}",
        "printer: {}",
    ];
    assert_verdicts(verdicts(&valid, &invalid, till), &shop.fill(CRD));
}
