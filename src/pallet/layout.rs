//! An OCI image layout: an artifact as a folder, to carry where there is no registry.

use std::{
    fs::{self, File},
    io::{self, Read},
    path::Path,
};

use serde_json::{Value, json};

use super::{ARTIFACT_TYPE, Artifact, Descriptor, Limits, MANIFEST_TYPE, Packed};
use crate::{
    api::Digest,
    manifest::{Place, Problem},
};

const MARKER: &str = "oci-layout";
const INDEX: &str = "index.json";
const TAG: &str = "org.opencontainers.image.ref.name";

pub fn is_layout(dir: &Path) -> bool {
    dir.join(MARKER).is_file()
}

fn failed(path: &Path) -> impl Fn(io::Error) -> Problem {
    move |error| Problem::artifact(error.to_string()).at(Place::file(path.display().to_string()))
}

fn read_index(dir: &Path, limit: u64) -> io::Result<Vec<Value>> {
    let mut index: Value = serde_json::from_reader(io::BufReader::new(File::open(dir.join(INDEX))?.take(limit)))?;
    Ok(serde_json::from_value(index.get_mut("manifests").map(Value::take).unwrap_or_default())?)
}

impl Packed {
    /// Adds the pallet to the layout in `dir` under `tag`. The folder is new, empty or a layout already.
    pub fn write_layout(&self, dir: &Path, tag: &str) -> Result<(), Problem> {
        if !is_layout(dir) && fs::read_dir(dir).is_ok_and(|mut entries| entries.next().is_some()) {
            return Err(
                failed(dir)(io::Error::other("the folder holds other files")).help("give a new or empty folder")
            );
        }
        let write = || {
            let mut manifests = if dir.join(INDEX).exists() { read_index(dir, u64::MAX)? } else { Vec::new() };
            manifests.retain(|entry| entry["annotations"][TAG] != tag);
            manifests.push(json!({
                "mediaType": MANIFEST_TYPE, "artifactType": ARTIFACT_TYPE, "digest": self.digest(),
                "size": self.manifest.len(), "annotations": {TAG: tag},
            }));
            let blobs = dir.join("blobs/sha256");
            fs::create_dir_all(&blobs)?;
            fs::write(dir.join(MARKER), r#"{"imageLayoutVersion":"1.0.0"}"#)?;
            for (digest, bytes) in &self.blobs {
                fs::write(blobs.join(digest.hex()), bytes)?;
            }
            fs::write(blobs.join(self.digest().hex()), &self.manifest)?;
            let index = json!({"schemaVersion": 2, "mediaType": "application/vnd.oci.image.index.v1+json", "manifests": manifests});
            // The index may list other artifacts, which a write cut short must not lose.
            let draft = dir.join("index.json.new");
            fs::write(&draft, index.to_string())?;
            fs::rename(draft, dir.join(INDEX))
        };
        write().map_err(failed(dir))
    }

    /// The artifact that was added to a layout last, verified.
    pub fn read_layout(dir: &Path, limits: &Limits) -> Result<Self, Problem> {
        let blob = |digest: &Digest, limit: u64| {
            let (path, mut bytes) = (dir.join("blobs/sha256").join(digest.hex()), Vec::new());
            File::open(&path).and_then(|file| file.take(limit).read_to_end(&mut bytes)).map_err(failed(&path))?;
            if Digest::of(&bytes) != *digest {
                return Err(failed(&path)(io::Error::other("the blob does not match its digest")).help("copy it again"));
            }
            Ok(bytes)
        };
        let last = read_index(dir, limits.max_manifest_size.0)
            .and_then(|mut manifests| manifests.pop().ok_or_else(|| io::Error::other("it lists no manifest")))
            .and_then(|entry| Ok(serde_json::from_value::<Descriptor>(entry)?))
            .map_err(failed(&dir.join(INDEX)))?;
        let manifest = blob(&last.digest, limits.max_manifest_size.0)?;
        let artifact = Artifact::parse(&manifest, limits)?;
        let blobs =
            artifact.blobs().into_iter().map(|found| Ok((found.digest, blob(&found.digest, found.size)?.into())));
        Ok(Self { manifest, blobs: blobs.collect::<Result<_, Problem>>()?, warnings: Vec::new() })
    }
}
