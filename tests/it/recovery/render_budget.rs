//! Large pallets whose requests hang hold up no small one.

use serde_json::json;

use super::checks::noise;
use crate::support::{api_proxy::Fault, eventually, manifests::config_map, shop_behind_proxy};

const LARGE: usize = 600_000;

#[tokio::test]
async fn a_small_pallet_goes_ahead_of_two_large_ones() {
    let shop = shop_behind_proxy().await;
    shop.proxy().fail(Fault::Hold, |call| call.writes("/configmaps/large-1") || call.writes("/configmaps/large-2"));
    let first = shop.ship("first", &config_map("large-1", &noise(LARGE)), json!({})).await;
    shop.proxy().until_seen(1, "the first apply", |call| call.fault.is_some()).await;
    let second = shop.ship("second", &config_map("large-2", &noise(LARGE)), json!({})).await;
    eventually("both layers to be pulled", async || {
        let blobs = std::fs::read_dir(shop.cache_dir().join("blobs")).unwrap().flatten();
        let large = blobs.filter(|blob| blob.metadata().is_ok_and(|it| it.len() > LARGE as u64 / 2)).count();
        (large == 2).then_some(()).ok_or(format!("the cache has {large}"))
    })
    .await;

    shop.ship("small", &config_map("small", "1"), json!({})).await.ready().await;
    assert_eq!(shop.proxy().abandoned_requests(), 0, "the small pallet waited until a large one gave up");

    shop.proxy().heal();
    first.ready().await;
    second.ready().await;
}
