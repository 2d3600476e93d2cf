//! `lumper controller`: reconcile UnpackedPallets and Shipments until told to stop.

use std::{io::IsTerminal, path::PathBuf, process::ExitCode};

use tracing_subscriber::{filter::Targets, prelude::*};

use super::{Outcome, connect::Connection, signals::stop_signal};
use crate::{
    api::names,
    cluster::{Cluster, Task},
    controller::{Config, Controller},
    kruise::{self, Served},
    pallet::{Limits, Size},
    registry::{self, Cache, Registry},
};

#[derive(clap::Args)]
pub struct Args {
    /// The provider whose layers this cluster runs
    #[arg(long, env = "LUMPER_PROVIDER", default_value = "generic")]
    provider: String,
    /// Where pulled artifacts are kept [default: lumper/artifacts in the user's cache]
    #[arg(long, env = "LUMPER_CACHE_DIR", value_name = "DIR")]
    cache_dir: Option<PathBuf>,
    /// The most that the cache may hold
    #[arg(long, env = "LUMPER_CACHE_SIZE", value_name = "SIZE", default_value = "1GiB")]
    cache_size: Size,
    /// The controller's own namespace, where references that name none are looked up
    #[arg(long, env = "LUMPER_NAMESPACE", default_value = names::SYSTEM_NAMESPACE)]
    namespace: String,
    /// Serve only the UnpackedPallets and Shipments that have this label
    #[arg(long, env = "LUMPER_SELECTOR", value_name = "KEY=VALUE", value_parser = label)]
    selector: Option<(String, String)>,
    /// Also be the controller of these OpenKruise kinds, in a cluster that has no OpenKruise
    #[arg(long, env = "LUMPER_SERVE", value_name = "KIND", value_delimiter = ',')]
    serve: Vec<Served>,
    /// The least severe level to log
    #[arg(long, env = "LUMPER_LOG_LEVEL", value_name = "LEVEL", default_value = "info")]
    log_level: tracing::Level,
    #[command(flatten)]
    connection: Connection,
    #[command(flatten)]
    registry: registry::Options,
    #[command(flatten)]
    limits: Limits,
}

fn label(text: &str) -> Result<(String, String), &'static str> {
    let sound = |part: &str| !part.is_empty() && part.chars().all(|c| c.is_ascii_alphanumeric() || "-_./".contains(c));
    let (key, value) = text
        .split_once('=')
        .filter(|(key, value)| sound(key) && sound(value))
        .ok_or("write one label, as in shard=a")?;
    Ok((key.into(), value.into()))
}

pub async fn run(args: Args) -> Outcome {
    let stop = stop_signal()?;
    // Only our own lines: kube logs whole bodies when it cannot decode one, Secrets included.
    let lines = tracing_subscriber::fmt::layer().with_writer(std::io::stderr).with_target(false);
    let colour = std::io::stderr().is_terminal() && std::env::var_os("NO_COLOR").is_none();
    tracing_subscriber::registry()
        .with(lines.with_ansi(colour))
        .with(Targets::new().with_target("lumper", args.log_level))
        .init();

    let cache_dir =
        args.cache_dir.or_else(default_cache_dir).ok_or("there is no home folder for the cache: give --cache-dir")?;
    let registry = Registry::new(&args.registry, Cache::open(cache_dir, args.cache_size.0)?, args.limits.clone())?;
    let cluster = Cluster::new(args.connection.client().await?, &args.namespace);
    let client = cluster.client.kube().clone();
    if !args.serve.is_empty() {
        kruise::check(&client, &args.serve).await?;
    }
    let _served = Task::spawn(kruise::serve(client, args.serve));
    let config = Config { cluster, registry, limits: args.limits, provider: args.provider, scope: args.selector };
    Controller::new(config).run(stop).await?;
    Ok(ExitCode::SUCCESS)
}

fn default_cache_dir() -> Option<PathBuf> {
    let cache = std::env::var_os("XDG_CACHE_HOME").filter(|dir| !dir.is_empty()).map(PathBuf::from);
    Some(cache.or_else(|| Some(std::env::home_dir()?.join(".cache")))?.join("lumper/artifacts"))
}
