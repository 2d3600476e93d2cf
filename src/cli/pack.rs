//! `lumper pack`: a folder to an OCI layout.

use std::{path::PathBuf, process::ExitCode};

use super::{Outcome, lint::pack_checked, output};
use crate::{pallet::Limits, registry::Tag};

#[derive(clap::Args)]
pub struct Args {
    /// The pallet's folder
    dir: PathBuf,
    /// The OCI layout to write or add to; without it, only the digest is printed
    #[arg(long, short, value_name = "LAYOUT")]
    output: Option<PathBuf>,
    /// The pallet's tag in the layout
    #[arg(long, default_value = "latest")]
    tag: Tag,
    #[command(flatten)]
    limits: Limits,
}

pub fn run(args: &Args) -> Outcome {
    let packed = pack_checked(&args.dir, &args.limits)?;
    if let Some(layout) = &args.output {
        packed.write_layout(layout, args.tag.as_str())?;
    }
    output::print(packed.digest())?;
    Ok(ExitCode::SUCCESS)
}
