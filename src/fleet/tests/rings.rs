use proptest::prelude::*;

use super::*;

fn ring(fleet: &Definition, site: &str, tier: &str) -> String {
    ring_of(&fleet.rings, site, &[("tier".into(), tier.into())].into()).unwrap().name.clone()
}

proptest! {
    #[test]
    fn a_site_is_in_the_first_ring_that_takes_it_and_a_wider_ring_loses_none(
        site in "[a-z0-9]{1,12}", tier in "lab|shop", narrow in 0..=100_u8, more in 0..=100_u8,
    ) {
        let with = |percent: u8| {
            fleet(&format!("[{{name: lab, selector: tier=lab}}, {{name: canary, percent: {percent}}}, {{name: rest}}]"))
        };
        let [before, after] = [narrow, (narrow + more).min(100)].map(|percent| ring(&with(percent), &site, &tier));
        prop_assert_eq!(before == "lab", tier == "lab");
        prop_assert!(before == after || (before == "rest" && after == "canary"));
        prop_assert!(ring(&with(0), &site, "shop") == "rest" && ring(&with(100), &site, "shop") == "canary");
    }

    #[test]
    fn adding_sites_moves_no_other(few in 1..40_usize, more in 0..40_usize) {
        let [small, large] = [few, few + more].map(|sites| contents("[{name: a, percent: 30}, {name: b}]", sites));
        prop_assert!(small.members.iter().all(|(name, member)| large.members[name] == *member));
    }
}

#[test]
fn a_percentage_takes_about_that_share_and_always_the_same_sites() {
    let fleet = fleet("[{name: canary, percent: 5%}, {name: rest}]");
    let taken =
        Vec::from_iter((0..10_000).filter(|number| ring(&fleet, &format!("store-{number:04}"), "") == "canary"));
    assert!((450..550).contains(&taken.len()), "{}", taken.len());
    // A site that changed its ring with a new Lumper would change its release.
    assert_eq!(taken[..3], [16, 18, 21]);
}

#[test]
fn a_site_that_no_ring_takes_is_named() {
    let sites = [("a".to_owned(), SiteDefinition::default())].into();
    let problem = Contents::default().define(&fleet("[{name: lab, selector: tier=lab}]"), sites).unwrap_err();
    assert_eq!(problem.cause, "no ring takes the site a");
}
