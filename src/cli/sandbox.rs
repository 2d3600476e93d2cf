//! `lumper sandbox`: a throwaway local cluster and registry.

use std::{
    io::{self, IsTerminal},
    path::Path,
    process::ExitCode,
    time::{Duration, Instant},
};

use indicatif::ProgressBar;
use tokio::signal::unix::{SignalKind, signal};

use super::{Outcome, output};
use crate::sandbox::{Error, Options, Sandbox, tools};

#[derive(clap::Args)]
pub struct Args {
    /// How many simulated nodes to register
    #[arg(long, env = "LUMPER_NODES", default_value_t = 1, value_parser = clap::value_parser!(u16).range(0..=100))]
    nodes: u16,
}

pub async fn run(args: Args) -> Outcome {
    let stop = stop_signal()?;
    let steps = Steps::new();
    let outcome = tokio::select! {
        outcome = serve(args, &steps) => outcome,
        () = stop => Ok(ExitCode::SUCCESS),
    };
    steps.finish();
    outcome
}

/// Returns only on failure. Dropping it stops the sandbox.
async fn serve(args: Args, steps: &Steps) -> Outcome {
    let started = Instant::now();
    let options = Options { nodes: args.nodes, ..Options::default() };
    let progress = steps.clone();
    let sandbox = tokio::task::spawn_blocking(move || Sandbox::start(options, &|step| progress.begin(step))).await??;
    steps.finish();

    output::note(format_args!("The sandbox is ready after {:.1} s.", started.elapsed().as_secs_f32()));
    describe(&sandbox)?;
    output::note("Press Ctrl-C to stop it and delete all that it holds.");
    Err(failure(&sandbox).await.into())
}

fn describe(sandbox: &Sandbox) -> Outcome {
    output::print(format_args!(
        "\nThe control plane and the registry are real. The node is simulated: pods are marked as running, \
         and no container runs.\n\n  export KUBECONFIG={}\n  {} get pods --all-namespaces\n\n\
         Registry: {} (plain HTTP)\nLogs:     {}\n",
        shell_word(sandbox.kubeconfig()),
        shell_word(&tools::find("kubectl")?),
        sandbox.registry(),
        sandbox.folder().display(),
    ))?;
    Ok(ExitCode::SUCCESS)
}

async fn failure(sandbox: &Sandbox) -> Error {
    loop {
        tokio::time::sleep(Duration::from_secs(1)).await;
        if let Err(error) = sandbox.check() {
            return error;
        }
    }
}

/// Listens from the call on, not from the first poll.
fn stop_signal() -> io::Result<impl Future<Output = ()>> {
    let mut interrupt = signal(SignalKind::interrupt())?;
    let mut terminate = signal(SignalKind::terminate())?;
    let mut hangup = signal(SignalKind::hangup())?;
    Ok(async move {
        tokio::select! {
            _ = interrupt.recv() => {}
            _ = terminate.recv() => {}
            _ = hangup.recv() => {}
        }
    })
}

/// The path as it can be pasted into a shell.
fn shell_word(path: &Path) -> String {
    let path = path.to_string_lossy();
    if path.chars().all(|letter| letter.is_alphanumeric() || "/._-".contains(letter)) {
        path.into_owned()
    } else {
        format!("'{}'", path.replace('\'', r"'\''"))
    }
}

/// The step in progress: a spinner on a terminal, and a line per step elsewhere.
#[derive(Clone)]
struct Steps(Option<ProgressBar>);

impl Steps {
    fn new() -> Self {
        let animated = io::stderr().is_terminal().then(ProgressBar::new_spinner);
        // indicatif draws nothing on a terminal that cannot move its cursor.
        Self(animated.filter(|spinner| !spinner.is_hidden()).map(|spinner| {
            let style = indicatif::ProgressStyle::with_template("{spinner} {msg} ({elapsed})");
            spinner.with_style(style.unwrap_or_else(|_| indicatif::ProgressStyle::default_spinner()))
        }))
    }

    fn begin(&self, step: &str) {
        let Some(spinner) = &self.0 else { return output::note(step) };
        spinner.reset();
        spinner.set_message(step.to_owned());
        spinner.enable_steady_tick(Duration::from_millis(120));
    }

    fn finish(&self) {
        if let Some(spinner) = &self.0 {
            spinner.finish_and_clear();
        }
    }
}
