//! Seeing what sites would get, and refusing what would lose their data.

use serde_json::{Value, json};

use super::rig::Paper;
use crate::support::{manifests::config_map, running::Ran};

const CLAIM: &str = "---\n{apiVersion: v1, kind: PersistentVolumeClaim, metadata: {name: data}}\n";

#[tokio::test]
async fn render_and_diff_show_a_sites_own_values_with_no_cluster() {
    let Paper { hq, proxy: _proxy, .. } = &Paper::new();
    hq.release("v1", &config_map("version", "v1 at ${id}"));
    hq.run("render a").exits(1).says("the ring lab has no release");
    for ring in ["lab", "rest"] {
        hq.run(&format!("promote {ring} store:v1 --skip-gate")).exits(0);
    }
    assert_eq!(hq.manifests("render a")[0]["data"]["value"], "v1 at 0042");
    hq.run("diff").exits(0).says("No site changes");
    hq.run("diff store:v1").exits(0);
    hq.run("diff store:v9").exits(2);

    hq.release("v2", &config_map("version", "v2 at ${id}"));
    for release in ["store:v2", "store"] {
        assert_eq!(hq.manifests(&format!("render b {release}"))[0]["data"]["value"], "v2 at none");
        let groups: Value = serde_json::from_str(&hq.run(&format!("diff {release} -o json")).exits(1).out).unwrap();
        assert_eq!(
            (&groups[0]["sites"], &groups[0]["changes"][0]["after"]["data"]["value"]),
            (&json!(["a"]), &json!("v2 at 0042"))
        );
    }
    hq.write("fleet/sites/b.yaml", "parameters: {id: 07}");
    hq.run("diff").exits(1).says("== 1 site: b").says("v1 at 07");
}

#[tokio::test]
async fn a_claim_is_dropped_only_on_request_whichever_command_would_do_it() {
    let Paper { hq, proxy: _proxy, .. } = &Paper::new();
    hq.promote("lab", "v1");
    hq.promote("rest", "v1");
    hq.release("v2", &(config_map("version", "v2") + CLAIM));
    hq.run("promote lab store:v2").exits(0);
    hq.release("v3", &config_map("version", "v3"));
    for line in ["promote lab store:v3", "rollout store:v3", "rollback"] {
        hq.run(line).exits(1).says("drops PersistentVolumeClaim/default/data, which may hold data, at a");
    }
    hq.write("fleet/sites/a.yaml", "");
    hq.run("push").exits(1).says("--allow-removals");
    assert_eq!(hq.versions().await, ["v2", "v1"]);
    hq.run("promote lab store:v3 --allow-removals").exits(0).says("rings or sites are not the plan's");
    assert_eq!(hq.versions().await, ["v3", "v1"]);
}

#[tokio::test]
async fn a_release_brings_its_dependencies_and_must_pin_them() {
    let Paper { hq, proxy: _proxy, .. } = &Paper::new();
    hq.release("v1", &config_map("version", "${id}"));
    hq.write("all/pallet.yaml", "name: all\ndependsOn: [{name: store, tag: v1}]");
    for (tag, flags, code) in [("loose", &["--no-pin"][..], 1), ("pinned", &[], 0)] {
        Ran::of(hq.lumper("ann").args(["push", "all", &format!("{}/all:{tag}", hq.repo)]).args(flags)).exits(0);
        hq.run(&format!("promote lab {}/all:{tag}", hq.repo)).exits(code);
    }
    hq.release("v1", &config_map("version", "moved"));
    assert_eq!(hq.manifests("render a")[0]["data"]["value"], "0042");
}
