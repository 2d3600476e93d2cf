//! The sandbox, as tests use it.

use std::{
    io::{Seek, Write},
    ops::Deref,
    process::Command,
    sync::{
        LazyLock,
        atomic::{AtomicUsize, Ordering},
    },
};

use lumper::sandbox::{Nodes, Options, Request, Sandbox};
use serde_json::Value;

use super::programs::{lumper_offline, stdout_of, tool};

/// A running sandbox. All of [`Sandbox`]'s methods are there too.
pub struct Cluster(Sandbox);

/// The control plane that all tests share: two nodes, and an audit log. It ends with the test process.
pub fn sandbox() -> &'static Cluster {
    // The error is kept, so that every test fails with the cause and not with a poisoned lock.
    static SHARED: LazyLock<Result<Cluster, lumper::sandbox::Error>> = LazyLock::new(|| {
        Sandbox::start(Options { nodes: Nodes::Simulated(2), audit_log: true, ..Options::default() }, &|_| {})
            .map(Cluster)
    });
    SHARED.as_ref().unwrap_or_else(|error| panic!("the shared sandbox did not start: {error}"))
}

/// A sandbox for one test that restarts or breaks something. It ends when dropped.
pub fn own_sandbox(options: Options) -> Cluster {
    Cluster(Sandbox::start(options, &|_| {}).unwrap_or_else(|error| panic!("the sandbox did not start: {error}")))
}

/// The shared sandbox's requests from a user or a user agent, oldest first.
pub fn requests(who: &str) -> Vec<Request> {
    sandbox().requests(who).unwrap()
}

/// A name that no other test has. All are of one length, so that none is the start of another.
pub fn unique(prefix: &str) -> String {
    static NEXT: AtomicUsize = AtomicUsize::new(1);
    format!("{prefix}-{:04}", NEXT.fetch_add(1, Ordering::Relaxed))
}

impl Deref for Cluster {
    type Target = Sandbox;

    fn deref(&self) -> &Sandbox {
        &self.0
    }
}

impl Cluster {
    /// A new client, which lives as long as the calling test's runtime.
    pub async fn client(&self) -> kube::Client {
        self.0.client().await.unwrap()
    }

    /// The `lumper` binary, pointed at this cluster.
    pub fn lumper(&self) -> Command {
        let mut lumper = lumper_offline();
        lumper.env("KUBECONFIG", self.kubeconfig());
        lumper
    }

    /// kubectl, pointed at this cluster, for a test that wants its exit code or its errors.
    pub fn kubectl_command(&self) -> Command {
        let mut kubectl = Command::new(tool("kubectl"));
        kubectl.env("KUBECONFIG", self.kubeconfig()).env("KUBECACHEDIR", self.folder().join("kubectl-cache"));
        kubectl
    }

    /// Runs kubectl, which must succeed, and returns its standard output.
    pub fn kubectl(&self, args: &[&str]) -> String {
        stdout_of(self.kubectl_command().args(args))
    }

    /// Applies YAML or JSON with `kubectl apply`, which must succeed.
    pub fn apply(&self, manifest: impl std::fmt::Display) {
        let mut input = tempfile::tempfile().unwrap();
        input.write_all(manifest.to_string().as_bytes()).unwrap();
        input.rewind().unwrap();
        stdout_of(self.kubectl_command().args(["apply", "--validate=false", "--filename=-"]).stdin(input));
    }

    /// The object or list at an API path, such as `/api/v1/nodes/node-1`. The error suits `eventually`.
    pub async fn get(&self, path: &str) -> Result<Value, String> {
        let request = http::Request::get(path).body(Vec::new()).unwrap();
        self.client().await.request(request).await.map_err(|error| error.to_string())
    }
}
