//! One object's questions to registries, asked in the background so that a dead registry holds up nothing else.
//!
//! Tags are resolved in rounds, one each `interval`. A digest is verified and pulled once.

use std::{
    collections::HashMap,
    sync::Arc,
    time::{Duration, Instant},
};

use tokio::sync::oneshot;

use super::{
    Class, Outcome,
    report::{Alarm, Report},
    spec::{Access, Timing, stored_digest},
    store::Waker,
};
use crate::{
    api::{ConditionStatus, ConditionType, Custom, Digest, Moment, Reason, Resolution, Spec, Status, Summary},
    cluster::Task,
    pallet::{Artifact, Definition, Selection},
    registry::{Reference, Registry, Repository, Version, Wanted},
};

const LONGEST_PAUSE: Duration = Duration::from_secs(600);

pub struct Query {
    pub reference: Reference,
    pub access: Access,
    pub selection: Selection,
}

/// An artifact that is verified, and whose chosen layers are in the cache.
#[derive(Clone)]
pub struct Pulled {
    pub digest: Digest,
    pub artifact: Arc<Artifact>,
    pub definition: Option<Arc<Definition>>,
}

/// `None` while the question is still out.
pub type Answer<T> = Option<Result<T, Outcome>>;

struct Slot<T> {
    running: Option<(Task, oneshot::Receiver<Result<T, Outcome>>)>,
    began: Instant,
    last: Answer<T>,
    ended: Instant,
    failures: u32,
    used: bool,
}

impl<T: Clone + Send + 'static> Slot<T> {
    fn new() -> Self {
        let now = Instant::now();
        Self { running: None, began: now, last: None, ended: now, failures: 0, used: true }
    }

    /// Takes in the answer, if it has come.
    fn collect(&mut self) {
        self.used = true;
        let Some((_, answer)) = &mut self.running else { return };
        let answer = match answer.try_recv() {
            Err(oneshot::error::TryRecvError::Empty) => return,
            Err(_) => {
                Err(Outcome::new(Reason::InvalidArtifact, "reading the artifact failed unexpectedly; see the log"))
            }
            Ok(answer) => answer,
        };
        self.failures = if answer.is_ok() { 0 } else { self.failures + 1 };
        (self.running, self.last, self.ended) = (None, Some(answer), Instant::now());
    }

    fn start(&mut self, waker: &Waker, question: impl Future<Output = Result<T, Outcome>> + Send + 'static) {
        let (waker, (reply, answer)) = (waker.clone(), oneshot::channel());
        let task = Task::spawn(async move {
            // Nobody may be asking any more.
            let _ = reply.send(Box::pin(question).await);
            waker.wake();
        });
        (self.running, self.began) = (Some((task, answer)), Instant::now());
    }
}

pub struct Sources {
    registry: Registry,
    waker: Waker,
    /// When the present round began. Only answers to questions asked since then count.
    round: Instant,
    /// The part of the interval that this round lasts, which keeps a fleet from asking in step.
    jitter: f32,
    /// A failed pull from before this is tried again at once.
    demanded: Instant,
    retry: Duration,
    tags: HashMap<(Reference, u64), Slot<Digest>>,
    pulls: HashMap<(Repository, Digest, Selection, u64), Slot<Pulled>>,
    pinned: Vec<Digest>,
}

impl Sources {
    pub fn new(registry: Registry, waker: Waker) -> Self {
        let now = Instant::now();
        let (tags, pulls) = Default::default();
        Self {
            registry,
            waker,
            round: now,
            jitter: jitter(),
            demanded: now,
            retry: Duration::ZERO,
            tags,
            pulls,
            pinned: Vec::new(),
        }
    }

    pub fn round(&self) -> Instant {
        self.round
    }

    /// Starts a new round, unless one has begun since `since`.
    pub fn refresh(&mut self, since: Instant) {
        if self.round < since {
            (self.round, self.jitter) = (Instant::now(), jitter());
        }
    }

    /// Asks everything again that failed or may have moved.
    pub fn demand(&mut self) {
        self.demanded = Instant::now();
        self.round = self.demanded;
    }

    /// Begins a pass. After a failure, rounds come at the shorter of the two intervals: the mend is often a new push.
    pub fn begin(&mut self, timing: Timing, last: Option<Reason>) {
        self.retry = timing.retry;
        if self.next_round(timing, last).is_some_and(|due| due <= Instant::now()) {
            self.refresh(Instant::now());
        }
    }

    fn next_round(&self, timing: Timing, last: Option<Reason>) -> Option<Instant> {
        let failed =
            last.is_some_and(|it| it != Reason::RolledBack && matches!(Class::of(it), Class::Failed | Class::Stalled));
        let failed = failed || self.tags.values().any(|slot| slot.failures > 0);
        let period = if failed { timing.interval.min(timing.retry) } else { timing.interval };
        let ended =
            self.tags.values().map(|slot| slot.running.is_none().then_some(slot.ended)).collect::<Option<Vec<_>>>()?;
        Some(ended.into_iter().max()? + period.mul_f32(self.jitter))
    }

    /// Ends a pass: drops the questions that it did not ask, and sets the alarm for the next ones.
    pub fn end(&mut self, timing: Timing, last: Option<Reason>, alarm: &mut Alarm) {
        // Until a tag has answered, the pass cannot know which pulls it will want.
        let asking = self.tags.values().any(|slot| slot.used && slot.running.is_some());
        self.tags.retain(|_, slot| std::mem::take(&mut slot.used) || asking);
        self.pulls.retain(|_, slot| std::mem::take(&mut slot.used) || asking);
        if !asking {
            let retries = self.pulls.values().filter_map(|slot| retry_time(slot, self.retry));
            retries.chain(self.next_round(timing, last)).for_each(|time| alarm.at(time));
        }
    }

    /// What the reference stands for in this round.
    pub fn resolve(&mut self, query: &Query) -> Answer<Digest> {
        if let Version::Digest(digest) = query.reference.version {
            return Some(Ok(digest));
        }
        let slot = self.tags.entry((query.reference.clone(), query.access.mark)).or_insert_with(Slot::new);
        slot.collect();
        if slot.running.is_none() && (slot.last.is_none() || slot.began < self.round) {
            let (registry, reference, login) =
                (self.registry.clone(), query.reference.clone(), query.access.login.clone());
            slot.start(&self.waker, async move { Ok(registry.resolve(&reference, &login).await?.digest) });
        }
        slot.last.clone().filter(|_| slot.running.is_none())
    }

    pub fn pull(&mut self, query: &Query, digest: Digest) -> Answer<Pulled> {
        let key = (query.reference.repository.clone(), digest, query.selection.clone(), query.access.mark);
        let slot = self.pulls.entry(key.clone()).or_insert_with(Slot::new);
        slot.collect();
        let due = retry_time(slot, self.retry).is_some_and(|time| time <= Instant::now() || slot.began < self.demanded);
        if due || (slot.running.is_none() && slot.last.is_none()) {
            let (registry, Access { login, keys, .. }) = (self.registry.clone(), query.access.clone());
            slot.start(&self.waker, async move {
                let (repository, digest, selection, _) = key;
                if let Some(keys) = keys {
                    registry.verify(&repository, &digest, &login, &keys).await?;
                }
                let artifact = registry.fetch(&repository, &digest, &login, Wanted::Layers(&selection)).await?;
                let definition = artifact.definition(registry.cache())?.map(Arc::new);
                Ok(Pulled { digest, artifact: Arc::new(artifact), definition })
            });
        }
        slot.last.clone().filter(|_| slot.running.is_none())
    }

    /// The artifact that the reference stands for in this round.
    pub fn latest(&mut self, query: &Query) -> Answer<Pulled> {
        self.resolve(query)?.map_or_else(|error| Some(Err(error)), |digest| self.pull(query, digest))
    }

    /// The artifact that the reference stood for when it was last stored, or else the latest.
    pub fn known(&mut self, query: &Query, stored: &[Resolution]) -> Answer<Pulled> {
        let reference = query.reference.to_string();
        match stored.iter().find(|it| it.reference == reference).and_then(|it| stored_digest(&it.digest)) {
            Some(digest) => self.pull(query, digest),
            None => self.latest(query),
        }
    }

    /// For an artifact that the cache has lost.
    pub fn forget(&mut self, digest: &Digest) {
        self.pulls.retain(|(_, pulled, ..), _| pulled != digest);
        self.waker.wake();
    }

    /// Keeps these artifacts from being evicted. A failure is tried again at the next call.
    pub async fn pin<'a>(&mut self, holder: String, digests: impl IntoIterator<Item = &'a String>) {
        let mut digests: Vec<_> = digests.into_iter().filter_map(|digest| stored_digest(digest)).collect();
        digests.sort();
        digests.dedup();
        if digests != self.pinned {
            let cache = self.registry.cache().clone();
            match tokio::task::spawn_blocking(move || cache.pin(&holder, &digests).map(|()| digests)).await {
                Ok(Ok(digests)) => self.pinned = digests,
                Ok(Err(error)) => tracing::warn!(%error, "cannot mark artifacts as in use in the cache"),
                Err(_) => {}
            }
        }
    }
}

fn jitter() -> f32 {
    0.9 + fastrand::f32() / 10.0
}

/// A download that arrives corrupt, or finds no room, has cost a poor link its whole size, so those pauses grow.
fn retry_time<T>(slot: &Slot<T>, retry: Duration) -> Option<Instant> {
    let error = slot.last.as_ref().filter(|_| slot.running.is_none())?.as_ref().err()?;
    let costly = matches!(error.reason, Reason::InvalidArtifact | Reason::ArtifactTooLarge | Reason::CacheFailed);
    let grown = retry.saturating_mul(1 << slot.failures.saturating_sub(1).min(10)).min(LONGEST_PAUSE);
    Some(slot.ended + if costly { grown.max(retry) } else { retry })
}

/// Whether a failure with this reason says nothing about the artifact, so that the last one stands.
pub fn is_outage(reason: Reason) -> bool {
    matches!(reason, Reason::RegistryUnavailable | Reason::CacheFailed)
}

/// Whether a pass may go on with the stored resolution while the registry is being asked. Not after a refusal; and
/// someone who changes the spec or asks for a pass expects the tag as it is now.
pub fn last_answer_stands<S: Spec>(report: &Report<S>, object: &Custom<S>) -> bool {
    let last = report
        .status
        .summary()
        .conditions
        .get(ConditionType::SourceAvailable)
        .filter(|it| it.status == ConditionStatus::False);
    report.is_current(object) && last.is_none_or(|last| Reason::parse(&last.reason).is_some_and(is_outage))
}

/// Sets the SourceAvailable condition.
pub fn note_availability(summary: &mut Summary, generation: i64, failure: Option<&Outcome>) {
    let at = Moment::new(generation, jiff::Timestamp::now());
    let conditions = &mut summary.conditions;
    let Some(failure) = failure else {
        return conditions.set(
            ConditionType::SourceAvailable,
            ConditionStatus::True,
            Reason::Resolved,
            "the registry has answered",
            at,
        );
    };
    // The wording of an outage varies from try to try, and each change would be a write.
    let known = conditions.get(ConditionType::SourceAvailable).is_some_and(|it| it.reason == failure.reason.as_str());
    if !(known && is_outage(failure.reason)) {
        conditions.set(
            ConditionType::SourceAvailable,
            ConditionStatus::False,
            failure.reason,
            &super::outcome::shorten(&failure.message, 1000),
            at,
        );
    }
}
