//! Which registries this process has reached.

use std::collections::BTreeSet;

use super::Facts;
use crate::{
    api::Reason,
    plan::{Answer, Question},
    registry::{Reference, Version},
};

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Contact {
    Holds,
    Lost,
}

impl Facts {
    /// Only a tag tells, since the cache may answer for a digest.
    pub(in crate::plan) fn note_answer(&mut self, question: &Question, answer: &Answer) {
        let Question::Resolve(query) = question else { return };
        let host = self.registries.entry(query.reference.repository.host().into());
        match answer {
            Answer::Resolved(_) => drop(host.insert_entry(Contact::Holds)),
            Answer::Failed(it) if it.reason == Reason::RegistryUnavailable => {
                host.and_modify(|contact| *contact = Contact::Lost);
            }
            Answer::Failed(_) | Answer::Pulled(_) => {}
        }
    }

    /// The hosts that have answered the last time that they were asked.
    pub(in crate::plan) fn reached_registries(&self) -> Vec<String> {
        let polled = self.polled_registries().into_iter();
        polled.filter(|host| self.registries.get(host) == Some(&Contact::Holds)).collect()
    }

    /// One of these hosts that is being asked, and has never answered.
    pub(in crate::plan) fn unreached_registry(&self, hosts: &[String]) -> Option<String> {
        let mut silent = hosts.iter().filter(|host| !self.registries.contains_key(*host));
        silent.find(|host| self.polled_registries().contains(*host)).cloned()
    }

    fn polled_registries(&self) -> BTreeSet<String> {
        let pallets = self.pallets.iter().filter(|(_, it)| !it.spec.suspend).flat_map(|(_, it)| &it.status.resolved);
        let shipments =
            self.shipments.iter().filter(|(_, it)| !it.spec.suspend).flat_map(|(_, it)| &it.status.resolved);
        let references = pallets.chain(shipments).filter_map(|it| it.reference.parse::<Reference>().ok());
        let tags = references.filter(|it| !matches!(it.version, Version::Digest(_)));
        tags.map(|it| it.repository.host().into()).collect()
    }
}
