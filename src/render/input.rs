//! An artifact's objects before substitution.

use std::io::Read;

use super::{Options, decrypt::Decrypter};
use crate::{
    manifest::{self, Document, Node, Place, Problem, Reader, Warnings},
    pallet::{self, Artifact, Blobs, Definition, Layer, Limits, Part, Scope},
};

pub(super) struct Input<'a> {
    pub artifact: &'a Artifact,
    pub blobs: &'a dyn Blobs,
    pub definition: Option<&'a Definition>,
    pub options: &'a Options,
    pub limits: &'a Limits,
    pub decrypter: &'a Decrypter<'a>,
}

impl Input<'_> {
    pub fn objects(
        &self,
        warnings: &mut Warnings,
        mut each: impl FnMut(Node, &Layer, &Place) -> Result<(), Problem>,
    ) -> Result<(), Problem> {
        let Options { spec, selection, .. } = self.options;
        let scope = Scope {
            selection,
            path: self.options.path(),
            components: spec.components.as_deref().unwrap_or_default(),
            has_layer_folders: self.definition.is_some_and(|definition| definition.name != "unnamed"),
        };
        let mut reader = Reader::new(self.limits.bounds());
        for part in pallet::parts(self.artifact, self.blobs, &scope, self.limits)? {
            self.stream(&part, &mut reader, |object, file| each(object, &part.layer, file))?;
            if let Some(folder) = part.builds().first() {
                return Err(
                    Problem::artifact("only a kustomization's `resources` are followed").at(Place::file(&**folder))
                );
            }
        }
        reader.warnings.into_vec().into_iter().for_each(|warning| warnings.push(warning));
        Ok(())
    }

    /// The objects of the manifests that need no build, a document at a time.
    fn stream(
        &self,
        part: &Part<'_>,
        reader: &mut Reader,
        mut each: impl FnMut(Node, &Place) -> Result<(), Problem>,
    ) -> Result<(), Problem> {
        part.manifests(|path, content: &mut dyn Read| {
            let file = Place::file(path);
            let mut take = |document: Document| {
                manifest::objects(document.root, &file)?.into_iter().try_for_each(|object| each(object, &file))
            };
            if !self.decrypter.is_on() {
                return reader.read(&file, content, take);
            }
            // Only its end tells whether a file is encrypted, and its MAC is for all of it.
            let mut bytes = Vec::new();
            content.read_to_end(&mut bytes).map_err(|error| {
                Problem::artifact(format!("the file cannot be read: {error}")).at(file.clone()).help("push it again")
            })?;
            match self.decrypter.open(&file, &bytes)? {
                None => reader.read(&file, &bytes[..], take),
                // SOPS turns an empty document, as after a last `---`, into `{}`.
                Some(plaintext) => reader.read(&file, &plaintext[..], |document| {
                    if document.root.is_map() && document.root.entries().is_empty() { Ok(()) } else { take(document) }
                }),
            }
        })
    }
}
