//! kube-prometheus: few objects, some of them very large.

use std::{
    fs,
    path::{Path, PathBuf},
    time::Duration,
};

use lumper::{manifest::read_values, sandbox::Options};
use serde_json::json;
use tokio::process::Command;

use crate::{
    Args, Result,
    contender::{
        Contender::{Kustomize, Lumper},
        run, tool,
    },
    controller::{Controller, Settings},
    stage::{Stage, retry, yaml_files},
    table::{Samples, Target, Unit},
    usage,
    work::{Pallet, Work},
};

fn source(args: &Args) -> Result<PathBuf> {
    Ok(args.kube_prometheus().ok_or("--corpus is not given")?)
}

fn lumper_render(args: &Args, source: &Path) -> Command {
    let mut command = Command::new(&args.lumper);
    command.arg("render").arg(source);
    command
}

/// The objects in some YAML, where a list counts as its items.
fn count(name: &str, yaml: &[u8]) -> Result<usize> {
    Ok(read_values(name, yaml)?.iter().map(|document| document["items"].as_array().map_or(1, Vec::len)).sum())
}

pub async fn render(stage: &Stage<'_>) -> Result {
    let (args, source, copy) = (stage.args, source(stage.args)?, stage.folder()?);
    let (mut resources, mut objects) = (Vec::new(), 0);
    for (index, file) in yaml_files(&source)?.iter().enumerate() {
        let (name, bytes) = (format!("{index}.yaml"), fs::read(file)?);
        objects += count(&file.to_string_lossy(), &bytes)?;
        fs::write(copy.join(&name), bytes)?;
        resources.push(name);
    }
    fs::write(copy.join("kustomization.yaml"), json!({"resources": resources}).to_string())?;

    let mut times = Samples::of(Unit::Seconds);
    for contender in args.interleaved(&args.among(&[Kustomize, Lumper])) {
        usage::calm().await?;
        let (time, output) = match contender {
            Kustomize => run(tool("kustomize", &copy)?.arg("build").arg(&copy)).await?,
            _ => run(&mut lumper_render(args, &source)).await?,
        };
        let printed = count("the output", &output)?;
        if printed != objects {
            return Err(format!("{} printed {printed} of {objects} objects", contender.title()).into());
        }
        times.add_time(contender, time);
    }
    times.print(&format!("Render kube-prometheus, {objects} objects"), &[Target::Faster(10.0, Kustomize)]);
    Ok(())
}

/// Its cluster-scoped names cannot be made fresh, so each run has a cluster of its own, in which its pods run.
pub async fn peak(args: &Args) -> Result {
    let (source, mut peaks) = (source(args)?, Samples::of(Unit::Mebibytes));
    let rendered = run(&mut lumper_render(args, &source)).await?.1;
    for _ in 0..args.runs {
        let stage = &Stage::with(args, Options::default()).await?;
        let (name, tag, home) = (stage.name(), "v1", stage.folder()?);
        let digest = stage.push(&source, &name, tag).await?;
        let pallet = Pallet { name: name.clone(), objects: Vec::new(), depends_on: None, tag, digest };
        let (controller, work) = (Controller::start(stage, Lumper).await?, Work { id: name, pallets: vec![pallet] });
        stage.api.send_all(controller.creations(&work, &Settings::new(stage))).await?;

        // It never becomes Ready, since its APIService has no real pod to answer it.
        let objects = home.join("objects.yaml");
        fs::write(&objects, &rendered)?;
        let all_exist = async || {
            controller.settle().await?;
            let mut kubectl = tool("kubectl", &home)?;
            kubectl.env("KUBECONFIG", stage.sandbox.kubeconfig()).args(["get", "--output=name", "--filename"]);
            run(kubectl.arg(&objects)).await
        };
        retry(Duration::from_secs(120), all_exist).await.map_err(|error| controller.blame(error))?;
        peaks.add_memory(Lumper, controller.settle().await?.peak);
    }
    peaks.print("Peak memory, installing kube-prometheus", &[Target::AtMost(80.0)]);
    Ok(())
}
