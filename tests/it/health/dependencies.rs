//! `dependsOn` between UnpackedPallets. Intervals are a day long wherever no timer may play a part.

use lumper::api::Reason;
use serde_json::{Value, json};

use crate::support::{manifests::*, merged, shop};

fn after(name: &str) -> Value {
    json!({"dependsOn": [{"name": format!("@shop@-{name}")}], "interval": "1d", "retryInterval": "1d"})
}

#[tokio::test]
async fn a_missing_dependency_is_named_and_its_arrival_wakes_the_dependant() {
    let shop = shop().await;
    let app = shop.ship("app", &config_map("app", "1"), after("schema")).await;
    assert!(app.fails_with(Reason::DependencyNotReady).await.contains(&shop.fill("@shop@-schema does not exist")));
    assert!(!shop.has("ConfigMap/app").await);

    shop.ship("schema", &config_map("schema", "1"), json!({})).await;
    assert_eq!(app.ready().await.status.dependencies, Some(shop.fill("@shop@-schema")));
}

#[tokio::test]
async fn a_cycle_is_named_and_breaking_it_frees_both() {
    let shop = shop().await;
    let hen = shop.ship("hen", &config_map("hen", "1"), after("egg")).await;
    let egg = shop.ship("egg", &config_map("egg", "1"), after("hen")).await;
    assert!(hen.fails_with(Reason::DependencyCycle).await.contains(&shop.fill("@shop@-hen → @shop@-egg → @shop@-hen")));
    egg.set(json!({"dependsOn": null})).await;
    hen.ready().await;
}

#[tokio::test]
async fn pallets_that_depend_on_each_other_can_still_be_deleted() {
    let shop = shop().await;
    let hen = shop.ship("hen", &config_map("hen", "1"), json!({})).await;
    let egg = shop.ship("egg", &config_map("egg", "1"), after("hen")).await;
    egg.ready().await;
    hen.set(after("egg")).await.ready().await;
    shop.stop_controller();
    hen.delete().await;
    egg.delete().await;
    shop.start_controller();
    hen.gone().await;
    egg.gone().await;
    assert!(!shop.has("ConfigMap/hen").await && !shop.has("ConfigMap/egg").await);
}

#[tokio::test]
async fn by_spec_an_app_stays_at_its_old_revision_while_its_schema_is_unhealthy_and_is_still_repaired() {
    let shop = shop().await;
    let schema = shop.ship("schema", &deployment("schema", "schema:1"), json!({})).await;
    let app = shop.ship("app", &config_map("app", "1"), after("schema")).await;
    app.ready().await;

    schema.update(&deployment("schema", "unready:2")).await;
    app.update(&config_map("app", "2")).await.fails_with(Reason::DependencyNotReady).await;
    for restart in [false, true] {
        if restart {
            shop.restart_controller();
        }
        shop.patch("ConfigMap/app", json!({"data": {"value": "edited"}})).await;
        shop.until("ConfigMap/app", |it| it["data"]["value"] == "1").await;
    }

    schema.update(&deployment("schema", "schema:3")).await;
    app.ready().await;
    assert_eq!(shop.get("ConfigMap/app").await["data"]["value"], "2");
}

#[tokio::test]
async fn by_tag_the_app_that_polls_first_makes_its_schema_look_too() {
    let shop = shop().await;
    shop.push("schema:latest", &deployment("schema", "schema:1")).await;
    shop.push("app:latest", &config_map("app", "1")).await;
    let schema = shop.unpack("schema", json!({"interval": "1d"})).await;
    let app = shop.unpack("app", merged(after("schema"), json!({"interval": "1s"}))).await;
    app.ready().await;

    let second = shop.push("schema:latest", &deployment("schema", "unready:2")).await;
    shop.push("app:latest", &config_map("app", "2")).await;
    app.fails_with(Reason::DependencyNotReady).await;
    schema.until("at its second digest", |it| it.status.last_attempted == Some(second.to_string())).await;
    assert_eq!(shop.get("ConfigMap/app").await["data"]["value"], "1");
    shop.delete("ConfigMap/app").await;
    assert_eq!(shop.until("ConfigMap/app", |_| true).await["data"]["value"], "1");
}
