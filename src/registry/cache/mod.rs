//! The disk cache: content-addressed, written atomically, and bounded.
//!
//! | Folder | Holds |
//! |---|---|
//! | `blobs/` | Manifests and blobs, by digest |
//! | `partial/` | Downloads that can be resumed, and files about to be renamed into place |
//! | `notes/` | For a manifest: who has pulled it, and its accepted signatures |
//! | `tags/` | What each reference last resolved to |
//! | `pins/` | For each holder, the manifests that must stay |
//!
//! All of it blocks, so async callers do whatever syncs, or hashes a layer, through `Cache::run`.

mod notes;
mod pins;
mod space;
mod turns;

use std::{
    fs::{self, File},
    io::{self, Read, Seek, Write},
    path::{Path, PathBuf},
    sync::Arc,
};

use parking_lot::Mutex;
use sha2::{Digest as _, Sha256};
use tempfile::{NamedTempFile, TempDir};
use tokio::sync::Semaphore;

pub(super) use self::{space::Room, turns::Turn};
use super::{Error, ErrorKind};
use crate::{api::Digest, pallet::Blobs};

const BLOBS: &str = "blobs";
const PARTIAL: &str = "partial";
const NOTES: &str = "notes";
const TAGS: &str = "tags";
const PINS: &str = "pins";
/// Without a bound, a restart with hundreds of pallets would start a thread for each.
const WORKERS: usize = 3;

#[derive(Clone)]
pub struct Cache(Arc<Inner>);

struct Inner {
    dir: PathBuf,
    max_bytes: u64,
    /// Taken before `pins` by whoever needs both.
    space: Mutex<space::Space>,
    pins: Mutex<pins::Pins>,
    turns: Mutex<turns::Turns>,
    workers: Arc<Semaphore>,
    _removed_on_drop: Option<TempDir>,
}

impl Cache {
    /// Opens or creates the cache in `dir`, for at most `max_bytes` of manifests and blobs.
    pub fn open(dir: impl AsRef<Path>, max_bytes: u64) -> Result<Self, Error> {
        Self::open_in(dir.as_ref().to_owned(), max_bytes, None)
    }

    /// An unbounded cache that goes when its last clone does.
    pub fn temporary() -> Result<Self, Error> {
        let dir = TempDir::with_prefix("lumper-").map_err(|error| {
            let help = "set TMPDIR to a folder that can be written";
            Error::new(ErrorKind::Cache, "the temporary folder", error.to_string(), help)
        })?;
        Self::open_in(dir.path().to_owned(), u64::MAX, Some(dir))
    }

    fn open_in(dir: PathBuf, max_bytes: u64, temporary: Option<TempDir>) -> Result<Self, Error> {
        let mut private = fs::DirBuilder::new();
        // Pallets may hold Secrets.
        std::os::unix::fs::DirBuilderExt::mode(private.recursive(true), 0o700);
        let pins = [BLOBS, PARTIAL, NOTES, TAGS, PINS]
            .into_iter()
            .try_for_each(|folder| private.create(dir.join(folder)))
            .and_then(|()| pins::Pins::load(&dir.join(PINS)))
            .map_err(|error| failure(&dir, &error))?;
        let (space, pins) = (Mutex::default(), Mutex::new(pins));
        Ok(Self(Arc::new(Inner {
            dir,
            max_bytes,
            space,
            pins,
            turns: Mutex::default(),
            workers: Arc::new(Semaphore::new(WORKERS)),
            _removed_on_drop: temporary,
        })))
    }

    /// Where the manifest or blob with this digest is, or would be.
    pub fn path(&self, digest: &Digest) -> PathBuf {
        self.folder(BLOBS).join(digest.hex())
    }

    /// Where an unfinished download is. Each host has its own, so that a bad mirror cannot spoil the origin's.
    pub fn partial_path(&self, host: &str, digest: &Digest) -> PathBuf {
        self.folder(PARTIAL).join(format!("{}.{}", digest.hex(), Digest::of(host.as_bytes()).short()))
    }

    /// Does disk work off the runtime's thread, of which the controller has only one. Work that has begun runs on if
    /// this future is dropped, so it must own whatever right it needs.
    pub(super) async fn run<T: Send + 'static>(&self, work: impl FnOnce(&Self) -> T + Send + 'static) -> T {
        let (cache, worker) = (self.clone(), self.0.workers.clone().acquire_owned().await);
        let task = tokio::task::spawn_blocking(move || {
            let _worker = worker;
            work(&cache)
        });
        match task.await.map_err(|error| error.try_into_panic()) {
            Ok(result) => result,
            Err(Ok(payload)) => std::panic::resume_unwind(payload),
            // The runtime is shutting down, and is about to drop this task too.
            Err(Err(_)) => std::future::pending().await,
        }
    }

    fn folder(&self, name: &str) -> PathBuf {
        self.0.dir.join(name)
    }

    pub(super) fn failure(&self, error: &io::Error) -> Error {
        failure(&self.0.dir, error)
    }

    pub(super) fn contains(&self, digest: &Digest) -> bool {
        self.path(digest).exists()
    }

    pub(super) fn is_intact(&self, digest: &Digest) -> bool {
        open_verified(&self.path(digest), digest).is_ok()
    }

    /// A manifest, verified.
    pub(super) fn read(&self, digest: &Digest) -> Option<Vec<u8>> {
        let mut bytes = Vec::new();
        open_verified(&self.path(digest), digest).ok()?.read_to_end(&mut bytes).ok()?;
        Some(bytes)
    }

    pub(super) fn store(&self, digest: &Digest, bytes: &[u8]) -> io::Result<()> {
        if self.is_intact(digest) {
            return Ok(());
        }
        let _room = self.reserve("", digest, bytes.len() as u64)?;
        self.write(&self.path(digest), bytes)
    }

    /// Moves a finished download into place if it matches its digest, and deletes it if not.
    pub(super) fn adopt(&self, partial: &Path, digest: &Digest) -> io::Result<bool> {
        match open_verified(partial, digest) {
            Ok(file) => file.sync_all()?,
            Err(error) if error.kind() == io::ErrorKind::InvalidData => return Ok(false),
            Err(error) => return Err(error),
        }
        fs::rename(partial, self.path(digest))?;
        File::open(self.folder(BLOBS))?.sync_all()?;
        Ok(true)
    }

    /// Replaces a file whole or not at all, also across a power cut. A full disk is relieved of all that is not pinned.
    fn write(&self, path: &Path, bytes: &[u8]) -> io::Result<()> {
        let write = || {
            let mut file = NamedTempFile::new_in(self.folder(PARTIAL))?;
            file.write_all(bytes)?;
            file.as_file().sync_all()?;
            file.persist(path)?;
            File::open(path.parent().unwrap_or(path))?.sync_all()
        };
        write().or_else(|error| if is_full(&error) && self.evict_all() { write() } else { Err(error) })
    }
}

impl Blobs for Cache {
    fn open(&self, digest: &Digest) -> io::Result<Box<dyn Read + Send>> {
        Ok(Box::new(open_verified(&self.path(digest), digest)?))
    }
}

/// Hashes the whole file before any of it is used. A corrupt file is deleted, so that it is pulled again.
fn open_verified(path: &Path, digest: &Digest) -> io::Result<File> {
    let mut file = File::open(path)?;
    let (mut hasher, mut buffer) = (Sha256::new(), [0; 16 << 10]);
    loop {
        match file.read(&mut buffer) {
            Ok(0) => break,
            Ok(count) => hasher.update(&buffer[..count]),
            Err(error) if error.kind() == io::ErrorKind::Interrupted => {}
            Err(error) => return Err(error),
        }
    }
    if Digest::from(hasher) != *digest {
        // If it cannot be deleted, the next pull replaces it.
        let _ = fs::remove_file(path);
        return Err(io::Error::new(io::ErrorKind::InvalidData, format!("the cached copy of {digest} was corrupt")));
    }
    file.rewind()?;
    Ok(file)
}

pub(super) fn is_full(error: &io::Error) -> bool {
    matches!(error.kind(), io::ErrorKind::StorageFull | io::ErrorKind::QuotaExceeded)
}

fn failure(dir: &Path, error: &io::Error) -> Error {
    let help = match error.kind() {
        io::ErrorKind::FileTooLarge => "raise --cache-size",
        _ if is_full(error) => "free or enlarge its volume; what is in use has been kept",
        _ => "give --cache-dir a folder that can be written",
    };
    Error::new(ErrorKind::Cache, format_args!("the cache in {}", dir.display()), error.to_string(), help)
}
