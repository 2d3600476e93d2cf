//! What a pod's volumes need before it can start, and a kubelet's words for when they lack it.

use serde_json::Value;

use super::items;

#[derive(Debug, PartialEq)]
pub struct Need<'a> {
    pub volume: &'a str,
    pub source: Source<'a>,
}

#[derive(Debug, PartialEq)]
pub enum Source<'a> {
    ConfigMap(&'a str),
    Secret(&'a str),
    /// A simulated node has every path but those with the word `missing`.
    MissingPath {
        path: &'a str,
        kind: &'static str,
    },
}

impl Need<'_> {
    /// The message of the `FailedMount` event.
    pub fn failure(&self) -> String {
        let cause = match self.source {
            Source::ConfigMap(name) => format!("configmap {name:?} not found"),
            Source::Secret(name) => format!("secret {name:?} not found"),
            Source::MissingPath { path, kind } => format!("hostPath type check failed: {path} is not a {kind}"),
        };
        format!("MountVolume.SetUp failed for volume {:?} : {cause}", self.volume)
    }
}

/// A kubelet sets up only the volumes that a container mounts.
pub fn needs(pod: &Value) -> Vec<Need<'_>> {
    let spec = &pod["spec"];
    let containers = items(&spec["initContainers"]).iter().chain(items(&spec["containers"]));
    let mounted: Vec<_> = containers.flat_map(|it| items(&it["volumeMounts"])).map(|mount| &mount["name"]).collect();
    let mut needs = Vec::new();
    for volume in items(&spec["volumes"]).iter().filter(|volume| mounted.contains(&&volume["name"])) {
        let name = volume["name"].as_str().unwrap_or_default();
        let parts = [volume].into_iter().chain(items(&volume["projected"]["sources"]));
        needs.extend(parts.filter_map(source).map(|source| Need { volume: name, source }));
    }
    needs
}

fn source(volume: &Value) -> Option<Source<'_>> {
    let required = |kind: &str, field: &str| volume[kind][field].as_str().filter(|_| volume[kind]["optional"] != true);
    // Every pod mounts this one, and a sandbox with no controller manager never gets it.
    let config_map = required("configMap", "name").filter(|name| *name != "kube-root-ca.crt").map(Source::ConfigMap);
    let secret = required("secret", "secretName").or(required("secret", "name")).map(Source::Secret);
    config_map.or(secret).or_else(|| missing_path(&volume["hostPath"]))
}

fn missing_path(host_path: &Value) -> Option<Source<'_>> {
    let kind = match host_path["type"].as_str()? {
        "Directory" => "directory",
        "File" => "file",
        "Socket" => "socket file",
        "CharDevice" => "character device",
        "BlockDevice" => "block device",
        _ => return None,
    };
    host_path["path"].as_str().filter(|path| path.contains("missing")).map(|path| Source::MissingPath { path, kind })
}
