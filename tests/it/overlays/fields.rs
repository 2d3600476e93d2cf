//! The fields that change every object, and the ways of including one.

use serde_json::json;

use super::{Folder, SHOP, find, over, root, shop};

#[test]
fn a_namespace_moves_objects_subjects_and_the_namespace_itself() {
    let built = shop("namespace: shop").is_the_same();
    assert_eq!(find(&built, "Namespace")["metadata"], json!({"name": "shop"}));
    assert_eq!(find(&built, "ClusterRole")["metadata"].get("namespace"), None);
    over("{apiVersion: v1, kind: Pod, metadata: {name: a}}\n---\n{apiVersion: v1, kind: Pod, metadata: {name: a, namespace: b}}", "namespace: c")
        .fails_in_both("Pod c/a is in the build twice");
}

#[test]
fn only_the_kinds_of_kustomizes_own_schema_are_cluster_scoped_and_have_lists_that_merge() {
    let groups = [
        ("", "Node PersistentVolume ComponentStatus Binding Endpoints Event LimitRange ResourceQuota PodTemplate"),
        ("admissionregistration.k8s.io/", "MutatingWebhookConfiguration ValidatingAdmissionPolicy"),
        ("apiextensions.k8s.io/", "CustomResourceDefinition"),
        ("apiregistration.k8s.io/", "APIService"),
        ("apps/", "ControllerRevision DaemonSet ReplicaSet"),
        ("autoscaling/", "HorizontalPodAutoscaler"),
        ("batch/", "Job CronJob"),
        ("certificates.k8s.io/", "CertificateSigningRequest"),
        ("coordination.k8s.io/", "Lease"),
        ("discovery.k8s.io/", "EndpointSlice"),
        ("extensions/", "Ingress"),
        ("flowcontrol.apiserver.k8s.io/", "FlowSchema PriorityLevelConfiguration"),
        ("networking.k8s.io/", "Ingress IngressClass NetworkPolicy"),
        ("node.k8s.io/", "RuntimeClass"),
        ("policy/", "PodSecurityPolicy PodDisruptionBudget"),
        ("rbac.authorization.k8s.io/", "Role ClusterRoleBinding"),
        ("scheduling.k8s.io/", "PriorityClass"),
        ("storage.k8s.io/", "CSIDriver CSINode CSIStorageCapacity StorageClass VolumeAttachment"),
    ];
    let mut objects = String::new();
    for (group, kinds) in groups {
        for (kind, version) in kinds.split(' ').flat_map(|kind| ["v1", "v1beta1", "v2", "v2beta2"].map(|it| (kind, it)))
        {
            let metadata = "{name: a, finalizers: [x]}";
            objects += &format!("---\n{{apiVersion: {group}{version}, kind: {kind}, metadata: {metadata}}}\n");
        }
    }
    let patch = "{target: {name: a}, patch: '{kind: Any, metadata: {name: a, finalizers: [z]}}'}";
    over(&objects, &format!("namespace: n1\nnamePrefix: p-\npatches: [{patch}]")).is_the_same();
}

#[test]
fn prefixes_and_suffixes_pile_up() {
    let built = shop("namePrefix: a-\nnameSuffix: -b").under("namePrefix: c-\nnameSuffix: -d").is_the_same();
    assert_eq!(find(&built, "Service")["metadata"]["name"], "c-a-web-b-d");
}

#[test]
fn labels_go_where_their_options_say() {
    let built = shop(
        "
        labels:
          - pairs: {only: metadata, number: '1'}
          - {pairs: {with: templates}, includeTemplates: true}
          - {pairs: {with-too: selectors}, includeSelectors: true}
          - {pairs: {own: field}, fields: [{kind: Till, path: spec/tags, create: true}]}
        commonLabels: {app: shop}
        commonAnnotations: {note: 'yes', empty: ''}
        ",
    )
    .is_the_same();
    assert_eq!(find(&built, "Service")["spec"]["selector"], json!({"app": "shop", "with-too": "selectors"}));
}

#[test]
fn a_label_that_a_base_added_changes_in_all_its_places_at_once() {
    let patch =
        "patches: [{target: {kind: Service}, patch: '{kind: Service, metadata: {name: x, labels: {site: b}}}'}]";
    for fields in ["labels: [{pairs: {site: b}}]", patch] {
        let built = shop("commonLabels: {site: a}").under(fields).is_the_same();
        assert_eq!(find(&built, "Service")["spec"]["selector"]["site"], "b");
    }
}

#[test]
fn images_get_names_tags_and_digests() {
    let built = shop(
        "
        images:
          - {name: shop/web, newName: mirror/web, newTag: '2.0'}
          - {name: mirror/web, digest: 'sha256:ff'}
          - {name: 'registry.example.com:5000/shop/web', tagSuffix: -arm}
          - {name: prox., newTag: latest}
          - {name: '${registry}/db', newTag: never}
        imageTags: [{name: 'd[a-c]', newTag: '9', digest: 'sha256:ee'}]
        ",
    )
    .is_the_same();
    let containers = json!([{"name": "a", "image": "mirror/web@sha256:ff"}, {"name": "b", "image": "db:9@sha256:ee"}]);
    assert_eq!(find(&built, "Till")["spec"]["containers"], containers);
    shop("images: [{name: db, newTag: 1.2}]").fails_in_both("`newTag` takes a string");
}

#[test]
fn replicas_are_set_by_any_name_that_a_workload_has_had() {
    let built = shop("namePrefix: a-").under("replicas: [{name: web, count: 5}, {name: a-db, count: 0}]").is_the_same();
    assert_eq!(find(&built, "Deployment")["spec"]["replicas"], 5);
    shop("replicas: [{name: till, count: 5}]").fails_in_both("no workload is named `till`");
}

#[test]
fn a_component_changes_what_was_gathered_before_it() {
    let built =
        shop("components: [parts/a, parts/b]\nnameSuffix: -z\nconfigMapGenerator: [{name: settings, literals: [a=1]}]")
            .with("parts/a/kustomization.yaml", "kind: Component\nresources: [pod.yaml]\nnamePrefix: a-")
            .with("parts/a/pod.yaml", "{apiVersion: v1, kind: Pod, metadata: {name: extra}}")
            .with(
                "parts/b/Kustomization",
                "kind: Component\nconfigMapGenerator: [{name: settings, behavior: merge, literals: [b=2]}]",
            )
            .is_the_same();
    assert_eq!(find(&built, "ConfigMap")["data"], json!({"a": "1", "b": "2"}));
    shop("components: [a]").with("a/kustomization.yaml", "namePrefix: a").fails_in_both("is not a Component");
    root("resources: [a]")
        .with("a/kustomization.yaml", "kind: Component\nnamePrefix: a")
        .fails_in_both("is a Component");
}

#[test]
fn a_base_or_a_file_may_be_anywhere_in_the_artifact() {
    let built = root("bases: [sites/a/]\nResources: [./sites/../sites/b]")
        .with("sites/a/kustomization.yml", "resources: [../../base]\nnamespace: a\nnamePrefix: a-")
        .with("sites/b/kustomization.yaml", "resources: [../../base/pod.yaml]")
        .with("base/kustomization.yaml", "resources: [pod.yaml]")
        .with("base/pod.yaml", "{apiVersion: v1, kind: Pod, metadata: {name: pod}}")
        .is_the_same();
    assert_eq!(built.as_array().unwrap().len(), 2);
}

#[test]
fn configurations_teach_the_steps_a_custom_kind() {
    let config = "
        images: [{kind: Till, path: spec/picture}]
        replicas: [{kind: Till, path: spec/size}]
        namespace: [{group: example.com, path: spec/peer/namespace, create: true}]
        commonLabels: [{kind: Till, path: spec/containers/labels, create: true}]
        namePrefix: [{kind: Till, path: spec/containers/name}]
        nameReference: [{kind: ConfigMap, fieldSpecs: [{kind: Till, path: spec/config}]}]
        ";
    let built = shop("configurations: [tills.yaml]\nconfigMapGenerator: [{name: settings}]")
        .with("tills.yaml", config)
        .under("images: [{name: shop/web, newTag: b}]\nreplicas: [{name: till, count: 4}]\nnamespace: x\nnamePrefix: p-\ncommonLabels: {a: b}")
        .is_the_same();
    assert_eq!(find(&built, "Till")["spec"]["config"], find(&built, "ConfigMap")["metadata"]["name"]);
    let with = |config| shop("configurations: [c.yaml]\ncommonLabels: {a: b}").with("c.yaml", config);
    with("commonLabels: [{path: metadata/labels}]").fails_in_both("differs in `create`");
    // The narrower row ousts the built-in one.
    let built = with("commonLabels: [{kind: Till, path: metadata/labels, create: true}]").is_the_same();
    assert_eq!(find(&built, "Namespace")["metadata"].get("labels"), None);
}

#[test]
fn built_in_transformers_can_be_named() {
    let name = "fieldSpecs: [{path: metadata/name}]";
    let plugins = [
        ("LabelTransformer", "labels: {a: 1, b: yes}, fieldSpecs: [{path: metadata/labels, create: true}]"),
        ("AnnotationsTransformer", "annotations: {c: d}, fieldSpecs: [{path: metadata/annotations}]"),
        ("NamespaceTransformer", "unsetOnly: true, setRoleBindingSubjects: allServiceAccounts"),
        ("PrefixSuffixTransformer", &format!("prefix: a-, suffix: -b, {name}")),
        ("PrefixTransformer", "prefix: c-, fieldSpecs: [{kind: Service, path: metadata/name}]"),
        ("SuffixTransformer", &format!("suffix: -d, {name}")),
        ("ImageTagTransformer", "imageTag: {name: db, newTag: 7}"),
        ("ReplicaCountTransformer", "replica: {name: till, count: 3}, fieldSpecs: [{path: spec/size}]"),
        ("PatchTransformer", "path: operations.yaml, target: {kind: Till}"),
        ("PatchJson6902Transformer", "path: operations.yaml, target: {name: db}"),
        ("PatchStrategicMergeTransformer", "paths: [merge.yaml]"),
        (
            "ReplacementTransformer",
            "replacements: [{sourceValue: v, targets: [{select: {kind: Till}, fieldPaths: [spec.config]}]}]",
        ),
    ];
    let file = plugins.map(|(kind, fields)| {
        format!("{{apiVersion: builtin, kind: {kind}, metadata: {{name: a, namespace: shop}}, {fields}}}\n")
    });
    let inline =
        format!("'{{apiVersion: builtin, kind: PrefixTransformer, metadata: {{name: b}}, prefix: i-, {name}}}'");
    let built = shop(&format!("transformers: [steps, {inline}]"))
        .with("steps/kustomization.yaml", "resources: [all.yaml]")
        .with("steps/all.yaml", &file.join("---\n"))
        .with("operations.yaml", "- {op: add, path: /spec/added, value: 1}")
        .with("merge.yaml", "{apiVersion: example.com/v1, kind: Till, metadata: {name: till}, spec: {merged: 1}}")
        .is_the_same();
    assert_eq!(find(&built, "Service")["metadata"]["name"], "c-a-i-web-b-d");
}

#[test]
fn the_order_of_the_output_can_be_chosen() {
    let fifo = shop("sortOptions: {order: fifo}").is_the_same();
    let own = shop("sortOptions: {order: legacy, legacySortOptions: {orderFirst: [Till], orderLast: [Service]}}")
        .is_the_same();
    assert_eq!([&fifo[0]["kind"], &own[0]["kind"]], ["Deployment", "Till"]);
    shop("sortOptions: {order: random}").fails_in_both("this is no order");
}

#[test]
fn local_configuration_is_left_out() {
    let object = |name, value| {
        format!(
            "---\n{{apiVersion: v1, kind: Pod, metadata: {{name: {name}, annotations: {{config.kubernetes.io/local-config: '{value}'}}}}}}\n"
        )
    };
    let built = over(&(object("a", "true") + &object("b", "false") + &object("c", "no")), "").is_the_same();
    assert_eq!(built.as_array().unwrap().len(), 1);
}

#[test]
fn what_kustomize_will_not_read_is_refused() {
    let two = root("resources: []").with("kustomization.yml", "resources: []");
    for (folder, words) in [
        (root("kind: Kustomization\nresources:"), "is empty"),
        (root("---\n# nothing\n---\nresources: []"), "is empty"),
        (root("kind: Deployment\nresources: []"), "no kustomization"),
        (root("apiVersion: v1\nresources: []"), "`apiVersion` is wrong"),
        (root("resources: all.yaml").with("all.yaml", SHOP), "where a list is needed"),
        (root("resources: [all.yaml, ./all.yaml]").with("all.yaml", SHOP), "in the build twice"),
        (root("resources: [a]").with("a/all.yaml", SHOP), "has no kustomization.yaml"),
        (two, "two kustomizations"),
        (Folder::default().with("all.yaml", SHOP), "has no kustomization.yaml"),
        (shop("commonLabels: {a: 1}"), "takes a string"),
        (over("{apiVersion: v1, kind: Pod}", ""), "no `metadata.name`"),
        (over("a: b", ""), "no `kind`"),
    ] {
        folder.fails_in_both(words);
    }
    assert_eq!(root("resources: []").is_the_same(), json!([]));
}
