//! A CloneSet in a pallet, with one `lumper controller --serve CloneSet` doing all the work.

use lumper::api::Reason;
use serde_json::{Value, json};

use crate::{
    kruise::cloneset_rig::{containers, manifest, our_definition},
    support::{Shop, kruise::with_definitions},
};

const SET: &str = "CloneSet.apps.kruise.io/web";

fn release(app: &str, pod: Value) -> String {
    without_pods(app, pod, &[])
}

fn without_pods(app: &str, pod: Value, names: &[&str]) -> String {
    let spec = json!({
        "replicas": 3,
        "selector": {"matchLabels": {"app": app}},
        "template": {"metadata": {"labels": {"app": app}}, "spec": pod},
        "scaleStrategy": {"podsToDelete": names},
        "updateStrategy": {"partition": 2},
    });
    manifest(spec).to_string()
}

#[tokio::test]
async fn a_pallet_is_ready_at_the_partition_and_force_re_creates_the_set_for_a_new_selector() {
    let cluster = with_definitions(true, &[our_definition()]);
    let shop = Shop::open(&cluster, &["--serve=CloneSet"]).await;
    let pallet = shop.ship("web", &release("web", containers("web:1")), json!({})).await;
    pallet.ready().await;
    let first = shop.uid(SET).await;

    pallet.update(&release("web", containers("web:2"))).await.ready().await;
    let status = shop.get(SET).await["status"].take();
    assert_eq!([&status["availableReplicas"], &status["updatedReplicas"]], [3, 1]);

    let named = shop.kubectl(&["get", "pods", "-o", "jsonpath={.items[0].metadata.name}"]);
    pallet.update(&without_pods("web", containers("web:2"), &[&named])).await;
    shop.gone(&format!("Pod/{named}")).await;
    shop.until(SET, |set| set["spec"]["scaleStrategy"] == json!({})).await;
    pallet.ready().await;

    let bad_port = json!({"containers": [{"name": "main", "image": "web:2", "ports": [{"containerPort": 99_999}]}]});
    let message = pallet.update(&release("web", bad_port.clone())).await.fails_with(Reason::Unhealthy).await;
    assert!(message.contains("containerPort"), "{message}");

    let message = pallet.update(&release("till", containers("web:2"))).await.fails_with(Reason::ApplyFailed).await;
    assert!(message.contains("spec.selector") && message.contains("force"), "{message}");
    let bad_name = json!({"containers": [{"name": "Bad_Name", "image": "web:2"}]});
    pallet.update(&release("till", bad_name)).await.set(json!({"force": true})).await;
    assert!(pallet.fails_with(Reason::ApplyFailed).await.contains("Bad_Name"));
    let message = pallet.update(&release("till", bad_port)).await.fails_with(Reason::ApplyFailed).await;
    assert!(message.contains("containerPort"), "{message}");
    assert_eq!(shop.uid(SET).await, first);

    pallet.update(&release("till", containers("web:2"))).await.ready().await;
    assert_ne!(shop.uid(SET).await, first);
    pallet.event(Reason::Recreated).await;
    shop.kubectl(&["wait", "--for=delete", "--timeout=90s", "pods", "--selector=app=web"]);
    assert_eq!(shop.kubectl(&["get", "pods", "-o", "jsonpath={.items[*].metadata.labels.app}"]), "till till till");
}
