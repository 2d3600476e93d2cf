use super::{config_map, live, wanted};
use lumper::{
    api::{JobRecord, JobState, ObjectId, Sending},
    health::Health,
    plan::{Live, Need, Presence, Sent, Tracked, Wanted, job_record, need, standing},
    server::mark,
};

const SENT: Option<Sent> = Some(Sent { hash: 7, uid: 1, signature: Some(1) });

fn tracked(presence: &Presence, sent: Option<Sent>) -> Tracked<'_> {
    Tracked { presence, sent, mine: true, mislabelled: false }
}

#[test]
fn what_was_sent_and_what_is_there_decide_the_need() {
    use Need::*;
    use Presence::*;
    let older = Some(Sent { hash: 6, uid: 1, signature: Some(1) });
    // The need during a rollout, and after it.
    for (presence, sent, expected) in [
        (Absent, None, [Change, Repair]),
        (Present(live("a")), None, [Change, Verify]),
        (Present(live("a")), SENT, [Nothing, Nothing]),
        (Present(live("a")), older, [Change, Change]),
        (Removed(live("a")), SENT, [Repair, Repair]),
        (Present(Live { uid: 2, ..live("a") }), SENT, [Repair, Repair]),
        (Present(Live { signatures: [(mark("lumper"), 2)].into(), ..live("a") }), SENT, [Repair, Repair]),
        (Present(Live { health: Health::Failed("no".into()), ..live("a") }), SENT, [Nothing, Nothing]),
        (Present(Live { terminating: true, ..live("a") }), older, [AwaitDeletion, AwaitDeletion]),
        (Present(Live { hands_off: true, ..live("a") }), older, [Nothing, Nothing]),
    ] {
        let ask = |applied| need("a", &wanted(&config_map("x"), 7), tracked(&presence, sent), applied, &[]);
        assert_eq!([false, true].map(ask), expected, "{presence:?} {sent:?}");
    }
}

#[test]
fn a_label_that_names_the_wrong_pallet_is_repaired() {
    let presence = Presence::Present(live("b"));
    let back = Tracked { mislabelled: true, ..tracked(&presence, SENT) };
    let ask = |applied| need("a", &wanted(&config_map("x"), 7), back, applied, &[]);
    assert_eq!([false, true].map(ask), [Need::Repair; 2]);
}

#[test]
fn some_objects_are_not_ours_to_send() {
    let (always, edited) = (wanted(&config_map("x"), 7), Presence::Present(Live { uid: 2, ..live("a") }));
    let [once, never] = [Sending::Once, Sending::Never].map(|sending| Wanted { sending, ..always.clone() });
    let missing = tracked(&Presence::Absent, SENT);
    assert_eq!(need("a", &once, tracked(&edited, SENT), true, &[]), Need::Nothing);
    assert_eq!(need("a", &once, missing, true, &[]), Need::Repair);
    assert_eq!(need("a", &never, missing, false, &[]), Need::Nothing);
    assert_eq!(need("a", &always, Tracked { mine: false, ..missing }, false, &[]), Need::Nothing);
}

#[test]
fn a_job_that_removes_itself_runs_once_and_keeps_its_verdict() {
    use JobState::*;
    use Presence::*;
    let job = Wanted { expires: true, ..wanted(&ObjectId::new("shop", "migrate", "batch", "Job"), 7) };
    let record =
        |state| JobRecord { id: job.id.as_str().into(), hash: format!("{:016x}", 7), state, message: "oom".into() };
    let (waiting, failed) = (Health::InProgress("running".into()), Health::Failed("oom".into()));
    let running = Live { health: waiting.clone(), ..live("a") };
    let ended = |health: &Health| Live { finished: true, health: health.clone(), ..live("a") };
    let missing = Health::InProgress("it does not exist".into());
    for (presence, before, expected) in [
        (Present(running.clone()), Started, (Need::Nothing, waiting, Some(Started))),
        (Removed(ended(&Health::Ready)), Started, (Need::Nothing, Health::Ready, Some(Succeeded))),
        (Removed(ended(&failed)), Started, (Need::Nothing, failed.clone(), Some(Failed))),
        (Removed(running), Started, (Need::Repair, missing, None)),
        (Absent, Started, (Need::Nothing, Health::Ready, Some(Started))),
        (Absent, Failed, (Need::Nothing, failed.clone(), Some(Failed))),
    ] {
        // Nothing that was sent is remembered, as after a restart.
        let (tracked, jobs) = (tracked(&presence, None), [record(before)]);
        let after = job_record(&job, tracked, &jobs).map(|record| record.state);
        assert_eq!(
            (need("a", &job, tracked, true, &jobs), standing(&job, tracked, &jobs), after),
            expected,
            "{presence:?}"
        );
    }
    let changed = Wanted { hash: 8, ..job.clone() };
    assert_eq!(need("a", &changed, tracked(&Absent, None), false, &[record(Succeeded)]), Need::Change);
}
