//! What a hurried operator mistypes or overlooks is said, and what would be undone is refused.

use serde_json::json;

use super::{folder, offline};
use crate::support::{Shop, api_proxy::Fault, manifests::config_map, shop, shop_behind_proxy};

const DEFINITION: &str = "name: web\nparameters: {node_memory: {default: 2Gi}}";
const MEANT: &str = "did you mean `node_memory`?";

fn files(manifest: &str) -> [(&str, &str); 2] {
    [("pallet.yaml", DEFINITION), ("runtime/a.yaml", manifest)]
}

#[tokio::test]
async fn a_misspelt_parameter_is_named_by_render_diff_ship_and_status_until_it_is_removed() {
    let (shop, manifest) = (shop().await, config_map("web", "${node_memory}"));
    shop.push_files("web:v1", &files(&manifest)).await;
    shop.shipment("store", json!({"pallets": [{"name": "web", "tag": "v1"}]})).await.ready().await;
    let (dir, ship) = (shop.folder(&files(&manifest)), "ship @repo@/web:v1 --name @shop@-store");
    let diff_folder = format!("diff @shop@-store {}", dir.path().display());
    for command in ["render @repo@/web:v1", "diff @shop@-store", &diff_folder, ship] {
        shop.run(&format!("{command} --set node_memroy=1Gi")).exits(0).says(MEANT);
    }
    for command in
        ["diff @shop@-store", "diff @shop@-store-web", "status @shop@-store -o json", "reconcile @shop@-store-web"]
    {
        shop.run(command).exits(0).says(MEANT);
    }
    shop.run("status @shop@-store").exits(0).says("RenderWarning");
    shop.run(&format!("{ship} --unset node_memory")).exits(0).says("--unset finds no value").says("mean `node_memroy`");
    for command in ["diff @shop@-store", ship] {
        let ran = shop.run(&format!("{command} --unset node_memroy")).exits(0);
        assert!(!ran.err.contains("warning"), "{command}: {}", ran.err);
    }
}

#[tokio::test]
async fn what_no_pallet_takes_and_a_pallet_that_stays_suspended_are_named() {
    let shop = shop().await;
    shop.push_files("web:v1", &files(&config_map("web", "${node_memory}"))).await;
    shop.shipment("store", json!({"pallets": [{"name": "web", "tag": "v1"}]})).await.ready().await;
    let ship = "ship @repo@/web:v1 --name @shop@-store";
    assert!(!shop.run(&format!("{ship} --set-all node_memory=1Gi")).exits(0).err.contains("warning"));
    shop.run("diff @shop@-store --set-all node_memroy=1Gi").exits(0).says(MEANT);
    shop.run("diff @shop@-store --probation 1m").exits(0).says("add --rollback");
    shop.run("diff @shop@-store --capability kiosk").exits(0).says("no capability `kiosk`");
    shop.run("diff @shop@-store --pallet wbe --force").exits(2).says("did you mean `web`?");
    shop.run(&format!("{ship} --set-all node_memroy=1Gi")).exits(0).says("no pallet takes the Shipment's parameter");

    shop.run("suspend @shop@-store-web").exits(0);
    shop.run("resume @shop@-store").exits(0).says("-store-web is suspended");
}

#[tokio::test]
async fn suspend_waits_for_the_repair_under_way_which_would_undo_the_next_edit() {
    let shop = shop_behind_proxy().await;
    shop.push("web:v1", &config_map("web", "shipped")).await;
    shop.shipment("store", json!({"pallets": [{"name": "web", "tag": "v1"}]})).await.ready().await;
    shop.proxy().fail(Fault::Hold, |call| call.writes("/configmaps/web"));
    shop.delete("ConfigMap/web").await;
    shop.proxy().until_seen(1, "the repair", |call| call.fault == Some(Fault::Hold)).await;

    shop.run("suspend @shop@-store --timeout 1s").exits(0).says("is suspended, but no controller has said so yet");
    shop.proxy().heal();
    let ran = shop.run("suspend @shop@-store").exits(0);
    assert!(ran.err.is_empty(), "{}", ran.err);
    let pallet = shop.pallet("store-web").get().await;
    assert!(pallet.spec.suspend && pallet.is_observed());
    assert!(shop.has("ConfigMap/web").await);
}

#[test]
fn a_flag_that_would_do_nothing_says_so() {
    let manifest = config_map("a", "x");
    let dir =
        folder(&[("pallet.yaml", "name: a"), ("runtime/a.yaml", &manifest), ("providers/gke/infra/a.yaml", &manifest)]);
    for (command, words) in [
        ("render . --provider gek", "did you mean `gke`?"),
        ("render . --infra-namespace system", "add --infra"),
        ("render runtime", "only a part of a pallet"),
        ("pack . --tag v1", "add -o LAYOUT"),
        ("install --export --env LUMPER_MIROR=a", "did you mean `LUMPER_MIRROR`?"),
    ] {
        offline(&dir, command).exits(0).says(words);
    }
    assert_eq!(offline(&dir, "install --export --env LUMPER_MIRROR=a --env NO_PROXY=a").exits(0).err, "");
}

/// The Shipment `<shop>-inner`, as a manifest.
fn inner(shop: &Shop, more: &str) -> String {
    let spec =
        format!("{{repo: '{}', defaultNamespace: @shop@, pallets: [{{name: web, tag: v1}}], {more}}}", shop.repo);
    let metadata = "{name: @shop@-inner, labels: {shop: @shop@}}";
    format!("apiVersion: warehouse.edge.ncr.com/v1alpha1\nkind: Shipment\nmetadata: {metadata}\nspec: {spec}\n")
}

#[tokio::test]
async fn a_change_that_an_owning_pallet_would_undo_is_refused_with_its_name() {
    let shop = shop().await;
    shop.push("web:v1", &config_map("web", "one")).await;
    shop.push("web:v2", &config_map("web", "two")).await;
    let owner = shop.ship("owner", &inner(&shop, ""), json!({})).await;
    owner.ready().await;
    let (ship, named) = ("ship @repo@/web:v2 --name @shop@-inner", format!("is applied by pallet {}", owner.name));
    shop.run(ship).exits(1).says(&named);
    assert_eq!(shop.get("Shipment.warehouse.edge.ncr.com/@shop@-inner").await["metadata"]["generation"], 1);

    shop.run("suspend @shop@-inner").exits(0);
    shop.run("resume @shop@-inner").exits(0);
    owner.update(&inner(&shop, "suspend: false")).await.ready().await;
    shop.run("suspend @shop@-inner").exits(1).says(&named);

    shop.run("suspend @shop@-owner").exits(0);
    shop.run(ship).exits(0).says("undoes this when it is resumed");
    assert_eq!(shop.get("ConfigMap/web").await["data"]["value"], "two");
}

#[tokio::test]
async fn a_new_shipments_dependencies_come_from_the_folders_beside_it_or_from_a_repo() {
    let shop = shop().await;
    let (web, api, db) = (config_map("web", "x"), config_map("api", "x"), config_map("db", "x"));
    let top = [("web/pallet.yaml", "name: web\ndependsOn: [{name: api, tag: v1}]"), ("web/runtime/a.yaml", &web)];
    let middle = [("api/pallet.yaml", "name: api\ndependsOn: [{name: db}]"), ("api/runtime/a.yaml", &api)];
    let all = shop.folder(&[top, middle, [("db/pallet.yaml", "name: db"), ("db/runtime/a.yaml", &db)]].concat());
    let diff = |dir: &tempfile::TempDir, flags| {
        shop.run(&format!("diff @shop@-new {}/web -n @shop@{flags}", dir.path().display()))
    };
    diff(&all, "").exits(1).says("3 to create").says("-new-db");

    let alone = shop.folder(&top);
    diff(&alone, "").exits(2).says("web → api").says("give --repo");
    shop.push("api:v1", &api).await;
    diff(&alone, " --repo @repo@").exits(1).says("2 to create");
}
