use lumper::{
    health::PodReport,
    plan::{CrashNews, Crashes},
};
use serde_json::{Value, json};

const BEFORE: &str = "2026-01-01T11:00:00Z";
const FROM: &str = "2026-01-01T12:00:00Z";
const AFTER: &str = "2026-01-01T12:01:00Z";

fn ended(code: i32, reason: &str, at: &str) -> Value {
    json!({"terminated": {"exitCode": code, "reason": reason, "finishedAt": at}})
}

fn crash(at: &str) -> Value {
    ended(1, "Error", at)
}

fn running(restarts: u32, last: Value) -> Value {
    json!({"name": "app", "restartCount": restarts, "state": {"running": {}}, "lastState": last})
}

fn down(restarts: u32, last: Value) -> Value {
    json!({"name": "app", "restartCount": restarts, "state": {"waiting": {}}, "lastState": last})
}

/// What the last of these looks at one container shows, and whether no crash has been counted.
fn after(field: &str, looks: &[Value]) -> (CrashNews, bool) {
    let (mut crashes, mut news) = (Crashes::default(), CrashNews::default());
    for container in looks {
        let pod =
            json!({"metadata": {"name": "web-0"}, "spec": {"restartPolicy": "Always"}, "status": {field: [container]}});
        news = crashes.count(&[PodReport::new(&Value::Null, &pod, None)], FROM.parse().unwrap());
    }
    (news, crashes.is_empty())
}

fn verdict(looks: &[Value]) -> Option<String> {
    after("containerStatuses", looks).0.crashing
}

#[test]
fn three_crashes_count_however_few_looks_show_them() {
    let first = down(0, crash(AFTER));
    assert_eq!(verdict(&[first.clone(), first.clone(), running(1, crash(AFTER)), down(1, crash(AFTER))]), None);
    assert_eq!(
        verdict(&[first, down(2, ended(137, "OOMKilled", AFTER))]).unwrap(),
        "pod web-0: container app crashed 3 times: exited with code 137 (OOMKilled)"
    );
}

#[test]
fn a_container_that_has_come_up_gets_no_verdict() {
    assert_eq!(verdict(&[down(0, crash(AFTER)), running(5, crash(AFTER))]), None);
}

#[test]
fn crashes_from_before_the_probation_do_not_count() {
    assert!(after("containerStatuses", &[running(40, crash(BEFORE))]).1);
    assert_eq!(verdict(&[running(40, crash(BEFORE)), down(41, crash(AFTER))]), None);
    assert_eq!(verdict(&[down(40, crash(AFTER))]), None);
}

#[test]
fn a_reboot_is_no_crash() {
    let looks: Vec<_> = (0..5).map(|reboots| down(reboots, ended(255, "Unknown", AFTER))).collect();
    let reboot = CrashNews { reboot: true, ..CrashNews::default() };
    assert_eq!(after("containerStatuses", &looks), (reboot, true));
}

#[test]
fn a_clean_exit_is_a_crash_only_in_a_container_that_should_stay() {
    let looks = [0, 2].map(|restarts| down(restarts, ended(0, "Completed", AFTER)));
    assert!(verdict(&looks).unwrap().ends_with("exited with code 0"));
    assert!(after("initContainerStatuses", &looks).1);
}
