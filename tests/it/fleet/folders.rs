//! The fleet's folder, and the keys that must stay out of it.

use std::{
    fs::{self, File},
    os::unix::fs::{PermissionsExt, symlink},
    path::Path,
    process::Command,
};

use super::rig::{Headquarters, TWO_RINGS};
use crate::support::running::Ran;

fn headquarters() -> Headquarters {
    Headquarters::new("stores", "127.0.0.1:1", &format!("rings: {TWO_RINGS}"))
}

fn mode(path: &Path) -> u32 {
    path.metadata().unwrap().permissions().mode() & 0o777
}

#[test]
fn a_list_adds_its_new_sites_and_never_overwrites_a_key() {
    let hq = headquarters();
    hq.write("stores.csv", "Stores, May\r\nName;Tier;Store ID\r\n0042;lab;0042\r\n;;\r\nb;;7\r\n");
    hq.run("add --from stores.csv -o join")
        .exits(0)
        .says("label tier, parameter store_id")
        .says("Added 0042 to the ring lab");
    let read = |name: &str| fs::read_to_string(hq.path(name)).unwrap();
    let (keys, site) = (read("join/0042.yaml"), read("fleet/sites/0042.yaml"));
    assert!(site.contains(r#"store_id: "0042""#) && keys.contains(r#"name: "0042""#), "{site}");
    assert_eq!([mode(&hq.path("join/0042.yaml")), mode(&hq.path("signing.key"))], [0o600; 2]);

    hq.write("stores.csv", "name,tier\n0042,shop\nc,\nd e,\nc,\n");
    hq.run("add --from stores.csv -o join")
        .exits(1)
        .says("stores.csv:4: ")
        .says("stores.csv:5: the site c is on line 3 too");
    assert!(!hq.path("fleet/sites/c.yaml").exists());
    hq.write("stores.csv", "name,tier\n0042,shop\nc,\nd,\n");
    hq.write("join/d.yaml", "an older key");
    hq.run("add --from stores.csv -o join").exits(1).says("never overwritten");
    assert!(!hq.path("fleet/sites/c.yaml").exists() && read("join/d.yaml") == "an older key");
    hq.run("add --from stores.csv -o more").exits(0).says("other values for 0042").says("Added d");
    hq.run("add 0042").exits(1).says("already");
    assert_eq!((read("join/0042.yaml"), read("fleet/sites/0042.yaml")), (keys, site));
}

#[test]
fn no_private_key_gets_into_the_fleets_folder() {
    let hq = headquarters();
    let key = fs::read(hq.path("signing.key")).unwrap();
    symlink(hq.path("fleet"), hq.path("link")).unwrap();
    for line in ["add a -o fleet/join", "add a -o link/x/../join", "init --repo r.test/a --dir new --key new/k"] {
        hq.run(line).exits(1).says("must hold no private key");
    }
    let redirected = |to: &str| Ran::of(hq.command("ann", "add a").stdout(File::create(hq.path(to)).unwrap()));
    redirected("fleet/join.yaml").exits(1).says("must hold no private key");
    redirected("join.yaml").exits(0);
    assert_eq!(mode(&hq.path("join.yaml")), 0o600);

    hq.run("init --repo r.test/a").exits(1).says("holds a fleet already");
    hq.run("init --repo r.test/a --dir other").exits(0).says("Using the key");
    assert_eq!(fs::read(hq.path("signing.key")).unwrap(), key);
    let search = ["-rE", "PRIVATE KEY|AGE-SECRET|kind: Secret"];
    Ran::of(Command::new("grep").args(search).arg(hq.path("fleet"))).exits(1);
}
