//! Small inputs that ask for too much, and large ones that do not.

use lumper::{
    manifest::{Bounds, Problem, ProblemKind, Warnings},
    overlay::{self, Error, Limits},
};

use super::{Folder, LIMITS, over, root, shop};

const SMALL: Limits =
    Limits { bounds: Bounds { document_size: 1 << 20, ..Bounds::DEFAULT }, objects: 500, bytes: 8 << 20 };
const BOX: &str = "{apiVersion: x/v1, kind: Box, metadata: {name: a}, spec: {text: ab, map: {k: v}}}";

#[track_caller]
fn is_too_large(folder: &Folder, words: &str) {
    let problem = Problem::from(overlay::build(folder, "", &SMALL, &mut Warnings::default()).map(drop).unwrap_err());
    assert!(problem.kind == ProblemKind::TooLarge && problem.place.is_some(), "{problem}");
    assert!(problem.to_string().contains(words), "{problem}");
}

/// Each level includes the one below it twice, under two prefixes.
fn diamonds(levels: usize, bottom: &str) -> Folder {
    let mut folder = root(&format!("resources: [l{levels}]"))
        .with("l0/kustomization.yaml", "resources: [all.yaml]")
        .with("l0/all.yaml", bottom);
    for level in 1..=levels {
        folder =
            folder.with(&format!("l{level}/kustomization.yaml"), &format!("resources: [../a{level}, ../b{level}]"));
        for side in ["a", "b"] {
            let text = format!("resources: [../l{}]\nnamePrefix: {side}", level - 1);
            folder = folder.with(&format!("{side}{level}/kustomization.yaml"), &text);
        }
    }
    folder
}

fn operations(list: impl Iterator<Item = String>) -> Folder {
    over(BOX, "patches: [{target: {}, path: p.yaml}]").with("p.yaml", &String::from_iter(list))
}

#[test]
fn a_cycle_is_refused() {
    let ring = root("resources: [a]").with("a/kustomization.yaml", "resources: [../b]");
    ring.clone()
        .with("b/kustomization.yaml", "resources: [../a]")
        .fails_in_both("b/kustomization.yaml:1: the kustomizations form a cycle");
    ring.with("b/kustomization.yaml", "transformers: [.]").fails_in_both("form a cycle");
    root("resources: [a/b]")
        .with("a/b/kustomization.yaml", "resources: [..]")
        .with("a/kustomization.yaml", "resources: []")
        .fails_in_both("takes that for a cycle");
}

#[test]
fn a_path_out_of_the_artifact_is_refused() {
    for path in ["../x", "a/../../x", "/x"] {
        for field in [
            "bases: [@]",
            "components: [@]",
            "patches: [{path: @}]",
            "secretGenerator: [{name: a, files: [k=@]}]",
            "configurations: [@]",
            "transformers: [@]",
            "replacements: [{path: @}]",
        ] {
            let error = shop(&field.replace('@', path))
                .is_refused(&format!("kustomization.yaml:2: the path `{path}` leads out"));
            assert!(matches!(error, Error::Invalid(_)));
        }
    }
}

#[test]
fn bases_that_multiply_are_refused() {
    assert_eq!(diamonds(3, BOX).is_the_same().as_array().unwrap().len(), 8);
    let ten = String::from_iter(
        (0..10).map(|index| format!("---\n{}\n", BOX.replace("name: a", &format!("name: a{index}")))),
    );
    is_too_large(&diamonds(30, &ten), "--max-objects");
    is_too_large(&diamonds(30, "# nothing"), "--max-unpacked-size");
    is_too_large(&diamonds(30, &BOX.replace("ab", &"x".repeat(200_000))), "--max-unpacked-size");
    is_too_large(&diamonds(40, BOX), "more than 64 deep");
}

#[test]
fn copies_that_multiply_are_refused() {
    is_too_large(
        &operations((0..60).map(|index| format!("- {{op: copy, from: /spec, path: /spec/k{index}}}\n"))),
        "--max-document-size",
    );
    for (path, target) in [
        ("spec", "spec.map.k@], options: {create: true"),
        ("spec.text", "spec.text], options: {delimiter: ',', index: -1"),
    ] {
        let entry = format!(
            "- {{source: {{name: a, fieldPath: {path}}}, targets: [{{select: {{}}, fieldPaths: [{target}}}}}]}}\n"
        );
        let entries = String::from_iter((0..60).map(|index| entry.replace('@', &index.to_string())));
        is_too_large(&over(BOX, &format!("replacements:\n{entries}")), "--max-document-size");
    }
    let long = "x".repeat(100_000);
    let uses = BOX
        .replace("name: a", &format!("name: a, labels: {{a: {}}}", "$(A)".repeat(10_000)))
        .replace("text: ab", &format!("text: {long}"));
    let var = "vars: [{name: A, objref: {apiVersion: x/v1, kind: Box, name: a}, fieldref: {fieldPath: spec.text}}]";
    is_too_large(&over(&uses, var), "--max-unpacked-size");
    for fields in [
        "commonAnnotations: {a: @}",
        "namePrefix: @",
        "namespace: @",
        "patches: [{target: {}, patch: '{kind: A, metadata: {name: a}, b: @}'}]",
    ] {
        is_too_large(&diamonds(7, BOX).under(&fields.replace('@', &long)), "--max-unpacked-size");
    }
}

#[test]
fn work_that_multiplies_is_refused() {
    let patch = "- {target: {name: '.*z'}, patch: '- {op: remove, path: /a}'}\n";
    is_too_large(&diamonds(7, BOX).under(&format!("patches:\n{}", patch.repeat(1500))), "too many changes");
}

#[test]
fn nesting_is_bounded_however_it_is_made() {
    let deeper = "- {op: add, path: /new, value: {}}\n- {op: move, from: /spec, path: /new/a}\n- {op: move, from: /new, path: /spec}\n";
    is_too_large(&operations((0..1000).map(|_| deeper.to_owned())), "--max-depth");
    let labels = format!("labels: [{{pairs: {{a: b}}, fields: [{{path: {}a, create: true}}]}}]", "a/".repeat(100_000));
    is_too_large(&over(BOX, &labels), "--max-depth");
    let target = format!("{{select: {{}}, fieldPaths: [{}a], options: {{create: true}}}}", "a.".repeat(100_000));
    is_too_large(&over(BOX, &format!("replacements: [{{sourceValue: a, targets: [{target}]}}]")), "--max-depth");
    shop(&format!("patches: [{{patch: '[]', target: {{name: '{}'}}}}]", "(".repeat(100_000)))
        .is_refused("regular expression");
}

#[test]
fn the_deepest_object_below_the_most_layers_fits_the_stack() {
    let object = BOX.replace("{k: v}", &format!("{}1{}", "{k: ".repeat(398), "}".repeat(398)));
    let fields =
        "patches: [{path: all.yaml}, {target: {}, patch: '- {op: copy, from: /spec, path: /b}'}]\nimages: [{name: a}]";
    let folder = (0..63).fold(over(&object, fields), |folder, _| folder.under(""));
    let limits = Limits { bounds: Bounds { depth: 400, ..Bounds::DEFAULT }, ..LIMITS };
    assert_eq!(overlay::build(&folder, "", &limits, &mut Warnings::default()).unwrap().len(), 1);
}

/// The budget counts every look at an object, so one that grows with the input shows that nothing is quadratic.
#[test]
fn many_copies_of_a_base_with_a_patch_each_take_linear_work() {
    const COPIES: usize = 1500;
    let pod = "{apiVersion: v1, kind: Pod, metadata: {name: pod}, spec: {volumes: [{configMap: {name: settings}}]}}";
    for (field, target) in [("namespace: s@", "namespace: s@"), ("namePrefix: s@-", "name: s@-pod")] {
        let each = |text: &str| String::from_iter((0..COPIES).map(|index| text.replace('@', &index.to_string())));
        let patch = format!("- {{target: {{kind: Pod, {target}}}, patch: '- {{op: add, path: /a, value: 1}}'}}\n");
        let mut folder = root(&format!("resources:\n{}patches:\n{}", each("- s@\n"), each(&patch)))
            .with("base/kustomization.yaml", "resources: [pod.yaml]\nconfigMapGenerator: [{name: settings}]")
            .with("base/pod.yaml", pod);
        for index in (0..COPIES).map(|index| index.to_string()) {
            folder = folder.with(
                &format!("s{index}/kustomization.yaml"),
                &format!("resources: [../base]\n{}", field.replace('@', &index)),
            );
        }
        let limits = Limits { bytes: COPIES as u64 * 24_000, ..LIMITS };
        let built = overlay::build(&folder, "", &limits, &mut Warnings::default()).unwrap();
        let follows =
            |node: &lumper::manifest::Node| node["spec"].to_json().contains("settings-") && node.get("a").is_some();
        assert_eq!(built.iter().filter(|it| follows(&it.node)).count(), COPIES);
    }
}
