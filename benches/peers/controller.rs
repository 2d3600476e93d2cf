//! Lumper's and Flux's controllers as local processes, and the custom resources that drive them.

use std::{
    collections::HashMap,
    net::TcpListener,
    path::Path,
    process::Command,
    time::{Duration, Instant},
};

use lumper::{
    api::{Reason, names},
    sandbox::Process,
};
use rustix::process::{Pid, Signal, kill_process};
use serde_json::{Value, json};

use crate::{
    Result,
    api::{Api, Call, Watch, text},
    contender::Contender,
    stage::Stage,
    usage::{self, Usage},
    work::{Pallet, Work, object},
};

pub const FLUX_PROGRAMS: [&str; 2] = ["source-controller", "kustomize-controller"];
pub const RUN_LABEL: &str = "benchmark-run";

/// A new controller, which serves only the custom resources that are made for it.
pub struct Controller {
    pub contender: Contender,
    /// Its user in the audit log, the value of its label, and Flux's namespace.
    pub name: String,
    processes: Vec<Process>,
}

/// The part of a spec that Lumper and Flux have in common.
pub struct Settings {
    pub registry: String,
    pub interval: Duration,
    pub retry_interval: Duration,
    pub timeout: Duration,
}

impl Settings {
    /// No interval passes while anything is timed.
    pub fn new(stage: &Stage) -> Self {
        let (registry, minute) = (stage.sandbox.registry(), Duration::from_secs(60));
        Self { registry, interval: minute * 60, retry_interval: minute, timeout: minute * 10 }
    }
}

/// Requests to make, and the digest at which each pallet is then to be Ready.
pub struct Race {
    api: Api,
    watch: Watch,
    calls: Vec<Call>,
    digests: HashMap<String, String>,
}

impl Controller {
    pub async fn start(stage: &Stage<'_>, contender: Contender) -> Result<Self> {
        Self::start_with(stage, contender, &[]).await
    }

    pub async fn start_with(stage: &Stage<'_>, contender: Contender, variables: &[(&str, &Path)]) -> Result<Self> {
        let name = stage.name();
        let commands = if contender.is_flux() {
            stage.api.send(Call::apply(&object("v1", "Namespace", "", &name, json!({})))).await?;
            flux(stage, &name, contender == Contender::FluxTuned)?
        } else {
            let mut lumper = Command::new(&stage.args.lumper);
            lumper.args(["controller", "--selector", &format!("{RUN_LABEL}={name}"), "--namespace", "default"]);
            // As `lumper install` deploys it.
            lumper.args(["--leader-elect", "--listen", "127.0.0.1:0", "--log-format", "json"]);
            lumper.arg("--cache-dir").arg(stage.folder()?);
            for variable in ["LUMPER_KUBECONFIG", "LUMPER_CONTEXT", "HTTPS_PROXY", "https_proxy"] {
                lumper.env_remove(variable);
            }
            vec![lumper]
        };
        let kubeconfig = stage.sandbox.kubeconfig_for(&name)?;
        let spawn = |mut command: Command| {
            stage.sandbox.spawn(&name, command.env("KUBECONFIG", &kubeconfig).envs(variables.iter().copied()))
        };
        let processes = commands.into_iter().map(spawn).collect::<std::result::Result<_, _>>()?;
        Ok(Self { contender, name, processes })
    }

    pub fn signal(&self, signal: Signal) -> Result {
        let mut ids = self.processes.iter().filter_map(|process| Pid::from_raw(process.id().cast_signed()));
        Ok(ids.try_for_each(|id| kill_process(id, signal))?)
    }

    /// The custom resources for a pallet. The first names the tag, and the last becomes Ready.
    fn resources(&self, pallet: &Pallet, settings: &Settings) -> Vec<Value> {
        let seconds = |time: Duration| format!("{}s", time.as_secs());
        let (name, repo) = (&pallet.name, format!("{}/pallets", settings.registry));
        let mut spec = json!({
            "prune": true,
            "interval": seconds(settings.interval),
            "retryInterval": seconds(settings.retry_interval),
            "timeout": seconds(settings.timeout),
        });
        if let Some(dependency) = &pallet.depends_on {
            spec["dependsOn"] = json!([{"name": dependency}]);
        }
        let body = |spec| json!({"metadata": {"labels": {RUN_LABEL: self.name}}, "spec": spec});
        if !self.contender.is_flux() {
            (spec["repo"], spec["name"], spec["tag"]) = (json!(repo), json!(name), json!(pallet.tag));
            return vec![object(names::API_VERSION, "UnpackedPallet", "", name, body(spec))];
        }
        let source = json!({
            "url": format!("oci://{repo}/{name}"),
            "ref": {"tag": pallet.tag},
            "insecure": true,
            "interval": spec["interval"],
        });
        // Lumper's Ready always means healthy.
        (spec["sourceRef"], spec["wait"]) = (json!({"kind": "OCIRepository", "name": name}), json!(true));
        vec![
            object("source.toolkit.fluxcd.io/v1", "OCIRepository", &self.name, name, body(source)),
            object("kustomize.toolkit.fluxcd.io/v1", "Kustomization", &self.name, name, body(spec)),
        ]
    }

    /// The requests that create the work's custom resources.
    pub fn creations(&self, work: &Work, settings: &Settings) -> Vec<Call> {
        work.pallets.iter().flat_map(|pallet| self.resources(pallet, settings)).map(|it| Call::create(&it)).collect()
    }

    pub async fn race(&self, stage: &Stage<'_>, work: &Work, calls: Vec<Call>) -> Result<Race> {
        let like = work.pallets.first().and_then(|pallet| self.resources(pallet, &Settings::new(stage)).pop());
        let watch = stage.api.watch(&like.ok_or("there is no pallet")?, RUN_LABEL).await?;
        let digests = work.pallets.iter().map(|pallet| (pallet.name.clone(), pallet.digest.clone())).collect();
        Ok(Race { api: stage.api.clone(), watch, calls, digests })
    }

    /// Creates pallets that will not become Ready, and waits until each gives this reason.
    pub async fn install_until(&self, stage: &Stage<'_>, work: &Work, settings: &Settings, reason: Reason) -> Result {
        let race = self.race(stage, work, self.creations(work, settings)).await?;
        let outcome = race.until(|status, _| ready(status).is_some_and(|it| it["reason"] == reason.as_str())).await;
        outcome.map(drop).map_err(|error| self.blame(error))
    }

    pub async fn install(&self, stage: &Stage<'_>, work: &Work, settings: &Settings) -> Result<Duration> {
        let race = self.race(stage, work, self.creations(work, settings)).await?;
        race.run().await.map_err(|error| self.blame(error))
    }

    /// Points the custom resources at the work's present tags.
    pub async fn update(&self, stage: &Stage<'_>, work: &Work) -> Result<Duration> {
        let sources = work.pallets.iter().map(|pallet| self.resources(pallet, &Settings::new(stage)).remove(0));
        let calls = sources.map(|source| Call::merge(&source, &json!({"spec": source["spec"]}))).collect();
        let race = self.race(stage, work, calls).await?;
        usage::calm().await?;
        race.run().await.map_err(|error| self.blame(error))
    }

    pub fn usage(&self) -> Result<Usage> {
        Usage::of(self.processes.iter().map(Process::id)).map_err(|error| self.blame(error))
    }

    /// Waits until it has stopped working and its memory holds still, and gives its usage then.
    pub async fn settle(&self) -> Result<Usage> {
        const WINDOW: Duration = Duration::from_millis(300);
        let mut before = self.usage()?;
        for _ in 0..200 {
            tokio::time::sleep(WINDOW).await;
            let now = self.usage()?;
            if now.cpu_since(&before) < WINDOW / 100 && now.resident.abs_diff(before.resident) < now.resident / 200 {
                return Ok(now);
            }
            before = now;
        }
        Err(self.blame("it was still busy after a minute"))
    }

    /// Adds the end of each log to an error.
    pub fn blame(&self, error: impl std::fmt::Display) -> Box<dyn std::error::Error + Send + Sync> {
        let mut message = format!("{}: {error}", self.contender.title());
        for log in self.processes.iter().map(Process::log) {
            let lines: Vec<_> = log.lines().map(|line| format!("\n    {line:.400}")).collect();
            message += "\n  a log ends:";
            message += &lines[lines.len().saturating_sub(6)..].concat();
        }
        message.into()
    }

    /// Stops it, and leaves nothing of these works for the next controller to watch.
    pub async fn retire(self, stage: &Stage<'_>, works: &[&Work]) -> Result {
        drop(self.processes);
        for work in works.iter().filter(|_| self.contender == Contender::Lumper) {
            stage.disown(work).await?;
        }
        Ok(())
    }
}

impl Race {
    /// From the first request until the watch has shown the last pallet Ready.
    pub async fn run(self) -> Result<Duration> {
        self.until(is_ready_at).await
    }

    async fn until(self, done: impl Fn(&Value, &str) -> bool) -> Result<Duration> {
        let Self { api, mut watch, calls, mut digests } = self;
        let began = Instant::now();
        let all_done = watch.until(|name, object| {
            if digests.get(name).is_some_and(|digest| done(&object["status"], digest)) {
                digests.remove(name);
            }
            digests.is_empty()
        });
        tokio::try_join!(api.send_all(calls), all_done)?;
        Ok(began.elapsed())
    }
}

fn ready(status: &Value) -> Option<&Value> {
    status["conditions"].as_array()?.iter().find(|condition| condition["type"] == "Ready")
}

fn is_ready_at(status: &Value, digest: &str) -> bool {
    ["lastApplied", "lastAppliedRevision"].iter().any(|field| text(&status[field]).ends_with(digest))
        && ready(status).is_some_and(|ready| ready["status"] == "True")
}

/// Both of Flux's controllers. Their listeners would otherwise be on every interface.
fn flux(stage: &Stage, namespace: &str, tuned: bool) -> Result<Vec<Command>> {
    let (programs, home) = (stage.args.flux.as_ref().ok_or("--flux is not given")?, stage.folder()?);
    let [mut source, kustomize] = FLUX_PROGRAMS.map(|program| {
        let mut command = Command::new(programs.join(program));
        command.env_clear().env("HOME", &home).env("TMPDIR", &home).env("RUNTIME_NAMESPACE", namespace);
        // The sandbox's etcd cannot serve streaming lists.
        command.env("KUBE_FEATURE_WatchListClient", "false");
        command.args(["--watch-all-namespaces=false", "--metrics-addr=127.0.0.1:0", "--health-addr=127.0.0.1:0"]);
        if tuned {
            command.args(["--concurrent=20", "--requeue-dependency=5s"]);
        }
        command
    });
    // Below the ports that the kernel hands out, so that no connection takes it before Flux does.
    let free = (0..100).find_map(|_| TcpListener::bind(("127.0.0.1", fastrand::u16(12_000..30_000))).ok());
    let storage = free.ok_or("there is no free port on 127.0.0.1")?.local_addr()?;
    source.args([format!("--storage-addr={storage}"), format!("--storage-adv-addr={storage}")]);
    source.arg("--storage-path").arg(stage.folder()?);
    Ok(vec![source, kustomize])
}
