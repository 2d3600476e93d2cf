//! The reconcilers of UnpackedPallets and Shipments.
//!
//! Each object has a task of its own (`actor`), which sleeps until a watch, a pull, another task or its alarm wakes it.
//! A pass never waits: it returns an [`Outcome`], and `report` turns that into a status. Tasks meet only in the stores,
//! where each leaves a word for those that depend on it, and in the ledger.

mod actor;
mod election;
pub mod forecast;
mod memory;
mod metrics;
mod monitor;
mod outcome;
mod pallet;
mod references;
mod report;
mod revision;
mod shipment;
mod sources;
mod spec;
mod store;

use std::{sync::Arc, time::Duration};

pub use actor::collection;
pub use election::{Election, LEASE};
pub use memory::share_one_heap;
pub use monitor::Monitor;
pub use outcome::{Class, Outcome, count, shorten};
use tokio::sync::{Notify, Semaphore, watch};
use tokio_util::sync::CancellationToken;

use self::{pallet::PalletActor, references::References, shipment::ShipmentActor, store::Store};
use crate::{
    api::{PalletSpec, ShipmentSpec},
    cluster::{Books, Cluster, Watches},
    pallet::Limits,
    registry::Registry,
    tasks::Tasks,
};

/// How long the passes that are under way may take to end. Cutting one off loses nothing.
const GRACE: Duration = Duration::from_secs(10);

pub struct Config {
    pub cluster: Cluster,
    pub registry: Registry,
    pub limits: Limits,
    pub provider: String,
    /// The label and value of the objects that this controller serves; all of them if unset.
    pub scope: Option<(String, String)>,
}

#[derive(Debug, thiserror::Error)]
#[error(
    "the cluster has no {0} CRD\n  help: install the CRDs with `kubectl apply --server-side -f crds/`, or run `lumper install`"
)]
pub struct MissingCrd(pub &'static str);

/// What all tasks share.
struct Context {
    cluster: Cluster,
    registry: Registry,
    limits: Limits,
    provider: String,
    scope: Option<(String, String)>,
    pallets: Arc<Store<PalletSpec, pallet::Standing>>,
    shipments: Store<ShipmentSpec, shipment::Roster>,
    books: Books,
    watches: Watches,
    references: Arc<References>,
    renders: pallet::RenderBudget,
    /// Held while a pallet leaves a Namespace that others share.
    namespace_turn: Semaphore,
    /// Cancelled once every inventory is in the ledger.
    started: CancellationToken,
    tasks: Tasks,
    /// Notified after each pass.
    worked: Notify,
}

pub struct Controller(Arc<Context>);

impl Controller {
    pub fn new(Config { cluster, registry, limits, provider, scope }: Config) -> Self {
        let pallets = Arc::<Store<_, _>>::default();
        let to_wake = pallets.clone();
        let books = Books::new(move |pallet| to_wake.wake(pallet));
        Self(Arc::new(Context {
            watches: Watches::new(cluster.client.clone(), cluster.discovery.clone(), books.clone()),
            references: References::new(cluster.client.clone()),
            cluster,
            registry,
            limits,
            provider,
            scope,
            pallets,
            shipments: Store::default(),
            books,
            renders: pallet::RenderBudget::default(),
            namespace_turn: Semaphore::new(1),
            started: CancellationToken::new(),
            tasks: Tasks::default(),
            worked: Notify::new(),
        }))
    }

    /// Reconciles until `stop`, and then lets the passes that are under way end.
    pub async fn run(&self, stop: impl Future<Output = ()>) -> Result<(), MissingCrd> {
        let context = &self.0;
        let _stop_tasks = context.tasks.abort_on_drop();
        let ((pallets_listed, mut pallets), (shipments_listed, mut shipments)) =
            (watch::channel(false), watch::channel(false));
        let work = async {
            let start = async {
                if pallets.wait_for(|listed| *listed).await.is_ok()
                    && shipments.wait_for(|listed| *listed).await.is_ok()
                {
                    context.start();
                }
                memory::release_in_lulls(&context.worked).await;
            };
            tokio::select! {
                () = start => {}
                () = stop => {}
            }
            context.tasks.stop(GRACE).await;
        };
        tokio::select! {
            _ = actor::follow::<PalletActor>(context, pallets_listed) => Err(MissingCrd("UnpackedPallet")),
            _ = actor::follow::<ShipmentActor>(context, shipments_listed) => Err(MissingCrd("Shipment")),
            () = work => Ok(()),
        }
    }
}

impl Context {
    /// Seeds the claims from all inventories, so that no pallet takes an object whose owner has yet to make a pass.
    fn start(&self) {
        let (pallets, shipments) = (self.pallets.select(|_| true), self.shipments.select(|_| true));
        for pallet in pallets.iter().filter(|pallet| !pallet::is_finalized(pallet)) {
            self.books.change(|ledger| ledger.record(&pallet.name().into(), pallet.status.objects().map(|(id, _)| id)));
        }
        let pallets_and_shipments =
            pallets.iter().map(|it| holder(&**it)).chain(shipments.iter().map(|it| holder(&**it)));
        let holders: std::collections::HashSet<_> = pallets_and_shipments.collect();
        let cache = self.registry.cache();
        cache.holders().iter().filter(|holder| !holders.contains(*holder)).for_each(|holder| cache.unpin(holder));
        tracing::info!(pallets = pallets.len(), shipments = shipments.len(), "reconciling");
        self.started.cancel();
    }
}

/// The name under which an object pins artifacts in the cache.
fn holder<S: crate::api::Spec>(object: &crate::api::Custom<S>) -> String {
    holder_named::<S>(object.name())
}

fn holder_named<S: crate::api::Spec>(name: &str) -> String {
    format!("{}/{name}", S::PLURAL)
}
