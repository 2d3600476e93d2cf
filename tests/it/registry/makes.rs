//! Registries that cannot run here, imitated in front of a real one, and the portals that answer in their place.

use lumper::{
    api::{ConditionType, Digest},
    pallet::{Artifact, Definition, Limits, Packed},
    registry::{ErrorKind, Keys, Login},
};
use serde_json::{Value, json};

use super::{Rig, assert_fails, client, login::login, pallet, pull, tagged};
use crate::support::{
    Shop,
    cosign::{Format, Signer},
    eventually, lumper_offline,
    manifests::config_map,
    proxy::{Fault, Proxy, Reply, Seen},
    running::Ran,
    sandbox, shop,
};

fn refusal(status: u16, error: Value) -> Option<Fault> {
    Some(Fault::Reply(Reply::status(status).saying(json!({"errors": [error]}))))
}

fn challenge(value: &str) -> Option<Fault> {
    Some(Fault::Reply(Reply::status(401).with("www-authenticate", value)))
}

fn bearer(proxy: &Proxy) -> String {
    format!(r#"Bearer realm="http://{}/token""#, proxy.host())
}

fn token(value: impl ToString) -> Option<Fault> {
    Some(Fault::Reply(Reply::json(&json!({"token": value.to_string(), "expires_in": 1800}))))
}

fn manifest_in(request: &Seen) -> Option<Value> {
    serde_json::from_slice(&request.body).ok().filter(|_| request.target.contains("/manifests/"))
}

#[tokio::test]
async fn the_highest_tag_is_found_past_a_full_page_with_no_link() {
    for (count, heeds_last) in [(1006, true), (1006, false), (1000, true), (1000, false), (2000, true)] {
        let (rig, tags) = (Rig::start(), Vec::from_iter((0..count).map(|minor| format!("1.{}.0", 1000 + minor))));
        let highest = (rig.push(&tags[count - 1], &pallet()).await, tags[count - 1].clone());
        rig.proxy.rule(move |request| {
            let last = request.field("last").filter(|_| heeds_last).unwrap_or_default();
            let size = request.field("n").map_or(count, |n| n.parse().unwrap());
            let page: Vec<_> = tags.iter().filter(|tag| **tag > last).take(size).collect();
            request.target.contains("/tags/list").then(|| Fault::Reply(Reply::json(&json!({"tags": page}))))
        });
        assert_eq!(rig.choose("1.x").await.unwrap(), highest);
    }
}

#[tokio::test]
async fn whatever_a_portal_answers_is_an_outage() {
    let keys = Keys::from_pem([("cosign.pub", Signer::generate().public_key())]).unwrap();
    let page = |status| Reply::status(status).with("content-type", "text/html").saying("<p>Please log in</p>");
    let json = |status| Reply::status(status).saying(json!({"captive": true}));
    let huge = Reply::status(403).saying("<p>".repeat(100_000));
    for reply in [page(200), page(401), page(403), page(404), page(511), json(200), json(403), json(404), huge] {
        let ((rig, packed), client) = (Rig::stocked().await, client());
        let digest = packed.digest();
        rig.proxy.fail("", Fault::Reply(reply));
        assert_fails(rig.resolve(&client, "v1").await, ErrorKind::Unavailable, &[]);
        assert_fails(rig.choose("1.x").await, ErrorKind::Unavailable, &[]);
        assert_fails(rig.fetch(&client, digest).await, ErrorKind::Unavailable, &[]);
        let verified = client.verify(&rig.repository, &digest, &Login::anonymous(), &keys).await;
        assert_fails(verified, ErrorKind::Unavailable, &[]);
        // The portal comes up between the manifest and its blobs.
        rig.proxy.fail_times(1, digest, Fault::Strip("none"));
        assert_fails(rig.fetch(&client, digest).await, ErrorKind::Unavailable, &[]);
    }
}

#[tokio::test]
async fn a_portal_before_the_token_server_is_an_outage() {
    let (rig, _) = Rig::stocked().await;
    rig.proxy.fail("", challenge(&bearer(&rig.proxy)).unwrap());
    rig.proxy.fail("/token", Fault::Reply(Reply::status(403).with("content-type", "text/html")));
    assert_fails(rig.resolve(&client(), "v1").await, ErrorKind::Unavailable, &["token server"]);
}

#[tokio::test]
async fn the_status_names_a_mirror_that_answers_and_a_portal_leaves_a_pallet_ready() {
    let (origin, mirror) = (Proxy::to(sandbox().registry()), Proxy::to(sandbox().registry()));
    let shop = Shop::open(sandbox(), &["--mirror", &format!("{}={}", origin.host(), mirror.host())]).await;
    let spec = json!({"repo": format!("{}/{}", origin.host(), shop.name), "interval": "1s", "retryInterval": "1s"});
    let web = shop.ship("web", &config_map("web", "1"), spec).await;
    let source_says = async |words: &str| {
        eventually(words, async || {
            let condition = web.condition(ConditionType::SourceAvailable).await;
            condition.as_ref().filter(|it| it.message.contains(words)).map(drop).ok_or(format!("{condition:?}"))
        })
        .await;
    };
    source_says(&format!("the mirror {} has answered for {}", mirror.host(), origin.host())).await;
    mirror.go_down();
    source_says("the registry has answered").await;
    origin.fail("", Fault::Reply(Reply::status(404).with("content-type", "text/html").saying("<p>Welcome</p>")));
    source_says("is not a registry's").await;
    web.ready().await;
}

#[tokio::test]
async fn a_pallet_with_no_layers_has_the_empty_descriptor_and_one_stored_without_it_still_opens() {
    let (rig, packed) = (Rig::start(), Packed::new(&Definition { name: "all".into(), ..Definition::default() }, []));
    rig.proxy.rule(|request| {
        manifest_in(request).filter(|manifest| manifest["layers"] == json!([]))?;
        refusal(400, json!({"code": "MANIFEST_INVALID"}))
    });
    client().push(&tagged(&rig.repository, "v1"), &packed, &Login::anonymous()).await.unwrap();
    let mut manifest: Value = serde_json::from_slice(&packed.manifest).unwrap();
    let empty = json!({"mediaType": "application/vnd.oci.empty.v1+json", "digest": Digest::of(b"{}"), "size": 2});
    assert_eq!(std::mem::replace(&mut manifest["layers"], json!([])), json!([empty]));
    for digest in [packed.digest(), rig.put_manifest("old", &manifest).await] {
        let client = client();
        let artifact = rig.fetch(&client, digest).await.unwrap();
        assert_eq!(artifact.layers().count(), 0);
        assert_eq!(artifact.definition(client.cache()).unwrap().unwrap().name, "all");
    }
}

#[tokio::test]
async fn a_registry_that_takes_only_known_media_types_says_so_and_takes_a_compatible_pallet() {
    let (shop, rig) = (shop().await, Rig::start());
    rig.proxy.rule(|request| {
        let manifest = manifest_in(request)?;
        let blobs = manifest["layers"].as_array()?.iter().chain([&manifest["config"]]).map(|blob| &blob["mediaType"]);
        let mut types = blobs.chain([&manifest["artifactType"]]).filter_map(Value::as_str);
        let detail = format!("unknown media type: {}", types.find(|it| !it.starts_with("application/vnd.oci.image."))?);
        refusal(400, json!({"code": "MANIFEST_INVALID", "message": "manifest invalid", "detail": detail}))
    });
    let definition = "name: web\nparameters: {greeting: {default: hello}}";
    let folder = shop.folder(&[("pallet.yaml", definition), ("runtime/a.yaml", &config_map("web", "${greeting}"))]);
    let repo = rig.repository.to_string();
    let push = |flags: &[&str]| {
        Ran::of(lumper_offline().arg("push").arg(folder.path()).arg(format!("{repo}/web:latest")).args(flags))
    };
    push(&[]).exits(1).says("unknown media type: application/vnd.warehouse").says("--media-types compatible");
    let digest = push(&["--media-types", "compatible"]).exits(0).out;
    assert_eq!(push(&["--media-types", "compatible"]).exits(0).out, digest);

    shop.unpack("web", json!({"repo": repo})).await.ready().await;
    assert!(shop.get("ConfigMap/web").await["data"].to_string().contains("hello"));
}

#[test]
fn a_compatible_pallet_keeps_its_layers_and_is_no_plain_artifact_to_a_reader_that_lacks_the_form() {
    let (original, mut packed) = (pallet(), Packed::new(&Definition { name: "all".into(), ..<_>::default() }, []));
    let layers =
        |packed: &Packed| Vec::from_iter(packed.artifact().unwrap().layers().map(|it| (it.0.to_string(), it.1.digest)));
    let mut compatible = original.clone();
    compatible.use_image_types().unwrap();
    assert_eq!(layers(&compatible), layers(&original));

    packed.use_image_types().unwrap();
    let mut manifest: Value = serde_json::from_slice(&packed.manifest).unwrap();
    manifest["annotations"] = json!({});
    let plain = Artifact::parse(manifest.to_string().as_bytes(), &Limits::default()).unwrap();
    let options = lumper::render::Options::new(&<_>::default(), "").unwrap();
    let problem = lumper::render::read(&plain, &packed, &options, &Limits::default()).err().unwrap();
    assert!(problem.to_string().contains("pallet.yaml"), "{problem}");
}

#[tokio::test]
async fn a_token_that_is_refused_with_a_basic_challenge_is_replaced_at_once() {
    let ((rig, packed), client) = (Rig::stocked().await, client());
    let (realm, mut issued) = (bearer(&rig.proxy), 0);
    rig.proxy.rule(move |request| match request.header("authorization") {
        _ if request.target.starts_with("/token") => {
            issued += 1;
            token(issued)
        }
        None => challenge(&realm),
        Some(_) => None,
    });
    rig.resolve(&client, "v1").await.unwrap();
    rig.proxy
        .rule(|it| challenge(r#"Basic realm="harbor""#).filter(|_| it.header("authorization") == Some("Bearer 1")));
    assert_eq!(rig.resolve(&client, "v1").await.unwrap(), packed.digest());
}

#[tokio::test]
async fn a_policy_is_reported_in_its_own_words() {
    let (rig, packed) = Rig::stocked().await;
    let words = "The image is not signed by cosign.";
    rig.proxy.fail("", refusal(412, json!({"code": "PROJECTPOLICYVIOLATION", "message": words})).unwrap());
    assert_fails(rig.resolve(&client(), "v1").await, ErrorKind::Denied, &[words, "policy"]);
    assert_fails(rig.fetch(&client(), packed.digest()).await, ErrorKind::Denied, &[words, "policy"]);
}

#[tokio::test]
async fn a_host_that_a_redirect_leads_to_is_logged_in_to_with_its_own_credentials() {
    let (rig, packed) = Rig::stocked().await;
    let other = Proxy::to(rig.direct.host());
    let realm = bearer(&other);
    other.rule(move |request| match request.header("authorization") {
        // `b:2`, or a stranger.
        Some("Basic Yjoy") | None if request.target.starts_with("/token") => token("good"),
        Some("Bearer good") => None,
        _ => challenge(&realm),
    });
    rig.proxy.fail("", Fault::Redirect(other.host().to_owned()));
    let auths = json!({rig.proxy.host(): {"auth": "YTox"}, other.host(): {"auth": "Yjoy"}});
    for (login, sent) in [
        (login(rig.proxy.host(), json!({"auth": "YTox"})), None),
        (super::login::secret("shop/pull", &json!({"auths": auths})), Some("Basic Yjoy")),
    ] {
        assert_eq!(pull(&client(), &rig.repository, &login).await.unwrap(), packed.digest());
        let requests = other.take_requests();
        let asked = requests.iter().filter(|it| it.target.starts_with("/token")).map(|it| it.header("authorization"));
        assert_eq!(Vec::from_iter(asked), [sent]);
    }
    assert!(rig.proxy.take_requests().iter().all(|request| request.header("authorization").is_none()));
}

#[tokio::test]
async fn a_write_is_not_repeated_with_the_login_of_a_host_that_a_redirect_leads_to() {
    for method in ["POST", "PUT"] {
        let (rig, other) = (Rig::start(), Proxy::answering(|_| Reply::status(401).with("www-authenticate", "Basic")));
        let host = other.host().to_owned();
        rig.proxy.rule(move |request| (request.method == method).then(|| Fault::Redirect(host.clone())));
        let login = login(other.host(), json!({"auth": "Yjoy"}));
        assert_fails(client().push(&tagged(&rig.repository, "v1"), &pallet(), &login).await, ErrorKind::Denied, &[]);
        let sent = other.take_requests();
        assert_eq!(Vec::from_iter(sent.iter().map(|it| it.header("authorization"))), [None]);
    }
}

#[tokio::test]
async fn a_token_server_with_no_post_is_asked_with_a_get() {
    let (rig, packed) = Rig::stocked().await;
    let realm = bearer(&rig.proxy);
    rig.proxy.rule(move |request| match (request.method.as_str(), request.header("authorization")) {
        ("POST", _) => Some(Fault::Reply(Reply::status(404))),
        // `a:1`.
        (_, Some("Basic YTox")) => token("good"),
        (_, Some("Bearer good")) => None,
        _ => challenge(&realm),
    });
    for entry in [json!({"identitytoken": "1", "auth": "YTo="}), json!({"identitytoken": "t", "auth": "YTox"})] {
        assert_eq!(pull(&client(), &rig.repository, &login(rig.proxy.host(), entry)).await.unwrap(), packed.digest());
    }
}

#[tokio::test]
async fn a_refused_referrers_tag_hides_no_signature_beside_it() {
    let ((rig, packed), signer, login) = (Rig::stocked().await, Signer::generate(), Login::anonymous());
    let (digest, keys) = (packed.digest(), Keys::from_pem([("cosign.pub", signer.public_key())]).unwrap());
    rig.proxy.rule(move |it| refusal(403, json!({"code": "DENIED"})).filter(|_| it.target.ends_with(&digest.hex())));
    let verify = async || client().verify(&rig.repository, &digest, &login, &keys).await;
    assert_fails(verify().await, ErrorKind::Unverified, &["no signature"]);
    signer.sign(format_args!("{}@{digest}", rig.direct), Format::Legacy);
    verify().await.unwrap();
    rig.proxy.fail("", refusal(403, json!({"code": "DENIED"})).unwrap());
    assert_fails(verify().await, ErrorKind::Denied, &[]);
}

#[tokio::test]
async fn a_registry_that_never_asks_for_a_login_gets_it_when_it_refuses_a_push() {
    for status in [401, 403] {
        let rig = Rig::start();
        rig.proxy.rule(move |request| {
            let is_write = !["GET", "HEAD"].contains(&request.method.as_str());
            let is_known = request.header("authorization") == Some("Basic YTox");
            refusal(status, json!({"code": "DENIED"})).filter(|_| is_write && !is_known)
        });
        let (reference, packed) = (tagged(&rig.repository, "v1"), pallet());
        let push =
            async |auth| client().push(&reference, &packed, &login(rig.proxy.host(), json!({"auth": auth}))).await;
        assert_fails(push("Yjoy").await, ErrorKind::Denied, &["were refused"]);
        push("YTox").await.unwrap();
    }
}
