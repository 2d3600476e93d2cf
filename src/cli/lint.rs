//! `lumper lint`: checks a pallet's folder, with no cluster.

use std::{
    path::{Path, PathBuf},
    process::ExitCode,
};

use super::{
    Outcome, output,
    source::{Values, warn},
};
use crate::{
    manifest::Problem,
    pallet::{self, Limits, Packed},
    render::{self, Findings},
};

#[derive(clap::Args)]
pub struct Args {
    /// The pallet's folder
    #[arg(default_value = ".")]
    dir: PathBuf,
    /// Fail on warnings too
    #[arg(long)]
    strict: bool,
    #[command(flatten)]
    values: Values,
    #[command(flatten)]
    limits: Limits,
}

pub fn run(args: &Args) -> Outcome {
    let mut options = render::Options::default();
    args.values.apply_to(&mut options)?;
    let (_, Findings { errors, warnings, .. }) = check(&args.dir, &options, &args.limits)?;
    errors.iter().for_each(|error| output::note(format_args!("error: {error}")));
    let count = |found: &[Problem], what| match found.len() {
        0 => format!("no {what}s"),
        1 => format!("1 {what}"),
        count => format!("{count} {what}s"),
    };
    let passed = errors.is_empty() && (warnings.is_empty() || !args.strict);
    let printed = output::print(format_args!(
        "{}: {}, {}",
        args.dir.display(),
        count(&errors, "error"),
        count(&warnings, "warning")
    ));
    // A closed pipe must not turn a failure into a success.
    if !passed {
        return Ok(ExitCode::FAILURE);
    }
    printed?;
    Ok(ExitCode::SUCCESS)
}

/// Packs a folder that is about to be published: warnings are printed, and an error stops it.
pub fn pack_checked(dir: &Path, limits: &Limits) -> Result<Packed, Problem> {
    let (packed, findings) = check(dir, &render::Options::default(), limits)?;
    findings.errors.into_iter().next().map_or(Ok(packed), Err)
}

/// Prints the warnings.
fn check(dir: &Path, options: &render::Options, limits: &Limits) -> Result<(Packed, Findings), Problem> {
    let packed = pallet::pack(dir, limits)?;
    let mut findings = render::lint(&packed.artifact()?, &packed, options, limits)?;
    // Both packing and rendering notice a repeated key.
    findings.warnings.retain(|warning| !packed.warnings.contains(warning));
    findings.warnings.splice(..0, packed.warnings.iter().cloned());
    warn(&findings.warnings);
    Ok((packed, findings))
}
