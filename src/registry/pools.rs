//! The open connections.
//!
//! Polls come again each `interval`, and a TLS handshake costs as much as a dozen of them. So their connections are
//! kept, and use HTTP/2 where there is any, which compresses headers. Transfers have connections of their own, over
//! HTTP/1.1: on a thin link, a poll must not wait behind a blob.

use std::{
    collections::HashMap,
    time::{Duration, Instant},
};

use parking_lot::Mutex;
use reqwest::{Client, Proxy, Url, redirect};
use tower::util::MapResponseLayer;

use super::{Certificates, traffic::TRAFFIC, trust::Trust};
use crate::api::Digest;

const USER_AGENT: &str = concat!("lumper/", env!("CARGO_PKG_VERSION"));
/// Longer than a daily interval.
const KEPT_FOR: Duration = Duration::from_secs(25 * 3600);
/// Keeps a NAT's entry alive between distant polls, and sends nothing between those that are a minute apart.
const PROBE_AFTER: Duration = Duration::from_secs(100);
/// Twice the most concurrent requests, since one may be sent just before the last one's connection is free.
const KEPT_CONNECTIONS: usize = 64;

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Purpose {
    Poll,
    Transfer,
}

/// Which connections a request may use.
#[derive(Clone, PartialEq, Eq, Hash)]
pub(super) struct Key {
    /// The Secret whose certificates they were opened with, and whether they show its client certificate.
    secret: Option<(String, bool)>,
    /// The server, for polls.
    polled: Option<String>,
}

#[derive(Clone)]
pub(super) struct Pool {
    pub client: Client,
    /// Whether it may hold a connection from an earlier round, which a router may have forgotten since.
    pub is_kept: bool,
    certificates: Option<Digest>,
    made: Instant,
    used: Instant,
}

pub(super) struct Pools {
    trust: Trust,
    proxies: Vec<Proxy>,
    timeout: Duration,
    open: Mutex<HashMap<Key, Pool>>,
}

impl Key {
    pub fn new(url: &Url, purpose: Purpose, certificates: Option<&Certificates>) -> Self {
        let polled = (purpose == Purpose::Poll).then(|| url.origin().ascii_serialization());
        Self { secret: certificates.map(|it| (it.secret().to_owned(), it.client().is_some())), polled }
    }
}

impl Pools {
    pub fn new(trust: Trust, proxies: Vec<Proxy>, timeout: Duration) -> Self {
        Self { trust, proxies, timeout, open: Mutex::default() }
    }

    /// A Secret that has changed ends the connections that were opened with it.
    pub fn get(&self, key: &Key, certificates: Option<&Certificates>) -> Result<Pool, String> {
        let (mut open, now, identity) = (self.open.lock(), Instant::now(), certificates.map(Certificates::identity));
        if let Some(pool) = open.get_mut(key).filter(|pool| pool.certificates == identity) {
            pool.used = now;
            return Ok(pool.clone());
        }
        open.retain(|_, pool| pool.used + KEPT_FOR > now);
        let client = self.client(key.polled.is_some(), certificates)?;
        let pool = Pool { client, is_kept: false, certificates: identity, made: now, used: now };
        open.insert(key.clone(), pool.clone());
        Ok(pool)
    }

    /// After a failed poll, the server's other connections are no better.
    pub fn note(&self, key: &Key, used: &Pool, has_answered: bool) {
        let mut open = self.open.lock();
        match open.get_mut(key).filter(|pool| key.polled.is_some() && pool.made == used.made) {
            Some(pool) if has_answered => pool.is_kept = true,
            Some(_) => drop(open.remove(key)),
            None => {}
        }
    }

    pub fn client(&self, is_for_polls: bool, certificates: Option<&Certificates>) -> Result<Client, String> {
        let mut tls = self.trust.client_config(certificates).map_err(|error| error.to_string())?;
        let builder = Client::builder().user_agent(USER_AGENT).redirect(redirect::Policy::none()).no_proxy();
        let builder = self.proxies.iter().cloned().fold(builder, |builder, proxy| builder.proxy(proxy));
        let builder = if is_for_polls {
            tls.alpn_protocols = vec![b"h2".into(), b"http/1.1".into()];
            builder.pool_idle_timeout(KEPT_FOR).pool_max_idle_per_host(KEPT_CONNECTIONS).tcp_keepalive(PROBE_AFTER)
        } else {
            builder.pool_max_idle_per_host(4)
        };
        let count = MapResponseLayer::new(|connection| {
            TRAFFIC.note_connection();
            connection
        });
        let builder = builder.tls_backend_preconfigured(tls).connect_timeout(self.timeout).connector_layer(count);
        builder.build().map_err(|error| error.to_string())
    }
}
