//! What has been sent, kept in the status so that a restart need not send it again.
//!
//! A receipt is a hash of a manifest with the UID of its object, and a hash of how the object then stood. The UID keeps
//! a reader of the status from guessing at a Secret's values.

use std::{
    collections::{HashMap, HashSet},
    sync::Arc,
};

use base64::{Engine, prelude::BASE64_STANDARD};

use super::{Planner, target::Target};
use crate::{
    api::{ObjectId, PalletStatus},
    plan::{self, Sent, Wanted, inventory},
    server::mark,
};

/// The receipts that were found in the status at first sight.
pub struct Recalled {
    stood: HashMap<u64, u32>,
    /// Each object is asked about once: a later write, even one that fails, outdates its receipt.
    asked: HashSet<ObjectId>,
}

impl Recalled {
    pub fn read(status: &PalletStatus) -> Option<Box<Self>> {
        let bytes = BASE64_STANDARD.decode(status.receipts.as_deref()?).ok()?;
        let stood = bytes
            .as_chunks::<12>()
            .0
            .iter()
            .map(|&[manifest @ .., a, b, c, d]| (u64::from_be_bytes(manifest), u32::from_be_bytes([a, b, c, d])));
        Some(Box::new(Self { stood: stood.collect(), asked: HashSet::new() }))
    }
}

fn receipt(Sent { hash, uid, signature }: Sent) -> (u64, u32) {
    (mark(&(hash, uid)), mark(&signature) as u32)
}

impl Planner<'_> {
    /// Tells the ledger what an earlier process sent. The object's kind must have been listed.
    pub(super) fn recall_sent(&mut self, Wanted { id, hash, .. }: &Wanted) {
        let Some(recalled) = &mut self.state.recalled else { return };
        let tracked = self.facts.ledger.tracked(&self.name, id);
        let is_open = recalled.asked.insert(id.clone()) && tracked.sent.is_none() && !tracked.mislabelled;
        let Some(live) = tracked.presence.live().filter(|_| is_open) else { return };
        let as_it_is = Sent::new(*hash, live, &plan::manager(&self.name, id));
        let (manifest, stands) = receipt(as_it_is);
        let sent = recalled.stood.get(&manifest).map(|stood| match *stood == stands {
            true => as_it_is,
            false => Sent { signature: Some(!as_it_is.signature.unwrap_or_default()), ..as_it_is },
        });
        self.facts.ledger.set_sent(&self.name, id, sent);
    }

    /// Only the newest revision's manifests get receipts. Those that it changes lose theirs before it writes them.
    pub(super) fn note_receipts(&mut self, target: &Target) {
        let sent = |it: &Wanted| self.facts.ledger.tracked(&self.name, &it.id).sent.filter(|sent| sent.hash == it.hash);
        let bytes = target.wanted.iter().filter_map(sent).map(receipt);
        let bytes = bytes.flat_map(|(manifest, stands)| manifest.to_be_bytes().into_iter().chain(stands.to_be_bytes()));
        let (text, progress) = (BASE64_STANDARD.encode(bytes.collect::<Vec<_>>()), &mut self.state.progress);
        if progress.receipts.as_deref() != Some(&text) {
            let fits = inventory::room(progress.entries(), &self.pallet.spec).is_some_and(|room| text.len() <= room);
            progress.receipts = (fits && !text.is_empty()).then(|| Arc::from(text));
        }
    }

    /// Everything will be sent again.
    pub(super) fn forget_sent(&mut self) {
        self.state.progress.ids().for_each(|id| self.facts.ledger.set_sent(&self.name, &id, None));
        self.state.recalled = None;
    }
}
