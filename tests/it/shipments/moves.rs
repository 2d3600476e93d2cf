//! Objects that move between the pallets of a Shipment, and the order of its removal.

use lumper::api::{Reason, names};
use serde_json::{Value, json};

use crate::support::{
    Shop,
    manifests::*,
    proxy::{Fault, Proxy},
    shop,
};

async fn publish_both_ways(shop: &Shop<'_>) {
    for name in ["a", "b"] {
        shop.push(&format!("{name}:with"), &(config_map(name, "1") + &volume_claim("data"))).await;
        shop.push(&format!("{name}:without"), &config_map(name, "1")).await;
    }
}

/// The claim is in `holder`, and `dependant` waits for the other pallet.
fn arrangement(holder: &str, dependant: Option<&str>) -> Value {
    let entry = |name: &str, other: &str| {
        let depends_on: Vec<_> =
            dependant.filter(|it| *it == name).map(|_| json!({"name": other})).into_iter().collect();
        json!({"name": name, "tag": if name == holder { "with" } else { "without" }, "dependsOn": depends_on})
    };
    json!({"pallets": [entry("a", "b"), entry("b", "a")], "retryInterval": "1d"})
}

async fn assert_owned_by(shop: &Shop<'_>, pallet: &str, uid: &str) {
    let claim = shop.get("PersistentVolumeClaim/data").await;
    assert_eq!((&claim["metadata"]["uid"], &claim["metadata"]["deletionTimestamp"]), (&json!(uid), &Value::Null));
    assert_eq!(claim["metadata"]["labels"][names::OWNER_LABEL], shop.pallet(&format!("store-{pallet}")).name);
}

#[tokio::test]
async fn a_volume_claim_keeps_its_uid_in_both_directions_whoever_depends_on_whom() {
    let shop = shop().await;
    publish_both_ways(&shop).await;
    let store = shop.shipment("store", arrangement("a", None)).await;
    store.ready().await;
    let uid = shop.uid("PersistentVolumeClaim/data").await;
    for dependant in [None, Some("b"), Some("a")] {
        for (to, from) in [("b", "a"), ("a", "b")] {
            store.set(arrangement(to, dependant)).await.ready().await;
            assert_owned_by(&shop, to, &uid).await;
            shop.pallet(&format!("store-{from}")).until("rid of the claim", |it| it.status.entries().len() == 1).await;
        }
    }
    assert_eq!(store.events(Reason::OwnershipConflict).await, Vec::<String>::new());
}

#[tokio::test]
async fn renaming_an_entry_keeps_its_objects() {
    let shop = shop().await;
    publish_both_ways(&shop).await;
    let store = shop.shipment("store", json!({"pallets": [{"name": "a", "tag": "with"}]})).await;
    store.ready().await;
    let uid = shop.uid("PersistentVolumeClaim/data").await;

    store.set(json!({"pallets": [{"name": "b", "tag": "with"}]})).await.ready().await;
    assert_owned_by(&shop, "b", &uid).await;
    assert!(shop.pallet("store-a").find().await.is_none() && !shop.has("ConfigMap/a").await);
}

#[tokio::test]
async fn nothing_is_pruned_while_a_sibling_cannot_render_even_across_a_restart() {
    let shop = shop().await;
    publish_both_ways(&shop).await;
    let files = [
        ("pallet.yaml", "{name: b, parameters: {size: {}}}"),
        ("runtime/a.yaml", &*(config_map("b", "${size}") + &volume_claim("data"))),
    ];
    shop.push_files("b:needy", &files).await;
    let store = shop.shipment("store", arrangement("a", None)).await;
    store.ready().await;
    let uid = shop.uid("PersistentVolumeClaim/data").await;

    store.set(json!({"pallets": [{"name": "a", "tag": "without"}, {"name": "b", "tag": "needy"}]})).await;
    store.fails_with(Reason::InvalidParameters).await;
    shop.restart_controller();
    assert!(shop.pallet("store-a").request().await.fails_with(Reason::Pruning).await.contains("store-b"));
    assert_owned_by(&shop, "a", &uid).await;

    store.set(json!({"parameters": {"size": "1"}})).await.ready().await;
    assert_owned_by(&shop, "b", &uid).await;
}

#[tokio::test]
async fn half_of_a_release_is_not_shipped() {
    let shop = shop().await;
    let link = Proxy::to(shop.cluster.registry());
    let publish = async |value| {
        [shop.push("a:latest", &config_map("a", value)).await, shop.push("b:latest", &config_map("b", value)).await]
    };
    publish("1").await;
    let spec =
        json!({"repo": format!("{}/@shop@", link.host()), "interval": "1d", "pallets": [{"name": "a"}, {"name": "b"}]});
    let store = shop.shipment("store", spec).await;
    store.ready().await;

    link.fail("/b/blobs/", Fault::Drop);
    publish("2").await;
    store.request().await.ready().await;
    assert_eq!(shop.get("ConfigMap/a").await["data"]["value"], "1");

    link.heal();
    for name in ["ConfigMap/a", "ConfigMap/b"] {
        shop.until(name, |it| it["data"]["value"] == "2").await;
    }
}

#[tokio::test]
async fn the_operator_stays_until_the_resource_that_it_finalizes_is_gone() {
    let shop = shop().await;
    let crd = "---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: {name: stocks.@shop@.example.com}
spec:
  group: '@shop@.example.com'
  names: {kind: Stock, plural: stocks}
  scope: Namespaced
  versions: [{name: v1, served: true, storage: true, schema: {openAPIV3Schema: {type: object}}}]
";
    shop.push("operator:latest", &(deployment("operator", "operator:1") + crd)).await;
    shop.push("stock:latest", "{apiVersion: '@shop@.example.com/v1', kind: Stock, metadata: {name: shelf}}").await;
    let pallets = json!([{"name": "stock", "dependsOn": [{"name": "operator"}]}, {"name": "operator"}]);
    let store = shop.shipment("store", json!({"pallets": pallets, "retryInterval": "1d"})).await;
    store.ready().await;
    let shelf = "Stock.@shop@.example.com/shelf";
    shop.patch(shelf, json!({"metadata": {"finalizers": ["example.com/count"]}})).await;

    store.delete().await;
    shop.until(shelf, |it| it["metadata"]["deletionTimestamp"].is_string()).await;
    assert!(shop.pallet("store-operator").fails_with(Reason::Deleting).await.contains("store-stock"));
    assert!(shop.has("Deployment/operator").await);

    shop.patch(shelf, json!({"metadata": {"finalizers": null}})).await;
    store.gone().await;
    assert!(
        !shop.has("Deployment/operator").await && !shop.has("CustomResourceDefinition/stocks.@shop@.example.com").await
    );
}
