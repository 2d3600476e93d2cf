//! The Secrets and ConfigMaps that specs refer to: each read once, and again when a watch says that it changed.
//!
//! One metadata-only watch serves all references to a kind in a namespace, and ends with the last of them.

use std::{
    collections::{BTreeMap, HashMap},
    sync::{Arc, Weak},
};

use base64::{Engine, prelude::BASE64_STANDARD};
use parking_lot::Mutex;
use serde::Deserialize;
use tokio::sync::watch;

use super::store::{Listeners, Waker};
use crate::{
    api::SourceKind,
    cluster::{ApiError, Change, Client, Follow, Head, Request, Task, decode, escape},
};

pub struct Data {
    pub uid: String,
    pub entries: BTreeMap<String, Vec<u8>>,
}

#[derive(Default, Deserialize)]
#[serde(rename_all = "camelCase", default)]
struct Stored {
    metadata: crate::cluster::Metadata,
    data: BTreeMap<String, Option<String>>,
    binary_data: BTreeMap<String, Option<String>>,
}

#[derive(Default)]
struct Item {
    /// `None` until it is read; then `Some(None)` if the object does not exist.
    value: Option<Option<Arc<Data>>>,
    /// Counts changes, so that a read which one overtook is not kept.
    changes: u64,
    listeners: Listeners,
}

type Items = Mutex<HashMap<String, Weak<Mutex<Item>>>>;

struct Scope {
    items: Arc<Items>,
    listed: watch::Receiver<Option<Result<(), ApiError>>>,
    _watch: Task,
}

pub struct References {
    client: Client,
    scopes: Mutex<HashMap<String, Weak<Scope>>>,
}

impl References {
    pub fn new(client: Client) -> Arc<Self> {
        Arc::new(Self { client, scopes: Mutex::default() })
    }

    fn scope(&self, collection: &str) -> Arc<Scope> {
        let mut scopes = self.scopes.lock();
        if let Some(scope) = scopes.get(collection).and_then(Weak::upgrade) {
            return scope;
        }
        let (items, (report, listed)) = (Arc::<Items>::default(), watch::channel(None));
        let follow = Follow {
            client: self.client.clone(),
            collection: collection.into(),
            selector: String::new(),
            whole: false,
        };
        let watched = items.clone();
        let task = Task::spawn(async move {
            let error = follow.run(|change| take(change, &watched, &report)).await;
            report.send_replace(Some(Err(error)));
        });
        let scope = Arc::new(Scope { items, listed, _watch: task });
        scopes.retain(|_, scope| scope.strong_count() > 0);
        scopes.insert(collection.into(), Arc::downgrade(&scope));
        scope
    }
}

fn take(change: Change, items: &Items, report: &watch::Sender<Option<Result<(), ApiError>>>) {
    let stale = |item: &Weak<Mutex<Item>>| {
        if let Some(item) = item.upgrade() {
            let mut item = item.lock();
            (item.value, item.changes) = (None, item.changes + 1);
            item.listeners.wake();
        }
    };
    match change {
        Change::Put(json) | Change::Removed(json) => {
            items.lock().get(&decode::<Head>(json).unwrap_or_default().metadata.name).into_iter().for_each(stale);
        }
        Change::Listed => {
            items.lock().values().for_each(stale);
            report.send_replace(Some(Ok(())));
        }
        Change::Failing(error) if !matches!(*report.borrow(), Some(Ok(()))) => {
            drop(report.send_replace(Some(Err(error.clone()))))
        }
        Change::Listing | Change::Failing(_) => {}
    }
}

/// One object's references. What it read in its last pass stays watched.
pub struct Reader {
    references: Arc<References>,
    waker: Waker,
    in_use: Vec<(Arc<Scope>, Arc<Mutex<Item>>)>,
    /// How many of `in_use` are from before this pass.
    earlier: usize,
}

impl Reader {
    pub fn new(references: Arc<References>, waker: Waker) -> Self {
        Self { references, waker, in_use: Vec::new(), earlier: 0 }
    }

    pub async fn read(&mut self, kind: SourceKind, namespace: &str, name: &str) -> Result<Option<Arc<Data>>, ApiError> {
        let plural = if kind == SourceKind::Secret { "secrets" } else { "configmaps" };
        let collection = format!("/api/v1/namespaces/{}/{plural}", escape(namespace));
        let scope = self.references.scope(&collection);
        let item = {
            let mut items = scope.items.lock();
            items.get(name).and_then(Weak::upgrade).unwrap_or_else(|| {
                let item = Arc::default();
                items.retain(|_, item| item.strong_count() > 0);
                items.insert(name.into(), Arc::downgrade(&item));
                item
            })
        };
        self.in_use.push((scope.clone(), item.clone()));
        let listed = scope.listed.clone().wait_for(Option::is_some).await.ok().and_then(|listed| listed.clone());
        listed.unwrap_or(Ok(()))?;
        let changes = {
            let mut item = item.lock();
            item.listeners.add(&self.waker);
            if let Some(value) = &item.value {
                return Ok(value.clone());
            }
            item.changes
        };
        let stored = self.references.client.find(Request::get(format!("{collection}/{}", escape(name))), name).await?;
        let value = stored.map(|stored| Arc::new(decode_values(kind, stored)));
        let mut item = item.lock();
        if item.changes == changes {
            item.value = Some(value.clone());
        }
        Ok(value)
    }

    /// Ends a pass. One that stopped early may not have come to all of its references, which then stay.
    pub fn sweep(&mut self, complete: bool) {
        if complete {
            self.in_use.drain(..self.earlier);
        }
        self.in_use.sort_by_key(|(_, item)| Arc::as_ptr(item));
        self.in_use.dedup_by_key(|(_, item)| Arc::as_ptr(item));
        self.earlier = self.in_use.len();
    }
}

fn decode_values(kind: SourceKind, stored: Stored) -> Data {
    let values = stored.data.into_iter().map(|entry| (entry, kind == SourceKind::Secret));
    let entries =
        values.chain(stored.binary_data.into_iter().map(|entry| (entry, true))).map(|((key, value), encoded)| {
            let value = value.unwrap_or_default();
            (key, if encoded { BASE64_STANDARD.decode(value).unwrap_or_default() } else { value.into_bytes() })
        });
    Data { uid: stored.metadata.uid, entries: entries.collect() }
}
