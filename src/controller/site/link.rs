//! A site's requests to the registry, which are as few as can be: its link may be paid for by the byte.

use crate::{
    api::{Digest, Reason},
    fleet::{
        EMPTY, LARGEST_PART, LARGEST_PLAN, PLAN_TAG, Parts, Unread,
        site::{Accepted, Terms, explain},
    },
    plan::Outcome,
    registry::{Documents, ErrorKind},
};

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
        let about = |what: &str, error: crate::registry::Error| match error.kind() {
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
        let result = loop {
            match terms.read(&self.manifest, &mut self.parts) {
                Ok(accepted) => break Ok(accepted),
                Err(Unread::Refused(outcome)) => break Err(outcome),
                Err(Unread::Lacks(digests)) => {
                    let parts =
                        plans.read_blobs(digests, LARGEST_PART).await.map_err(|it| about("a part of it", it))?;
                    parts.into_iter().for_each(|part| _ = self.parts.insert(part));
                }
            }
        };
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
    /// The registry, or this account, deletes nothing.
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
        reports.write(tag, manifest).await?;
        let digest = Digest::of(manifest);
        let is_refused = match before.filter(|before| *before != digest && known != Self::Keeping) {
            Some(before) => reports.delete(before).await.is_err_and(|error| {
                tracing::debug!(%error, "the report before is left in the registry");
                matches!(error.kind(), ErrorKind::Denied | ErrorKind::Invalid)
            }),
            None => known == Self::Keeping,
        };
        *self = if is_refused { Self::Keeping } else { Self::Deleting };
        Ok(digest)
    }
}
