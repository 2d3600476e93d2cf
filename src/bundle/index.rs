//! The layout's `index.json`: what a bundle holds under which names, and which blobs it leaves out.

use std::collections::{BTreeMap, btree_map};

use serde::{Deserialize, Serialize};
use serde_json::json;

use crate::{
    api::Digest,
    fleet,
    manifest::Problem,
    registry::{INDEX_TYPE, Reference, Version},
};

const FORMAT: &str = "1";

/// Tags move in this order, so that whatever a site sees has all that it needs.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Role {
    /// Anything that is attached to a manifest: also attestations and bills of materials.
    Signature,
    Image,
    Pallet,
    /// The list of a plan's parts, which has the registry keep them.
    Parts,
    Plan,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Entry {
    /// At the origin, with a tag or else the digest.
    pub name: Reference,
    pub role: Role,
    pub media_type: String,
    pub digest: Digest,
    pub size: u64,
}

#[derive(Debug, PartialEq, Eq)]
pub struct Index {
    /// In the order in which their tags move.
    pub entries: Vec<Entry>,
    /// For each blob that is left out, the path of a repository that had it at the site.
    pub left_out: BTreeMap<Digest, String>,
    /// The one whose parts of the plan it has.
    pub site: Option<String>,
}

#[derive(Deserialize)]
struct Stored {
    manifests: Vec<Descriptor>,
    annotations: Notes,
}

#[derive(Serialize, Deserialize)]
struct Notes {
    #[serde(rename = "warehouse.edge.ncr.com/bundle")]
    format: String,
    /// JSON, since an annotation is text.
    #[serde(rename = "warehouse.edge.ncr.com/left-out", default, skip_serializing_if = "Option::is_none")]
    left_out: Option<String>,
    #[serde(rename = "warehouse.edge.ncr.com/site", default, skip_serializing_if = "Option::is_none")]
    site: Option<String>,
}

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
struct Descriptor {
    media_type: String,
    digest: Digest,
    size: u64,
    annotations: Labels,
}

#[derive(Serialize, Deserialize)]
struct Labels {
    #[serde(rename = "org.opencontainers.image.ref.name")]
    name: String,
    #[serde(rename = "warehouse.edge.ncr.com/role")]
    role: Role,
}

impl Index {
    /// Refuses two entries that would be one tag at the site. Of two that are the same, one is kept.
    pub fn new(mut entries: Vec<Entry>, left_out: BTreeMap<Digest, String>) -> Result<Self, Problem> {
        entries.sort_by_key(|entry| entry.role);
        let (mut kept, mut tags) = (Vec::<Entry>::new(), BTreeMap::new());
        for entry in entries {
            let Reference { repository, version } = &entry.name;
            let version = if let Version::Tag(tag) = version { tag.to_string() } else { entry.digest.to_string() };
            let first = match tags.entry((repository.path().to_owned(), version)) {
                btree_map::Entry::Vacant(free) => &*free.insert(entry.clone()),
                btree_map::Entry::Occupied(taken) if *taken.get() == entry => continue,
                btree_map::Entry::Occupied(taken) => taken.into_mut(),
            };
            match (first.digest == entry.digest, entry.role) {
                (true, _) => kept.push(entry),
                // Two registries have signed one manifest, and a tag holds the signatures of one.
                (false, Role::Signature) => {}
                (false, _) => {
                    let cause = format!("{} and {} differ, but would be one tag at the site", first.name, entry.name);
                    return Err(Problem::artifact(cause).help("name one of them by its digest, in the manifests"));
                }
            }
        }
        Ok(Self { entries: kept, left_out, site: None })
    }

    pub fn to_json(&self) -> Vec<u8> {
        let descriptors = self.entries.iter().map(|entry| Descriptor {
            media_type: entry.media_type.clone(),
            digest: entry.digest,
            size: entry.size,
            annotations: Labels { name: entry.name.to_string(), role: entry.role },
        });
        let left_out = (!self.left_out.is_empty()).then(|| json!(self.left_out).to_string());
        let (manifests, notes) =
            (Vec::from_iter(descriptors), Notes { format: FORMAT.into(), left_out, site: self.site.clone() });
        let index = json!({"schemaVersion": 2, "mediaType": INDEX_TYPE, "manifests": manifests, "annotations": notes});
        index.to_string().into_bytes()
    }

    pub fn parse(json: &[u8]) -> Result<Self, Problem> {
        let invalid = |why: &dyn std::fmt::Display| {
            let why = why.to_string();
            Problem::artifact(format!(
                "its index is not valid: {}",
                why.lines().next().unwrap_or_default().escape_debug()
            ))
            .help("make it with this version's `lumper bundle create`")
        };
        let Stored { manifests, annotations } = serde_json::from_slice(json).map_err(|error| invalid(&error))?;
        if annotations.format != FORMAT {
            return Err(Problem::artifact("it has a format that this version does not know").help("upgrade Lumper"));
        }
        if annotations.site.as_deref().is_some_and(|site| !fleet::is_name(site)) {
            return Err(invalid(&"no site can have the name that it gives"));
        }
        let left_out = serde_json::from_str(annotations.left_out.as_deref().unwrap_or("{}"));
        let entry = |Descriptor { media_type, digest, size, annotations }| {
            let name: Reference = annotations.name.parse().map_err(|error| invalid(&error))?;
            if !matches!(name.version, Version::Tag(_)) && name.version != Version::Digest(digest) {
                return Err(invalid(&format!("{name} is listed for {digest}")));
            }
            Ok(Entry { name, role: annotations.role, media_type, digest, size })
        };
        let entries = manifests.into_iter().map(entry).collect::<Result<_, _>>()?;
        Ok(Self { site: annotations.site, ..Self::new(entries, left_out.map_err(|error| invalid(&error))?)? })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn entry(name: &str, role: Role, content: &str) -> Entry {
        let (name, digest) = (name.parse().unwrap(), Digest::of(content.as_bytes()));
        Entry { name, role, media_type: INDEX_TYPE.into(), digest, size: 1 }
    }

    #[test]
    fn an_index_reads_back_with_signatures_first_and_the_plan_last() {
        let [plan, base, shop, image, signature] = [
            entry("a.test/plan", Role::Plan, "1"),
            entry("a.test/z-base:v1", Role::Pallet, "2"),
            entry("a.test/shop:v1", Role::Pallet, "3"),
            entry("b.test/web:v1", Role::Image, "4"),
            entry("a.test/shop:x.sig", Role::Signature, "5"),
        ];
        let given = [&plan, &base, &shop, &image, &image, &signature].map(Entry::clone).into();
        let index = Index::new(given, [(Digest::of(b""), "web".into())].into()).unwrap();
        assert_eq!(index.entries, [signature, image, base, shop, plan]);
        assert_eq!(Index::parse(&index.to_json()).unwrap(), index);
    }

    #[test]
    fn two_registries_may_share_a_tag_only_if_they_agree() {
        let index = |other| {
            let entries = vec![entry("a.test/web:v1", Role::Image, "1"), entry("b.test/web:v1", Role::Image, other)];
            Index::new(entries, BTreeMap::new())
        };
        assert_eq!(index("1").unwrap().entries.len(), 2);
        assert!(index("2").unwrap_err().cause.contains("a.test/web:v1 and b.test/web:v1 differ"));
    }

    #[test]
    fn a_name_cannot_lead_out_of_the_registry_or_stand_for_another_digest() {
        let index = Index::new(vec![entry("a.test/web:v1", Role::Image, "1")], BTreeMap::new()).unwrap();
        let json = String::from_utf8(index.to_json()).unwrap();
        for name in
            ["a.test/../web:v1", "a.test/web?x:v1", "a.test/web@semver:1", &format!("a.test/web@{}", Digest::of(b""))]
        {
            assert!(Index::parse(json.replace("a.test/web:v1", name).as_bytes()).is_err(), "{name}");
        }
    }
}
