//! The sandbox for a fleet: a cluster for each site, and one registry.

use std::{path::Path, process::ExitCode, time::Instant};

use futures::future::select_all;
use serde_json::Value;

use super::{Args, Node, failure, install, shell_word};
use crate::{
    api::{SiteSpec, collection},
    cli::{Failure, Outcome, fleet::sandbox::Template, output, steps::Steps},
    cluster::{Client, Request, escape},
    plan::count,
    sandbox::{Nodes, Options, Sandbox, tools},
};

const SITES: u8 = 3;

pub async fn serve(dir: &Path, args: &Args, steps: &Steps) -> Outcome {
    if args.node == Node::Real || !args.set.is_empty() {
        let help = "leave out --node and --set; parameters go in fleet.yaml or in a site's file";
        return Err(format!("a fleet's sandbox has simulated nodes, and takes no parameters\n  help: {help}").into());
    }
    let (template, started) = (Template::read(dir, args.sites.unwrap_or(SITES).into())?, Instant::now());
    let (options, sites) =
        (Options { nodes: Nodes::Simulated(args.nodes), ..Options::default() }, template.sites.len());
    let progress = steps.clone();
    let sandboxes = tokio::task::spawn_blocking(move || start(options, sites, &progress)).await??;

    steps.begin("Starting the controllers");
    let trial = template.publish(sandboxes[0].folder(), &sandboxes[0].registry()).await?;
    let mut controllers = Vec::new();
    for (sandbox, manifests) in sandboxes.iter().zip(trial.sites.values()) {
        let (cluster, controller) = install(args, sandbox).await?;
        join(&cluster.client, manifests).await?;
        controllers.push(controller);
    }
    steps.finish();
    output::note(format_args!("{} up after {:.1} s.", count(sites, "site"), started.elapsed().as_secs_f32()));

    let watches = sandboxes.iter().zip(&mut controllers).map(|(sandbox, it)| Box::pin(failure(sandbox, it)));
    let mut failures = select_all(watches);
    let outcome = tokio::select! {
        outcome = trial.outcome() => outcome?,
        (error, ..) = &mut failures => return Err(error.into()),
    };
    let code = if outcome.is_ok() { ExitCode::SUCCESS } else { ExitCode::FAILURE };
    let code = output::conclude(outcome.unwrap_or_else(|failures| failures), code)?;
    if args.once {
        output::note("The nodes were simulated: pods were marked as running, and no container ran.");
        return Ok(code);
    }
    let kubectl = shell_word(&tools::find("kubectl")?);
    let line = |(name, sandbox): (&String, &Sandbox)| {
        format!("  {kubectl} --kubeconfig {} get site {name}\n", shell_word(sandbox.kubeconfig()))
    };
    output::print(format_args!(
        "\nThe control planes and the registry are real. The nodes are simulated, so no container runs.\n\n  \
         export LUMPER_FLEET_DIR={} LUMPER_FLEET_KEY={} REPO={}\n  lumper fleet status\n\n{}\nRegistry: {} (plain HTTP)\n",
        shell_word(&trial.dir),
        shell_word(&trial.key),
        trial.repo,
        trial.sites.keys().zip(&sandboxes).map(line).collect::<String>(),
        sandboxes[0].registry(),
    ))?;
    output::note("Press Ctrl-C to stop it and delete all that it holds.");
    Err(failures.await.0.into())
}

/// The first has the registry.
fn start(options: Options, sites: usize, steps: &Steps) -> Result<Vec<Sandbox>, Failure> {
    let first = Sandbox::start(options, &|step| steps.begin(step))?;
    if sites > 1 {
        steps.begin("Starting the other sites");
    }
    let others = std::thread::scope(|scope| {
        let threads = Vec::from_iter((1..sites).map(|_| scope.spawn(|| first.start_beside(options, &|_| {}))));
        threads
            .into_iter()
            .map(|thread| Ok(thread.join().or(Err("a site did not start"))??))
            .collect::<Result<Vec<_>, Failure>>()
    })?;
    Ok([first].into_iter().chain(others).collect())
}

async fn join(client: &Client, manifests: &[Value]) -> Result<(), Failure> {
    for manifest in manifests {
        let path = match manifest["metadata"]["namespace"].as_str() {
            Some(namespace) => format!("/api/v1/namespaces/{}/secrets", escape(namespace)),
            None => collection::<SiteSpec>(),
        };
        client.call(Request::create(path, manifest).with("fieldValidation", "Strict")).await?;
    }
    Ok(())
}
