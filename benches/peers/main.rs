//! Lumper beside its peers, on the sandbox. `docs/performance.md` gives the method.
//!
//! A row (`rows`) has each contender install some `work` on a `stage`, reads `usage` from /proc, and prints its lines
//! of the `table`.

mod api;
mod contender;
mod controller;
mod gate;
mod rows;
mod stage;
#[path = "../../tests/it/support/mod.rs"]
pub mod support;
mod table;
mod usage;
mod work;

use std::{path::PathBuf, process::ExitCode, time::Instant};

use clap::Parser;

use crate::{contender::Contender, stage::Stage};

type Result<T = ()> = std::result::Result<T, Box<dyn std::error::Error + Send + Sync>>;

/// Measures Lumper beside its peers, and prints a Markdown table
#[derive(Parser)]
#[command(name = "peers", bin_name = "cargo bench --bench peers --")]
struct Args {
    /// A folder with Flux's source-controller and kustomize-controller, and their CRDs as YAML files
    #[arg(long, value_name = "DIR")]
    flux: Option<PathBuf>,
    /// A folder whose kube-prometheus/ holds that project's manifests
    #[arg(long, value_name = "DIR")]
    corpus: Option<PathBuf>,
    /// The folder of a large kustomization that needs no network
    #[arg(long, value_name = "DIR")]
    overlay: Option<PathBuf>,
    /// Measure only these rows
    #[arg(long, value_name = "ROW", value_delimiter = ',')]
    only: Vec<Row>,
    /// Compare only with these [default: all]
    #[arg(long, value_name = "PEER", value_delimiter = ',')]
    peers: Vec<Contender>,
    /// How many runs each median is taken from
    #[arg(long, value_name = "N", default_value_t = 5, value_parser = clap::value_parser!(u16).range(1..))]
    runs: u16,
    /// Shrink every size and the idle interval to this percentage, to try the benchmark itself
    #[arg(long, value_name = "PERCENT", default_value_t = 100, value_parser = clap::value_parser!(u8).range(1..=100))]
    scale: u8,
    /// The binary to measure
    #[arg(long, value_name = "PATH", default_value = env!("CARGO_BIN_EXE_lumper"), hide_default_value = true)]
    lumper: PathBuf,
    /// `cargo bench` passes it, and `cargo test --all-targets` does not.
    #[arg(long, hide = true)]
    bench: bool,
}

#[derive(Clone, Copy, PartialEq, Eq, clap::ValueEnum)]
enum Row {
    Render,
    Overlay,
    Isolation,
    InstallOne,
    Change,
    Repair,
    InstallMany,
    Memory,
    Idle,
    Wire,
    Fleet,
    Large,
    Peak,
    Chain,
}

impl Args {
    fn wants(&self, row: Row) -> bool {
        self.only.is_empty() || self.only.contains(&row)
    }

    /// Those of the contenders that take part.
    fn among(&self, contenders: &[Contender]) -> Vec<Contender> {
        let chosen = |it: &Contender| *it == Contender::Lumper || self.peers.is_empty() || self.peers.contains(it);
        contenders.iter().copied().filter(|it| chosen(it) && (self.flux.is_some() || !it.is_flux())).collect()
    }

    /// Every item once a run, each run starting one further on, so that none always meets the larger server.
    fn interleaved<T: Copy>(&self, items: &[T]) -> Vec<T> {
        let run = |run| items.iter().copied().cycle().skip(run).take(items.len());
        (0..self.runs.into()).flat_map(run).collect()
    }

    fn scaled(&self, size: usize) -> usize {
        (size * usize::from(self.scale) / 100).max(2)
    }

    fn kube_prometheus(&self) -> Option<PathBuf> {
        Some(self.corpus.as_ref()?.join("kube-prometheus"))
    }

    /// A wrong path should not show only after minutes of work.
    fn check_paths(&mut self) -> Result {
        for path in self.flux.iter_mut().chain(&mut self.corpus).chain(&mut self.overlay).chain([&mut self.lumper]) {
            *path = std::path::absolute(&path)?;
        }
        let flux = self.flux.iter().flat_map(|folder| controller::FLUX_PROGRAMS.map(|name| folder.join(name)));
        let others = [self.kube_prometheus(), self.overlay.clone(), Some(self.lumper.clone())];
        let missing = flux.chain(others.into_iter().flatten()).find(|path| !path.exists());
        missing.map_or(Ok(()), |path| Err(format!("{} does not exist\n  help: see --help", path.display()).into()))
    }
}

/// Lets the other rows go on when one fails.
struct Progress {
    began: Instant,
    failed: bool,
}

impl Progress {
    async fn step<T>(&mut self, name: &str, wanted: bool, work: impl Future<Output = Result<T>>) -> Option<T> {
        wanted.then_some(())?;
        let outcome = Box::pin(work).await;
        if let Err(error) = &outcome {
            eprintln!("{name} failed: {error}");
            table::failure(name);
            self.failed = true;
        }
        outcome.ok()
    }
}

#[tokio::main]
async fn main() -> ExitCode {
    let args = Args::parse();
    if !args.bench {
        eprintln!("nothing is measured without --bench, which `cargo bench --bench peers` passes");
        return ExitCode::SUCCESS;
    }
    measure(args).await.unwrap_or_else(|error| {
        eprintln!("error: {error}");
        ExitCode::FAILURE
    })
}

async fn measure(mut args: Args) -> Result<ExitCode> {
    args.check_paths()?;
    let (args, mut progress) = (&args, Progress { began: Instant::now(), failed: false });
    let wants = |rows: &[Row]| rows.iter().any(|row| args.wants(*row));
    let corpus = args.corpus.is_some();
    let stage = &Stage::start(args).await?;
    stage.define_flux().await?;
    table::heading(args)?;

    progress.step("render", corpus && args.wants(Row::Render), rows::prometheus::render(stage)).await;
    if let Some(folder) = &args.overlay {
        progress.step("overlay", args.wants(Row::Overlay), rows::overlay::render(stage, folder)).await;
    }
    progress.step("isolation", args.wants(Row::Isolation), rows::repair::isolation(stage)).await;
    let one = wants(&[Row::InstallOne, Row::Change, Row::Repair]);
    progress.step("install-one, change and repair", one, rows::install::one(stage)).await;
    let many = wants(&[Row::InstallMany, Row::Memory]);
    progress.step("install-many and memory", many, rows::install::many(stage)).await;

    let chains = progress.step("chain", args.wants(Row::Chain), rows::chain::in_turn(stage)).await;
    // The chains of Flux with its defaults, which no target depends on, run during the rows in which no peer is timed.
    let waiting = match &chains {
        Some(chains) => {
            progress.step("chain", !args.among(&[Contender::Flux]).is_empty(), chains.start_flux(stage)).await
        }
        None => None,
    };
    progress.step("idle", args.wants(Row::Idle), rows::idle::measure(stage)).await;
    progress.step("wire", args.wants(Row::Wire), rows::wire::measure(stage)).await;
    progress.step("fleet", args.wants(Row::Fleet), rows::fleet::measure(stage)).await;
    progress.step("large", args.wants(Row::Large), rows::install::large(args)).await;
    progress.step("peak", corpus && args.wants(Row::Peak), rows::prometheus::peak(args)).await;
    if let Some(mut chains) = chains {
        if let Some(waiting) = waiting {
            progress.step("chain", true, chains.await_flux(stage, waiting)).await;
        }
        chains.print();
    }

    println!("\nThe run took {} s.", progress.began.elapsed().as_secs());
    Ok(if progress.failed { ExitCode::FAILURE } else { ExitCode::SUCCESS })
}
