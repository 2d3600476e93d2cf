//! Changes to an inventory.

use std::collections::{BTreeMap, HashSet};

use super::Wanted;
use crate::api::{Inventory, InventoryEntry, ObjectId, PalletSpec};

/// The old inventory with the intended objects added, which is stored before any of them is written.
pub fn intend<'a>(old: &'a [InventoryEntry], intended: impl IntoIterator<Item = &'a Wanted>) -> Inventory {
    with(old, intended.into_iter().map(|it| (it.id.as_str(), &*it.version)))
}

/// `more` are ids with their versions.
pub fn with<'a>(old: &'a [InventoryEntry], more: impl Iterator<Item = (&'a str, &'a str)>) -> Inventory {
    let all: BTreeMap<_, _> = old.iter().map(|entry| (entry.id.as_str(), entry.v.as_str())).chain(more).collect();
    Inventory { entries: all.into_iter().map(|(id, v)| InventoryEntry { id: id.into(), v: v.into() }).collect() }
}

pub fn without(old: &[InventoryEntry], gone: &[ObjectId]) -> Inventory {
    let gone: HashSet<_> = gone.iter().map(ObjectId::as_str).collect();
    Inventory { entries: old.iter().filter(|entry| !gone.contains(entry.id.as_str())).cloned().collect() }
}

/// What this inventory leaves of etcd's 1.5 MiB for one object, if it fits. The spec can stand there four times: as
/// itself, in kubectl's annotation, and in the two recipes of the status.
pub fn room(entries: &[InventoryEntry], spec: &PalletSpec) -> Option<usize> {
    const ROOM: usize = 1536 * 1024 - 64 * 1024;
    const PUNCTUATION: usize = r#"{"id":"","v":""},"#.len();
    let bytes: usize = entries.iter().map(|entry| entry.id.len() + entry.v.len() + PUNCTUATION).sum();
    ROOM.checked_sub(bytes + 4 * serde_json::to_vec(spec).map_or(0, |json| json.len()))
}
