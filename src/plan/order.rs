//! The order in which objects are applied and deleted.

use std::cmp::Reverse;

use crate::{api::ObjectId, health};

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Stage {
    /// CRDs and Namespaces.
    Foundations,
    /// Accounts, roles and classes.
    Identities,
    /// Bindings and configuration.
    Configuration,
    Workloads,
    /// Webhooks and APIServices, which can block every request while their backends start.
    Extensions,
}

impl Stage {
    pub fn of(id: &ObjectId) -> Self {
        match id.pair() {
            _ if id.is_crd() || id.is_namespace() => Self::Foundations,
            ("", "ServiceAccount") | ("rbac.authorization.k8s.io", "Role" | "ClusterRole") => Self::Identities,
            (_, kind) if kind.ends_with("Class") && !is_custom(id) => Self::Identities,
            ("rbac.authorization.k8s.io", _) | ("", "ConfigMap" | "Secret" | "LimitRange" | "ResourceQuota") => {
                Self::Configuration
            }
            ("admissionregistration.k8s.io" | "apiregistration.k8s.io", _) => Self::Extensions,
            _ => Self::Workloads,
        }
    }
}

/// Objects of one step are sent together. Steps sort in the order of applying.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Step {
    pub wave: i32,
    pub stage: Stage,
}

impl Step {
    /// A CRD or Namespace with no wave of its own joins the first, whose objects may need it.
    pub fn of(id: &ObjectId, wave: i32, first_wave: i32) -> Self {
        let stage = Stage::of(id);
        Self { wave: if stage == Stage::Foundations && wave == 0 { wave.min(first_wave) } else { wave }, stage }
    }
}

/// Objects of one rank are deleted together, and are gone before the next rank is touched.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Rank {
    wave: Reverse<i64>,
    position: u8,
}

impl Rank {
    pub fn of(id: &ObjectId, wave: i32) -> Self {
        let stage = Stage::of(id);
        let position = match stage {
            Stage::Extensions if id.kind() != "APIService" => 0,
            // Their finalizers need the operator, and the APIService that may serve them.
            Stage::Workloads if is_custom(id) => 1,
            Stage::Extensions => 2,
            Stage::Workloads => 3,
            Stage::Configuration => 4,
            Stage::Identities => 5,
            Stage::Foundations => 6,
        };
        let wave = match stage {
            // Whatever its wave, a webhook that outlives its backend refuses the deletion of all that is left.
            Stage::Extensions if id.kind() != "APIService" => i64::MAX,
            // Namespaces and CRDs can only be judged once all else is gone.
            Stage::Foundations => i64::MIN,
            _ => wave.into(),
        };
        Self { wave: Reverse(wave), position }
    }
}

pub fn is_custom(id: &ObjectId) -> bool {
    !health::is_built_in(&id.group_kind())
}

pub fn is_webhook(id: &ObjectId) -> bool {
    let (group, kind) = id.pair();
    group == "admissionregistration.k8s.io" && kind.ends_with("WebhookConfiguration")
}

/// The built-in kinds whose deletion destroys stored data.
pub fn is_storage(id: &ObjectId) -> bool {
    id.is_crd() || matches!(id.pair(), ("", "Namespace" | "PersistentVolumeClaim" | "PersistentVolume"))
}

/// Whether `pruneEarly` takes this. Pods that are still running need their configuration.
pub fn goes_early(id: &ObjectId) -> bool {
    !may_hold_data(id) && !matches!(id.pair(), ("", "Secret" | "ConfigMap"))
}

/// Whether deleting this may lose something that no manifest can bring back.
pub fn may_hold_data(id: &ObjectId) -> bool {
    is_storage(id) || is_custom(id)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn ids() -> Vec<ObjectId> {
        let ids = [
            "_shop__Namespace",
            "_fast_storage.k8s.io_StorageClass",
            "shop_web_rbac.authorization.k8s.io_RoleBinding",
            "shop_operator_apps_Deployment",
            "_v1.example.com_apiregistration.k8s.io_APIService",
            "shop_stock_example.com_StockClass",
            "_guard_admissionregistration.k8s.io_ValidatingWebhookConfiguration",
        ];
        ids.iter().map(|id| id.parse().unwrap()).collect()
    }

    #[test]
    fn kinds_fall_into_their_stages() {
        use Stage::*;
        let stages: Vec<_> = ids().iter().map(Stage::of).collect();
        assert_eq!(stages, [Foundations, Identities, Configuration, Workloads, Extensions, Workloads, Extensions]);
    }

    #[test]
    fn teardown_takes_custom_resources_before_what_serves_them() {
        assert!(ids().windows(2).all(|pair| Rank::of(&pair[1], 0) < Rank::of(&pair[0], 0)));
    }

    #[test]
    fn a_namespace_comes_first_and_goes_last_whatever_the_waves() {
        let (namespace, deployment) = (&ids()[0], &ids()[3]);
        assert!(Step::of(namespace, 0, -1) < Step::of(deployment, -1, -1));
        assert!(Rank::of(deployment, -1) < Rank::of(namespace, 0));
        assert!(Rank::of(deployment, 2) < Rank::of(deployment, 1));
    }

    #[test]
    fn a_webhook_goes_first_whatever_the_waves() {
        assert!(Rank::of(&ids()[6], -1) < Rank::of(&ids()[3], i32::MAX));
    }
}
