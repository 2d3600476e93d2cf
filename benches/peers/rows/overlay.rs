//! A large kustomization, built by each program from the same folder.

use std::path::Path;

use lumper::manifest::read_values;
use tokio::process::Command;

use crate::{
    Result,
    contender::{
        Contender::{Kustomize, Lumper},
        run, tool,
    },
    stage::Stage,
    table::{Samples, Target, Unit},
    usage,
};

/// What was printed, by kind and name. Lumper also adds its labels and fills in namespaces.
fn names(yaml: &[u8]) -> Result<Vec<String>> {
    let objects = read_values("the output", yaml)?;
    let mut names = Vec::from_iter(objects.iter().map(|it| format!("{} {}", it["kind"], it["metadata"]["name"])));
    names.sort();
    Ok(names)
}

pub async fn render(stage: &Stage<'_>, folder: &Path) -> Result {
    let (args, home) = (stage.args, stage.folder()?);
    let (mut times, mut first) = (Samples::of(Unit::Seconds), None);
    for contender in args.interleaved(&args.among(&[Kustomize, Lumper])) {
        usage::calm().await?;
        let (time, output) = match contender {
            Kustomize => {
                run(tool("kustomize", &home)?.args(["build", "--load-restrictor=LoadRestrictionsNone"]).arg(folder))
                    .await?
            }
            _ => run(Command::new(&args.lumper).arg("render").arg(folder)).await?,
        };
        let printed = names(&output)?;
        if *first.get_or_insert_with(|| printed.clone()) != printed {
            return Err(format!("{} printed other objects than the first run", contender.title()).into());
        }
        times.add_time(contender, time);
    }
    let objects = first.unwrap_or_default().len();
    times.print(&format!("Render an overlay, {objects} objects"), &[Target::Faster(10.0, Kustomize)]);
    Ok(())
}
