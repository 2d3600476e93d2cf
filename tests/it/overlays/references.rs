//! Fields that follow an object's new name, and the other tables of fields.

use serde_json::{Value, json};

use super::{find, over, root, shop};

/// Every kind that a table names, and some that it might, each with every field that a table names for any of them.
fn everything() -> String {
    let (named, text) = (json!({"name": "x"}), "$(V)");
    let container = json!([{
        "name": "c", "image": "x", "args": [text], "command": [text], "volumeMounts": [{"mountPath": text}],
        "env": [{"value": text, "valueFrom": {"configMapKeyRef": named, "secretKeyRef": named}}],
        "envFrom": [{"configMapRef": named, "secretRef": named}],
    }]);
    let (selector, nfs) = (json!({"matchLabels": {}}), json!({"server": text}));
    let term = json!({"labelSelector": selector});
    let affinity = json!({
        "preferredDuringSchedulingIgnoredDuringExecution": [{"podAffinityTerm": term}],
        "requiredDuringSchedulingIgnoredDuringExecution": [term],
    });
    let pod = json!({
        "containers": container, "initContainers": container, "ephemeralContainers": container,
        "serviceAccountName": "x", "priorityClassName": "x", "imagePullSecrets": [named],
        "affinity": {"podAffinity": affinity, "podAntiAffinity": affinity}, "topologySpreadConstraints": [term],
        "volumes": [{
            "configMap": named, "secret": {"secretName": "x"}, "persistentVolumeClaim": {"claimName": "x"}, "nfs": nfs,
            "projected": {"sources": [{"configMap": named, "secret": named}]}, "image": {"reference": "x"},
        }],
    });
    let template = json!({"metadata": {"annotations": {"a": text}}, "spec": pod, "volumes": [{"nfs": nfs}]});
    let (backend, peers) = (json!({"serviceName": "x", "service": named}), json!([{"podSelector": selector}]));
    let mut spec = json!({
        "template": template, "jobTemplate": {"spec": {"template": template, "selector": selector}},
        "selector": selector, "podSelector": selector, "ingress": [{"from": peers}], "egress": [{"to": peers}],
        "volumeClaimTemplates": [{"spec": {"storageClassName": "x", "nfs": nfs}}], "nfs": nfs,
        "scaleTargetRef": named, "serviceName": "x", "service": named, "volumeName": "x", "storageClassName": "x",
        "policyName": "x", "ingressClassName": "x", "azureFile": {"secretName": "x"}, "configSource": {"configMap": named},
        "backend": backend, "defaultBackend": backend, "tls": [{"secretName": "x", "hosts": [text]}],
        "rules": [{"host": text, "http": {"paths": [{"backend": backend}]}}], "ports": [{"port": text, "targetPort": text}],
        "conversion": {"webhook": {"clientConfig": {"service": {"name": "x", "namespace": "default"}}}},
    });
    spec.as_object_mut().unwrap().extend(pod.as_object().unwrap().clone());
    let annotations = ["auth-secret", "auth-tls-secret", "fastcgi-params-configmap"]
        .into_iter()
        .flat_map(|key| ["", "nginx."].map(|start| (format!("{start}ingress.kubernetes.io/{key}"), "x")));
    let metadata = json!({"name": "x", "labels": {"a": text}, "annotations": Value::from_iter(annotations)});
    let kinds = [
        (
            "v1",
            "Pod PodTemplate ReplicationController Service ServiceAccount ConfigMap Secret Node PersistentVolume PersistentVolumeClaim",
        ),
        ("apps/v1", "Deployment ReplicaSet DaemonSet StatefulSet"),
        ("batch/v1", "Job CronJob"),
        ("autoscaling/v2", "HorizontalPodAutoscaler"),
        ("policy/v1", "PodDisruptionBudget"),
        ("networking.k8s.io/v1", "Ingress IngressClass NetworkPolicy"),
        ("storage.k8s.io/v1", "StorageClass"),
        ("scheduling.k8s.io/v1", "PriorityClass"),
        ("rbac.authorization.k8s.io/v1", "Role ClusterRole RoleBinding ClusterRoleBinding"),
        ("apiregistration.k8s.io/v1", "APIService"),
        ("apiextensions.k8s.io/v1", "CustomResourceDefinition"),
        (
            "admissionregistration.k8s.io/v1",
            "MutatingWebhookConfiguration ValidatingWebhookConfiguration ValidatingAdmissionPolicy ValidatingAdmissionPolicyBinding",
        ),
        ("serving.knative.dev/v1", "Service"),
        ("example.com/v2", "Pod Job CronJob DaemonSet Ingress RoleBinding"),
    ];
    let object = |version: &str, kind: &str| {
        let object = json!({
            "apiVersion": version, "kind": kind, "metadata": metadata, "spec": spec, "template": template,
            "imagePullSecrets": [named], "rules": [{"resourceNames": ["x"]}], "subjects": [named],
            "roleRef": {"apiGroup": "rbac.authorization.k8s.io", "kind": "ClusterRole", "name": "x"},
            "parameters": {"secretName": "x", "adminSecretName": "x", "userSecretName": "x", "secretRef": "x"},
            "webhooks": [{"clientConfig": {"service": named}}],
        });
        format!("---\n{object}\n")
    };
    kinds.iter().flat_map(|(version, kinds)| kinds.split(' ').map(|kind| object(version, kind))).collect()
}

#[test]
fn the_tables_have_kustomizes_fields_and_no_others() {
    let fields = "
        namespace: shop
        namePrefix: p-
        commonLabels: {common: a}
        labels: [{pairs: {template: b}, includeTemplates: true}]
        commonAnnotations: {note: c}
        images: [{name: x, tagSuffix: -s}]
        replicas: [{name: x, count: 7}]
        vars: [{name: V, objref: {apiVersion: v1, kind: Node, name: x}}]
        ";
    let built = over(&everything(), fields).is_the_same();
    assert_eq!(find(&built, "HorizontalPodAutoscaler")["spec"]["scaleTargetRef"]["name"], "p-x");
}

#[test]
fn each_copy_of_a_base_refers_to_its_own_objects() {
    let pod = "{apiVersion: v1, kind: Pod, metadata: {name: pod}, spec: {volumes: [{configMap: {name: settings}}]}}";
    let copies =
        ["namePrefix: a-", "namePrefix: b-", "nameSuffix: -c", "namePrefix: a-\nnameSuffix: -d", "namespace: e"];
    let mut folder = root("resources: [s0, s1, s2, s3, s4]\nnamePrefix: all-")
        .with("base/kustomization.yaml", "resources: [pod.yaml]\nconfigMapGenerator: [{name: settings}]")
        .with("base/pod.yaml", pod);
    for (index, fields) in copies.iter().enumerate() {
        folder = folder.with(&format!("s{index}/kustomization.yaml"), &format!("resources: [../base]\n{fields}"));
    }
    let built = folder.is_the_same();
    let pod = built.as_array().unwrap().iter().find(|it| it["metadata"]["name"] == "all-b-pod").unwrap();
    assert!(pod["spec"]["volumes"][0]["configMap"]["name"].as_str().unwrap().starts_with("all-b-settings-"));
}

#[test]
fn a_subject_follows_its_account_by_its_first_or_its_present_namespace() {
    let binding = |kind| {
        let subjects =
            ["default", "shop", "far"].map(|it| json!({"kind": "ServiceAccount", "name": "web", "namespace": it}));
        json!({"apiVersion": "rbac.authorization.k8s.io/v1", "kind": kind, "metadata": {"name": "b"}, "subjects": subjects})
    };
    let built = shop("namespace: shop\nnamePrefix: a-")
        .under("")
        .with("kustomization.yaml", "resources: [base, bindings.yaml]")
        .with("bindings.yaml", &format!("{}\n---\n{}", binding("RoleBinding"), binding("ClusterRoleBinding")))
        .is_the_same();
    let subject = json!({"kind": "ServiceAccount", "name": "a-web", "namespace": "shop"});
    assert_eq!(find(&built, "ClusterRoleBinding")["subjects"][0], subject);
}

#[test]
fn a_reference_that_fits_two_objects_fails() {
    root("resources: [a, b, role.yaml]")
        .with("a/kustomization.yaml", "configMapGenerator: [{name: settings, namespace: a, literals: [k=a]}]")
        .with("b/kustomization.yaml", "configMapGenerator: [{name: settings, namespace: b, literals: [k=b]}]")
        .with("role.yaml", "apiVersion: rbac.authorization.k8s.io/v1\nkind: ClusterRole\nmetadata: {name: r}\nrules: [{resourceNames: [settings]}]")
        .fails_in_both("role.yaml:4: ClusterRole r: this reference fits both a/settings-");
}
