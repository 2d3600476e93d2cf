//! Which of an artifact's files are its manifests. It goes by names alone: a file that was skipped for its content
//! (a download that saved an error page, say) would have its objects pruned.

use std::collections::{BTreeMap, BTreeSet};

use super::{
    DEFINITION_FILE, Limits,
    archive::{clean, parent},
    artifact::helm_chart,
    folder::FOLDERS,
};
use crate::manifest::{Data, Node, Place, Problem, Reader};

pub(super) const KUSTOMIZATIONS: [&str; 3] = ["kustomization.yaml", "kustomization.yml", "Kustomization"];

pub(super) enum Item {
    /// With the fewest objects that it can hold.
    File(usize),
    Kustomization(Vec<u8>),
    Link(Option<String>),
}

pub(super) fn file_name(path: &str) -> &str {
    path.rsplit('/').next().unwrap_or(path)
}

pub(super) fn is_manifest(path: &str) -> bool {
    let extension = file_name(path).rsplit_once('.').map_or("", |(_, extension)| extension);
    ["yaml", "yml", "json"].iter().any(|known| extension.eq_ignore_ascii_case(known))
}

pub(super) fn is_definition(name: &str) -> bool {
    name.eq_ignore_ascii_case(DEFINITION_FILE) || name.eq_ignore_ascii_case("pallet.yml")
}

/// The paths to read, of those under the folder `root`.
pub(super) fn choose(items: &BTreeMap<String, Item>, root: &str, limits: &Limits) -> Result<BTreeSet<String>, Problem> {
    let mut chooser =
        Chooser { items, reader: Reader::new(limits.bounds()), chosen: BTreeSet::new(), folders: Vec::new() };
    let Some(root) = clean("", root).filter(|root| root.is_empty() || chooser.exists(root)) else {
        let folders: BTreeSet<_> = items.keys().filter_map(|path| Some(path.split_once('/')?.0)).collect();
        let help = match Vec::from_iter(folders.into_iter().take(10)).join(", ") {
            folders if folders.is_empty() => "remove `path`: the artifact has no folders".to_owned(),
            folders => format!("correct `path`; the folders at the top are {folders}"),
        };
        return Err(Problem::artifact(format!("the artifact has no folder {root:?}")).help(help));
    };
    chooser.take(root)?;
    let mut seen = BTreeSet::new();
    while let Some(folder) = chooser.folders.pop() {
        if seen.insert(folder.clone()) {
            chooser.visit(&folder)?;
        }
    }
    Ok(chooser.chosen)
}

struct Chooser<'a> {
    items: &'a BTreeMap<String, Item>,
    reader: Reader,
    chosen: BTreeSet<String>,
    /// Those still to visit.
    folders: Vec<String>,
}

fn join(folder: &str, name: &str) -> String {
    if folder.is_empty() { name.to_owned() } else { format!("{folder}/{name}") }
}

impl<'a> Chooser<'a> {
    /// Everything below a folder, with its path from there.
    fn below(&self, folder: &str) -> impl Iterator<Item = (&'a str, &'a Item)> + use<'a> {
        let prefix = join(folder, "");
        self.items.range(prefix.clone()..).map_while(move |(path, item)| Some((path.strip_prefix(&prefix)?, item)))
    }

    fn exists(&self, path: &str) -> bool {
        self.items.contains_key(path) || self.below(path).next().is_some()
    }

    fn take(&mut self, path: String) -> Result<(), Problem> {
        match self.items.get(&path) {
            Some(Item::File(_)) => drop(self.chosen.insert(path)),
            Some(Item::Kustomization(_)) => self.folders.push(parent(&path).to_owned()),
            Some(Item::Link(_)) => {
                return Err(Problem::artifact("this is a link or a special file, and may stand for manifests")
                    .at(Place::file(path))
                    .help("put the files themselves in the artifact; `lumper push` follows links"));
            }
            None => self.folders.push(path),
        }
        Ok(())
    }

    fn visit(&mut self, folder: &str) -> Result<(), Problem> {
        for path in KUSTOMIZATIONS.map(|name| join(folder, name)) {
            match self.items.get(&path) {
                Some(Item::Kustomization(text)) => return self.follow(folder, &Place::file(path), text),
                Some(_) => return self.take(path),
                None => {}
            }
        }
        let mut last_folder = "";
        for (name, item) in self.below(folder).filter(|(name, _)| !name.starts_with('.')) {
            let place = || Place::file(join(folder, name));
            match (name.split_once('/'), item) {
                (Some((child, _)), _) if child == last_folder => {}
                (Some((child, _)), _) => {
                    self.folders.push(join(folder, child));
                    last_folder = child;
                }
                _ if name == "Chart.yaml" => return Err(helm_chart().at(place())),
                _ if is_definition(name) && FOLDERS.iter().any(|layer| self.exists(&join(folder, layer))) => {
                    return Err(Problem::artifact("this is a pallet's folder, published as a plain artifact")
                        .at(place())
                        .help("publish it with `lumper push`"));
                }
                (None, Item::Link(target)) if self.may_be_folder(name, target.as_deref()) => {
                    self.take(join(folder, name))?
                }
                _ if is_manifest(name) => self.take(join(folder, name))?,
                _ => {}
            }
        }
        Ok(())
    }

    fn may_be_folder(&self, name: &str, target: Option<&str>) -> bool {
        match target.filter(|target| self.exists(target)) {
            Some(target) => !matches!(self.items.get(target), Some(Item::File(_))),
            None => !name.contains('.'),
        }
    }

    fn follow(&mut self, folder: &str, file: &Place, text: &[u8]) -> Result<(), Problem> {
        let refuse = |node: &Node, cause: String| {
            Problem::artifact(cause)
                .at(file.on(node.line))
                .help("publish the folder with `lumper push`, which runs kustomize; or set `path` to plain manifests")
        };
        for root in self.reader.read_all(file, text)? {
            let resources = &root["resources"];
            if !root.is_map() || !(resources.is_null() || matches!(resources.data, Data::List(_))) {
                return Err(refuse(&root, "the kustomization has no list of `resources`".into()));
            }
            let is_harmless = |key: &str| matches!(key, "apiVersion" | "kind" | "metadata" | "resources");
            if let Some((key, node)) = root.entries().iter().find(|(key, node)| !is_harmless(key) && !node.is_null()) {
                return Err(refuse(node, format!("the kustomization uses `{key}`, and only `resources` is followed")));
            }
            for node in resources.items() {
                let name = node.spelling().unwrap_or_default();
                let path = clean(folder, name).filter(|path| !name.is_empty() && self.exists(path));
                // A remote address may hold a token.
                let shown = if name.contains([':', '?', '@']) { "a remote resource" } else { name };
                let cause = || format!("the kustomization lists {shown}, which is not in the artifact");
                self.take(path.ok_or_else(|| refuse(node, cause()))?)?;
            }
        }
        Ok(())
    }
}
