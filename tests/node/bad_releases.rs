//! Each bad release ends with the old version serving again, with nobody's help.

use crate::rig::{Release, Site, site, web};

/// Ships `good` and then `bad`, and waits for the rollback. Returns the site, and what the pallet says of the failure.
fn rolled_back(good: Release, bad: Release) -> (Site, String) {
    let site = site();
    site.ship_with(&good, "--rollback").exits(0);
    site.serves(&good.version);

    site.ship_with(&bad, "--health-timeout 30s --no-wait").exits(0);
    let message = site.pallet_says("web", "RolledBack");
    let is_good = |pod: &serde_json::Value| pod["spec"]["containers"][0]["image"] == good.image();
    site.until("pods --selector=app=web", |pods| pods["items"].as_array().unwrap().iter().all(is_good));
    site.serves(&good.version);
    (site, message)
}

#[test]
fn a_release_that_never_gets_healthy_is_rolled_back() {
    let (site, message) = rolled_back(web("v1"), web("v2").never_listening());
    assert!(message.contains("Deployment/default/web"), "{message}");

    site.ship(&web("v3")).exits(0);
    site.serves("v3");
}
