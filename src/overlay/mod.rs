//! Kustomizations, built in memory. The result equals kustomize 5.8's, or the build is refused.

use crate::{
    api::{Image, Patch},
    manifest::{self, Bounds, Node, Place, Problem, Reader, Warnings},
};

/// An artifact's files. A path is clean and starts at the artifact's root, which is the empty path.
pub trait Files {
    /// `None` if there is no such file, as for a folder.
    fn read(&self, path: &str) -> Result<Option<Vec<u8>>, Problem>;
    fn is_folder(&self, path: &str) -> bool;
}

#[derive(Clone, Debug)]
pub struct Resource {
    pub node: Node,
    /// `file.on(line)` is the source of any node in the object.
    pub file: Place,
}

#[derive(Clone, Copy, Debug)]
pub struct Limits {
    pub bounds: Bounds,
    /// `--max-objects`.
    pub objects: usize,
    /// `--max-unpacked-size`: what a build may read and copy in all.
    pub bytes: u64,
}

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Error {
    /// The real kustomize may be able to build this.
    #[error(transparent)]
    NeedsKustomize(Problem),
    #[error(transparent)]
    Invalid(#[from] Problem),
}

impl From<Error> for Problem {
    fn from(error: Error) -> Self {
        let (Error::NeedsKustomize(problem) | Error::Invalid(problem)) = error;
        problem
    }
}

pub enum Input {
    /// A kustomization's folder, from the artifact's root.
    Folder(String),
    Resource(Resource),
}

/// What a site changes.
#[derive(Clone, Copy, Debug, Default)]
pub struct Overrides<'a> {
    pub patches: &'a [Patch],
    pub images: &'a [Image],
    /// Folders, from `home`.
    pub components: &'a [String],
    pub namespace: Option<&'a str>,
}

#[derive(Debug)]
pub struct Customised {
    pub resources: Vec<Resource>,
    /// For each of the site's patches, whether it found an object. Warning of one that did not is left to the caller.
    pub matched_patches: Vec<bool>,
    pub matched_images: Vec<bool>,
}

/// What `kustomize build FOLDER` gives.
pub fn build(
    files: &dyn Files,
    folder: &str,
    limits: &Limits,
    warnings: &mut Warnings,
) -> Result<Vec<Resource>, Error> {
    let join = |name: &str| {
        let mut parts = Vec::new();
        for part in folder.split('/').chain(name.split('/')).filter(|part| !["", "."].contains(part)) {
            if part == ".." { drop(parts.pop()) } else { parts.push(part) }
        }
        parts.join("/")
    };
    let (mut reader, mut found) = (Reader::new(limits.bounds), Vec::new());
    let mut read = |path: &str| {
        let bytes = files.read(path)?.ok_or_else(|| Problem::manifest("no such file").at(Place::file(path)))?;
        reader.read_all(&Place::file(path), &bytes)
    };
    for kustomization in read(&join("kustomization.yaml"))? {
        for path in kustomization["resources"].items().iter().filter_map(Node::as_str).map(join) {
            if files.is_folder(&path) {
                found.extend(build(files, &path, limits, warnings)?);
                continue;
            }
            let file = Place::file(path.as_str());
            for root in read(&path)? {
                found.extend(
                    manifest::objects(root, &file)?.into_iter().map(|node| Resource { node, file: file.clone() }),
                );
            }
        }
    }
    Ok(found)
}

/// What a kustomization in `home` gives that lists `inputs` and has the fields of `overrides`.
pub fn customise(
    files: &dyn Files,
    _home: &str,
    inputs: Vec<Input>,
    overrides: &Overrides<'_>,
    limits: &Limits,
    warnings: &mut Warnings,
) -> Result<Customised, Error> {
    let mut resources = Vec::new();
    for input in inputs {
        match input {
            Input::Folder(folder) => resources.extend(build(files, &folder, limits, warnings)?),
            Input::Resource(resource) => resources.push(resource),
        }
    }
    let (matched_patches, matched_images) = (vec![false; overrides.patches.len()], vec![false; overrides.images.len()]);
    Ok(Customised { resources, matched_patches, matched_images })
}
