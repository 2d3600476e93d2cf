//! Flags that are mistyped, and bundles that are mixed up.

use std::fs;

use super::{Rig, image, noise, pod};
use crate::support::proxy::{Fault, Reply};

#[tokio::test]
async fn a_value_or_an_override_that_no_pallet_uses_stops_the_bundle() {
    let rig = Rig::stocked(&[&noise(10)]).await;
    for name in ["web:v2", "db:v1", "db:v2", "till:v1", "till:v2"] {
        rig.push_image(&format!("@origin@/team/{name}"), &image("amd64", &[&noise(10)])).await;
    }
    rig.push_pallet(
        "store:v1",
        "parameters: {tag: {default: v1}}",
        &pod(&["@origin@/team/web:${tag}", "@origin@/team/db:v1"]),
    );
    let till = pod(&["@origin@/team/till:v1"]).replace("\"web\"", "\"till\"");
    rig.push_pallet("shop:v2", "dependsOn: [{name: store, tag: v1}]", &till);
    for name in ["till", "tlil"] {
        let patch = format!("{{apiVersion: v1, kind: Pod, metadata: {{name: {name}, labels: {{a: b}}}}}}");
        fs::write(rig.file(&format!("{name}.yaml")), patch).unwrap();
    }
    let both = "--image @origin@/team/db=:v2 --image @origin@/team/till=:v2";
    for (flags, words) in [
        ("--set tga=v2", "no placeholder uses the value of `tga`\n  help: did you mean `tag`?"),
        ("--set-file colour=till.yaml", "no placeholder uses the value of `colour`"),
        (&format!("{both} --image web=:v2"), "no container has the image web\n"),
        ("--patch till.yaml --patch tlil.yaml", "the patch for Pod/tlil matches no object"),
    ] {
        rig.create("shop:v2", flags).exits(1).says(words);
        assert!(!rig.file("shop.tar").exists());
    }
    // Each of these is for only one of the pallets.
    rig.create("shop:v2", "--set tag=v2 --patch till.yaml").exits(0).says("team/web:v2");
    rig.create("shop:v2", both).exits(0).says("team/db:v2").says("team/till:v2");

    fs::create_dir(rig.file("flux")).unwrap();
    fs::write(rig.file("flux/pod.yaml"), rig.fill(&pod(&["@origin@/team/web:${tag:=v1}"]))).unwrap();
    rig.run("oras push --plain-http @origin@/warehouse/flux:v1 flux").exits(0);
    rig.create("flux:v1", "--set tga=v2").exits(1).says("the value of `tga`");
    rig.create("flux:v1", "--set tag=v2").exits(0).says("team/web:v2");
}

#[tokio::test]
async fn an_image_with_no_index_must_be_for_the_platform_too() {
    let rig = Rig::stocked(&[&noise(10)]).await;
    rig.create("shop:v1", "--platform linux/arm46").exits(1).says("team/web:v1: it is only for linux/amd64");
    rig.create("shop:v1", "--platform linux/arm64,linux/x86_64").exits(0);
}

#[tokio::test]
async fn a_receipt_outlasts_a_wrong_destination_a_portal_and_a_wrong_output() {
    let rig = Rig::stocked(&[&noise(10)]).await;
    rig.create("shop:v1", "").exits(0);
    rig.load().exits(0);
    rig.create("shop:v1", "--receipt receipt.json").exits(0);
    let (before, wrong) = (rig.receipt(), "lumper bundle load shop.tar --to @site@/warehouse");

    rig.run(wrong).exits(1).says(&rig.fill("the receipt is of @site@, not of @site@/warehouse")).says("check --to");
    rig.run(&format!("{wrong} --receipt new.json")).exits(1).says("help: check --to");
    rig.run("lumper bundle load shop.tar --to @site@ --receipt new.json").exits(0);
    let create = "lumper bundle create @origin@/warehouse/shop:v1 -o ./receipt.json --receipt receipt.json";
    rig.run(create).exits(1).says("would destroy the receipt");
    for status in [200, 403, 404] {
        rig.site.fail("", Fault::Reply(Reply::status(status).with("content-type", "text/html").saying("<p>Hello")));
        rig.load().exits(1).says("not a registry's");
        rig.run("lumper bundle load shop.tar --to @site@ --receipt web.json").exits(1);
    }
    assert!(rig.receipt() == before && !rig.file("web.json").exists());
}

#[tokio::test]
async fn a_load_tells_of_a_tag_that_goes_back_and_of_those_that_moved_before_a_failure() {
    let rig = Rig::stocked(&[&noise(10)]).await;
    rig.create("shop:v1", "").exits(0);
    rig.site.rule(|request| {
        let is_move = request.method == "PUT" && request.target.ends_with("shop/manifests/v1");
        is_move.then(|| Fault::Reply(Reply::status(500)))
    });
    let failed = rig.load().exits(1).says("the same command moves the other tags");
    assert!(failed.out.contains("team/web:v1") && !failed.out.contains("shop:v1"), "{failed:?}");
    rig.site.heal();
    assert!(!rig.load().exits(0).err.contains("warning"));

    fs::rename(rig.file("shop.tar"), rig.file("old.tar")).unwrap();
    rig.push_pallet("shop:v1", "version: '2'", &pod(&["@origin@/team/web:v1"]));
    rig.create("shop:v1", "").exits(0);
    assert!(!rig.load().exits(0).says("was ").err.contains("warning"));
    rig.run("lumper bundle load old.tar --to @site@")
        .exits(0)
        .says("shop:v1 has moved to a manifest that the site has had");
}
