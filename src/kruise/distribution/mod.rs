//! The ResourceDistribution kind.

mod types;

pub use types::ResourceDistribution;

pub async fn run(_: kube::Client) {}
