//! Which ring a site is in.

use std::collections::BTreeMap;

use super::RingDefinition;
use crate::api::Digest;

/// The first ring that takes the site. It depends on no other site, so adding one moves none.
pub fn ring_of<'a>(
    rings: &'a [RingDefinition],
    site: &str,
    labels: &BTreeMap<String, String>,
) -> Option<&'a RingDefinition> {
    let place = Digest::of(site.as_bytes()).fingerprint() % 10_000;
    rings.iter().find(|ring| {
        let label = |key: &str| labels.get(key).map(String::as_str);
        ring.selector.as_ref().is_none_or(|selector| selector.holds_for(label))
            && ring.percent.is_none_or(|percent| place < percent.into())
    })
}
