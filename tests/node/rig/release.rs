//! One version of the app `web`: an image that answers with its version, and the manifests that run it.

use std::{fs::File, process::Command};

use lumper::sandbox::NODE_REGISTRY;
use serde_json::{Value, json};

use crate::support::{Cluster, merged, stdout_of, tool};

const SERVE: &str = "httpd -p 8080 -h /www";
/// Process 1 takes only the signals that it asks for, and would else have to be killed after the grace period.
const STAY: &str = "trap 'exit 0' TERM; sleep infinity & wait";

/// A Deployment of one pod with a readiness probe, behind a Service.
pub fn web(version: &str) -> Release {
    let probe = json!({"httpGet": {"path": "/", "port": 8080}, "periodSeconds": 1});
    Release {
        version: version.into(),
        script: format!("{SERVE}; {STAY}"),
        workload: json!({"apiVersion": "apps/v1", "kind": "Deployment", "spec": {}}),
        container: json!({"name": "web", "image": image(version), "readinessProbe": probe}),
        volumes: Vec::new(),
        others: Vec::new(),
    }
}

fn image(version: &str) -> String {
    format!("{NODE_REGISTRY}/web:{version}")
}

pub struct Release {
    pub version: String,
    /// What its image runs.
    script: String,
    workload: Value,
    container: Value,
    volumes: Vec<Value>,
    others: Vec<Value>,
}

impl Release {
    /// It serves until then, each time that it is started.
    pub fn exiting_after(self, seconds: u32) -> Self {
        Self { script: format!("{SERVE}; sleep {seconds}; exit 1"), ..self }
    }

    pub fn never_listening(self) -> Self {
        Self { script: STAY.into(), ..self }
    }

    pub fn without_probe(self) -> Self {
        self.with_container(json!({"readinessProbe": null}))
    }

    /// Replaces fields of the container; a null removes one.
    pub fn with_container(self, fields: Value) -> Self {
        Self { container: merged(self.container, fields), ..self }
    }

    /// Mounts a source, such as `{"configMap": {"name": "absent"}}`, as the volume `name` at `/<name>`.
    pub fn mounting(mut self, name: &str, source: Value) -> Self {
        self.volumes.push(merged(json!({"name": name}), source));
        self
    }

    pub fn as_stateful_set(self, replicas: u32) -> Self {
        let spec = json!({"replicas": replicas, "serviceName": "web"});
        Self { workload: json!({"apiVersion": "apps/v1", "kind": "StatefulSet", "spec": spec}), ..self }
    }

    pub fn as_clone_set(self) -> Self {
        let spec = json!({"replicas": 1, "updateStrategy": {"type": "InPlaceIfPossible"}});
        Self { workload: json!({"apiVersion": "apps.kruise.io/v1alpha1", "kind": "CloneSet", "spec": spec}), ..self }
    }

    /// Adds the Job `migrate`, which runs a script once in this release's image.
    pub fn with_job(self, script: &str) -> Self {
        let container = json!({"name": "migrate", "image": self.image(), "command": ["sh", "-c", script]});
        let spec =
            json!({"backoffLimit": 0, "template": {"spec": {"restartPolicy": "Never", "containers": [container]}}});
        self.with(json!({"apiVersion": "batch/v1", "kind": "Job", "metadata": {"name": "migrate"}, "spec": spec}))
    }

    pub fn with(mut self, object: Value) -> Self {
        self.others.push(object);
        self
    }

    pub fn image(&self) -> String {
        image(&self.version)
    }

    pub fn manifests(&self) -> String {
        let (metadata, labels) = (json!({"name": "web"}), json!({"app": "web"}));
        let mount = |volume: &Value| json!({"name": volume["name"], "mountPath": format!("/{}", volume["name"].as_str().unwrap())});
        let mut pod = json!({"containers": [self.container]});
        if !self.volumes.is_empty() {
            pod["containers"][0]["volumeMounts"] = self.volumes.iter().map(mount).collect();
            pod["volumes"] = json!(self.volumes);
        }
        let mut workload = merged(self.workload.clone(), json!({"metadata": metadata}));
        workload["spec"]["selector"] = json!({"matchLabels": labels});
        workload["spec"]["template"] = json!({"metadata": {"labels": labels}, "spec": pod});
        let spec = json!({"selector": labels, "ports": [{"port": 80, "targetPort": 8080}]});
        let service = json!({"apiVersion": "v1", "kind": "Service", "metadata": metadata, "spec": spec});
        [&workload, &service].into_iter().chain(&self.others).map(|object| format!("---\n{object}\n")).collect()
    }

    /// The sandbox's busybox, with one more layer.
    pub fn push_image(&self, cluster: &Cluster) {
        self.build_image(cluster.command(tool("crane")), &format!("{NODE_REGISTRY}/library/busybox"), &self.image());
    }

    pub fn build_image(&self, mut crane: Command, busybox: &str, name: &str) {
        let file = tempfile::NamedTempFile::new().unwrap();
        let mut layer = tar::Builder::new(File::create(&file).unwrap());
        for (path, text) in [("www/index.html", &self.version), ("start", &self.script)] {
            let mut header = tar::Header::new_gnu();
            header.set_size(text.len() as u64);
            header.set_mode(0o644);
            layer.append_data(&mut header, path, text.as_bytes()).unwrap();
        }
        layer.finish().unwrap();
        crane.args(["mutate", "--insecure", busybox, "--cmd=sh,/start"]);
        stdout_of(crane.args(["--tag", name, "--append"]).arg(file.path()));
    }
}
