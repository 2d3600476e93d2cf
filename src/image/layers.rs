//! The files of the image, as tar archives.

use std::{
    collections::{BTreeMap, BTreeSet},
    io::{self, Write},
    path::Path,
};

use flate2::{Compression, write::GzEncoder};
use pem::{EncodeConfig, LineEnding, Pem};
use tar::{EntryType, Header};

use crate::api::Digest;

pub const PROGRAM: &str = "/usr/local/bin/lumper";
pub const LIBRARIES: &str = "/usr/lib";
pub const AUTHORITIES: &str = "/etc/ssl/certs/ca-certificates.crt";
pub const USER: u32 = 65532;

const EXECUTABLE: u32 = 0o755;
const READABLE: u32 = 0o644;

pub struct Layer {
    /// The digest before compression.
    pub diff_id: Digest,
    pub gzipped: Vec<u8>,
}

/// All but the program. The authorities are Mozilla's as compiled in, since this machine's would change the digest.
pub fn base(libraries: &BTreeMap<String, Vec<u8>>) -> io::Result<Layer> {
    let roots = webpki_root_certs::TLS_SERVER_ROOT_CERTS.iter().map(|root| Pem::new("CERTIFICATE", root.as_ref()));
    let authorities =
        pem::encode_many_config(&roots.collect::<Vec<_>>(), EncodeConfig::new().set_line_ending(LineEnding::LF));
    let users = format!("lumper:x:{USER}:{USER}::/:/sbin/nologin\n");
    let settings = [
        (AUTHORITIES, authorities.as_str()),
        ("/etc/passwd", &users),
        // Without it, an older glibc asks DNS before it reads a pod's hostAliases.
        ("/etc/nsswitch.conf", "hosts: files dns\n"),
    ];
    let settings = settings.into_iter().map(|(path, text)| (path, READABLE, text.as_bytes()));
    let libraries = libraries.iter().map(|(path, content)| (path.as_str(), EXECUTABLE, content.as_slice()));
    archive(&settings.chain(libraries).collect::<Vec<_>>(), &[("/tmp", 0o1777)])
}

pub fn program(content: &[u8]) -> io::Result<Layer> {
    archive(&[(PROGRAM, EXECUTABLE, content)], &[])
}

/// Each file and empty folder has an absolute path and a mode.
fn archive(files: &[(&str, u32, &[u8])], empty_folders: &[(&str, u32)]) -> io::Result<Layer> {
    let mut builder = tar::Builder::new(Vec::new());
    let mut add = |kind, path: &Path, mode, content: &[u8]| {
        let mut header = Header::new_gnu();
        header.set_entry_type(kind);
        header.set_size(content.len() as u64);
        header.set_mode(mode);
        header.set_uid(0);
        header.set_gid(0);
        header.set_mtime(0);
        builder.append_data(&mut header, path.strip_prefix("/").unwrap_or(path), content)
    };
    // A folder that the archive does not list gets whatever mode the runtime chooses.
    let parents = files.iter().flat_map(|(path, ..)| Path::new(path).ancestors().skip(1));
    let parents = parents.filter(|folder| folder.parent().is_some()).map(|folder| (folder, EXECUTABLE));
    let folders: BTreeSet<_> =
        parents.chain(empty_folders.iter().map(|(path, mode)| (Path::new(path), *mode))).collect();
    folders.into_iter().try_for_each(|(path, mode)| add(EntryType::Directory, path, mode, &[]))?;
    files.iter().try_for_each(|(path, mode, content)| add(EntryType::Regular, Path::new(path), *mode, content))?;

    let (tar, mut encoder) = (builder.into_inner()?, GzEncoder::new(Vec::new(), Compression::new(7)));
    encoder.write_all(&tar)?;
    Ok(Layer { diff_id: Digest::of(&tar), gzipped: encoder.finish()? })
}
