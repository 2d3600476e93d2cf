//! The folder of the pallet that a build becomes.

use std::collections::{BTreeMap, BTreeSet};

use serde::Serialize;
use serde_json::{Value, json};

use super::{
    Folder, Names,
    build::{Build, empty_kustomization},
    chart::{Chart, Release},
    object::{Id, Object, text},
    tree::join,
    variables::{Parameter, Uses},
    walk::{Unit, Walk},
    yaml,
};
use crate::{
    api::names,
    manifest::{Problem, to_yaml},
    pallet::{DEFINITION_FILE, KUSTOMIZATIONS},
    secrets::is_encrypted,
};

/// What a pallet is made of.
pub struct Parts<'a> {
    pub unit: &'a Unit,
    pub build: &'a Build,
    pub kept: Vec<&'a Object>,
    /// The Flux objects whose work Lumper takes over.
    pub dropped: Vec<&'a Object>,
    pub releases: Vec<Release>,
    /// Those that Helm was told to create.
    pub namespaces: BTreeSet<String>,
}

pub struct Pallet {
    pub folder: Folder,
    pub declared: BTreeSet<String>,
    pub notes: Vec<Problem>,
}

#[derive(Serialize)]
struct Definition<'a> {
    name: &'a str,
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    parameters: &'a BTreeMap<String, Parameter>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    charts: Vec<Chart>,
}

impl Parts<'_> {
    pub fn is_empty(&self) -> bool {
        self.kept.is_empty() && self.releases.is_empty()
    }

    pub fn pallet(mut self, name: &str, walk: &Walk<'_>) -> Pallet {
        let (variables, kustomization) = (&self.unit.variables, &self.unit.kustomization);
        let (mut uses, mut notes) = (Uses::default(), Vec::new());
        let mut objects = Vec::from_iter(self.kept.iter().map(|object| object.value.clone()));
        let mut reached = Vec::from_iter(objects.iter_mut().filter(|object| variables.reach(object)));
        for release in self.releases.iter_mut().filter(|it| variables.reach(&it.object.value)) {
            variables.fill_chart_values(&mut release.chart.values);
            reached.push(&mut release.chart.values);
        }
        reached.iter().for_each(|value| uses.add(value));
        reached.into_iter().for_each(|value| uses.unescape(value));
        let parameters = variables.declare(&uses, |id| walk.find(id));
        for (name, _) in parameters.iter().filter(|(_, it)| it.default.is_none() && variables.sources.is_empty()) {
            notes.push(kustomization.note(format_args!("`${{{name}}}` has no value"), "give it one in pallet.yaml"));
        }

        // A SOPS file cannot be edited without its key. Other sources are kept if they build to just what is wanted.
        let has_secrets = self.build.files.values().any(|bytes| is_encrypted(bytes));
        let mut folder = match has_secrets || self.dropped.is_empty() && !variables.are_on() {
            true => self.sources(),
            false => flat(objects.iter().cloned().chain(self.namespace_objects())),
        };
        if has_secrets && variables.are_on() {
            let help =
                "declare the placeholders of its encrypted values in pallet.yaml, and write any other `$$` as `$`";
            notes.push(kustomization.note("it substitutes in files that cannot be rewritten without their key", help));
        }
        let mut charts = Vec::new();
        for release in self.releases {
            folder.extend(release.files);
            notes.extend(release.notes);
            charts.push(release.chart);
        }
        folder.insert(DEFINITION_FILE.into(), yaml(&Definition { name, parameters: &parameters, charts }).into());
        Pallet { folder, declared: parameters.into_keys().collect(), notes }
    }

    /// Helm never deletes them, so neither does Lumper.
    fn namespace_objects(&self) -> impl Iterator<Item = Value> {
        self.namespaces.iter().map(|name| {
            let metadata = json!({"name": name, "annotations": {names::PRUNE: "disabled"}});
            json!({"apiVersion": "v1", "kind": "Namespace", "metadata": metadata})
        })
    }

    /// The files as they are, below a kustomization that takes the Flux objects out.
    fn sources(&self) -> Folder {
        let Build { folder: home, files, .. } = self.build;
        let above = home.match_indices('/').map(|(end, _)| &home[..end]);
        let mut tops = [home.as_str()].into_iter().chain(above.rev());
        let top = join(tops.find(|top| files.keys().all(|path| path.starts_with(&join(top, "")))).unwrap_or(""), "");
        let copied = |to: &str| {
            Folder::from_iter(files.iter().map(|(path, bytes)| (join(to, &path[top.len()..]), bytes.clone())))
        };
        let home = join(home, "");
        if home == top && self.dropped.is_empty() {
            return copied("runtime");
        }
        let (mut folder, mut kustomization) = (flat(self.namespace_objects()), empty_kustomization());
        let own = folder.keys().map(|path| path["runtime/".len()..].to_owned());
        kustomization["resources"] = own.chain([format!("source/{}", &home[top.len()..])]).collect();
        if !self.dropped.is_empty() {
            kustomization["patches"] = self.dropped.iter().map(|object| removal(object)).collect();
        }
        folder.insert(join("runtime", KUSTOMIZATIONS[0]), to_yaml(&kustomization).into());
        folder.extend(copied("runtime/source"));
        folder
    }
}

fn removal(object: &Object) -> Value {
    let (mut patch, Id { name, .. }) = (json!({"$patch": "delete"}), object.id());
    for key in ["apiVersion", "kind"] {
        patch[key] = object.value[key].clone();
    }
    patch["metadata"] = json!({"name": name});
    if let Some(namespace) = object.value["metadata"].get("namespace") {
        patch["metadata"]["namespace"] = namespace.clone();
    }
    json!({"patch": to_yaml(&patch)})
}

/// A file for each object.
fn flat(objects: impl Iterator<Item = Value>) -> Folder {
    let mut names = Names::default();
    let file = |object: Value| {
        let (metadata, kind) = (&object["metadata"], text(&object["kind"]));
        let short = format!("{kind} {}", text(&metadata["name"]));
        let name = names.first_free([&short, &format!("{short} {}", text(&metadata["namespace"]))]);
        (format!("runtime/{name}.yaml"), to_yaml(&object).into())
    };
    objects.map(file).collect()
}
