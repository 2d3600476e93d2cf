//! Each request of an update fails in turn. None causes a wrong delete, a rollback, or a watch that stays dead.

use lumper::api::{ShipmentSpec, UnpackedPallet};
use serde_json::{Value, json};

use super::checks::{has_rolled_back, repairs};
use crate::support::{Handle, Shop, api_proxy::Fault, eventually, manifests::*, shop_behind_proxy};

const PALLETS: [&str; 2] = ["a", "b"];
const MOVED: &str = "Service/moved";

/// In release 0, `a` has the Service and `only-0`. In release 1, `b` has the Service and `only-1`.
async fn publish(shop: &Shop<'_>) {
    for release in 0..2 {
        for (index, name) in PALLETS.into_iter().enumerate() {
            let mut manifests = config_map(["web", "till"][index], &release.to_string());
            if index == release {
                manifests += &(service("moved", 80) + &config_map(&format!("only-{release}"), "1"));
            }
            shop.push(&format!("{name}:{release}"), &manifests).await;
        }
    }
}

fn spec(release: usize) -> Value {
    json!({"rollback": true, "pallets": PALLETS.map(|name| json!({"name": name, "tag": release.to_string()}))})
}

/// Waits until the release is Ready and the one before is pruned.
async fn arrives(shop: &Shop<'_>, store: &Handle<'_, ShipmentSpec>, release: usize) {
    eventually("the release", async || {
        let spoiled: Vec<_> = shop.proxy().calls().into_iter().filter(|call| call.fault.is_some()).collect();
        assert_eq!(shop.controller_exit(), None, "after {spoiled:?}");
        let mut done = store.get().await.is_ready();
        for (index, name) in PALLETS.into_iter().enumerate() {
            let child: UnpackedPallet = shop.pallet(&format!("store-{name}")).get().await;
            assert!(!has_rolled_back(&child), "{name} was rolled back after {spoiled:?}");
            done &= child.is_ready() && child.status.entries().len() == if index == release { 3 } else { 1 };
        }
        done.then_some(()).ok_or(format!("it has {:?} after {spoiled:?}", store.get().await.conditions()))
    })
    .await;
}

#[derive(Clone, Copy, PartialEq)]
enum Controller {
    Running,
    /// It finds the update when it starts, so its discovery, lists and watches are among the requests.
    Starting,
}

async fn sweep(fault: Fault, controller: Controller) {
    let shop = shop_behind_proxy().await;
    publish(&shop).await;
    let store = shop.shipment("store", spec(0)).await;
    store.ready().await;
    let uid = shop.uid(MOVED).await;

    for nth in 1.. {
        let release = nth % 2;
        if controller == Controller::Starting {
            shop.stop_controller();
        }
        shop.proxy().take_calls();
        shop.proxy().fail_nth(nth, fault, |_| true);
        store.set(spec(release)).await;
        if controller == Controller::Starting {
            shop.start_controller();
        }
        arrives(&shop, &store, release).await;
        shop.proxy().heal();

        let calls = shop.proxy().calls();
        let spoiled = calls.iter().find(|call| call.fault.is_some());
        let dropped = format!("only-{}", 1 - release);
        for call in calls.iter().filter(|call| call.method == "DELETE") {
            assert!(call.path.ends_with(&dropped), "{} was deleted after {spoiled:?}", call.path);
        }
        assert_eq!(shop.uid(MOVED).await, uid, "after {spoiled:?}");
        assert!(!shop.has(&format!("ConfigMap/{dropped}")).await, "{dropped} is leaked after {spoiled:?}");
        repairs(&shop, &release.to_string()).await;
        if spoiled.is_none() {
            return assert!(nth > 8, "an update cannot take only {} requests", calls.len());
        }
    }
}

#[tokio::test]
async fn no_single_503_harms_an_update() {
    sweep(Fault::Status(503), Controller::Running).await;
}

#[tokio::test]
async fn no_single_500_harms_an_update() {
    sweep(Fault::Status(500), Controller::Running).await;
}

#[tokio::test]
async fn no_single_lost_request_harms_an_update() {
    sweep(Fault::ResetBefore, Controller::Running).await;
}

#[tokio::test]
async fn no_single_lost_reply_harms_an_update() {
    sweep(Fault::ResetAfter, Controller::Running).await;
}

#[tokio::test]
async fn no_single_503_harms_an_update_that_a_starting_controller_finds() {
    sweep(Fault::Status(503), Controller::Starting).await;
}
