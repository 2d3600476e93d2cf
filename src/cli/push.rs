//! `lumper push`: publishes a folder as a pallet.

use std::{collections::BTreeMap, error::Error, path::PathBuf, process::ExitCode};

use super::{Outcome, git, lint::pack_checked, output, source::Access};
use crate::{
    api::Digest,
    manifest::{Place, Problem},
    pallet::{self, DEFINITION_FILE, Packed},
    registry::{ErrorKind, Login, Reference, Registry, Repository, Version},
};

#[derive(clap::Args)]
pub struct Args {
    /// The pallet's folder, or an OCI layout that `lumper pack` wrote
    dir: PathBuf,
    /// Where to publish it, as in registry.example.com/warehouse/checkout:v2
    #[arg(value_name = "REF")]
    reference: String,
    /// Leave `dependsOn` following its tags, instead of pinning each to its digest
    #[arg(long)]
    no_pin: bool,
    /// Record the folder's Git remote and commit, which gives each commit a digest of its own
    #[arg(long)]
    git: bool,
    #[command(flatten)]
    access: Access,
}

pub async fn run(args: Args) -> Outcome {
    let (reference, limits): (Reference, _) = (args.reference.parse()?, &args.access.limits);
    let mut packed = if pallet::is_layout(&args.dir) {
        Packed::read_layout(&args.dir, limits)?
    } else {
        pack_checked(&args.dir, limits)?
    };
    let provenance = args.git.then(|| git::provenance(&args.dir)).transpose()?;
    let (registry, login) = (args.access.connect()?, Login::from_user());
    if !args.no_pin {
        for (dependency, digest) in pin(&mut packed, &registry, &reference.repository, &login).await? {
            output::note(format_args!("pinned {dependency} to {digest}"));
        }
    }
    provenance.iter().try_for_each(|provenance| packed.record(provenance))?;
    let digest = registry.push(&reference, &packed, &login).await?;
    output::note(format_args!("pushed {reference}"));
    output::print(digest)?;
    Ok(ExitCode::SUCCESS)
}

/// Pins each dependency that has no digest to the one that its tag has now, beside `repository`.
pub async fn pin(
    packed: &mut Packed,
    registry: &Registry,
    repository: &Repository,
    login: &Login,
) -> Result<BTreeMap<String, Digest>, Box<dyn Error + Send + Sync>> {
    let mut digests = BTreeMap::new();
    for dependency in packed.definition()?.depends_on.into_iter().filter(|dependency| dependency.digest.is_none()) {
        let version = Version::choose(None, None, dependency.tag.as_deref())?;
        let reference = Reference { repository: repository.sibling(&dependency.name)?, version };
        match registry.resolve(&reference, login).await {
            Ok(resolved) => digests.insert(dependency.name, resolved.digest),
            Err(error) if error.kind() == ErrorKind::NotFound => {
                let problem = Problem::artifact(format!("the dependency {reference} does not exist"));
                return Err(problem
                    .at(Place::file(DEFINITION_FILE))
                    .help("push it first, or correct `dependsOn`")
                    .into());
            }
            Err(error) => return Err(error.into()),
        };
    }
    packed.pin(&digests)?;
    Ok(digests)
}
