//! What a bundle brings.

use std::{fs, process::Command};

use lumper::registry::{Keys, Login};

use super::{Rig, image, noise, pod};
use crate::{
    registry::client,
    support::{
        cosign::{Format, Signer},
        distribution::Distribution,
        proxy::{Fault, Reply},
        running::Ran,
    },
};

#[tokio::test]
async fn a_release_arrives_whole_under_the_same_paths_and_digests_and_its_own_tag_moves_last() {
    let (rig, elsewhere) = (Rig::start(), Distribution::open());
    let [amd, arm] = ["amd64", "arm64"].map(|it| image(it, &[&noise(3000)]));
    let web = rig.push_index("@origin@/team/web:v1", &[("amd64", &amd), ("arm64", &arm)]).await;
    // Larger than one piece of an upload.
    let db = format!("{}/library/db", elsewhere.host());
    let db_digest = rig.push_image(&format!("{db}:16"), &image("amd64", &[&noise(9 << 20)])).await;
    let agent = rig.push_image("@origin@/team/agent:v7", &image("amd64", &[&noise(10)])).await;
    let base = rig.push_pallet("store:v1", "", &pod(&[&format!("{db}:16@{db_digest}")]));
    let definition = "dependsOn: [{name: store, tag: v1}]\nimages: ['@origin@/team/agent:v7']";
    let shop = rig.push_pallet("shop:v1", definition, &pod(&["@origin@/team/web:v1"]));

    rig.create("shop:v1", "").exits(0).says("Fetching: 9.").says("library/db").says("wrote shop.tar");
    rig.origin.go_down();
    drop(elsewhere);
    rig.load().exits(0).says("Checking: 9.").says("Copying: 9.");

    assert_eq!(rig.moved_tags(), ["team/agent:v7", "team/web:v1", "warehouse/shop:v1"]);
    for (path, digest) in [
        ("team/web:v1".into(), web),
        ("team/agent:v7".into(), agent),
        (format!("library/db@{db_digest}"), db_digest),
        (format!("warehouse/store@{base}"), base),
        ("warehouse/shop:v1".into(), shop),
    ] {
        assert_eq!(rig.pulled_at_site(&path), digest, "{path}");
    }
    rig.run("lumper render @origin@/warehouse/shop:v1 --mirror @origin@=@site@").exits(0).says("team/web:v1");

    rig.load().exits(0).says("unchanged").says("copied 0 B");
    assert_eq!(rig.moved_tags(), [""; 0]);
}

#[tokio::test]
async fn oras_and_crane_read_a_full_bundle() {
    let rig = Rig::stocked(&[&noise(3000)]).await;
    rig.create("shop:v1", "").exits(0);
    let web = rig.digest_of("@origin@/team/web:v1").unwrap();
    rig.run(&format!("oras cp --from-oci-layout shop.tar@{web} --to-plain-http @site@/by-oras:v1")).exits(0);
    assert_eq!(rig.pulled_at_site("by-oras:v1"), web);

    tar::Archive::new(fs::File::open(rig.file("shop.tar")).unwrap()).unpack(rig.file("layout")).unwrap();
    rig.run("crane push --index layout @site@/by-crane:all").exits(0);
    let shop = rig.digest_of("@origin@/warehouse/shop:v1").unwrap();
    rig.run(&format!("lumper render @site@/by-crane@{shop}")).exits(0).says("team/web:v1");
}

#[tokio::test]
async fn signatures_arrive_in_both_forms_also_from_the_referrers_api() {
    let (rig, signer) = (Rig::start(), Signer::generate());
    let keys = Keys::from_pem([("cosign.pub", signer.public_key())]).unwrap();
    let web = rig.push_image("@origin@/team/web:v1", &image("amd64", &[&noise(10)])).await;
    let store = rig.push_pallet("store:v1", "", &pod(&["@origin@/team/web:v1"]));
    let shop = rig.push_pallet("shop:v1", "dependsOn: [{name: store, tag: v1}]", &pod(&["@origin@/team/web:v1"]));
    let signed = [
        ("team/web", web, Format::Bundle),
        ("warehouse/store", store, Format::Legacy),
        ("warehouse/shop", shop, Format::Bundle),
    ];
    for (path, digest, format) in signed {
        signer.sign(rig.fill(&format!("@origin@/{path}@{digest}")), format);
    }
    // Distribution has no referrers API, so the proxy serves cosign's index there, and hides its tag.
    let index = format!("/v2/warehouse/shop/manifests/sha256-{}", shop.hex());
    rig.origin.fail(&index, Fault::Reply(Reply::status(404)));
    rig.origin.fail(format!("/referrers/{shop}"), Fault::Reply(Reply::status(503)));
    rig.create("shop:v1", "").exits(1).says("referrers");
    rig.origin.fail(format!("/referrers/{shop}"), Fault::Rewrite(index));

    rig.create("shop:v1", "").exits(0).says("with signatures");
    rig.load().exits(0);
    assert_eq!(rig.moved_tags()[3..], ["team/web:v1", "warehouse/shop:v1"]);
    for (path, digest, _) in signed {
        let repository = rig.fill(&format!("@site@/{path}")).parse().unwrap();
        client().verify(&repository, &digest, &Login::anonymous(), &keys).await.unwrap();
    }
}

#[tokio::test]
async fn other_platforms_are_left_out_unless_the_digest_of_the_index_is_needed() {
    let rig = Rig::start();
    let layers = [(); 3].map(|()| noise(3000));
    let [amd, arm, ppc] = [0, 1, 2].map(|n| image(["amd64", "arm64", "ppc64le"][n], &[&layers[n]]));
    let index = rig.push_index("@origin@/team/web:v1", &[("amd64", &amd), ("arm64", &arm), ("ppc64le", &ppc)]).await;
    let carried = || layers.each_ref().map(|layer| rig.carries(layer));
    rig.push_pallet("shop:v1", "", &pod(&["@origin@/team/web:v1"]));
    rig.create("shop:v1", "--platform linux/riscv64").exits(1).says("only for linux/amd64, linux/arm64, linux/ppc64le");

    rig.create("shop:v1", "--platform linux/arm64").exits(0);
    rig.load().exits(0);
    assert_eq!((carried(), rig.pulled_at_site("team/web:v1")), ([false, true, false], arm.digest()));

    rig.create("shop:v1", "--platform linux/arm64,linux/amd64").exits(0);
    rig.load().exits(0);
    rig.pulled_at_site("team/web:v1");
    assert_eq!(carried(), [true, true, false]);
    assert_eq!(rig.digest_of("--platform linux/amd64 @site@/team/web:v1"), Some(amd.digest()));

    rig.push_pallet("shop:v2", "", &pod(&[&format!("@origin@/team/web@{index}")]));
    rig.create("shop:v2", "--platform linux/arm64").exits(0).says("named by its index's digest");
    assert_eq!(carried(), [true; 3]);

    Signer::generate().sign(rig.fill(&format!("@origin@/team/web@{index}")), Format::Legacy);
    rig.create("shop:v1", "--platform linux/arm64").exits(0).says("its index is signed");
    rig.load().exits(0);
    assert_eq!(rig.pulled_at_site("team/web:v1"), index);
}

#[tokio::test]
async fn an_image_takes_the_sites_values_and_one_that_has_none_stops_the_bundle() {
    let rig = Rig::start();
    for name in ["web:v1", "web:v2", "till:v1", "other:v1"] {
        rig.push_image(&format!("@origin@/team/{name}"), &image("amd64", &[&noise(10)])).await;
    }
    let definition = "parameters: {tag: {default: v1}, registry: {}, store_id: {}}";
    let manifests =
        pod(&["@origin@/team/web:${tag}", "${registry}/team/till:v1"]).replace("\"web\"", "\"web-${store_id}\"");
    rig.push_pallet("shop:v1", definition, &manifests);

    rig.create("shop:v1", "").exits(1).says("`${registry}/team/till:v1` has a parameter with no value").says("--set");
    assert!(!rig.file("shop.tar").exists() && !rig.file("shop.tar.partial").exists());
    rig.create("shop:v1", "--set registry=@origin@").exits(0).says("team/web:v1").says("team/till:v1");
    let flags =
        "--set registry=@origin@ --set tag=v2 --skip-image @origin@/team/till --add-image @origin@/team/other:v1";
    rig.create("shop:v1", flags).exits(0);
    rig.load().exits(0);
    assert_eq!(rig.moved_tags(), ["team/other:v1", "team/web:v2", "warehouse/shop:v1"]);

    rig.create("shop:v1", "--set registry=@origin@ --set tag=v3")
        .exits(1)
        .says("team/web:v3")
        .says("shop names this image");
}

#[tokio::test]
async fn a_plain_artifact_takes_values_and_overrides_too() {
    let rig = Rig::stocked(&[&noise(10)]).await;
    fs::create_dir(rig.file("flux")).unwrap();
    fs::write(rig.file("flux/pod.yaml"), rig.fill(&pod(&["@origin@/team/web:${tag}"])).replace("c0", "${other}"))
        .unwrap();
    rig.run("oras push --plain-http @origin@/warehouse/flux:v1 flux").exits(0);
    rig.create("flux:v1", "--set tag=v1").exits(0).says("team/web:v1");

    rig.push_pallet("shop:v2", "", &pod(&["@origin@/absent:v1"]));
    rig.create("shop:v2", "--image @origin@/absent=@origin@/team/web").exits(0).says("team/web:v1");
}

#[tokio::test]
async fn an_image_in_an_argument_is_suggested_until_it_is_listed() {
    let rig = Rig::stocked(&[&noise(10)]).await;
    rig.push_image("@origin@/team/agent:v7", &image("amd64", &[&noise(10)])).await;
    let manifests =
        pod(&["@origin@/team/web:v1"]).replace("\"image\"", "\"args\":[\"--agent=@origin@/team/agent:v7\"],\"image\"");
    rig.push_pallet("shop:v2", "", &manifests);
    rig.run("lumper lint --strict shop")
        .exits(0)
        .says("note: shop/runtime/all.yaml:1")
        .says("team/agent:v7")
        .says("`images`");
    assert!(!rig.create("shop:v2", "").exits(0).says("team/agent:v7").says("--add-image").out.contains("agent"));

    rig.push_pallet("shop:v3", "images: ['@origin@/team/agent:v7']", &manifests);
    assert!(!rig.run("lumper lint shop").exits(0).err.contains("agent"));
    let created = rig.create("shop:v3", "").exits(0);
    assert!(created.out.contains("team/agent:v7") && !created.err.contains("warning"), "{created:?}");
    assert_eq!(rig.run("lumper inspect shop -o json").exits(0).out.matches("\"images\"").count(), 1);
}

#[tokio::test]
async fn a_site_with_tls_and_tokens_takes_a_bundle_below_a_path() {
    let (layer, site) = (noise(3000), Distribution::with_tokens());
    let rig = Rig::stocked(&[&layer]).await;
    rig.push_image("@origin@/team/till:v1", &image("amd64", &[&layer])).await;
    rig.create("shop:v1", "--add-image @origin@/team/till:v1").exits(0);
    let (to, trust) = (format!("{}/copy", site.host()), format!("--ca-file {}", site.ca_file().display()));
    let load = format!("lumper bundle load shop.tar --to {to} {trust}");
    rig.run(&load).exits(1).says("docker login");

    fs::write(rig.file("config.json"), site.docker_config().to_string()).unwrap();
    rig.run(&load).exits(0);
    rig.run(&format!("lumper render {to}/warehouse/shop:v1 {trust}")).exits(0);
    assert_eq!(rig.receipt()["blobs"].as_object().unwrap().len(), 3);
}

#[tokio::test]
async fn an_image_passes_through_less_memory_than_its_size() {
    let (rig, origin, site) = (Rig::start(), Distribution::on_disk(), Distribution::on_disk());
    let name = |registry: &Distribution| format!("{}/large:v1", registry.host());
    let digest = rig.push_image(&name(&origin), &image("amd64", &[&noise(1 << 20).repeat(64)])).await;
    rig.push_pallet("shop:v1", "", &pod(&[&name(&origin)]));
    for line in ["create @origin@/warehouse/shop:v1 -o shop.tar".into(), format!("load shop.tar --to {}", site.host())]
    {
        // The limit is on all that a process may write to: its heap, and the stacks of its threads.
        let script = rig.fill(&format!("ulimit -d {} && exec \"$0\" bundle {line}", 48 << 10));
        let mut shell = Command::new("sh");
        Ran::of(shell.args(["-c", &script, env!("CARGO_BIN_EXE_lumper")]).current_dir(rig.file(""))).exits(0);
    }
    assert_eq!(rig.digest_of(&name(&site)), Some(digest));
}
