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

use super::{Change, Client, Follow, Request, Task, decode, escape};
use crate::{
    api::SourceKind,
    plan::{Data, Referent},
    server::{ApiError, Head},
    tasks::{Listeners, Waker},
};

#[derive(Default, Deserialize)]
#[serde(rename_all = "camelCase", default)]
struct Stored {
    metadata: crate::server::Metadata,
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
            drop(follow.run(|change| take(change, &watched, &report), || std::future::ready(false)).await)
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
    let settle = |sight| {
        report.send_replace(Some(sight));
        items.lock().values().for_each(stale);
    };
    match change {
        Change::Put(json) | Change::Removed(json) => {
            items.lock().get(&decode::<Head>(json).unwrap_or_default().metadata.name).into_iter().for_each(stale);
        }
        Change::Following => settle(Ok(())),
        Change::Failing(error) if *report.borrow() != Some(Err(error.clone())) => settle(Err(error.clone())),
        Change::Listing | Change::Listed(_) | Change::Failing(_) => {}
    }
}

/// One object's references. What it read in its last pass stays watched.
pub struct Reader {
    references: Arc<References>,
    in_use: Mutex<Vec<Held>>,
}

struct Held {
    _scope: Arc<Scope>,
    item: Arc<Mutex<Item>>,
    is_read_in_this_pass: bool,
}

impl Reader {
    pub fn new(references: Arc<References>) -> Self {
        Self { references, in_use: Mutex::default() }
    }

    /// `waker` is woken when the answer would be another.
    pub async fn read(&self, referent: &Referent, waker: &Waker) -> Result<Option<Arc<Data>>, ApiError> {
        let scope = self.references.scope(&collection(referent));
        let item = {
            let mut items = scope.items.lock();
            items.get(&referent.name).and_then(Weak::upgrade).unwrap_or_else(|| {
                let item = Arc::default();
                items.retain(|_, item| item.strong_count() > 0);
                items.insert(referent.name.clone(), Arc::downgrade(&item));
                item
            })
        };
        self.in_use.lock().retain(|held| !Arc::ptr_eq(&held.item, &item));
        self.in_use.lock().push(Held { _scope: scope.clone(), item: item.clone(), is_read_in_this_pass: true });
        let listed = scope.listed.clone().wait_for(Option::is_some).await.ok().and_then(|listed| listed.clone());
        let changes = {
            let mut item = item.lock();
            item.listeners.add(waker);
            listed.unwrap_or(Ok(()))?;
            if let Some(value) = &item.value {
                return Ok(value.clone());
            }
            item.changes
        };
        let value = read(&self.references.client, referent).await?;
        let mut item = item.lock();
        if item.changes == changes {
            item.value = Some(value.clone());
        }
        Ok(value)
    }

    /// Ends a pass. One that stopped early may not have come to all of its references, which then stay.
    pub fn sweep(&self, complete: bool) {
        self.in_use.lock().retain_mut(|held| std::mem::take(&mut held.is_read_in_this_pass) || !complete);
    }
}

fn collection(Referent { kind, namespace, .. }: &Referent) -> String {
    let plural = if *kind == SourceKind::Secret { "secrets" } else { "configmaps" };
    format!("/api/v1/namespaces/{}/{plural}", escape(namespace))
}

/// One read, with no watch.
pub async fn read(client: &Client, referent: &Referent) -> Result<Option<Arc<Data>>, ApiError> {
    let request = Request::get(format!("{}/{}", collection(referent), escape(&referent.name)));
    Ok(client.find(request, &referent.name).await?.map(|stored| Arc::new(decode_values(referent.kind, stored))))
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
