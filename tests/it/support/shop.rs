//! A test's own corner of a sandbox: a namespace, a repository, and a controller that serves only this test's pallets.

use std::{
    fs,
    path::{Path, PathBuf},
    process::Command,
    sync::{
        Arc,
        atomic::{AtomicUsize, Ordering},
    },
};

use lumper::{
    api::collection,
    api::{
        self, Condition, ConditionType, Custom, Digest, GroupKind, ObjectId, PalletSpec, Reason, ShipmentSpec, Spec,
        names,
    },
    cluster::{self, Client, Request, Resource},
    pallet::{self, Limits, Packed},
    registry::{Cache, Login, Registry},
    sandbox::Process,
};
use parking_lot::Mutex;
use serde_json::{Value, json};
use tempfile::TempDir;

use super::{Cluster, api_proxy::ApiProxy, eventually, sandbox, unique};

/// The groups in which a kind that is named without one is looked for.
const GROUPS: &[&str] = &[
    "",
    "apps",
    "batch",
    "rbac.authorization.k8s.io",
    "apiextensions.k8s.io",
    "autoscaling",
    "networking.k8s.io",
    "storage.k8s.io",
    "policy",
    "admissionregistration.k8s.io",
    "apiregistration.k8s.io",
    "coordination.k8s.io",
];

pub struct Shop<'a> {
    pub cluster: &'a Cluster,
    /// Unique. It names the namespace, the controller's user in the audit log, and stands for `@shop@` in manifests.
    pub name: String,
    /// Where the controller pulls from, unless a spec says otherwise.
    pub repo: String,
    /// The administrator's connection.
    pub api: cluster::Cluster,
    cache: TempDir,
    flags: Vec<String>,
    controller: Mutex<Option<Process>>,
    proxy: Option<ApiProxy>,
    tags: AtomicUsize,
}

/// A shop on the shared sandbox.
pub async fn shop() -> Shop<'static> {
    Shop::open(sandbox(), &[]).await
}

/// A shop on the shared sandbox, whose controller reaches it through [`Shop::proxy`].
pub async fn shop_behind_proxy() -> Shop<'static> {
    Shop::behind_proxy(sandbox()).await
}

/// Adds `more` to an object; a null removes a key.
pub fn merged(mut base: Value, more: Value) -> Value {
    for (key, value) in more.as_object().into_iter().flatten() {
        base[key] = value.clone();
    }
    base.as_object_mut().unwrap().retain(|_, value| !value.is_null());
    base
}

impl<'a> Shop<'a> {
    /// `flags` are given to the controller.
    pub async fn open(cluster: &'a Cluster, flags: &[&str]) -> Self {
        let shop = Self::without_controller(cluster, flags).await;
        shop.start_controller();
        shop
    }

    /// Its controller reaches the API server through [`Self::proxy`]. The test's own requests go straight there.
    pub async fn behind_proxy(cluster: &'a Cluster) -> Self {
        let mut shop = Self::without_controller(cluster, &[]).await;
        shop.proxy = Some(ApiProxy::to(&cluster.kubeconfig_for(&shop.name).unwrap()).await);
        shop.start_controller();
        shop
    }

    pub async fn without_controller(cluster: &'a Cluster, flags: &[&str]) -> Self {
        lumper::install_tls_provider();
        let name = unique("shop");
        let kubeconfig = kube::config::Kubeconfig::read_from(cluster.kubeconfig()).unwrap();
        let config = kube::Config::from_custom_kubeconfig(kubeconfig, &<_>::default()).await.unwrap();
        let api = cluster::Cluster::new(Client::new(config, "tester").unwrap(), &name);
        api.define(&api::definitions()).await.unwrap();
        api.ensure_namespace(&name).await.unwrap();
        Self {
            cluster,
            repo: format!("{}/{name}", cluster.registry()),
            name,
            api,
            cache: tempfile::tempdir().unwrap(),
            flags: flags.iter().map(ToString::to_string).collect(),
            controller: Mutex::default(),
            proxy: None,
            tags: AtomicUsize::new(1),
        }
    }

    pub fn proxy(&self) -> &ApiProxy {
        self.proxy.as_ref().expect("the shop was opened behind a proxy")
    }

    pub fn start_controller(&self) {
        self.start_controller_as(self.controller_command());
    }

    /// For a test that changes it, and passes it to [`Self::start_controller_as`].
    pub fn controller_command(&self) -> Command {
        let direct = || self.cluster.kubeconfig_for(&self.name).unwrap();
        let kubeconfig = self.proxy.as_ref().map_or_else(direct, |proxy| proxy.kubeconfig().into());
        let mut command = self.cluster.lumper();
        command.arg("controller").arg("--kubeconfig").arg(kubeconfig);
        command.args(["--selector", &format!("shop={}", self.name), "--namespace", &self.name]);
        command.arg("--cache-dir").arg(self.cache.path()).args(&self.flags);
        command
    }

    pub fn start_controller_as(&self, mut command: Command) {
        *self.controller.lock() = Some(self.cluster.spawn(&unique("controller"), &mut command).unwrap());
    }

    /// How the controller ended, with the end of its log, if it has done so by itself.
    pub fn controller_exit(&self) -> Option<String> {
        self.controller.lock().as_mut()?.check().err().map(|exit| exit.to_string())
    }

    /// With SIGKILL.
    pub fn stop_controller(&self) {
        drop(self.controller.lock().take());
    }

    pub fn restart_controller(&self) {
        self.stop_controller();
        self.start_controller();
    }

    /// What the running controller has printed.
    pub fn log(&self) -> String {
        self.controller.lock().as_ref().map(Process::log).unwrap_or_default()
    }

    pub fn cache_dir(&self) -> &Path {
        self.cache.path()
    }

    /// The controller's requests so far, without its watches.
    pub fn requests(&self) -> Vec<super::Request> {
        let mut requests = self.cluster.requests(&self.name).unwrap();
        requests.retain(|request| request.verb != "watch");
        requests
    }

    pub fn fill(&self, text: &str) -> String {
        text.replace("@shop@", &self.name)
    }

    /// Writes these files to a new folder.
    pub fn folder(&self, files: &[(&str, &str)]) -> TempDir {
        let folder = tempfile::Builder::new().prefix("pallet").tempdir().unwrap();
        for (name, text) in files {
            let path: PathBuf = folder.path().join(name);
            fs::create_dir_all(path.parent().unwrap()).unwrap();
            fs::write(path, self.fill(text)).unwrap();
        }
        folder
    }

    /// Publishes manifests as `<name>:<tag>`, a pallet with one runtime layer.
    pub async fn push(&self, reference: &str, manifests: &str) -> Digest {
        let name = reference.split(':').next().unwrap();
        self.push_files(reference, &[("pallet.yaml", &format!("name: {name}")), ("runtime/all.yaml", manifests)]).await
    }

    /// Publishes a pallet of these files. Its `dependsOn` is not pinned.
    pub async fn push_files(&self, reference: &str, files: &[(&str, &str)]) -> Digest {
        self.push_packed(reference, &pallet::pack(self.folder(files).path(), &Limits::default()).unwrap()).await
    }

    pub async fn push_packed(&self, reference: &str, packed: &Packed) -> Digest {
        let registry = Registry::new(&<_>::default(), Cache::temporary().unwrap(), Limits::default()).unwrap();
        let reference = format!("{}/{}/{reference}", self.cluster.registry(), self.name).parse().unwrap();
        registry.push(&reference, packed, &Login::anonymous()).await.unwrap()
    }

    /// Publishes the manifests under a tag of their own, which it returns.
    pub async fn release(&self, name: &str, manifests: &str) -> String {
        let tag = format!("r{}", self.tags.fetch_add(1, Ordering::Relaxed));
        self.push(&format!("{name}:{tag}"), manifests).await;
        tag
    }

    /// Publishes the manifests, and creates an UnpackedPallet for them.
    pub async fn ship(&self, name: &str, manifests: &str, spec: Value) -> Handle<'_, PalletSpec> {
        let tag = self.release(name, manifests).await;
        self.unpack(name, merged(json!({"tag": tag}), spec)).await
    }

    /// Creates the UnpackedPallet `<shop>-<name>` for the pallet `name`.
    pub async fn unpack(&self, name: &str, spec: Value) -> Handle<'_, PalletSpec> {
        self.create(name, merged(json!({"name": name}), spec)).await
    }

    /// Creates the Shipment `<shop>-<name>`. Its children are `pallet("<name>-<entry>")`.
    pub async fn shipment(&self, name: &str, spec: Value) -> Handle<'_, ShipmentSpec> {
        self.create(name, spec).await
    }

    pub fn pallet(&self, name: &str) -> Handle<'_, PalletSpec> {
        Handle { shop: self, name: format!("{}-{name}", self.name), short: name.into(), kind: std::marker::PhantomData }
    }

    /// Unless `spec` says otherwise, it prunes, retries each second, and defaults to the shop's namespace.
    async fn create<S: Spec>(&self, short: &str, spec: Value) -> Handle<'_, S> {
        let base = json!({"repo": self.repo, "prune": true, "retryInterval": "1s", "defaultNamespace": self.name});
        let name = format!("{}-{short}", self.name);
        let metadata = json!({"name": name, "labels": {"shop": self.name}});
        let object = json!({"apiVersion": names::API_VERSION, "kind": S::KIND, "metadata": metadata, "spec": merged(base, spec)});
        let object: Value = serde_json::from_str(&self.fill(&object.to_string())).unwrap();
        self.api
            .client
            .call(Request::create(collection::<S>(), &object).with("fieldValidation", "Strict"))
            .await
            .unwrap();
        Handle { shop: self, name, short: short.into(), kind: std::marker::PhantomData }
    }

    /// The API path of `Kind/name`, `Kind/namespace/name` or `Kind.group/…`, if the kind is served.
    pub async fn path(&self, object: &str) -> Option<String> {
        let object = self.fill(object);
        let (kind, rest) = object.split_once('/').expect("an object is written Kind/name");
        let (namespace, name) = rest.split_once('/').unwrap_or((&self.name, rest));
        let resource = self.resource(kind).await?;
        Some(resource.path(&ObjectId::new(namespace, name, "", "")))
    }

    async fn resource(&self, kind: &str) -> Option<Arc<Resource>> {
        if let Some((kind, group)) = kind.split_once('.') {
            self.api.discovery.forget(group);
            return self.api.discovery.near(&GroupKind::new(group, kind), "v1").await.unwrap();
        }
        let builtin = lumper::render::Scopes::builtin();
        let kind =
            GROUPS.iter().map(|group| GroupKind::new(group, kind)).find(|it| builtin.is_namespaced(it).is_some());
        self.api.discovery.near(&kind.expect("a built-in kind"), "v1").await.unwrap()
    }

    pub async fn find(&self, object: &str) -> Option<Value> {
        match self.api.client.read(Request::get(self.path(object).await?)).await {
            Err(error) if error.code() == Some(404) => None,
            found => Some(found.unwrap()),
        }
    }

    pub async fn get(&self, object: &str) -> Value {
        self.find(object).await.unwrap_or_else(|| panic!("{object} does not exist"))
    }

    pub async fn uid(&self, object: &str) -> String {
        self.get(object).await["metadata"]["uid"].as_str().unwrap().into()
    }

    /// Whether the object exists and is not being deleted.
    pub async fn has(&self, object: &str) -> bool {
        self.find(object).await.is_some_and(|it| it["metadata"]["deletionTimestamp"].is_null())
    }

    /// Waits until the object exists and passes the check.
    pub async fn until(&self, object: &str, check: impl Fn(&Value) -> bool) -> Value {
        eventually(object, async || match self.find(object).await {
            Some(found) if check(&found) => Ok(found),
            found => Err(format!("it is {}", found.unwrap_or_default())),
        })
        .await
    }

    pub async fn gone(&self, object: &str) {
        let check =
            async || self.find(object).await.map_or(Ok(()), |found| Err(format!("it is {}", found["metadata"])));
        eventually(&format!("{object} to go"), check).await;
    }

    /// Applies manifests as the field manager `tester`.
    pub async fn apply(&self, manifests: &str) {
        for object in lumper::manifest::read_values("test", self.fill(manifests).as_bytes()).unwrap() {
            let text = |value: &Value| value.as_str().map(String::from);
            let api_version = text(&object["apiVersion"]).unwrap();
            let (group, version) = api::split_api_version(&api_version);
            let kind = GroupKind::new(group, &text(&object["kind"]).unwrap());
            let served =
                async || self.api.discovery.at(&kind, version).await.unwrap().ok_or("it is not served".to_owned());
            let namespace = text(&object["metadata"]["namespace"]).unwrap_or(self.name.clone());
            let id = ObjectId::new(&namespace, &text(&object["metadata"]["name"]).unwrap(), "", "");
            let path = eventually(&kind.to_string(), served).await.path(&id);
            self.api.client.call(Request::apply(path, "tester", &object)).await.unwrap();
        }
    }

    /// A merge patch by the field manager `tester`.
    pub async fn patch(&self, object: &str, patch: Value) {
        self.api.client.call(Request::merge(self.path(object).await.unwrap(), &patch).by("tester")).await.unwrap();
    }

    pub async fn delete(&self, object: &str) {
        let options = json!({"propagationPolicy": "Background"});
        self.api.client.call(Request::delete(self.path(object).await.unwrap(), &options)).await.unwrap();
    }

    /// Runs kubectl in the shop's namespace.
    pub fn kubectl(&self, args: &[&str]) -> String {
        self.cluster.kubectl(&[&["--namespace", &self.name], args].concat())
    }
}

impl Drop for Shop<'_> {
    fn drop(&mut self) {
        let log = self.log();
        if std::thread::panicking() {
            eprintln!("--- the controller's log ---\n{log}");
        } else {
            assert!(!log.contains("panicked"), "the controller panicked:\n{log}");
        }
    }
}

/// An UnpackedPallet or a Shipment of a shop.
pub struct Handle<'a, S> {
    shop: &'a Shop<'a>,
    pub name: String,
    short: String,
    kind: std::marker::PhantomData<S>,
}

impl<S: Spec> Handle<'_, S> {
    pub fn path(&self) -> String {
        format!("{}/{}", collection::<S>(), self.name)
    }

    pub async fn find(&self) -> Option<Custom<S>> {
        self.shop.api.client.find(Request::get(self.path()), &self.name).await.unwrap()
    }

    pub async fn get(&self) -> Custom<S> {
        self.find().await.unwrap_or_else(|| panic!("{} does not exist", self.name))
    }

    /// Waits until its status speaks of its current spec and passes the check.
    pub async fn until(&self, what: &str, check: impl Fn(&Custom<S>) -> bool) -> Custom<S> {
        eventually(&format!("{} to be {what}", self.name), async || {
            let object = self.find().await.ok_or("it does not exist")?;
            let current = object
                .conditions()
                .get(ConditionType::Ready)
                .is_some_and(|it| it.observed_generation == Some(object.generation()));
            if current && object.open_request(&object.status).is_none() && check(&object) {
                return Ok(object);
            }
            Err(format!("at generation {} it has {:?}", object.generation(), object.conditions()))
        })
        .await
    }

    pub async fn ready(&self) -> Custom<S> {
        self.until("Ready", Custom::is_ready).await
    }

    /// Waits for this reason on the Ready condition, and returns its message.
    pub async fn fails_with(&self, reason: Reason) -> String {
        let ready = |object: &Custom<S>| object.conditions().get(ConditionType::Ready).cloned().unwrap();
        ready(&self.until(reason.as_str(), |object| ready(object).reason == reason.as_str()).await).message
    }

    pub async fn condition(&self, kind: ConditionType) -> Option<Condition> {
        self.get().await.conditions().get(kind).cloned()
    }

    /// A merge patch of the spec.
    pub async fn set(&self, spec: Value) -> &Self {
        let patch: Value = serde_json::from_str(&self.shop.fill(&json!({"spec": spec}).to_string())).unwrap();
        self.shop.api.client.call(Request::merge(self.path(), &patch).with("fieldValidation", "Strict")).await.unwrap();
        self
    }

    /// Asks for a full pass.
    pub async fn request(&self) -> &Self {
        let patch = json!({"metadata": {"annotations": {names::REQUESTED_AT: unique("request")}}});
        self.shop.api.client.call(Request::merge(self.path(), &patch)).await.unwrap();
        self
    }

    pub async fn delete(&self) -> &Self {
        self.shop.api.client.call(Request::delete(self.path(), &json!({}))).await.unwrap();
        self
    }

    pub async fn gone(&self) {
        let check = async || self.find().await.map_or(Ok(()), |it| Err(format!("it has {:?}", it.conditions())));
        eventually(&format!("{} to go", self.name), check).await;
    }

    /// The messages of its events with this reason, so far.
    pub async fn events(&self, reason: Reason) -> Vec<String> {
        let selector = format!("involvedObject.name={},reason={reason}", self.name);
        let request = Request::get("/api/v1/namespaces/default/events".into()).with("fieldSelector", &selector);
        let events: Vec<Value> = cluster::list::all(&self.shop.api.client, request).await.unwrap();
        events.iter().map(|event| event["message"].as_str().unwrap().into()).collect()
    }

    /// Waits for an event with this reason, and returns its message.
    pub async fn event(&self, reason: Reason) -> String {
        eventually(reason.as_str(), async || self.events(reason).await.pop().ok_or("there is no such event".into()))
            .await
    }
}

impl Handle<'_, PalletSpec> {
    /// Publishes a new revision, and points the spec at it.
    pub async fn update(&self, manifests: &str) -> &Self {
        self.set(json!({"tag": self.shop.release(&self.short, manifests).await})).await
    }

    /// The inventory, each object as `Kind/name`.
    pub async fn inventory(&self) -> Vec<String> {
        let mut objects: Vec<_> =
            self.get().await.status.objects().map(|(id, _)| format!("{}/{}", id.kind(), id.name())).collect();
        objects.sort();
        objects
    }
}
