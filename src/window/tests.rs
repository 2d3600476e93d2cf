use std::collections::BTreeSet;

use jiff::{SignedDuration, Timestamp, civil::DateTime};
use proptest::prelude::*;

use super::*;

const MINUTE: SignedDuration = SignedDuration::from_mins(1);

fn schedule(cron: &str, duration: &str, zone: &str) -> Result<Schedule, Error> {
    Schedule::new(&Window { cron: cron.into(), duration: duration.into(), time_zone: Some(zone.into()) })
}

fn time(text: &str) -> Timestamp {
    text.parse().unwrap()
}

fn open(until: &str) -> Opening {
    Opening::Open { until: time(until) }
}

fn closed(opens: &str) -> Opening {
    Opening::Closed { opens: time(opens) }
}

#[test]
fn a_window_includes_its_start_and_not_its_end() {
    let nightly = schedule("0 2 * * *", "3h", "").unwrap();
    assert_eq!(nightly.at(time("2027-01-05T01:59:59.9Z")), closed("2027-01-05T02:00Z"));
    assert_eq!(nightly.at(time("2027-01-05T02:00Z")), open("2027-01-05T05:00Z"));
    assert_eq!(nightly.at(time("2027-01-05T05:00Z")), closed("2027-01-06T02:00Z"));
    assert_eq!(nightly.local(time("2027-01-06T02:00Z")), "Wed 2027-01-06 02:00 UTC");
}

#[test]
fn a_start_that_the_clocks_skip_opens_the_window_as_they_jump() {
    let nightly = schedule("30 2 * * *", "1h", "europe/berlin").unwrap();
    assert_eq!(nightly.at(time("2027-03-28T00:00+01")), closed("2027-03-28T03:00+02"));
    assert_eq!(nightly.at(time("2027-03-28T03:00+02")), open("2027-03-28T04:00+02"));
    assert_eq!(nightly.local(time("2027-03-28T01:00Z")), "Sun 2027-03-28 03:00 Europe/Berlin");
}

#[test]
fn a_start_that_the_clocks_repeat_opens_the_window_once() {
    let nightly = schedule("30 2 * * *", "20m", "Europe/Berlin").unwrap();
    assert_eq!(nightly.at(time("2027-10-31T02:35+02")), open("2027-10-31T02:50+02"));
    assert_eq!(nightly.at(time("2027-10-31T02:35+01")), closed("2027-11-01T02:30+01"));
}

#[test]
fn the_duration_is_elapsed_time() {
    let nightly = schedule("0 1 * * *", "3h", "America/Chicago").unwrap();
    assert_eq!(nightly.at(time("2027-03-14T01:00-06")), open("2027-03-14T05:00-05"));
    assert_eq!(nightly.at(time("2027-11-07T01:00-05")), open("2027-11-07T03:00-06"));
}

#[test]
fn the_usual_forms_of_cron_are_read() {
    // From a Friday.
    let cases = [
        ("@daily", "2027-01-02T00:00Z"),
        (" 0  2 * * mon-fri\n", "2027-01-04T02:00Z"),
        ("0 2 * * SAT-SUN", "2027-01-02T02:00Z"),
        ("0 2 * * 7", "2027-01-03T02:00Z"),
        ("5/20 13,22 * * *", "2027-01-01T13:05Z"),
        ("0 2 15 * TUE", "2027-01-05T02:00Z"),
        ("0 2 2 * TUE", "2027-01-02T02:00Z"),
        ("0 2 * * TUE#2", "2027-01-12T02:00Z"),
        ("0 2 L * *", "2027-01-31T02:00Z"),
        ("0 0 29 FEB *", "2028-02-29T00:00Z"),
    ];
    for (cron, opens) in cases {
        assert_eq!(schedule(cron, "1h", "UTC").unwrap().at(time("2027-01-01T12:00Z")), closed(opens), "{cron}");
    }
}

#[test]
fn a_bad_window_is_refused_with_its_place_and_cause() {
    let cases = [
        ("0 25 * * *", "1h", "", "window.cron: in \"0 25 * * *\", the hour cannot be \"25\"\n  help: write 0-23"),
        ("0 22-2 * * *", "1h", "", "a rising range"),
        ("0 2 * * FRY", "1h", "", "the day of the week cannot be \"FRY\""),
        ("0 0 2 * * *", "1h", "", "needs 5 fields, and has 6"),
        ("", "1h", "", "needs 5 fields, and has 0"),
        ("@every 1h", "1h", "", "use @hourly"),
        ("CRON_TZ=Asia/Tokyo 0 2 * * *", "1h", "", "set the window's timeZone"),
        ("0 2 30 2 *", "1h", "", "never opens"),
        (&"1,".repeat(300), "1h", "", "longer than 500 bytes"),
        ("@daily", "0s", "", "window.duration: a window of \"0s\" is never open"),
        ("@daily", "3", "", "window.duration: \"3\" is not a duration"),
        ("@daily", "1h", "Europe/Berlni", "window.timeZone: \"Europe/Berlni\" is not a time zone"),
        ("@daily", "1h", "Europe/Berlni", "did you mean `Europe/Berlin`?"),
        ("@daily", "1h", "new york", "did you mean `America/New_York`?"),
        ("@daily", "1h", "UTC+2", "use a name from the IANA database"),
        ("@daily", "1h", "PST", "use a name from the IANA database"),
    ];
    for (cron, duration, zone, part) in cases {
        let message = schedule(cron, duration, zone).unwrap_err().to_string();
        assert!(message.contains(part), "{message}");
    }
}

#[test]
fn a_clock_at_either_end_of_time_gets_an_answer() {
    let nightly = schedule("0 2 * * *", "3h", "Pacific/Kiritimati").unwrap();
    for now in [Timestamp::MIN, Timestamp::UNIX_EPOCH, Timestamp::MAX] {
        let (Opening::Open { until: next } | Opening::Closed { opens: next }) = nightly.at(now);
        assert!(next >= now);
    }
}

/// A cron expression as the sets that it stands for. No days, or no weekdays, is `*`.
#[derive(Debug)]
struct Sets([BTreeSet<i8>; 4]);

impl Sets {
    fn text(&self) -> String {
        let list = |set: &BTreeSet<i8>| set.iter().map(i8::to_string).reduce(|a, b| a + "," + &b).unwrap_or("*".into());
        let [minutes, hours, days, weekdays] = self.0.each_ref().map(list);
        format!("{minutes} {hours} {days} * {weekdays}")
    }

    fn name(&self, time: DateTime) -> bool {
        let [minutes, hours, days, weekdays] = &self.0;
        let is_day = (days.is_empty() && weekdays.is_empty())
            || days.contains(&time.day())
            || weekdays.contains(&time.weekday().to_sunday_zero_offset());
        minutes.contains(&time.minute()) && hours.contains(&time.hour()) && is_day
    }
}

/// Watches the zone's clocks minute by minute, and opens the window for each minute that they newly reach.
fn scan(sets: &Sets, duration: SignedDuration, zone: &TimeZone, now: Timestamp) -> Opening {
    let mut instant = Timestamp::from_second(now.as_second() / 60 * 60).unwrap() - duration - MINUTE * 180;
    let (mut reached, mut until) = (zone.to_datetime(instant), None);
    loop {
        instant += MINUTE;
        if let Some(until) = until.filter(|until| instant > now && now < *until) {
            return Opening::Open { until };
        }
        while reached < zone.to_datetime(instant) {
            reached += MINUTE;
            match sets.name(reached) {
                true if instant > now => return Opening::Closed { opens: instant },
                true => until = Some(instant + duration),
                false => {}
            }
        }
    }
}

fn sets() -> impl Strategy<Value = Sets> {
    use prop::collection::btree_set;
    let hours = btree_set(prop_oneof![4 => 0..4i8, 1 => Just(23), 1 => 0..24i8], 1..3);
    let days = prop_oneof![3 => Just(BTreeSet::new()), 1 => btree_set(1..29i8, 3..8)];
    let weekdays = prop_oneof![2 => Just(BTreeSet::new()), 1 => btree_set(0..7i8, 1..4)];
    (btree_set(0..60i8, 1..3), hours, days, weekdays).prop_map(|sets| Sets(sets.into()))
}

proptest! {
    #[test]
    fn it_agrees_with_watching_the_clocks(
        sets in sets(),
        minutes in prop_oneof![1..240i64, 240..3000i64],
        zone in prop::sample::select(vec![
            "Australia/Lord_Howe", "America/Santiago", "Asia/Kolkata", "Europe/Berlin", "America/Havana",
            "Antarctica/Troll", "Pacific/Apia",
        ]),
        change in 0..40usize,
        seconds in prop_oneof![-10_800..10_800i64, -200_000..200_000i64],
    ) {
        let (clocks, since) = (time_zone(zone).unwrap(), time("2010-01-01T00:00Z"));
        let change = clocks.following(since).take(change + 1).last().map_or(since, |it| it.timestamp());
        let now = change + SignedDuration::from_secs(seconds);
        let schedule = schedule(&sets.text(), &format!("{minutes}m"), zone).unwrap();
        prop_assert_eq!(schedule.at(now), scan(&sets, SignedDuration::from_mins(minutes), &clocks, now));
    }

    #[test]
    fn any_text_is_read_or_refused_in_one_inert_line(cron in "([0-9*/,#LW?+@é\u{1b}-]{1,4}|MON|JAN)( ([0-9*/,#LW?+-]{1,3}|\\*|SUN)){4}") {
        match schedule(&cron, "1m", "") {
            Ok(schedule) => prop_assert_ne!(schedule.at(Timestamp::UNIX_EPOCH), Opening::Closed { opens: Timestamp::MAX }),
            Err(error) => prop_assert!(!error.cause.contains(char::is_control)),
        }
    }
}
