//! A ring's window, and holds.

use jiff::{SignedDuration, Timestamp};
use lumper::{
    api::{ConditionType, Reason},
    window::time_zone,
};
use serde_json::json;

use super::rig::Real;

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
    fleet.shop.until(&fleet.shipment_object(), |it| it["spec"]["window"].is_object()).await;
}

#[tokio::test]
async fn a_release_waits_until_both_the_ring_and_the_people_at_the_site_lift_their_hold() {
    let fleet = Real::new("").await;
    fleet.define_ring("hold: true");
    fleet.hq.run("push").exits(0);
    fleet.hq.promote("all", "v2");
    fleet.says(ConditionType::Ready, Reason::Held).await;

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
