//! One API server and registry, and what every row does there outside its clock.

use std::{
    cell::Cell,
    collections::{BTreeMap, HashSet},
    fs,
    path::{Path, PathBuf},
    time::{Duration, Instant},
};

use futures::{StreamExt, TryStreamExt};
use jiff::Timestamp;
use lumper::{
    api::names,
    cluster::{Client, Cluster},
    pallet::{self, Limits},
    registry::{Cache, Login, Registry},
    sandbox::{Options, Request, Sandbox},
};
use serde_json::{Value, json};

use crate::{
    Args, Result,
    api::{self, Api, Call, text},
    contender::Contender,
    work::{WORK_LABEL, Work},
};

pub struct Stage<'a> {
    pub args: &'a Args,
    pub api: Api,
    pub sandbox: Sandbox,
    registry: Registry,
    names: Cell<usize>,
}

impl<'a> Stage<'a> {
    /// With no controller manager, whose work on each new Namespace would land in the next contender's time.
    pub async fn start(args: &'a Args) -> Result<Self> {
        Self::with(args, Options { audit_log: true, controller_manager: false, scheduler: false, ..Options::default() })
            .await
    }

    pub async fn with(args: &'a Args, options: Options) -> Result<Self> {
        let sandbox = Sandbox::start(options, &|_| {})?;
        let api = Api::connect(sandbox.kubeconfig()).await?;
        let registry = Registry::new(&<_>::default(), Cache::temporary()?, Limits::default())?;
        let stage = Self { args, api, sandbox, registry, names: Cell::new(0) };
        stage.define(&lumper::api::definitions()).await?;
        Ok(stage)
    }

    /// Installs the CRDs that lie beside Flux's programs, if Flux takes part.
    pub async fn define_flux(&self) -> Result {
        let takes_part = !self.args.among(&[Contender::Flux, Contender::FluxTuned]).is_empty();
        let Some(folder) = self.args.flux.as_ref().filter(|_| takes_part) else { return Ok(()) };
        let mut definitions = Vec::new();
        for file in yaml_files(folder)? {
            definitions.extend(lumper::manifest::read_values(&file.to_string_lossy(), &fs::read(&file)?)?);
        }
        definitions.retain(|object| object["kind"] == "CustomResourceDefinition");
        let defines = |kind| definitions.iter().any(|it| it["spec"]["names"]["kind"] == kind);
        if !(defines("Kustomization") && defines("OCIRepository")) {
            let help = "put the CRDs of both controllers there, as .yaml files";
            return Err(format!("{} lacks Flux's CRDs\n  help: {help}", folder.display()).into());
        }
        self.define(&definitions).await
    }

    async fn define(&self, definitions: &[Value]) -> Result {
        let client = Client::new(api::config(self.sandbox.kubeconfig()).await?, "benchmark")?;
        Ok(Cluster::new(client, "default").define(definitions).await?)
    }

    /// A new name. All are of one length, so that none is the start of another.
    pub fn name(&self) -> String {
        self.names.set(self.names.get() + 1);
        format!("b{:05}", self.names.get())
    }

    /// A new folder, which goes with the sandbox.
    pub fn folder(&self) -> Result<PathBuf> {
        let folder = self.sandbox.folder().join(self.name());
        fs::create_dir(&folder)?;
        Ok(folder)
    }

    /// New pallets of apps, in the registry.
    pub async fn apps(&self, pallets: usize, apps_each: usize) -> Result<Work> {
        self.publish(Work::of_apps(self.name(), pallets, apps_each)).await
    }

    pub async fn publish(&self, mut work: Work) -> Result<Work> {
        // It is kept: ext4 is slow to make files just after many are deleted, and the contender would pay for that.
        let root = self.folder()?;
        let pallets = futures::stream::iter(&mut work.pallets).map(Ok);
        let pushes = pallets.try_for_each_concurrent(8, |pallet| {
            let folder = root.join(&pallet.name);
            async move {
                pallet.write(&folder)?;
                pallet.digest = self.push(&folder, &pallet.name, pallet.tag).await?;
                Result::Ok(())
            }
        });
        pushes.await?;
        Ok(work)
    }

    /// Returns the digest.
    pub async fn push(&self, folder: &Path, name: &str, tag: &str) -> Result<String> {
        let reference = format!("{}/pallets/{name}:{tag}", self.sandbox.registry()).parse()?;
        let packed = pallet::pack(folder, &Limits::default())?;
        Ok(self.registry.push(&reference, &packed, &Login::anonymous()).await?.to_string())
    }

    /// Fails unless every object of the work exists.
    pub async fn verify(&self, work: &Work) -> Result {
        let id = |object: &Value| ["namespace", "name"].map(|key| text(&object["metadata"][key])).join("/");
        let mut kinds = BTreeMap::<_, Vec<_>>::new();
        work.objects().for_each(|object| kinds.entry(text(&object["kind"])).or_default().push(object));
        for (kind, objects) in kinds {
            let check = async || {
                let list = self.api.read(Call::list(objects[0], WORK_LABEL, &work.id)).await?;
                let found: HashSet<_> = list["items"].as_array().into_iter().flatten().map(id).collect();
                let missing = objects.iter().map(|object| id(object)).find(|id| !found.contains(id));
                missing.map_or(Ok(()), |id| Err(format!("{kind} {id} was not installed").into()))
            };
            retry(Duration::from_secs(10), check).await?;
        }
        Ok(())
    }

    /// Takes Lumper's label off the objects of a controller that has stopped, or the next one would watch them too.
    pub async fn disown(&self, work: &Work) -> Result {
        let patch = json!({"metadata": {"labels": {names::OWNER_LABEL: null}}});
        self.api.send_all(work.objects().map(|object| Call::merge(object, &patch)).collect()).await
    }

    /// A user's requests since a time, without its watches and its lease.
    pub fn requests(&self, user: &str, since: Timestamp) -> Result<Vec<Request>> {
        let mut requests = self.sandbox.requests(user)?;
        requests.retain(|request| request.verb != "watch" && request.resource != "leases" && request.received >= since);
        Ok(requests)
    }
}

/// Repeats a check until it passes. After `limit`, its error stands.
pub async fn retry<T>(limit: Duration, mut check: impl AsyncFnMut() -> Result<T>) -> Result<T> {
    let began = Instant::now();
    loop {
        match check().await {
            Err(_) if began.elapsed() < limit => tokio::time::sleep(Duration::from_millis(100)).await,
            outcome => return outcome,
        }
    }
}

/// The YAML files in a folder and below it, sorted.
pub fn yaml_files(folder: &Path) -> Result<Vec<PathBuf>> {
    let mut files = Vec::new();
    for entry in fs::read_dir(folder).map_err(|error| format!("cannot read {}: {error}", folder.display()))? {
        let path = entry?.path();
        if path.is_dir() {
            files.extend(yaml_files(&path)?);
        } else if path.extension().is_some_and(|extension| extension == "yaml") {
            files.push(path);
        }
    }
    files.sort();
    Ok(files)
}
