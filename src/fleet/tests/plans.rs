use proptest::prelude::*;
use serde_json::json;

use super::*;
use crate::{
    api::{Reason, SiteSpec, SiteTrust},
    fleet::site::{Accepted, Terms},
};

const RINGS: &str =
    "[{name: a, percent: 30}, {name: b, percent: 60, window: {cron: '0 2 * * *', duration: 3h}}, {name: c}]";

pub fn spec() -> SiteSpec {
    let signers = vec![KEYS[0].public().to_pem()];
    SiteSpec { fleet: "stores".into(), repo: "registry.test/stores".into(), signers, ..<_>::default() }
}

/// Fetches what the site asks for. Returns that in bytes too.
pub fn read(terms: &Terms, sealed: &Sealed, held: &mut Parts) -> (Result<Accepted, Reason>, usize) {
    let mut bytes = sealed.manifest.len();
    loop {
        match terms.read(&sealed.manifest, held) {
            Ok(accepted) => return (Ok(accepted), bytes),
            Err(Unread::Refused(outcome)) => return (Err(outcome.reason), bytes),
            Err(Unread::Lacks(digests)) => {
                for (_, part) in sealed.parts.iter().filter(|(digest, _)| digests.contains(digest)) {
                    bytes += part.len();
                    held.insert(part.to_vec());
                }
            }
        }
    }
}

fn follow(site: &str, sealed: &Sealed, trust: Option<&SiteTrust>, floor: i64) -> Result<Accepted, Reason> {
    read(&Terms::new(site, &spec(), trust, floor).unwrap(), sealed, &mut Parts::default()).0
}

proptest! {
    #![proptest_config(ProptestConfig::with_cases(24))]

    #[test]
    fn a_site_runs_what_its_ring_was_last_given_and_headquarters_expects_the_same(
        sites in 1..300_usize, promotions in prop::collection::vec((0..3_usize, 0..4_u8), 0..8), site in any::<prop::sample::Index>(),
    ) {
        let (mut contents, site) = (contents(RINGS, sites), format!("s{}", site.index(sites)));
        promotions.iter().for_each(|(ring, version)| promote(&mut contents, *ring, &format!("v{version}"), Act::Promote));
        let sealed = contents.seal(&KEYS[0]);
        let plan = follow(&site, &sealed, None, 0).unwrap().plan;
        let last = promotions.iter().rfind(|(ring, _)| ["a", "b", "c"][*ring] == plan.ring);
        let digest = plan.assignment.as_ref().and_then(|it| it.shipment.pallets[0].digest.clone());
        prop_assert_eq!(digest, last.map(|(_, version)| Digest::of(format!("v{version}").as_bytes()).to_string()));
        prop_assert_eq!(plan.assignment, contents.assignment(&site).unwrap());
        let read = Contents::read(&sealed.manifest, "stores", &[KEYS[0].public()], &mut sealed.parts.clone()).unwrap();
        prop_assert!(read.is_same_as(&contents) && read.history == contents.history);
    }

    #[test]
    fn a_plan_with_any_byte_changed_or_cut_off_is_refused_or_says_the_same(at in any::<prop::sample::Index>(), bit in 0..7_u8) {
        let mut contents = contents("[{name: all}]", 1);
        promote(&mut contents, 0, "v1", Act::Promote);
        let mut sealed = contents.seal(&KEYS[0]);
        let (whole, at) = (follow("s0", &sealed, None, 0).unwrap(), at.index(sealed.manifest.len()));
        sealed.manifest[at] ^= 1 << bit;
        let mut parts = sealed.parts.clone();
        let changed = Terms::new("s0", &spec(), None, 0).unwrap().read(&sealed.manifest, &mut parts);
        prop_assert!(changed.ok().is_none_or(|changed| changed == whole));
        sealed.manifest.truncate(at);
        prop_assert_eq!(follow("s0", &sealed, None, 0), Err(Reason::InvalidArtifact));
    }
}

#[test]
fn a_plan_that_is_not_for_this_site_is_refused_for_its_reason() {
    let ours = contents(RINGS, 1);
    let mut theirs = ours.clone();
    theirs.plan.fleet = "depots".into();
    let (sealed, number) = (ours.seal(&KEYS[0]), ours.plan.sequence);
    assert_eq!(follow("s0", &ours.seal(&KEYS[1]), None, 0), Err(Reason::VerificationFailed));
    assert_eq!(follow("s0", &theirs.seal(&KEYS[0]), None, 0), Err(Reason::WrongFleet));
    assert_eq!(follow("s0", &sealed, None, number + 1), Err(Reason::PlanOutdated));
    assert_eq!(follow("s1", &sealed, None, number), Err(Reason::SiteNotListed));
    assert!(follow("s0", &sealed, None, number).is_ok());
}

#[test]
fn a_site_downloads_only_its_part_and_a_promotion_only_the_plan() {
    let (mut contents, mut held) = (contents(RINGS, 3000), Parts::default());
    let terms = Terms::new("s7", &spec(), None, 0).unwrap();
    (0..3).for_each(|ring| promote(&mut contents, ring, "v1", Act::Promote));
    assert!(read(&terms, &contents.seal(&KEYS[0]), &mut held).1 < 22_000);
    (0..3).for_each(|ring| promote(&mut contents, ring, "v2", Act::Promote));
    let sealed = contents.seal(&KEYS[0]);
    assert_eq!(read(&terms, &sealed, &mut held).1, sealed.manifest.len());
    assert!(sealed.manifest.len() < 2500, "{}", sealed.manifest.len());
}

#[test]
fn trust_follows_handovers_that_a_site_has_missed_and_never_returns_to_a_retired_key() {
    let first = contents(RINGS, 1);
    let mut contents = first.clone();
    for next in 1..3 {
        contents = contents.successor(noon());
        contents.hand_over(&[KEYS[next].public()], &KEYS[next - 1]);
    }
    assert_eq!(follow("s0", &contents.seal(&KEYS[1]), None, 0), Err(Reason::VerificationFailed));
    let trust = follow("s0", &contents.seal(&KEYS[2]), None, 0).unwrap().trust;
    assert_eq!(trust.signers, [KEYS[2].public().to_string()]);

    // Whoever has the first key drops the handovers, or adds one of their own.
    let mut forged = first.successor(noon() + jiff::SignedDuration::from_hours(1));
    assert_eq!(follow("s0", &forged.seal(&KEYS[0]), Some(&trust), 0), Err(Reason::VerificationFailed));
    forged.hand_over(&[KEYS[1].public()], &KEYS[0]);
    assert_eq!(follow("s0", &forged.seal(&KEYS[1]), Some(&trust), 0), Err(Reason::VerificationFailed));
}

#[test]
fn a_sites_own_values_go_on_top_of_the_release() {
    let text = "timeZone: asia/tokyo\nhold: true\nparameters: {id: 0042}\nimages: [{name: till, newTag: '2'}]";
    let mut fleet = fleet("[{name: all, window: {cron: '0 2 * * *', duration: 3h, timeZone: UTC}}]");
    let shared = json!({"parameters": {"id": "0", "tax": "19"}, "images": [{"name": "till", "newTag": "1"}]});
    fleet.shipment = serde_json::from_value(shared).unwrap();
    let mut contents = Contents::default();
    contents
        .define(&fleet, [("a".into(), read_site(&Place::file("a.yaml"), text.as_bytes()).unwrap())].into())
        .unwrap();
    let release = Release { settings: contents.add_settings(&fleet.shipment), ..release(&mut contents, "v1") };
    contents.promote(0, release.clone(), Act::Promote);
    let wanted = json!({
        "repo": "registry.test/stores", "pallets": [{"name": "store", "digest": release.digest}], "hold": true,
        "parameters": {"id": "0042", "tax": "19"}, "images": [{"name": "till", "newTag": "2"}],
        "window": {"cron": "0 2 * * *", "duration": "3h", "timeZone": "Asia/Tokyo"},
    });
    assert_eq!(json!(contents.assignment("a").unwrap().unwrap().shipment), wanted);
    let refusal = release.shipment(&Member::default(), &json!({"keepDatabases": true})).unwrap_err();
    assert!(refusal.message.contains("the setting `keepDatabases`"), "{refusal}");
}

#[test]
fn a_rollback_goes_back_past_what_was_rolled_back() {
    let mut contents = contents("[{name: all}]", 1);
    let before = |contents: &Contents| contents.release_before("all").map(|release| release.version.clone());
    for (version, act, wanted) in [
        ("v1", Act::Promote, None),
        ("v2", Act::Promote, Some("v1")),
        ("bad", Act::Promote, Some("v2")),
        ("v2", Act::Rollback, Some("v1")),
        ("v3", Act::Promote, Some("v2")),
        ("v2", Act::Rollback, Some("v1")),
        ("v1", Act::Rollback, None),
    ] {
        promote(&mut contents, 0, version, act);
        assert_eq!(before(&contents).as_deref(), wanted, "after {version}");
        assert_eq!(contents.rings_with_newest_release().is_empty(), act == Act::Rollback);
    }
}

#[test]
fn a_number_grows_after_a_restore_and_under_a_clock_that_is_behind() {
    let (restored, hour) = (contents(RINGS, 1), jiff::SignedDuration::from_hours(1));
    let lost = restored.successor(noon() + hour).successor(noon() - hour);
    assert!(lost.plan.sequence > (noon() + hour).as_millisecond());
    assert!(restored.successor(noon() + hour * 2).plan.sequence > lost.plan.sequence);
}
