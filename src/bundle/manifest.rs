//! What any manifest or index points at. Its bytes are never changed, so the rest of it is of no concern.

use serde::Deserialize;
use serde_json::{Value, json};

use super::Platform;
use crate::{
    api::Digest,
    pallet::MANIFEST_TYPE,
    registry::{DOCKER_LIST_TYPE, DOCKER_MANIFEST_TYPE, INDEX_TYPE},
};

pub struct Manifest {
    pub media_type: &'static str,
    /// The config comes first.
    pub blobs: Vec<Link>,
    /// An index's manifests.
    pub members: Vec<Link>,
}

#[derive(Deserialize)]
pub struct Link {
    pub digest: Digest,
    pub size: u64,
    pub platform: Option<Platform>,
    urls: Option<Vec<String>>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Fields {
    media_type: Option<String>,
    config: Option<Link>,
    layers: Option<Vec<Link>>,
    manifests: Option<Vec<Link>>,
}

impl Manifest {
    pub fn parse(bytes: &[u8]) -> Result<Self, String> {
        let fields: Fields = serde_json::from_slice(bytes).map_err(|error| format!("it is no manifest: {error}"))?;
        let media_type = match (fields.media_type.as_deref().unwrap_or_default(), &fields.config, &fields.manifests) {
            ("" | MANIFEST_TYPE, Some(_), None) => MANIFEST_TYPE,
            (DOCKER_MANIFEST_TYPE, Some(_), None) => DOCKER_MANIFEST_TYPE,
            ("", None, Some(_)) | (INDEX_TYPE, None, _) => INDEX_TYPE,
            (DOCKER_LIST_TYPE, None, _) => DOCKER_LIST_TYPE,
            _ => return Err("it is neither an OCI manifest nor one of Docker's schema 2".into()),
        };
        // A layer with URLs of its own, as Windows' base layers had, is in no registry.
        let layers = fields.layers.into_iter().flatten().filter(|layer| layer.urls.as_ref().is_none_or(Vec::is_empty));
        let blobs = fields.config.into_iter().chain(layers).collect();
        Ok(Self { media_type, blobs, members: fields.manifests.unwrap_or_default() })
    }
}

/// The entries of an index, whole.
pub fn descriptors(index: &[u8]) -> Vec<Value> {
    let index: Value = serde_json::from_slice(index).unwrap_or_default();
    index["manifests"].as_array().cloned().unwrap_or_default()
}

pub fn digest_of(descriptor: &Value) -> Option<Digest> {
    descriptor["digest"].as_str()?.parse().ok()
}

pub fn index_of(media_type: &str, descriptors: &[Value]) -> Vec<u8> {
    json!({"schemaVersion": 2, "mediaType": media_type, "manifests": descriptors}).to_string().into_bytes()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_manifest_with_no_media_type_is_known_by_its_fields_and_one_with_both_kinds_is_refused() {
        let link = json!({"digest": Digest::of(b""), "size": 0});
        for (manifest, media_type) in [
            (json!({"config": link, "layers": null}), Some(MANIFEST_TYPE)),
            (json!({"manifests": [link]}), Some(INDEX_TYPE)),
            (json!({"mediaType": DOCKER_LIST_TYPE, "manifests": []}), Some(DOCKER_LIST_TYPE)),
            (json!({"config": link, "manifests": [link]}), None),
            (json!({"schemaVersion": 1, "fsLayers": []}), None),
            (json!({"config": {"digest": "sha256:../../x", "size": 0}}), None),
        ] {
            assert_eq!(Manifest::parse(manifest.to_string().as_bytes()).ok().map(|it| it.media_type), media_type);
        }
    }

    #[test]
    fn a_foreign_layer_is_no_blob_of_the_registry() {
        let link = |urls: Value| json!({"digest": Digest::of(b""), "size": 0, "urls": urls});
        let manifest =
            json!({"config": link(Value::Null), "layers": [link(json!(["https://a.test"])), link(json!([]))]});
        assert_eq!(Manifest::parse(manifest.to_string().as_bytes()).unwrap().blobs.len(), 2);
    }
}
