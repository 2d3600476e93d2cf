use jiff::SignedDuration;
use proptest::prelude::*;

use super::*;

const SOAK: u64 = 600;

#[derive(Clone, Copy, Debug, PartialEq)]
enum Site {
    Soaked,
    Soaking,
    Failed,
    FailedLongAgo,
    Silent,
    Unreadable,
    OtherRelease,
    EarlierPromotion,
    OtherOverrides,
    Stale,
    SentAgain,
    DayAhead,
    DayBehind,
}

use Site::*;

const ALL: [Site; 13] = [
    Soaked,
    Soaking,
    Failed,
    FailedLongAgo,
    Silent,
    Unreadable,
    OtherRelease,
    EarlierPromotion,
    OtherOverrides,
    Stale,
    SentAgain,
    DayAhead,
    DayBehind,
];

fn soaked(contents: &Contents, site: &str) -> Report {
    Report {
        fleet: "stores".into(),
        site: site.into(),
        time: noon(),
        lumper: "1".into(),
        plan: contents.plan.sequence,
        release: contents.assignment(site).unwrap().map(|it| it.release),
        running: None,
        state: State::Ready,
        healthy_for: SOAK,
        cause: None,
        refusal: None,
        failures: Vec::new(),
    }
}

fn row(contents: &Contents, name: &str, site: Site) -> Row {
    let (mut report, hours) = (soaked(contents, name), SignedDuration::from_hours);
    let release = report.release.as_mut().unwrap();
    match site {
        Soaking => report.healthy_for -= 1,
        Failed => report.state = State::Failed,
        FailedLongAgo => (report.state, report.time) = (State::Failed, noon() - hours(100)),
        OtherRelease => release.digest = Digest::of(b"other").to_string(),
        EarlierPromotion => release.promotion -= 1,
        OtherOverrides => release.overrides = "other".into(),
        Stale => report.time -= hours(17),
        DayAhead => report.time += hours(24),
        DayBehind => report.time -= hours(24),
        Soaked | Silent | Unreadable | SentAgain => {}
    }
    let heard = match site {
        Silent => Heard::Nothing,
        Unreadable => Heard::Unknown("503".into()),
        _ => Heard::Report(Box::new(report)),
    };
    let newest = (site == SentAgain).then(|| noon() + SignedDuration::from_millis(1));
    judge(&contents.plan, name, &contents.members[name], heard, newest, noon())
}

fn gate(gate: &str, sites: &[Site]) -> Verdict {
    let mut contents = contents(&format!("[{{name: all, soak: {SOAK}s, gate: {gate}}}]"), sites.len());
    contents.plan.heartbeat = 8 * 3600;
    promote(&mut contents, 0, "v1", Act::Promote);
    let rows = Vec::from_iter(sites.iter().enumerate().map(|(it, site)| row(&contents, &format!("s{it}"), *site)));
    verdict(&contents.plan.rings, &Tally::all(&contents.plan.rings, &rows), 0)
}

proptest! {
    #[test]
    fn a_gate_is_open_just_when_enough_have_soaked_and_few_enough_can_have_failed(
        sites in prop::collection::vec(prop_oneof![3 => Just(Soaked), 1 => prop::sample::select(&ALL[..])], 1..30),
        ready in 0..=100_usize, failed in 0..3_usize,
    ) {
        let count = |kinds: &[Site]| sites.iter().filter(|site| kinds.contains(site)).count();
        let verdict = gate(&format!("{{ready: {ready}%, failed: {failed}}}"), &sites);
        let is_open = count(&[Soaked]) * 100 >= ready * sites.len() && count(&[Failed, FailedLongAgo, Unreadable]) <= failed;
        prop_assert_eq!(verdict == Verdict::Open, is_open);
        prop_assert_eq!(matches!(verdict, Verdict::Failed(_)), count(&[Failed, FailedLongAgo]) > failed);
    }

    #[test]
    fn a_report_is_small_and_inert_whatever_its_texts(text in "(\\PC|[\\x00-\\x1f\"\\\\\u{9b}\u{202e}]){0,600}|\"{600}") {
        let cause = Cause { pallet: Some(text.clone()), reason: text.clone(), message: text.clone() };
        let (cause, refusal, failures) = (Some(cause.clone()), Some(cause.clone()), vec![cause; 60]);
        let report = Report { lumper: text, cause, refusal, failures, ..soaked(&contents("[{name: all}]", 1), "s0") };
        let manifest = report.seal(&KEYS[1]);
        prop_assert!(manifest.len() as u64 <= LARGEST_REPORT - 1000, "{}", manifest.len());
        let message = Report::open(&manifest, "stores", "s0", &[KEYS[1].public()]).unwrap().cause.unwrap().message;
        let steers = |letter: char| letter.is_control() || letter == '\u{202e}';
        prop_assert!(!message.contains(steers));
    }
}

#[test]
fn only_a_site_that_has_soaked_opens_the_default_gate() {
    for site in ALL {
        assert_eq!(gate("{}", &[site]) == Verdict::Open, site == Soaked, "{site:?}");
    }
}

#[test]
fn a_refusal_fails_a_release_only_if_it_came_after_the_promotion() {
    let mut contents = contents("[{name: all}]", 1);
    let refusing = Report { refusal: Some(Cause::new("ArtifactNotFound", "")), ..soaked(&contents, "s0") };
    promote(&mut contents, 0, "v1", Act::Promote);
    for (seconds, wanted) in [(-1, (State::Updating, Vote::None)), (1, (State::Failed, Vote::Failed))] {
        let report = Report { time: noon() + SignedDuration::from_secs(seconds), ..refusing.clone() };
        let row = judge(&contents.plan, "s0", &contents.members["s0"], Heard::Report(report.into()), None, noon());
        assert_eq!(((row.state, row.vote), row.cause), (wanted, refusing.refusal.clone()));
    }
}

#[test]
fn a_report_counts_only_for_the_site_and_the_fleet_that_it_was_signed_for() {
    let manifest = soaked(&contents("[{name: all}]", 1), "s0").seal(&KEYS[1]);
    let open =
        |fleet, site, key: usize| Report::open(&manifest, fleet, site, &[KEYS[key].public()]).err().map(|it| it.reason);
    assert_eq!(open("stores", "s0", 1), None);
    for refused in [open("stores", "s0", 2), open("stores", "s1", 1), open("depots", "s0", 1)] {
        assert_eq!(refused.as_deref(), Some("ForgedReport"));
    }
}

#[test]
fn an_empty_ring_passes_on_the_verdict_of_the_one_before() {
    for (rings, site, wanted) in [
        ("[{name: a, soak: 10m}, {name: b}, {name: c}]", Soaked, Step::Promote(2)),
        ("[{name: a, soak: 10m}, {name: b}, {name: c}]", Soaking, Step::Wait(1)),
        ("[{name: a, selector: x=y}, {name: b, soak: 10m}, {name: c}]", Soaked, Step::Promote(2)),
        ("[{name: a, selector: x=y}, {name: b, soak: 10m}]", Soaking, Step::Done),
        ("[{name: a, selector: x=y}, {name: b}]", OtherRelease, Step::Wait(1)),
    ] {
        let mut contents = contents(rings, 1);
        (0..2).for_each(|ring| promote(&mut contents, ring, "v1", Act::Promote));
        let (tallies, release) =
            (Tally::all(&contents.plan.rings, &[row(&contents, "s0", site)]), release(&mut contents, "v1"));
        assert_eq!(next_step(&contents.plan.rings, &tallies, &release), wanted, "{rings}");
    }
    let mut contents = contents("[{name: a, selector: x=y}, {name: b}]", 1);
    promote(&mut contents, 0, "v1", Act::Promote);
    let (tallies, release) = (Tally::all(&contents.plan.rings, &[]), release(&mut contents, "v1"));
    assert!(
        matches!(next_step(&contents.plan.rings, &tallies, &release), Step::Stop(why) if why.contains("no site to try"))
    );
}
