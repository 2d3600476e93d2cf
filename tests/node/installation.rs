//! Lumper's own pod.

use crate::rig::{site, web};

#[test]
fn lumper_upgrades_itself_and_goes_on_shipping() {
    let site = site();
    site.ship_manifests("lumper", "v1", &site.lumper_release("v1", |_| {}), "--rollback").exits(0);
    let old = site.leader();

    site.ship_manifests("lumper", "v2", &site.lumper_release("v2", |_| {}), "").exits(0);
    let new = site.leader();
    let image = |pod: &serde_json::Value| pod["status"]["containerStatuses"][0]["imageID"].clone();
    assert_ne!(image(&new), image(&old));
    assert_eq!(new["status"]["containerStatuses"][0]["restartCount"], 0);

    site.ship(&web("v1")).exits(0);
    site.serves("v1");
}

#[test]
fn uninstall_takes_lumper_and_its_volume_away_and_the_app_goes_on_serving() {
    let site = site();
    site.ship(&web("v1")).exits(0);
    let before = site.pod();
    let volumes = || std::fs::read_dir(site.folder().join("node/volumes")).unwrap().count();
    assert_eq!(volumes(), 1);

    site.run("uninstall --yes").exits(0);
    site.until("persistentvolumes,customresourcedefinitions", |left| left["items"].as_array().unwrap().is_empty());
    assert!(site.find("namespace/lumper-system").unwrap_err().contains("not found"));
    assert_eq!(volumes(), 0);
    site.serves("v1");
    assert_eq!(site.pod()["metadata"]["uid"], before["metadata"]["uid"]);
}
