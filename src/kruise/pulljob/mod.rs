//! The ImageListPullJob kind.

mod types;

pub use types::ImageListPullJob;

pub async fn run(_: kube::Client) {}
