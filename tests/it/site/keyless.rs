//! The commands on a folder with SOPS files, with and without the key.

use std::fs;

use base64::{Engine, prelude::BASE64_STANDARD};

use super::{folder, items, offline};
use crate::support::{
    sandbox,
    sops::{AgeKey, DATA_ONLY},
    unique,
};

const PIN: &str = "Mirabelle-77";

fn login(pin: &str) -> String {
    let head = "apiVersion: v1\nkind: Secret\nmetadata: {name: login}";
    format!("{head}\nstringData: {{pin: {pin:?}}}\ndata: {{user: dGlsbA==}}\n---\n")
}

#[test]
fn a_pallet_is_checked_and_pushed_with_no_key_and_holds_the_file_as_sops_wrote_it() {
    let (key, stranger) = (AgeKey::generate(), AgeKey::generate());
    // Packing blanks a Helm test in any other file.
    let test = "apiVersion: v1\nkind: ConfigMap\nmetadata: {name: t, annotations: {helm.sh/hook: test}}\n";
    let encrypted = key.encrypt("a.yaml", login(PIN) + test, &DATA_ONLY);
    let pod = "apiVersion: v1\nkind: Pod\nmetadata: {name: a}\nspec:\n  restartPolicy: Never\n  hostPID: false\n  \
               containers: [{name: a, image: a, ports: [{containerPort: 80}], resources: {limits: {cpu: 1m}}}]\n";
    let pod = key.encrypt("a.yaml", pod, &["--encrypted-regex", "^spec$"]);
    let dir = folder(&[
        ("web/pallet.yaml", "name: web"),
        ("web/runtime/login.yaml", &encrypted),
        ("web/runtime/pod.yaml", &pod),
    ]);
    for keys in [None, Some(stranger.file()), Some(dir.path().join("gone")), Some(key.file())] {
        offline(&dir, keys.as_deref(), "lint web").exits(0).says("no errors, 1 warning");
    }

    let reference = format!("{}/{}/web:v1", sandbox().registry(), unique("site"));
    let digest = offline(&dir, None, &format!("push web {reference}")).exits(0).out;
    assert_eq!(offline(&dir, Some(&key.file()), &format!("push web {reference}")).exits(0).out, digest);
    offline(&dir, Some(&key.file()), &format!("pull {reference} -o pulled")).exits(0);
    assert_eq!(fs::read_to_string(dir.path().join("pulled/runtime/login.yaml")).unwrap(), encrypted);

    let render = format!("render -o json {reference}");
    assert_eq!(items(offline(&dir, Some(&key.file()), &render))[1]["data"]["pin"], BASE64_STANDARD.encode(PIN));
    offline(&dir, None, &render)
        .exits(1)
        .says("runtime/login.yaml:1: this is encrypted with SOPS")
        .says("SOPS_AGE_KEY_FILE");
    offline(&dir, Some(&stranger.file()), &render).exits(1).says("no key opens this file").says(&key.recipient);
    offline(&dir, Some(&dir.path().join("gone")), &render).exits(1).says("gone, which cannot be read");
}

#[test]
fn lint_checks_what_is_in_the_clear_and_with_the_key_the_mac() {
    let key = AgeKey::generate();
    let encrypted = key.encrypt("a.yaml", login(PIN), &DATA_ONLY);
    let dir = folder(&[
        ("edited.yaml", &encrypted.replace("name: login", "name: renamed")),
        ("misspelt.yaml", &key.encrypt("a.yaml", login(PIN).replace("\ndata:", "\nimutable: true\ndata:"), &DATA_ONLY)),
        ("whole.yaml", &key.encrypt("a.yaml", login(PIN), &[])),
        ("dollar.yaml", &key.encrypt("a.yaml", login("a${Greengage}"), &DATA_ONLY)),
    ]);
    offline(&dir, None, "lint --strict edited.yaml").exits(0);
    offline(&dir, Some(&key.file()), "lint edited.yaml").exits(1).says("the MAC does not match");
    offline(&dir, None, "lint misspelt.yaml").exits(1).says("misspelt.yaml:7: ").says("imutable");
    offline(&dir, None, "lint whole.yaml").exits(0).says("kind or name is encrypted");
    offline(&dir, Some(&key.file()), "lint --strict whole.yaml").exits(0);
    let ran = offline(&dir, Some(&key.file()), "render dollar.yaml --substitute All").exits(1).says("has no value");
    assert!(!ran.err.contains("Greengage"), "{}", ran.err);
}

#[test]
fn an_offline_diff_shows_that_a_value_changes_and_never_to_what() {
    let key = AgeKey::generate();
    let settings = |pin: &str| {
        let manifest = format!("apiVersion: v1\nkind: ConfigMap\nmetadata: {{name: till}}\ndata: {{pin: {pin}}}\n");
        key.encrypt("a.yaml", manifest, &DATA_ONLY)
    };
    let dir = folder(&[("old/a.yaml", &settings(PIN)), ("new/a.yaml", &settings("Damson-88"))]);
    for keys in [None, Some(key.file())] {
        let ran =
            offline(&dir, keys.as_deref(), "diff --offline old new").exits(1).says("change ConfigMap/default/till");
        assert!(!ran.out.contains(PIN) && !ran.out.contains("Damson"), "{}", ran.out);
        offline(&dir, keys.as_deref(), "diff --offline old old").exits(0);
    }
    offline(&dir, None, "diff --offline old new --decryption-secret keys")
        .exits(2)
        .says("no meaning without a cluster");
}
