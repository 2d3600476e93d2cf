//! Leaving out what the site has.

use std::fs;

use lumper::api::Digest;

use super::{Rig, image, noise, pod};
use crate::support::{
    distribution::Distribution,
    proxy::{Fault, Proxy},
};

/// A site that has loaded `shop:v1`, and an origin whose `shop:v2` runs an image of `base` and `new` at this path.
async fn updated(base: &[u8], new: &[u8], path: &str) -> (Rig, Digest) {
    let rig = Rig::stocked(&[base, &noise(3000)]).await;
    rig.create("shop:v1", "").exits(0);
    rig.load().exits(0).says("wrote the receipt");
    let digest = rig.push_image(&format!("@origin@/{path}:v2"), &image("amd64", &[base, new])).await;
    rig.push_pallet("shop:v2", "", &pod(&[&format!("@origin@/{path}:v2")]));
    (rig, digest)
}

#[tokio::test]
async fn the_second_bundle_holds_only_the_new_blobs_and_the_receipt_keeps_the_old_ones() {
    let (base, new) = (noise(200_000), noise(3000));
    let (rig, digest) = updated(&base, &new, "team/web").await;
    let before = rig.blobs_in_receipt();
    // As PowerShell saves it.
    let text = format!("\u{feff}{:#}", rig.receipt()).replace('\n', "\r\n");
    fs::write(rig.file("mailed.json"), Vec::from_iter(text.encode_utf16().flat_map(u16::to_le_bytes))).unwrap();
    rig.origin.take_requests();

    rig.create("shop:v2", "--receipt mailed.json").exits(0).says("without 195.");
    assert!(rig.members().iter().all(|(_, content)| !before.contains(&Digest::of(content))) && rig.carries(&new));
    assert_eq!(rig.origin.count("GET", Digest::of(&base)), 0);
    rig.load().exits(0);
    assert_eq!(rig.pulled_at_site("team/web:v2"), digest);
    let after = rig.blobs_in_receipt();
    assert!(after.is_superset(&before) && after.contains(&Digest::of(&new)));
}

#[tokio::test]
async fn a_blob_of_another_repository_is_mounted_or_else_copied_within_the_site() {
    for mounts in [true, false] {
        let base = noise(200_000);
        let (rig, digest) = updated(&base, &noise(3000), "team/till").await;
        rig.create("shop:v2", "--receipt receipt.json").exits(0);
        assert!(!rig.carries(&base));
        if !mounts {
            rig.site.fail("mount=", Fault::Rewrite("/v2/team/till/blobs/uploads/".into()));
        }
        fs::remove_file(rig.file("receipt.json")).unwrap();
        rig.site.take_requests();
        rig.load().exits(0);
        assert_eq!(rig.site.count("GET", Digest::of(&base)), usize::from(!mounts));
        assert_eq!(rig.pulled_at_site("team/till:v2"), digest);
    }
}

#[tokio::test]
async fn a_stale_receipt_is_refused_before_any_write_and_is_put_right() {
    let base = noise(3000);
    let (mut rig, digest) = updated(&base, &noise(3000), "team/web").await;
    rig.create("shop:v2", "--receipt receipt.json").exits(0);
    let replaced = Distribution::open();
    let mut receipt = rig.receipt();
    rig.site = Proxy::to(replaced.host());
    receipt["destination"] = rig.site.host().into();
    fs::write(rig.file("receipt.json"), receipt.to_string()).unwrap();

    rig.load().exits(1).says("leaves out 2 blobs").says("outdated receipt");
    assert!(rig.site.take_requests().iter().all(|it| ["GET", "HEAD"].contains(&it.method.as_str())));
    assert!(rig.blobs_in_receipt().is_empty());

    rig.create("shop:v2", "--receipt receipt.json").exits(0);
    rig.load().exits(0);
    assert_eq!(rig.pulled_at_site("team/web:v2"), digest);
}

#[tokio::test]
async fn a_file_that_is_no_receipt_is_neither_used_nor_overwritten() {
    let rig = Rig::stocked(&[&noise(10)]).await;
    rig.create("shop:v1", "").exits(0);
    fs::write(rig.file("notes.json"), "{}").unwrap();
    rig.create("shop:v1", "--receipt absent.json").exits(1).says("absent.json: cannot be read");
    for file in ["notes.json", "shop.tar"] {
        let before = fs::read(rig.file(file)).unwrap();
        rig.create("shop:v1", &format!("--receipt {file}")).exits(1).says("this is no receipt");
        rig.run(&format!("lumper bundle load shop.tar --to @site@ --receipt {file}"))
            .exits(1)
            .says("this is no receipt");
        assert!(fs::read(rig.file(file)).unwrap() == before);
    }
}
