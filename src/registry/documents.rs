//! Small manifests and blobs that are read and written whole, past the cache: a fleet's plan and its reports.

use futures::{StreamExt, TryStreamExt, stream};
use reqwest::Method;

use super::{
    Error, ErrorKind, Login, Registry, Repository,
    remote::{Access, Remote},
};
use crate::{api::Digest, pallet::MANIFEST_TYPE};

const CONCURRENT_BLOBS: usize = 8;

/// One repository, as one login sees it. Reads try the mirrors first, and writes go to the origin.
#[derive(Clone)]
pub struct Documents {
    pub registry: Registry,
    pub repository: Repository,
    pub login: Login,
}

impl Documents {
    fn origin(&self, access: Access) -> Remote<'_> {
        self.registry.remote(self.repository.clone(), &self.login, access)
    }

    /// The manifest under a tag, of at most `limit` bytes.
    pub async fn read(&self, tag: &str, limit: u64) -> Result<Vec<u8>, Error> {
        self.registry
            .ask_each(&self.repository, &self.login, |remote| async move {
                remote.read(&remote.manifest(tag).accepting(MANIFEST_TYPE), limit).await
            })
            .await
    }

    /// What a tag names now, by one HEAD where that is enough.
    pub async fn resolve(&self, tag: &str, limit: u64) -> Result<Digest, Error> {
        let resolve = |remote| async move { Remote::resolve_tag(&remote, tag, limit).await };
        self.registry.ask_each(&self.repository, &self.login, resolve).await
    }

    /// Each is verified, and is of at most `limit` bytes.
    pub async fn read_blobs(&self, digests: Vec<Digest>, limit: u64) -> Result<Vec<Vec<u8>>, Error> {
        let read = |digest: Digest| {
            self.registry.ask_each(&self.repository, &self.login, move |remote| async move {
                remote.read_verified(&remote.blob(&digest), &digest, limit).await
            })
        };
        let reads: Vec<_> = digests.into_iter().map(read).collect();
        stream::iter(reads).buffered(CONCURRENT_BLOBS).try_collect().await
    }

    /// Those of the origin. A repository that does not exist has none.
    pub async fn tags(&self) -> Result<Vec<String>, Error> {
        let mut tags = Vec::new();
        match self.origin(Access::Pull).each_tag(|page| tags.extend(page)).await {
            Err(error) if error.kind() != ErrorKind::NotFound => Err(error),
            _ => Ok(tags),
        }
    }

    /// Uploads those that the registry lacks.
    pub async fn write_blobs(&self, blobs: Vec<&[u8]>) -> Result<(), Error> {
        let remote = &self.origin(Access::Push);
        remote.log_in().await?;
        let writes = blobs.into_iter().map(|blob| async move {
            let digest = Digest::of(blob);
            if remote.has_blob(&digest).await? {
                Ok(())
            } else {
                remote.upload_blob(&digest, blob.to_vec().into()).await
            }
        });
        stream::iter(writes.collect::<Vec<_>>()).buffered(CONCURRENT_BLOBS).try_collect().await
    }

    /// Its blobs must be there.
    pub async fn write(&self, tag: &str, manifest: &[u8]) -> Result<(), Error> {
        self.origin(Access::Push).put_manifest(tag, MANIFEST_TYPE, manifest).await
    }

    pub async fn delete(&self, digest: Digest) -> Result<(), Error> {
        let remote = self.origin(Access::Push);
        let call = remote.manifest(&digest.to_string()).bare(Method::DELETE);
        remote.accept(&call, remote.send(&call).await?).await.map(drop)
    }
}
