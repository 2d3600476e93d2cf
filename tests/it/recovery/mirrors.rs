//! With the origin down, the status gives the present cause as a mirror comes and goes.

use lumper::api::{PalletSpec, UnpackedPallet};
use serde_json::json;

use super::checks::source_failure;
use crate::support::{
    Handle, Shop,
    manifests::config_map,
    proxy::{Fault, Proxy},
    sandbox,
};

fn cause(pallet: &UnpackedPallet) -> Option<&str> {
    source_failure(pallet).map(|condition| condition.message.as_str())
}

/// Returns once the status blames the mirror, which answers 404, and the origin, which is down.
async fn cut_off<'a>(shop: &'a Shop<'a>, origin: &Proxy, mirror: &Proxy) -> Handle<'a, PalletSpec> {
    let mut controller = shop.controller_command();
    controller.args(["--mirror", &format!("{}={}", origin.host(), mirror.host())]);
    shop.start_controller_as(controller);
    let spec = json!({"repo": format!("{}/@shop@", origin.host()), "interval": "1s"});
    mirror.fail("/manifests/", Fault::Rewrite("/v2/absent/manifests/absent".into()));
    let web = shop.ship("web", &config_map("web", "1"), spec).await;
    web.ready().await;

    origin.go_down();
    web.until("blaming the mirror", |it| cause(it).is_some_and(|cause| cause.contains(mirror.host()))).await;
    web
}

fn origin_and_mirror() -> [Proxy; 2] {
    [(); 2].map(|()| Proxy::to(sandbox().registry()))
}

#[tokio::test]
async fn a_mirror_that_is_removed_leaves_the_message() {
    let (shop, [origin, mirror]) = (Shop::without_controller(sandbox(), &[]).await, origin_and_mirror());
    let web = cut_off(&shop, &origin, &mirror).await;

    shop.restart_controller();
    let blames_the_origin_alone = |cause: &str| cause.contains(origin.host()) && !cause.contains(mirror.host());
    web.until("blaming the origin alone", |it| cause(it).is_some_and(blames_the_origin_alone)).await;
}

#[tokio::test]
async fn the_message_follows_a_mirror_that_fails_otherwise_and_is_then_mended() {
    let (shop, [origin, mirror]) = (Shop::without_controller(sandbox(), &[]).await, origin_and_mirror());
    let web = cut_off(&shop, &origin, &mirror).await;
    let of_mirror = |it: &UnpackedPallet| Some(cause(it)?.split_once(mirror.host())?.1.to_owned());
    let not_found = of_mirror(&web.get().await);

    mirror.go_down();
    web.until("giving the new cause", |it| of_mirror(it).is_some() && of_mirror(it) != not_found).await;
    mirror.heal();
    web.until("Ready and in touch", |it| it.is_ready() && cause(it).is_none()).await;
}
