//! `certSecretRef`, against a registry that demands a client certificate.

use std::{collections::BTreeMap, fs};

use lumper::{
    api::Reason,
    pallet::{self, Limits},
    registry::{Certificates, ErrorKind, Login, Repository, Wanted},
};
use rcgen::{CertificateParams, CertifiedIssuer, KeyPair};
use serde_json::json;

use super::{assert_fails, client, pallet, pull, tagged};
use crate::support::{
    distribution::{Distribution, authority},
    eventually,
    manifests::config_map,
    proxy::{Proxy, Reply},
    shop,
};

type Entries = BTreeMap<&'static str, String>;

fn entries(server: &Distribution, issuer: &CertifiedIssuer<KeyPair>) -> Entries {
    let key = KeyPair::generate().unwrap();
    let certificate = CertificateParams::default().signed_by(&key, issuer).unwrap().pem();
    let authority = fs::read_to_string(server.ca_file()).unwrap();
    [("ca.crt", authority), ("tls.crt", certificate), ("tls.key", key.serialize_pem())].into()
}

fn read(entries: &Entries, encode: impl Fn(&str) -> Vec<u8>) -> Result<Login, lumper::registry::Error> {
    let entries = entries.iter().map(|(key, value)| (key.to_string(), encode(value))).collect();
    Ok(Login::anonymous().with_certificates(Certificates::from_secret("shop/tls", &entries)?))
}

fn login(entries: &Entries) -> Login {
    read(entries, |text| text.into()).unwrap()
}

#[tokio::test]
async fn a_client_certificate_opens_the_registry_and_the_cache_only_to_its_holder() {
    let (issuer, packed, client) = (authority("clients"), pallet(), client());
    let server = Distribution::with_client_certificates(&issuer.pem());
    let (good, repository) = (entries(&server, &issuer), Repository::new(server.host(), "shop").unwrap());
    client.push(&tagged(&repository, "v1"), &packed, &login(&good)).await.unwrap();
    let from_windows = |text: &str| {
        format!("\u{feff}{}", text.replace('\n', "\r\n")).encode_utf16().flat_map(u16::to_le_bytes).collect()
    };
    for login in [login(&good), read(&good, from_windows).unwrap()] {
        assert_eq!(pull(&client, &repository, &login).await.unwrap(), packed.digest());
    }

    let is_cached = |login: Login| client.cached(&repository, &packed.digest(), &login, Wanted::All).is_some();
    assert!(is_cached(Login::scope_only("").with_certificates_scope("shop/tls")));
    assert!(!is_cached(Login::anonymous()) && !is_cached(Login::anonymous().with_certificates_scope("other/tls")));
    // The Secret has the same name, so the connection that it opened before must not serve.
    let stranger = login(&entries(&server, &authority("strangers")));
    assert_fails(pull(&client, &repository, &stranger).await, ErrorKind::Unavailable, &[]);

    let with = |key, value: &str| Entries::from_iter(good.clone().into_iter().chain([(key, value.to_owned())]));
    for (entries, words) in [
        (Entries::from([("caFile", good["ca.crt"].clone())]), "neither ca.crt nor tls.crt"),
        (with("tls.key", ""), "no tls.key"),
        (with("tls.key", "hunter2"), "tls.key holds no"),
        (with("tls.key", &KeyPair::generate().unwrap().serialize_pem()), "is not the key of"),
        (with("ca.crt", &good["tls.key"]), "ca.crt holds no certificate"),
    ] {
        assert_fails(read(&entries, |text| text.into()), ErrorKind::Invalid, &["Secret shop/tls", words]);
    }
}

#[tokio::test]
async fn a_host_that_another_names_is_checked_by_the_authority_and_shown_no_certificate() {
    let (issuer, packed) = (authority("clients"), pallet());
    for (server, is_open) in
        [(Distribution::with_tls(true), true), (Distribution::with_client_certificates(&issuer.pem()), false)]
    {
        let (client, login, host) = (client(), login(&entries(&server, &issuer)), server.host().to_owned());
        let direct = Repository::new(&host, "shop").unwrap();
        client.push(&tagged(&direct, "v1"), &packed, &login).await.unwrap();
        let gateway = Proxy::answering(move |request| {
            Reply::status(307).with("location", format!("https://{host}{}", request.target))
        });
        let pulled = pull(&client, &Repository::new(gateway.host(), "shop").unwrap(), &login).await;
        assert_eq!(pulled.ok(), is_open.then(|| packed.digest()));

        // The server does not know this upload, and says so if it is reached.
        let upload = format!("https://{}/v2/shop/blobs/uploads/unknown", server.host());
        let gateway = Proxy::answering(move |request| match request.method.as_str() {
            "POST" => Reply::status(202).with("location", &upload),
            _ => Reply::status(404),
        });
        let pushed =
            client.push(&tagged(&Repository::new(gateway.host(), "shop").unwrap(), "v1"), &packed, &login).await;
        let error = pushed.unwrap_err().to_string();
        assert_eq!(error.contains("the registry answered"), is_open, "{error}");
        pull(&client, &direct, &login).await.unwrap();
    }
}

#[tokio::test]
async fn the_secret_is_watched() {
    let (shop, issuer) = (shop().await, authority("clients"));
    let server = Distribution::with_client_certificates(&issuer.pem());
    let (good, repo) = (entries(&server, &issuer), format!("{}/private", server.host()));
    let packed = pallet::pack(shop.folder(&[("a.yaml", &config_map("web", "1"))]).path(), &Limits::default()).unwrap();
    client().push(&format!("{repo}/web:latest").parse().unwrap(), &packed, &login(&good)).await.unwrap();
    let store = async |entries: &Entries| {
        let secret = json!({"apiVersion": "v1", "kind": "Secret", "metadata": {"name": "tls"}, "stringData": entries});
        shop.apply(&secret.to_string()).await;
    };

    let spec = json!({"repo": repo, "certSecretRef": {"name": "tls"}, "interval": "1d", "retryInterval": "1d"});
    let web = shop.unpack("web", spec).await;
    assert!(web.fails_with(Reason::InvalidReference).await.contains("spec.certSecretRef"));
    store(&[("ca.crt", issuer.pem())].into()).await;
    eventually("the wrong authority to be named", async || {
        let message = web.fails_with(Reason::RegistryUnavailable).await;
        message.contains("UnknownIssuer").then_some(()).ok_or(message)
    })
    .await;
    store(&good).await;
    web.ready().await;
}
