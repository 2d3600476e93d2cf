//! What must hold after each kill, at rest, and once all is deleted.

use std::collections::BTreeMap;

use super::{
    Run,
    stock::{EDIT, Kind, LIFE, PALLETS, SHARED_NAMESPACE, SHIPPED},
};
use crate::support::{eventually, gadgets::GADGET_CRD};
use lumper::{
    api::{UnpackedPallet, names},
    cluster::Request,
    server::Metadata,
};
use serde_json::{Value, json};

fn lists(pallet: &UnpackedPallet, name: &str) -> bool {
    pallet.status.objects().any(|(id, _)| id.name() == name)
}

impl Run<'_> {
    async fn read(&self, path: &str) -> Value {
        let read =
            async || self.shop.api.client.read(Request::get(self.shop.fill(path))).await.map_err(|it| it.to_string());
        eventually(path, read).await
    }

    pub(super) async fn await_api_server(&self) {
        for path in [self.standalone[0].path(), self.shipment.path()] {
            self.read(&path).await;
        }
    }

    /// The shipped objects by name, each checked against the UID that it had before in the same life.
    async fn objects(&mut self) -> BTreeMap<String, Metadata> {
        let mut objects = BTreeMap::new();
        for kind in Kind::ALL {
            let list = self.read(&kind.collection()).await;
            let all = list["items"].as_array().unwrap().iter().map(Metadata::of);
            objects.extend(all.filter(|it| it.name.starts_with("item-")).map(|it| (it.name.clone(), it)));
        }
        for (name, object) in &objects {
            let life = object.annotations[LIFE].as_str().unwrap().to_owned();
            let first = self.uids.entry((name.clone(), life)).or_insert(object.uid.clone());
            assert_eq!(*first, object.uid, "{name} has a new UID for no reason");
        }
        objects
    }

    /// Returns whether the kill left work undone.
    pub(super) async fn check_after_kill(&mut self) -> bool {
        let (objects, mut pallets) = (self.objects().await, Vec::new());
        for index in 0..PALLETS.len() {
            pallets.extend(self.pallet(index).find().await);
        }
        let mut all_owned = !pallets.iter().any(|pallet| self.deleted_children.iter().any(|uid| uid == pallet.uid()));
        for item in &self.stock.items {
            let object = objects.get(&item.name);
            let created = self.uids.contains_key(&(item.name.clone(), item.life.to_string()));
            let alive = object.is_some_and(|it| !it.is_terminating());
            assert!(alive || !created || !item.wanted, "{item:?} was deleted though it is wanted");

            let Some(label) = object.map(Metadata::owner_label) else { continue };
            let owned = pallets.iter().any(|pallet| Some(pallet.name()) == label && lists(pallet, &item.name));
            let awaits_child = !self.deleted_children.is_empty() && SHIPPED.contains(&item.pallet);
            assert!(owned || awaits_child, "{item:?} is not in the inventory of its owner, {label:?}");
            all_owned &= owned;
        }
        if all_owned {
            self.deleted_children.clear();
        }
        !pallets.iter().all(|pallet| pallet.is_ready())
    }

    /// Waits until these pallets, which include the Shipment's, are done. The cluster must then hold just their objects.
    pub(super) async fn check_at_rest(&mut self, pallets: &[usize]) {
        self.shipment.ready().await;
        let mut expected = BTreeMap::new();
        for &index in pallets {
            let pallet = self.pallet(index);
            if SHIPPED.contains(&index) && !self.stock.entries().contains(&index) {
                pallet.gone().await;
                continue;
            }
            let items = self.stock.items.iter().filter(|item| item.wanted && item.pallet == index);
            let names: Vec<_> = items.clone().map(|item| &item.name).collect();
            let lists_just_those = |it: &UnpackedPallet| {
                let same = self.stock.items.iter().all(|item| lists(it, &item.name) == names.contains(&&item.name));
                same && it.is_ready() && !it.is_terminating()
            };
            pallet.until(&format!("Ready with {names:?}"), lists_just_those).await;
            expected.extend(
                items.map(|it| (it.name.clone(), json!([pallet.name, it.life.to_string(), it.edit.to_string()]))),
            );
        }
        let mut found = BTreeMap::new();
        for (name, it) in self.objects().await {
            if self.stock.items.iter().any(|item| item.name == name && pallets.contains(&item.pallet)) {
                found.insert(name, json!([it.labels[names::OWNER_LABEL], it.annotations[LIFE], it.annotations[EDIT]]));
            }
        }
        assert_eq!(found, expected, "each object, with its owner, life and edit");
    }

    pub(super) async fn check_removal(&self) {
        self.shop.stop_controller();
        self.shipment.delete().await;
        for index in [0, 1].into_iter().chain(self.stock.entries()) {
            self.pallet(index).delete().await;
        }
        self.shop.start_controller();
        for index in 0..PALLETS.len() {
            self.pallet(index).gone().await;
        }
        self.shipment.gone().await;
        for object in [GADGET_CRD, &format!("Namespace/{SHARED_NAMESPACE}")] {
            assert_eq!(self.shop.find(object).await, None, "{object} is leaked");
        }
    }
}
