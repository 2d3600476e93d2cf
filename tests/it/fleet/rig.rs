//! A fleet's headquarters, and two kinds of site: a real one, and one that only signs reports.

use std::{
    fs,
    path::{Path, PathBuf},
    process::Command,
};

use base64::{Engine, prelude::BASE64_STANDARD};
use jiff::Timestamp;
use lumper::{
    api::{Condition, ConditionType, Reason, Shipment, ShipmentSpec, Site, SiteSpec},
    cluster::{Request, own},
    controller::site::fetch_parts,
    fleet::{Contents, EMPTY, Parts, PrivateKey, PublicKey, Report, State},
    manifest::read_values,
    registry::{Cache, Documents, Login, Registry},
};
use serde_json::{Value, json};
use tempfile::TempDir;

use crate::support::{
    Shop, distribution::Distribution, eventually, lumper_offline, manifests::config_map, proxy::Proxy, running::Ran,
    shop,
};

pub const TWO_RINGS: &str = "[{name: lab, selector: tier=lab, soak: 10m}, {name: rest}]";

pub struct Headquarters {
    pub root: TempDir,
    pub name: String,
    pub repo: String,
    pub variables: Vec<(&'static str, PathBuf)>,
}

impl Headquarters {
    /// `more` is the rest of `fleet.yaml`.
    pub fn new(name: &str, registry: &str, more: &str) -> Self {
        let root = tempfile::tempdir().unwrap();
        let this = Self { root, name: name.into(), repo: format!("{registry}/{name}"), variables: Vec::new() };
        this.run(&format!("init --repo {}", this.repo)).exits(0);
        this.define(more);
        this
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.root.path().join(name)
    }

    pub fn write(&self, name: &str, text: &str) {
        fs::create_dir_all(self.path(name).parent().unwrap()).unwrap();
        fs::write(self.path(name), text).unwrap();
    }

    pub fn define(&self, more: &str) {
        self.write("fleet/fleet.yaml", &format!("name: {}\nrepo: {}\ninterval: 1s\n{more}", self.name, self.repo));
    }

    /// `lumper` on a machine that has a memory of its own.
    pub fn lumper(&self, machine: &str) -> Command {
        let mut lumper = lumper_offline();
        lumper.current_dir(&self.root).env("XDG_CACHE_HOME", self.path(machine)).env("LUMPER_FLEET_BY", machine);
        lumper.env("LUMPER_FLEET_DIR", "fleet").env("LUMPER_FLEET_KEY", "signing.key").envs(self.variables.clone());
        lumper
    }

    pub fn command(&self, machine: &str, line: &str) -> Command {
        let mut lumper = self.lumper(machine);
        lumper.arg("fleet").args(line.split_whitespace());
        lumper
    }

    pub fn run(&self, line: &str) -> Ran {
        Ran::of(&mut self.command("ann", line))
    }

    /// The manifests that a command prints.
    pub fn manifests(&self, line: &str) -> Vec<Value> {
        read_values("output", self.run(line).exits(0).out.as_bytes()).unwrap()
    }

    /// Publishes `store:<version>`, and returns its digest.
    pub fn release(&self, version: &str, manifests: &str) -> String {
        self.write("store/pallet.yaml", "name: store\nparameters: {id: {default: none}}");
        self.write("store/runtime/all.yaml", manifests);
        let reference = format!("{}/store:{version}", self.repo);
        Ran::of(self.lumper("ann").args(["push", "store", &reference])).exits(0).out.trim().into()
    }

    /// A release whose ConfigMap `version` holds its version, for a ring.
    pub fn promote(&self, ring: &str, version: &str) {
        self.release(version, &config_map("version", version));
        self.run(&format!("promote {ring} store:{version} --skip-gate")).exits(0);
    }

    pub fn status(&self) -> Value {
        serde_json::from_str(&self.run("status -o json").exits(0).out).unwrap()
    }

    pub fn row(&self, site: &str) -> Value {
        self.status()["sites"].as_array().unwrap().iter().find(|row| row["name"] == site).unwrap().clone()
    }

    /// Waits until the site's row has these fields.
    pub async fn hears(&self, site: &str, fields: Value) -> Value {
        eventually(&format!("{site} to report {fields}"), async || {
            let row = self.row(site);
            let fits = fields.as_object().unwrap().iter().all(|(key, value)| row[key] == *value);
            if fits { Ok(row) } else { Err(row.to_string()) }
        })
        .await
    }

    pub fn documents(&self, name: &str) -> Documents {
        let registry = Registry::new(&<_>::default(), Cache::temporary().unwrap(), <_>::default()).unwrap();
        Documents { registry, repository: format!("{}/{name}", self.repo).parse().unwrap(), login: Login::anonymous() }
    }

    pub async fn plan_manifest(&self) -> Vec<u8> {
        self.documents("plan").read("latest", 1 << 20).await.unwrap()
    }

    pub async fn put(&self, repository: &str, tag: &str, manifest: &[u8]) {
        let documents = self.documents(repository);
        documents.write_blobs(vec![EMPTY]).await.unwrap();
        documents.write(tag, manifest).await.unwrap();
    }

    /// As the registry has it.
    pub async fn plan(&self) -> Contents {
        let signers = PublicKey::all_in(&fs::read(self.path("fleet/signers.pub")).unwrap()).unwrap();
        let (manifest, mut parts) = (self.plan_manifest().await, Parts::default());
        let read = |parts: &mut Parts| Contents::read(&manifest, &self.name, &signers, parts);
        fetch_parts(&self.documents("plan"), &mut parts, read).await.unwrap().unwrap()
    }

    /// The version in each ring.
    pub async fn versions(&self) -> Vec<String> {
        let rings = self.plan().await.plan.rings;
        rings.iter().map(|ring| ring.release().map_or("-".into(), |release| release.version.clone())).collect()
    }
}

pub fn key_at(path: &Path) -> PrivateKey {
    PrivateKey::from_pem(&fs::read(path).unwrap()).unwrap()
}

/// A fleet with no cluster, on Distribution behind a proxy: `a` in the ring `lab`, and `b` in `rest`.
pub struct Paper {
    pub hq: Headquarters,
    pub proxy: Proxy,
    pub keys: [PrivateKey; 2],
    _registry: Distribution,
}

impl Paper {
    pub fn new() -> Self {
        let registry = Distribution::open();
        let proxy = Proxy::to(registry.host());
        let hq = Headquarters::new("stores", proxy.host(), &format!("rings: {TWO_RINGS}"));
        let keys = ["add a --label tier=lab --set id=0042", "add b"].map(|line| {
            let pem = BASE64_STANDARD.decode(hq.manifests(line)[0]["data"]["report.key"].as_str().unwrap());
            PrivateKey::from_pem(&pem.unwrap()).unwrap()
        });
        hq.run("push").exits(0);
        Self { hq, proxy, keys, _registry: registry }
    }

    /// What a site says whose ring's release has soaked.
    pub async fn soaked(&self, site: &str) -> Report {
        let plan = self.hq.plan().await;
        Report {
            fleet: "stores".into(),
            site: site.into(),
            time: Timestamp::now(),
            lumper: "0.1.0".into(),
            plan: plan.plan.sequence,
            release: plan.assignment(site).unwrap().map(|assignment| assignment.release),
            running: None,
            state: State::Ready,
            healthy_for: 600,
            cause: None,
            refusal: None,
            failures: Vec::new(),
        }
    }

    pub async fn send(&self, report: Report) {
        let (site, key) = (report.site.clone(), &self.keys[usize::from(report.site == "b")]);
        self.hq.put("reports", &site, &report.seal(key)).await;
    }
}

/// A fleet whose one site is a shop on the shared cluster. Both have the shop's name.
pub struct Real {
    pub hq: Headquarters,
    pub shop: Shop<'static>,
    pub proxy: Proxy,
    pub manifests: Vec<Value>,
}

impl Real {
    /// It runs `v1`.
    pub async fn new(flags: &str) -> Self {
        let shop = shop().await;
        let proxy = Proxy::to(shop.cluster.registry());
        let hq = Headquarters::new(&shop.name, proxy.host(), "rings: [{name: all}]");
        let manifests = hq.manifests(&format!("add {} {flags}", shop.name));
        let this = Self { hq, shop, proxy, manifests };
        this.define_ring("");
        this.hq.promote("all", "v1");
        this.join(&this.manifests).await;
        this.runs("v1").await;
        this
    }

    pub fn name(&self) -> &str {
        &self.shop.name
    }

    /// `fields` follow the ring's name.
    pub fn define_ring(&self, fields: &str) {
        let shipment = format!("{{prune: true, retryInterval: 1s, defaultNamespace: {}}}", self.name());
        self.hq.define(&format!("shipment: {shipment}\nrings: [{{name: all, {fields}}}]"));
    }

    /// Its controller has a namespace and a label of its own.
    pub async fn join(&self, manifests: &[Value]) {
        for mut manifest in manifests.iter().cloned() {
            manifest["metadata"].as_object_mut().unwrap().remove("namespace");
            manifest["metadata"]["labels"] = json!({"shop": self.name()});
            self.shop.apply(&manifest.to_string()).await;
        }
    }

    pub fn site_object(&self) -> String {
        format!("Site.warehouse.edge.ncr.com/{}", self.name())
    }

    pub fn shipment_object(&self) -> String {
        format!("Shipment.warehouse.edge.ncr.com/{}", self.name())
    }

    pub async fn shipment(&self) -> Shipment {
        self.shop.api.client.read(Request::get(own::path::<ShipmentSpec>(self.name()))).await.unwrap()
    }

    pub async fn until(&self, what: &str, check: impl Fn(&Site) -> bool) -> Site {
        eventually(what, async || {
            let site: Site = self.shop.api.client.read(Request::get(own::path::<SiteSpec>(self.name()))).await.unwrap();
            if site.is_observed() && check(&site) { Ok(site) } else { Err(format!("{:?}", site.status)) }
        })
        .await
    }

    pub async fn says(&self, kind: ConditionType, reason: Reason) -> Condition {
        let has = |site: &Site| site.conditions().get(kind).filter(|it| it.reason == reason.as_str()).cloned();
        has(&self.until(reason.as_str(), |site| has(site).is_some()).await).unwrap()
    }

    pub async fn runs(&self, version: &str) {
        let name = format!("store:{version}");
        self.until(&name, |site| site.is_ready() && site.status.running.as_ref().is_some_and(|it| it.name == name))
            .await;
        assert_eq!(self.version().await, version);
    }

    pub async fn version(&self) -> String {
        self.shop.get("ConfigMap/version").await["data"]["value"].as_str().unwrap().into()
    }
}
