//! Strategic merge patches, JSON patches, and their targets.

use serde_json::{Value, json};

use super::{Folder, find, over, shop};

/// The shop, with a patch to the Deployment's pod spec.
fn pod(patch: &str) -> Folder {
    let head = "apiVersion: apps/v1, kind: Deployment, metadata: {name: web}";
    shop("patches: [{path: p.yaml}]").with("p.yaml", &format!("{{{head}, spec: {{template: {{spec: {patch}}}}}}}"))
}

fn pod_spec(built: &Value) -> &Value {
    &find(built, "Deployment")["spec"]["template"]["spec"]
}

fn operations(list: &str) -> Folder {
    shop("patches: [{path: p.yaml, target: {kind: Deployment}}]").with("p.yaml", list)
}

#[test]
fn lists_merge_by_their_keys_with_the_patchs_items_first() {
    let built = pod("{containers: [{name: new, image: x}, {name: web, args: [a], env: [{name: PORT, value: 81}, {name: N, value: '1'}],
        volumeMounts: [{mountPath: /etc/shop, readOnly: true}], ports: [{containerPort: 90}, {containerPort: 80, name: web}]}],
        tolerations: [{key: c}], volumes: [{name: scratch, emptyDir: null, hostPath: {path: /a}}]}")
    .is_the_same();
    let names = Vec::from_iter(pod_spec(&built)["containers"].as_array().unwrap().iter().map(|it| &it["name"]));
    assert_eq!(names, ["new", "web", "proxy"]);
    assert_eq!(pod_spec(&built)["tolerations"], json!([{"key": "c"}]));
}

#[test]
fn directives_delete_and_replace() {
    let built =
        pod("{containers: [{name: proxy, $patch: delete}, {name: web, env: [{$patch: replace}, {name: A, value: b}]}],
        initContainers: [{name: migrate, $patch: replace, image: other}], volumes: [{$patch: delete}],
        securityContext: {$patch: replace, a: {$patch: delete}, b: null, c: 1}, tolerations: [{$patch: replace}]}")
        .is_the_same();
    assert_eq!(pod_spec(&built)["containers"][0]["env"], json!([{"name": "A", "value": "b"}]));
    pod("{containers: [{name: web, $patch: remove}]}").fails_in_both("no such `$patch`");
    pod("{containers: {name: web}}").fails_in_both("the patch has a map where the object has a list");
}

#[test]
fn a_patch_deletes_objects() {
    let patch = "{$patch: delete, apiVersion: v1, kind: Service, metadata: {name: web}}";
    let built =
        shop(&format!("patches: [{{patch: '{patch}'}}, {{patch: '{patch}', target: {{group: apps}}}}]")).is_the_same();
    assert_eq!(built.as_array().unwrap().len(), 6);
}

#[test]
fn an_item_without_its_key_is_refused_where_kustomize_loses_the_others() {
    let folder = pod("{containers: [{image: x}]}");
    assert_eq!(pod_spec(&folder.kustomize().unwrap())["containers"], json!([]));
    folder.is_refused("p.yaml:1: Deployment web: this item has no `name`");
}

#[test]
fn a_custom_kinds_lists_are_replaced_but_a_built_in_object_inside_it_merges() {
    let object = |name| {
        let pod = format!("{{apiVersion: v1, kind: Pod, spec: {{containers: [{{name: {name}}}]}}}}");
        format!("{{apiVersion: x/v1, kind: Box, metadata: {{name: a}}, list: [{{name: {name}}}], inner: {pod}}}")
    };
    let built = over(&object("a"), &format!("patchesStrategicMerge: ['{}']", object("b"))).is_the_same();
    assert_eq!(
        [&built[0]["list"], &built[0]["inner"]["spec"]["containers"]].map(|it| it.as_array().unwrap().len()),
        [1, 2]
    );
}

#[test]
fn a_target_selects_by_expressions_and_labels() {
    let targets = [
        ("{}", 9),
        ("{name: 'w.*', kind: 'Service|Deployment'}", 2),
        ("{name: we}", 0),
        ("{name: a-web, version: v1, group: apps}", 1),
        ("{name: '${name}'}", 0),
        ("{namespace: default}", 6),
        ("{labelSelector: 'tier in (front, back),app!=web'}", 1),
        ("{labelSelector: '!tier, app'}", 1),
        ("{labelSelector: 'rank>2,tier notin (back)'}", 1),
        ("{annotationSelector: owner==tills}", 1),
    ];
    let patch = |(index, (target, _)): (usize, &(&str, usize))| {
        format!("- {{target: {target}, patch: '[{{\"op\": \"add\", \"path\": \"/hit{index}\", \"value\": 1}}]'}}\n")
    };
    let patches = String::from_iter(targets.iter().enumerate().map(patch));
    let built = shop("namePrefix: a-").under(&format!("patches:\n{patches}")).is_the_same();
    for (index, (target, count)) in targets.into_iter().enumerate() {
        let hits = built.as_array().unwrap().iter().filter(|it| it.get(format!("hit{index}")).is_some());
        assert_eq!(hits.count(), count, "{target}");
    }
    for (target, words) in [("{name: '*'}", "regular expression"), ("{labelSelector: 'a: b'}", "`labelSelector`")] {
        shop(&format!("patches:\n{}", patch((0, &(target, 0))))).fails_in_both(words);
    }
}

#[test]
fn a_name_or_a_kind_changes_only_with_the_option() {
    let patch = "target: {kind: ServiceAccount}, patch: '{kind: Other, metadata: {name: new, namespace: x}}'";
    for (options, account) in [("{}", "web"), ("{allowNameChange: true}", "new"), ("{allowKindChange: true}", "web")] {
        let built = shop(&format!("patches: [{{{patch}, options: {options}}}]")).is_the_same();
        assert_eq!(pod_spec(&built)["serviceAccountName"], account);
    }
    let onto = "patch: '{kind: Service, metadata: {name: web}}', options: {allowKindChange: true}";
    shop(&format!("patches: [{{target: {{kind: ServiceAccount}}, {onto}}}]")).fails_in_both("in the build twice");
}

#[test]
fn a_null_label_is_removed_only_by_a_patch_with_no_target() {
    let patch = "'{apiVersion: v1, kind: Service, metadata: {name: web, labels: {app: null, number: 1}}}'";
    let labels = |fields: String| find(&shop(&fields).is_the_same(), "Service")["metadata"]["labels"].clone();
    assert_eq!(labels(format!("patches: [{{patch: {patch}}}]")), json!({"number": 1}));
    assert_eq!(labels(format!("patchesStrategicMerge: [{patch}]")), json!({"app": "null", "number": "1"}));
}

#[test]
fn a_patch_that_removes_the_annotations_erases_the_hash_too() {
    let patch = "{apiVersion: v1, kind: ConfigMap, metadata: {name: settings, annotations: null}}";
    let built =
        shop(&format!("configMapGenerator: [{{name: settings}}]\npatches: [{{patch: '{patch}'}}]")).is_the_same();
    assert_eq!(find(&built, "ConfigMap")["metadata"]["name"], "settings");
}

#[test]
fn json_patches_have_all_six_operations() {
    let built = operations(
        "
        - {op: test, path: /spec/selector, value: {matchLabels: {app: web}}}
        - {op: test, path: /spec/absent}
        - {op: add, path: /metadata/annotations/a~1b~0c, value: 1}
        - {op: add, path: /spec/template/spec/tolerations/-, value: {key: last, on: yes}}
        - {op: add, path: /spec/template/spec/tolerations/0, value: {key: first}}
        - {op: remove, path: /spec/template/spec/tolerations/-2}
        - {op: replace, path: /spec/paused, value: true}
        - {op: copy, from: /spec/selector, path: /spec/copied}
        - {op: move, from: /spec/replicas, path: /spec/moved}
        - {op: replace, path: /metadata/name, value: renamed}
        - {op: add, path: spec/slashless, value: 10000000}
        ",
    )
    .is_the_same();
    assert_eq!(find(&built, "Deployment")["spec"]["moved"], 2);
    for (list, words) in [
        ("- {op: remove, path: /spec/absent}", "nothing at this `path`"),
        ("- {op: add, path: /spec/absent/a, value: 1}", "nothing at this `path`"),
        ("- {op: replace, path: /metadata/finalizers/2, value: a}", "nothing at this `path`"),
        ("- {op: move, from: /spec/absent, path: /a}", "nothing at this `from`"),
        ("- {op: test, path: /spec/replicas, value: '2'}", "`test` fails"),
        ("- {op: merge, path: /a}", "no operation"),
        ("- {op: remove, path: /metadata}", "no `metadata.name`"),
        ("[{op: remove, path: /spec}]", "must be JSON"),
    ] {
        operations(list).fails_in_both(words);
    }
}

#[test]
fn the_older_json_patches_run_after_the_renaming_and_find_no_annotations() {
    let entry =
        |path| format!("[{{target: {{kind: Till, name: till}}, patch: '- {{op: add, path: {path}, value: x}}'}}]");
    let name = |field| {
        let built = shop(&format!("namePrefix: a-\n{field}: {}", entry("/metadata/name"))).is_the_same();
        find(&built, "Till")["metadata"]["name"].clone()
    };
    assert_eq!([name("patches"), name("patchesJson6902")], ["a-x", "x"]);
    shop(&format!("patches: {}", entry("/metadata/annotations/a"))).is_the_same();
    shop(&format!("patchesJson6902: {}", entry("/metadata/annotations/a"))).fails_in_both("nothing at this `path`");
}

#[test]
fn a_patch_that_cannot_be_placed_fails() {
    let service = "{apiVersion: v1, kind: Service, metadata: {name: web}}";
    for (entry, text, words) in [
        (
            "{path: p.yaml}",
            "{apiVersion: apps/v1, kind: StatefulSet, metadata: {name: db}}",
            "no StatefulSet db to patch",
        ),
        ("{path: p.yaml}", "- {op: remove, path: /spec}", "no `target`"),
        ("{path: p.yaml, target: {}}", "spec: {}", "no `kind`"),
        ("{path: p.yaml, target: {}}", &format!("{service}\n---\n{service}"), "second document"),
        ("{path: p.yaml, patch: a}", service, "either `path` or `patch`"),
    ] {
        shop(&format!("patches: [{entry}]")).with("p.yaml", text).fails_in_both(words);
    }
    shop("patches: [{path: p.yaml, target: {}}, {patch: '[]'}]").with("p.yaml", "# later").is_the_same();
}
