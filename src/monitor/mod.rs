//! What a controller tells of itself: events, and the HTTP endpoints `/healthz`, `/readyz` and `/metrics`.

pub mod events;
pub mod metrics;

use std::{
    io,
    net::SocketAddr,
    sync::{
        Arc, OnceLock,
        atomic::{AtomicBool, Ordering},
    },
};

use axum::{Router, extract::State, response::IntoResponse, routing::get};
use http::{StatusCode, header::CONTENT_TYPE};
use tokio::net::TcpListener;
use tokio_util::sync::CancellationToken;

use crate::cluster::{Client, SharedFacts, Task, Watches};

const OPEN_METRICS: &str = "application/openmetrics-text; version=1.0.0; charset=utf-8";

/// What there is to see of a controller that leads.
pub struct Leader {
    pub client: Client,
    pub facts: SharedFacts,
    pub watches: Arc<Watches>,
    /// Cancelled once every inventory is in the ledger.
    pub started: CancellationToken,
}

#[derive(Clone, Default)]
pub struct Monitor {
    fit_to_lead: Arc<AtomicBool>,
    leader: Arc<OnceLock<Leader>>,
}

impl Monitor {
    /// Serves until the task is dropped. It shares the controller's one thread, so an answer shows that thread alive.
    pub async fn listen(&self, address: SocketAddr) -> io::Result<Task> {
        let listener = TcpListener::bind(address).await?;
        tracing::info!(address = %listener.local_addr()?, "listening");
        let routes = Router::new()
            .route("/healthz", get(async || "ok\n"))
            .route("/readyz", get(readiness))
            .route("/metrics", get(scrape))
            .with_state(self.clone());
        Ok(Task::spawn(async move {
            if let Err(error) = axum::serve(listener, routes).await {
                tracing::error!(%error, "no longer listening");
            }
        }))
    }

    /// A standby counts as ready: a rolling update would otherwise never stop the leader that it waits for.
    pub fn stand_by(&self) {
        self.fit_to_lead.store(true, Ordering::Relaxed);
    }

    pub fn attach(&self, leader: Leader) {
        self.leader.get_or_init(|| leader);
    }
}

async fn readiness(State(monitor): State<Monitor>) -> (StatusCode, &'static str) {
    if monitor.leader.get().is_some_and(|leader| leader.started.is_cancelled()) {
        (StatusCode::OK, "leading\n")
    } else if monitor.fit_to_lead.load(Ordering::Relaxed) {
        (StatusCode::OK, "standing by\n")
    } else {
        (StatusCode::SERVICE_UNAVAILABLE, "starting\n")
    }
}

async fn scrape(State(monitor): State<Monitor>) -> Result<impl IntoResponse, StatusCode> {
    let text = metrics::scrape(monitor.leader.get());
    Ok(([(CONTENT_TYPE, OPEN_METRICS)], text.map_err(|_| StatusCode::INTERNAL_SERVER_ERROR)?))
}
