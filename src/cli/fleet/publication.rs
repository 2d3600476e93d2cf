//! Publishing a plan on a registry, which has no compare-and-swap.
//!
//! Reading the plan back does not tell a writer that it is overwritten just after doing so. So a writer first *claims*
//! the plan that it builds on, with a tag, and then lists the tags: of two that claim the same, at least one sees the
//! other. That one waits a [`TURN`], gives up if the plan has moved, and else claims again and goes ahead. A writer that
//! was killed thus costs one wait. One that was only slow finds the second claim after its write, and takes that back.

use std::{collections::BTreeSet, time::Duration};

use super::headquarters::Headquarters;
use crate::{
    api::Digest,
    cli::{Failure, output},
    fleet::{Contents, EMPTY, LARGEST_PART, LARGEST_PLAN, PLAN_TAG, Sealed, data_manifest},
};

const TURN: Duration = Duration::from_secs(5);
const TRIES: u32 = 4;
const HELP: &str = "help: see `lumper fleet history`, and run this again if it is still wanted";

pub struct Publication<'a> {
    pub headquarters: &'a Headquarters<'a>,
    /// What the plan's tag named when the draft was begun.
    pub base: Option<Digest>,
    pub plan: &'a Sealed,
}

impl Publication<'_> {
    pub async fn run(&self, contents: &Contents) -> Result<(), Failure> {
        let (plans, parts) = (&self.headquarters.plans, || self.plan.parts.iter().map(|(_, part)| part));
        if parts().any(|part| part.len() as u64 > LARGEST_PART) {
            return Err("the plan has a part of more than 1 MiB\n  help: move large patches into a pallet".into());
        }
        plans.write_blobs(parts().chain([EMPTY]).collect()).await?;
        plans.write(&format!("data-{}", self.id()), &data_manifest(parts())).await?;
        let known = self.claim().await?;
        plans.write(PLAN_TAG, &self.plan.manifest).await?;
        if let Some(overtaker) = self.claims().await?.difference(&known).find(|tag| !tag.ends_with("-1")) {
            let theirs = plans.read(overtaker, LARGEST_PLAN).await?;
            if self.read(&theirs).await?.is_some() {
                plans.write(PLAN_TAG, &theirs).await?;
                return Err(format!("this plan is withdrawn: another writer has overtaken it\n  {HELP}").into());
            }
        }
        self.read_back(contents).await
    }

    fn id(&self) -> String {
        Digest::of(&self.plan.manifest).short()
    }

    fn claim_prefix(&self) -> String {
        format!("after-{}-", self.base.map_or("none".into(), |digest| digest.short()))
    }

    async fn claims(&self) -> Result<BTreeSet<String>, Failure> {
        let (tags, prefix) = (self.headquarters.plans.tags().await?, self.claim_prefix());
        Ok(tags.into_iter().filter(|tag| tag.starts_with(&prefix)).collect())
    }

    /// Returns the claims that are this writer's, or have been waited out.
    async fn claim(&self) -> Result<BTreeSet<String>, Failure> {
        let mut known = BTreeSet::new();
        for attempt in 1..=TRIES {
            let tag = format!("{}{}-{attempt}", self.claim_prefix(), self.id());
            self.headquarters.plans.write(&tag, &self.plan.manifest).await?;
            known.insert(tag);
            let claims = self.claims().await?;
            self.check_unmoved().await?;
            if claims.is_subset(&known) {
                return Ok(known);
            }
            known.extend(claims);
            output::note("Another writer has begun to publish a plan. Waiting to see whether it does.");
            tokio::time::sleep(TURN.mul_f32(1.0 + fastrand::f32())).await;
            self.check_unmoved().await?;
        }
        Err(format!("nothing is published: other writers keep claiming the plan\n  {HELP}").into())
    }

    async fn check_unmoved(&self) -> Result<(), Failure> {
        let tagged = self.headquarters.tagged().await?;
        if tagged.as_deref().map(Digest::of) == self.base || tagged.as_ref() == Some(&self.plan.manifest) {
            return Ok(());
        }
        Err(format!("nothing is published: another writer has changed the plan meanwhile\n  {HELP}").into())
    }

    async fn read(&self, manifest: &[u8]) -> Result<Option<Contents>, Failure> {
        Ok(self.headquarters.read(manifest, &mut self.plan.parts.clone()).await?.ok())
    }

    /// A plan that has been built on this one is as good as this one.
    async fn read_back(&self, contents: &Contents) -> Result<(), Failure> {
        let manifest = self.headquarters.tagged().await?.unwrap_or_default();
        let descends = |found: Contents| contents.history.last().is_some_and(|own| found.history.contains(own));
        if manifest == self.plan.manifest || self.read(&manifest).await?.is_some_and(descends) {
            return Ok(());
        }
        Err(format!("this plan is lost: another writer has overwritten it\n  {HELP}").into())
    }
}
