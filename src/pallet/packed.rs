//! A whole pallet or image in memory, ready to push or to read.

use std::{
    collections::BTreeMap,
    io::{self, Cursor, Read},
    sync::Arc,
};

use bytes::Bytes;
use serde_json::json;

use super::{
    ARTIFACT_TYPE, Artifact, Blobs, Built, CONFIG_TYPE, Definition, Descriptor, LAYER_TYPE, Layer, Limits,
    MANIFEST_TYPE, Size, artifact::TITLE,
};
use crate::{api::Digest, manifest::Problem};

#[derive(Clone, Debug, Default)]
pub struct Packed {
    pub manifest: Vec<u8>,
    pub blobs: BTreeMap<Digest, Bytes>,
    pub warnings: Vec<Problem>,
    pub built: Arc<Built>,
}

impl Packed {
    /// A pallet of these layers, each a tar archive, which is gzipped if it is to be published.
    pub fn new(definition: &Definition, layers: impl IntoIterator<Item = (Layer, Vec<u8>)>) -> Self {
        let mut packed = Self::default();
        let layers = layers.into_iter().map(|(layer, blob)| {
            let mut annotations = layer.annotations();
            // `oras pull` saves only the layers that have a title.
            annotations.insert(TITLE.into(), format!("{}.tar.gz", layer.to_string().replace('/', "_")));
            packed.add(LAYER_TYPE, annotations, blob)
        });
        let layers = layers.collect::<Vec<_>>();
        packed.seal(definition, &layers);
        packed
    }

    fn add(&mut self, media_type: &str, annotations: BTreeMap<String, String>, blob: Vec<u8>) -> Descriptor {
        let (digest, size) = (Digest::of(&blob), blob.len() as u64);
        self.blobs.insert(digest, blob.into());
        Descriptor { media_type: media_type.into(), digest, size, annotations }
    }

    fn seal(&mut self, definition: &Definition, layers: &[Descriptor]) {
        let config = self.add(CONFIG_TYPE, BTreeMap::new(), json!(definition).to_string().into_bytes());
        // No time of creation: it would change the digest.
        let mut annotations = json!({TITLE: definition.name});
        if let Some(version) = &definition.version {
            annotations["org.opencontainers.image.version"] = json!(version);
        }
        let manifest = json!({
            "schemaVersion": 2, "mediaType": MANIFEST_TYPE, "artifactType": ARTIFACT_TYPE,
            "config": config, "layers": layers, "annotations": annotations,
        });
        self.manifest = manifest.to_string().into_bytes();
    }

    pub fn digest(&self) -> Digest {
        Digest::of(&self.manifest)
    }

    /// The manifest, parsed. Limits were checked in packing, so this fails only if `manifest` was changed by hand.
    pub fn artifact(&self) -> Result<Artifact, Problem> {
        let (size, max_files) = (Size(u64::MAX), usize::MAX);
        let unlimited = Limits { max_manifest_size: size, max_unpacked_size: size, max_files, ..Limits::default() };
        Artifact::parse(&self.manifest, &unlimited)
    }

    pub fn definition(&self) -> Result<Definition, Problem> {
        self.artifact()?.definition(self)?.ok_or_else(|| Problem::artifact("this is a plain artifact, not a pallet"))
    }

    /// Pins the dependencies with these names to these digests, which changes the pallet's own.
    pub fn pin(&mut self, digests: &BTreeMap<String, Digest>) -> Result<(), Problem> {
        let (artifact, mut definition) = (self.artifact()?, self.definition()?);
        for dependency in &mut definition.depends_on {
            dependency.digest = digests.get(&dependency.name).copied().or(dependency.digest);
        }
        self.blobs.retain(|digest, _| artifact.layers().any(|(_, layer)| layer.digest == *digest));
        self.seal(&definition, &artifact.layers().map(|(_, layer)| layer.clone()).collect::<Vec<_>>());
        Ok(())
    }
}

impl Blobs for Packed {
    fn open(&self, digest: &Digest) -> io::Result<Box<dyn Read + Send>> {
        let blob = self.blobs.get(digest).ok_or_else(|| io::Error::other(format!("blob {digest} is missing")))?;
        Ok(Box::new(Cursor::new(blob.clone())))
    }

    fn built(&self) -> Option<&Built> {
        Some(&self.built)
    }
}
