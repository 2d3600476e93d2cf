//! Artifacts for tests, made in memory.

mod packing;
mod unpacking;

use std::{collections::BTreeMap, fs};

use serde_json::json;
use tempfile::TempDir;

use super::{Packed, archive, artifact::TITLE};
use crate::api::Digest;

pub const EMPTY_CONFIG: &str = "application/vnd.oci.empty.v1+json";

pub fn tgz(files: &[(&str, &str)]) -> Vec<u8> {
    archive(files.iter().map(|(path, text)| (*path, text.as_bytes()))).unwrap()
}

/// A plain artifact of these layers, each with its title if it has one.
pub fn plain_layers(config_type: &str, layers: Vec<(Option<&str>, Vec<u8>)>) -> Packed {
    let mut blobs = BTreeMap::new();
    let mut describe = |media_type: &str, title: Option<&str>, blob: Vec<u8>| {
        let (digest, size) = (Digest::of(&blob), blob.len());
        blobs.insert(digest, blob.into());
        json!({"mediaType": media_type, "digest": digest, "size": size, "annotations": title.map(|title| json!({TITLE: title}))})
    };
    let config = describe(config_type, None, b"{}".into());
    let layers =
        layers.into_iter().map(|(title, blob)| describe("application/vnd.oci.image.layer.v1.tar", title, blob));
    let manifest = json!({"config": config, "layers": Vec::from_iter(layers)}).to_string().into();
    Packed { manifest, blobs, ..Packed::default() }
}

pub fn plain(files: &[(&str, &str)]) -> Packed {
    plain_layers(EMPTY_CONFIG, vec![(None, tgz(files))])
}

pub fn folder(files: &[(&str, &str)]) -> TempDir {
    let dir = tempfile::tempdir().unwrap();
    for (path, text) in files {
        let path = dir.path().join(path);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(path, text).unwrap();
    }
    dir
}
