//! Carries out a plan. It decides nothing, and each write names the very pod that the plan saw.

use futures::future::join_all;
use jiff::Timestamp;
use serde_json::{Value, json};

use super::{
    cache::Floor,
    claims::{self, Claim},
    history::History,
    plan::{Source, Step},
    pod::{INSTANCE, Pod},
    server::{Error, Kind, Object, Server},
    status::{Aspect, Problem},
    template::{Owner, gate_patch, merged, state_patch},
    wanted::Wanted,
};

const AT_ONCE: usize = 8;

pub struct Executor<'a> {
    pub server: &'a Server,
    pub set: &'a Owner,
    pub wanted: &'a Wanted,
    pub history: &'a History,
    /// The pods of all CloneSets in the namespace.
    pub neighbours: &'a [&'a Pod],
}

/// What came of the writes.
pub struct Done {
    pub floor: Floor,
    pub problems: Vec<Problem>,
}

impl Done {
    fn note(&mut self, aspect: Aspect, what: &str, result: Result<Floor, Error>) {
        self.floor = self.floor.max(*result.as_ref().unwrap_or(&Floor::Unknown));
        if let Some(error) = result.err().filter(|error| !error.is_stale()) {
            self.problems.push(Problem::failed(aspect, what, &error));
        }
    }
}

impl Executor<'_> {
    /// Takes in the pods that match the selector and have no owner, and lets go of those that no longer match.
    pub async fn transfer(&self, pods: &[&Pod], done: &mut Done) {
        for pod in pods {
            let reference = match pod.owner {
                None => self.set.reference(),
                Some(_) => json!({"$patch": "delete", "uid": self.set.uid}),
            };
            let result = self.patch(pod, json!({"metadata": {"ownerReferences": [reference]}})).await;
            done.note(Aspect::FailedScale, &format!("cannot change the owner of pod {}", pod.name), result);
        }
    }

    pub async fn run(&self, steps: &[Step<'_>], done: &mut Done) {
        let claims = match self.claims(steps).await {
            Ok(claims) => claims,
            Err(error) => {
                return done.problems.push(Problem::failed(Aspect::FailedScale, "cannot list claims", &error));
            }
        };
        let source = |step: &Step| if let Step::Create(source) = step { Some(*source) } else { None };
        let sources: Vec<_> = steps.iter().filter_map(source).collect();
        let ids = claims::instances(sources.len(), &self.set.uid, &claims, self.neighbours, claims::random_instance);
        for batch in sources.into_iter().zip(ids).collect::<Vec<_>>().chunks(AT_ONCE) {
            let results = join_all(batch.iter().map(|(source, id)| self.create(*source, id, &claims))).await;
            let known = done.problems.len();
            for (result, (_, id)) in results.into_iter().zip(batch) {
                done.note(Aspect::FailedScale, "cannot create a pod", result);
                // With its random part, each try's message would be a new status.
                let (name, any) = (self.set.child(id), self.set.child("*"));
                done.problems[known..].iter_mut().for_each(|it| it.message = it.message.replace(&name, &any));
            }
            // The rest would be refused alike, and each would leave its claims behind.
            if done.problems.len() > known {
                break;
            }
        }
        for batch in steps.chunks(AT_ONCE) {
            for (aspect, what, result) in
                join_all(batch.iter().map(|step| self.step(*step, &claims))).await.into_iter().flatten()
            {
                done.note(aspect, &what, result);
            }
        }
    }

    /// Read when they are needed, and never from a cache: they decide what is deleted.
    async fn claims(&self, steps: &[Step<'_>]) -> Result<Vec<Claim>, Error> {
        let needs = |step: &Step| match step {
            Step::Create(_) => !self.wanted.claim_templates.is_empty(),
            Step::Remove(pod) => !pod.claims.is_empty(),
            _ => false,
        };
        if !steps.iter().any(needs) {
            return Ok(Vec::new());
        }
        let claims = self.server.list::<Object>(Kind::Claim, INSTANCE).await?.items;
        Ok(claims.into_iter().map(|claim| claim.metadata.into()).collect())
    }

    async fn create(&self, source: Source, instance: &str, claims: &[Claim]) -> Result<Floor, Error> {
        for template in &self.wanted.claim_templates {
            let claim = self.set.claim(template, &self.wanted.selected, instance);
            if !claims.iter().any(|there| claim["metadata"]["name"] == there.name) {
                self.server.create(Kind::Claim, &claim).await?;
            }
        }
        let revision = if source == Source::Current { &self.history.current } else { &self.history.update };
        let pod =
            self.server.create(Kind::Pod, &self.set.pod(revision, &self.wanted.claim_templates, instance)).await?;
        tracing::info!(namespace = self.set.namespace, pod = pod.name, revision = revision.name, "created a pod");
        Ok(Floor::at(pod.resource_version.as_deref()))
    }

    /// A step on a pod that exists.
    async fn step(&self, step: Step<'_>, claims: &[Claim]) -> Option<(Aspect, String, Result<Floor, Error>)> {
        let (pod, result) = match step {
            Step::Create(_) => return None,
            Step::Remove(pod) => (pod, self.delete(pod, claims::going_with(pod, claims, self.neighbours)).await),
            Step::Clear(pod) => (pod, self.delete(pod, Vec::new()).await),
            Step::Mark(pod, state) => (pod, self.patch(pod, state_patch(state, Timestamp::now())).await),
            Step::OpenGate(pod) => (pod, self.gate(pod, true).await),
            Step::CloseGate(pod) => (pod, self.gate(pod, false).await),
            Step::Rewrite(pod) => {
                let patch = self.history.changes.get(pod.revision())?.patch(pod, &self.history.update);
                (pod, self.patch(pod, patch).await)
            }
        };
        Some(match step {
            Step::Remove(_) | Step::Clear(_) => {
                (Aspect::FailedScale, format!("cannot remove pod {}", pod.name), result)
            }
            _ => (Aspect::FailedUpdate, format!("cannot update pod {}", pod.name), result),
        })
    }

    /// The pod goes first: if that is refused, or the controller stops in between, the data is still there.
    async fn delete(&self, pod: &Pod, claims: Vec<&Claim>) -> Result<Floor, Error> {
        let deleted = self.server.delete(Kind::Pod, &pod.name, &pod.uid, Some(&pod.version)).await?;
        tracing::info!(namespace = self.set.namespace, pod = pod.name, "deleted a pod");
        for claim in claims {
            // Binding changes a claim's version at any time, so only its UID is held to.
            match self.server.delete(Kind::Claim, &claim.name, &claim.uid, None).await {
                Ok(_) => tracing::info!(namespace = self.set.namespace, claim = claim.name, "deleted its claim"),
                Err(error) if error.is_stale() => {}
                Err(error) => return Err(error),
            }
        }
        // A reply with the version that the pod had does not say when it went.
        Ok(Floor::at(deleted.resource_version.as_deref().filter(|version| *version != pod.version)))
    }

    async fn patch(&self, pod: &Pod, mut patch: Value) -> Result<Floor, Error> {
        patch["metadata"] = merged([&patch["metadata"], &json!({"resourceVersion": pod.version})]);
        Ok(Floor::at(self.server.patch(Kind::Pod, &pod.name, &patch).await?.resource_version.as_deref()))
    }

    /// Only this controller moves the gate, so it does not matter what the scheduler or the kubelet wrote meanwhile.
    async fn gate(&self, pod: &Pod, open: bool) -> Result<Floor, Error> {
        let patch = merged([&gate_patch(open, Timestamp::now()), &json!({"metadata": {"uid": pod.uid}})]);
        Ok(Floor::at(self.server.patch_pod_status(&pod.name, &patch).await?.resource_version.as_deref()))
    }
}
