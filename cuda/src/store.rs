//! What processes keep for each other on disk: compiled kernels, and verdicts on them.
//!
//! A file is named by a hash of all that its contents depend on, and starts with a checksum. What
//! cannot be written stays in this process's memory instead.

use std::io::{self, Write};
use std::os::unix::fs::DirBuilderExt;
use std::path::{Path, PathBuf};
use std::sync::Mutex;
use std::time::SystemTime;
use std::{env, fs};

use dftops_core::Cache;

use crate::lock;

/// The room that even the smallest file takes.
const BLOCK_BYTES: usize = 4096;
const MAX_MEMORY_BYTES: usize = 16 << 20;

static IN_MEMORY: Mutex<Cache<(blake3::Hash, Vec<u8>)>> = Mutex::new(Cache::new());

/// Each has its own folder and limit, so that the kernels of a long search push out no winner.
#[derive(Clone, Copy)]
pub(crate) enum Shelf {
    Kernels,
    Verdicts,
}

impl Shelf {
    /// Beyond this, the entries that were used longest ago are removed. It is thousands of them.
    fn max_bytes(self) -> usize {
        match self {
            Self::Kernels => 256 << 20,
            Self::Verdicts => 32 << 20,
        }
    }

    /// `None` when the cache is off.
    fn folder(self) -> Option<PathBuf> {
        Some(cache_folder()?.join(match self {
            Self::Kernels => "kernels",
            Self::Verdicts => "verdicts",
        }))
    }

    fn extension(self) -> &'static str {
        match self {
            Self::Kernels => "cubin",
            Self::Verdicts => "verdict",
        }
    }
}

pub(crate) struct Entry {
    key: blake3::Hash,
    shelf: Shelf,
    folder: Option<PathBuf>,
}

impl Entry {
    pub fn new(shelf: Shelf, inputs: impl IntoIterator<Item = impl AsRef<[u8]>>) -> Self {
        let mut hasher = blake3::Hasher::new();
        for input in inputs {
            hasher.update(&input.as_ref().len().to_le_bytes()).update(input.as_ref());
        }
        Self { key: hasher.finalize(), shelf, folder: shelf.folder() }
    }

    /// `None` if the entry is missing or damaged.
    pub fn read(&self) -> Option<Vec<u8>> {
        let in_memory = lock(&IN_MEMORY).find(|held| held.0 == self.key).map(|held| held.1.clone());
        in_memory.or_else(|| self.read_file())
    }

    /// After an error, or with the cache off, only this process has the entry.
    pub fn write(&self, contents: &[u8]) -> io::Result<()> {
        let written = self.folder.as_ref().map(|folder| self.write_file(folder, contents));
        let mut in_memory = lock(&IN_MEMORY);
        if let Some(held) = in_memory.find(|held| held.0 == self.key) {
            held.1 = contents.into();
        } else if !matches!(written, Some(Ok(()))) {
            in_memory.insert((self.key, contents.into()));
            in_memory.trim(MAX_MEMORY_BYTES, |held| held.1.len().max(BLOCK_BYTES));
        }
        written.unwrap_or(Ok(()))
    }

    fn read_file(&self) -> Option<Vec<u8>> {
        let path = self.path_in(self.folder.as_ref()?);
        let whole = fs::read(&path).ok()?;
        // The time of a file is that of its last use, where we are allowed to set it.
        _ = fs::File::open(path).and_then(|file| file.set_modified(SystemTime::now()));
        let (checksum, contents) = whole.split_first_chunk()?;
        (self.checksum(contents) == *checksum).then(|| contents.to_vec())
    }

    /// Other processes see the whole entry or none of it.
    fn write_file(&self, folder: &Path, contents: &[u8]) -> io::Result<()> {
        let write = || -> io::Result<()> {
            fs::DirBuilder::new().recursive(true).mode(0o700).create(folder)?;
            // With this name, pruning also finds what a killed process has left.
            let prefix = format!("{}.", self.key);
            let mut file = tempfile::NamedTempFile::with_prefix_in(prefix, folder)?;
            file.write_all(&[&self.checksum(contents), contents].concat())?;
            file.persist(self.path_in(folder))?;
            prune(folder, self.shelf.max_bytes())
        };
        write().map_err(|error| io::Error::other(format!("{}: {error}", folder.display())))
    }

    fn path_in(&self, folder: &Path) -> PathBuf {
        folder.join(format!("{}.{}", self.key, self.shelf.extension()))
    }

    fn checksum(&self, contents: &[u8]) -> [u8; blake3::OUT_LEN] {
        blake3::keyed_hash(self.key.as_bytes(), contents).into()
    }
}

/// The cache only saves time, so a failure to write to it is no error.
pub(crate) fn note_failure(written: io::Result<()>) {
    if let Err(error) = written {
        log::info!("a result could not be cached in {error}");
    }
}

/// Keeps the newest entries that fit in `limit_bytes`. Files of other names are left alone.
fn prune(folder: &Path, limit_bytes: usize) -> io::Result<()> {
    let describe = |file: fs::DirEntry| {
        blake3::Hash::from_hex(file.file_name().to_str()?.split_once('.')?.0).ok()?;
        let metadata = file.metadata().ok()?;
        let bytes = (metadata.len() as usize).max(1).next_multiple_of(BLOCK_BYTES);
        Some((metadata.modified().ok()?, bytes, file.path()))
    };
    let mut entries: Vec<_> = fs::read_dir(folder)?.flatten().filter_map(describe).collect();
    entries.sort_unstable();
    let mut total_bytes = 0;
    for (_, bytes, path) in entries.into_iter().rev() {
        total_bytes += bytes;
        if total_bytes > limit_bytes {
            // Another process may have removed it first.
            _ = fs::remove_file(path);
        }
    }
    Ok(())
}

/// `None` when the cache is off.
pub fn cache_folder() -> Option<PathBuf> {
    let absolute = |name| env::var_os(name).map(PathBuf::from).filter(|path| path.is_absolute());
    match env::var_os("DFTOPS_CACHE_DIR") {
        Some(chosen) => Some(PathBuf::from(chosen)).filter(|path| !path.as_os_str().is_empty()),
        None => absolute("XDG_CACHE_HOME")
            .or_else(|| Some(absolute("HOME")?.join(".cache")))
            .map(|cache| cache.join("dftops")),
    }
}

#[cfg(test)]
mod tests {
    use std::time::Duration;

    use super::*;

    #[test]
    fn pruning_removes_the_idle_entries_and_no_other_file() {
        let folder = tempfile::tempdir().unwrap();
        let entries = [1, 2, 3].map(|age: u8| {
            let entry =
                Entry { folder: Some(folder.path().into()), ..Entry::new(Shelf::Kernels, [[age]]) };
            entry.write(&[age; 68]).unwrap();
            let file = fs::File::open(entry.path_in(folder.path())).unwrap();
            file.set_modified(SystemTime::now() - Duration::from_secs(60) * age.into()).unwrap();
            entry
        });
        let foreign = folder.path().join("mine.cubin");
        fs::write(&foreign, [0; 999]).unwrap();
        assert!(entries[2].read().is_some());

        prune(folder.path(), 2 * BLOCK_BYTES).unwrap();
        assert_eq!(entries.map(|entry| entry.read().is_some()), [true, false, true]);
        assert!(foreign.exists());
    }

    #[test]
    fn what_cannot_be_written_stays_in_memory() {
        let file = tempfile::NamedTempFile::new().unwrap();
        let entry =
            Entry { folder: Some(file.path().into()), ..Entry::new(Shelf::Verdicts, ["a"]) };
        for contents in [b"first", b"later"] {
            assert!(entry.write(contents).is_err());
            assert_eq!(entry.read().unwrap(), contents);
        }
    }
}
