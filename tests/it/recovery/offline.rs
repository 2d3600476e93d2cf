//! A shop whose link is down, slow or lying.

use std::fs;

use lumper::api::{ConditionType, Custom, Reason, Spec};
use serde_json::{Value, json};

use super::checks::{noise, repairs, source_failure};
use crate::support::{
    Shop,
    cosign::{Format, Signer},
    eventually,
    manifests::*,
    merged,
    proxy::{Fault, Proxy},
    sandbox, shop,
};

fn through(link: &Proxy, spec: Value) -> Value {
    merged(json!({"repo": format!("{}/@shop@", link.host()), "interval": "1s"}), spec)
}

fn is_cut_off<S: Spec>(object: &Custom<S>) -> bool {
    source_failure(object).is_some()
}

#[tokio::test]
async fn a_signed_shipment_stays_ready_across_a_restart_with_no_registry_and_then_takes_the_new_tag() {
    let shop = shop().await;
    let (link, signer) = (Proxy::to(shop.cluster.registry()), Signer::generate());
    let release = async |value| {
        let digest = shop.push(&format!("web:v{value}"), &config_map("web", value)).await;
        signer.sign(format!("{}/web@{digest}", shop.repo), Format::Bundle);
        shop.push("web:stable", &config_map("web", value)).await;
    };
    release("1").await;
    shop.apply(&json!({"apiVersion": "v1", "kind": "Secret", "metadata": {"name": "keys"}, "stringData": {"cosign.pub": signer.public_key()}}).to_string()).await;
    let spec = json!({"verify": {"secretRef": {"name": "keys"}}, "pallets": [{"name": "web", "tag": "stable"}]});
    let (store, child) = (shop.shipment("store", through(&link, spec)).await, shop.pallet("store-web"));
    let ready_since = (store.ready().await.status.summary.status_age, child.get().await.status.summary.status_age);

    link.go_down();
    shop.restart_controller();
    release("2").await;
    assert!(store.until("cut off", is_cut_off).await.is_ready());
    repairs(&shop, "1").await;
    assert_eq!(
        (store.ready().await.status.summary.status_age, child.ready().await.status.summary.status_age),
        ready_since
    );

    link.heal();
    shop.until("ConfigMap/web", |it| it["data"]["value"] == "2").await;
    store.until("Ready and in touch", |it| it.is_ready() && !is_cut_off(it)).await;
}

#[tokio::test]
async fn a_pallet_takes_new_parameters_and_is_deleted_with_no_registry() {
    let shop = shop().await;
    let link = Proxy::to(shop.cluster.registry());
    let files = [
        ("pallet.yaml", "{name: web, parameters: {v: {default: one}}}"),
        ("runtime/a.yaml", &*config_map("web", "${v}")),
    ];
    shop.push_files("web:latest", &files).await;
    let web = shop.unpack("web", through(&link, json!({}))).await;
    web.ready().await;

    link.go_down();
    shop.restart_controller();
    assert!(is_cut_off(&web.set(json!({"parameters": {"v": "two"}})).await.ready().await));
    repairs(&shop, "two").await;

    shop.stop_controller();
    fs::remove_dir_all(shop.cache_dir()).unwrap();
    shop.start_controller();
    web.delete().await.gone().await;
    assert!(!shop.has("ConfigMap/web").await);
}

#[tokio::test]
async fn a_corrupt_cache_loses_nothing_and_is_filled_again() {
    let shop = shop().await;
    let link = Proxy::to(shop.cluster.registry());
    let web = shop.ship("web", &config_map("web", "1"), through(&link, json!({}))).await;
    web.ready().await;
    let corrupt = || {
        fs::read_dir(shop.cache_dir().join("blobs"))
            .unwrap()
            .for_each(|blob| fs::write(blob.unwrap().path(), "rot").unwrap())
    };

    corrupt();
    repairs(&shop, "1").await;

    let uid = shop.uid("ConfigMap/web").await;
    link.go_down();
    shop.stop_controller();
    corrupt();
    shop.start_controller();
    web.fails_with(Reason::RegistryUnavailable).await;
    link.heal();
    web.ready().await;
    assert_eq!(shop.uid("ConfigMap/web").await, uid);
}

#[tokio::test]
async fn a_full_cache_keeps_the_running_revision_and_says_so() {
    let shop = Shop::open(sandbox(), &["--cache-size", "64KiB"]).await;
    shop.push("web:latest", &config_map("web", "1")).await;
    let web = shop.unpack("web", json!({"interval": "1s"})).await;
    web.ready().await;

    shop.push("web:latest", &config_map("web", &noise(200_000))).await;
    let full = web.until("cut off", is_cut_off).await;
    assert!(
        full.is_ready()
            && full.conditions().get(ConditionType::SourceAvailable).unwrap().message.contains("--cache-size")
    );
    shop.restart_controller();
    repairs(&shop, "1").await;
}

#[tokio::test]
async fn a_download_cut_half_way_keeps_the_running_revision_and_is_resumed() {
    let shop = shop().await;
    let registry = crate::support::distribution::Distribution::open();
    let link = Proxy::to(registry.host());
    let publish = |value: &str| {
        let folder = shop.folder(&[("pallet.yaml", "name: web"), ("runtime/a.yaml", &config_map("web", value))]);
        let reference = shop.fill(&format!("{}/@shop@/web:latest", registry.host()));
        crate::support::stdout_of(shop.cluster.lumper().arg("push").arg(folder.path()).arg(reference));
    };
    publish("1");
    let web = shop.unpack("web", through(&link, json!({}))).await;
    web.ready().await;

    let mut cut = false;
    link.rule(move |seen| {
        seen.target
            .contains("/blobs/")
            .then(|| if std::mem::replace(&mut cut, true) { Fault::Drop } else { Fault::Cut(50_000) })
    });
    let large = noise(200_000);
    publish(&large);
    assert!(web.until("cut off", is_cut_off).await.is_ready());
    repairs(&shop, "1").await;

    link.heal();
    shop.until("ConfigMap/web", |it| it["data"]["value"] == large).await;
    let last = link.take_requests().into_iter().rfind(|it| it.target.contains("/blobs/")).unwrap();
    assert!(last.header("range").is_some_and(|range| range.starts_with("bytes=50000-")), "{last:?}");
}

#[tokio::test]
async fn an_unchanged_tag_costs_one_manifest_and_a_busy_registry_is_left_alone() {
    let shop = shop().await;
    let link = Proxy::to(shop.cluster.registry());
    let web = shop.ship("web", &config_map("web", "1"), through(&link, json!({"interval": "1d"}))).await;
    web.ready().await;
    for _ in 0..20 {
        web.request().await.ready().await;
    }
    assert_eq!((link.count("HEAD", "/manifests/"), link.count("GET", "/manifests/")), (21, 1));

    link.take_requests();
    link.fail("/manifests/", Fault::Busy(3600));
    for _ in 0..3 {
        assert!(is_cut_off(&web.request().await.ready().await));
    }
    assert_eq!(link.take_requests().len(), 1);
    assert!(shop.has("ConfigMap/web").await);
}

#[tokio::test]
async fn a_registry_that_hangs_holds_up_no_repair_even_after_a_restart() {
    let shop = Shop::open(sandbox(), &["--registry-timeout", "1h"]).await;
    let link = Proxy::to(shop.cluster.registry());
    let web = shop.ship("web", &config_map("web", "1"), through(&link, json!({}))).await;
    web.ready().await;

    link.fail("/", Fault::Hang);
    shop.stop_controller();
    link.take_requests();
    shop.start_controller();
    eventually("a hung request", async || (link.count("HEAD", "/manifests/") > 0).then_some(()).ok_or(String::new()))
        .await;
    repairs(&shop, "1").await;
    assert!(web.get().await.is_ready());
}
