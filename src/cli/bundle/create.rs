//! `lumper bundle create`: a release, as one file.

use std::{path::PathBuf, process::ExitCode};

use futures::{StreamExt, stream};
use indicatif::HumanBytes;

use super::{meter::Meter, word};
use crate::{
    api::{Entry, RenderSpec, Settings, Shipment, ShipmentSpec},
    bundle::{Client, Contents, Gathered, Platform, Receipt, Release, Request, Writer},
    cli::{
        Failure, Outcome, output,
        overrides::{KeyFile, Overrides},
        source::{self, Access, Values, warn},
        steps::Steps,
        table::Table,
    },
    manifest::Problem,
    plan::count,
    registry::{Login, Reference, Version},
    render,
};

const CONCURRENT_ITEMS: usize = 4;

#[derive(clap::Args)]
pub struct Args {
    /// The pallet, as in registry.example.com/warehouse/shop:v2
    #[arg(value_name = "REF")]
    reference: String,
    /// The file to write
    #[arg(long, short, value_name = "FILE")]
    output: PathBuf,
    /// Leave out the blobs that this receipt of the site's lists
    #[arg(long, value_name = "FILE")]
    receipt: Option<PathBuf>,
    /// Take images only for this platform, as in linux/arm64 [default: all]
    #[arg(long, value_name = "OS/ARCH", value_delimiter = ',')]
    platform: Vec<Platform>,
    /// Also take this image
    #[arg(long, value_name = "IMAGE")]
    add_image: Vec<String>,
    /// Leave out this image; with no tag, all of that name
    #[arg(long, value_name = "IMAGE")]
    skip_image: Vec<String>,
    /// The folder of a plain artifact in which to look for images
    #[arg(long, value_name = "FOLDER")]
    path: Option<String>,
    #[command(flatten)]
    values: Values,
    #[command(flatten)]
    overrides: Overrides,
    #[command(flatten)]
    keys: KeyFile,
    #[command(flatten)]
    access: Access,
}

pub async fn run(args: Args) -> Outcome {
    let receipt = args.receipt.as_deref().map(Receipt::read).transpose()?.unwrap_or_default();
    let (writer, steps) = (Writer::open(&args.output)?, Steps::new());
    let client = Client { registry: args.access.connect()?, login: Login::from_user() };
    let found = find(&args, &client, &steps).await;
    steps.finish();
    let (gathered, contents) = found?;

    let sizes = writer.write(&client, contents, &receipt, &Meter::new()).await.map_err(|error| {
        format!("{error}\n  note: what was fetched is kept, and the same command goes on from there")
    })?;
    Table::default().lines(&Vec::from_iter(gathered.iter().map(row))).iter().try_for_each(output::print)?;
    if sizes.resumed > 0 {
        output::note(format_args!("went on from {} that an earlier run had fetched", HumanBytes(sizes.resumed)));
    }
    let left_out = args.receipt.map(|_| format!(", without {} that the site has", HumanBytes(sizes.left_out)));
    let (file, size) = (args.output.display(), HumanBytes(sizes.archive));
    output::note(format_args!("wrote {file}: {size}{}", left_out.unwrap_or_default()));
    Ok(ExitCode::SUCCESS)
}

async fn find(args: &Args, client: &Client, steps: &Steps) -> Result<(Vec<Gathered>, Contents), Failure> {
    steps.begin("Reading the pallets");
    let release = release(args, client, &shipment(args)?).await?;
    let Release { pallets, images, warnings, .. } = &release;
    let unlisted = release.unlisted.iter().filter(|(image, _)| !release.has_image(image));
    let help = "if the site runs it, add it with --add-image, or list it under `images` in pallet.yaml";
    steps.finish();
    warn(&Vec::from_iter(warnings.iter().cloned().chain(unlisted.map(|(_, problem)| problem.clone().help(help)))));

    steps.begin(&format!("Looking up {} and {}", count(pallets.len(), "pallet"), count(images.len(), "image")));
    let items = pallets.iter().map(|item| (item, None)).chain(images.values().map(|(item, user)| (item, Some(user))));
    let gather = stream::iter(items).map(|(item, user)| async move {
        client.gather(item, &args.platform).await.map_err(|error| match user {
            Some(user) => format!("{error}\n  note: {user} names this image; --skip-image leaves one out"),
            None => error.to_string(),
        })
    });
    let (mut answers, mut all, mut contents) = (gather.buffered(CONCURRENT_ITEMS), Vec::new(), Contents::default());
    while let Some(answer) = answers.next().await {
        let (gathered, more) = answer?;
        steps.detail(&gathered.entry.name.to_string());
        gathered.note.iter().for_each(|note| steps.note(format_args!("note: {note}")));
        contents.add(more);
        all.push(gathered);
    }
    Ok((all, contents))
}

/// The Shipment that `lumper ship REF` would make.
fn shipment(args: &Args) -> Result<Shipment, Failure> {
    if source::local(&args.reference).is_some() {
        let cause = format!("`{}` is not a reference with a registry's host", args.reference);
        return Err(Problem::artifact(cause).help("publish a folder with `lumper push` first").into());
    }
    let Reference { repository, version } = args.reference.parse()?;
    let render = RenderSpec { path: args.path.clone(), ..RenderSpec::default() };
    let mut entry = Entry { name: repository.name().into(), ..Entry::default() };
    entry.settings.render = render;
    match version {
        Version::Digest(digest) => entry.digest = Some(digest.to_string()),
        Version::Semver(range) => entry.semver = Some(range.to_string()),
        Version::Tag(tag) => entry.tag = Some(tag.to_string()),
    }
    let render = args.overrides.amend(RenderSpec::default(), &[]);
    let settings = Settings { repo: Some(repository.parent()), render, ..Settings::default() };
    Ok(Shipment::new(repository.name(), ShipmentSpec { pallets: vec![entry], settings, ..ShipmentSpec::default() }))
}

async fn release(args: &Args, client: &Client, shipment: &Shipment) -> Result<Release, Failure> {
    let mut options = render::Options::default();
    args.values.apply_to(&mut options)?;
    let (values, skipped, limits) = (&options.parameters, &args.skip_image[..], &args.access.limits);
    let mut release =
        client.release(&Request { shipment, values, keyring: args.keys.keyring(), skipped, limits }).await?;
    args.add_image.iter().try_for_each(|image| release.add_image(image, "--add-image"))?;
    Ok(release)
}

fn row(Gathered { entry, size, has_attachments, .. }: &Gathered) -> [String; 5] {
    let name = match entry.name.version {
        Version::Digest(_) => entry.name.repository.to_string(),
        _ => entry.name.to_string(),
    };
    let signed = if *has_attachments { "with signatures" } else { "" };
    [word(entry.role), name, entry.digest.short(), HumanBytes(*size).to_string(), signed.into()]
}
