//! What the command takes from its surroundings: proxies, the system's authorities, and Docker's credentials.

use std::{
    fs,
    os::unix::fs::PermissionsExt,
    process::{Command, Output},
};

use lumper::pallet::Packed;
use serde_json::{Value, json};
use tempfile::TempDir;

use crate::{
    registry::Rig,
    registry::login::stock,
    support::{
        distribution::{Distribution, PASSWORD, PROXIED_NAME, USERNAME},
        lumper_offline,
        proxy::Proxy,
        stdout_of,
    },
};

/// A machine with no proxy, no CA bundle and this Docker config.
struct Machine(TempDir);

impl Machine {
    fn with(docker_config: &Value) -> Self {
        let home = TempDir::new().unwrap();
        fs::write(home.path().join("config.json"), docker_config.to_string()).unwrap();
        Self(home)
    }

    fn lumper(&self, args: &[&str]) -> Command {
        let (mut lumper, home) = (lumper_offline(), self.0.path());
        lumper.args(args).env_clear().env("DOCKER_CONFIG", home).env("PATH", home);
        lumper.env("SSL_CERT_FILE", home.join("none.pem"));
        lumper
    }

    /// Installs `docker-credential-test`, which knows one host.
    fn install_helper(&self, host: &str) {
        let (path, answer) =
            (self.0.path().join("docker-credential-test"), json!({"Username": USERNAME, "Secret": PASSWORD}));
        // Written by a shell: a file that this process had open for writing could be busy in another test's fork.
        let script = format!("#!/bin/sh\nread -r host\n[ \"$host\" = {host} ] && echo '{answer}'\n");
        stdout_of(Command::new("/bin/sh").args(["-c", r#"printf %s "$0" > "$1""#, &script]).arg(&path));
        fs::set_permissions(path, fs::Permissions::from_mode(0o755)).unwrap();
    }
}

#[track_caller]
fn assert_inspects(command: &mut Command, packed: &Packed) {
    let shown = stdout_of(command);
    assert!(shown.contains(&packed.digest().to_string()), "{shown}");
}

#[track_caller]
fn assert_refuses(command: &mut Command, words: &str) {
    let Output { status, stderr, .. } = command.output().unwrap();
    let message = String::from_utf8_lossy(&stderr);
    assert!(status.code() == Some(1) && message.contains(words), "{status}: {message}");
}

/// Unlike [`crate::registry::pallet`], one that `inspect` can read.
fn readable_pallet() -> Packed {
    Packed::new(&lumper::pallet::Definition { name: "shop".into(), ..Default::default() }, [])
}

#[tokio::test]
async fn a_proxy_carries_plain_http_but_never_loopback() {
    let (rig, packed, machine) = (Rig::start(), readable_pallet(), Machine::with(&json!({})));
    rig.push("v1", &packed).await;
    let inspect = |host: &str| {
        let mut lumper = machine.lumper(&["inspect", &format!("{host}/{}:v1", rig.direct.path())]);
        lumper.env("LUMPER_PLAIN_HTTP", PROXIED_NAME).env("http_proxy", format!("http://ann:pw@{}", rig.proxy.host()));
        lumper
    };
    assert_inspects(&mut inspect(rig.direct.host()), &packed);
    assert_eq!(rig.proxy.take_requests().len(), 0);

    assert_inspects(&mut inspect(PROXIED_NAME), &packed);
    let first = rig.proxy.take_requests().remove(0);
    assert!(first.target.starts_with(&format!("http://{PROXIED_NAME}/v2/")), "{first:?}");
    assert_eq!(first.header("proxy-authorization"), Some("Basic YW5uOnB3"));
}

#[tokio::test]
async fn a_proxy_tunnels_tls() {
    let (server, packed) = (Distribution::with_passwords(), readable_pallet());
    stock(&server, "shop", &packed).await;
    let proxy = Proxy::to(server.host());
    let machine = Machine::with(&json!({"auths": {PROXIED_NAME: {"username": USERNAME, "password": PASSWORD}}}));
    let mut inspect = machine.lumper(&["inspect", &format!("{PROXIED_NAME}/shop:v1")]);
    assert_inspects(inspect.env("HTTPS_PROXY", proxy.host()).arg("--ca-file").arg(server.ca_file()), &packed);
    assert_ne!(proxy.count("CONNECT", format!("{PROXIED_NAME}:443")), 0);
}

#[tokio::test]
async fn the_systems_authorities_count_beside_the_private_one() {
    let (server, other, packed) = (Distribution::with_passwords(), Distribution::with_passwords(), readable_pallet());
    let reference = format!("{}:v1", stock(&server, "shop", &packed).await);
    let machine = Machine::with(&server.docker_config());
    let mut inspect = machine.lumper(&["inspect", &reference]);
    assert_refuses(inspect.env("LUMPER_CA_FILE", other.ca_file()), "UnknownIssuer");
    assert_inspects(inspect.env("SSL_CERT_FILE", server.ca_file()), &packed);
}

#[tokio::test]
async fn dockers_credential_helper_is_asked() {
    let (server, packed) = (Distribution::with_tokens(), readable_pallet());
    let (private, public) = (stock(&server, "shop", &packed).await, stock(&server, "public/shop", &packed).await);
    for config in [json!({"credsStore": "test"}), json!({"credHelpers": {server.host(): "test"}})] {
        let machine = Machine::with(&config);
        let inspect = |repository| {
            let mut lumper = machine.lumper(&["inspect", &format!("{repository}:v1")]);
            lumper.env("LUMPER_CA_FILE", server.ca_file());
            lumper
        };
        assert_refuses(&mut inspect(&private), "cannot be run");
        assert_inspects(&mut inspect(&public), &packed);
        machine.install_helper("another.test");
        assert_refuses(&mut inspect(&private), "docker login");
        machine.install_helper(server.host());
        assert_inspects(&mut inspect(&private), &packed);
    }
}

#[test]
fn a_push_needs_no_ca_bundle() {
    let (rig, machine, folder) = (Rig::start(), Machine::with(&json!({})), TempDir::with_prefix("shop").unwrap());
    fs::write(folder.path().join("a.yaml"), "{apiVersion: v1, kind: ConfigMap, metadata: {name: a}}").unwrap();
    stdout_of(machine.lumper(&["push"]).arg(folder.path()).arg(format!("{}:v1", rig.direct)));
}
