//! A fleet's site: its part of the plan on the way out, and its report on the way back.
//!
//! No signature is checked at the site. The Site checks the plan's, and headquarters the report's.

use super::{Archive, Client, Contents, Destination, Entry, Error, Role, about, gather::Blob};
use crate::{
    api::Digest,
    fleet::{self, EMPTY, LARGEST_REPORT, PLAN_TAG, REPORTS_REPOSITORY, Sealed},
    pallet::MANIFEST_TYPE,
    registry::{self, Reference, Repository, Version},
};

impl Contents {
    /// `plan` has only the parts that this site reads.
    pub fn add_plan(&mut self, plans: &Repository, site: &str, plan: &Sealed) -> Result<Entry, registry::Error> {
        let parts = || plan.parts.iter().map(|(_, part)| part);
        let blob = |part: &[u8]| (Digest::of(part), Blob { size: part.len() as u64, origin: plans.clone() });
        self.blobs.extend(parts().chain([EMPTY]).map(blob));
        self.site = Some(site.into());
        let mut add = |tag: &str, role, manifest: Vec<u8>| {
            let name = Reference { repository: plans.clone(), version: Version::Tag(tag.parse()?) };
            let (digest, size) = (Digest::of(&manifest), manifest.len() as u64);
            let entry = Entry { name, role, media_type: MANIFEST_TYPE.into(), digest, size };
            self.manifests.insert(digest, manifest);
            self.entries.push(entry.clone());
            Ok::<_, registry::Error>(entry)
        };
        // The origin's list has every site's parts, and a registry would refuse it without them.
        add(
            &format!("data-{}-{site}", Digest::of(&plan.manifest).short()),
            Role::Parts,
            fleet::data_manifest(parts()),
        )?;
        add(PLAN_TAG, Role::Plan, plan.manifest.clone())
    }
}

/// What a bundle that was made for a site has of its fleet.
pub struct Membership<'a> {
    pub site: &'a str,
    /// The plan's number.
    pub sequence: i64,
    /// At the site.
    pub plans: Repository,
    archive: &'a Archive,
}

impl Archive {
    pub fn membership(&self, to: &Destination) -> Result<Option<Membership<'_>>, Error> {
        let plan = self.entries().iter().rfind(|entry| entry.role == Role::Plan);
        let Some((site, plan)) = self.index.site.as_deref().zip(plan) else { return Ok(None) };
        let sequence = fleet::claimed_sequence(&self.manifest(&plan.digest)?.1).unwrap_or_default();
        Ok(Some(Membership { site, sequence, plans: to.repository(plan.name.repository.path())?, archive: self }))
    }
}

impl Membership<'_> {
    /// The Site would refuse it, and would not be Ready until the next bundle.
    pub async fn refuse_older_plan(&self, client: &Client) -> Result<(), Error> {
        let present = client.registry.source(self.plans.clone(), &client.login).manifest_if_any(PLAN_TAG).await?;
        let Some(newer) = present.as_deref().and_then(fleet::claimed_sequence).filter(|it| *it > self.sequence) else {
            return Ok(());
        };
        let cause = format!("it has plan {}, and {} has the newer plan {newer}", self.sequence, self.plans);
        let help = "load the newest bundle; to go back, run `lumper fleet rollback` and make a new one. If the \
                    registry's plan is not genuine, give --allow-older-plan";
        Err(about(self.archive.path(), cause).help(help).into())
    }

    /// The manifest, as the Site has signed it.
    pub async fn report(&self, client: &Client) -> Result<Option<String>, registry::Error> {
        let reports = client.registry.source(self.plans.sibling(REPORTS_REPOSITORY)?, &client.login);
        let manifest = reports.manifest_if_any(self.site).await?.filter(|it| it.len() as u64 <= LARGEST_REPORT);
        Ok(manifest.and_then(|manifest| String::from_utf8(manifest).ok()))
    }
}
