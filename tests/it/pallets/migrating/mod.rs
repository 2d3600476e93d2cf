//! `lumper migrate flux`, beside what the real `flux build` and `helm template` give.

mod objects;
mod shipments;

use std::fs;

use lumper::manifest::read_values;
use serde_json::{Value, json};
use tempfile::TempDir;

use super::{folder, run};

const WEB: &str = "\
apiVersion: apps/v1
kind: Deployment
metadata: {name: web}
spec:
  selector: {matchLabels: {app: web}}
  template:
    metadata: {labels: {app: web}}
    spec:
      containers: [{name: web, image: 'web:1'}]
";

/// A Flux object in flux-system, unless its name says where: `shop/web`.
fn flux(kind: &str, name: &str, spec: Value) -> String {
    let version = match kind {
        "Kustomization" => "kustomize.toolkit.fluxcd.io/v1",
        "HelmRelease" => "helm.toolkit.fluxcd.io/v2",
        "ArtifactGenerator" => "source.extensions.fluxcd.io/v1beta1",
        "Alert" => "notification.toolkit.fluxcd.io/v1beta3",
        _ => "source.toolkit.fluxcd.io/v1",
    };
    let (namespace, name) = name.split_once('/').unwrap_or(("flux-system", name));
    let object =
        json!({"apiVersion": version, "kind": kind, "metadata": {"name": name, "namespace": namespace}, "spec": spec});
    format!("---\n{}", lumper::manifest::to_yaml(&object))
}

/// One that builds `path` of the repository itself, unless `more` says otherwise.
fn kustomization(name: &str, path: &str, more: Value) -> String {
    let source = json!({"kind": "GitRepository", "name": "flux-system", "namespace": "flux-system"});
    let spec = json!({"interval": "1h", "path": path, "prune": true, "sourceRef": source});
    flux("Kustomization", name, crate::support::merged(spec, more))
}

/// A repository, and beside it in `out` what the command made of it.
struct Migrated {
    dir: TempDir,
    said: String,
}

impl Migrated {
    fn from(files: &[(&str, &str)]) -> Self {
        let dir = folder(files.iter().map(|(path, text)| (format!("repo/{path}"), text)));
        Self { said: run("lumper", &dir, "migrate flux repo -o out --repo registry.test/pallets"), dir }
    }

    fn documents(&self, path: &str) -> Vec<Value> {
        read_values(path, &fs::read(self.dir.path().join("out").join(path)).unwrap()).unwrap()
    }

    fn entries(&self, cluster: &str) -> Value {
        self.documents(&format!("{cluster}/shipment.yaml"))[0]["spec"]["pallets"].clone()
    }

    fn rendered(&self, args: &str) -> Vec<Value> {
        super::rendered(self.dir.path().join("out"), args)
    }

    fn names(&self, pallet: &str) -> Vec<String> {
        let name =
            |it: &Value| format!("{}/{}", it["kind"].as_str().unwrap(), it["metadata"]["name"].as_str().unwrap());
        self.rendered(pallet).iter().map(name).collect()
    }
}
