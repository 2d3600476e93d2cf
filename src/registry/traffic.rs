//! What this process has exchanged with registries and their token servers.
//!
//! The HTTP library does not give up its sockets, so messages are counted as HTTP/1.1 spells them. That leaves out
//! TLS, whose cost goes by the connections, and what HTTP/2 saves on headers.

use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use reqwest::{Request, Response, header::HeaderMap};

/// The request line's fixed part, and the headers that the library adds, but for the host's name.
const REQUEST_FRAME: usize = "  HTTP/1.1\r\nhost: \r\nuser-agent: lumper/0.0.0\r\n\r\n".len();
const RESPONSE_FRAME: usize = "HTTP/1.1 200 \r\n\r\n".len();

pub static TRAFFIC: Traffic =
    Traffic { sent: AtomicU64::new(0), received: AtomicU64::new(0), connections: AtomicU64::new(0) };

pub struct Traffic {
    sent: AtomicU64,
    received: AtomicU64,
    connections: AtomicU64,
}

impl Traffic {
    pub fn sent(&self) -> u64 {
        self.sent.load(Relaxed)
    }

    pub fn received(&self) -> u64 {
        self.received.load(Relaxed)
    }

    pub fn connections(&self) -> u64 {
        self.connections.load(Relaxed)
    }

    pub(super) fn note_connection(&self) {
        self.connections.fetch_add(1, Relaxed);
    }

    /// `asked` is the size of its request. One that was never answered may never have left.
    pub(super) fn note_answer(&self, asked: usize, response: &Response) {
        self.sent.fetch_add(asked as u64, Relaxed);
        let reason = response.status().canonical_reason().unwrap_or_default();
        self.note_received(RESPONSE_FRAME + reason.len() + size_of_headers(response.headers()));
    }

    pub(super) fn note_received(&self, bytes: usize) {
        self.received.fetch_add(bytes as u64, Relaxed);
    }
}

pub(super) fn size_of(request: &Request) -> usize {
    let (url, body) = (request.url(), request.body().and_then(|body| body.as_bytes()).unwrap_or_default());
    let address = url.as_str().len() - url.scheme().len() - "://".len();
    REQUEST_FRAME + request.method().as_str().len() + address + size_of_headers(request.headers()) + body.len()
}

fn size_of_headers(headers: &HeaderMap) -> usize {
    headers.iter().map(|(name, value)| name.as_str().len() + ": \r\n".len() + value.len()).sum()
}
