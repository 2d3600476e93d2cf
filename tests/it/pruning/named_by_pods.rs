//! A ConfigMap, Secret or ServiceAccount stays for as long as a pod names it.

use serde_json::json;

use crate::support::{objects::*, shop};

/// A StatefulSet of two pods that name objects of this revision. Those below the partition keep their old ones.
fn revision(number: u32, partition: u32) -> String {
    let name = format!("db-{number}");
    let spec = json!({"replicas": 2, "updateStrategy": {"rollingUpdate": {"partition": partition}}, "template": {"spec": {"serviceAccountName": name}}});
    let sources = json!({"envFrom": [{"configMapRef": {"name": name}}, {"secretRef": {"name": name}}]});
    let named = ["v1 ConfigMap", "v1 Secret", "v1 ServiceAccount"].map(|kind| object(kind, &name, json!({})));
    named.concat() + &workload("StatefulSet", "db", "db", spec, sources)
}

#[tokio::test]
async fn what_a_pod_that_is_held_back_names_stays_until_the_pod_goes() {
    const OLD: [&str; 3] = ["ConfigMap/db-1", "Secret/db-1", "ServiceAccount/db-1"];
    let shop = shop().await;
    let pallet = shop.ship("db", &(revision(1, 0) + &settings("unnamed", json!({}))), json!({})).await;
    pallet.ready().await;

    pallet.update(&revision(2, 1)).await.ready().await;
    pallet.says(&shop.fill("since Pod/@shop@/db-0 still names it")).await;
    assert!(!shop.has("ConfigMap/unnamed").await);
    for object in OLD {
        assert!(shop.has(object).await, "{object}");
    }

    // With no new revision, so only a look at the pods can tell.
    shop.kubectl(&["patch", "statefulset/db", r#"--patch={"metadata":{"annotations":{"kustomize.toolkit.fluxcd.io/reconcile":"disabled"}},"spec":{"updateStrategy":{"rollingUpdate":{"partition":0}}}}"#]);
    for object in OLD {
        shop.gone(object).await;
    }
}

#[tokio::test]
async fn the_pods_of_a_workload_that_is_pruned_too_keep_nothing() {
    let shop = shop().await;
    let pallet = shop.ship("db", &revision(1, 0), json!({})).await;
    pallet.ready().await;
    pallet.update(&settings("other", json!({}))).await.ready().await;
    assert_eq!(pallet.inventory().await, ["ConfigMap/other"]);
}
