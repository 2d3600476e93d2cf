use lumper::{
    api::ObjectId,
    kinds::Stage,
    plan::{Rank, Step},
};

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
