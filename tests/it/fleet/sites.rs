//! What a Site does, and what it leaves alone.

use std::fs;

use lumper::{
    api::{ConditionType, Digest, Reason},
    fleet::PrivateKey,
};
use serde_json::{Value, json};

use super::rig::{Real, key_at};
use crate::support::{
    eventually,
    proxy::{Fault, Reply},
};

#[tokio::test]
async fn a_plan_that_is_not_this_sites_changes_nothing_and_shows_in_its_status() {
    let fleet = Real::new("").await;
    let (hq, older) = (&fleet.hq, fleet.hq.plan_manifest().await);
    hq.promote("all", "v2");
    fleet.runs("v2").await;
    let generation = fleet.shipment().await.generation();

    // Each would take the site back to v1.
    let (key, mut bad) = (key_at(&hq.path("signing.key")), hq.plan().await.successor(jiff::Timestamp::now()));
    bad.plan.rings[0].promotion.as_mut().unwrap().release = bad.release_before("all").unwrap().clone();
    let mut unsigned: Value = serde_json::from_slice(&bad.seal(&key).manifest).unwrap();
    unsigned["annotations"].as_object_mut().unwrap().remove("warehouse.edge.ncr.com/signature");
    let (mut foreign, mut without, mut partless) = (bad.clone(), bad.clone(), bad.clone());
    foreign.plan.fleet = "depots".into();
    without.members.clear();
    hq.documents("plan").write_blobs(without.seal(&key).parts.iter().map(|(_, part)| part).collect()).await.unwrap();
    partless.members.values_mut().for_each(|member| member.hold = true);
    let mut cut = unsigned.clone();
    let payload = &mut cut["annotations"]["warehouse.edge.ncr.com/payload"];
    *payload = payload.as_str().unwrap()[..200].into();
    let serve = |manifest: Vec<u8>| {
        Fault::Reply(Reply::status(200).with("docker-content-digest", Digest::of(&manifest)).holding(manifest))
    };
    for (fault, reason) in [
        (serve(unsigned.to_string().into()), Reason::VerificationFailed),
        (serve(older), Reason::PlanOutdated),
        (serve(bad.seal(&PrivateKey::generate().0).manifest), Reason::VerificationFailed),
        (serve(foreign.seal(&key).manifest), Reason::WrongFleet),
        (serve(cut.to_string().into()), Reason::InvalidArtifact),
        (serve(without.seal(&key).manifest), Reason::SiteNotListed),
        (serve(partless.seal(&key).manifest), Reason::ArtifactNotFound),
        (serve(vec![b' '; 1 << 20]), Reason::ArtifactTooLarge),
        (Fault::Reply(Reply::status(404)), Reason::ArtifactNotFound),
    ] {
        fleet.proxy.fail("/plan/manifests/latest", fault);
        assert!(fleet.says(ConditionType::Ready, reason).await.message.contains("changes nothing here"));
    }
    for outage in [Fault::Drop, Fault::Reply(Reply::status(200).saying("<html>Log in</html>"))] {
        fleet.proxy.fail("", outage);
        fleet.says(ConditionType::SourceAvailable, Reason::RegistryUnavailable).await;
        fleet.runs("v2").await;
        fleet.proxy.heal();
        fleet.says(ConditionType::SourceAvailable, Reason::Resolved).await;
    }
    assert_eq!(fleet.shipment().await.generation(), generation);
}

#[tokio::test]
async fn a_site_that_was_off_goes_straight_to_its_rings_release() {
    let fleet = Real::new("").await;
    let generation = fleet.shipment().await.generation();
    fleet.shop.stop_controller();
    ["v2", "v3", "v4"].into_iter().for_each(|version| fleet.hq.promote("all", version));
    fleet.shop.start_controller();
    fleet.runs("v4").await;
    assert_eq!(fleet.shipment().await.generation(), generation + 1);
    fleet.hq.hears(fleet.name(), json!({"state": "Ready", "version": "store:v4", "soaked": true})).await;
}

#[tokio::test]
async fn deleting_the_site_changes_nothing_and_a_new_one_refuses_an_older_plan_too() {
    let fleet = Real::new("").await;
    let older = fleet.hq.plan_manifest().await;
    fleet.hq.promote("all", "v2");
    fleet.runs("v2").await;
    let before = fleet.shipment().await;
    fleet.shop.delete(&fleet.site_object()).await;
    fleet.hq.put("plan", "latest", &older).await;
    fleet.join(&fleet.manifests).await;
    fleet.says(ConditionType::Ready, Reason::PlanOutdated).await;

    fleet.hq.run("push").exits(0).says("older than one that it held before");
    fleet.runs("v2").await;
    let after = fleet.shipment().await;
    assert_eq!((after.uid(), after.generation()), (before.uid(), before.generation()));
}

#[tokio::test]
async fn the_shipment_is_kept_with_no_registry_and_only_if_it_is_the_sites_own() {
    let fleet = Real::new("").await;
    fleet.shop.run("status").exits(0).says(&format!("site/{}", fleet.name()));
    for line in ["delete shipment/@shop@ --yes", "ship @repo@/store:v1 --name @shop@"] {
        fleet.shop.run(line).exits(1).says("is kept by the Site");
    }
    fleet.proxy.go_down();
    fleet.shop.restart_controller();
    fleet.shop.patch(&fleet.shipment_object(), json!({"spec": {"force": true}})).await;
    fleet.shop.until(&fleet.shipment_object(), |it| it["spec"]["force"].is_null()).await;

    let disowned = json!({"metadata": {"annotations": {"warehouse.edge.ncr.com/site": null}}, "spec": {"force": true}});
    fleet.shop.patch(&fleet.shipment_object(), disowned).await;
    fleet.says(ConditionType::Ready, Reason::OwnershipConflict).await;
    assert_eq!(fleet.shipment().await.spec.settings.force, Some(true));
}

#[tokio::test]
async fn a_report_that_cannot_be_sent_holds_nothing_up_and_is_sent_later() {
    let fleet = Real::new("").await;
    fleet
        .proxy
        .rule(|it| (it.method == "PUT" && it.target.contains("/reports/")).then(|| Fault::Reply(Reply::status(403))));
    fleet.hq.promote("all", "v2");
    fleet.runs("v2").await;
    fleet.says(ConditionType::Reported, Reason::AccessDenied).await;
    fleet.proxy.rule(|it| (it.method == "PUT" && it.target.contains("/reports/")).then_some(Fault::Hang));
    fleet.hq.promote("all", "v3");
    fleet.runs("v3").await;
    fleet.proxy.heal();
    fleet.hq.hears(fleet.name(), json!({"state": "Ready", "version": "store:v3"})).await;
}

#[tokio::test]
async fn an_idle_site_asks_for_the_plans_digest_and_for_nothing_else() {
    let fleet = Real::new("").await;
    fleet.hq.hears(fleet.name(), json!({"state": "Ready"})).await;
    // It is idle once five polls in a row have passed with nothing beside them.
    eventually("five quiet polls", async || {
        let (requests, _) = (fleet.shop.requests().len(), fleet.proxy.take_requests());
        let polls = async || {
            Some(()).filter(|()| fleet.proxy.count("HEAD", "/plan/manifests/latest") >= 5).ok_or(String::new())
        };
        eventually("five polls", polls).await;
        let others = Vec::from_iter(fleet.proxy.take_requests().into_iter().filter(|it| it.method != "HEAD"));
        if others.is_empty() && fleet.shop.requests().len() == requests { Ok(()) } else { Err(format!("{others:?}")) }
    })
    .await;
}

#[tokio::test]
async fn a_sites_own_values_reach_it_with_a_push_and_a_setting_only_with_a_promotion() {
    let fleet = Real::new("--set id=0042").await;
    fleet.hq.release("v2", &crate::support::manifests::config_map("version", "${id}"));
    fleet.hq.run("promote all store:v2").exits(0);
    fleet.shop.until("ConfigMap/version", |it| it["data"]["value"] == "0042").await;

    let [site, definition] = [format!("fleet/sites/{}.yaml", fleet.name()), "fleet/fleet.yaml".into()];
    for (file, from, to) in [(site, "0042", "0043"), (definition, "prune: true", "prune: false")] {
        fleet.hq.write(&file, &fs::read_to_string(fleet.hq.path(&file)).unwrap().replace(from, to));
    }
    fleet
        .hq
        .run("push")
        .exits(0)
        .says("1 site with another release, or other parameters")
        .says("`shipment` has changed");
    fleet.shop.until("ConfigMap/version", |it| it["data"]["value"] == "0043").await;
    assert_eq!(fleet.shipment().await.spec.settings.prune, Some(true));
    fleet.hq.run("promote all").exits(0);
    fleet.shop.until(&fleet.shipment_object(), |it| it["spec"]["prune"] == false).await;
}
