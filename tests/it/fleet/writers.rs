//! Writers that are killed, that meet, or whose registry loses what they wrote.

use std::{
    process::Stdio,
    sync::{
        Arc,
        atomic::{AtomicBool, Ordering::Relaxed},
    },
};

use super::rig::Paper;
use crate::support::{
    eventually, eventually_blocking,
    manifests::config_map,
    proxy::{Fault, Seen},
    running::Ran,
};

fn writes_a_plan(request: &Seen) -> bool {
    request.method == "PUT" && request.target.contains("/plan/manifests/")
}

impl Paper {
    /// Has `a` say that the lab's release has soaked, unless the registry is away.
    async fn soak(&self) {
        self.send(self.soaked("a").await).await;
    }
}

#[tokio::test]
async fn a_rollout_that_is_killed_after_each_of_its_writes_goes_on_when_it_is_run_again() {
    let fleet = Paper::new();
    fleet.hq.release("v1", &config_map("version", "v1"));
    // A promotion writes three manifests, and one more after a dead writer's claim. Each run gets one further.
    for (allowed, versions) in [(0, ["-", "-"]), (1, ["-", "-"]), (2, ["-", "-"]), (4, ["v1", "-"]), (2, ["v1", "-"])] {
        fleet.soak().await;
        let (cut, mut writes) = (Arc::new(AtomicBool::new(false)), 0);
        let flag = cut.clone();
        fleet.proxy.rule(move |request| {
            let is_over = writes >= allowed && (allowed > 0 || writes_a_plan(request));
            writes += usize::from(writes_a_plan(request));
            (flag.fetch_or(is_over, Relaxed) || is_over).then_some(Fault::Drop)
        });
        let mut rollout = fleet.hq.command("ann", "rollout store:v1").stderr(Stdio::null()).spawn().unwrap();
        eventually("the write", async || cut.load(Relaxed).then_some(()).ok_or(String::new())).await;
        drop((rollout.kill(), rollout.wait()));
        fleet.proxy.heal();
        assert_eq!(fleet.hq.versions().await, versions, "after {allowed} writes");
    }
    fleet.hq.run("rollout store:v1").exits(0).says("Going on from there").says("Every ring has store:v1");
    assert_eq!(fleet.hq.versions().await, ["v1", "v1"]);
    assert_eq!(fleet.hq.plan().await.history.iter().filter(|entry| entry.release.is_some()).count(), 2);
}

/// Ann's request for `part` hangs until Bob has promoted.
async fn bob_overtakes_ann_at(part: &'static str, words: &str) {
    let fleet = Paper::new();
    for version in ["v1", "v2"] {
        fleet.hq.release(version, &config_map("version", version));
    }
    let is_hanging = Arc::new(AtomicBool::new(false));
    let flag = is_hanging.clone();
    fleet.proxy.rule(move |it| {
        (writes_a_plan(it) && it.target.contains(part) && !flag.swap(true, Relaxed)).then_some(Fault::Hang)
    });
    std::thread::scope(|scope| {
        let ann = scope.spawn(|| fleet.hq.run("promote lab store:v1 --registry-timeout 10m"));
        eventually_blocking("Ann's write", || is_hanging.load(Relaxed).then_some(()).ok_or(String::new()));
        let bob = Ran::of(&mut fleet.hq.command("bob", "promote rest store:v2 --skip-gate"));
        fleet.proxy.heal();
        bob.exits(0);
        ann.join().unwrap().exits(1).says(words);
    });
    assert_eq!(fleet.hq.versions().await, ["-", "v2"]);
    fleet.hq.run("promote lab store:v1").exits(0);
    assert_eq!(fleet.hq.versions().await, ["v1", "v2"]);
}

#[tokio::test]
async fn a_writer_whose_plan_has_moved_publishes_nothing() {
    bob_overtakes_ann_at("after-", "nothing is published: another writer").await;
}

#[tokio::test]
async fn a_writer_whose_write_lands_late_puts_the_other_plan_back() {
    bob_overtakes_ann_at("latest", "this plan is withdrawn").await;
}

#[tokio::test]
async fn a_restored_or_overwritten_plan_takes_no_site_back() {
    let fleet = Paper::new();
    let (hq, elsewhere) = (&fleet.hq, |machine, line| Ran::of(&mut fleet.hq.command(machine, line)));
    hq.promote("lab", "v1");
    let backup = hq.plan_manifest().await;
    hq.promote("lab", "v2");
    fleet.soak().await;
    let newest = hq.plan().await.plan.sequence;

    hq.put("plan", "latest", &backup).await;
    hq.run("push").exits(0).says("this machine's copy");
    assert!(hq.versions().await == ["v2", "-"] && hq.plan().await.plan.sequence > newest);

    // A machine that never saw the newer plan learns of it from the sites.
    hq.put("plan", "latest", &backup).await;
    elsewhere("bob", "push").exits(0).says("the sites follow a newer plan");
    assert_eq!(hq.versions().await, ["-", "-"]);

    hq.put("plan", "latest", &fleet.soaked("a").await.seal(&fleet.keys[0])).await;
    elsewhere("cy", "promote lab store:v2").exits(1).says("--start-over");
    elsewhere("cy", "push --start-over").exits(0);
    assert_eq!(hq.plan().await.members.len(), 2);
}
