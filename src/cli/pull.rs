//! `lumper pull`: an artifact's files, in a folder.

use std::{
    fs::{self, File},
    io::{self, Read},
    path::{Path, PathBuf},
    process::ExitCode,
};

use super::{
    Outcome, output,
    source::{Access, place, warn},
};
use crate::{
    manifest::{Place, Problem, to_yaml},
    pallet::{self, DEFINITION_FILE},
    registry::{Reference, Wanted},
};

#[derive(clap::Args)]
pub struct Args {
    /// The artifact, as in registry.example.com/warehouse/checkout:v2
    #[arg(value_name = "REF")]
    reference: String,
    /// A new or empty folder [default: the artifact's name]
    #[arg(long, short, value_name = "DIR")]
    output: Option<PathBuf>,
    #[command(flatten)]
    access: Access,
}

pub async fn run(args: Args) -> Outcome {
    let reference: Reference = args.reference.parse()?;
    let dir = args.output.unwrap_or_else(|| reference.repository.name().into());
    // An empty folder holds no link that could lead a write elsewhere, and no file to lose.
    if fs::read_dir(&dir).is_ok_and(|mut entries| entries.next().is_some()) {
        return Err(Problem::artifact("the folder is not empty").at(place(&dir)).help("give a new one with -o").into());
    }
    let source = args.access.pull(&reference, Wanted::All).await?;
    let definition = source.artifact.definition(&*source.blobs)?;
    let links = pallet::files(&source.artifact, &*source.blobs, &args.access.limits, |layer, path, content| {
        // A folder that was packed with no definition has its files at the top.
        let folder = Some(format!("{layer}/")).filter(|folder| definition.is_some() && !path.starts_with(folder));
        save(&dir, &(folder.unwrap_or_default() + path), content)
    })?;
    if let Some(definition) = &definition {
        save(&dir, DEFINITION_FILE, &mut to_yaml(definition).as_bytes())?;
    }
    warn(&Vec::from_iter(links.into_iter().map(|link| Problem::artifact("a link is left out").at(Place::file(link)))));
    output::note(format_args!("pulled {reference} into {}", dir.display()));
    output::print(source.artifact.digest())?;
    Ok(ExitCode::SUCCESS)
}

fn save(dir: &Path, name: &str, content: &mut dyn Read) -> Result<(), Problem> {
    let path = dir.join(name);
    let mut write = || {
        // A layer's name comes from an annotation, which no archive reader has cleaned.
        if name.split(['/', '\\']).any(|part| part == "..") {
            return Err(io::Error::other("it leads out of the folder"));
        }
        fs::create_dir_all(path.parent().unwrap_or(dir))?;
        io::copy(content, &mut File::create_new(&path)?)
    };
    write().map(drop).map_err(|error| Problem::artifact(format!("cannot be written: {error}")).at(place(&path)))
}
