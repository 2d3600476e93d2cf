use std::{fs, process::Stdio};

use lumper::manifest::read_values;
use serde_json::Value;

use super::{command, folder, in_repository, refusal, rendered, run};
use crate::support::{sandbox, unique};

#[test]
fn a_new_pallet_lints_clean_and_the_api_server_accepts_it() {
    let (work, name) = (tempfile::tempdir().unwrap(), unique("till"));
    run("lumper", &work, &format!("init {name}"));
    assert_eq!(run("lumper", &work, &format!("lint --strict {name}")), format!("{name}: no errors, no warnings"));
    let file = work.path().join("objects.yaml");
    fs::write(&file, run("lumper", &work, &format!("render {name} -n default --set greeting=on"))).unwrap();
    let accepted =
        sandbox().kubectl(&["apply", "--server-side", "--dry-run=server", "-o", "name", "-f", file.to_str().unwrap()]);
    assert_eq!(accepted, format!("deployment.apps/{name}\nservice/{name}\n"));
}

#[test]
fn init_overwrites_nothing() {
    let dir = folder([("My Till/runtime/app.yaml", "mine")]);
    let till = dir.path().join("My Till");
    run("lumper", &till, "init");
    assert!(refusal(&till, "init --name other").contains("a pallet already"));
    assert!(fs::read_to_string(till.join("pallet.yaml")).unwrap().starts_with("name: my-till\n"));
    assert_eq!(fs::read_to_string(till.join("runtime/app.yaml")).unwrap(), "mine");
}

#[test]
fn every_example_lints_clean_and_renders_with_the_values_of_its_unpacked_pallet() {
    crate::support::tool("helm");
    let shop = in_repository("examples/shop");
    let found: Vec<Value> = serde_json::from_str(&run("lumper", in_repository("examples"), "lint -o json")).unwrap();
    // The examples run with no set-up, for which their passwords need defaults.
    assert!(found.iter().all(|it| it["message"].as_str().unwrap().contains("has a default")), "{found:?}");
    for name in ["postgres", "inventory", "checkout"] {
        let read = |path: String| read_values(&path, &fs::read(shop.join(&path)).unwrap()).unwrap().remove(0);
        let spec = &read(format!("../unpacked/{name}.yaml"))["spec"];
        assert_eq!(spec["tag"], read(format!("{name}/pallet.yaml"))["version"]);
        let values = spec["parameters"].as_object().into_iter().flatten();
        let flags: String = values.map(|(key, value)| format!(" --set {key}={}", value.as_str().unwrap())).collect();
        assert!(!rendered(&shop, &format!("{name}{flags}")).is_empty());
    }
}

#[test]
fn a_layer_s_kustomization_is_built_with_no_other_program() {
    let mut render = command("lumper", in_repository("fixtures/kustomized"), "render .");
    let output = render.env("PATH", "/nonexistent").output().unwrap();
    assert_eq!(String::from_utf8_lossy(&output.stderr), "");
    let object = &read_values("output", &output.stdout).unwrap()[0];
    assert_eq!([&object["metadata"]["name"], &object["data"]["store"]], ["north-till", "0042"]);
}

#[test]
fn render_shows_a_secret_and_lint_never_does() {
    let manifest = "apiVersion: v1\nkind: Secret\nmetadata: {name: a}\ndata:\n  key: ${key}\n";
    let dir = folder([
        ("pallet.yaml", "name: a\nparameters: {key: {secret: true}}"),
        ("runtime/a.yaml", manifest),
        ("key", "c3dvcmRmaXNo"),
    ]);
    assert_eq!(rendered(&dir, ". --set-file key=key")[0]["data"]["key"], "c3dvcmRmaXNo");
    for args in ["lint --set key=swordfish", "render . --set key=swordfish", "render . --set swordfish"] {
        assert!(!refusal(&dir, args).contains("swordfish"), "{args}");
    }
}

#[test]
fn a_mistyped_folder_is_not_looked_for_in_a_registry() {
    assert!(refusal(in_repository(""), "render examples/shpo").starts_with("error: examples/shpo: cannot be read"));
}

#[test]
fn a_closed_pipe_is_no_failure() {
    let (reader, writer) = std::io::pipe().unwrap();
    drop(reader);
    let output = command("lumper", in_repository("fixtures/plain"), "render .")
        .stdout(writer)
        .stderr(Stdio::piped())
        .output()
        .unwrap();
    assert!(output.status.success() && output.stderr.is_empty(), "{output:?}");
}
