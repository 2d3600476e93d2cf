//! An error's text changes when its cause does, and only then.

use std::{collections::BTreeSet, time::Duration};

use futures::future::join_all;
use lumper::registry::{ErrorKind, Login, Options, Registry};
use serde_json::json;

use super::{LAYER, Rig, assert_fails, client, client_with, pull, runtime_layer};
use crate::support::{
    eventually,
    proxy::{Fault, Reply},
};

/// Pulls more often at once than a host admits, twice over.
async fn assert_one_message(rig: &Rig, client: &Registry, words: &str) {
    let (mut messages, login) = (BTreeSet::new(), Login::anonymous());
    for _ in 0..2 {
        let outcomes = join_all((0..10).map(|_| pull(client, &rig.repository, &login))).await;
        messages.extend(outcomes.into_iter().map(|it| assert_fails(it, ErrorKind::Unavailable, &[words]).to_string()));
    }
    assert_eq!(messages.len(), 1, "{messages:#?}");
}

/// Makes the rig's proxy ask for a token from its own `/token`, which it hands out numbered.
fn demand_token(rig: &Rig) {
    let (realm, mut issued) = (format!(r#"Bearer realm="http://{}/token""#, rig.proxy.host()), 0);
    rig.proxy.rule(move |request| {
        if request.target.starts_with("/token") {
            issued += 1;
            return Some(Fault::Reply(Reply::json(&json!({"token": issued.to_string(), "expires_in": 3600}))));
        }
        let challenge = || Fault::Reply(Reply::status(401).with("www-authenticate", &realm));
        request.header("authorization").is_none().then(challenge)
    });
}

#[tokio::test]
async fn a_request_that_is_held_back_fails_in_the_words_of_the_one_that_was_sent() {
    for (part, fault, words) in [
        ("/blobs/", Fault::Busy(600), "Retry-After"),
        ("/token", Fault::Busy(600), "(token server)"),
        ("/token", Fault::Hang, "(token server)"),
    ] {
        let (rig, _) = Rig::stocked().await;
        demand_token(&rig);
        rig.proxy.fail(part, fault);
        let client = client_with(&Options { registry_timeout: Some(Duration::from_secs(3)), ..Options::default() });
        assert_one_message(&rig, &client, words).await;
    }
}

#[tokio::test]
async fn an_outage_is_told_without_the_details_of_one_request() {
    let (rig, _) = Rig::stocked().await;
    rig.proxy.rule(|request| {
        let body = json!({"errors": [{"code": "UNKNOWN", "message": format!("request {}", fastrand::u64(..))}]});
        request.target.contains("/blobs/").then(|| Fault::Reply(Reply::status(500).saying(body)))
    });
    assert_one_message(&rig, &client(), "500").await;
}

#[tokio::test]
async fn a_download_that_breaks_is_told_the_same_however_far_it_got() {
    let ((rig, packed), client) = (Rig::stocked().await, client());
    rig.proxy.fail(runtime_layer(&packed), Fault::Drop);
    let before = assert_fails(rig.fetch(&client, packed.digest()).await, ErrorKind::Unavailable, &["broke"]);
    rig.proxy.fail_times(1, runtime_layer(&packed), Fault::Cut(LAYER / 2));
    assert_eq!(rig.fetch(&client, packed.digest()).await.unwrap_err().to_string(), before.to_string());
}

#[tokio::test]
async fn a_mirror_is_quoted_with_its_present_answer() {
    let (origin, (mirror, packed)) = (Rig::start(), Rig::stocked().await);
    let rule = format!("{}={}", origin.repository, mirror.repository).parse().unwrap();
    let client = client_with(&Options { mirror: vec![rule], ..Options::default() });
    origin.proxy.go_down();
    for (status, words) in [(404, "404 Not Found"), (502, "502 Bad Gateway")] {
        mirror.proxy.fail("", Fault::Reply(Reply::status(status)));
        assert_fails(origin.resolve(&client, "v1").await, ErrorKind::Unavailable, &[words]);
    }
    mirror.proxy.heal();
    assert_eq!(origin.resolve(&client, "v1").await.unwrap(), packed.digest());
}

#[tokio::test]
async fn a_token_that_lacked_the_right_does_not_outlive_the_correction() {
    let ((rig, _), client) = (Rig::stocked().await, client());
    demand_token(&rig);
    rig.proxy.rule(|it| (it.header("authorization") == Some("Bearer 1")).then(|| Fault::Reply(Reply::status(404))));
    assert_fails(rig.resolve(&client, "v1").await, ErrorKind::NotFound, &[]);
    eventually("a new token", async || rig.resolve(&client, "v1").await.map_err(|error| error.to_string())).await;
}
