//! What would become of the objects that leave a pallet.

use std::collections::HashMap;

use futures::{StreamExt, TryStreamExt, stream};

use super::Effect;
use crate::{
    api::{Directives, ObjectId, names},
    cluster::{ApiError, Cluster, Inspector, Metadata, SLOTS_PER_PALLET},
    plan::{self, Contents, Disposal, Ledger, Occasion, PalletName, Rank, Stale, Terms},
};

/// Carries what the pallets so far would have done, since none of it has happened.
pub struct Pruner<'a> {
    cluster: &'a Cluster,
    inspector: Inspector<'a>,
    ledger: Ledger,
    doomed: Vec<ObjectId>,
    heirs: HashMap<ObjectId, PalletName>,
}

impl<'a> Pruner<'a> {
    pub fn new(cluster: &'a Cluster, ledger: Ledger) -> Self {
        Self { cluster, inspector: cluster.inspector(), ledger, doomed: Vec::new(), heirs: HashMap::new() }
    }

    pub async fn prune(
        &mut self,
        pallet: &str,
        prune: bool,
        occasion: Occasion,
        stale: Vec<(ObjectId, &str)>,
    ) -> Result<Vec<(ObjectId, Effect)>, ApiError> {
        let cluster = self.cluster;
        let lookups = stale.into_iter().map(|(id, version)| async move {
            Ok::<_, ApiError>(cluster.look_up(&id, version).await?.map(|found| (id, found.metadata)))
        });
        let found: Vec<_> = stream::iter(lookups).buffered(SLOTS_PER_PALLET).try_collect().await?;
        let mut found: Vec<_> = found.into_iter().flatten().collect();
        found.sort_by_cached_key(|(id, live)| Rank::of(id, Directives::read(&live.markers()).map_or(0, |it| it.wave)));

        let mut effects = Vec::new();
        for (id, live) in found {
            let fate = self.fate(&id, &live, Terms { pallet, prune, occasion, home: &cluster.home }).await?;
            if id.is_namespace() {
                self.ledger.let_go(pallet, &id);
            }
            let effect = match fate {
                Disposal::Delete => {
                    self.doomed.push(id.clone());
                    Effect::Prune
                }
                Disposal::Retain(why) | Disposal::Release(why) => Effect::Keep(why),
                Disposal::HandOver(heir) | Disposal::AwaitSuccessor(heir) => {
                    self.heirs.insert(id.clone(), heir.clone());
                    Effect::Move(heir)
                }
                Disposal::Forget | Disposal::AwaitDeletion | Disposal::LookInside => continue,
            };
            effects.push((id, effect));
        }
        Ok(effects)
    }

    async fn fate(&self, id: &ObjectId, live: &Metadata, terms: Terms<'_>) -> Result<Disposal, ApiError> {
        let mut markers = live.markers();
        if let Some(heir) = self.heirs.get(id) {
            markers["labels"][names::OWNER_LABEL] = names::label_value(heir).into();
        }
        let successor = self.ledger.successor(terms.pallet, id);
        let mut stale = Stale {
            id,
            markers: &markers,
            terminating: live.is_terminating(),
            predates_failure: false,
            successor,
            contents: None,
        };
        if plan::fate(&stale, terms) == Disposal::LookInside {
            stale.contents = Some(match self.ledger.wanted_in(id.name()).filter(|_| id.is_namespace()) {
                Some(example) => Contents::Holds(example.clone()),
                None => self.inspector.contents(id, live, &self.doomed).await?,
            });
        }
        Ok(plan::fate(&stale, terms))
    }
}
