//! Reads and writes one repository's manifests as they are, and its blobs a piece at a time, past the cache.
//!
//! Manifests are verified here. A blob may be begun in the middle, so its digest is for the caller to check.

use bytes::Bytes;
use reqwest::{Method, StatusCode, Url, header};
use serde::Deserialize;
use serde_json::Value;

use super::{
    Error, ErrorKind, INDEX_TYPE, Login, Registry, Repository,
    network::{Broken, text_of},
    remote::{Access, Call, Remote, corrupt, is_passing},
};
use crate::api::Digest;

/// How often in a row a download may break without getting further.
const FRUITLESS_TRIES: u32 = 3;
const MAX_REFERRERS: usize = 1000;

/// One repository on one host, with no mirror.
pub struct Store<'a> {
    remote: Remote<'a>,
    manifest_limit: u64,
}

/// A blob on its way into a [`Store`].
pub struct Upload<'a> {
    remote: &'a Remote<'a>,
    digest: Digest,
    location: Url,
    sent: u64,
}

impl Registry {
    /// The manifest of a tag or digest, and who has it: a mirror of `origin`, or else `origin` itself.
    pub async fn locate(
        &self,
        origin: &Repository,
        version: &str,
        login: &Login,
    ) -> Result<(Repository, Vec<u8>), Error> {
        let manifest_limit = self.manifest_limit();
        self.ask_each(origin, login, |remote| async move {
            let store = Store { remote, manifest_limit };
            store.manifest(version).await.map(|manifest| (store.remote.repository, manifest))
        })
        .await
    }

    pub fn source<'a>(&'a self, repository: Repository, login: &'a Login) -> Store<'a> {
        Store { remote: self.remote(repository, login, Access::Pull), manifest_limit: self.manifest_limit() }
    }

    pub async fn target<'a>(&'a self, repository: Repository, login: &'a Login) -> Result<Store<'a>, Error> {
        let remote = self.remote(repository, login, Access::Push);
        remote.log_in().await?;
        Ok(Store { remote, manifest_limit: self.manifest_limit() })
    }
}

impl Store<'_> {
    pub fn repository(&self) -> &Repository {
        &self.remote.repository
    }

    /// `version` is a tag or a digest.
    pub async fn manifest(&self, version: &str) -> Result<Vec<u8>, Error> {
        let call = self.remote.manifest(version);
        match version.parse() {
            Ok(digest) => self.remote.read_verified(&call, &digest, self.manifest_limit).await,
            Err(_) => self.remote.read(&call, self.manifest_limit).await,
        }
    }

    pub async fn manifest_if_any(&self, version: &str) -> Result<Option<Vec<u8>>, Error> {
        match self.manifest(version).await {
            // Some registries answer 403 for a tag that they lack.
            Err(error) if error.kind() == ErrorKind::NotFound || error.status() == Some(StatusCode::FORBIDDEN) => {
                Ok(None)
            }
            read => read.map(Some),
        }
    }

    /// The descriptors that the referrers API lists. A registry without that API has none.
    pub async fn referrers(&self, digest: &Digest) -> Result<Vec<Value>, Error> {
        #[derive(Default, Deserialize)]
        struct Page {
            manifests: Option<Vec<Value>>,
        }
        let (mut referrers, path) = (Vec::new(), format!("referrers/{digest}"));
        let listed = self.remote.each_page(&path, "list of referrers", INDEX_TYPE, |body| {
            referrers.extend(serde_json::from_slice::<Page>(body).unwrap_or_default().manifests.unwrap_or_default());
            referrers.truncate(MAX_REFERRERS + 1);
            Some(())
        });
        match listed.await {
            Err(error) if error.status().is_none_or(|it| is_passing(it) && it != StatusCode::NOT_IMPLEMENTED) => {
                Err(error)
            }
            _ if referrers.len() > MAX_REFERRERS => {
                let (place, cause) = (format!("{}@{digest}", self.repository()), "it has over 1000 referrers");
                Err(Error::new(
                    ErrorKind::TooLarge,
                    place,
                    cause,
                    "delete the signatures and reports that are outdated",
                ))
            }
            _ => Ok(referrers),
        }
    }

    pub async fn put_manifest(&self, version: &str, media_type: &'static str, manifest: &[u8]) -> Result<(), Error> {
        self.remote.put_manifest(version, media_type, manifest).await
    }

    pub async fn has_blob(&self, digest: &Digest) -> Result<bool, Error> {
        self.remote.has_blob(digest).await
    }

    /// Hands `take` each piece from `offset` to `size`, once and in order. A transfer that breaks is resumed for as long
    /// as it gets further.
    pub async fn download<E: From<Error>>(
        &self,
        digest: &Digest,
        size: u64,
        mut offset: u64,
        mut take: impl FnMut(&[u8]) -> Result<(), E>,
    ) -> Result<(), E> {
        let (mut fruitless, mut takes_ranges) = (0, true);
        while offset < size {
            let call = self.remote.blob(digest).resuming(if takes_ranges { offset } else { 0 }, size);
            let response = self.remote.send(&call).await?;
            let is_part = response.status() == StatusCode::PARTIAL_CONTENT;
            let range = text_of(&response, header::CONTENT_RANGE).unwrap_or_default();
            let is_other_part = is_part && !range.starts_with(&format!("bytes {offset}-"));
            if takes_ranges && (is_other_part || response.status() == StatusCode::RANGE_NOT_SATISFIABLE) {
                takes_ranges = false;
                continue;
            }
            let mut response = self.remote.accept(&call, response).await?;
            let (before, mut position) = (offset, if is_part { offset } else { 0 });
            if response.content_length().is_some_and(|length| !is_part && length != size) {
                return Err(corrupt(&call.place, &format!("it does not have the {size} bytes of its manifest")).into());
            }
            let broken = loop {
                let piece = match self.remote.network.chunk(&mut response).await {
                    Ok(Some(piece)) => piece,
                    Ok(None) => break Broken::Cut,
                    Err(broken) => break broken,
                };
                position += piece.len() as u64;
                if position > size {
                    return Err(
                        corrupt(&call.place, &format!("it is longer than the {size} bytes of its manifest")).into()
                    );
                }
                if position > offset {
                    take(&piece[piece.len() - (position - offset) as usize..])?;
                    offset = position;
                }
            };
            fruitless = if offset > before { 0 } else { fruitless + 1 };
            if fruitless >= FRUITLESS_TRIES {
                return Err(self.remote.failure(broken, &call.place).into());
            }
        }
        Ok(())
    }

    /// Nothing, if the registry has taken the blob from its repository `holder` instead.
    pub async fn begin_upload(&self, digest: Digest, holder: Option<&Repository>) -> Result<Option<Upload<'_>>, Error> {
        let begin = |path: &str| upload_call(&self.remote, &digest, Method::POST, path, Bytes::new());
        let mut mount = None;
        if let Some(holder) = holder {
            let call = begin(&format!("blobs/uploads/?mount={digest}&from={}", holder.path()));
            // One that will not mount begins an upload, or refuses.
            mount = Some(self.remote.send(&call).await?).filter(|response| response.status().is_success());
        }
        let call = begin("blobs/uploads/");
        let begun = match mount {
            Some(response) if response.status() == StatusCode::CREATED => return Ok(None),
            Some(response) => response,
            None => self.remote.write(&call, StatusCode::ACCEPTED).await?,
        };
        let location = self.remote.upload_location(&begun, &call.place)?;
        Ok(Some(Upload { remote: &self.remote, digest, location, sent: 0 }))
    }
}

impl Upload<'_> {
    /// `piece` is not empty.
    pub async fn append(&mut self, piece: Bytes) -> Result<(), Error> {
        let (start, end) = (self.sent, self.sent + piece.len() as u64);
        let call = upload_call(self.remote, &self.digest, Method::PATCH, self.location.as_str(), piece);
        let call = call.holding(start, end);
        let response = self.remote.accept(&call, self.remote.send(&call).await?).await?;
        (self.location, self.sent) = (self.remote.upload_location(&response, &call.place)?, end);
        Ok(())
    }

    /// `rest` is the whole blob, or empty once pieces were appended. The registry checks the digest.
    pub async fn finish(mut self, rest: Bytes) -> Result<(), Error> {
        self.location.query_pairs_mut().append_pair("digest", &self.digest.to_string());
        let call = upload_call(self.remote, &self.digest, Method::PUT, self.location.as_str(), rest);
        self.remote.write(&call, StatusCode::CREATED).await.map(drop)
    }
}

fn upload_call(remote: &Remote<'_>, digest: &Digest, method: Method, path: &str, body: Bytes) -> Call {
    remote.get(path, &format!("upload of blob {}", digest.short())).sending(method, "application/octet-stream", body)
}
