use std::collections::BTreeMap;

use jiff::Timestamp;
use kube::ResourceExt;
use proptest::prelude::*;
use serde_json::{Value, json};

use super::{
    ImageListPullJob,
    plan::{self, Facts, Node, PODS_PER_NODE},
    pod::{self, Puller, Try},
    record,
    rules::Rules,
    types::Status,
};

/// A job and its pods, with a clock. Like a controller that restarts for every pass, it remembers nothing else.
struct World {
    job: ImageListPullJob,
    nodes: Vec<String>,
    pods: BTreeMap<String, (Try, Puller)>,
    started: Vec<Try>,
    now: Timestamp,
    due: Option<Timestamp>,
}

fn job(spec: Value) -> ImageListPullJob {
    serde_json::from_value(json!({"metadata": {"name": "pull", "uid": "u", "generation": 1}, "spec": spec})).unwrap()
}

impl World {
    fn new(nodes: usize, spec: Value) -> Self {
        let nodes = (1..=nodes).map(|number| format!("node-{number}")).collect();
        let now = "2030-01-01T00:00:00Z".parse().unwrap();
        Self { job: job(spec), nodes, pods: BTreeMap::new(), started: Vec::new(), now, due: None }
    }

    fn pass(&mut self) -> Status {
        let plan = plan::plan(&Facts {
            job: &self.job,
            rules: &Rules::of(&self.job.spec).unwrap(),
            nodes: &self.nodes.iter().map(|name| Node { name, uid: name }).collect::<Vec<_>>(),
            pods: &self.pods.iter().map(|(name, (_, pod))| (name.as_str(), pod)).collect(),
            refused: &BTreeMap::new(),
            now: self.now,
        });
        self.job.annotations_mut().insert(record::ANNOTATION.into(), plan.record.text());
        self.job.status = Some(plan.status.clone());
        self.pods.retain(|name, _| plan.keep.contains(name));
        self.due = plan.due;
        for next in &plan.start {
            let pod =
                Puller { uid: String::new(), job: "u".into(), created: self.now, terminating: false, ending: None };
            assert!(self.started.iter().all(|earlier| earlier.name != next.name), "{next:?} was started twice");
            self.pods.insert(next.name.clone(), (next.clone(), pod));
            self.started.push(next.clone());
        }
        if plan.start.is_empty() { plan.status } else { self.pass() }
    }

    fn end_pods(&mut self, ending: Result<(), String>) -> Status {
        self.pods.values_mut().for_each(|(_, pod)| pod.ending = Some(ending.clone()));
        self.pass()
    }

    /// Moves the clock to when the next pass is due, and says by how many seconds.
    fn wait(&mut self) -> i64 {
        let before = std::mem::replace(&mut self.now, self.due.expect("a pass is due"));
        self.pass();
        self.now.duration_since(before).as_secs()
    }
}

#[test]
fn a_failed_pull_is_retried_after_longer_and_longer_waits() {
    let mut world = World::new(1, json!({"images": ["a"]}));
    world.pass();
    for wait in [1, 2, 4] {
        assert_eq!(world.end_pods(Err("refused".into())).failed_image_statuses, []);
        assert_eq!(world.wait(), wait);
    }
    let status = world.end_pods(Err("refused".into()));
    assert_eq!(status.failed_image_statuses[0].message, "on node-1: refused");
    assert_eq!((status.completion_time, world.started.len()), (Some(world.now), 4));
}

#[test]
fn the_deadline_ends_even_a_paused_job() {
    let mut world =
        World::new(2, json!({"images": ["a"], "parallelism": 0, "completionPolicy": {"activeDeadlineSeconds": 60}}));
    world.pass();
    assert_eq!((world.wait(), world.started.len()), (61, 0));
    assert_eq!(
        world.pass().failed_image_statuses[0].message,
        "on node-1, node-2: not pulled within activeDeadlineSeconds"
    );
}

#[test]
fn a_job_that_never_ends_tries_again_without_changing_its_counts() {
    let spec = json!({"images": ["a"], "completionPolicy": {"type": "Never"}, "pullPolicy": {"backoffLimit": 0}});
    let mut world = World::new(1, spec);
    world.pass();
    world.end_pods(Err("offline".into()));
    assert_eq!((world.wait(), world.pods.len(), world.pass().failed_image_statuses.len()), (600, 1, 1));
    assert_eq!(world.end_pods(Ok(())).failed_image_statuses, []);
    assert_eq!((world.wait(), world.pods.len(), world.pass().succeeded), (86_400, 1, Some(1)));

    world.end_pods(Err("offline".into()));
    world.job.metadata.generation = Some(2);
    assert_eq!((world.pass().completion_time, world.pods.len()), (None, 1), "an edit retries at once");
}

#[test]
fn a_failing_node_does_not_stop_the_daily_refresh_of_the_others() {
    let (never, once) = (json!({"type": "Never"}), json!({"backoffLimit": 0}));
    let mut world =
        World::new(2, json!({"images": ["a"], "parallelism": 2, "completionPolicy": never, "pullPolicy": once}));
    world.pass();
    let (mut elapsed, mut good) = (0, Vec::new());
    while elapsed <= 2 * 86_400 {
        for (next, pod) in world.pods.values_mut() {
            good.extend((next.node == "node-1").then_some(elapsed));
            pod.ending = Some(if next.node == "node-1" { Ok(()) } else { Err("offline".into()) });
        }
        world.pass();
        elapsed += world.wait();
    }
    assert_eq!(good, [0, 86_400, 2 * 86_400]);
}

#[test]
fn a_job_made_from_the_yaml_of_another_starts_afresh() {
    let mut world = World::new(1, json!({"images": ["a"]}));
    world.pass();
    assert_eq!(world.end_pods(Ok(())).succeeded, Some(1));
    world.job.metadata.uid = Some("another".into());
    assert_eq!((world.pass().succeeded, world.pods.len()), (Some(0), 1));
}

#[test]
fn a_pod_has_pulled_once_the_kubelet_gets_past_the_pull() {
    let container = |phase: &str, id: &str, state: Value| json!({"phase": phase, "containerStatuses": [{"name": "pull", "imageID": id, "state": state}]});
    let waiting = |reason: &str| container("Pending", "", json!({"waiting": {"reason": reason, "message": "why"}}));
    for (status, expected) in [
        (json!({"phase": "Pending"}), None),
        (waiting("ContainerCreating"), None),
        (waiting("CreateContainerError"), Some(Ok(()))),
        (waiting("CreateContainerConfigError"), Some(Ok(()))),
        (container("Failed", "sha256:1", json!({"terminated": {"reason": "StartError"}})), Some(Ok(()))),
        (waiting("ErrImagePull"), Some(Err("ErrImagePull: why"))),
        (waiting("InvalidImageName"), Some(Err("InvalidImageName: why"))),
        (json!({"phase": "Failed", "reason": "OutOfpods", "message": "full"}), Some(Err("OutOfpods: full"))),
        (
            container("Failed", "", json!({"terminated": {"reason": "ContainerStatusUnknown"}})),
            Some(Err("the pod ended before the pull did")),
        ),
    ] {
        assert_eq!(pod::ending(&status), expected.map(|ending| ending.map_err(str::to_owned)), "{status}");
    }
}

#[test]
fn an_invalid_spec_names_its_field() {
    for (field, value) in [
        ("images", json!([])),
        ("images", json!(["a", "a"])),
        ("images", json!(["a b"])),
        ("completionPolicy", json!({"type": "never"})),
        ("completionPolicy", json!({"activeDeadlineSeconds": 0})),
        ("imagePullPolicy", json!("Never")),
        ("parallelism", json!(-1)),
        ("parallelism", json!("many")),
        ("pullPolicy", json!({"timeoutSeconds": 0})),
        ("podSelector", json!({"matchLabels": {"a": "b,c"}})),
    ] {
        let mut spec = json!({"images": ["a"]});
        spec[field] = value;
        let problem = Rules::of(&job(spec.clone()).spec).err().unwrap_or_else(|| panic!("{spec} passed"));
        assert!(problem.starts_with(&format!("spec.{field}")), "{problem}");
    }
}

proptest! {
    /// Each fate ends one pod: 0 pulls, 1 fails, and 2 lets the clock run. Once they are used up, every pull works.
    #[test]
    fn every_job_ends_within_its_bounds(
        nodes in 0..5usize,
        images in 1..7usize,
        parallelism in 1..4usize,
        retries in 0..3usize,
        fates in prop::collection::vec((0..3u8, any::<prop::sample::Index>()), 0..60),
    ) {
        let images: Vec<_> = (0..images).map(|number| format!("image-{number}")).collect();
        let spec = json!({"images": images, "parallelism": parallelism, "pullPolicy": {"backoffLimit": retries}});
        let mut world = World::new(nodes, spec);
        let mut pulled = Vec::new();
        let mut fates = fates.into_iter();
        let status = loop {
            let status = world.pass();
            if status.completion_time.is_some() {
                break status;
            }
            for (one, _) in world.pods.values() {
                let others = || world.pods.values().map(|(other, _)| other);
                prop_assert!(others().filter(|other| other.image == one.image).count() <= parallelism);
                prop_assert!(others().filter(|other| other.node == one.node).count() <= PODS_PER_NODE);
                prop_assert!(!pulled.contains(&(one.image.clone(), one.node.clone())), "pulled again");
            }
            let count = world.pods.len();
            let (fate, place) = fates.next().map_or((0, 0), |(fate, index)| (fate, index.index(count.max(1))));
            match (fate, world.pods.values_mut().nth(place)) {
                (0, Some((one, pod))) => {
                    pod.ending = Some(Ok(()));
                    pulled.push((one.image.clone(), one.node.clone()));
                }
                (1, Some((_, pod))) => pod.ending = Some(Err("refused".into())),
                _ => world.now = world.due.expect("an unfinished job has a pass due"),
            }
        };
        let everywhere = images.iter().filter(|image| pulled.iter().filter(|it| it.0 == **image).count() == nodes).count();
        prop_assert_eq!(status.succeeded, Some(everywhere as i32));
        prop_assert_eq!(status.failed_image_statuses.len(), images.len() - everywhere);
        prop_assert!(world.pods.is_empty() && world.started.len() <= nodes * images.len() * (retries + 1));
    }
}
