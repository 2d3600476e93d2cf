//! A site's requests to the registry, which are as few as can be: its link may be paid for by the byte.

use std::time::{Duration, Instant};

use crate::{
    api::{Digest, Reason},
    fleet::{
        EMPTY, LARGEST_PART, LARGEST_PLAN, PLAN_TAG, Parts, Unread,
        site::{Accepted, Terms, explain},
    },
    plan::Outcome,
    registry::{self, Documents, ErrorKind},
};

/// A delete that takes this much more than a few writes is more than the registry can bear from every site.
const SLOW_DELETE: Duration = Duration::from_millis(100);

/// Fetches what `read` lacks until it has an answer. The outer error is the registry's, and the inner the plan's.
pub async fn fetch_parts<T>(
    plans: &Documents,
    parts: &mut Parts,
    read: impl Fn(&mut Parts) -> Result<T, Unread>,
) -> Result<Result<T, Outcome>, registry::Error> {
    loop {
        let lacking = match read(parts) {
            Ok(answer) => return Ok(Ok(answer)),
            Err(Unread::Refused(refusal)) => return Ok(Err(refusal)),
            Err(Unread::Lacks(digests)) => digests,
        };
        plans.read_blobs(lacking, LARGEST_PART).await?.into_iter().for_each(|part| _ = parts.insert(part));
    }
}

/// Keeps the last plan with its parts, so that asking again is one HEAD.
#[derive(Default)]
pub struct PlanReader {
    manifest: Vec<u8>,
    parts: Parts,
}

impl PlanReader {
    pub async fn read(&mut self, plans: &Documents, terms: &Terms) -> Result<Accepted, Outcome> {
        let result = self.fetch(plans, terms).await;
        result.map_err(|failure| match failure.reason {
            Reason::RegistryUnavailable | Reason::AccessDenied => failure,
            _ => explain(format_args!("{}:{PLAN_TAG}", plans.repository), failure),
        })
    }

    async fn fetch(&mut self, plans: &Documents, terms: &Terms) -> Result<Accepted, Outcome> {
        let about = |what: &str, error: registry::Error| match error.kind() {
            ErrorKind::NotFound => Outcome::new(Reason::ArtifactNotFound, format!("the registry lacks {what}")),
            ErrorKind::TooLarge => Outcome::new(Reason::ArtifactTooLarge, format!("{what} is too large")),
            ErrorKind::Corrupt => Outcome::new(Reason::InvalidArtifact, format!("{what} does not match its digest")),
            _ => error.into(),
        };
        if plans.resolve(PLAN_TAG, LARGEST_PLAN).await.map_err(|error| about("it", error))?
            != Digest::of(&self.manifest)
        {
            self.manifest = plans.read(PLAN_TAG, LARGEST_PLAN).await.map_err(|error| about("it", error))?;
        }
        let read = fetch_parts(plans, &mut self.parts, |parts| terms.read(&self.manifest, parts)).await;
        let result = read.map_err(|error| about("a part of it", error))?;
        self.parts.forget_unused();
        result
    }
}

/// What has been learnt of the reports' repository.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub enum ReportWriter {
    /// It may lack the empty blob that every report names.
    #[default]
    Untried,
    Deleting,
    /// The registry, or this account, deletes nothing, or does so too slowly.
    Keeping,
}

impl ReportWriter {
    /// Then deletes the report `before`, where that is allowed.
    pub async fn write(
        &mut self,
        reports: &Documents,
        tag: &str,
        manifest: &[u8],
        before: Option<Digest>,
    ) -> Result<Digest, Outcome> {
        let known = std::mem::take(self);
        if known == Self::Untried {
            reports.write_blobs(vec![EMPTY]).await?;
        }
        let began = Instant::now();
        reports.write(tag, manifest).await?;
        let (digest, writing) = (Digest::of(manifest), began.elapsed());
        let is_refused = match before.filter(|before| *before != digest && known != Self::Keeping) {
            Some(before) => match reports.delete(before).await {
                // Distribution reads every tag of the repository for each delete.
                Ok(()) => began.elapsed() - writing > SLOW_DELETE + writing * 4,
                Err(error) => {
                    tracing::debug!(%error, "the report before is left in the registry");
                    matches!(error.kind(), ErrorKind::Denied | ErrorKind::Invalid)
                }
            },
            None => known == Self::Keeping,
        };
        *self = if is_refused { Self::Keeping } else { Self::Deleting };
        Ok(digest)
    }
}
