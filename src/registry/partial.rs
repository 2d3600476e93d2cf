//! The file that a download fills, and the sole right to it.
//!
//! A download may be dropped at any `await`, but the disk work that it began runs on. So each piece of that work holds
//! the blob's turn until it ends, or it could append to, rename or delete the file under the next download.

use std::{
    fs::{self, File},
    io::{self, Write},
    path::Path,
    sync::Arc,
};

use bytes::Bytes;

use super::{
    Cache,
    cache::{Room, Turn, remove_folder_at},
};
use crate::api::Digest;

pub(super) struct Partial<'a> {
    cache: &'a Cache,
    held: Arc<Held>,
}

struct Held {
    room: Room,
    _turn: Turn,
}

impl<'a> Partial<'a> {
    /// Makes room for the blob. What an earlier download from this host left of it is kept.
    pub async fn reserve(cache: &'a Cache, turn: Turn, host: &str, digest: Digest, size: u64) -> io::Result<Self> {
        let host = host.to_owned();
        let held = cache.run(move |cache| {
            let room = cache.reserve(&host, &digest, size)?;
            remove_folder_at(room.partial()).map(|()| Held { room, _turn: turn })
        });
        Ok(Self { cache, held: Arc::new(held.await?) })
    }

    pub async fn received(&self) -> u64 {
        self.work(|_, path| fs::metadata(path).map_or(0, |metadata| metadata.len())).await
    }

    pub async fn append(&self, offset: u64, chunk: Bytes) -> io::Result<()> {
        self.work(move |_, path| open(path, offset)?.write_all(&chunk)).await
    }

    pub async fn discard(&self) -> io::Result<()> {
        match self.work(|_, path| fs::remove_file(path)).await {
            Err(error) if matches!(error.kind(), io::ErrorKind::NotFound | io::ErrorKind::NotADirectory) => Ok(()),
            removed => removed,
        }
    }

    /// Moves the file into the cache if it matches the digest, and deletes it if not.
    pub async fn finish(&self, length: u64, digest: Digest) -> io::Result<bool> {
        // An empty reply has made no file yet.
        let adopt = move |cache: &Cache, path: &Path| match open(path, length).and_then(|_| cache.adopt(path, &digest))
        {
            // Turns do not reach another process on this folder, which may have moved the file first.
            Ok(false) | Err(_) if cache.is_intact(&digest) => Ok(true),
            adopted => adopted,
        };
        self.work(adopt).await
    }

    async fn work<T: Send + 'static>(&self, work: impl FnOnce(&Cache, &Path) -> T + Send + 'static) -> T {
        let held = self.held.clone();
        self.cache.run(move |cache| work(cache, held.room.partial())).await
    }
}

/// Opens the file, which should have `length` bytes. If it was tampered with, the registry must not get the blame.
fn open(path: &Path, length: u64) -> io::Result<File> {
    let file = File::options().create(true).append(true).open(path)?;
    if file.metadata()?.len() != length {
        return Err(io::Error::new(io::ErrorKind::NotFound, "a download was removed or changed while under way"));
    }
    Ok(file)
}
