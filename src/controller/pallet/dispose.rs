//! Finding out what becomes of one stale object, and doing it.

use super::Pass;
use crate::{
    api::{Directives, ObjectId, Switch},
    cluster::{ApiError, Found, Inspector, Propagation},
    controller::spec,
    plan::{self, Contents, Disposal, Keep, Occasion, Stale, Terms},
};

/// A busy object's resourceVersion can change between the look and the delete.
const TRIES: u32 = 5;

pub struct Candidate {
    pub id: ObjectId,
    pub version: String,
    pub found: Result<Option<Found>, ApiError>,
}

/// What came of one stale object.
pub enum Ending {
    Gone,
    Deleted { gone: bool },
    Decided(Disposal),
}

impl Ending {
    pub fn leaves_inventory(&self) -> bool {
        matches!(
            self,
            Self::Gone
                | Self::Deleted { gone: true }
                | Self::Decided(Disposal::Forget | Disposal::Release(_) | Disposal::HandOver(_))
        )
    }
}

impl Pass<'_> {
    pub(super) async fn dispose(
        &self,
        candidate: &Candidate,
        occasion: Occasion,
        inspector: &Inspector<'_>,
    ) -> Result<Ending, ApiError> {
        let (id, name, books) = (&candidate.id, &self.actor.name, &self.context.books);
        let shared = id.is_namespace() && books.with(|ledger| ledger.successor(name, id).is_some());
        // Two sharers that leave at once would each leave the Namespace to the other.
        let _turn = if shared { self.context.namespace_turn.acquire().await.ok() } else { None };
        let (mut found, mut tries) = (candidate.found.clone(), 1);
        let ending = loop {
            if tries > 1 || id.is_namespace() {
                found = self.cluster.look_up(id, &candidate.version).await;
            }
            let object = match &found {
                Ok(Some(object)) => object,
                Ok(None) => break Ending::Gone,
                // It was to stay in any case, so a broken API need not hold the pallet up.
                Err(error) if !self.may_prune() && !error.is_outage() => {
                    break Ending::Decided(Disposal::Release(Keep::PruneIsOff));
                }
                Err(error) => return Err(error.clone()),
            };
            match self.settle(id, object, occasion, inspector).await {
                Err(error) if error.is_conflict() && tries < TRIES => tries += 1,
                ending => break ending?,
            }
        };
        // The rest of this pass repairs the revision before, and would put back what has just been deleted.
        if ending.leaves_inventory() {
            books.change(|ledger| ledger.let_go(name, id));
        } else if let Ending::Deleted { .. } = ending {
            books.with(|ledger| ledger.set_sent(name, id, None));
        }
        Ok(ending)
    }

    async fn settle(
        &self,
        id: &ObjectId,
        found: &Found,
        occasion: Occasion,
        inspector: &Inspector<'_>,
    ) -> Result<Ending, ApiError> {
        let (name, books) = (&self.actor.name, &self.context.books);
        let terms = Terms { pallet: name, prune: self.may_prune(), occasion, home: &self.cluster.home };
        let markers = found.metadata.markers();
        let mut stale = Stale {
            id,
            markers: &markers,
            terminating: found.metadata.is_terminating(),
            predates_failure: self
                .status()
                .failed_revision
                .as_ref()
                .is_some_and(|it| found.metadata.predates(it.began)),
            successor: None,
            contents: None,
        };
        let fate = loop {
            // Asked anew after the look inside, during which another pallet may have claimed it.
            stale.successor = books.with(|ledger| ledger.successor(name, id));
            match plan::fate(&stale, terms) {
                Disposal::LookInside => {
                    let intended =
                        books.with(|ledger| id.is_namespace().then(|| ledger.wanted_in(id.name()).cloned())).flatten();
                    stale.contents = Some(match intended {
                        Some(example) => Contents::Holds(example),
                        None => inspector.contents(id, &found.metadata, &[]).await?,
                    });
                }
                fate => break fate,
            }
        };
        match &fate {
            Disposal::Delete => {
                let gone = self.cluster.delete(found.path.clone(), &found.metadata, Propagation::Background).await?;
                return Ok(Ending::Deleted { gone });
            }
            // A label that cannot be taken off does no harm: only an inventory makes an object ours.
            Disposal::Release(_) => tolerate_refusal(self.cluster.relabel(found, None).await)?,
            Disposal::HandOver(heir) => {
                // The heir gets only what its own account could have taken.
                let account =
                    self.context.pallets.get(heir).and_then(|heir| spec::writer(&heir.spec, &self.cluster.home));
                tolerate_refusal(self.cluster.writing_as(account).relabel(found, Some(heir)).await)?;
            }
            _ => {}
        }
        let leaves_to_others =
            id.is_namespace() && stale.successor.is_some() && matches!(fate, Disposal::Forget | Disposal::HandOver(_));
        // The annotation that protects it may be among this pallet's fields.
        let unprotected = || Directives::read(&markers).is_ok_and(|it| it.prune != Switch::Disabled);
        if leaves_to_others && terms.prune && unprotected() {
            tolerate_refusal(self.cluster.withdraw(found, &plan::manager(name, id)).await)?;
        }
        Ok(Ending::Decided(fate))
    }
}

fn tolerate_refusal(result: Result<(), ApiError>) -> Result<(), ApiError> {
    result.or_else(|error| if error.is_transient() { Err(error) } else { Ok(()) })
}
