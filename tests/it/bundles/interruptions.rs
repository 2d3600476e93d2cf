//! Poor links, and commands that are killed.

use std::{fs, process::Stdio};

use lumper::api::Digest;

use super::{Rig, image, noise};
use crate::support::{
    eventually_blocking,
    proxy::{Fault, Reply},
};

const LAYER: usize = 200_000;

/// The `Range` of each request for this blob.
fn ranges(rig: &Rig, blob: &[u8]) -> Vec<String> {
    let requests = rig.origin.take_requests().into_iter().filter(|it| it.target.ends_with(&Digest::of(blob).hex()));
    requests.map(|it| it.header("range").unwrap_or("all").to_owned()).collect()
}

/// Kills a `create` that has written half of this layer.
fn kill_halfway(rig: &Rig, layer: &[u8]) {
    rig.origin.fail(Digest::of(layer), Fault::Stall(LAYER / 2));
    let mut create = rig.command("lumper bundle create @origin@/warehouse/shop:v1 -o shop.tar --registry-timeout 1h");
    let mut child = create.stderr(Stdio::null()).spawn().unwrap();
    eventually_blocking("half of the layer", || {
        let written = fs::read(rig.file("shop.tar.partial")).unwrap_or_default();
        written.ends_with(&layer[..LAYER / 2]).then_some(()).ok_or(format!("{} bytes are written", written.len()))
    });
    let second = rig.create("shop:v1", "");
    child.kill().unwrap();
    child.wait().unwrap();
    second.exits(1).says("is writing it");
    rig.origin.heal();
    rig.origin.take_requests();
}

#[tokio::test]
async fn a_killed_create_goes_on_from_its_last_byte_and_writes_the_same_file() {
    let mut layers = [noise(LAYER), noise(LAYER)];
    layers.sort_by_key(|layer| Digest::of(layer));
    let rig = Rig::stocked(&[&layers[0], &layers[1]]).await;
    kill_halfway(&rig, &layers[1]);
    assert!(!rig.file("shop.tar").exists());
    rig.run("lumper bundle load shop.tar.partial --to @site@").exits(1).says("cut short");

    rig.create("shop:v1", "").exits(0).says("an earlier run");
    assert_eq!(rig.origin.count("GET", Digest::of(&layers[0])), 0);
    assert_eq!(ranges(&rig, &layers[1]), ["bytes=100000-199999"]);
    let resumed = fs::read(rig.file("shop.tar")).unwrap();
    rig.create("shop:v1", "").exits(0);
    assert!(fs::read(rig.file("shop.tar")).unwrap() == resumed && !rig.file("shop.tar.partial").exists());
}

#[tokio::test]
async fn what_an_earlier_run_left_is_dropped_if_it_is_spoilt_or_no_longer_wanted() {
    let layer = noise(LAYER);
    let rig = Rig::stocked(&[&layer]).await;
    kill_halfway(&rig, &layer);
    let mut partial = fs::read(rig.file("shop.tar.partial")).unwrap();
    *partial.last_mut().unwrap() ^= 1;
    fs::write(rig.file("shop.tar.partial"), partial).unwrap();
    rig.create("shop:v1", "").exits(0);
    assert_eq!(ranges(&rig, &layer), ["bytes=100000-199999", "all"]);
    rig.load().exits(0);

    kill_halfway(&rig, &layer);
    let moved = rig.push_image("@origin@/team/web:v1", &image("amd64", &[&noise(10)])).await;
    rig.create("shop:v1", "").exits(0);
    assert!(fs::metadata(rig.file("shop.tar")).unwrap().len() < LAYER as u64 / 2);
    rig.load().exits(0);
    assert_eq!(rig.pulled_at_site("team/web:v1"), moved);
}

#[tokio::test]
async fn a_download_that_breaks_is_resumed_with_ranges_or_without_and_wrong_bytes_are_not_kept() {
    let layer = noise(LAYER);
    let (rig, digest) = (Rig::stocked(&[&layer]).await, Digest::of(&layer));
    rig.origin.take_requests();
    rig.origin.fail(digest, Fault::Cut(80_000));
    rig.create("shop:v1", "").exits(0);
    assert_eq!(ranges(&rig, &layer), ["all", "bytes=80000-199999", "bytes=160000-199999"]);
    assert!(rig.carries(&layer));

    rig.origin.fail(digest, Fault::Strip("range"));
    rig.origin.fail_times(1, digest, Fault::Cut(80_000));
    rig.create("shop:v1", "").exits(0);
    assert!(rig.carries(&layer));

    rig.origin.fail(digest, Fault::Cut(0));
    rig.create("shop:v1", "").exits(1).says("the connection broke");
    rig.origin.fail(digest, Fault::Corrupt);
    rig.create("shop:v1", "").exits(1).says("does not match its digest");
    // The bundle of before is still there.
    rig.load().exits(0);
}

#[tokio::test]
async fn a_load_that_fails_moves_no_tag_and_the_next_sends_only_the_rest() {
    let mut layers = [noise(LAYER), noise(LAYER)];
    layers.sort_by_key(|layer| Digest::of(layer));
    let rig = Rig::stocked(&[&layers[0], &layers[1]]).await;
    rig.create("shop:v1", "").exits(0);
    let [first, second] = layers.each_ref().map(|layer| format!("digest=sha256%3A{}", Digest::of(layer).hex()));
    rig.site.fail(&second, Fault::Drop);
    rig.load().exits(1).says("the connection broke");
    assert_eq!((rig.site.count("PUT", &first), rig.moved_tags()), (1, vec![]));

    rig.site.heal();
    rig.site.fail("/warehouse/shop/manifests/sha256:", Fault::Reply(Reply::status(500)));
    rig.load().exits(1).says("500");
    assert_eq!((rig.site.count("PUT", &first), rig.site.count("PUT", &second), rig.moved_tags()), (0, 1, vec![]));

    rig.site.heal();
    rig.load().exits(0).says("copied 0 B");
    assert_eq!(rig.moved_tags(), ["team/web:v1", "warehouse/shop:v1"]);
}
