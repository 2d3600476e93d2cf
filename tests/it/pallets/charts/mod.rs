//! `charts` in `pallet.yaml`, with the real Helm.

mod parameters;
mod releases;
mod rendering;
mod sources;

use tempfile::TempDir;

use super::folder;
use crate::support::tool;

const CHART: &str = "{apiVersion: v2, name: web, version: 1.0.0}";

/// A pallet with this definition, beside the chart `web` of these files.
fn pallet(definition: &str, files: &[(&str, &str)]) -> TempDir {
    tool("helm");
    let own =
        [("pallet.yaml".to_owned(), format!("name: till\n{definition}")), ("web/Chart.yaml".into(), CHART.into())];
    folder(own.into_iter().chain(files.iter().map(|(path, text)| (format!("web/{path}"), (*text).to_owned()))))
}

/// A template of the ConfigMap `web`, with these lines under `data`.
fn settings(data: &str) -> String {
    let data = data.replace('\n', "\n  ");
    format!("apiVersion: v1\nkind: ConfigMap\nmetadata:\n  name: web\ndata:\n  {data}\n")
}

fn crd(group: &str, kind: &str, scope: &str) -> String {
    let plural = format!("{}s", kind.to_lowercase());
    format!(
        "apiVersion: apiextensions.k8s.io/v1\nkind: CustomResourceDefinition\nmetadata: {{name: {plural}.{group}}}\n\
         spec:\n  group: {group}\n  scope: {scope}\n  names: {{kind: {kind}, plural: {plural}}}\n  versions:\n  \
         - {{name: v1, served: true, storage: true, schema: {{openAPIV3Schema: {{type: object, description: '${{a}}'}}}}}}\n"
    )
}
