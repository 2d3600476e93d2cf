//! Which clusters are found, and what their Shipments say.

use std::fs;

use serde_json::{Value, json};

use super::{
    super::{folder, refusal},
    Migrated, flux, kustomization, run,
};
use crate::support::{
    manifests::{config_map, namespace},
    shop,
};

fn dependencies(entries: &Value) -> Vec<String> {
    let name = |it: &Value| it["name"].as_str().unwrap().to_owned();
    let line = |entry: &Value| {
        let others = entry["dependsOn"].as_array().into_iter().flatten().map(name);
        Vec::from_iter([name(entry) + ":"].into_iter().chain(others)).join(" ")
    };
    entries.as_array().unwrap().iter().map(line).collect()
}

#[test]
fn a_kustomization_that_only_holds_others_hands_its_waiting_on() {
    let after = |name: &str| json!({"dependsOn": [{"name": name}], "wait": true});
    let roots = [
        kustomization("base", "base", json!({})),
        kustomization("infra", "infra", after("base")),
        kustomization("apps", "apps", after("infra")),
    ];
    let repo = Migrated::from(&[
        ("clusters/a/all.yaml", &roots.concat()),
        ("base/a.yaml", &config_map("base", "")),
        ("infra/all.yaml", &(kustomization("dns", "dns", json!({})) + &kustomization("infra", "infra", after("base")))),
        ("dns/a.yaml", &config_map("dns", "")),
        ("apps/all.yaml", &(namespace("shop") + &kustomization("shop/base", "till", after("nothing")))),
        ("till/a.yaml", &config_map("till", "")),
    ]);
    assert_eq!(dependencies(&repo.entries("a")), ["base:", "dns: base", "apps: base dns", "shop-base: apps base dns"]);
    assert!(repo.said.contains("shop/base: its `dependsOn` on Kustomization shop/nothing is not"), "{}", repo.said);
}

#[test]
fn an_oci_repository_becomes_an_entry_and_a_check_that_lumper_lacks_is_never_dropped() {
    let source = |name: &str, verify: Value| {
        let secret = json!({"name": "pull"});
        let url = format!("oci://registry.test/apps/{name}");
        flux(
            "OCIRepository",
            name,
            json!({"url": url, "ref": {"semver": "1.x"}, "secretRef": secret, "verify": verify}),
        )
    };
    let reader = |name: &str, from: &str, path: &str| {
        let more = json!({
            "sourceRef": {"kind": "OCIRepository", "name": from},
            "targetNamespace": "shop",
            "serviceAccountName": "deployer",
            "postBuild": {"substitute": {"id": "0042"}},
        });
        kustomization(name, path, more)
    };
    let readers = reader("again", "web", "other") + &reader("aaa", "web", "./till/") + &reader("signed", "keyless", "");
    let sources =
        source("web", json!({"secretRef": {"name": "keys"}})) + &source("keyless", json!({"provider": "cosign"}));
    let repo = Migrated::from(&[
        ("clusters/a/all.yaml", &(readers + &kustomization("sources", "sources", json!({})))),
        ("sources/all.yaml", &sources),
    ]);
    let named = |name: &str| json!({"name": name, "namespace": "flux-system"});
    let entry = json!({
        "name": "web", "repo": "registry.test/apps", "semver": "1.x", "path": "till", "prune": true,
        "creds": named("pull"), "verify": {"secretRef": named("keys")}, "serviceAccount": named("deployer"),
        "targetNamespace": "shop", "parameters": {"id": "0042"},
    });
    assert_eq!(repo.entries("a")[2], entry);
    let beside = &repo.documents("a/shipment.yaml")[1];
    assert_eq!(
        [&beside["metadata"]["name"], &beside["spec"]["name"], &beside["spec"]["path"]],
        ["a-again", "web", "other"]
    );
    assert_eq!(repo.names("a/cluster"), ["Kustomization/signed"]);
    assert_eq!(repo.names("a/sources"), ["OCIRepository/keyless"]);
}

#[test]
fn each_cluster_gets_its_own_pallets_and_flux_itself_is_left_out() {
    let generator = |name: &str| {
        let copy = json!([{"from": format!("@all/apps/{name}/**"), "to": "@artifact/app/"}]);
        let sources = json!([{"alias": "all", "kind": "GitRepository", "name": "flux-system"}]);
        flux("ArtifactGenerator", "parts", json!({"sources": sources, "artifacts": [{"name": "app", "copy": copy}]}))
            + &kustomization("app", "app", json!({"sourceRef": {"kind": "ExternalArtifact", "name": "app"}}))
    };
    let sync = |name: &str| {
        let settings = json!({"postBuild": {"substitute": {"site": name}}});
        kustomization("flux-system", &format!("./sites/{name}"), settings) + &namespace("flux-system")
    };
    let repo = Migrated::from(&[
        (".sourceignore", "draft.yaml"),
        ("sites/north/flux-system/gotk-sync.yaml", &sync("north")),
        ("sites/north/flux-system/kustomization.yaml", "resources: [gotk-sync.yaml]"),
        ("sites/north/app.yaml", &(generator("north") + &config_map("own", "${site}"))),
        ("sites/south/flux-system/gotk-sync.yaml", &sync("south")),
        ("sites/south/app.yaml", &generator("south")),
        ("apps/north/a.yaml", &config_map("north", "")),
        ("apps/south/a.yaml", &config_map("south", "")),
        ("apps/south/draft.yaml", "not: [yaml"),
    ]);
    assert_eq!([repo.names("north/app"), repo.names("south/app")], [["ConfigMap/north"], ["ConfigMap/south"]]);
    assert_eq!(Vec::from_iter(repo.rendered("north/cluster").iter().map(|it| &it["data"]["value"])), ["north"]);
    assert_eq!(dependencies(&repo.entries("south")), ["app:"]);
    assert!(repo.said.contains("lumper push out/south/app registry.test/pallets/south/app:latest"), "{}", repo.said);
}

#[test]
fn a_cluster_is_found_in_other_layouts_and_a_mistake_writes_nothing() {
    let (start, settings) = (kustomization("app", "./k8s/app", json!({})), config_map("a", ""));
    let dir = folder([
        ("loose/sync.yaml", &*start),
        ("loose/k8s/app/a.yaml", &settings),
        ("two/clusters/a/sync.yaml", &start),
        ("two/clusters/b/sync.yaml", "kind: [broken"),
        ("two/k8s/app/a.yaml", &settings),
    ]);
    run("lumper", &dir, "migrate flux loose -o first");
    run("lumper", &dir, "migrate flux two/clusters/a/");
    for pallet in ["first/cluster/app", "lumper/a/app"] {
        assert_eq!(super::super::rendered(&dir, pallet).len(), 1);
    }
    for (args, words) in [
        ("loose -o first", "first is there already"),
        ("loose/k8s -o out", "no Flux Kustomization"),
        ("loose/sync.yaml -o out", "this is a file"),
        ("two -o out --cluster clusters/c", "no folder \"clusters/c\""),
        ("two -o out --cluster clusters/a --cluster clusters/b", "clusters/b/sync.yaml:"),
    ] {
        let said = refusal(&dir, &format!("migrate flux {args}"));
        assert!(said.contains(words), "{args}: {said}");
    }
    assert_eq!(fs::read_dir(&dir).unwrap().count(), 4);
}

#[tokio::test]
async fn the_printed_commands_bring_the_cluster_up() {
    let shop = shop().await;
    let settings = |more: Value| crate::support::merged(json!({"targetNamespace": shop.name}), more);
    let roots = kustomization("web", "web", settings(json!({"dependsOn": [{"name": "db"}], "timeout": "1m30s"})))
        + &kustomization("db", "db", settings(json!({"force": true})));
    let cluster = format!("clusters/{}/all.yaml", shop.name);
    let dir = folder([(&*cluster, roots), ("web/a.yaml", config_map("web", "")), ("db/a.yaml", config_map("db", ""))]);
    let said = run("lumper", &dir, &format!("migrate flux . --repo {}", shop.repo));
    for push in said.lines().filter_map(|line| line.strip_prefix("  lumper ")) {
        run("lumper", &dir, push);
    }
    let file = dir.path().join(said.split("kubectl apply -f ").nth(1).unwrap());
    shop.kubectl(&["apply", "--validate=strict", "-f", file.to_str().unwrap()]);
    shop.kubectl(&["label", "shipment", &shop.name, &format!("shop={}", shop.name)]);
    shop.pallet("web").ready().await;
    assert!(shop.has("ConfigMap/web").await && shop.has("ConfigMap/db").await);
}

#[test]
fn another_repository_is_not_taken_for_this_one_by_its_name_or_its_folders() {
    let source = |name: &str, url: &str| flux("GitRepository", name, json!({"url": url}));
    let reader = |name: &str, from: &str| {
        kustomization(name, "app", json!({"sourceRef": {"kind": "GitRepository", "name": from}}))
    };
    let all = [
        source("flux-system", "ssh://git@git.test/fleet"),
        source("again", "https://git.test/fleet.git"),
        source("vendor", "https://git.test/vendor"),
        source("tenant/flux-system", "https://git.test/tenant"),
        reader("ours", "again"),
        reader("theirs", "vendor"),
        reader("tenant/theirs", "flux-system"),
    ];
    let repo = Migrated::from(&[("clusters/a/all.yaml", &all.concat()), ("app/a.yaml", &config_map("a", ""))]);
    assert_eq!(dependencies(&repo.entries("a")), ["cluster:", "ours:"]);
    assert_eq!(repo.said.matches("is another repository").count(), 2, "{}", repo.said);
}

#[test]
fn the_settings_of_whatever_applies_a_cluster_s_folder_are_kept() {
    let sync = |name: &str, path: &str| kustomization(name, path, json!({"postBuild": {"substitute": {"site": name}}}));
    let (own, extra) = (config_map("own", "${site}"), kustomization("extra", "extra", json!({})));
    let by_itself = Migrated::from(&[("clusters/a/all.yaml", &(sync("sync", "clusters/a") + &own))]);
    let bootstrapped = Migrated::from(&[
        ("clusters/a/own.yaml", &own),
        ("clusters/a/flux-system/gotk-sync.yaml", &(sync("flux-system", "clusters/a") + &extra)),
        ("clusters/a/flux-system/kustomization.yaml", "resources: ['https://git.test/install.yaml', gotk-sync.yaml]"),
    ]);
    for (repo, name) in [(&by_itself, "sync"), (&bootstrapped, "flux-system")] {
        assert_eq!(repo.rendered("a/cluster")[0]["data"]["value"], name);
        assert_eq!(repo.documents("a/replaced.yaml")[0]["metadata"]["name"], name);
    }
    let said = &bootstrapped.said;
    assert!(said.contains("gotk-sync.yaml is read as it is") && said.contains("extra: it is left out"), "{said}");
}
