//! What the commands do and say about an update that waits.

use lumper::api::Reason;
use serde_json::json;

use super::Site;
use crate::support::{manifests::*, running::Ran};

#[tokio::test]
async fn ship_says_when_an_update_will_come_and_only_reconcile_now_brings_it_sooner() {
    let site = Site::new().await;
    let shop = &site.shop;
    for tag in ["1", "2", "3"] {
        shop.push(&format!("web:{tag}"), &config_map("web", tag)).await;
    }
    let store =
        shop.shipment("store", json!({"window": site.window(), "pallets": [{"name": "web", "tag": "1"}]})).await;
    store.ready().await;
    let opening = site.opening("%a %Y-%m-%d %H:%M Asia/Kolkata");

    shop.run("ship @repo@/web:2 --name @shop@-store").exits(0).says("is Waiting").says(&opening).says("--now");
    shop.run("status @shop@-store").exits(0).says("Waiting").says(&site.opening("%H:%M"));
    shop.run("diff @shop@-store").exits(1).says("change ConfigMap").says(&opening);
    shop.run("reconcile @shop@-store").exits(0).says("is Waiting");
    assert_eq!(site.value("web").await, "1");
    shop.run("reconcile @shop@-store --now").exits(0).says("is Ready");
    assert_eq!(site.value("web").await, "2");

    shop.run("ship @repo@/web:3 --name @shop@-store").exits(0).says("is Waiting");
    shop.run("ship @repo@/web:3 --name @shop@-store --time-zone Berlin").exits(1).says("did you mean `Europe/Berlin`?");
    shop.run("ship @repo@/web:3 --name @shop@-store --window none --hold").exits(0).says("spec.hold");
    shop.run("reconcile @shop@-store --now").exits(1).says("is held");
    assert_eq!(site.value("web").await, "2");
    shop.run("ship @repo@/web:3 --name @shop@-store --hold=false").exits(0).says("is Ready");
    assert_eq!(site.value("web").await, "3");
}

#[tokio::test]
async fn reconcile_now_lets_one_revision_of_a_pallet_in() {
    let site = Site::new().await;
    let web = site.shop.ship("web", &config_map("web", "1"), json!({"window": site.window()})).await;
    web.ready().await;
    web.update(&config_map("web", "2")).await;
    site.shop.run("reconcile @shop@-web --now").exits(0).says("is Ready");
    web.update(&config_map("web", "3")).await.fails_with(Reason::OutsideWindow).await;
    assert_eq!(site.value("web").await, "2");
}

#[test]
fn lint_names_the_line_of_a_bad_window() {
    let folder = tempfile::tempdir().unwrap();
    let shipment = "apiVersion: warehouse.edge.ncr.com/v1alpha1
kind: Shipment
metadata: {name: store}
spec:
  window: {cron: '0 2 * * *', duration: 3h, timeZone: Europe/Berlin}
  pallets:
    - name: web
      window:
        duration: 3h
        cron: 0 24 * * *
";
    std::fs::write(folder.path().join("store.yaml"), shipment).unwrap();
    let linted = Ran::of(crate::support::lumper_offline().current_dir(&folder).args(["lint", "store.yaml"]));
    linted.exits(1).says("store.yaml:10").says("the hour cannot be \"24\"").says("1 error");
}
