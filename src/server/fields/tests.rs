use proptest::prelude::*;
use serde_json::json;

use super::*;

/// Paths with `/` between their keys. A bare word is a field, and `[x]` the item named `x`.
fn paths(text: &str) -> BTreeSet<Path> {
    let key = |word: &str| match word.strip_prefix('[') {
        Some(name) => format!("k:{}", json!({"name": name.trim_end_matches(']')})),
        None => format!("f:{}", word.replace('~', "/")),
    };
    text.split_whitespace().map(|path| path.split('/').map(key).collect()).collect()
}

fn manager(name: &str, fields: &str) -> Manager {
    let (name, subresource) = name.split_once('@').unwrap_or((name, ""));
    let applies = ["lumper", IGNORED_MANAGER, "kustomize-controller"].contains(&name);
    let mut manager = Manager {
        manager: name.into(),
        operation: if applies { "Apply" } else { "Update" }.into(),
        subresource: subresource.into(),
        ..Manager::default()
    };
    manager.set_paths(&paths(fields));
    manager
}

fn ours(fields: &str) -> Manager {
    manager("lumper", fields)
}

const TERMS: Takeover = Takeover { ours: "lumper", adopting: false, merge: false, ignored: &[] };

proptest! {
    #[test]
    fn a_field_set_reads_back_as_it_was_written(
        set in prop::collection::btree_set(prop::collection::vec("f:[abc]", 1..4), 0..12)
    ) {
        let mut manager = Manager::default();
        manager.set_paths(&set);
        prop_assert_eq!(manager.paths(), set);
    }
}

#[test]
fn the_signature_changes_with_drift_and_with_nothing_else() {
    let own = ours("spec/image spec/size");
    let sign = |managers: &[Manager], merge| {
        signatures(crate::kinds::of(("apps", "Deployment")), managers, &["/spec/free".into()], merge)
    };
    let intact = sign(std::slice::from_ref(&own), false);
    assert_ne!(sign(&[ours("spec/size")], false), intact);
    for (name, fields, is_drift) in [
        ("kubectl-set", "spec/env/[A] spec/env/[A]/name", true),
        ("kubectl-rollout", "spec/paused", true),
        ("kubectl-rollout", "spec/template/metadata/annotations/kubectl.kubernetes.io~restartedAt", false),
        ("kubectl-annotate", "metadata/annotations/note", false),
        ("kubectl-edit", "spec/free/inner", false),
        ("kubectl-edit", "spec/image", false),
        ("kubectl@scale", "spec/replicas", false),
        ("kubectl-patch@status", "status/phase", false),
        ("injector", "spec/sidecar", false),
    ] {
        let managers = [own.clone(), manager(name, fields)];
        assert_eq!(sign(&managers, false) != intact, is_drift, "{name} {fields}");
        assert_eq!(sign(&managers, true), intact, "{name} {fields}");
    }
}

#[test]
fn a_takeover_dooms_what_only_a_predecessor_or_a_person_set() {
    let adopting = Takeover { adopting: true, ..TERMS };
    let kept = Vec::from_iter(paths("spec/old"));
    let all = "spec/image spec/old spec/shared metadata/labels/old metadata/finalizers status/phase";
    for (name, terms, expected) in [
        ("helm", TERMS, "spec/old metadata/labels/old"),
        ("kustomize-controller", Takeover { merge: true, ..TERMS }, "spec/old metadata/labels/old"),
        ("helm", Takeover { ignored: &kept, ..TERMS }, "metadata/labels/old"),
        ("kubectl-client-side-apply", adopting, "spec/old metadata/labels/old"),
        ("kubectl-client-side-apply", TERMS, "spec/old"),
        ("kubectl-client-side-apply", Takeover { merge: true, ..adopting }, ""),
        ("kubectl-edit", adopting, "spec/old"),
        (IGNORED_MANAGER, TERMS, "spec/old metadata/labels/old"),
        ("operator", adopting, ""),
    ] {
        let managers = [ours("spec/image"), manager(name, all), manager("injector", "spec/shared")];
        assert_eq!(doomed(&managers, terms), paths(expected), "{name} {terms:?}");
        if let Some(mut after) = take_over(&managers, terms) {
            // As the apply that follows leaves it.
            after[0] = ours("spec/image");
            assert_eq!(take_over(&after, terms), None, "{name} {terms:?}");
        }
    }
}

#[test]
fn taking_the_shared_fields_adds_none_to_ours() {
    let after = take_shared(&[ours("spec/a"), manager("helm", "spec/a spec/b")], TERMS);
    assert_eq!(after.unwrap(), [ours("spec/a"), manager("helm", "spec/b")]);
}

#[test]
fn a_hand_off_moves_the_ignored_fields_once() {
    let ignored = Vec::from_iter(paths("spec/limits"));
    let after = hand_off(&[ours("spec/image spec/limits/cpu")], "lumper", &ignored).unwrap();
    assert_eq!(after, [ours("spec/image"), manager(IGNORED_MANAGER, "spec/limits/cpu")]);
    assert_eq!(hand_off(&after, "lumper", &ignored), None);
}

#[test]
fn the_rival_is_whoever_a_repair_took_fields_from() {
    let bystander = Manager { time: Some("2030-01-01T00:00:00Z".into()), ..manager("injector", "spec/sidecar") };
    let after = [ours("spec/size"), bystander.clone()];
    assert_eq!(rival(&[manager("resizer", "spec/size"), bystander.clone()], &after), Some("resizer"));
    assert_eq!(rival(&[bystander], &after), None);
}

fn pod() -> (Vec<Manager>, Value) {
    let managers = vec![
        ours("pods/[app] pods/[app]/name pods/[app]/args"),
        manager("tuner", "pods/[app]/image pods/[proxy] pods/[proxy]/name pods/[proxy]/image"),
    ];
    let app = json!({"name": "app", "image": "tuned", "args": ["a", "tuned"]});
    (managers, json!({"pods": [{"name": "proxy", "image": "proxy"}, app]}))
}

#[test]
fn an_ignored_index_counts_in_the_manifest() {
    let (managers, live) = pod();
    let manifest = json!({"pods": [{"name": "app", "image": "first"}, {"name": "new", "image": "first"}]});
    let result = ignoring(&managers, &manifest, &live, &["/pods/0/image".into(), "/pods/1/image".into()]);
    assert_eq!(result.body, json!({"pods": [{"name": "app"}, {"name": "new", "image": "first"}]}));
    assert_eq!(result.whole, json!({"pods": [{"name": "app", "image": "tuned"}, {"name": "new", "image": "first"}]}));
    assert_eq!((result.paths, result.pinned), (Vec::from_iter(paths("pods/[app]/image")), false));
}

#[test]
fn an_ignored_part_of_an_atomic_list_is_sent_as_it_is_now() {
    let (managers, live) = pod();
    let manifest = json!({"pods": [{"name": "app", "args": ["b", "first"]}], "gone": 1});
    let result = ignoring(&managers, &manifest, &live, &["/pods/0/args/1".into(), "/gone".into()]);
    assert_eq!(result.body, json!({"pods": [{"name": "app", "args": ["b", "tuned"]}]}));
    assert!(result.pinned && result.paths.is_empty());
}

#[test]
fn an_object_is_intact_while_we_own_each_field_at_its_value() {
    let own = "spec/limits/cpu spec/env/[A] spec/env/[A]/name spec/env/[A]/value spec/args spec/selector spec/off";
    let spec = json!({"limits": {"cpu": 0.25}, "env": [{"name": "A", "value": "1"}], "args": ["a"], "selector": {}, "off": false});
    let body = json!({"kind": "K", "metadata": {"name": "n"}, "spec": spec});
    let env = json!([{"name": "B"}, {"name": "A", "value": "1"}]);
    let live = json!({"spec": {"limits": {"cpu": "250m"}, "env": env, "args": ["a"], "selector": {}, "default": 1}});
    assert!(is_intact(&[ours(own)], TERMS, &body, &live));
    assert!(!is_intact(&[ours(own), manager("kubectl-rollout", "spec/paused")], TERMS, &body, &live));
    for (field, pointer, value) in [
        ("spec/limits/cpu", "/spec/limits/cpu", json!("1")),
        ("spec/env/[A]/value", "/spec/env/1/value", json!("1")),
        ("spec/selector", "/spec/selector", json!({"app": "other"})),
        ("", "/spec/args", json!(["a", "b"])),
        ("", "/spec/env/1/value", json!("2")),
    ] {
        let mut live = live.clone();
        *live.pointer_mut(pointer).unwrap() = value;
        assert!(!is_intact(&[ours(&own.replacen(field, "", 1))], TERMS, &body, &live), "{field} {pointer}");
    }
}

#[test]
fn a_key_identifies_an_item_that_leaves_a_default_out() {
    let key = r#"k:{"port":53,"protocol":"TCP"}"#;
    assert!(identifies(key, &json!({"port": 53})));
    assert!(!identifies(key, &json!({"port": 53, "protocol": "UDP"})));
    assert!(identifies(r#"v:"a""#, &json!("a")) && !identifies("f:a", &json!("a")));
}
