//! Killing the controller and the API server in the middle of work, again and again.
//!
//! `stock` changes the pallets at random. Each kill comes after a random number of the controller's writes, as the audit
//! log shows them, so that it lands in the middle of a pass on a fast machine as on a slow one.

mod stock;

use std::{
    collections::{BTreeMap, HashMap},
    fs::File,
    io::{BufRead, BufReader},
    time::{Duration, Instant},
};

use lumper::{
    api::{PalletSpec, ShipmentSpec, UnpackedPallet, names},
    cluster::{Metadata, Request},
};
use serde_json::{Value, json};
use stock::{EDIT, Kind, LIFE, PALLETS, SHARED_NAMESPACE, SHIPPED, Stock};

use super::{Handle, Options, Shop, eventually, gadgets::GADGET_CRD, own_sandbox};

/// A restart with one new revision makes about this many.
const MOST_WRITES: u32 = 50;
/// A controller that has written nothing for this long is given more to do.
const LULL: Duration = Duration::from_millis(250);

#[derive(Clone, Copy, Debug)]
pub struct Soak {
    pub kills: u32,
    /// Of the API server, spread evenly among the kills.
    pub restarts: u32,
    /// It fixes the sequence of changes and of write counts. How they interleave is up to the machine.
    pub seed: u64,
}

struct Run<'a> {
    shop: &'a Shop<'a>,
    standalone: [Handle<'a, PalletSpec>; 2],
    shipment: Handle<'a, ShipmentSpec>,
    stock: Stock,
    rng: fastrand::Rng,
    audit: BufReader<File>,
    line: String,
    /// By name and life.
    uids: HashMap<(String, String), String>,
    revisions: u32,
    deletions: u32,
}

impl Soak {
    /// Panics at the first object that is leaked, missing or re-created without cause.
    pub async fn run(self) {
        println!("{self:?}");
        let began = Instant::now();
        let cluster = own_sandbox(Options { audit_log: true, ..Options::default() });
        let shop = Shop::open(&cluster, &[]).await;
        let mut run = Run::begin(&shop, self.seed).await;
        run.check_at_rest().await;
        let foundations =
            async || [shop.uid(GADGET_CRD).await, shop.uid(&format!("Namespace/{SHARED_NAMESPACE}")).await];
        let before = foundations().await;

        let (mut moments, mut restarts, mut unfinished) = (fastrand::Rng::with_seed(!self.seed), 0, 0);
        for kill in 1..=self.kills {
            while restarts * self.kills < self.restarts * kill {
                run.work(moments.u32(1..=MOST_WRITES)).await;
                cluster.restart_api_server().unwrap();
                restarts += 1;
                run.await_api_server().await;
            }
            run.work(moments.u32(1..=MOST_WRITES)).await;
            tokio::time::sleep(Duration::from_micros(moments.u64(..5000))).await;
            assert!(!shop.log().contains("panicked"), "the controller panicked");
            shop.stop_controller();
            unfinished += u32::from(run.check_after_kill().await);
            shop.start_controller();
            if kill % 20 == 0 {
                println!("{kill} kills and {restarts} restarts in {:.0?}", began.elapsed());
            }
        }
        run.check_at_rest().await;
        assert_eq!(foundations().await, before, "the CRD or the Namespace was re-created");
        run.count_writes();
        let Run { revisions, deletions, .. } = run;
        println!(
            "{} kills, {unfinished} of them with a pallet not Ready; {restarts} restarts of the API server; \
             {revisions} revisions with {:?}; {deletions} deletions; {} lives with one UID each; {:.0?}",
            self.kills,
            run.stock.changes,
            run.uids.len(),
            began.elapsed()
        );
        run.check_removal().await;
    }
}

async fn entries(shop: &Shop<'_>, stock: &Stock) -> Value {
    let mut entries = Vec::new();
    for index in SHIPPED {
        entries
            .push(json!({"name": PALLETS[index], "tag": shop.release(PALLETS[index], &stock.manifests(index)).await}));
    }
    entries.into()
}

impl<'a> Run<'a> {
    async fn begin(shop: &'a Shop<'a>, seed: u64) -> Self {
        let stock = Stock::default();
        let ship =
            async |index: usize| shop.ship(PALLETS[index], &stock.manifests(index), json!({"force": true})).await;
        Self {
            standalone: [ship(0).await, ship(1).await],
            shipment: shop.shipment("store", json!({"force": true, "pallets": entries(shop, &stock).await})).await,
            audit: BufReader::new(File::open(shop.cluster.folder().join("audit.log")).unwrap()),
            line: String::new(),
            rng: fastrand::Rng::with_seed(seed),
            uids: HashMap::new(),
            revisions: 0,
            deletions: 0,
            shop,
            stock,
        }
    }

    fn pallet(&self, index: usize) -> Handle<'a, PalletSpec> {
        let prefix = if SHIPPED.contains(&index) { "store-" } else { "" };
        self.shop.pallet(&format!("{prefix}{}", PALLETS[index]))
    }

    async fn publish(&mut self) {
        self.revisions += 1;
        let index = self.rng.usize(..3);
        if let Some(pallet) = self.standalone.get(index) {
            self.stock.churn(&[index], &mut self.rng);
            pallet.update(&self.stock.manifests(index)).await;
        } else {
            self.stock.churn(&SHIPPED, &mut self.rng);
            self.shipment.set(json!({"pallets": entries(self.shop, &self.stock).await})).await;
        }
    }

    /// The controller's writes since the last call.
    fn count_writes(&mut self) -> u32 {
        let (user, mut writes) = (format!(r#""username":"{}""#, self.shop.name), 0);
        // The last line may be half written, and is finished by the next call.
        while self.audit.read_line(&mut self.line).unwrap() > 0 && self.line.ends_with('\n') {
            let line = std::mem::take(&mut self.line);
            let is = |verb: &str| line.contains(&format!(r#""verb":"{verb}""#));
            if line.contains(&user) && !line.contains("dryRun") {
                writes += u32::from(is("patch") || is("delete"));
                self.deletions += u32::from(is("delete"));
            }
        }
        writes
    }

    /// Keeps the controller busy until it has made this many writes.
    async fn work(&mut self, writes: u32) {
        self.count_writes();
        self.publish().await;
        let (mut seen, mut last, mut pause) = (0, Instant::now(), LULL * 4);
        while seen < writes {
            tokio::time::sleep(Duration::from_millis(3)).await;
            match self.count_writes() {
                0 if last.elapsed() < pause => {}
                0 => {
                    assert!(pause < Duration::from_secs(90), "the controller has stopped writing");
                    self.publish().await;
                    (last, pause) = (Instant::now(), pause * 2);
                }
                more => (seen, last, pause) = (seen + more, Instant::now(), LULL),
            }
        }
    }

    async fn read(&self, path: &str) -> Value {
        let read =
            async || self.shop.api.client.read(Request::get(self.shop.fill(path))).await.map_err(|it| it.to_string());
        eventually(path, read).await
    }

    async fn await_api_server(&self) {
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
    async fn check_after_kill(&mut self) -> bool {
        let (objects, mut pallets) = (self.objects().await, Vec::new());
        for index in 0..PALLETS.len() {
            pallets.push(self.pallet(index).get().await);
        }
        for (name, object) in &objects {
            let owner = pallets.iter().find(|pallet| Some(pallet.name()) == object.owner_label());
            let listed = owner.is_some_and(|pallet| pallet.status.objects().any(|(id, _)| id.name() == name));
            assert!(listed, "{name} is not in the inventory of its owner, {:?}", object.owner_label());
        }
        for item in self.stock.items.iter().filter(|item| item.wanted) {
            let created = self.uids.contains_key(&(item.name.clone(), item.life.to_string()));
            let alive = objects.get(&item.name).is_some_and(|it| !it.is_terminating());
            assert!(alive || !created, "{item:?} was deleted though it is wanted");
        }
        !pallets.iter().all(|pallet| pallet.is_ready())
    }

    async fn check_at_rest(&mut self) {
        self.shipment.ready().await;
        let (mut expected, mut found) = (BTreeMap::new(), BTreeMap::new());
        for index in 0..PALLETS.len() {
            let items = self.stock.items.iter().filter(|item| item.wanted && item.pallet == index);
            let mut names: Vec<_> = items.clone().map(|item| item.name.clone()).collect();
            names.sort();
            let pallet = self.pallet(index);
            let lists_just_those = |pallet: &UnpackedPallet| {
                let listed =
                    pallet.status.objects().map(|(id, _)| id.name().to_owned()).filter(|it| it.starts_with("item-"));
                let mut listed: Vec<_> = listed.collect();
                listed.sort();
                pallet.is_ready() && listed == names
            };
            pallet.until(&format!("Ready with {names:?}"), lists_just_those).await;
            expected.extend(
                items.map(|it| (it.name.clone(), json!([pallet.name, it.life.to_string(), it.edit.to_string()]))),
            );
        }
        for (name, it) in self.objects().await {
            found.insert(name, json!([it.labels[names::OWNER_LABEL], it.annotations[LIFE], it.annotations[EDIT]]));
        }
        assert_eq!(found, expected, "each object, with its owner, life and edit");
    }

    async fn check_removal(&self) {
        self.shop.stop_controller();
        self.shipment.delete().await;
        for index in 0..PALLETS.len() {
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
