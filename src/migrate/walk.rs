//! Follows a cluster's Flux Kustomizations, from its folder down.

use std::collections::{BTreeMap, HashMap, HashSet};

use super::{
    artifact,
    build::{Build, Builder, folder_of},
    clusters::{Reach, Start},
    object::{Id, Object, Role, items, text},
    root::Root,
    tree::Tree,
    variables::Variables,
};
use crate::{api::Entry, manifest::Problem, overlay::Files, pallet::Limits};

/// Where an object is: its unit, and its position in that unit's build.
pub type Position = (usize, usize);

/// What one Kustomization applies. The first is the cluster's own folder.
pub struct Unit {
    pub kustomization: Object,
    /// Where that is. The first has no parent.
    pub position: Option<Position>,
    pub variables: Variables,
    pub content: Content,
    pub notes: Vec<Problem>,
}

pub enum Content {
    Build(Build),
    /// With the fields that say what to pull, and how to unpack it.
    Artifact(Box<Entry>),
}

impl Unit {
    pub fn objects(&self) -> &[Object] {
        if let Content::Build(build) = &self.content { &build.objects } else { &[] }
    }
}

/// Which repository a GitRepository is.
enum Whose {
    Own,
    /// It is the only one, and nothing says which this one is.
    Unknown,
    Other,
}

/// The same over SSH and HTTPS.
fn address(repository: &Object) -> String {
    let url = text(&repository.spec()["url"]).trim_end_matches('/').trim_end_matches(".git");
    url.rsplit("://").next().and_then(|it| it.rsplit('@').next()).unwrap_or_default().to_lowercase()
}

pub struct Walk<'a> {
    repository: &'a Tree,
    /// What it serves with no `ignore`.
    served: Tree,
    limits: &'a Limits,
    /// As in [`Root::source`].
    own_source: (Id, Option<Object>),
    index: HashMap<Id, Position>,
    pub units: Vec<Unit>,
    /// The Kustomizations that could not be followed, each with the cause.
    pub stuck: BTreeMap<Position, Problem>,
}

pub fn walk<'a>(repository: &'a Tree, start: &Start, limits: &'a Limits) -> Result<Walk<'a>, Problem> {
    let served = repository.served(None)?;
    let Root { kustomization, build, source: own_source, notes } = Root::at(start, &served, limits)?;
    let (units, index, stuck) = <_>::default();
    let mut walk = Walk { repository, served, limits, own_source, index, units, stuck };
    let variables = Variables::of(&kustomization);
    let root = Unit { kustomization, position: None, variables, content: Content::Build(build), notes };
    let mut followed = HashSet::from([root.kustomization.id()]);
    let mut pending = walk.add(root);
    // A Kustomization's source, or its settings, may come from one that has not been followed yet.
    while !pending.is_empty() {
        let (known, mut found) = (walk.units.len(), Vec::new());
        for position in pending {
            match walk.follow(position, &followed) {
                Ok(Some(unit)) => {
                    followed.insert(unit.kustomization.id());
                    found.extend(walk.add(unit));
                }
                Ok(None) => {}
                Err(cause) => drop(walk.stuck.insert(position, cause)),
            }
        }
        if walk.units.len() > known {
            found.extend(std::mem::take(&mut walk.stuck).into_keys());
        }
        pending = found;
    }
    Ok(walk)
}

impl Walk<'_> {
    pub fn object(&self, (unit, index): Position) -> &Object {
        &self.units[unit].objects()[index]
    }

    pub fn position(&self, id: &Id) -> Option<Position> {
        self.index.get(id).copied()
    }

    pub fn find(&self, id: &Id) -> Option<&Object> {
        Some(self.object(self.position(id)?))
    }

    /// The object there, after substitution.
    pub fn settled(&self, position: Position) -> Result<Object, Problem> {
        self.units[position.0].variables.settle(self.object(position), |id| self.find(id))
    }

    pub fn source(&self, id: &Id) -> Result<Object, Problem> {
        let missing = || Problem::manifest(format!("its source, {id}, is not in the repository"));
        self.settled(self.position(id).ok_or_else(missing)?)
    }

    /// Returns the Kustomizations among its objects.
    fn add(&mut self, unit: Unit) -> Vec<Position> {
        let (number, mut found) = (self.units.len(), Vec::new());
        for (index, object) in unit.objects().iter().enumerate() {
            let settled =
                (object.role() != Role::Ordinary).then(|| unit.variables.settle(object, |id| self.find(id)).ok());
            let id = settled.flatten().map_or_else(|| object.id(), |it| it.id());
            self.index.entry(id).or_insert((number, index));
            found.extend((object.role() == Role::Kustomization).then_some((number, index)));
        }
        self.units.push(unit);
        found
    }

    /// Nothing, if it leads to what has been built: a Kustomization may well apply itself.
    fn follow(&self, position: Position, followed: &HashSet<Id>) -> Result<Option<Unit>, Problem> {
        let kustomization = self.settled(position)?;
        let (id, spec, mut notes) = (kustomization.id(), kustomization.spec(), Vec::new());
        let source = id.follow(&spec["sourceRef"]);
        if followed.contains(&id) {
            return Ok(None);
        }
        kustomization.refuse(&["kubeConfig"])?;
        if self.units.len() >= self.limits.max_objects {
            return Err(self.limits.too_many_objects());
        }
        let content = if source.kind == "OCIRepository" {
            Content::Artifact(Box::new(artifact::entry(&kustomization, &self.source(&source)?, &mut notes)?))
        } else {
            let tree = self.files_of(&source, &folder_of(spec).unwrap_or_default(), &mut notes)?;
            Content::Build(Builder::new(&tree).build(spec, Reach::Everything, self.limits)?)
        };
        let variables = Variables::of(&kustomization);
        Ok(Some(Unit { kustomization, position: Some(position), variables, content, notes }))
    }

    fn git_repository(&self, id: &Id) -> Option<&Object> {
        self.own_source.1.as_ref().filter(|_| *id == self.own_source.0).or_else(|| self.find(id))
    }

    fn whose(&self, source: &Id) -> Whose {
        let (own, address) = (&self.own_source.0, |id: &Id| self.git_repository(id).map(address));
        let is_used = |id: &Id| self.units[0].objects().iter().any(|it| it.sources().contains(id));
        let is_sole = || self.index.keys().filter(|id| id.kind == own.kind).all(|id| address(id) == address(source));
        match address(own) {
            _ if source == own => Whose::Own,
            Some(own) if address(source).is_some_and(|it| it == own) => Whose::Own,
            None if !is_used(own) && is_sole() => Whose::Unknown,
            _ => Whose::Other,
        }
    }

    /// The files of a source, of which the folder `wanted` is needed.
    pub fn files_of(&self, source: &Id, wanted: &str, notes: &mut Vec<Problem>) -> Result<Tree, Problem> {
        match source.kind.as_str() {
            "GitRepository" => self.checkout(source, wanted, notes),
            "ExternalArtifact" => self.generated(source, notes),
            _ => Err(Problem::manifest(format!("Lumper cannot read its source, {source}"))),
        }
    }

    fn checkout(&self, id: &Id, wanted: &str, notes: &mut Vec<Problem>) -> Result<Tree, Problem> {
        match self.whose(id) {
            Whose::Own => {}
            Whose::Unknown if !wanted.is_empty() && self.served.is_folder(wanted) => {
                notes.push(Problem::manifest(format!("{id} is taken to be this repository")).help("check that it is"));
            }
            Whose::Unknown | Whose::Other => {
                return Err(Problem::manifest(format!("its source, {id}, is another repository"))
                    .help("run `lumper migrate flux` there too"));
            }
        }
        let Some(source) = self.git_repository(id) else { return Ok(self.served.clone()) };
        source.refuse(&["include"])?;
        notes.extend(source.notes_on(&[("verify", "sign the pallets with cosign, and set `verify` in the Shipment")]));
        let is_pinned = ["tag", "semver", "commit"].iter().any(|key| source.spec()["ref"][key].is_string());
        if is_pinned
            || self.git_repository(&self.own_source.0).is_some_and(|own| own.spec()["ref"] != source.spec()["ref"])
        {
            let help = "check that this checkout is that revision";
            notes.push(source.note(format_args!("it follows {}", source.spec()["ref"]), help));
        }
        self.repository.served(source.spec()["ignore"].as_str())
    }

    fn generated(&self, id: &Id, notes: &mut Vec<Problem>) -> Result<Tree, Problem> {
        let missing = || Problem::manifest(format!("no ArtifactGenerator in the repository makes its source, {id}"));
        let generator = self.settled(self.generator_of(id).ok_or_else(missing)?)?;
        let artifact = items(&generator.spec()["artifacts"]).iter().find(|it| it["name"] == id.name.as_str());
        let mut files = Vec::new();
        for step in items(&artifact.ok_or_else(missing)?["copy"]) {
            let (alias, path) = text(&step["from"]).trim_start_matches('@').split_once('/').unwrap_or_default();
            let source = items(&generator.spec()["sources"]).iter().find(|it| it["alias"] == alias);
            let source = generator.id().follow(source.ok_or_else(missing)?);
            if source.kind != "GitRepository" {
                return Err(Problem::manifest(format!("Lumper cannot read {source}, from which its source is made")));
            }
            files.extend(self.checkout(&source, path.trim_end_matches(['*', '/']), notes)?.copy(step)?);
        }
        Ok(self.served.with(files))
    }

    pub fn generator_of(&self, artifact: &Id) -> Option<Position> {
        let makes_it = |position: &Position| {
            items(&self.object(*position).spec()["artifacts"]).iter().any(|it| it["name"] == artifact.name.as_str())
        };
        let generators =
            self.index.iter().filter(|(id, _)| id.kind == "ArtifactGenerator" && id.namespace == artifact.namespace);
        generators.map(|(_, position)| *position).filter(makes_it).min().filter(|_| artifact.kind == "ExternalArtifact")
    }
}
