//! One download at a time for each partial file.

use std::{
    collections::HashMap,
    path::PathBuf,
    sync::{Arc, Weak},
};

use tokio::sync::{Mutex, OwnedMutexGuard};

use super::Cache;
use crate::api::Digest;

pub(super) type Turns = HashMap<PathBuf, Weak<Mutex<()>>>;

/// The sole right to download one blob from one host.
pub(in crate::registry) type Turn = OwnedMutexGuard<()>;

impl Cache {
    /// Ends once nobody else is downloading this blob from this host.
    pub(in crate::registry) fn turn(&self, host: &str, digest: &Digest) -> impl Future<Output = Turn> {
        let mut turns = self.0.turns.lock();
        turns.retain(|_, turn| turn.strong_count() > 0);
        let known = turns.entry(self.partial_path(host, digest)).or_default();
        let turn = known.upgrade().unwrap_or_default();
        *known = Arc::downgrade(&turn);
        turn.lock_owned()
    }
}
