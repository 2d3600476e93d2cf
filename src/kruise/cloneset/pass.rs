//! One pass over one CloneSet: observe, plan, execute, report.

use std::sync::Arc;

use jiff::Timestamp;
use kube::core::SelectorExt;
use parking_lot::Mutex;
use serde::Deserialize;
use serde_json::{Value, json};

use super::{
    cache::{Cache, Floor},
    execute::{Done, Executor},
    history::{History, StoredRevisions},
    plan::plan,
    pod::{INSTANCE, Pod, Wire},
    server::{Error, Kind, Server},
    status::{Aspect, Problem, Reason, in_doubt, status},
    template::{Owner, Revision},
    types::{Spec, Status},
    wanted::Wanted,
};

/// The instance of a pod or claim that is only tried. No real one has a vowel.
const TRIAL: &str = "trial";

/// What one pass leaves to the next. All of it can be lost: it only saves requests.
#[derive(Default)]
pub struct Memory {
    floor: Floor,
    /// With the generation that it was read for.
    history: Option<(Option<i64>, History)>,
}

#[derive(Default)]
pub struct Outcome {
    pub wake: Option<Timestamp>,
    /// What went wrong that may go right at the next try.
    pub failure: Option<String>,
}

pub struct Pass<'a> {
    pub server: Server,
    pub set: Owner,
    pub cache: &'a Mutex<Cache>,
    pub memory: &'a mut Memory,
}

impl Pass<'_> {
    pub async fn run(mut self) -> Result<Outcome, Error> {
        // Never from a cache: a set that was just deleted, or whose pods were just orphaned, must make no more.
        let mut object = self.server.get(Kind::Set, &self.set.name).await?;
        if object["metadata"]["uid"] != self.set.uid || !object["metadata"]["deletionTimestamp"].is_null() {
            return Ok(Outcome::default());
        }
        let generation = object["metadata"]["generation"].as_i64();
        let before = Status::deserialize(&object["status"]).unwrap_or_default();
        let neighbours = self.neighbours().await?;
        let neighbours: Vec<&Pod> = neighbours.iter().map(Arc::as_ref).collect();
        let own = |pod: &&Pod| pod.owner.as_ref() == Some(&self.set.uid);
        let pods: Vec<&Pod> = neighbours.iter().copied().filter(own).collect();
        let now = Timestamp::now();

        let (after, wake, problems) = match self.accept(&object["spec"], generation, &before).await {
            Err(problem) => {
                let problems = vec![problem];
                (status(&before, generation, None, &pods, &problems, now), None, problems)
            }
            Ok((wanted, mut history)) => {
                if self.forget_deleted(&object, &wanted, &pods).await? {
                    return Ok(Outcome::default());
                }
                let (wake, problems) = self.act(&wanted, &mut history, &pods, &neighbours, now).await;
                let after = status(&before, generation, Some((&wanted, &history)), &pods, &problems, now);
                self.memory.history = Some((generation, history));
                (after, wake, problems)
            }
        };
        if after != before {
            object["status"] = json!(after);
            self.server.replace_set_status(&self.set.name, &object).await?;
        }
        let failure = problems.into_iter().find(|problem| problem.reason == Reason::RequestFailed);
        Ok(Outcome { wake, failure: failure.map(|problem| problem.message) })
    }

    /// The pods of all CloneSets in the namespace, with every write of this set's earlier passes.
    async fn neighbours(&mut self) -> Result<Vec<Arc<Pod>>, Error> {
        if let Some(pods) = self.cache.lock().pods(&self.set.namespace, self.memory.floor) {
            return Ok(pods);
        }
        let list = self.server.list::<Wire>(Kind::Pod, INSTANCE).await?;
        self.memory.floor = Floor::at(list.metadata.resource_version.as_deref());
        Ok(list.items.into_iter().map(|wire| Arc::new(wire.into())).collect())
    }

    /// Checks the spec, and records its template as the newest revision.
    async fn accept(
        &mut self,
        spec: &Value,
        generation: Option<i64>,
        before: &Status,
    ) -> Result<(Wanted, History), Problem> {
        let spec = Spec::deserialize(spec).map_err(|error| Problem::invalid(format_args!("spec: {error}")))?;
        let wanted = Wanted::of(spec, before.label_selector.as_deref()).map_err(Problem::invalid)?;
        if let Some((_, history)) = self.memory.history.take().filter(|(read_for, _)| *read_for == generation) {
            return Ok((wanted, history));
        }
        let failed = |error| Problem::failed(Aspect::FailedUpdate, "cannot record the revision", &error);
        let revisions = StoredRevisions::read(&self.server, &self.set, &wanted).await.map_err(failed)?;
        self.try_claims(&wanted).await?;
        // The claim templates shape the pod too, and no revision records them. Scaling to nothing needs no new pod.
        if !revisions.ends_with(&wanted.template) || (wanted.replicas > 0 && in_doubt(before, generation)) {
            self.try_pod(&wanted).await?;
        }
        let history = revisions.record(&self.server, &self.set, &wanted, before).await.map_err(failed)?;
        Ok((wanted, history))
    }

    /// No pod may be deleted for the sake of one that the API server will not take.
    async fn try_pod(&self, wanted: &Wanted) -> Result<(), Problem> {
        let revision = Revision { name: self.set.child(TRIAL), template: wanted.template.clone() };
        match self.server.dry_run(Kind::Pod, &self.set.pod(&revision, &wanted.claim_templates, TRIAL)).await {
            Ok(_) => Ok(()),
            // Both are checked last, and a full quota has room again once the old pod is gone.
            Err(error) if error.is_over_quota() || error.is_name_taken() => Ok(()),
            Err(error) => {
                let aspect = if error.is_invalid() { Aspect::InvalidSpec } else { Aspect::FailedUpdate };
                Err(Problem::failed(aspect, "spec.template: a dry run of its pod failed", &error))
            }
        }
    }

    async fn try_claims(&self, wanted: &Wanted) -> Result<(), Problem> {
        for template in &wanted.claim_templates {
            let tried = self.server.dry_run(Kind::Claim, &self.set.claim(template, &wanted.selected, TRIAL)).await;
            if let Some(error) = tried.err().filter(Error::is_invalid) {
                return Err(Problem::failed(
                    Aspect::InvalidSpec,
                    "spec.volumeClaimTemplates: a dry run failed",
                    &error,
                ));
            }
        }
        Ok(())
    }

    /// Drops the names of pods that are gone from `podsToDelete`, before a new pod can get one of them. Returns whether
    /// it did, which is a new generation and so the next pass's work.
    async fn forget_deleted(&self, object: &Value, wanted: &Wanted, pods: &[&Pod]) -> Result<bool, Error> {
        let there = |name: &&String| pods.iter().any(|pod| pod.name == **name && !pod.terminating);
        let left: Vec<_> = wanted.pods_to_delete.iter().filter(there).collect();
        if left.len() == wanted.pods_to_delete.len() {
            return Ok(false);
        }
        let patch = json!({
            "metadata": {"resourceVersion": object["metadata"]["resourceVersion"]},
            "spec": {"scaleStrategy": {"podsToDelete": (!left.is_empty()).then_some(left)}},
        });
        self.server.patch(Kind::Set, &self.set.name, &patch).await.map(|_| true)
    }

    async fn act(
        &mut self,
        wanted: &Wanted,
        history: &mut History,
        pods: &[&Pod],
        neighbours: &[&Pod],
        now: Timestamp,
    ) -> (Option<Timestamp>, Vec<Problem>) {
        let mut done = Done { floor: self.memory.floor, problems: Vec::new() };
        let misplaced = |pod: &&Pod| match &pod.owner {
            _ if pod.terminating => false,
            None => wanted.selector.matches(&pod.labels),
            Some(owner) => *owner == self.set.uid && !wanted.selector.matches(&pod.labels),
        };
        let misplaced: Vec<_> = neighbours.iter().copied().filter(misplaced).collect();
        if !misplaced.is_empty() {
            let executor = Executor { server: &self.server, set: &self.set, wanted, history, neighbours };
            executor.transfer(&misplaced, &mut done).await;
            self.memory.floor = done.floor;
            return (None, done.problems);
        }

        history.advance(pods, wanted.replicas);
        let plan = plan(wanted, &history.revisions(), pods, now);
        Executor { server: &self.server, set: &self.set, wanted, history, neighbours }
            .run(&plan.steps, &mut done)
            .await;
        self.memory.floor = done.floor;
        done.problems.extend((plan.stuck > 0).then(|| Problem::stuck(plan.stuck)));
        if let Err(error) = history.trim(&self.server, pods, wanted.history_limit).await {
            done.problems.push(Problem::failed(Aspect::FailedUpdate, "cannot delete an old revision", &error));
        }
        // A write that lost a race is tried again at once: what it lost to, such as a quota's count, may be no event.
        let raced = done.floor == Floor::Unknown && done.problems.is_empty() && !plan.steps.is_empty();
        (if raced { Some(now) } else { plan.wake }, done.problems)
    }
}
