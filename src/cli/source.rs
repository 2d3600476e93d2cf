//! What the commands that read a pallet share: where it comes from, and how to unpack it.

use std::{
    error::Error,
    fs::{self, File},
    io::{self, Read},
    path::Path,
};

use super::{
    output,
    overrides::{KeyFile, Overrides},
    units::Part,
};
use crate::{
    api::{RenderSpec, Unpack},
    manifest::{Place, Problem},
    pallet::{self, Artifact, Blobs, Limits, Packed, Selection},
    registry::{self, Cache, Login, Reference, Registry, Wanted},
    render::{self, Origin, Supplied},
};

type Failure = Box<dyn Error + Send + Sync>;

/// The flags for reaching registries, and for reading what they hold.
#[derive(clap::Args)]
#[command(about = None, long_about = None)]
pub struct Access {
    #[command(flatten)]
    pub registry: registry::Options,
    #[command(flatten)]
    pub limits: Limits,
}

/// An artifact, with the blobs that were asked for.
pub struct Source {
    pub artifact: Artifact,
    pub blobs: Box<dyn Blobs + Send + Sync>,
}

impl Access {
    pub fn connect(&self) -> Result<Registry, registry::Error> {
        Registry::new(&self.registry, Cache::temporary()?, self.limits.clone())
    }

    /// Opens a file, a pallet's folder, an OCI layout or a reference. A folder's digest is not the one that it would be
    /// pushed with.
    pub async fn open(&self, target: &str, wanted: Wanted<'_>) -> Result<Source, Failure> {
        match local(target) {
            Some(path) => Ok(Source::of(read(path, &self.limits, pallet::preview)?)?),
            None => self.pull(&target.parse()?, wanted).await,
        }
    }

    pub async fn pull(&self, reference: &Reference, wanted: Wanted<'_>) -> Result<Source, Failure> {
        let (registry, login) = (self.connect()?, Login::from_user());
        let digest = registry.resolve(reference, &login).await?.digest;
        let artifact = registry.fetch(&reference.repository, &digest, &login, wanted).await?;
        Ok(Source { artifact, blobs: Box::new(registry.cache().clone()) })
    }
}

impl Source {
    /// Prints what packing warned of.
    pub fn of(packed: Packed) -> Result<Self, Problem> {
        warn(&packed.warnings);
        Ok(Self { artifact: packed.artifact()?, blobs: Box::new(packed) })
    }
}

/// The path that `target` names, unless it is a reference. A mistyped folder must not be looked for in a registry.
pub fn local(target: &str) -> Option<&Path> {
    let host = target.split_once('/').map_or("", |(host, _)| host);
    let is_host = host == "localhost" || host.contains(['.', ':']) && !host.starts_with('.');
    Some(Path::new(target)).filter(|path| path.exists() || !is_host || layout(path).is_some())
}

/// The folder and the tag of `LAYOUT` or `LAYOUT:TAG`.
pub fn layout(path: &Path) -> Option<(&Path, Option<&str>)> {
    if path.exists() {
        return pallet::is_layout(path).then_some((path, None));
    }
    let (dir, tag) = path.to_str()?.rsplit_once(':')?;
    pallet::is_layout(Path::new(dir)).then_some((Path::new(dir), Some(tag)))
}

type Pack = fn(&Path, &Limits) -> Result<Packed, Problem>;

/// Reads a layout, or packs a folder. A file is packed as a folder that holds nothing else.
pub fn read(path: &Path, limits: &Limits, pack: Pack) -> Result<Packed, Problem> {
    if let Some((dir, tag)) = layout(path) {
        return Packed::read_layout_at(dir, tag, limits);
    }
    warn(Part::of(path).map(|part| part.problem()).as_slice());
    if path.is_dir() || !path.exists() {
        return pack(path, limits);
    }
    let name = path.file_name().unwrap_or_default().to_string_lossy();
    if describes_folder(&name) {
        return pack(folder_of(path), limits);
    }
    let copy = || {
        let folder = tempfile::tempdir()?;
        // It may be a pipe with no end. Packing refuses what is over the limit.
        let mut content = File::open(path)?.take(limits.max_unpacked_size.0.saturating_add(1));
        let name = if is_manifest(&name) { name.to_string() } else { format!("{}.yaml", name.trim_start_matches('.')) };
        io::copy(&mut content, &mut File::create(folder.path().join(name))?).map(|_| folder)
    };
    let folder = copy().map_err(|error| unreadable(path, &error))?;
    pack(folder.path(), limits)
}

/// Whether a file of this name stands for its whole folder.
pub fn describes_folder(name: &str) -> bool {
    is_definition(name) || ["kustomization.yaml", "kustomization.yml", "Kustomization"].contains(&name)
}

pub fn is_definition(name: &str) -> bool {
    [pallet::DEFINITION_FILE, "pallet.yml"].iter().any(|known| name.eq_ignore_ascii_case(known))
}

/// Whether a file of this name would be packed.
pub fn is_manifest(name: &str) -> bool {
    !name.starts_with('.') && [".yaml", ".yml", ".json"].iter().any(|end| name.to_lowercase().ends_with(end))
}

/// A folder that was packed with no definition has none.
pub fn own_name(packed: &Packed) -> Option<String> {
    packed.definition().ok().map(|definition| definition.name).filter(|name| name != "unnamed")
}

pub fn folder_of(file: &Path) -> &Path {
    file.parent().filter(|dir| !dir.as_os_str().is_empty()).unwrap_or(Path::new("."))
}

pub fn place(path: &Path) -> Place {
    Place::file(path.display().to_string())
}

pub fn unreadable(path: &Path, error: &io::Error) -> Problem {
    Problem::artifact(format!("cannot be read: {error}")).at(place(path)).help("check the path and its permissions")
}

pub fn warn(warnings: &[Problem]) {
    warnings.iter().for_each(|warning| output::note(format_args!("warning: {warning}")));
}

/// Parameter values.
#[derive(clap::Args, Default)]
#[command(about = None, long_about = None)]
pub struct Values {
    /// Give a parameter a value
    #[arg(long, value_name = "NAME=VALUE")]
    set: Vec<String>,
    /// Give a parameter a file's content, and treat it as secret
    #[arg(long, value_name = "NAME=FILE")]
    set_file: Vec<String>,
}

impl Values {
    /// The pairs are split here and not by clap, whose error would repeat a secret.
    pub fn apply_to(&self, options: &mut render::Options) -> Result<(), Problem> {
        fn split<'a>(pair: &'a str, usage: &str) -> Result<(String, &'a str), Problem> {
            let (name, value) = pair.split_once('=').filter(|(name, _)| !name.is_empty()).ok_or_else(|| {
                Problem::parameter("a parameter is given with no name, or no `=`").help(format!("write {usage}"))
            })?;
            Ok((name.to_owned(), value))
        }
        for pair in &self.set_file {
            let (name, path) = split(pair, "--set-file NAME=FILE")?;
            let value = fs::read_to_string(path)
                .map_err(|error| Problem::parameter(format!("the file given for `{name}` cannot be read: {error}")))?;
            options.parameters.insert(name, Supplied { value, origin: Origin::Secret });
        }
        for pair in &self.set {
            let (name, value) = split(pair, "--set NAME=VALUE")?;
            options.parameters.insert(name, Supplied::inline(value));
        }
        Ok(())
    }
}

/// The fields of an UnpackedPallet that decide what is rendered.
#[derive(clap::Args)]
#[command(about = None, long_about = None)]
pub struct Rendering {
    #[command(flatten)]
    values: Values,
    /// Unpack the base runtime layer, as is done when no layer is named
    #[arg(long, help_heading = "Unpacking")]
    runtime: bool,
    /// Unpack the infrastructure layer; add --runtime for both
    #[arg(long, help_heading = "Unpacking")]
    infra: bool,
    /// Unpack this capability, and with it the base runtime layer
    #[arg(long, alias = "capabilities", value_name = "NAME", value_delimiter = ',', help_heading = "Unpacking")]
    capability: Vec<String>,
    /// Unpack for this provider [default: generic]
    #[arg(long, value_name = "NAME", help_heading = "Unpacking")]
    provider: Option<String>,
    /// Move the infrastructure layer's objects to this namespace
    #[arg(long, value_name = "NAMESPACE", help_heading = "Unpacking")]
    infra_namespace: Option<String>,
    #[command(flatten)]
    spec: RenderSpec,
    #[command(flatten)]
    overrides: Overrides,
    #[command(flatten)]
    keys: KeyFile,
}

impl Rendering {
    pub fn options(&self) -> Result<render::Options, Failure> {
        let unpack = Unpack {
            runtime: self.runtime || !self.infra || !self.capability.is_empty(),
            capabilities: self.capability.clone(),
            infra: self.infra,
            infra_namespace: self.infra_namespace.clone(),
            provider: None,
        };
        let provider = self.provider.clone().unwrap_or_else(|| Selection::default().provider);
        let spec = self.overrides.amend(RenderSpec { unpack: Some(unpack), ..self.spec.clone() }, &[]);
        let mut options = render::Options { keyring: self.keys.keyring(), ..render::Options::new(&spec, &provider)? };
        self.values.apply_to(&mut options)?;
        Ok(options)
    }
}
