//! Lumper's own pod.

use serde_json::json;

use crate::rig::{Site, site, web};

const CLASS_IS_NO_DEFAULT: &str = "annotate storageclass/standard storageclass.kubernetes.io/is-default-class-";

#[test]
fn an_untagged_image_starts_again_with_no_registry_and_status_tells_of_the_gap() {
    let site = Site::bare();
    site.run("image push @registry@/lumper").exits(0);
    site.run("install --image @registry@/lumper --env LUMPER_PLAIN_HTTP=@registry@ --timeout 4m")
        .exits(0)
        .says("pinned");
    site.ship(&web("v1")).exits(0);
    site.run("status --check").exits(0);

    site.stop_registry().unwrap();
    let deployment = ["--namespace=lumper-system", "deployment/lumper"];
    let change = |verb: &[&str], what: &str| site.kubectl(&[verb, &deployment, &[what]].concat());
    change(&["scale"], "--replicas=0");
    change(&["set", "env"], "LUMPER_CA_FILE=/absent");
    change(&["scale"], "--replicas=1");
    site.until_said("status --check", 1, &["NoController", "no controller leads", "exited with code 1"]);

    change(&["set", "env"], "LUMPER_CA_FILE-");
    site.until_said("status --check", 0, &["Ready"]);
}

#[test]
fn install_names_what_keeps_the_cache_from_a_volume() {
    let site = Site::bare();
    let install = "install --image @registry@/lumper:v1 --timeout 4m";
    site.kubectl(&CLASS_IS_NO_DEFAULT.split(' ').collect::<Vec<_>>());
    site.run(install).exits(1).says("no default StorageClass").says("--storage-class standard");

    let spec = json!({
        "capacity": {"storage": "1Gi"}, "accessModes": ["ReadWriteOnce"],
        "hostPath": {"path": "/var/of-root", "type": "DirectoryOrCreate"},
    });
    site.apply(
        json!({"apiVersion": "v1", "kind": "PersistentVolume", "metadata": {"name": "own"}, "spec": spec}).to_string(),
    );
    site.run(install).exits(1).says("cannot be written").says("chown -R 65532:65532");

    site.run("uninstall --yes").exits(0);
    site.until("persistentvolume/own", |it| it["status"]["phase"] == "Released");
    site.run(install).exits(1).says("kubectl patch pv own");
    site.run(&format!("{install} --ephemeral-cache")).exits(0);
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
