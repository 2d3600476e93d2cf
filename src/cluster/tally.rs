//! How many requests this process has made of the API server.

use std::collections::BTreeMap;

use http::{Method, StatusCode};
use parking_lot::Mutex;

/// A method, and a status code or `none`.
pub type Exchange = (&'static str, &'static str);

static COUNTS: Mutex<BTreeMap<Exchange, u64>> = Mutex::new(BTreeMap::new());

pub(super) fn note(method: &Method, status: Option<StatusCode>) {
    let method = ["GET", "PATCH", "POST", "PUT", "DELETE"].into_iter().find(|known| *known == method.as_str());
    let code = match status.map(|status| status.as_u16()) {
        None => "none",
        Some(..400) => "2xx",
        Some(429) => "429",
        Some(400..500) => "4xx",
        Some(500..) => "5xx",
    };
    *COUNTS.lock().entry((method.unwrap_or("other"), code)).or_default() += 1;
}

pub fn counts() -> BTreeMap<Exchange, u64> {
    COUNTS.lock().clone()
}
