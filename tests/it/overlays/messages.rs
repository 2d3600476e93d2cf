//! Where a fault is said to be, and what is left to the real kustomize.

use lumper::{
    manifest::{Data, Node, Style},
    overlay::Error,
};

use super::{over, root, shop};

#[test]
fn a_message_gives_the_file_and_the_line() {
    let inline = "patches:\n- target: {kind: Till}\n  patch: |\n\n    - {op: add, path: /a, value: 1}\n    - {op: remove, path: /b}";
    let broken = "patches:\n- patch: |\n    kind: Till\n    spec: a: b";
    for (folder, start) in [
        (
            shop("\n\nnamePrefx: a").under(""),
            "base/kustomization.yaml:3: kustomize has no field `namePrefx` here\n  help: did you mean `namePrefix`?",
        ),
        (
            root("resources:\n- a\n- gone.yaml").with("a/kustomization.yaml", "resources: []"),
            "kustomization.yaml:3: there is no file",
        ),
        (shop(inline), "kustomization.yaml:7: Till till: the object has nothing"),
        (shop(broken), "kustomization.yaml:5: invalid YAML"),
        (over("kind: A\nmetadata: {name: a}\n---\nkind: B", ""), "all.yaml:4: this is not a Kubernetes object"),
        (
            over("kind: A\nmetadata:\n  name: a\n  labels: [a]", "commonLabels: {a: b}"),
            "all.yaml:4: A a: this is a list",
        ),
        (
            root("secretGenerator: [{name: a, envs: [a.env]}]").with("a.env", "A=1\n\nA=2"),
            "a.env:3: the generator has this key twice",
        ),
    ] {
        let error = folder.is_refused(start);
        assert!(error.to_string().starts_with(start) && matches!(error, Error::Invalid(_)), "{error}");
    }
}

#[test]
fn each_value_keeps_its_file_its_line_and_its_quotes() {
    let built = over("apiVersion: x/v1\nkind: Box\nmetadata: {name: a}\nown: ${a}\nquoted: '${b}'\npatched: 1", "")
        .under("patches:\n- path: p.yaml\n- target: {}\n  patch: |\n    - op: add\n      path: /added\n      value: '${d}'")
        .with("p.yaml", "apiVersion: x/v1\nkind: Box\nmetadata: {name: a}\n\npatched: ${c}")
        .build()
        .unwrap();
    let source = |Node { line, data }: &Node| {
        (built[0].file.on(*line).to_string(), matches!(data, Data::Scalar(_, Style::Plain)))
    };
    let sources = ["own", "quoted", "patched", "added"].map(|key| source(&built[0].node[key]));
    let wanted =
        [("base/all.yaml:4", true), ("base/all.yaml:5", false), ("p.yaml:5", true), ("kustomization.yaml:8", false)];
    assert_eq!(sources, wanted.map(|(place, is_plain)| (place.to_owned(), is_plain)));
}

#[test]
fn what_needs_the_real_kustomize_is_named() {
    let plugin =
        |version, kind| format!("transformers: ['{{apiVersion: {version}, kind: {kind}, metadata: {{name: a}}}}']");
    for (fields, words) in [
        ("bases: ['https://user:hunter2@git.invalid/a/b']", "remote resources"),
        ("components: [github.com/a/b//c?ref=v1]", "remote resources"),
        ("bases: ['git@git.invalid:a/b']", "remote resources"),
        ("patches: [{path: 'https://git.invalid/p.yaml'}]", "remote resources"),
        ("helmCharts: [{name: a}]", "`helmCharts`"),
        ("openapi: {path: a.json}", "`openapi`"),
        ("crds: [a.json]", "`crds`"),
        ("validators: [a.yaml]", "`validators`"),
        ("buildMetadata: [managedByLabel]", "`buildMetadata`"),
        (&plugin("example.com/v1", "Sealer"), "plugins, such as this `Sealer`"),
        (&plugin("builtin", "ValueAddTransformer"), "the `ValueAddTransformer`"),
    ] {
        let error = shop(fields).is_refused(&format!("kustomization.yaml:2: Lumper does not build {words}"));
        assert!(matches!(error, Error::NeedsKustomize(_)) && !error.to_string().contains("hunter2"), "{error}");
    }
}

#[test]
fn no_message_quotes_a_value() {
    let secret = "{apiVersion: v1, kind: Secret, metadata: {name: a}, size: 1, stringData: {key: hunter2}}";
    let replace = |source, path| {
        format!(
            "replacements: [{{source: {{fieldPath: stringData.key, {source}}}, targets: [{{select: {{}}, fieldPaths: [{path}]}}]}}]"
        )
    };
    for fields in [
        "secretGenerator: [{name: b, literals: [hunter2]}]",
        "secretGenerator: [{name: b, envs: [a.env]}]",
        "patches: [{target: {}, patch: '- {op: test, path: /stringData/key, value: hunter2x}'}]",
        "patches: [{target: {}, patch: '{kind: A, metadata: {name: a}, stringData: hunter2}'}]",
        "patches: [{target: {}, patch: '{kind: A, metadata: {name: a}, stringData: {$patch: hunter2}}'}]",
        &replace("name: a", "size"),
        &replace("options: {delimiter: x, index: 4}", "size"),
        &replace("name: a", "stringData.key.deeper"),
    ] {
        let error = over(secret, fields).with("a.env", "hunter2\nhunter2").is_refused("help: ");
        assert!(!error.to_string().contains("hunter2"), "{error}");
    }
}
