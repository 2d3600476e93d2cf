//! Finds the manifests, the signatures and the blobs of what is to be carried. It reads no layer.

use std::collections::BTreeMap;

use futures::{StreamExt, TryStreamExt, stream};

use super::{
    CONCURRENT_REQUESTS, Client, Entry, Error, Platform, Role,
    manifest::{Manifest, descriptors, digest_of, index_of},
    platform::{self, Choice},
    sources::Sources,
};
use crate::{
    api::Digest,
    manifest::{Place, Problem},
    registry::{Reference, Repository, Version},
};

/// A larger config is not read for its platform.
const MAX_CONFIG: u64 = 4 << 20;
/// For the manifests of one item together, which are held in memory.
const MAX_MANIFEST_BYTES: usize = 32 << 20;

/// Something to carry.
#[derive(Clone, Debug)]
pub struct Item {
    pub name: Reference,
    pub role: Role,
    /// What the tag stood for when the release was read. It may have moved since.
    pub resolved: Option<Digest>,
}

/// An item, as it will be in the bundle.
pub struct Gathered {
    pub entry: Entry,
    /// The bytes of its blobs.
    pub size: u64,
    /// Whether it has a signature or another attachment.
    pub has_attachments: bool,
    pub note: Option<String>,
    pub warning: Option<String>,
}

#[derive(Default)]
pub struct Contents {
    pub(super) entries: Vec<Entry>,
    pub(super) manifests: BTreeMap<Digest, Vec<u8>>,
    pub(super) blobs: BTreeMap<Digest, Blob>,
    pub(super) site: Option<String>,
}

pub(super) struct Blob {
    pub size: u64,
    pub origin: Repository,
}

impl Contents {
    pub fn add(&mut self, mut other: Self) {
        self.entries.append(&mut other.entries);
        self.manifests.extend(other.manifests);
        self.blobs.extend(other.blobs);
    }
}

struct Walk<'a> {
    item: &'a Item,
    sources: Sources<'a>,
    contents: Contents,
    manifest_bytes: usize,
}

impl Client {
    /// With no `platforms`, an image has all of its own.
    pub async fn gather(&self, item: &Item, platforms: &[Platform]) -> Result<(Gathered, Contents), Error> {
        let version = match (item.resolved, &item.name.version) {
            (None, Version::Tag(tag)) => tag.to_string(),
            (Some(digest), _) => digest.to_string(),
            (None, _) => self.registry.resolve(&item.name, &self.login).await?.digest.to_string(),
        };
        let (holder, root) = self.registry.locate(&item.name.repository, &version, &self.login).await?;
        let sources = Sources::new(self, &item.name.repository, &holder);
        let mut walk = Walk { item, sources, contents: Contents::default(), manifest_bytes: 0 };
        let (root, note) = walk.narrow(root, if item.role == Role::Image { platforms } else { &[] }).await?;
        let entry = walk.add(item.name.clone(), item.role, root).await?;
        let size = walk.contents.blobs.values().fold(0, |sum, blob| blob.size.saturating_add(sum));

        let subjects = stream::iter(walk.contents.manifests.keys().map(|digest| walk.sources.attachments(*digest)));
        let attachments: Vec<_> = subjects.buffered(CONCURRENT_REQUESTS).map_ok(Vec::from_iter).try_concat().await?;
        let has_attachments = !attachments.is_empty();
        for (tag, manifest) in attachments {
            let name = Reference { repository: item.name.repository.clone(), version: Version::Tag(tag.parse()?) };
            walk.add(name, Role::Signature, manifest).await?;
        }
        let warning = walk.sources.origin_failure().map(|error| {
            let cause = error.to_string();
            format!("{} has only its mirror's signatures: {}", item.name, cause.lines().next().unwrap_or_default())
        });
        Ok((Gathered { entry, size, has_attachments, note, warning }, walk.contents))
    }
}

impl Walk<'_> {
    fn problem(&self, cause: impl Into<String>) -> Problem {
        Problem::artifact(cause).at(Place::file(self.item.name.to_string()))
    }

    fn only_for(&self, platforms: &str) -> Problem {
        self.problem(format!("it is only for {platforms}"))
            .help("check --platform, or leave the image out with --skip-image")
    }

    fn parse(&self, manifest: &[u8]) -> Result<Manifest, Problem> {
        Manifest::parse(manifest).map_err(|why| {
            self.problem(why.replace(char::is_control, " "))
                .help("push it again with a current tool, and check any proxy")
        })
    }

    /// Registries refuse an index that lacks a manifest. So platforms are left out only if nothing needs the index's digest.
    async fn narrow(&self, root: Vec<u8>, platforms: &[Platform]) -> Result<(Vec<u8>, Option<String>), Error> {
        let (index, name) = (self.parse(&root)?, &self.item.name);
        if let Some(config) = index.blobs.first().filter(|it| !platforms.is_empty() && it.size <= MAX_CONFIG)
            && let Some(own) = platform::unwanted(&self.sources.small_blob(config).await?, platforms)
        {
            return Err(self.only_for(&own.to_string()).into());
        }
        let chosen = match platform::choose(&index.members, platforms) {
            Choice::All => return Ok((root, None)),
            Choice::Only(chosen) => chosen,
            Choice::None(offered) => return Err(self.only_for(&offered.join(", ")).into()),
        };
        if !matches!(name.version, Version::Tag(_)) {
            return Ok((
                root,
                Some(format!("{name} keeps all its platforms, since it is named by its index's digest")),
            ));
        }
        if !self.sources.attachments(Digest::of(&root)).await?.is_empty() {
            return Ok((root, Some(format!("{name} keeps all its platforms, since its index is signed"))));
        }
        if let [only] = chosen[..] {
            return Ok((self.sources.manifest(&only).await?, None));
        }
        let mut members = descriptors(&root);
        members.retain(|member| digest_of(member).is_some_and(|digest| chosen.contains(&digest)));
        Ok((index_of(index.media_type, &members), None))
    }

    /// Adds a manifest under a name, with all that it points at.
    async fn add(&mut self, name: Reference, role: Role, root: Vec<u8>) -> Result<Entry, Error> {
        let (digest, size, media_type) = (Digest::of(&root), root.len() as u64, self.parse(&root)?.media_type.into());
        let mut pending = self.keep(root)?;
        while let Some(member) = pending.pop() {
            if !self.contents.manifests.contains_key(&member) {
                let manifest = self.sources.manifest(&member).await?;
                pending.extend(self.keep(manifest)?);
            }
        }
        let entry = Entry { name, role, media_type, digest, size };
        self.contents.entries.push(entry.clone());
        Ok(entry)
    }

    /// Returns its members.
    fn keep(&mut self, bytes: Vec<u8>) -> Result<Vec<Digest>, Problem> {
        self.manifest_bytes += bytes.len();
        if self.manifest_bytes > MAX_MANIFEST_BYTES {
            return Err(self
                .problem("its manifests are larger than 32 MiB together")
                .help("check that it is an image"));
        }
        let (manifest, origin) = (self.parse(&bytes)?, &self.item.name.repository);
        let blobs = manifest.blobs.iter().map(|link| (link.digest, Blob { size: link.size, origin: origin.clone() }));
        self.contents.blobs.extend(blobs);
        self.contents.manifests.insert(Digest::of(&bytes), bytes);
        Ok(manifest.members.iter().map(|link| link.digest).collect())
    }
}
