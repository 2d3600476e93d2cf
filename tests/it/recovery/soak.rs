//! The short form of the soak. `cargo test --test soak` is the long one.

use crate::support::soak::Soak;

#[tokio::test]
async fn kills_failed_requests_and_a_restart_of_the_api_server_leak_and_lose_nothing() {
    Soak { kills: 8, restarts: 1, seed: 1 }.run().await;
}
