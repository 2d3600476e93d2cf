use std::time::{Duration, Instant};

use jiff::Timestamp;
use lumper::{
    api::{PalletSpec, Reason, ShipmentSpec},
    plan::{Gate, Now, Timing},
};
use serde_json::{Value, json};

fn at(clock: &str) -> Timestamp {
    format!("2027-01-05T{clock}+01").parse().unwrap()
}

fn nightly(hour: u8) -> Value {
    json!({"cron": format!("0 {hour} * * *"), "duration": "1h", "timeZone": "Europe/Berlin"})
}

fn shipment(spec: Value) -> ShipmentSpec {
    serde_json::from_value(spec).unwrap()
}

fn reason(gate: Gate, clock: &str) -> Option<Reason> {
    gate.wait(at(clock)).unwrap().map(|wait| wait.reason)
}

#[test]
fn a_wait_says_when_the_window_opens_in_its_own_zone() {
    let spec = shipment(json!({"window": nightly(2)}));
    let wait = Gate::of_entry(&spec, None).wait(at("12:00")).unwrap().unwrap();
    assert_eq!(wait.message, "the update waits for the window, which opens Wed 2027-01-06 02:00 Europe/Berlin");
    assert_eq!(wait.opens, Some("2027-01-06T01:00Z".parse().unwrap()));
}

#[test]
fn an_entry_overrides_each_of_the_two_fields_alone() {
    let entries = json!([{"name": "plain"}, {"name": "late", "window": nightly(4)}, {"name": "free", "hold": false}]);
    let (closed, held) = (Some(Reason::OutsideWindow), Some(Reason::Held));
    let cases = [
        (false, "02:30", [None, closed, None]),
        (false, "04:30", [closed, None, closed]),
        (true, "02:30", [held, held, None]),
    ];
    for (hold, clock, reasons) in cases {
        let spec = shipment(json!({"window": nightly(2), "hold": hold, "pallets": entries}));
        let found: Vec<_> =
            spec.pallets.iter().map(|entry| reason(Gate::of_entry(&spec, Some(entry)), clock)).collect();
        assert_eq!(found, reasons, "hold: {hold}, at {clock}");
    }
}

#[test]
fn overriding_the_window_leaves_a_hold() {
    for (hold, left) in [(false, None), (true, Some(Reason::Held))] {
        let spec = shipment(json!({"window": nightly(2), "hold": hold}));
        assert_eq!(reason(Gate::of_entry(&spec, None).without_window(), "12:00"), left);
    }
}

#[test]
fn a_wait_wakes_at_the_opening_and_never_trusts_the_wall_clock_for_long() {
    let timing = Timing { retry: Duration::from_secs(3600), ..Timing::or_default(&PalletSpec::default()) };
    let sleep = |spec: Value, clock| {
        let (spec, now) = (shipment(spec), Now { instant: Instant::now(), wall: at(clock) });
        let gate = Gate::of_entry(&spec, None);
        gate.next_look(gate.wait(now.wall).unwrap().as_ref(), timing, now).map(|time| (time - now.instant).as_secs())
    };
    assert_eq!(sleep(json!({"window": nightly(2)}), "01:59:53"), Some(7));
    assert_eq!(sleep(json!({"window": nightly(2)}), "12:00"), Some(60));
    assert_eq!(sleep(json!({"window": nightly(2), "hold": true}), "12:00"), None);
}
