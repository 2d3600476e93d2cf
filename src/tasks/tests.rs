use kube::{core::DynamicObject, runtime::watcher::Event};
use serde_json::json;
use tokio::{
    sync::mpsc::{UnboundedReceiver, UnboundedSender, unbounded_channel},
    task::JoinHandle,
    time::timeout,
};

use super::*;

const MOMENT: Duration = Duration::from_millis(20);
const AGES: Duration = Duration::from_secs(3600);

type Ending = fn() -> Next;

/// Each pass lasts until the test sends its ending.
struct Scripted {
    endings: UnboundedReceiver<Ending>,
    log: UnboundedSender<&'static str>,
}

impl Reconciler for Scripted {
    async fn pass(&mut self, _: &Waker) -> Next {
        self.log.send("pass").unwrap();
        self.endings.recv().await.unwrap()()
    }

    fn restart(&mut self) {
        self.log.send("restart").unwrap();
    }
}

struct Running {
    waker: Waker,
    task: JoinHandle<()>,
    endings: UnboundedSender<Ending>,
    log: UnboundedReceiver<&'static str>,
}

impl Running {
    /// A task in the middle of its first pass.
    async fn start(tasks: &Tasks) -> Self {
        let (waker, (endings, script), (logger, mut log)) =
            (Waker::default(), unbounded_channel(), unbounded_channel());
        let task = tokio::spawn(tasks.run(waker.clone(), Scripted { endings: script, log: logger }));
        assert_eq!(log.recv().await, Some("pass"));
        Self { waker, task, endings, log }
    }

    /// Returns what the task does next by itself.
    async fn end_pass(&mut self, ending: Ending) -> Vec<&'static str> {
        self.endings.send(ending).unwrap();
        logged(&mut self.log).await
    }
}

/// What has been logged once every task has gone to sleep.
async fn logged<T>(log: &mut UnboundedReceiver<T>) -> Vec<T> {
    for _ in 0..10 {
        tokio::task::yield_now().await;
    }
    std::iter::from_fn(|| log.try_recv().ok()).collect()
}

#[tokio::test]
async fn wakes_during_a_pass_cause_one_more() {
    let mut running = Running::start(&Tasks::default()).await;
    (0..3).for_each(|_| running.waker.wake());
    assert_eq!(running.end_pass(|| Next::Sleep(None)).await, ["pass"]);
    assert!(running.end_pass(|| Next::Sleep(None)).await.is_empty());
}

#[tokio::test]
async fn an_alarm_brings_a_pass_and_a_task_ends_when_told() {
    let (mut running, began) = (Running::start(&Tasks::default()).await, Instant::now());
    running.endings.send(|| Next::Sleep(Some(Instant::now() + MOMENT))).unwrap();
    assert!(running.log.recv().await.is_some() && began.elapsed() >= MOMENT);
    assert!(running.end_pass(|| Next::End).await.is_empty() && running.task.is_finished());
}

#[tokio::test]
async fn after_a_panic_a_task_starts_afresh_and_sleeps() {
    let mut running = Running::start(&Tasks::default()).await;
    assert_eq!(running.end_pass(|| panic!("a bug")).await, ["restart"]);
    running.waker.wake();
    assert_eq!(logged(&mut running.log).await, ["pass"]);
}

#[tokio::test]
async fn stopping_lets_a_pass_finish_and_starts_no_other() {
    let tasks = Tasks::default();
    let (mut running, mut stop) = (Running::start(&tasks).await, Box::pin(tasks.stop(AGES)));
    assert!(timeout(MOMENT, &mut stop).await.is_err() && !running.task.is_finished());
    running.waker.wake();
    assert!(running.end_pass(|| Next::Sleep(None)).await.is_empty());
    stop.await;
    assert_eq!(running.log.recv().await, None);
}

#[tokio::test]
async fn a_pass_that_outlasts_the_grace_is_cut_off() {
    let tasks = Tasks::default();
    let running = Running::start(&tasks).await;
    tasks.stop(MOMENT).await;
    running.task.await.unwrap();
}

/// Logs the value of each pass, and `None` when it is dropped.
struct Echo(Arc<UnboundedSender<Option<u64>>>);

impl ObjectReconciler for Echo {
    type Object = Option<u64>;
    type Shared = UnboundedSender<Option<u64>>;

    fn new(log: Arc<Self::Shared>) -> Self {
        Self(log)
    }

    async fn pass(&mut self, value: &Option<u64>, _: &Waker) -> Option<Instant> {
        self.0.send(*value).unwrap();
        None
    }
}

impl Drop for Echo {
    fn drop(&mut self) {
        self.0.send(None).unwrap();
    }
}

#[tokio::test]
async fn an_object_has_one_task_from_its_first_event_until_it_is_gone() {
    let object = |uid, value| serde_json::from_value(json!({"metadata": {"uid": uid}, "value": value})).unwrap();
    let (logger, mut log) = unbounded_channel();
    let mut tasks = PerObject::<Echo>::new(Arc::new(logger));
    for (event, expected) in [
        (Event::Apply(object("a", 1)), &[Some(1)][..]),
        (Event::Apply(object("a", 1)), &[]),
        (Event::Apply(object("a", 2)), &[Some(2)]),
        (Event::Apply(object("b", 3)), &[Some(3)]),
        (Event::Init, &[]),
        (Event::InitApply(object("a", 2)), &[]),
        (Event::InitDone, &[None]),
        (Event::Delete(object("a", 2)), &[None]),
        (Event::Apply(object("c", 4)), &[Some(4)]),
    ] {
        tasks.take_in(event, |object: DynamicObject| object.data["value"].as_u64());
        assert_eq!(logged(&mut log).await, expected);
    }
    drop(tasks);
    assert_eq!(logged(&mut log).await, [None]);
}
