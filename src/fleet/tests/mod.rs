mod files;
mod gates;
mod plans;
mod rings;
mod sites;
mod store_lists;

use std::{collections::BTreeMap, sync::LazyLock};

use jiff::Timestamp;

use super::*;
use crate::{api::Digest, manifest::Place};

static KEYS: LazyLock<[PrivateKey; 3]> = LazyLock::new(|| [(); 3].map(|()| PrivateKey::generate().0));

fn noon() -> Timestamp {
    "2030-06-01T12:00:00Z".parse().unwrap()
}

fn fleet(rings: &str) -> Definition {
    let text = format!("name: stores\nrepo: registry.test/stores\nshipment: {{prune: true}}\nrings: {rings}");
    read_fleet(&Place::file(FLEET_FILE), text.as_bytes()).unwrap()
}

/// Signed by the first key. The sites are `s0` and up, and have the second.
fn contents(rings: &str, sites: usize) -> Contents {
    let site = SiteDefinition { report_keys: vec![KEYS[1].public()], ..<_>::default() };
    let sites = BTreeMap::from_iter((0..sites).map(|number| (format!("s{number}"), site.clone())));
    let mut contents = Contents::default().successor(noon());
    contents.define(&fleet(rings), sites).unwrap();
    contents.hand_over(&[KEYS[0].public()], &KEYS[0]);
    contents
}

fn release(contents: &mut Contents, version: &str) -> Release {
    let settings = contents.add_settings(&fleet("[{name: all}]").shipment);
    Release::new("registry.test/stores".into(), "store", Digest::of(version.as_bytes()), version, settings)
}

fn promote(contents: &mut Contents, ring: usize, version: &str, act: Act) {
    *contents = contents.successor(noon());
    let release = release(contents, version);
    contents.promote(ring, release, act);
    contents.record(act, Some(ring), "ann", &KEYS[0].public(), noon());
}
