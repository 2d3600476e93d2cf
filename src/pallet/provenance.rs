//! Where an artifact's files came from, in the standard annotations of its manifest.

use serde::Serialize;
use serde_json::Value;

use super::Packed;
use crate::manifest::Problem;

const SOURCE: &str = "org.opencontainers.image.source";
const REVISION: &str = "org.opencontainers.image.revision";

#[derive(Clone, Debug, Default, Serialize)]
pub struct Provenance {
    #[serde(skip_serializing_if = "Option::is_none")]
    pub source: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub revision: Option<String>,
}

impl Provenance {
    pub(super) fn of(annotations: &Value) -> Self {
        let [source, revision] = [SOURCE, REVISION].map(|key| annotations[key].as_str().map(String::from));
        Self { source, revision }
    }
}

impl Packed {
    /// Changes the digest, and no blob. It comes last, since pinning writes the manifest anew.
    pub fn record(&mut self, provenance: &Provenance) -> Result<(), Problem> {
        let unreadable = |error| Problem::artifact(format!("the OCI manifest cannot be read: {error}"));
        let mut manifest: serde_json::Map<_, _> = serde_json::from_slice(&self.manifest).map_err(unreadable)?;
        let mut annotations = manifest.get("annotations").and_then(Value::as_object).cloned().unwrap_or_default();
        for (key, value) in [(SOURCE, &provenance.source), (REVISION, &provenance.revision)] {
            annotations.remove(key);
            annotations.extend(value.as_deref().map(|value| (key.into(), value.into())));
        }
        manifest.insert("annotations".into(), annotations.into());
        self.manifest = Value::from(manifest).to_string().into_bytes();
        Ok(())
    }
}
