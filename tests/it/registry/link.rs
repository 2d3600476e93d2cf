//! Pulling over a link that breaks, hangs, lies and is rationed.

use std::{fs, future::poll_fn, pin::pin, task::Poll, time::Duration};

use futures::future::{join_all, try_join_all};
use lumper::{
    pallet::{Definition, Layer, Packed, Role},
    registry::{ErrorKind, Login, Options, Registry, Repository},
};
use tempfile::TempDir;

use crate::{
    registry::cache::client_in,
    registry::{
        LAYER, Rig, assert_fails, assert_holds_runtime_layer, client, client_with, pull, runtime_layer, tagged,
    },
    support::{
        eventually,
        proxy::{Fault, Proxy, Reply},
        sandbox, unique,
    },
};

/// The first byte that each request for this blob asked for.
fn offsets(proxy: &Proxy, blob: impl ToString) -> Vec<usize> {
    let requests = proxy.take_requests().into_iter().filter(|request| request.target.contains(&blob.to_string()));
    let offset = |range: &str| range.split(['=', '-']).nth(1).unwrap().parse().unwrap();
    requests.map(|request| request.header("range").map_or(0, offset)).collect()
}

fn impatient() -> Registry {
    client_with(&Options { registry_timeout: Some(Duration::from_secs(5)), ..Options::default() })
}

async fn until_asked(proxy: &Proxy, method: &str, part: impl ToString, times: usize) {
    eventually("the requests to arrive", async || match proxy.count(method, part.to_string()) {
        count if count >= times => Ok(()),
        count => Err(format!("{count} so far")),
    })
    .await;
}

#[tokio::test]
async fn a_blob_that_breaks_again_and_again_arrives_with_no_byte_sent_twice() {
    let ((rig, packed), client) = (Rig::stocked().await, client());
    rig.proxy.fail(runtime_layer(&packed), Fault::Cut(LAYER / 5));
    rig.fetch(&client, packed.digest()).await.unwrap();
    assert_eq!(offsets(&rig.proxy, runtime_layer(&packed)), [0, 1, 2, 3, 4].map(|part| part * LAYER / 5));
    assert_holds_runtime_layer(&client, &packed);
}

#[tokio::test]
async fn a_blob_resumes_from_the_registry_of_the_sandbox_too() {
    let (proxy, packed, login) = (Proxy::to(sandbox().registry()), crate::registry::pallet(), Login::anonymous());
    let repository = Repository::new(proxy.host(), &unique("resumed")).unwrap();
    client().push(&tagged(&repository, "v1"), &packed, &login).await.unwrap();
    proxy.take_requests();
    proxy.fail(runtime_layer(&packed), Fault::Cut(LAYER / 2));
    assert_eq!(pull(&client(), &repository, &login).await.unwrap(), packed.digest());
    assert_eq!(offsets(&proxy, runtime_layer(&packed)), [0, LAYER / 2]);
}

#[tokio::test]
async fn a_server_that_ignores_ranges_sends_the_blob_afresh() {
    let ((rig, packed), client) = (Rig::stocked().await, client());
    rig.proxy.fail("", Fault::Strip("range"));
    rig.proxy.fail_times(1, runtime_layer(&packed), Fault::Cut(LAYER / 2));
    rig.fetch(&client, packed.digest()).await.unwrap();
    assert_eq!(offsets(&rig.proxy, runtime_layer(&packed)), [0, LAYER / 2]);
    assert_holds_runtime_layer(&client, &packed);
}

#[tokio::test]
async fn a_download_cut_half_way_resumes_on_a_later_call() {
    let ((rig, packed), client) = (Rig::stocked().await, client());
    let layer = runtime_layer(&packed);
    rig.proxy.fail(layer, Fault::Drop);
    rig.proxy.fail_times(1, layer, Fault::Cut(LAYER / 2));
    assert_fails(rig.fetch(&client, packed.digest()).await, ErrorKind::Unavailable, &[&layer.short(), "broke"]);
    assert!(!rig.is_cached(&client, packed.digest()));

    rig.proxy.heal();
    rig.proxy.take_requests();
    let restarted = Registry::new(&Options::default(), client.cache().clone(), Default::default()).unwrap();
    rig.fetch(&restarted, packed.digest()).await.unwrap();
    assert_eq!(offsets(&rig.proxy, layer), [LAYER / 2]);
    assert_holds_runtime_layer(&restarted, &packed);
}

#[tokio::test]
async fn a_spoilt_partial_file_is_replaced() {
    for length in [LAYER / 2, LAYER, LAYER + 1] {
        let ((rig, packed), client) = (Rig::stocked().await, client());
        fs::write(client.cache().partial_path(rig.proxy.host(), &runtime_layer(&packed)), vec![0; length]).unwrap();
        rig.fetch(&client, packed.digest()).await.unwrap();
        assert_holds_runtime_layer(&client, &packed);
    }
}

#[tokio::test]
async fn wrong_bytes_never_enter_the_cache() {
    let (rig, packed) = Rig::stocked().await;
    let layer = runtime_layer(&packed);
    for (spoilt, fault, words) in [
        (packed.digest(), Fault::Corrupt, "does not match its digest"),
        (layer, Fault::Corrupt, "does not match its digest"),
        (layer, Fault::Reply(Reply::status(200).saying("short")), "does not match its digest"),
        (layer, Fault::Reply(Reply::status(200).saying("x".repeat(LAYER + 1))), "longer than"),
        (layer, Fault::Reply(Reply::status(206).with("content-range", "bytes 7-9/10")), "other parts"),
    ] {
        let client = client();
        rig.proxy.fail(spoilt, fault);
        assert_fails(rig.fetch(&client, packed.digest()).await, ErrorKind::Corrupt, &[&spoilt.short(), words]);
        assert!(!client.cache().path(&spoilt).exists());
        rig.proxy.heal();
        rig.fetch(&client, packed.digest()).await.unwrap();
    }
}

#[tokio::test]
async fn a_captive_portal_is_an_outage_and_not_a_new_digest() {
    let (rig, _) = Rig::stocked().await;
    rig.proxy.fail("", Fault::Reply(Reply::status(200).saying("<html>Welcome aboard</html>")));
    assert_fails(rig.resolve(&client(), "v1").await, ErrorKind::Unavailable, &["portal"]);
    rig.proxy.fail("", Fault::Redirect(rig.proxy.host().to_owned()));
    assert_fails(rig.resolve(&client(), "v1").await, ErrorKind::Unavailable, &["redirects without end"]);
}

#[tokio::test]
async fn the_deadline_is_on_silence_and_not_on_the_whole_blob() {
    let ((rig, packed), client) = (Rig::stocked().await, impatient());
    rig.proxy.fail(runtime_layer(&packed), Fault::Stall(LAYER * 2 / 5));
    rig.fetch(&client, packed.digest()).await.unwrap();
    assert_eq!(offsets(&rig.proxy, runtime_layer(&packed)), [0, LAYER * 2 / 5, LAYER * 4 / 5]);
}

#[tokio::test]
async fn a_queue_for_a_silent_registry_fails_with_its_first_requests() {
    let ((rig, packed), client) = (Rig::stocked().await, impatient());
    rig.proxy.fail("", Fault::Hang);
    for outcome in join_all((0..50).map(|_| rig.resolve(&client, "v1"))).await {
        assert_fails(outcome, ErrorKind::Unavailable, &["did not answer in time", "--registry-timeout"]);
    }
    assert_eq!(rig.proxy.count("HEAD", ""), 8);
    rig.proxy.heal();
    assert_eq!(rig.resolve(&client, "v1").await.unwrap(), packed.digest());
}

#[tokio::test]
async fn a_hung_registry_holds_up_no_other_even_for_the_same_blob() {
    let (rig, packed) = Rig::stocked().await;
    let client = client_with(&Options { registry_timeout: Some(Duration::from_secs(3600)), ..Options::default() });
    rig.proxy.fail("/blobs/", Fault::Hang);
    let hung = try_join_all((0..20).map(|_| rig.fetch(&client, packed.digest())));
    let other = async {
        until_asked(&rig.proxy, "GET", "/blobs/", 2).await;
        let login = Login::anonymous();
        eventually("the other registry", async || {
            pull(&client, &rig.direct, &login).await.map_err(|it| it.to_string())
        })
        .await;
        rig.proxy.heal();
    };
    tokio::join!(hung, other).0.unwrap();
}

#[tokio::test]
async fn concurrent_pulls_download_a_blob_once() {
    let ((rig, packed), client) = (Rig::stocked().await, client());
    try_join_all((0..10).map(|_| rig.fetch(&client, packed.digest()))).await.unwrap();
    assert_eq!(rig.proxy.count("GET", runtime_layer(&packed)), 1);
}

/// Drops `work` when it has been polled so many times, unless it has ended by then.
async fn cut_off<T>(work: impl Future<Output = T>, mut polls: u32) -> Option<T> {
    let mut work = pin!(work);
    poll_fn(|context| {
        polls -= 1;
        match work.as_mut().poll(context) {
            Poll::Pending if polls == 0 => Poll::Ready(None),
            polled => polled.map(Some),
        }
    })
    .await
}

/// A pallet with one layer that takes a while to verify, and that layer.
async fn large_pallet(rig: &Rig) -> (Packed, Vec<u8>) {
    let (definition, layer) = (Definition { name: unique("pallet"), ..Definition::default() }, vec![7; 8 << 20]);
    let packed = Packed::new(&definition, [(Layer { provider: None, role: Role::Runtime }, layer.clone())]);
    rig.push("v1", &packed).await;
    (packed, layer)
}

#[tokio::test]
async fn two_caches_on_one_folder_may_both_finish_a_download() {
    let (rig, dir) = (Rig::start(), TempDir::new().unwrap());
    let (packed, layer) = large_pallet(&rig).await;
    let clients = [client_in(&dir, u64::MAX), client_in(&dir, u64::MAX)];
    rig.fetch(&clients[0], packed.digest()).await.unwrap();
    let (cache, blob) = (clients[0].cache(), runtime_layer(&packed));
    fs::rename(cache.path(&blob), cache.partial_path(rig.proxy.host(), &blob)).unwrap();
    try_join_all(clients.iter().map(|client| rig.fetch(client, packed.digest()))).await.unwrap();
    assert!(fs::read(cache.path(&blob)).unwrap() == layer);
}

/// The layer has all but arrived, so that the dropped pull is still verifying it when the next begins.
#[tokio::test]
async fn a_pull_that_is_dropped_at_any_point_does_not_spoil_the_next() {
    let rig = Rig::start();
    let (packed, layer) = large_pallet(&rig).await;
    for polls in 1.. {
        let client = client();
        let next = Registry::new(&Options::default(), client.cache().clone(), Default::default()).unwrap();
        fs::write(client.cache().partial_path(rig.proxy.host(), &runtime_layer(&packed)), &layer[1..]).unwrap();
        let first = cut_off(rig.fetch(&client, packed.digest()), polls).await;
        rig.fetch(&next, packed.digest()).await.unwrap();
        assert!(fs::read(client.cache().path(&runtime_layer(&packed))).unwrap() == layer);
        if first.transpose().unwrap().is_some() {
            break;
        }
    }
}

#[tokio::test]
async fn nothing_is_sent_while_retry_after_runs() {
    let ((rig, packed), client) = (Rig::stocked().await, client());
    rig.fetch(&client, packed.digest()).await.unwrap();
    rig.proxy.take_requests();
    rig.proxy.fail_times(1, "", Fault::Busy(600));
    for tag in ["v1", "v1", "v2"] {
        let error = assert_fails(rig.resolve(&client, tag).await, ErrorKind::Unavailable, &["Retry-After"]);
        assert!((300..=600).contains(&error.retry_after().unwrap().as_secs()));
    }
    rig.fetch(&client, packed.digest()).await.unwrap();
    assert_eq!(rig.proxy.take_requests().len(), 1);
    pull(&client, &rig.direct, &Login::anonymous()).await.unwrap();
}

#[tokio::test]
async fn a_registry_is_asked_again_when_its_pause_is_over() {
    let ((rig, _), client) = (Rig::stocked().await, client());
    rig.proxy.fail_times(1, "", Fault::Busy(1));
    eventually("the pause to end", async || rig.resolve(&client, "v1").await.map_err(|error| error.to_string())).await;
    assert_eq!(rig.proxy.count("HEAD", ""), 2);
}

#[tokio::test]
async fn a_mirror_is_tried_first_and_the_origin_makes_up_for_it() {
    let ((origin, packed), mirror, login) = (Rig::stocked().await, Rig::start(), Login::anonymous());
    let rule = format!("{}={}", origin.repository, mirror.repository).parse().unwrap();
    let options = Options { mirror: vec![rule], ..Options::default() };
    let pull = async || pull(&client_with(&options), &origin.repository, &login).await;

    assert_eq!(pull().await.unwrap(), packed.digest());
    assert_eq!((mirror.proxy.count("HEAD", ""), origin.proxy.take_requests().len()), (1, 5));

    mirror.push("v1", &packed).await;
    assert_eq!(pull().await.unwrap(), packed.digest());
    assert_eq!(origin.proxy.take_requests().len(), 0);

    mirror.proxy.fail(runtime_layer(&packed), Fault::Corrupt);
    assert_eq!(pull().await.unwrap(), packed.digest());
    assert_eq!(origin.proxy.count("GET", runtime_layer(&packed)), 1);

    mirror.proxy.fail("", Fault::Reply(Reply::status(404)));
    origin.proxy.go_down();
    assert_fails(pull().await, ErrorKind::Unavailable, &[origin.proxy.host(), mirror.proxy.host(), "404"]);
}
