//! What a site sends back: the blobs that its registry holds, and its report.

use std::{
    collections::{BTreeMap, BTreeSet},
    fs::File,
    io::{Read, Write},
    path::Path,
};

use serde::{Deserialize, Serialize};

use super::{Destination, about, unreadable, unwritable};
use crate::{
    api::Digest,
    manifest::{Problem, to_plain_text},
};

const LARGEST: u64 = 16 << 20;

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Receipt {
    media_type: MediaType,
    /// The `--to` of the load that wrote it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    destination: Option<String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub site: Option<String>,
    /// The manifest that the Site has signed.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub report: Option<String>,
    /// By their repository's path at the origin.
    pub blobs: BTreeMap<String, BTreeSet<Digest>>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
enum MediaType {
    #[default]
    #[serde(rename = "application/vnd.warehouse.receipt.v1+json")]
    First,
}

impl Receipt {
    pub fn of(destination: &Destination) -> Self {
        Self { destination: Some(destination.to_string()), ..Self::default() }
    }

    /// What a load is about to replace. It refuses a file that is no receipt, or another site's or registry's.
    pub fn read_earlier(path: &Path, site: Option<&str>, to: &Destination) -> Result<Self, Problem> {
        if !path.metadata().is_ok_and(|metadata| metadata.len() > 0) {
            return Ok(Self::default());
        }
        let receipt = Self::read_for(path, site)?;
        // An empty one is what a mistyped --to leaves.
        let has_content = !receipt.blobs.is_empty() || receipt.report.is_some();
        match receipt.destination.as_ref().filter(|own| has_content && !own.eq_ignore_ascii_case(&to.to_string())) {
            Some(own) => Err(about(path, format!("the receipt is of {}, not of {to}", own.escape_debug())).help(
                "check --to. For another registry, give another file with --receipt; if this one has a new address, \
                 change `destination` in the receipt",
            )),
            None => Ok(receipt),
        }
    }

    pub fn read(path: &Path) -> Result<Self, Problem> {
        let invalid = |why: &str| {
            about(path, format!("this is no receipt: {why}")).help("give the file that `lumper bundle load` wrote")
        };
        let file = File::open(path).map_err(|error| unreadable(path, &error))?;
        if file.metadata().is_ok_and(|metadata| metadata.len() > LARGEST) {
            return Err(invalid("it is larger than 16 MiB"));
        }
        // It may have come by mail, or through an editor.
        let text = to_plain_text(file.take(LARGEST)).map_err(|error| unreadable(path, &error))?;
        serde_json::from_slice(&text).map_err(|error| invalid(&error.to_string().replace(char::is_control, " ")))
    }

    /// Refuses one of another site.
    pub fn read_for(path: &Path, site: Option<&str>) -> Result<Self, Problem> {
        let receipt = Self::read(path)?;
        match receipt.site.as_deref().zip(site).filter(|(own, site)| own != site) {
            Some((own, site)) => {
                Err(about(path, format!("the receipt is of the site {}, not of {site}", own.escape_debug()))
                    .help("check that the bundle and the receipt are for the same site"))
            }
            None => Ok(receipt),
        }
    }

    /// Whole or not at all.
    pub fn write(&self, path: &Path) -> Result<(), Problem> {
        let draft = path.with_added_extension("partial");
        let write = || {
            let mut file = File::create(&draft)?;
            file.write_all(&[serde_json::to_vec_pretty(self)?, b"\n".into()].concat())?;
            file.sync_all()?;
            std::fs::rename(&draft, path)
        };
        write().map_err(|error| unwritable(path, &error))
    }

    pub fn add(&mut self, path: &str, digest: Digest) {
        self.blobs.entry(path.to_owned()).or_default().insert(digest);
    }

    pub fn has(&self, path: &str, digest: &Digest) -> bool {
        self.blobs.get(path).is_some_and(|blobs| blobs.contains(digest))
    }

    /// For each blob, one repository that holds it.
    pub fn holders(&self) -> BTreeMap<Digest, String> {
        self.blobs.iter().flat_map(|(path, blobs)| blobs.iter().map(|digest| (*digest, path.clone()))).collect()
    }
}
