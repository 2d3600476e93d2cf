//! The fields that kustomize 5.8 knows by itself, gaps included: it finds no ConfigMap in a ReplicationController.
//!
//! A row is some kinds, each written `[group/][version:]Kind` or `*`, and some paths, where `{a,b}` stands for both. A
//! path that starts with `+` is created if it is missing.

use super::{
    config::{Config, Purpose},
    fault::At,
    field_spec::{FieldSpec, Kinds, Table},
    object::Gvk,
};

type Rows = &'static [(&'static str, &'static str)];

const NAMESPACE: Rows = &[
    ("Namespace", "+metadata/name"),
    ("apiregistration.k8s.io/APIService", "+spec/service/namespace"),
    ("apiextensions.k8s.io/CustomResourceDefinition", "spec/conversion/webhook/clientConfig/service/namespace"),
];

const TEMPLATE_LABELS: Rows = &[
    ("*", "+metadata/labels"),
    ("v1:ReplicationController Deployment ReplicaSet DaemonSet", "+spec/template/metadata/labels"),
    ("apps/StatefulSet batch/Job", "+spec/template/metadata/labels"),
    ("apps/StatefulSet", "+spec/volumeClaimTemplates[]/metadata/labels"),
    ("batch/CronJob", "+spec/jobTemplate/{,spec/template/}metadata/labels"),
];

const SELECTORS: Rows = &[
    ("v1:Service v1:ReplicationController", "+spec/selector"),
    ("Deployment ReplicaSet DaemonSet apps/StatefulSet", "+spec/selector/matchLabels"),
    ("batch/Job policy/PodDisruptionBudget", "spec/selector/matchLabels"),
    ("batch/CronJob", "spec/jobTemplate/spec/selector/matchLabels"),
    ("networking.k8s.io/NetworkPolicy", "spec/{,ingress/from/,egress/to/}podSelector/matchLabels"),
    (
        "apps/Deployment apps/StatefulSet",
        "spec/template/spec/topologySpreadConstraints/labelSelector/matchLabels \
         spec/template/spec/affinity/pod{,Anti}Affinity/{preferredDuringSchedulingIgnoredDuringExecution/podAffinityTerm,\
         requiredDuringSchedulingIgnoredDuringExecution}/labelSelector/matchLabels",
    ),
];

const ANNOTATIONS: Rows = &[
    ("*", "+metadata/annotations"),
    ("v1:ReplicationController Deployment ReplicaSet DaemonSet", "+spec/template/metadata/annotations"),
    ("StatefulSet batch/Job", "+spec/template/metadata/annotations"),
    ("batch/CronJob", "+spec/jobTemplate/{,spec/template/}metadata/annotations"),
];

const IMAGES: Rows =
    &[("*", "+spec/{,template/spec/}{containers[]/image,initContainers[]/image,volumes[]/image/reference}")];

const REPLICAS: Rows = &[("Deployment ReplicationController ReplicaSet StatefulSet", "+spec/replicas")];

/// `@` stands for the path of the kind's pod spec.
const VARS: Rows = &[
    ("*", "metadata/{labels,annotations}"),
    (
        "Pod Deployment ReplicaSet DaemonSet StatefulSet Job CronJob",
        "@/{containers,initContainers}/{args,command,env/value,volumeMounts/mountPath}",
    ),
    ("Pod Deployment ReplicaSet DaemonSet Job", "@/volumes/nfs/server"),
    ("CronJob", "spec/jobTemplate/spec/template/volumes/nfs/server"),
    ("StatefulSet", "spec/volumeClaimTemplates/spec/nfs/server"),
    ("PersistentVolume", "spec/nfs/server"),
    ("Deployment", "spec/template/metadata/annotations"),
    ("Ingress", "spec/{rules/host,tls/hosts,tls/secretName}"),
    ("Service", "spec/ports/{port,targetPort}"),
];

const MOUNTERS: &str = "v1:Pod PodTemplate Deployment ReplicaSet DaemonSet StatefulSet Job CronJob";
const RUNNERS: &str = "Pod Deployment ReplicationController DaemonSet StatefulSet Job CronJob";
const BINDINGS: &str = "rbac.authorization.k8s.io/RoleBinding rbac.authorization.k8s.io/ClusterRoleBinding";

/// The kinds that are referred to, and from where.
const REFERENCES: &[(&str, Rows)] = &[
    (
        "Deployment ReplicationController ReplicaSet StatefulSet",
        &[("HorizontalPodAutoscaler", "spec/scaleTargetRef/name")],
    ),
    (
        "v1:ConfigMap",
        &[
            (MOUNTERS, "@/volumes/{,projected/sources/}configMap/name"),
            (MOUNTERS, "@/{containers,initContainers}/{env/valueFrom/configMapKeyRef,envFrom/configMapRef}/name"),
            ("Node", "spec/configSource/configMap"),
            ("Role ClusterRole", "rules/resourceNames"),
            ("Ingress", r"metadata/annotations/nginx.ingress.kubernetes.io\/fastcgi-params-configmap"),
        ],
    ),
    (
        "v1:Secret",
        &[
            (MOUNTERS, "@/volumes/{secret/secretName,projected/sources/secret/name} @/imagePullSecrets/name"),
            (MOUNTERS, "@/{containers,initContainers}/{env/valueFrom/secretKeyRef,envFrom/secretRef}/name"),
            // Kustomize lists this twice, and so follows a second renaming.
            ("Ingress", "spec/tls/secretName spec/tls/secretName"),
            ("Ingress", r"metadata/annotations/{,nginx.}ingress.kubernetes.io\/auth-secret"),
            ("Ingress", r"metadata/annotations/nginx.ingress.kubernetes.io\/auth-tls-secret"),
            ("ServiceAccount", "imagePullSecrets/name"),
            ("StorageClass", "parameters/{secretName,adminSecretName,userSecretName,secretRef}"),
            ("Role ClusterRole", "rules/resourceNames"),
            ("serving.knative.dev/v1:Service", "@/containers/env/valueFrom/secretKeyRef/name"),
            ("PersistentVolume", "spec/azureFile/secretName"),
        ],
    ),
    (
        "v1:Service",
        &[
            ("apps/StatefulSet", "spec/serviceName"),
            ("Ingress", "spec/{,rules/http/paths/}backend/serviceName"),
            ("Ingress", "spec/{defaultBackend,rules/http/paths/backend}/service/name"),
            ("apiregistration.k8s.io/APIService", "spec/service/name"),
            ("admissionregistration.k8s.io/ValidatingWebhookConfiguration", "webhooks/clientConfig/service"),
            ("admissionregistration.k8s.io/MutatingWebhookConfiguration", "webhooks/clientConfig/service"),
        ],
    ),
    ("rbac.authorization.k8s.io/Role", &[("rbac.authorization.k8s.io/RoleBinding", "roleRef/name")]),
    ("rbac.authorization.k8s.io/ClusterRole", &[(BINDINGS, "roleRef/name")]),
    ("v1:ServiceAccount", &[(BINDINGS, "subjects"), (RUNNERS, "@/serviceAccountName")]),
    ("v1:PersistentVolumeClaim", &[(RUNNERS, "@/volumes/persistentVolumeClaim/claimName")]),
    ("v1:PersistentVolume", &[("PersistentVolumeClaim", "spec/volumeName"), ("ClusterRole", "rules/resourceNames")]),
    (
        "storage.k8s.io/v1:StorageClass",
        &[
            ("PersistentVolume PersistentVolumeClaim", "spec/storageClassName"),
            ("StatefulSet", "spec/volumeClaimTemplates/spec/storageClassName"),
        ],
    ),
    ("scheduling.k8s.io/v1:PriorityClass", &[(RUNNERS, "@/priorityClassName")]),
    (
        "admissionregistration.k8s.io/ValidatingAdmissionPolicy",
        &[("admissionregistration.k8s.io/ValidatingAdmissionPolicyBinding", "spec/policyName")],
    ),
];

pub fn config() -> Config {
    let mut config = Config::default();
    for (purpose, rows) in [
        (Purpose::Prefix, &[("*", "metadata/name")] as Rows),
        (Purpose::Suffix, &[("*", "metadata/name")]),
        (Purpose::Namespace, NAMESPACE),
        (Purpose::CommonLabels, SELECTORS),
        (Purpose::CommonLabels, TEMPLATE_LABELS),
        (Purpose::TemplateLabels, TEMPLATE_LABELS),
        (Purpose::Annotations, ANNOTATIONS),
        (Purpose::Vars, VARS),
        (Purpose::Images, IMAGES),
        (Purpose::Replicas, REPLICAS),
    ] {
        config.tables[purpose as usize].extend(table(rows));
    }
    for (targets, rows) in REFERENCES {
        config.references.extend(targets.split(' ').map(|target| (kinds(target), table(rows))));
    }
    config.sorted()
}

fn kinds(word: &str) -> Kinds {
    let (group, rest) = word.split_once('/').unwrap_or(("", word));
    let (version, kind) = rest.split_once(':').unwrap_or(("", rest));
    Gvk { group, version, kind: kind.trim_matches('*') }.into()
}

fn table(rows: Rows) -> Table {
    let mut table = Table::new();
    for (words, paths) in rows {
        let paths = Vec::from_iter(paths.split(' ').flat_map(spell_out));
        for kinds in words.split(' ').map(kinds) {
            let pod = match kinds.gvk().kind {
                "Pod" => "spec",
                "PodTemplate" => "template/spec",
                "CronJob" => "spec/jobTemplate/spec/template/spec",
                _ => "spec/template/spec",
            };
            table.extend(paths.iter().map(|path| {
                let keys = path.trim_start_matches('+').replace('@', pod);
                FieldSpec::new(kinds.clone(), &keys, path.starts_with('+'), At::default())
            }));
        }
    }
    table
}

fn spell_out(path: &str) -> Vec<String> {
    match path.split_once('{').and_then(|(start, rest)| Some((start, rest.split_once('}')?))) {
        Some((start, (choices, end))) => {
            choices.split(',').flat_map(|it| spell_out(&[start, it, end].concat())).collect()
        }
        None => vec![path.to_owned()],
    }
}
