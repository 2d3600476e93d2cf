//! `lumper bundle load`: a bundle, into a site's registry.

use std::{collections::BTreeSet, path::PathBuf, process::ExitCode};

use indicatif::HumanBytes;

use super::{meter::Meter, word};
use crate::{
    bundle::{Archive, Client, Destination, Entry, Error, Loader, Moved, Receipt, Role},
    cli::{Outcome, output, source::warn, table::Table},
    pallet::Limits,
    registry::{self, Cache, Login, Registry, Version},
};

#[derive(clap::Args)]
pub struct Args {
    /// The bundle
    file: PathBuf,
    /// The site's registry, as in 10.0.0.5:5000
    #[arg(long, value_name = "REGISTRY")]
    to: Destination,
    /// The receipt to write, or to bring up to date [default: receipt.json beside the bundle]
    #[arg(long, value_name = "FILE")]
    receipt: Option<PathBuf>,
    #[command(flatten)]
    registry: registry::Options,
}

pub async fn run(args: Args) -> Outcome {
    let receipt_file = args.receipt.clone().unwrap_or_else(|| args.file.with_file_name("receipt.json"));
    // A file that is no receipt is not overwritten.
    let has_content = receipt_file.metadata().is_ok_and(|metadata| metadata.len() > 0);
    let earlier = has_content.then(|| Receipt::read(&receipt_file)).transpose()?.unwrap_or_default();
    let registry = Registry::new(&args.registry, Cache::temporary()?, Limits::default())?;
    let (client, meter) = (Client { registry, login: Login::from_user() }, Meter::new());
    let archive = Archive::open(&args.file, &meter)?;
    let mut loader = Loader::survey(&client, &archive, &args.to, &earlier).await?;

    let mut rows = Vec::new();
    let loaded = async {
        let copied = loader.copy(&meter).await?;
        for entry in archive.entries() {
            let moved = loader.move_tag(entry).await?;
            rows.extend((entry.role != Role::Signature).then(|| row(entry, moved, &args.to)));
        }
        Ok::<_, Error>(copied)
    };
    let loaded = loaded.await;
    meter.clear();
    // Most of all after a refusal, since it is what the next bundle must be made with.
    let written = loader.receipt.write(&receipt_file);
    if written.is_ok() {
        output::note(format_args!("wrote the receipt {}", receipt_file.display()));
    }
    Table::default().lines(&rows).iter().try_for_each(output::print)?;
    if let (Ok(copied), to) = (&loaded, &args.to) {
        let hosts: BTreeSet<_> = archive.entries().iter().map(|entry| entry.name.repository.host()).collect();
        let hosts = Vec::from_iter(hosts).join(", ");
        output::note(output::wrap(&format!(
            "copied {} to {to}, which must be the site's mirror of {hosts}",
            HumanBytes(*copied)
        )));
    }
    match written {
        Err(problem) if args.receipt.is_some() && loaded.is_ok() => return Err(problem.into()),
        Err(problem) => warn(&[problem.help("give another file with --receipt")]),
        Ok(()) => {}
    }
    Ok(loaded.map(|_| ExitCode::SUCCESS)?)
}

fn row(entry: &Entry, moved: Moved, to: &Destination) -> [String; 4] {
    let path = entry.name.repository.path();
    let name = match &entry.name.version {
        Version::Tag(tag) => format!("{to}/{path}:{tag}"),
        _ => format!("{to}/{path}"),
    };
    let change = match moved {
        Moved::Created => "new".into(),
        Moved::From(before) => format!("was {}", before.short()),
        Moved::Unchanged => "unchanged".into(),
        Moved::NoTag => "by digest".into(),
    };
    [word(entry.role), name, entry.digest.short(), change]
}
