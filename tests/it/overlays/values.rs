//! YAML that kustomize reads otherwise than kubectl, or changes by writing it out.

use serde_json::json;

use super::{Folder, SHOP, over, root, unindent};

const HEAD: &str = "apiVersion: x/v1\nkind: Box\nmetadata:\n  name: a\n";
const MERGE: &str = "patches: [{patch: '{apiVersion: x/v1, kind: Box, metadata: {name: a}}'}]";
const OPERATION: &str = "patches: [{target: {}, patch: '- {op: add, path: /z, value: 1}'}]";

fn boxed(body: &str, fields: &str) -> Folder {
    over(&format!("{HEAD}{}", unindent(body)), fields)
}

#[test]
fn scalars_mean_what_they_mean_to_kustomize() {
    let body = "
        words:
          on: yes
          n: Off
        numbers: [0644, 0x1f, 1_000, 1.0, 1e3, 089, 12345678, 9007199254740993, 1.5e-7, True, ~, 1:30]
        times:
          - 2026-01-02
          - 2026-1-2 3:04:05.10
          - 2026-01-02t03:04:05+01:00
          - 2026-02-30
          - 2026-01-02T03:04:05
          - [2026-01-02, 2026-01-02T03:04:05.000Z]
        ";
    for fields in ["", MERGE, OPERATION] {
        let built = boxed(body, fields).is_the_same();
        assert_eq!(built[0]["words"], json!({"on": "yes", "n": "Off"}));
        assert_eq!(built[0]["times"][0], "2026-01-02T00:00:00Z");
    }
}

#[test]
fn annotations_become_strings_and_labels_do_not() {
    let built = over(
        &format!(
            "{HEAD}  labels: {{a: 1}}\n  annotations: {{a: 1.10, b: null, c: {{d: e}}, config.kubernetes.io/index: '0'}}"
        ),
        "",
    );
    assert_eq!(built.is_the_same()[0]["metadata"]["annotations"], json!({"a": "1.10", "b": "null", "c": ""}));
    assert_eq!(over(&format!("{HEAD}  annotations: {{}}"), "").is_the_same()[0]["metadata"], json!({"name": "a"}));
}

#[test]
fn any_merge_patch_drops_keys_that_have_no_value() {
    let body = "spec:\n  blank:\n  spelt: null\n  list:\n  - blank:\n";
    assert_eq!(boxed(body, MERGE).is_the_same()[0]["spec"], json!({"spelt": null, "list": [{"blank": null}]}));
    assert!(boxed(body, OPERATION).under(MERGE).is_the_same()[0]["spec"].get("blank").is_some());
}

#[test]
fn a_patched_value_keeps_the_old_quotes() {
    let patch = "patches: [{patch: '{apiVersion: x/v1, kind: Box, metadata: {name: a}, quoted: 2, bare: \"2\"}'}]";
    let built = boxed("quoted: '1'\nbare: 1", patch).is_the_same();
    assert_eq!([&built[0]["quoted"], &built[0]["bare"]], ["2", "2"]);
}

#[test]
fn blocks_come_out_as_kustomize_writes_them() {
    let lines = [
        "a\n  b\n",
        "a\n\n  b\n",
        "a\n    b\n  c\n",
        "a\n\n    b\n\n\n",
        "  a\n  b\n\n  c\n\n\n  d\n",
        "a \n    b\n",
        "a\n    😀\n",
        "a\n  \tb\n",
    ];
    let blocks =
        [">2", ">2-", ">2+", "|2", "|2+"].iter().flat_map(|head| lines.map(|text| format!("{head}\n  {text}")));
    let body = String::from_iter(blocks.enumerate().map(|(index, block)| format!("k{index}: {block}")));
    for fields in ["", OPERATION] {
        assert_eq!(boxed(&body, fields).is_the_same()[0]["k2"], "a\n\n  b\nc\n");
    }
    assert_eq!(boxed("last: |\n  no line break", "").is_the_same()[0]["last"], "no line break");
    let inline = "patches:\n- target: {}\n  patch: |\n    - op: add\n      path: /z\n      value: |\n        trimmed\n";
    assert_eq!(boxed("", inline).is_the_same()[0]["z"], "trimmed");
}

#[test]
fn a_written_key_wins_over_a_merge_below_it() {
    let built = boxed("a: &a {k: 1, j: 1}\nb: &b {k: 2, i: 2}\nc: {j: 0, <<: [*a, *b]}", "").is_the_same();
    assert_eq!(built[0]["c"], json!({"k": 1, "j": 0, "i": 2}));
}

#[test]
fn a_repeated_key_or_a_number_as_a_key_fails() {
    boxed("data: {a: 1, a: 2}", "").fails_in_both("all.yaml:5: the key `a` is repeated");
    boxed("data: {9000: a}", "").fails_in_both("all.yaml:5: kustomize takes only strings as keys");
}

#[test]
fn lists_are_unwrapped() {
    let pod = |name| format!("{{apiVersion: v1, kind: Pod, metadata: {{name: {name}}}}}");
    let list = |kind, items: &str| format!("{{apiVersion: v1, kind: {kind}, items: [{items}]}}");
    let inner = format!("{}, {}", list("PodList", &pod("a")), pod("b"));
    let built = root("resources: [one.yaml, two.yaml]\nsortOptions: {order: fifo}")
        .with("one.yaml", &list("List", &inner))
        .with("two.yaml", &format!("{}\n---\n{{}}\n---\n{}\n---\n", list("List", &pod("c")), pod("d")))
        .is_the_same();
    assert_eq!(built.as_array().unwrap().len(), 4);
}

#[test]
fn files_as_windows_saves_them_give_the_same_objects() {
    let windows = |text: &str| format!("\u{feff}{}", text.replace('\n', "\r\n"));
    let wide = |text: &str| Vec::from_iter(windows(text).encode_utf16().flat_map(u16::to_le_bytes));
    let kustomization = "resources:\n- all.yaml\nnamePrefix: a-\n";
    let clean = root(kustomization).with("all.yaml", SHOP);
    let saved = root(&windows(kustomization)).with("all.yaml", &windows(SHOP));
    assert_eq!(saved.with_bytes("kustomization.yaml", &wide(kustomization)).is_the_same(), clean.is_the_same());
    clean.with_bytes("all.yaml", &wide(SHOP)).is_refused("save the file as UTF-8");
}
