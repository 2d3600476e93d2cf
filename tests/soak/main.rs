//! The long soak. `LUMPER_SOAK_KILLS`, `LUMPER_SOAK_RESTARTS` and `LUMPER_SOAK_SEED` adjust it.

#[path = "../it/support/mod.rs"]
pub mod support;

use std::str::FromStr;

use support::soak::Soak;

fn setting<T: FromStr>(name: &str, default: T) -> T {
    let given = std::env::var(name).ok();
    given.map_or(default, |text| {
        text.parse().unwrap_or_else(|_| panic!("{name} is {text:?}, and must be a whole number"))
    })
}

#[tokio::main(flavor = "current_thread")]
async fn main() {
    let soak = Soak {
        kills: setting("LUMPER_SOAK_KILLS", 500),
        restarts: setting("LUMPER_SOAK_RESTARTS", 10),
        seed: setting("LUMPER_SOAK_SEED", fastrand::u64(..)),
    };
    soak.run().await;
    println!("nothing was leaked, lost or re-created without cause");
}
