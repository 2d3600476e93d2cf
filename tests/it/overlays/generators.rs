//! `configMapGenerator` and `secretGenerator`.

use serde_json::json;

use super::{find, root, shop};

#[test]
fn every_source_gives_the_same_data_and_the_same_hash() {
    let sources = r#"literals: [a=1, 'b="quoted"', "c=x=y", d=, "e='", 'f=<&> é', g=yes], envs: [vars.env], env: old.env,
        files: [conf/app.ini, other=conf/app.ini, picture, odd]"#;
    let fields = format!(
        "configMapGenerator: [{{name: settings, {sources}}}, {{name: empty}}]\n\
         secretGenerator: [{{name: keys, {sources}}}, {{name: none, type: kubernetes.io/tls}}]"
    );
    let built = shop(&fields)
        .with("vars.env", "\u{feff}# note\r\n  A=1 \r\n\r\nB=\"kept\"\nC\n=lost\nD=a=b")
        .with("old.env", "E=5\n")
        .with("conf/app.ini", &"[section]\nkey = a value that fills more than one line of base64\n".repeat(2))
        .with_bytes("picture", b"\xff\x00\x01")
        .with_bytes("odd", "\n  lead\ttab \r\n\u{8}\u{c}\u{2028}😀\n\n".as_bytes())
        .is_the_same();
    let volumes = &find(&built, "Deployment")["spec"]["template"]["spec"]["volumes"];
    assert!(volumes[0]["configMap"]["name"].as_str().unwrap().starts_with("settings-"));
}

#[test]
fn options_come_from_the_generator_and_from_the_kustomization() {
    let built = root(
        "
        generatorOptions: {labels: {a: shared, b: shared}, annotations: {c: '1'}}
        configMapGenerator:
          - {name: one, namespace: x, options: {labels: {a: own}, immutable: true, disableNameSuffixHash: true}}
          - {name: '123', literals: [a=b]}
        ",
    )
    .is_the_same();
    assert_eq!(built[0]["metadata"]["labels"], json!({"a": "own", "b": "shared"}));
}

#[test]
fn an_overlay_merges_or_replaces_what_a_base_has() {
    let base = root(
        "
        resources: [plain.yaml]
        namePrefix: a-
        namespace: shop
        configMapGenerator:
          - {name: merged, literals: [a=1, b=1], options: {labels: {old: x}, immutable: true}}
          - {name: replaced, literals: [a=1], options: {annotations: {old: x}}}
          - {name: unhashed, literals: [a=1]}
        secretGenerator: [{name: keys, type: example.com/x, literals: [a=1]}]
        ",
    );
    let built = base
        .with(
            "plain.yaml",
            "{apiVersion: v1, kind: ConfigMap, metadata: {name: plain, finalizers: [a]}, data: {n: 1, z: null}}",
        )
        .under(
            "
            configMapGenerator:
              - {name: merged, behavior: merge, literals: [b=2]}
              - {name: a-replaced, namespace: shop, behavior: replace, literals: [b=2]}
              - {name: unhashed, behavior: merge, options: {disableNameSuffixHash: true}}
              - {name: plain, behavior: merge, literals: [b=2]}
            secretGenerator: [{name: keys, behavior: merge, literals: [b=2]}]
            ",
        )
        .is_the_same();
    assert_eq!(built[0]["data"], json!({"a": "1", "b": "2"}));
}

#[test]
fn the_hash_is_of_the_patched_data() {
    let generator = "secretGenerator: [{name: keys, literals: [a=1]}]";
    let patch = "{apiVersion: v1, kind: Secret, metadata: {name: keys}, stringData: {b: two}}";
    let [plain, patched] = [String::new(), format!("patches: [{{patch: '{patch}'}}]")]
        .map(|fields| root(generator).under(&fields).is_the_same()[0]["metadata"]["name"].clone());
    assert_ne!(plain, patched);
}

#[test]
fn built_in_generators_can_be_named() {
    let built = shop("generators: [more/generators.yaml]\ngeneratorOptions: {labels: {not: used}}")
        .with("a.env", "A=1")
        .with(
            "more/generators.yaml",
            "
            {apiVersion: builtin, kind: ConfigMapGenerator, metadata: {name: settings}, envs: [a.env]}
            ---
            {apiVersion: builtin, kind: SecretGenerator, metadata: {name: x, namespace: data}, name: keys, literals: [a=b]}
            ",
        )
        .is_the_same();
    assert_eq!(find(&built, "ConfigMap")["data"], json!({"A": "1"}));
}

#[test]
fn a_faulty_generator_fails() {
    for (entries, words) in [
        ("{name: a, behavior: merge}", "no ConfigMap a to merge"),
        ("{name: a}, {name: a}", "exists already"),
        ("{name: a, literals: [k=1, k=2]}", "this key twice"),
        ("{name: a, literals: [k]}", "not `key=value`"),
        ("{name: a, files: [gone]}", "no file or folder `gone`"),
        ("{name: a, files: [a=b=c]}", "neither `path` nor `key=path`"),
        ("{name: a, envs: [wide.env]}", "not UTF-8"),
        ("{literals: [k=1]}", "no `name`"),
        (r#"{name: a, literals: ["k=\x7f"]}"#, "control character"),
    ] {
        root(&format!("configMapGenerator: [{entries}]"))
            .with_bytes("wide.env", b"\xff\xfeA\0=\0")
            .fails_in_both(words);
    }
}
