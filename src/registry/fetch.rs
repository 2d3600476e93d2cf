//! Brings an artifact into the cache, and serves it from there.

use futures::{StreamExt, stream};

use super::{Error, ErrorKind, Login, Registry, Repository, error::quoted, index::Links, remote::Remote};
use crate::{
    api::Digest,
    manifest::ProblemKind,
    pallet::{Artifact, Selection},
};

const CONCURRENT_BLOBS: usize = 4;

/// Which blobs of an artifact to have at hand.
#[derive(Clone, Copy)]
pub enum Wanted<'a> {
    Config,
    /// The config, and the layers that this selection uses.
    Layers(&'a Selection),
    All,
}

impl Wanted<'_> {
    /// Each blob's digest and size.
    fn of(self, artifact: &Artifact) -> Vec<(Digest, u64)> {
        let descriptors = match self {
            Self::Config => artifact.config().into_iter().collect(),
            Self::Layers(selection) => artifact.needed(selection),
            Self::All => artifact.blobs(),
        };
        let mut blobs: Vec<_> = descriptors.into_iter().map(|blob| (blob.digest, blob.size)).collect();
        blobs.sort();
        blobs.dedup();
        blobs
    }
}

impl Registry {
    /// Afterwards the wanted blobs are in the cache, verified. Sends nothing if this repository and login have pulled
    /// them before and they are intact.
    ///
    /// If `digest` names an index, the artifact is its one manifest, and has that manifest's digest. Pins and
    /// signatures still go by `digest`.
    pub async fn fetch(
        &self,
        repository: &Repository,
        digest: &Digest,
        login: &Login,
        wanted: Wanted<'_>,
    ) -> Result<Artifact, Error> {
        let _kept = self.cache().lease(digest);
        let artifact = match self.intact(repository, digest, login, wanted).await {
            Some(artifact) => artifact,
            None => {
                let pull = |remote| async move { self.pull(&remote, repository, digest, wanted).await };
                self.ask_each(repository, login, pull).await?
            }
        };
        let (digest, blobs) = (*digest, Vec::from_iter(wanted.of(&artifact).into_iter().map(|(blob, _)| blob)));
        self.cache().run(move |cache| cache.expect_fetched(&digest, &blobs)).await;
        Ok(artifact)
    }

    async fn intact(
        &self,
        repository: &Repository,
        digest: &Digest,
        login: &Login,
        wanted: Wanted<'_>,
    ) -> Option<Artifact> {
        let artifact = self.cached(repository, digest, login, wanted)?;
        let blobs = wanted.of(&artifact);
        self.cache().run(move |cache| blobs.iter().all(|(blob, _)| cache.is_intact(blob))).await.then_some(artifact)
    }

    /// The artifact, if this repository and login have pulled it and the wanted blobs are there. Layers are not hashed
    /// here, but when they are opened.
    pub fn cached(
        &self,
        repository: &Repository,
        digest: &Digest,
        login: &Login,
        wanted: Wanted<'_>,
    ) -> Option<Artifact> {
        let cache = self.cache();
        if !cache.was_pulled(digest, repository, login) {
            return None;
        }
        let mut manifest = cache.read(digest)?;
        if let Some(member) = member_of(&manifest, "").ok()? {
            manifest = cache.read(&member)?;
        }
        let artifact = self.parse(&manifest, "").ok()?;
        wanted.of(&artifact).iter().all(|(blob, _)| cache.contains(blob)).then_some(artifact)
    }

    /// `origin` is the repository that was asked for, of which `remote` may be a mirror.
    async fn pull(
        &self,
        remote: &Remote<'_>,
        origin: &Repository,
        digest: &Digest,
        wanted: Wanted<'_>,
    ) -> Result<Artifact, Error> {
        let (cache, place) = (self.cache(), format!("{origin}@{digest}"));
        // A login new to this artifact must get the manifest itself: that is its proof of access.
        let is_known = cache.was_pulled(digest, origin, remote.login);
        let mut manifest = self.manifest(remote, *digest, is_known).await?;
        if let Some(member) = member_of(&manifest, &place)? {
            manifest = self.manifest(remote, member, is_known).await?;
        }
        let artifact = self.parse(&manifest, &place)?;
        let blobs = wanted.of(&artifact);
        let (digest, origin, login) = (*digest, origin.clone(), remote.login.clone());
        cache.run(move |cache| cache.note_pull(&digest, &origin, &login)).await;

        let downloads = blobs.into_iter().map(|(blob, size)| remote.download(cache, blob, size));
        // In order, so that a failure of them all is always reported of the same blob.
        let mut downloads = stream::iter(downloads.collect::<Vec<_>>()).buffered(CONCURRENT_BLOBS);
        while let Some(outcome) = downloads.next().await {
            outcome?;
        }
        Ok(artifact)
    }

    async fn manifest(&self, remote: &Remote<'_>, digest: Digest, may_reuse: bool) -> Result<Vec<u8>, Error> {
        let cache = self.cache();
        if may_reuse && let Some(manifest) = cache.read(&digest) {
            return Ok(manifest);
        }
        let manifest =
            remote.read_verified(&remote.manifest(&digest.to_string()), &digest, self.manifest_limit()).await?;
        cache
            .run(move |cache| cache.store(&digest, &manifest).map(|()| manifest))
            .await
            .map_err(|error| cache.failure(&error))
    }

    fn parse(&self, manifest: &[u8], place: &str) -> Result<Artifact, Error> {
        Artifact::parse(manifest, &self.0.limits).map_err(|problem| {
            let kind = if problem.kind == ProblemKind::TooLarge { ErrorKind::TooLarge } else { ErrorKind::Invalid };
            Error::new(kind, place, quoted(&problem.cause), problem.help.unwrap_or_default())
        })
    }
}

/// The manifest that an index stands for, or nothing if this is no index.
fn member_of(manifest: &[u8], place: &str) -> Result<Option<Digest>, Error> {
    match Links::of(manifest).members().as_deref() {
        None => Ok(None),
        Some([member]) => Ok(Some(*member)),
        Some(members) => {
            let cause =
                format!("this is an index of {} manifests, as of an image for several platforms", members.len());
            Err(Error::new(ErrorKind::Invalid, place, cause, "name a pallet, or one of these manifests by its digest"))
        }
    }
}
