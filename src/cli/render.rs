//! `lumper render`: a pallet's objects, with no cluster.

use std::{
    io::{self, BufWriter, Write},
    process::ExitCode,
};

use super::{
    Outcome,
    source::{Access, Rendering, warn},
    unused,
};
use crate::{
    manifest::{Problem, push_as_yaml},
    registry::Wanted,
    render::{self, Object, Scopes},
};

#[derive(clap::Args)]
pub struct Args {
    /// A pallet's folder, a file, an OCI layout as LAYOUT[:TAG], or a reference
    #[arg(value_name = "DIR|REF")]
    source: String,
    /// JSON is one List
    #[arg(long, short, value_name = "FORMAT", default_value = "yaml")]
    output: Format,
    #[command(flatten)]
    rendering: Rendering,
    #[command(flatten)]
    access: Access,
}

#[derive(Clone, Copy, clap::ValueEnum)]
pub enum Format {
    Yaml,
    Json,
}

pub async fn run(args: Args) -> Outcome {
    let options = args.rendering.options()?;
    let source = args.access.open(&args.source, Wanted::Layers(&options.selection)).await?;
    let mut rendered =
        render::read(&source.artifact, &*source.blobs, &options, &args.access.limits)?.place(&Scopes::builtin())?;
    rendered.warnings.extend(unused::layers(&[&source.artifact], &options.selection));
    if options.infra_namespace().is_some() && !options.selection.infra {
        rendered.warnings.push(Problem::parameter("--infra-namespace has no effect").help("add --infra"));
    }
    if rendered.objects.is_empty() {
        rendered.warnings.push(Problem::manifest("the chosen layers hold no objects"));
    }
    warn(&rendered.warnings);
    drop(source);
    // So that the output can be piped to kubectl.
    rendered.objects.sort_by_key(|object| !object.id.is_namespace() && !object.id.is_crd());
    write(&rendered.objects, args.output, BufWriter::new(io::stdout().lock()))?;
    Ok(ExitCode::SUCCESS)
}

pub fn write(objects: &[Object], format: Format, mut out: impl Write) -> io::Result<()> {
    match format {
        Format::Yaml => {
            let mut document = String::new();
            for object in objects {
                document.replace_range(.., "---\n");
                push_as_yaml(&mut document, object.json())?;
                out.write_all(document.as_bytes())?;
            }
        }
        Format::Json => {
            write!(out, r#"{{"apiVersion":"v1","kind":"List","items":["#)?;
            for (index, object) in objects.iter().enumerate() {
                out.write_all(if index == 0 { b"\n" } else { b",\n" })?;
                out.write_all(object.json())?;
            }
            writeln!(out, "\n]}}")?;
        }
    }
    out.flush()
}
