//! The loader and the shared libraries of a program. Nothing is run to find them, so it may be of any architecture.

use std::{
    collections::BTreeMap,
    path::{Path, PathBuf},
};

use lddtree::DependencyAnalyzer;

use super::{Binary, Error, layers::LIBRARIES};

/// Before 2.34, glibc loads these to look a host's name up, and no header says so.
const NAME_SERVICES: [&str; 2] = ["libnss_dns.so.2", "libnss_files.so.2"];

/// The content of each file, by its path in the image.
pub fn find(binary: &Binary, sysroots: &[PathBuf]) -> Result<BTreeMap<String, Vec<u8>>, Error> {
    let Some(loader) = &binary.loader else { return Ok(BTreeMap::new()) };
    let missing = |needed: &str, roots: &[PathBuf]| Error::Missing {
        path: binary.path.clone(),
        needed: needed.into(),
        architecture: binary.architecture,
        searched: roots.iter().map(|root| root.display().to_string()).collect::<Vec<_>>().join(" or "),
    };
    for sysroot in sysroots {
        sysroot.read_dir().map_err(|cause| Error::Read { path: sysroot.clone(), cause })?;
    }
    // A loader works only with the C library of its own release, so all files come from one root.
    let cross_toolchain = Path::new("/usr").join(binary.architecture.triplet());
    let roots = [sysroots, &["/".into(), cross_toolchain]].concat();
    let root = roots.iter().find(|root| root.join(&loader[1..]).symlink_metadata().is_ok());
    let root = root.ok_or_else(|| missing(loader, &roots))?;

    let mut needed = needed_by(&binary.path, binary, root)?;
    let beside_libc = needed.get("libc.so.6").and_then(|libc| libc.as_deref()?.parent()).map(Path::to_path_buf);
    for name in NAME_SERVICES {
        if let Some(path) = beside_libc.as_ref().map(|folder| folder.join(name)).filter(|path| path.exists()) {
            needed.extend(needed_by(&path, binary, root)?);
            needed.insert(name.into(), Some(path));
        }
    }
    let file = |(name, found): (String, Option<PathBuf>)| {
        let found = found.ok_or_else(|| missing(&name, std::slice::from_ref(root)))?;
        let is_loader = Path::new(loader).ends_with(&name);
        Ok((if is_loader { loader.clone() } else { format!("{LIBRARIES}/{name}") }, super::read(&found)?))
    };
    needed.into_iter().map(file).collect()
}

/// All that a file needs, directly or not, each with where it was found.
fn needed_by(file: &Path, binary: &Binary, root: &Path) -> Result<BTreeMap<String, Option<PathBuf>>, Error> {
    let folders = ["lib", "usr/lib"].map(|folder| root.join(folder).join(binary.architecture.triplet()));
    let tree = DependencyAnalyzer::new(root.into()).library_paths(folders.into()).analyze(file);
    let tree = tree.map_err(|error| Error::Unfit { path: file.into(), cause: error.to_string() })?;
    Ok(tree.libraries.into_iter().map(|(name, library)| (name, library.realpath)).collect())
}
