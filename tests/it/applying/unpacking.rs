//! An UnpackedPallet from creation to deletion.

use lumper::api::{ConditionStatus, ConditionType, Reason, names};
use serde_json::json;

use crate::support::{manifests::*, shop};

#[tokio::test]
async fn a_pallet_is_applied_and_its_status_says_what_and_from_where() {
    let shop = shop().await;
    let digest = shop.push("web:latest", &(deployment("web", "web:1") + &service("web", 80))).await;
    let web = shop.unpack("web", json!({})).await.ready().await;

    let status = &web.status;
    assert_eq!(status.last_applied, Some(digest.to_string()));
    assert_eq!(status.last_attempted, Some(digest.to_string()));
    assert_eq!(status.short_digest, Some(digest.short()));
    let entries: Vec<_> = status.entries().iter().map(|entry| format!("{} {}", entry.id, entry.v)).collect();
    assert_eq!(entries, [shop.fill("@shop@_web__Service v1"), shop.fill("@shop@_web_apps_Deployment v1")]);
    assert_eq!(
        status.summary.status_age,
        Some(web.conditions().get(ConditionType::Ready).unwrap().last_transition_time)
    );
    assert_eq!(web.conditions().get(ConditionType::Reconciling), None);

    let deployment = shop.get("Deployment/web").await;
    assert_eq!(deployment["status"]["availableReplicas"], 1);
    assert_eq!(deployment["metadata"]["labels"][names::OWNER_LABEL], web.name());
    assert_eq!(deployment["metadata"]["managedFields"][0]["manager"], "lumper");
}

#[tokio::test]
async fn the_inventory_is_written_before_the_first_object() {
    let shop = shop().await;
    shop.ship("web", &config_map("a", "1"), json!({})).await.ready().await;
    let writes: Vec<_> = shop.requests().into_iter().filter(|it| it.is_write() && it.resource != "events").collect();
    // A slow pull is reported first.
    let writes = writes.iter().skip_while(|it| it.subresource == "status");
    let writes: Vec<_> = writes.map(|it| format!("{}/{}", it.resource, it.subresource)).collect();
    assert_eq!(writes[..3], ["unpackedpallets/", "unpackedpallets/status", "configmaps/"]);
}

#[tokio::test]
async fn moving_a_tag_updates_and_prunes_while_a_pinned_digest_stays() {
    let shop = shop().await;
    let first = shop.push("web:stable", &(config_map("kept", "1") + &config_map("dropped", "1"))).await;
    let following = shop.unpack("web", json!({"tag": "stable", "interval": "1s"})).await;
    let pin =
        json!({"name": "web", "tag": "stable", "digest": first, "interval": "1s", "defaultNamespace": "@shop@-pinned"});
    let pinned = shop.unpack("pinned", pin).await;
    following.ready().await;
    pinned.ready().await;

    let second = shop.push("web:stable", &config_map("kept", "2")).await;
    following.until("at the second digest", |it| it.status.last_applied == Some(second.to_string())).await;
    assert_eq!(shop.get("ConfigMap/kept").await["data"]["value"], "2");
    assert!(!shop.has("ConfigMap/dropped").await);
    assert_eq!(following.inventory().await, ["ConfigMap/kept"]);

    assert_eq!(pinned.request().await.ready().await.status.last_applied, Some(first.to_string()));
    assert_eq!(shop.get("ConfigMap/@shop@-pinned/kept").await["data"]["value"], "1");
    assert!(shop.has("ConfigMap/@shop@-pinned/dropped").await);
}

#[tokio::test]
async fn deleting_a_pallet_prunes_its_objects_but_not_the_default_namespace() {
    let shop = shop().await;
    let web = shop.ship("web", &config_map("a", "1"), json!({"defaultNamespace": "@shop@-made"})).await;
    web.ready().await;
    web.delete().await.gone().await;
    assert!(!shop.has("ConfigMap/@shop@-made/a").await);
    assert!(shop.has("Namespace/@shop@-made").await);
}

#[tokio::test]
async fn a_suspended_pallet_changes_nothing_until_it_is_resumed() {
    let shop = shop().await;
    let web = shop.ship("web", &config_map("a", "1"), json!({})).await;
    web.ready().await;
    web.set(json!({"suspend": true})).await.ready().await;

    shop.delete("ConfigMap/a").await;
    web.update(&config_map("a", "2")).await.fails_with(Reason::Suspended).await;
    assert!(!shop.has("ConfigMap/a").await);

    web.set(json!({"suspend": false})).await.ready().await;
    assert_eq!(shop.get("ConfigMap/a").await["data"]["value"], "2");
}

#[tokio::test]
async fn a_request_looks_at_the_tag_at_once_and_is_echoed() {
    let shop = shop().await;
    shop.push("web:latest", &config_map("a", "1")).await;
    let web = shop.unpack("web", json!({"interval": "1d"})).await;
    web.ready().await;

    shop.push("web:latest", &config_map("a", "2")).await;
    let after = web.request().await.ready().await;
    assert_eq!(after.status.summary.last_handled_reconcile_at.as_deref(), after.annotation(names::REQUESTED_AT));
    assert_eq!(shop.get("ConfigMap/a").await["data"]["value"], "2");
}

#[tokio::test]
async fn a_missing_tag_is_tried_again_after_the_retry_interval() {
    let shop = shop().await;
    let web = shop.unpack("web", json!({"tag": "v1", "interval": "1d"})).await;
    assert!(web.fails_with(Reason::ArtifactNotFound).await.contains("web:v1"));
    shop.push("web:v1", &config_map("a", "1")).await;
    web.ready().await;
}

#[tokio::test]
async fn a_timeout_names_the_pod_and_its_trouble() {
    let shop = shop().await;
    let web = shop.ship("web", &deployment("web", "missing:1"), json!({"timeout": "1s"})).await;
    let timed_out = web
        .until("explained", |it| it.conditions().get(ConditionType::Ready).unwrap().message.contains("ImagePull"))
        .await;
    web.fails_with(Reason::HealthTimeout).await;
    let ready = timed_out.conditions().get(ConditionType::Ready).unwrap();
    assert!(ready.message.contains(&shop.fill("Deployment/@shop@/web")), "{}", ready.message);
    assert_eq!(web.condition(ConditionType::Ready).await.unwrap().status, ConditionStatus::False);
    assert_eq!(timed_out.status.last_applied, None);
}
