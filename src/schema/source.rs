//! From a rendered object's field back to where it is written.

use std::collections::{BTreeMap, BTreeSet};

use super::Step;
use crate::{
    manifest::{Node, Place, Problem, Reader},
    pallet::{self, Artifact, Blobs, Limits},
};

/// The documents of some of an artifact's files, before substitution.
pub struct Sources(BTreeMap<String, Vec<Node>>);

impl Sources {
    pub fn read(
        artifact: &Artifact,
        blobs: &dyn Blobs,
        files: &BTreeSet<&str>,
        limits: &Limits,
    ) -> Result<Self, Problem> {
        let (mut documents, mut reader) = (BTreeMap::<_, Vec<_>>::new(), Reader::new(limits.bounds()));
        if !files.is_empty() {
            pallet::files(artifact, blobs, limits, |_, path, content| match files.contains(path) {
                true => reader.read(&Place::file(path), content, |document| {
                    documents.entry(path.to_owned()).or_default().push(document.root);
                    Ok(())
                }),
                false => Ok(()),
            })?;
        }
        for built in blobs.built().into_iter().flat_map(|built| built.values().flatten()) {
            if files.contains(&*built.file.file) {
                documents.entry(built.file.file.to_string()).or_default().push(built.node.clone());
            }
        }
        Ok(Self(documents))
    }

    /// The field at `path` in the object that starts at `place`; or the nearest around it, if rendering made the field.
    pub fn find(&self, place: &Place, path: &[Step]) -> Option<&Node> {
        let mut pending: Vec<_> = self.0.get(&*place.file)?.iter().rev().collect();
        let mut best: Option<(usize, &Node)> = None;
        while let Some(node) = pending.pop() {
            pending.extend(node["items"].items().iter().rev());
            // The objects of a JSON list may all start on one line.
            let reached = descend(node, path);
            if Some(node.line) == place.line && best.is_none_or(|(depth, _)| reached.0 > depth) {
                best = Some(reached);
            }
        }
        best.map(|(_, node)| node)
    }
}

/// How many of the steps can be taken, and where they lead.
fn descend<'a>(node: &'a Node, path: &[Step]) -> (usize, &'a Node) {
    let child = match path.first() {
        Some(Step::Key(key)) => node.get(key),
        Some(Step::Index(index)) => node.items().get(*index),
        None => None,
    };
    child.map_or((0, node), |child| {
        let (depth, end) = descend(child, &path[1..]);
        (depth + 1, end)
    })
}
