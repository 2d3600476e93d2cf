//! `spec.prePull`: a new revision waits until ImageListPullJobs have put its images on the nodes.
//!
//! The jobs are no part of the inventory. They are found by a label, and go once no revision waits for them.

use std::{
    sync::Arc,
    time::{Duration, Instant},
};

use serde::Deserialize;
use serde_json::{Value, json};

use super::{
    Pass,
    converge::Mode,
    target::{Bodies, Target},
};
use crate::{
    api::{GroupKind, ObjectId, PalletSpec, Reason, Sending, Spec, names},
    cluster::{self, ApiError, Change, Follow, Metadata, Request, Resource, Task, escape},
    controller::{
        Outcome,
        outcome::{count, list},
        revision::Revision,
    },
    plan::pulls::{Login, Pull, distributes, labels_after, pulls},
    render::Object,
};

const GROUP: &str = "apps.kruise.io";
const KIND: &str = "ImageListPullJob";
const VERSION: &str = "v1alpha1";
/// How long a job may go unnoticed before nothing is taken to serve its kind.
const UNSERVED_AFTER: Duration = Duration::from_secs(30);
const INSTALL: &str = "run `lumper install --serve ImageListPullJob`, or install OpenKruise with its ImagePullJobGate; \
                       or set spec.prePull to false";

#[derive(Default)]
pub struct Memory {
    wait: Option<Box<Wait>>,
    /// Whether the pallet may have jobs; unknown after a restart.
    has_jobs: Option<bool>,
}

struct Wait {
    revision: String,
    pulls: Arc<[Pull]>,
    /// When the last job was created.
    since: Instant,
    /// What went wrong last. It is reported through the next try too, so that the status does not flap.
    failure: Option<String>,
    retry: Option<Instant>,
    watch: Option<Task>,
}

impl Memory {
    /// A failed pull is tried again now, since the spec has changed or someone has asked.
    pub fn hasten(&mut self) {
        self.wait.iter_mut().flat_map(|wait| &mut wait.retry).for_each(|retry| *retry = Instant::now());
    }
}

#[derive(Deserialize)]
struct Job {
    metadata: Metadata,
    #[serde(default)]
    spec: Value,
    #[serde(default)]
    status: Value,
}

impl Job {
    fn is(&self, pull: &Pull) -> bool {
        self.metadata.name == pull.name && self.metadata.namespace == pull.namespace
    }

    fn pulled(&self) -> usize {
        self.status["succeeded"].as_u64().and_then(|count| count.try_into().ok()).unwrap_or_default()
    }

    fn has_ended(&self) -> bool {
        self.status["completionTime"].is_string()
    }

    fn has_failed(&self) -> bool {
        self.has_ended() && self.status["succeeded"] != self.status["desired"]
    }

    fn failures(&self) -> impl Iterator<Item = String> {
        let text = |value: &Value| value.as_str().unwrap_or_default().to_owned();
        let failed = self.status["failedImageStatuses"].as_array().into_iter().flatten();
        failed.map(move |it| format!("{} ({})", text(&it["name"]), text(&it["message"])))
    }
}

fn failed(message: impl Into<String>) -> Outcome {
    Outcome::new(Reason::PrePullFailed, message)
}

fn refused(what: &str, error: ApiError) -> Outcome {
    if error.is_transient() { error.into() } else { failed(format!("spec.prePull cannot create {what}: {error}")) }
}

impl Pass<'_> {
    /// Returns once every image of the revision is on the nodes.
    pub(super) async fn pre_pull(&mut self, revision: &Revision, target: &Target) -> Result<(), Outcome> {
        if !self.pallet.spec.pre_pull {
            return Ok(());
        }
        let mut wait = match self.actor.pre_pull.wait.take().filter(|wait| wait.revision == revision.id()) {
            Some(wait) => wait,
            None => {
                let seed = format!("{} {}", self.pallet.uid(), revision.id());
                let pulls = pulls(self.pallet.name(), &seed, self.bodies(revision).await?.objects.values()).into();
                let revision = revision.id().into();
                Box::new(Wait { revision, pulls, since: Instant::now(), failure: None, retry: None, watch: None })
            }
        };
        let outcome = if wait.pulls.is_empty() { Ok(()) } else { self.await_pulls(revision, target, &mut wait).await };
        self.actor.pre_pull.wait = Some(wait);
        outcome
    }

    async fn await_pulls(&mut self, revision: &Revision, target: &Target, wait: &mut Wait) -> Result<(), Outcome> {
        let Some((kind, jobs)) = self.pull_jobs().await? else {
            wait.watch = None;
            return Err(failed(format!("spec.prePull needs the kind {KIND}, which the cluster lacks: {INSTALL}")));
        };
        wait.watch.get_or_insert_with(|| self.watch_pull_jobs(&kind));
        self.actor.pre_pull.has_jobs = Some(true);

        let retrying = wait.retry.take_if(|retry| *retry <= Instant::now()).is_some();
        let stays = |job: &Job| wait.pulls.iter().any(|pull| job.is(pull)) && !(retrying && job.has_failed());
        let (jobs, stale): (Vec<_>, Vec<_>) = jobs.into_iter().partition(stays);
        for job in &stale {
            self.delete_pull_job(&kind, job).await?;
        }
        for pull in wait.pulls.iter().filter(|pull| !jobs.iter().any(|job| job.is(pull))) {
            self.create_pull_job(revision, target, &kind, pull).await?;
            wait.since = Instant::now();
        }

        if jobs.len() == wait.pulls.len() && jobs.iter().all(|job| job.has_ended() && !job.has_failed()) {
            return Ok(());
        }
        let mut failures: Vec<_> = jobs.iter().flat_map(Job::failures).collect();
        if let Some(job) = jobs.iter().find(|job| job.has_failed()) {
            self.alarm.at(*wait.retry.get_or_insert_with(|| Instant::now() + self.timing.retry));
            failures.extend(failures.is_empty().then(|| format!("the images of {KIND} {}", job.metadata.name)));
        }
        if !failures.is_empty() {
            wait.failure = Some(list(failures.into_iter()));
        }
        let digest = revision.pulled.digest.short();
        if let Some(failure) = &wait.failure {
            return Err(failed(format!(
                "cannot pull {failure}, so {digest} is not applied. Check the image's name, its pull secret and the \
                 node's link; it is tried again after spec.retryInterval"
            )));
        }
        if jobs.iter().any(|job| job.status["startTime"].is_null()) {
            let patience = wait.since + UNSERVED_AFTER.min(self.timing.timeout);
            if patience <= Instant::now() {
                return Err(failed(format!("no controller has started the {KIND} of spec.prePull: {INSTALL}")));
            }
            self.alarm.at(patience);
        }
        let (pulled, all) =
            (jobs.iter().map(Job::pulled).sum::<usize>(), wait.pulls.iter().map(|it| it.images.len()).sum());
        Err(Outcome::new(Reason::PrePulling, format!("{pulled} of {} of {digest} on the nodes", count(all, "image"))))
    }

    fn pull_job_selector(&self) -> String {
        format!("{}={}", names::PRE_PULL_LABEL, self.pallet.uid())
    }

    /// The pallet's jobs, if their kind is served. They are few and short-lived, so they are read afresh, not cached.
    async fn pull_jobs(&self) -> Result<Option<(Arc<Resource>, Vec<Job>)>, ApiError> {
        let Some(kind) = self.cluster.discovery.at(&GroupKind::new(GROUP, KIND), VERSION).await? else {
            return Ok(None);
        };
        let request = Request::get(kind.collection(None)).with("labelSelector", &self.pull_job_selector());
        match cluster::list::all(&self.cluster.client, request).await {
            Err(error) if error.is_unserved() => {
                self.cluster.discovery.forget(GROUP);
                Ok(None)
            }
            jobs => Ok(Some((kind, jobs?))),
        }
    }

    fn watch_pull_jobs(&self, kind: &Resource) -> Task {
        let (client, waker) = (self.context.cluster.client.clone(), self.actor.waker.clone());
        let follow =
            Follow { client, collection: kind.collection(None), selector: self.pull_job_selector(), whole: false };
        Task::spawn(async move {
            let wake = |change: Change| {
                if !matches!(change, Change::Listing | Change::Failing(_)) {
                    waker.wake();
                }
            };
            follow.run(wake).await;
            waker.wake();
        })
    }

    async fn create_pull_job(
        &mut self,
        revision: &Revision,
        target: &Target,
        kind: &Resource,
        pull: &Pull,
    ) -> Result<(), Outcome> {
        self.make_room(revision, target, &pull.namespace).await?;
        let bodies = self.bodies(revision).await?;
        let metadata = |name: &str| {
            let (pallet, uid) = (self.pallet.name(), self.pallet.uid());
            let owner = json!({"apiVersion": names::API_VERSION, "kind": PalletSpec::KIND, "name": pallet, "uid": uid});
            json!({"name": name, "labels": {names::PRE_PULL_LABEL: uid}, "ownerReferences": [owner]})
        };
        let mut secrets = self.pull_secrets(&bodies, pull).await?;
        let mut copies = Vec::new();
        for (number, name) in secrets.iter_mut().enumerate() {
            // The revision's own Secret may be new or changed, and must not replace the running one's yet.
            let Some(mut copy) = self.shipped_secret(&bodies, &pull.namespace, name).await? else { continue };
            *name = format!("{}-{number}", pull.name);
            copy["metadata"] = metadata(name);
            copies.push((secret_path(&pull.namespace, name), copy));
        }
        let mut spec = json!({
            "images": pull.images,
            "pullSecrets": secrets,
            "parallelism": 3,
            // A link may be slow, and the pallet retries by itself.
            "pullPolicy": {"backoffLimit": 2, "timeoutSeconds": 1800},
            "completionPolicy": {"type": "Always"},
        });
        if !pull.nodes.is_null() {
            spec["selector"] = pull.nodes.clone();
        }
        let job = json!({"apiVersion": format!("{GROUP}/{VERSION}"), "kind": KIND, "metadata": metadata(&pull.name), "spec": spec});
        let client = &self.cluster.client;
        let create = Request::create(kind.collection(Some(&pull.namespace)), &job).by(names::FIELD_MANAGER);
        // A refused job must leave no copy behind, since only a job leads to its copies.
        if !copies.is_empty() {
            client.call(create.clone().dry_run()).await.map_err(|error| refused("its pull job", error))?;
        }
        for (path, copy) in copies {
            let sent = client.call(Request::apply(path, names::FIELD_MANAGER, &copy)).await;
            sent.map_err(|error| refused("a copy of a pull secret", error))?;
        }
        client.call(create).await.map(drop).map_err(|error| refused("its pull job", error))
    }

    /// Creates a namespace that the revision would create anyway. One that exists is left as it is.
    async fn make_room(&mut self, revision: &Revision, target: &Target, namespace: &str) -> Result<(), Outcome> {
        let id = ObjectId::of_namespace(namespace);
        if self.cluster.look_up(&id, "v1").await?.is_some() {
            return Ok(());
        }
        if let Some(shipped) = target.wanted.iter().find(|wanted| wanted.id == id) {
            self.save_intent().await?;
            self.take_step(revision, target, std::slice::from_ref(shipped), Mode::RollOut).await?;
        } else if target.default_namespace.as_deref() == Some(namespace) {
            self.cluster.ensure_namespace(namespace).await.map_err(|error| refused("the default namespace", error))?;
        }
        Ok(())
    }

    async fn pull_secrets(&self, bodies: &Bodies, pull: &Pull) -> Result<Vec<String>, ApiError> {
        let id = match &pull.login {
            Login::Secrets(names) => return Ok(names.clone()),
            Login::Account(name) => ObjectId::new(&pull.namespace, name, "", "ServiceAccount"),
        };
        let shipped = self.as_sent(bodies.objects.get(&id)).await?;
        // Where the manifest names none, someone else may have added some.
        let account = match shipped.filter(|account| account["imagePullSecrets"].is_array()) {
            Some(account) => account,
            None => self.cluster.fetch(&id, "v1").await?.unwrap_or_default(),
        };
        Ok(Login::secrets(&account))
    }

    /// The object's manifest, unless it is a placeholder that will not be written.
    async fn as_sent(&self, object: Option<&Object>) -> Result<Option<Value>, ApiError> {
        let Some(object) = object else { return Ok(None) };
        let sent = match object.directives.sending {
            Sending::Always => true,
            Sending::Once => self.cluster.look_up(&object.id, &object.version).await?.is_none(),
            Sending::Never => false,
        };
        Ok(sent.then(|| object.value()))
    }

    /// The Secret that the revision will put under this name, by itself or through a ResourceDistribution.
    async fn shipped_secret(&self, bodies: &Bodies, namespace: &str, name: &str) -> Result<Option<Value>, ApiError> {
        let (id, home) = (ObjectId::new(namespace, name, "", "Secret"), ObjectId::of_namespace(namespace));
        if let Some(plain) = self.as_sent(bodies.objects.get(&id)).await? {
            return Ok(Some(plain));
        }
        let holds_it = |object: &&Object| {
            object.id.pair() == (GROUP, "ResourceDistribution") && {
                let resource = &object.value()["spec"]["resource"];
                resource["kind"] == "Secret" && resource["metadata"]["name"] == name
            }
        };
        for object in bodies.objects.values().filter(holds_it).collect::<Vec<_>>() {
            let Some(distribution) = self.as_sent(Some(object)).await? else { continue };
            let shipped = self.as_sent(bodies.objects.get(&home)).await?;
            let live = self.cluster.fetch(&home, "v1").await?.unwrap_or_default();
            let labels = labels_after(self.pallet.name(), &home, &live, shipped.as_ref());
            if distributes(&distribution, namespace, &labels, self.cluster.fetch(&id, "v1").await?.as_ref()) {
                return Ok(Some(distribution["spec"]["resource"].clone()));
            }
        }
        Ok(None)
    }

    async fn delete_pull_job(&self, kind: &Resource, job: &Job) -> Result<(), ApiError> {
        let Metadata { name, namespace, uid, .. } = &job.metadata;
        let secrets = job.spec["pullSecrets"].as_array().into_iter().flatten().filter_map(Value::as_str);
        for copy in secrets.filter(|secret| secret.starts_with(name)) {
            self.cluster.client.find::<Value>(Request::delete(secret_path(namespace, copy), &json!({})), copy).await?;
        }
        let options = json!({"preconditions": {"uid": uid}, "propagationPolicy": "Background"});
        let path = kind.path(&job.metadata.id(&kind.kind));
        self.cluster.client.find::<Value>(Request::delete(path, &options), name).await.map(drop)
    }

    /// Whether the jobs' revision is still to come, even if this pass stopped short of it. After a restart they are
    /// taken to be the sought revision's, until `await_pulls` sorts them.
    fn awaits_pull_jobs(&self) -> bool {
        let (spec, status) = (&self.pallet.spec, self.status());
        let begun = status.in_progress.as_ref().map(|attempt| &attempt.recipe).or(status.last_good.as_deref());
        let to_come = |(sought, _): &(String, Instant)| {
            self.actor.pre_pull.wait.as_ref().is_none_or(|wait| wait.revision == *sought)
                && begun.is_none_or(|recipe| recipe.revision != *sought)
                && status.failed_revision.as_ref().is_none_or(|failed| failed.revision != *sought)
        };
        spec.pre_pull
            && !spec.suspend
            && !self.pallet.is_terminating()
            && self.actor.sought.as_ref().is_none_or(to_come)
    }

    /// Deletes the jobs, unless a revision waits for them.
    pub(super) async fn sweep_pull_jobs(&mut self) {
        let reported = matches!(self.actor.report.reason(), Some(Reason::PrePulling | Reason::PrePullFailed));
        let has_jobs = *self.actor.pre_pull.has_jobs.get_or_insert(self.pallet.spec.pre_pull || reported);
        if self.awaits_pull_jobs() {
            return;
        }
        self.actor.pre_pull.wait = None;
        if !has_jobs {
            return;
        }
        let sweep = async {
            let Some((kind, jobs)) = self.pull_jobs().await? else { return Ok(()) };
            futures::future::try_join_all(jobs.iter().map(|job| self.delete_pull_job(&kind, job))).await.map(drop)
        };
        match sweep.await {
            Ok(()) => self.actor.pre_pull.has_jobs = Some(false),
            Err(error) => {
                tracing::warn!(name = self.pallet.name(), %error, "cannot delete the pull jobs of spec.prePull");
                self.alarm.after(self.timing.retry);
            }
        }
    }
}

fn secret_path(namespace: &str, name: &str) -> String {
    format!("/api/v1/namespaces/{}/secrets/{}", escape(namespace), escape(name))
}
