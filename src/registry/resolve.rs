//! From a tag or a range of versions to a digest.

use reqwest::{Response, StatusCode, header};
use serde::{Deserialize, Serialize};

use super::{
    Error, ErrorKind, Login, Range, Reference, Registry, Tag, Version,
    network::text_of,
    remote::{Remote, not_a_registry},
};
use crate::api::Digest;

const MAX_PAGE: u64 = 8 << 20;
const MAX_PAGES: usize = 1000;

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Resolved {
    pub digest: Digest,
    /// The tag that was followed, or that the range chose.
    pub tag: Option<String>,
}

#[derive(Deserialize)]
struct TagPage {
    tags: Option<Vec<String>>,
}

impl Registry {
    /// Asks which digest `reference` names now: with no request for a digest, and one HEAD for a tag.
    pub async fn resolve(&self, reference: &Reference, login: &Login) -> Result<Resolved, Error> {
        let repository = &reference.repository;
        let limit = self.manifest_limit();
        let resolved = match &reference.version {
            Version::Digest(digest) => return Ok(Resolved { digest: *digest, tag: None }),
            Version::Tag(tag) => {
                self.ask_each(repository, login, |remote| async move { remote.resolve_tag(tag.as_str(), limit).await })
                    .await?
            }
            Version::Semver(range) => {
                self.ask_each(repository, login, |remote| async move {
                    remote.resolve_tag(&remote.highest_tag(range).await?, limit).await
                })
                .await?
            }
        };
        if self.cache().resolution(reference, login).as_ref() != Some(&resolved) {
            let (name, login, to) = (reference.clone(), login.clone(), resolved.clone());
            self.cache().run(move |cache| cache.note_resolution(&name, &login, &to)).await;
        }
        Ok(resolved)
    }

    /// What [`Self::resolve`] last answered, from the cache alone.
    pub fn last_resolved(&self, reference: &Reference, login: &Login) -> Option<Resolved> {
        match &reference.version {
            Version::Digest(digest) => Some(Resolved { digest: *digest, tag: None }),
            _ => self.cache().resolution(reference, login),
        }
    }
}

impl Remote<'_> {
    async fn resolve_tag(&self, tag: &str, limit: u64) -> Result<Resolved, Error> {
        let resolved = |digest| Resolved { digest, tag: Some(tag.to_owned()) };
        let head = self.manifest(tag).head();
        let response = self.send(&head).await?;
        if ![StatusCode::METHOD_NOT_ALLOWED, StatusCode::NOT_IMPLEMENTED].contains(&response.status()) {
            let response = self.accept(&head, response).await?;
            if let Some(digest) = text_of(&response, "docker-content-digest").and_then(|text| text.parse().ok()) {
                return Ok(resolved(digest));
            }
        }
        // Some registries, and proxies before them, answer no HEAD or drop the header.
        let manifest = self.read(&self.manifest(tag), limit).await?;
        serde_json::from_slice::<serde::de::IgnoredAny>(&manifest).map_err(|_| not_a_registry(&head.place))?;
        Ok(resolved(Digest::of(&manifest)))
    }

    async fn highest_tag(&self, range: &Range) -> Result<String, Error> {
        let (mut highest, mut seen) = (None, 0);
        self.each_tag(|tags| {
            seen += tags.len();
            highest = range.highest(tags.into_iter().filter(|tag| tag.parse::<Tag>().is_ok()).chain(highest.take()));
        })
        .await?;
        highest.ok_or_else(|| {
            let help =
                "push a tag such as `1.2.3` or `v1.2.3`, or widen the range; pre-releases need one like `>=1.0.0-0`";
            Error::new(ErrorKind::NotFound, &self.repository, format!("none of its {seen} tags is in `{range}`"), help)
        })
    }

    /// A page at a time.
    pub(super) async fn each_tag(&self, mut read: impl FnMut(Vec<String>)) -> Result<(), Error> {
        self.each_page("tags/list?n=1000", "list of tags", "application/json", |body| {
            serde_json::from_slice::<TagPage>(body).ok().map(|page| read(page.tags.unwrap_or_default()))
        })
        .await
    }

    /// Reads a paged list to its end, or fails: part of a list would make an old version look like the newest.
    pub(super) async fn each_page(
        &self,
        first: &str,
        what: &str,
        media_type: &str,
        mut read: impl FnMut(&[u8]) -> Option<()>,
    ) -> Result<(), Error> {
        let mut path = first.to_owned();
        for _ in 0..MAX_PAGES {
            let call = self.get(&path, what).accepting(media_type);
            let response = self.send(&call).await?;
            let next = next_page(&response);
            read(&self.body(&call, response, MAX_PAGE).await?).ok_or_else(|| not_a_registry(&call.place))?;
            match next {
                None => return Ok(()),
                Some(next) if next == path => break,
                Some(next) => path = next,
            }
        }
        let place = self.get(first, what).place;
        Err(Error::new(ErrorKind::Unavailable, place, "its pages do not end", "check the registry, or name a tag"))
    }
}

/// The path and query of the next page. The link's host is dropped: a registry behind a proxy often names its inner
/// one, and credentials must not follow a link elsewhere.
fn next_page(response: &Response) -> Option<String> {
    let links = response.headers().get_all(header::LINK).iter().filter_map(|value| value.to_str().ok());
    let target = links.flat_map(|value| value.split('<')).find_map(|link| {
        let (target, parameters) = link.split_once('>')?;
        parameters.replace(['"', ' '], "").contains("rel=next").then_some(target)
    })?;
    let url = response.url().join(target).ok()?;
    Some(format!("/{}?{}", url.path().trim_start_matches('/'), url.query().unwrap_or_default()))
}
