//! `lumper diff`, against what the controller then does.

use std::collections::BTreeMap;

use lumper::api::Reason;
use serde_json::{Value, json};

use crate::support::{
    Shop,
    manifests::{config_map, deployment, namespace, service},
    shop,
};

/// Each object's action, by `Kind/name`.
fn actions(shop: &Shop, arguments: &str, code: i32) -> BTreeMap<String, String> {
    let items: Vec<Value> =
        serde_json::from_str(&shop.run(&format!("diff {arguments} -o json")).exits(code).out).unwrap();
    let action = |item: &Value| {
        let object = item["object"].as_str().unwrap().replace(&format!("/{}/", shop.name), "/");
        (object.replace(&shop.name, "@shop@"), item["action"].as_str().unwrap().to_owned())
    };
    items.iter().filter(|item| item["action"] != "move").map(action).collect()
}

fn expected(pairs: &[(&str, &str)]) -> BTreeMap<String, String> {
    pairs.iter().map(|(object, action)| (object.to_string(), action.to_string())).collect()
}

fn secret(data: &str) -> String {
    format!("---\n{{apiVersion: v1, kind: Secret, metadata: {{name: login}}, stringData: {{{data}}}}}\n")
}

#[tokio::test]
async fn it_writes_nothing_and_foretells_what_the_controller_does() {
    let shop = shop().await;
    let frozen = |value| config_map("frozen", value).replace(" data:", " immutable: true, data:");
    let marked =
        config_map("marked", "x").replace("marked}", "marked, annotations: {warehouse.edge.ncr.com/prune: disabled}}");
    let spaces =
        namespace("@shop@-empty") + &config_map("inner, namespace: @shop@-empty", "x") + &namespace("@shop@-used");
    let v1 = config_map("same", "x") + &config_map("edited", "one") + &config_map("dropped", "x") + &frozen("one");
    let web = shop.ship("web", &(v1 + &marked + &spaces), json!({"force": true})).await;
    web.ready().await;
    shop.apply(&config_map("theirs, namespace: @shop@-used", "x")).await;
    assert_eq!(shop.run("diff @shop@-web").exits(0).says("No differences").out, "");

    let v2 = config_map("same", "x") + &config_map("edited", "two") + &config_map("added", "x") + &frozen("two");
    let tag = shop.release("web", &v2).await;
    let foretold = actions(&shop, &format!("@shop@-web @repo@/web:{tag}"), 1);
    let wanted = [
        ("ConfigMap/added", "create"),
        ("ConfigMap/edited", "change"),
        ("ConfigMap/frozen", "recreate"),
        ("ConfigMap/dropped", "prune"),
        ("ConfigMap/marked", "keep"),
        ("ConfigMap/@shop@-empty/inner", "prune"),
        ("Namespace/@shop@-empty", "prune"),
        ("Namespace/@shop@-used", "keep"),
    ];
    assert_eq!(foretold, expected(&wanted));
    let folder = shop.folder(&[("all.yaml", &v2)]);
    let text = shop.run(&format!("diff @shop@-web {}", folder.path().display())).exits(1);
    text.says("\n-  value: one\n+  value: two\n")
        .says("1 to create, 1 to change, 1 to recreate, 3 to prune, 2 to keep");
    let requests = shop.cluster.requests(&format!("{}-cli", shop.name)).unwrap();
    assert!(requests.iter().any(|it| it.is_dry_run()) && !requests.iter().any(|it| it.is_write()), "{requests:?}");

    let mut before = BTreeMap::new();
    for object in foretold.keys() {
        before.insert(object, shop.find(object).await);
    }
    web.set(json!({"tag": tag})).await.ready().await;
    for (object, before) in before {
        let done = match (before, shop.find(object).await) {
            (None, Some(_)) => "create",
            (Some(_), None) => "prune",
            (Some(old), Some(new)) if old["metadata"]["uid"] != new["metadata"]["uid"] => "recreate",
            (old, new) if old.as_ref().map(|it| &it["data"]) != new.as_ref().map(|it| &it["data"]) => "change",
            _ => "keep",
        };
        assert_eq!(foretold[object], done, "{object}");
    }
    assert_eq!(actions(&shop, "@shop@-web", 0), expected(&[("Namespace/@shop@-used", "keep")]));
}

#[tokio::test]
async fn it_shows_which_secrets_change_and_none_of_their_values() {
    let shop = shop().await;
    let definition = "name: web\nparameters: {token: {secret: true}, spare: {secret: true, default: none}}";
    let v1 = secret("same: s4me-v4lue, pin: old-p1n-value, gone: g0ne-value")
        + &config_map("settings", "Bearer ${token}")
        + &config_map("other", "${spare}");
    shop.push_files("web:v1", &[("pallet.yaml", definition), ("runtime/all.yaml", &v1)]).await;
    let source = |token: &str| secret(&format!("token: {token}, spare: sp4re-value")).replace("login", "values");
    shop.apply(&source("old-t0ken")).await;
    let web = shop.unpack("web", json!({"tag": "v1", "parametersFrom": [{"kind": "Secret", "name": "values"}]})).await;
    web.ready().await;
    web.set(json!({"suspend": true})).await.ready().await;
    shop.apply(&source("new-t0ken")).await;

    let v2 = secret("same: s4me-v4lue, pin: new-p1n-value, added: 4dded-value")
        + &config_map("settings", "Bearer ${token}")
        + &config_map("other", "open");
    let definition = "name: web\nparameters: {token: {secret: true}}";
    let folder = shop.folder(&[("pallet.yaml", definition), ("runtime/all.yaml", &v2)]);
    let diff = |format| shop.run(&format!("diff @shop@-web {} -o {format}", folder.path().display())).exits(1);
    let items: Vec<Value> = serde_json::from_str(&diff("json").says("it is suspended").out).unwrap();
    let login = items.iter().find(|item| item["after"]["kind"] == "Secret").unwrap();
    let hidden = "[redacted]";
    assert_eq!(login["before"]["data"], json!({"same": hidden, "pin": "[redacted] (before)", "gone": hidden}));
    assert_eq!(login["after"]["data"], json!({"same": hidden, "pin": "[redacted] (after)", "added": hidden}));
    assert_eq!(items.len(), 3);
    for ran in ["text", "json", "yaml"].map(diff) {
        let all = ran.out + &ran.err;
        for value in
            ["s4me-v4lue", "old-p1n-value", "new-p1n-value", "g0ne-value", "old-t0ken", "new-t0ken", "sp4re-value"]
        {
            let encoded = base64::Engine::encode(&base64::prelude::BASE64_STANDARD, value);
            assert!(!all.contains(value) && !all.contains(&encoded), "{value} is in:\n{all}");
        }
    }
}

#[tokio::test]
async fn what_the_controller_would_refuse_is_an_error() {
    let shop = shop().await;
    shop.ship("other", &config_map("taken", "x"), json!({})).await.ready().await;
    let web = shop.ship("web", &(deployment("web", "web:1") + &config_map("old", "x")), json!({})).await;
    web.ready().await;
    let diff = |manifests: &str, flags: &str| {
        let folder = shop.folder(&[("all.yaml", manifests)]);
        shop.run(&format!("diff @shop@-web {}{flags}", folder.path().display()))
    };
    diff(&config_map("taken", "y"), "").exits(2).says(&format!("it belongs to pallet {}-other", shop.name));
    assert!(!diff(&service("web", 99_999), "").exits(2).says("99999").out.contains("prune"));
    let reselected = deployment("web", "web:1").replace("app: web", "app: new");
    diff(&reselected, "").exits(2).says("spec.selector cannot be changed in place");
    diff(&reselected, " --force").exits(1).says("recreate Deployment");
    diff(&config_map("old", "y"), " --service-account nobody").exits(2).says("serviceaccount:");
    shop.run("diff @shop@-wep").exits(2).says(&format!("did you mean {}?", web.name));
    shop.run("diff @shop@-web @repo@/web:absent").exits(2);
}

#[tokio::test]
async fn a_shipment_is_compared_as_a_whole() {
    let shop = shop().await;
    shop.push("a:v1", &(config_map("moves", "x") + &config_map("stays", "x"))).await;
    shop.push("b:v1", &config_map("b", "x")).await;
    shop.push("c:v1", &config_map("c", "x")).await;
    let entries = |names: &[&str]| json!(names.iter().map(|it| json!({"name": it, "tag": "v1"})).collect::<Vec<_>>());
    let store = shop.shipment("store", json!({"pallets": entries(&["a", "b", "c"]), "interval": "1h"})).await;
    store.ready().await;
    let uid = shop.uid("ConfigMap/moves").await;
    store.set(json!({"suspend": true})).await.ready().await;

    shop.push("a:v1", &config_map("stays", "x")).await;
    shop.push("b:v1", &(config_map("b", "x") + &config_map("moves", "x"))).await;
    shop.push("d:v1", &config_map("d", "x")).await;
    store.set(json!({"pallets": entries(&["b", "a", "d"])})).await.fails_with(Reason::Suspended).await;
    let wanted = [("ConfigMap/moves", "change"), ("ConfigMap/c", "prune"), ("ConfigMap/d", "create")];
    assert_eq!(actions(&shop, "@shop@-store", 1), expected(&wanted));
    shop.run("diff @shop@-store").says(&format!("move ConfigMap/{0}/moves: to pallet {0}-store-b", shop.name));

    shop.run("resume @shop@-store").exits(0);
    assert_eq!(shop.uid("ConfigMap/moves").await, uid);
    assert!(shop.has("ConfigMap/d").await && !shop.has("ConfigMap/c").await);
    assert_eq!(actions(&shop, "@shop@-store", 0), expected(&[]));
}

#[tokio::test]
async fn a_first_shipment_shows_what_it_would_adopt_and_define() {
    let shop = shop().await;
    shop.cluster
        .apply(config_map(&format!("made, namespace: {}", shop.name), "x").replace(" data: {", " data: {extra: z, "));
    let crd = "---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: {name: tills.@shop@.example.com}
spec:
  group: @shop@.example.com
  scope: Namespaced
  names: {kind: Till, plural: tills}
  versions: [{name: v1, served: true, storage: true, schema: {openAPIV3Schema: {type: object}}}]
---
{apiVersion: @shop@.example.com/v1, kind: Till, metadata: {name: one}}
";
    shop.push("web:v1", &(config_map("made, namespace: @shop@", "x") + &config_map("new", "x") + crd)).await;
    let arguments = "@shop@-new @repo@/web:v1 -n @shop@-own";
    let wanted = [
        ("ConfigMap/made", "change"),
        ("Namespace/@shop@-own", "create"),
        ("ConfigMap/@shop@-own/new", "create"),
        ("CustomResourceDefinition/tills.@shop@.example.com", "create"),
        ("Till/@shop@-own/one", "create"),
    ];
    assert_eq!(actions(&shop, arguments, 1), expected(&wanted));
    shop.run(&format!("diff {arguments}")).says("there is no Shipment").says("\n-  extra: z\n");
}

#[tokio::test]
async fn a_job_that_has_removed_itself_is_no_difference_but_reported_drift_is() {
    let shop = shop().await;
    let job = "---
apiVersion: batch/v1
kind: Job
metadata: {name: migrate}
spec:
  ttlSecondsAfterFinished: 0
  template: {spec: {restartPolicy: Never, containers: [{name: main, image: migrate}]}}
";
    shop.ship("web", &(config_map("settings", "one") + job), json!({"drift": "Report"})).await.ready().await;
    shop.gone("Job/migrate").await;
    shop.run("diff @shop@-web").exits(0);
    shop.run("tree @shop@-web").exits(0).says("/migrate  Ready  it has run");
    shop.patch("ConfigMap/settings", json!({"data": {"value": "edited"}})).await;
    shop.run("diff @shop@-web").exits(1).says("-  value: edited\n+  value: one").says("spec.drift is Report");
}

#[tokio::test]
async fn a_misspelt_namespace_is_refused_and_an_early_prune_is_still_foretold() {
    let shop = shop().await;
    let web = shop.ship("web", &(service("old", 80) + &config_map("old", "x")), json!({"pruneEarly": true})).await;
    web.ready().await;
    let tag = shop.release("web", &config_map("new, namespace: @shop@-typo", "x")).await;
    let foretold = actions(&shop, &format!("@shop@-web @repo@/web:{tag}"), 2);
    assert_eq!(foretold, expected(&[("ConfigMap/@shop@-typo/new", "refused"), ("Service/old", "prune")]));
}
