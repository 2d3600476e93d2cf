//! The order in which objects are applied and deleted.

use std::cmp::Reverse;

use crate::{
    api::ObjectId,
    kinds::{self, Data, Stage, Teardown},
};

/// Objects of one step are sent together. Steps sort in the order of applying.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Step {
    pub wave: i32,
    pub stage: Stage,
}

impl Step {
    /// A CRD or Namespace with no wave of its own joins the first, whose objects may need it.
    pub fn of(id: &ObjectId, wave: i32, first_wave: i32) -> Self {
        let stage = kinds::of(id.pair()).stage;
        Self { wave: if stage == Stage::Foundations && wave == 0 { wave.min(first_wave) } else { wave }, stage }
    }
}

/// Objects of one rank are deleted together, and are gone before the next rank is touched.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Rank {
    wave: Reverse<i64>,
    teardown: Teardown,
}

impl Rank {
    pub fn of(id: &ObjectId, wave: i32) -> Self {
        let teardown = kinds::of(id.pair()).teardown;
        let wave = match teardown {
            Teardown::Admission => i64::MAX,
            Teardown::Foundations => i64::MIN,
            _ => wave.into(),
        };
        Self { wave: Reverse(wave), teardown }
    }
}

pub fn is_webhook(id: &ObjectId) -> bool {
    kinds::of(id.pair()).is_webhook
}

/// Whether `pruneEarly` takes this.
pub fn goes_early(id: &ObjectId) -> bool {
    kinds::of(id.pair()).goes_early
}

/// Whether deleting this may lose something that no manifest can bring back.
pub fn may_hold_data(id: &ObjectId) -> bool {
    kinds::of(id.pair()).data != Data::None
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
        let stages: Vec<_> = ids().iter().map(|id| Step::of(id, 0, 0).stage).collect();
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
