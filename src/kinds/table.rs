//! One row for each kind that is special, as its differences from a more general row.

use super::{Cleanup, Data, Generated, Recreation, ReplacementCheck, Row, Secret, Stage, Teardown};
use crate::health::{Pods, Rule, built_in, kruise, pod, workload};

const ADMISSION_GROUP: &str = "admissionregistration.k8s.io";
const KRUISE: &str = "apps.kruise.io";
const RBAC: &str = "rbac.authorization.k8s.io";

const DEFAULT_ACCOUNTS: Generated = Generated::Named(&["default", "builder", "deployer"]);
const DEFAULT_ACCOUNTS_SECRETS: Generated = Generated::Named(&[
    "default-token-",
    "default-dockercfg-",
    "builder-token-",
    "builder-dockercfg-",
    "deployer-token-",
    "deployer-dockercfg-",
]);
const DEFAULT_BINDINGS: Generated =
    Generated::Named(&["system:image-pullers", "system:image-builders", "system:deployers"]);
const ROOT_CERTIFICATES: Generated =
    Generated::Named(&["kube-root-ca.crt", "openshift-service-ca.crt", "istio-ca-root-cert", "istio-ca-crl"]);

const BUILT_IN: Row = Row {
    is_custom: false,
    is_webhook: false,
    stage: Stage::Workloads,
    teardown: Teardown::Workloads,
    data: Data::None,
    goes_early: true,
    generated: Generated::None,
    is_named_by_pods: false,
    health: Rule::Exists,
    has_pods: false,
    pods: Pods::None,
    awaits_broken_pods: false,
    runs_once: false,
    ttl_field: None,
    recreation: Recreation::WhenRefused,
    replacement_check: ReplacementCheck::Plain,
    immutable_wording: None,
    pods_to_delete: None,
    secret: Secret::None,
    cleanup: Cleanup::None,
    has_text_data: false,
    has_subjects: false,
};
const CUSTOM: Row = Row {
    is_custom: true,
    teardown: Teardown::CustomResources,
    data: Data::Unknown,
    goes_early: false,
    health: Rule::Conventions,
    ..BUILT_IN
};
const STORAGE: Row = Row { data: Data::Stored, goes_early: false, ..BUILT_IN };
const FOUNDATION: Row = Row { stage: Stage::Foundations, teardown: Teardown::Foundations, ..STORAGE };
const IDENTITY: Row = Row { stage: Stage::Identities, teardown: Teardown::Identities, ..BUILT_IN };
const CONFIGURATION: Row = Row { stage: Stage::Configuration, teardown: Teardown::Configuration, ..BUILT_IN };
/// Pods that are still running need these.
const POD_CONFIGURATION: Row = Row { goes_early: false, is_named_by_pods: true, has_text_data: true, ..CONFIGURATION };
const WORKLOAD: Row = Row { has_pods: true, pods: Pods::BySelector, ..BUILT_IN };
const CUSTOM_WORKLOAD: Row = Row { has_pods: true, pods: Pods::BySelector, ..CUSTOM };
const ADMISSION: Row = Row { stage: Stage::Extensions, teardown: Teardown::Admission, ..BUILT_IN };

/// The row of a group and a kind. The first that matches counts.
pub fn of((group, kind): (&str, &str)) -> &'static Row {
    match (group, kind) {
        ("", "Namespace") => &FOUNDATION,
        ("apiextensions.k8s.io", "CustomResourceDefinition") => &Row {
            health: Rule::Own(built_in::definition),
            replacement_check: ReplacementCheck::OwnNameOnly,
            cleanup: Cleanup::CaBundle(&["spec", "conversion", "webhook", "clientConfig"]),
            ..FOUNDATION
        },

        ("", "ServiceAccount") => &Row { generated: DEFAULT_ACCOUNTS, is_named_by_pods: true, ..IDENTITY },
        (RBAC, "Role") => &IDENTITY,
        (RBAC, "ClusterRole") => &Row { cleanup: Cleanup::AggregatedRules, ..IDENTITY },
        (RBAC, "RoleBinding" | "ClusterRoleBinding") => {
            &Row { has_subjects: true, generated: DEFAULT_BINDINGS, ..CONFIGURATION }
        }
        // OpenShift shows each RoleBinding here too, and copies some operators' descriptions to every Namespace.
        ("authorization.openshift.io", "RoleBinding") => &Row { generated: Generated::All, ..CUSTOM },
        ("operators.coreos.com", "ClusterServiceVersion") => {
            &Row { generated: Generated::Labelled("olm.copiedFrom"), ..CUSTOM }
        }
        ("", "ConfigMap") => &Row { generated: ROOT_CERTIFICATES, ..POD_CONFIGURATION },
        ("", "Secret") => &Row { secret: Secret::Itself, generated: DEFAULT_ACCOUNTS_SECRETS, ..POD_CONFIGURATION },
        ("", "LimitRange" | "ResourceQuota") => &CONFIGURATION,

        ("apps", "Deployment") => &Row { health: Rule::Own(workload::deployment), ..WORKLOAD },
        ("apps", "StatefulSet") => &Row {
            health: Rule::Own(workload::stateful_set),
            awaits_broken_pods: true,
            recreation: Recreation::LeavingPods,
            ..WORKLOAD
        },
        ("apps", "DaemonSet") => &Row { health: Rule::Own(workload::daemon_set), ..WORKLOAD },
        ("apps", "ReplicaSet") => &Row { health: Rule::Own(workload::replica_set), ..WORKLOAD },
        ("", "ReplicationController") => {
            &Row { health: Rule::Own(workload::replica_set), pods: Pods::ByLabels, ..BUILT_IN }
        }
        ("batch", "Job") => &Row {
            health: Rule::Own(workload::job),
            runs_once: true,
            ttl_field: Some("/spec/ttlSecondsAfterFinished"),
            ..WORKLOAD
        },
        ("", "Pod") => &Row { health: Rule::Own(pod::pod), pods: Pods::Itself, ..WORKLOAD },

        ("", "PersistentVolumeClaim") => &Row { health: Rule::Own(built_in::claim), ..STORAGE },
        ("", "PersistentVolume") => &Row { health: Rule::Own(built_in::volume), ..STORAGE },
        ("", "Service") => &Row { replacement_check: ReplacementCheck::WithoutAllocations, ..BUILT_IN },
        ("", "Endpoints") => &Row { generated: Generated::Derived, ..BUILT_IN },
        ("" | "events.k8s.io", "Event") => &Row { generated: Generated::All, ..BUILT_IN },
        ("", "Node") | ("networking.k8s.io", "ServiceCIDR") => &Row { health: Rule::Condition("Ready"), ..BUILT_IN },
        ("policy", "PodDisruptionBudget") => &Row { health: Rule::Own(built_in::disruption_budget), ..BUILT_IN },
        ("certificates.k8s.io", "CertificateSigningRequest") => {
            &Row { health: Rule::Own(built_in::signing_request), ..BUILT_IN }
        }
        ("flowcontrol.apiserver.k8s.io", "FlowSchema") => &Row { health: Rule::Own(built_in::flow_schema), ..BUILT_IN },
        ("storage.k8s.io", "VolumeAttachment") => &Row { health: Rule::Own(built_in::attachment), ..BUILT_IN },
        ("storagemigration.k8s.io", "StorageVersionMigration") => {
            &Row { health: Rule::Own(built_in::migration), ..BUILT_IN }
        }

        (ADMISSION_GROUP, "MutatingWebhookConfiguration" | "ValidatingWebhookConfiguration") => {
            &Row { is_webhook: true, cleanup: Cleanup::WebhookCaBundles, ..ADMISSION }
        }
        (ADMISSION_GROUP, _) => &ADMISSION,
        ("apiregistration.k8s.io", "APIService") => &Row {
            stage: Stage::Extensions,
            teardown: Teardown::ApiServices,
            health: Rule::Condition("Available"),
            replacement_check: ReplacementCheck::OwnNameOnly,
            cleanup: Cleanup::CaBundle(&["spec"]),
            ..BUILT_IN
        },

        (KRUISE, "CloneSet") => &Row {
            health: Rule::Own(kruise::clone_set),
            replacement_check: ReplacementCheck::WithPodTemplate,
            immutable_wording: Some("updates to cloneset spec"),
            pods_to_delete: Some(&["spec", "scaleStrategy", "podsToDelete"]),
            ..CUSTOM_WORKLOAD
        },
        (KRUISE, "ImageListPullJob") => &Row {
            health: Rule::Own(kruise::pull_job),
            ttl_field: Some("/spec/completionPolicy/ttlSecondsAfterFinished"),
            recreation: Recreation::OnEveryEdit,
            ..CUSTOM
        },
        (KRUISE, "ResourceDistribution") => {
            &Row { health: Rule::Own(kruise::distribution), secret: Secret::Embedded(&["spec", "resource"]), ..CUSTOM }
        }
        (KRUISE, "StatefulSet") => &Row { health: Rule::Own(workload::stateful_set), ..CUSTOM_WORKLOAD },
        (KRUISE, "DaemonSet") => &Row { health: Rule::Own(kruise::daemon_set), ..CUSTOM_WORKLOAD },

        _ if !is_built_in(group) => &CUSTOM,
        _ if kind.ends_with("Class") => &IDENTITY,
        _ => &BUILT_IN,
    }
}

/// Whether kube-apiserver serves this group itself. A name is no guide: many groups under `k8s.io` are CRDs.
fn is_built_in(group: &str) -> bool {
    matches!(
        group,
        "" | "admissionregistration.k8s.io"
            | "apiextensions.k8s.io"
            | "apiregistration.k8s.io"
            | "apps"
            | "authentication.k8s.io"
            | "authorization.k8s.io"
            | "autoscaling"
            | "batch"
            | "certificates.k8s.io"
            | "coordination.k8s.io"
            | "discovery.k8s.io"
            | "events.k8s.io"
            | "extensions"
            | "flowcontrol.apiserver.k8s.io"
            | "internal.apiserver.k8s.io"
            | "networking.k8s.io"
            | "node.k8s.io"
            | "policy"
            | "rbac.authorization.k8s.io"
            | "resource.k8s.io"
            | "scheduling.k8s.io"
            | "storage.k8s.io"
            | "storagemigration.k8s.io"
    )
}
