//! A ring's window, and holds.

use jiff::{SignedDuration, Timestamp};
use lumper::{
    api::{ConditionType, Reason, names},
    window::time_zone,
};
use serde_json::json;

use super::rig::Real;
use crate::support::manifests::{config_map, deployment};

/// Two hours long. It opens this many hours from now, to the minute.
fn window(hours: i64) -> (String, Timestamp) {
    let opens =
        Timestamp::from_second(Timestamp::now().as_second() / 60 * 60).unwrap() + SignedDuration::from_hours(hours);
    let cron = opens.to_zoned(time_zone("Asia/Kolkata").unwrap()).strftime("%-M %-H * * *");
    (format!("window: {{cron: '{cron}', duration: 2h}}"), opens)
}

#[tokio::test]
async fn a_release_waits_for_the_window_in_the_sites_own_zone_and_a_rollback_does_not() {
    let fleet = Real::new("--time-zone Asia/Kolkata").await;
    let (closed, opens) = window(5);
    let publish = |window: &str| {
        fleet.define_ring(window);
        fleet.hq.run("push").exits(0).says("1 site with another window or hold");
    };
    publish(&closed);
    fleet.hq.promote("all", "v2");
    fleet.until("the next window", |site| site.status.summary.next_window == Some(opens)).await;
    let row = fleet.hq.hears(fleet.name(), json!({"state": "Waiting", "reason": "OutsideWindow"})).await;
    assert!(row["version"] == "store:v1" && row["message"].as_str().unwrap().contains("Asia/Kolkata"), "{row}");
    assert_eq!(fleet.version().await, "v1");

    publish(&window(-1).0);
    fleet.runs("v2").await;

    publish(&closed);
    fleet.hq.run("rollback").exits(0);
    fleet.runs("v1").await;
    assert!(fleet.shipment().await.spec.settings.window.is_some());
    let pallet = fleet.shop.get(&format!("UnpackedPallet.warehouse.edge.ncr.com/{}-store", fleet.name())).await;
    assert!(pallet["metadata"]["annotations"][names::REQUESTED_AT].is_null(), "a full pass would run Jobs again");
}

async fn publish(fleet: &Real, ring: &str) {
    fleet.define_ring(ring);
    fleet.hq.run("push").exits(0);
    follows(fleet).await;
}

async fn follows(fleet: &Real) {
    let sequence = fleet.hq.plan().await.plan.sequence;
    fleet.until("the new plan", |site| site.status.plan.as_ref().unwrap().sequence == sequence).await;
}

/// Waits until the Shipment has the ring's release, and has decided to keep it back.
async fn keeps_back(fleet: &Real, reason: Reason) {
    follows(fleet).await;
    fleet.says(ConditionType::Ready, reason).await;
}

#[tokio::test]
async fn a_rollback_brings_no_newer_release_to_a_site_that_has_only_waited() {
    let fleet = Real::new("--time-zone Asia/Kolkata").await;
    publish(&fleet, &window(5).0).await;
    for version in ["v2", "v3"] {
        fleet.hq.promote("all", version);
        keeps_back(&fleet, Reason::OutsideWindow).await;
    }
    fleet.hq.run("rollback").exits(0);
    keeps_back(&fleet, Reason::OutsideWindow).await;
    assert_eq!(fleet.version().await, "v1");

    fleet.shop.run("delete site/@shop@ --yes").exits(1).says("is kept by the Site");
    fleet.shop.run("reconcile site/@shop@ --now").exits(0).says("is Ready");
    fleet.runs("v2").await;
}

#[tokio::test]
async fn a_site_that_has_begun_a_newer_release_goes_back_at_once_when_its_hold_is_lifted() {
    let fleet = Real::new("--time-zone Asia/Kolkata").await;
    let closed = window(5).0;
    publish(&fleet, &closed).await;
    fleet.hq.promote("all", "v2");
    fleet.hq.release("v3", &(config_map("version", "v3") + &deployment("web", "unready:3")));
    fleet.hq.run("promote all store:v3 --skip-gate").exits(0);
    keeps_back(&fleet, Reason::OutsideWindow).await;
    publish(&fleet, &window(-1).0).await;
    fleet.until("v3 to begin", |site| site.status.begun.is_some()).await;
    fleet.shop.until("ConfigMap/version", |it| it["data"]["value"] == "v3").await;

    publish(&fleet, &format!("{closed}, hold: true")).await;
    fleet.hq.run("rollback").exits(0);
    follows(&fleet).await;
    fleet.hq.hears(fleet.name(), json!({"state": "Waiting"})).await;
    assert_eq!(fleet.version().await, "v3");
    publish(&fleet, &closed).await;
    fleet.runs("v2").await;
}

#[tokio::test]
async fn a_release_waits_until_both_the_ring_and_the_people_at_the_site_lift_their_hold() {
    let fleet = Real::new("").await;
    fleet.define_ring("hold: true");
    fleet.hq.run("push").exits(0);
    fleet.hq.promote("all", "v2");
    assert!(fleet.says(ConditionType::Ready, Reason::Held).await.message.contains("at headquarters"));
    fleet.shop.run("reconcile site/@shop@").exits(0).says("to let it go on, lift the Site's spec.hold");
    fleet.shop.run("reconcile pallet/@shop@-store --now").exits(1).says("help: lift the Site's spec.hold");

    fleet.shop.patch(&fleet.site_object(), json!({"spec": {"hold": true}})).await;
    fleet.says(ConditionType::Ready, Reason::Held).await;
    fleet.define_ring("");
    fleet.hq.run("push").exits(0);
    let sequence = fleet.hq.plan().await.plan.sequence;
    fleet.until("the new plan", |site| site.status.plan.as_ref().unwrap().sequence == sequence).await;
    fleet.hq.hears(fleet.name(), json!({"state": "Waiting", "reason": "Held"})).await;
    assert_eq!(fleet.version().await, "v1");

    fleet.shop.patch(&fleet.site_object(), json!({"spec": {"hold": false}})).await;
    fleet.runs("v2").await;
}
