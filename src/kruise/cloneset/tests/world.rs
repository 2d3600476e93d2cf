//! The planner, against a model of a cluster in which pods fail, the spec changes and the controller is cut short.

use std::ops::RangeInclusive;

use fastrand::Rng;
use proptest::{prelude::*, test_runner::RngSeed};
use serde_json::{Value, json};

use super::{at, check, pod, wanted};
use crate::kruise::cloneset::{
    plan::{Revisions, Source, Step, plan},
    pod::{Container, Gate, Phase, Pod, REVISION, State},
    wanted::{Strategy, Wanted},
};

/// Those with one letter can become each other in place.
const REVISIONS: [&str; 5] = ["a1", "a2", "a3", "b1", "b2"];
const DELETE_HOOK: &str = "hook/delete";
const UPDATE_HOOK: &str = "hook/update";

struct World {
    rng: Rng,
    wanted: Wanted,
    current: &'static str,
    update: &'static str,
    pods: Vec<Pod>,
    made: usize,
    second: i64,
}

fn amount(rng: &mut Rng, numbers: RangeInclusive<u32>) -> Value {
    if rng.bool() { rng.u32(numbers).into() } else { format!("{}%", rng.u32(0..=110)).into() }
}

fn random_spec(rng: &mut Rng) -> Wanted {
    loop {
        let hook = |rng: &mut Rng, label: &str| rng.bool().then(|| json!({"labelsHandler": {label: "on"}}));
        let weights = json!([{"weight": 5, "matchSelector": {"matchLabels": {"zone": "1"}}}]);
        let spec = json!({
            "replicas": rng.u32(0..=9),
            "minReadySeconds": rng.choice([0, 0, 3]),
            "lifecycle": {"preDelete": hook(rng, DELETE_HOOK), "inPlaceUpdate": hook(rng, UPDATE_HOOK)},
            "updateStrategy": {
                "type": rng.choice(["ReCreate", "InPlaceIfPossible", "InPlaceOnly"]),
                "partition": if rng.bool() { amount(rng, 0..=10) } else { 0.into() },
                "maxSurge": if rng.bool() { amount(rng, 0..=3) } else { 0.into() },
                "maxUnavailable": if rng.bool() { amount(rng, 0..=3) } else { rng.u32(0..=1).into() },
                "paused": rng.u8(..8) == 0,
                "inPlaceUpdateStrategy": {"gracePeriodSeconds": rng.choice([0, 2])},
                "priorityStrategy": rng.bool().then(|| json!({"weightPriority": weights})),
                "scatterStrategy": if rng.bool() { json!([{"key": "zone", "value": "2"}]) } else { json!([]) },
            },
        });
        if let Ok(wanted) = check(spec) {
            return wanted;
        }
    }
}

impl World {
    fn new(seed: u64) -> Self {
        let mut rng = Rng::with_seed(seed);
        let wanted = random_spec(&mut rng);
        Self { rng, wanted, current: "a1", update: "a1", pods: Vec::new(), made: 0, second: 0 }
    }

    /// Counted here, so that a mistake in the controller's own notion shows.
    fn available(&self) -> usize {
        let waited = |since: jiff::Timestamp| since + self.wanted.min_ready <= at(self.second);
        let serves =
            |pod: &&Pod| matches!(pod.gate, Gate::Open(since) if waited(since)) && pod.ready_since.is_some_and(waited);
        self.active().filter(|pod| pod.state == State::Normal).filter(serves).count()
    }

    fn active(&self) -> impl Iterator<Item = &Pod> {
        self.pods.iter().filter(|pod| !pod.terminating && pod.phase != Phase::Ended)
    }

    /// Without those that are on their way out, whose replacements may be there already.
    fn updated(&self) -> usize {
        let staying =
            |pod: &&Pod| pod.state != State::PreparingDelete && !self.wanted.pods_to_delete.contains(&pod.name);
        self.active().filter(staying).filter(|pod| pod.revision() == self.update).count()
    }

    /// One pass, of which each write is lost with this chance. Returns whether there was nothing to do or to wait for.
    fn pass(&mut self, loss: f32) -> bool {
        if self.active().count() == self.wanted.replicas && self.active().all(|pod| pod.revision() == self.update) {
            self.current = self.update;
        }
        let seen = self.pods.clone();
        let in_place = REVISIONS.into_iter().filter(|revision| revision[..1] == self.update[..1]).collect();
        let revisions = Revisions { update: self.update, in_place };
        let mut plan = plan(&self.wanted, &revisions, &seen.iter().collect::<Vec<_>>(), at(self.second));
        self.rng.shuffle(&mut plan.steps);
        for step in &plan.steps {
            if self.rng.f32() >= loss {
                self.apply_within_budgets(*step);
            }
        }
        plan.steps.is_empty() && plan.wake.is_none()
    }

    fn apply_within_budgets(&mut self, step: Step) {
        let (pods, available) = (self.active().count(), self.available());
        self.apply(step);
        let Wanted { replicas, partition, max_surge, max_unavailable, paused, strategy, .. } = self.wanted;
        assert!(self.active().count() <= pods.max(replicas + max_surge), "{step:?} exceeds the surge");
        assert!(self.available() >= available.min(replicas - max_unavailable), "{step:?} takes too many pods down");
        // With no older revision to make pods from, a set that grows has only the newest.
        if step == Step::Create(Source::Update) && self.current != self.update || matches!(step, Step::Rewrite(_)) {
            assert!(self.updated() <= replicas - partition, "{step:?} passes the partition");
        }
        match step {
            Step::Rewrite(pod) => {
                assert!(!paused && strategy != Strategy::ReCreate && pod.revision()[..1] == self.update[..1]);
                assert!(matches!(pod.gate, Gate::Closed(since) if since + self.wanted.grace <= at(self.second)));
            }
            Step::Remove(pod) => assert!(!pod.has_any(&self.wanted.pre_delete), "{step:?} ignores the hook"),
            Step::OpenGate(pod) => assert!(pod.restarting.is_empty(), "{step:?} is early"),
            _ => {}
        }
    }

    fn apply(&mut self, step: Step) {
        let (now, update) = (at(self.second), self.update);
        match step {
            Step::Create(source) => {
                self.made += 1;
                let mut new =
                    pod(&self.made.to_string(), if source == Source::Current { self.current } else { update });
                new.labels.extend([DELETE_HOOK, UPDATE_HOOK].map(|hook| (hook.into(), "on".into())));
                new.labels.insert("zone".into(), self.rng.u8(..3).to_string());
                self.pods.push(Pod {
                    gate: Gate::Unset,
                    phase: Phase::Pending,
                    ready_since: None,
                    created: now,
                    ..new
                });
            }
            Step::Remove(pod) | Step::Clear(pod) => self.live(pod).terminating = true,
            Step::Mark(pod, state) => self.live(pod).state = state,
            Step::OpenGate(pod) => self.live(pod).gate = Gate::Open(now),
            Step::CloseGate(pod) => self.live(pod).gate = Gate::Closed(now),
            Step::Rewrite(pod) => {
                let pod = self.live(pod);
                pod.labels.insert(REVISION.into(), update.into());
                pod.restarting.insert("main".into(), Container { image: String::new(), id: String::new() });
            }
        }
    }

    fn live(&mut self, seen: &Pod) -> &mut Pod {
        self.pods.iter_mut().find(|pod| pod.name == seen.name).unwrap()
    }

    /// A second passes, in which the kubelet and the hooks' owner each get to a pod with this chance.
    fn tick(&mut self, pace: f32) {
        self.second += 1;
        let (rng, now) = (&mut self.rng, at(self.second));
        self.pods.retain(|pod| !pod.terminating || rng.f32() >= pace);
        for pod in self.pods.iter_mut().filter(|pod| pod.is_active() && rng.f32() < pace) {
            pod.phase = Phase::Running;
            let restarted = pod.restarting.pop_first().is_some();
            let ready = !restarted && matches!(pod.gate, Gate::Open(_));
            pod.ready_since = ready.then(|| pod.ready_since.unwrap_or(now));
            match pod.state {
                State::PreparingDelete => pod.labels.remove(DELETE_HOOK),
                State::PreparingUpdate => pod.labels.remove(UPDATE_HOOK),
                State::Updated => pod.labels.insert(UPDATE_HOOK.into(), "on".into()),
                State::Normal | State::Updating => None,
            };
        }
    }

    fn mishap(&mut self) {
        let victim = self.rng.choice(0..self.pods.len()).map(|index| &mut self.pods[index]);
        match (self.rng.u8(..24), victim) {
            (0 | 1, _) => self.update = self.rng.choice(REVISIONS).unwrap(),
            (2, _) => self.wanted = random_spec(&mut self.rng),
            (3..=5, Some(pod)) => pod.ready_since = None,
            (6, Some(pod)) => pod.terminating = true,
            (7, Some(pod)) => (pod.phase, pod.ready_since) = (Phase::Ended, None),
            (8, Some(pod)) => self.wanted.pods_to_delete.push(pod.name.clone()),
            _ => {}
        }
    }

    fn converge(&mut self) {
        for _ in 0..600 {
            self.tick(1.0);
            let idle = self.pass(0.0);
            if idle && self.available() == self.pods.len() {
                return;
            }
        }
        panic!("it does not come to rest: {:#?}", self.pods);
    }
}

proptest! {
    #![proptest_config(ProptestConfig {
        cases: 1500,
        rng_seed: RngSeed::Fixed(8),
        failure_persistence: None,
        max_shrink_iters: 0,
        ..ProptestConfig::default()
    })]

    #[test]
    fn a_rollout_keeps_its_budgets_and_its_partition_and_converges(seed: u64) {
        let mut world = World::new(seed);
        world.converge();
        world.update = "a2";
        let pace = 0.2 + world.rng.f32();
        for _ in 0..world.rng.usize(..60) {
            world.mishap();
            world.pass(0.25);
            world.tick(pace);
        }
        world.converge();

        let Wanted { replicas, partition, paused, strategy, .. } = world.wanted;
        prop_assert_eq!(world.pods.len(), replicas);
        prop_assert!(world.pods.iter().all(|pod| !world.wanted.pods_to_delete.contains(&pod.name)));
        let could = |pod: &&Pod| strategy != Strategy::InPlaceOnly || pod.revision()[..1] == world.update[..1];
        let possible = world.pods.iter().filter(could).count();
        prop_assert!(paused || world.updated() >= possible.min(replicas - partition), "{:#?}", world.pods);
    }

    #[test]
    fn an_undisturbed_rollout_replaces_no_more_pods_than_it_must(seed: u64) {
        let mut world = World::new(seed);
        world.wanted.paused = false;
        world.converge();
        world.update = "a2";
        for _ in 0..30 {
            world.pass(0.25);
            world.tick(0.5);
        }
        world.converge();

        let Wanted { replicas, partition, max_surge, strategy, .. } = world.wanted;
        let due = replicas - partition;
        prop_assert_eq!(world.updated(), due);
        let needed = if strategy == Strategy::ReCreate { due } else { due.min(max_surge) };
        prop_assert!(world.made - replicas <= needed, "{} were made for {needed}", world.made - replicas);
    }
}

#[test]
fn a_plan_for_a_huge_set_is_bounded() {
    let huge = wanted(json!({"replicas": i32::MAX, "updateStrategy": {"maxSurge": "900%"}}));
    assert_eq!(plan(&huge, &super::revisions(), &[], at(0)).steps.len(), 64);
}
