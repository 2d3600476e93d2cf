//! The clouds' credential helpers, with a script standing in for each. The controller's PATH holds nothing else.

use std::{fs, process::Command};

use lumper::{
    api::Reason,
    pallet::{self, Limits},
};
use serde_json::json;
use tempfile::TempDir;

use super::login::{secret, trusting};
use crate::support::{
    Shop,
    distribution::{Distribution, IDENTITY_TOKEN, PASSWORD, USERNAME},
    eventually,
    manifests::config_map,
    sandbox, stdout_of,
};

/// Written by a shell, and then moved into place: a file that is open for writing cannot be run.
fn install(folder: &TempDir, program: &str, script: &str) {
    let write = r#"printf '#!/bin/sh\n%s\n' "$0" > new && chmod +x new && mv new "$1""#;
    stdout_of(Command::new("/bin/sh").args(["-c", write, script, program]).current_dir(folder));
}

async fn logs_in(server: Distribution, cloud: &str, program: &str, (username, password): (&str, &str)) {
    let (shop, bin) = (Shop::without_controller(sandbox(), &[]).await, TempDir::new().unwrap());
    let (host, runs) = (server.host(), bin.path().join("runs"));
    let start = |flags: &[&str]| {
        let mut command = shop.controller_command();
        command.env("PATH", bin.path()).env("LUMPER_CA_FILE", server.ca_file()).args(flags);
        shop.start_controller_as(command);
    };
    let packed = pallet::pack(shop.folder(&[("a.yaml", &config_map("web", "1"))]).path(), &Limits::default()).unwrap();
    let reference = format!("{host}/private/web:latest").parse().unwrap();
    trusting(&server).push(&reference, &packed, &secret("ci/push", &server.docker_config())).await.unwrap();

    install(&bin, program, &format!("echo >> '{}'; echo hunter2; exit 3", runs.display()));
    start(&[]);
    let web = shop.unpack("web", json!({"repo": format!("{host}/private"), "retryInterval": "1s"})).await;
    web.fails_with(Reason::AccessDenied).await;
    shop.stop_controller();
    assert!(!runs.exists(), "it ran without the flag");

    start(&["--credential-helper", &format!("{host}={cloud}")]);
    let message = web.fails_with(Reason::RegistryUnavailable).await;
    assert!(
        message.contains(&format!("{program} failed (exit status: 3)")) && !message.contains("hunter2"),
        "{message}"
    );
    let answer = json!({"ServerURL": host, "Username": username, "Secret": password});
    install(&bin, program, &format!(r#"read -r host; [ "$1 $host" = 'get {host}' ] && echo '{answer}'"#));
    web.ready().await;

    let config = json!({".dockerconfigjson": r#"{"auths": {}}"#});
    let creds = json!({"apiVersion": "v1", "kind": "Secret", "metadata": {"name": "creds"}, "stringData": config});
    shop.apply(&creds.to_string()).await;
    web.set(json!({"creds": {"name": "creds"}})).await;
    eventually("a pallet with credentials of its own to get no others", async || {
        let message = web.fails_with(Reason::AccessDenied).await;
        message.contains("has no entry").then_some(()).ok_or(message)
    })
    .await;
    assert!(!shop.log().contains(password) && fs::exists(&runs).unwrap());
}

#[tokio::test]
async fn a_password_from_ecrs_helper_logs_in() {
    logs_in(Distribution::with_passwords(), "ecr", "docker-credential-ecr-login", (USERNAME, PASSWORD)).await;
}

#[tokio::test]
async fn a_password_from_gcrs_helper_earns_a_token() {
    logs_in(Distribution::with_tokens(), "gcr", "docker-credential-gcr", (USERNAME, PASSWORD)).await;
}

#[tokio::test]
async fn an_identity_token_from_acrs_helper_is_exchanged() {
    logs_in(Distribution::with_tokens(), "acr", "docker-credential-acr-env", ("<token>", IDENTITY_TOKEN)).await;
}
