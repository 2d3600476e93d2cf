//! `ship`, `status`, `tree`, `reconcile`, `suspend` and `resume`, and what kubectl shows of the same objects.

use std::process::Stdio;

use lumper::api::{Reason, names};
use serde_json::{Value, json};

use crate::support::{
    eventually,
    manifests::{config_map, deployment, service},
    running::Ran,
    shop,
};

#[tokio::test]
async fn ship_changes_only_what_it_is_told_and_finds_a_moved_tag() {
    let shop = shop().await;
    shop.push("web:v1", &config_map("web", "one")).await;
    let definition = "name: till\nparameters: {value: {default: plain}}";
    shop.push_files("till:v1", &[("pallet.yaml", definition), ("runtime/a.yaml", &config_map("till", "${value}"))])
        .await;
    let store = shop.shipment("store", json!({"interval": "1h", "pallets": [{"name": "web", "tag": "v1"}]})).await;
    store.ready().await;

    shop.run("ship @repo@/till:v1 --name @shop@-store --set value=a=b --force")
        .exits(0)
        .says("is Ready: 2 pallets ready");
    let spec = json!(store.get().await.spec);
    let till = json!({"name": "till", "tag": "v1", "force": true, "parameters": {"value": "a=b"}});
    assert_eq!(spec["pallets"], json!([{"name": "web", "tag": "v1"}, till]));
    assert_eq!((&spec["interval"], &spec["force"]), (&json!("1h"), &Value::Null));

    shop.push("web:v1", &config_map("web", "two")).await;
    shop.run("ship @repo@/web:v1 --name @shop@-store").exits(0);
    assert_eq!(shop.get("ConfigMap/web").await["data"]["value"], "two");
    let after = store.get().await;
    assert_eq!((json!(after.spec), after.annotation(names::REQUESTED_AT)), (spec, None));

    shop.run("ship @repo@/till:v1 --name @shop@-store --unset value").exits(0);
    assert_eq!(shop.get("ConfigMap/till").await["data"]["value"], "plain");
    shop.run("ship @repo@/till:absent --name @shop@-store").exits(1).says("is ArtifactNotFound");
    shop.run("ship ./till").exits(1).says("lumper push");
    assert!(!shop.run("ship @repo@/till:v1 --set hunter2").exits(1).says("NAME=VALUE").err.contains("hunter2"));
}

#[tokio::test]
async fn suspend_holds_repairs_back_until_resume_and_reconcile_waits_for_its_pass() {
    let shop = shop().await;
    shop.push("web:v1", &config_map("web", "one")).await;
    let store = shop.shipment("store", json!({"interval": "1h", "pallets": [{"name": "web", "tag": "v1"}]})).await;
    store.ready().await;

    shop.run("suspend @shop@-store").exits(0).says("is suspended");
    shop.pallet("store-web").until("suspended", |it| it.spec.suspend).await;
    shop.delete("ConfigMap/web").await;
    shop.run("status pallet/@shop@-store-web").exits(0).says("Ready,Suspended");
    shop.run("tree @shop@-store").exits(0).says("/web  Missing");
    shop.run("reconcile @shop@-store").exits(1).says("lumper resume");
    shop.run("resume @shop@-store-web").exits(1).says("is suspended by Shipment");
    shop.run("resume shipment/@shop@-store").exits(0);
    assert!(shop.has("ConfigMap/web").await);

    shop.push("web:v1", &config_map("web", "two")).await;
    shop.run("reconcile @shop@-store").exits(0);
    assert_eq!(shop.get("ConfigMap/web").await["data"]["value"], "two");
    shop.push("web:v1", &service("web", 99_999)).await;
    shop.run("reconcile @shop@-store").exits(1).says("is ApplyFailed");

    shop.stop_controller();
    shop.run("reconcile @shop@-store-web --timeout 1s").exits(1).says("no controller has answered");
}

#[tokio::test]
async fn status_and_tree_name_the_cause_and_follow_changes() {
    let shop = shop().await;
    let web = shop.ship("web", &(deployment("web", "web:1") + &config_map("settings", "x")), json!({})).await;
    let digest = web.ready().await.status.short_digest.unwrap();
    let rows: Value = serde_json::from_str(&shop.run("status @shop@-web -o json").exits(0).out).unwrap();
    assert_eq!((&rows[0]["ready"], &rows[0]["digest"], &rows[1]), (&json!(true), &json!(digest), &Value::Null));
    assert!(!shop.run("status").exits(0).says(&format!("pallet/{}", web.name)).out.contains('\x1b'));

    let watcher = shop.cluster.spawn("status", shop.cluster.lumper().args(["status", &web.name, "--watch"])).unwrap();
    let shows = async |text: &str| {
        eventually(text, async || watcher.log().contains(text).then_some(()).ok_or_else(|| watcher.log())).await;
    };
    shows(&digest).await;
    web.set(json!({"timeout": "1s"}))
        .await
        .update(&(deployment("web", "web:crash") + &config_map("settings", "x")))
        .await;
    shows("HealthTimeout").await;
    let tree = eventually("the pod's trouble", async || {
        let tree = shop.run("tree @shop@-web --unhealthy").exits(0).out;
        if tree.contains("└─ Pod  Crashing") { Ok(tree) } else { Err(tree) }
    });
    assert!(!tree.await.contains("ConfigMap"));
    shop.run("tree @shop@-web -o yaml").exits(0).says("state: InProgress");
    web.delete().await.gone().await;
    shows("Deleted").await;
}

#[tokio::test]
async fn a_closed_pipe_changes_no_exit_code_and_a_double_name_is_refused() {
    let shop = shop().await;
    shop.ship("web", &config_map("web", "one"), json!({"interval": "1h", "tag": "r1"})).await.ready().await;
    shop.push("web:r1", &config_map("web", "two")).await;
    let name = shop.pallet("web").name;
    for (args, code) in
        [(["status", &name], 0), (["tree", &name], 0), (["diff", &name], 1), (["install", "--export"], 0)]
    {
        let (reader, writer) = std::io::pipe().unwrap();
        drop(reader);
        let ran = Ran::of(shop.cluster.lumper().args(args).stdout(Stdio::from(writer))).exits(code);
        assert!(!ran.err.contains("error") && !ran.err.contains("panicked"), "{ran:?}");
    }
    shop.shipment("web", json!({"pallets": []})).await;
    shop.run("suspend @shop@-web").exits(1).says(&format!("write shipment/{name} or pallet/{name}"));
}

#[tokio::test]
async fn kubectl_lists_explains_and_waits_for_both_kinds() {
    let shop = shop().await;
    shop.push("db:v1", &config_map("db", "x")).await;
    let digest = shop.push("web:v1", &deployment("web", "web:1")).await;
    let pallets = json!([{"name": "db", "tag": "v1"}, {"name": "web", "tag": "v1", "dependsOn": [{"name": "db"}]}]);
    let store = shop.shipment("store", json!({"pallets": pallets})).await;
    let (shipment, pallet) = (format!("shipment/{}", store.name), format!("unpackedpallet/{}-web", store.name));
    for object in [&shipment, &pallet] {
        shop.kubectl(&["wait", "--for=condition=Ready", "--timeout=90s", object]);
    }
    let wide = |object: &str| {
        let table = shop.kubectl(&["get", object, "-o", "wide"]);
        let (heading, row) = table.split_once('\n').unwrap();
        let (heading, row) = (format!("{heading}  "), format!("{}{:200}", row.trim_end(), ""));
        move |column: &str| {
            row[heading.find(&format!("  {column}  ")).unwrap() + 2..].split("  ").next().unwrap().to_owned()
        }
    };
    let cells = ["DIGEST", "READY", "PRUNE", "SHIPMENT", "FORCE", "DEPENDENCIES"].map(wide(&pallet));
    assert_eq!(cells, [&digest.short(), "True", "true", &store.name, "false", &format!("{}-db", store.name)]);
    let cells = ["PALLETS", "READY PALLETS", "READY", "STATUS", "REPO"].map(wide(&shipment));
    assert_eq!(cells, ["2", "2", "True", "2 pallets ready", &shop.repo]);

    for (field, words) in
        [("unpackedpallet.spec.retryInterval", "trying again"), ("shipment.spec.pallets.tag", "tag to follow")]
    {
        // The OpenAPI document follows a new CRD a moment later.
        eventually(field, async || {
            let ran = Ran::of(shop.cluster.kubectl_command().args(["explain", field]));
            ran.out.contains(words).then_some(()).ok_or(format!("{ran:?}"))
        })
        .await;
    }

    // The Ready of an earlier generation must not satisfy a wait.
    shop.stop_controller();
    shop.pallet("store-web").set(json!({"timeout": "1h"})).await;
    store.set(json!({"pallets": [{"name": "web", "tag": "absent"}]})).await;
    for object in [&shipment, &pallet] {
        Ran::of(shop.cluster.kubectl_command().args(["wait", "--for=condition=Ready", "--timeout=0", object])).exits(1);
    }
    shop.start_controller();
    store.fails_with(Reason::ArtifactNotFound).await;
    shop.kubectl(&["wait", "--for=condition=Ready=False", "--timeout=90s", &shipment]);
}
