//! Compiled kernels on disk. A file is named by a hash of all that went into its cubin, and holds
//! a checksum, then the cubin. The cache only saves time, so its failures are not errors.

use std::io::{self, Write};
use std::os::unix::fs::DirBuilderExt;
use std::path::{Path, PathBuf};
use std::time::SystemTime;
use std::{env, fs};

/// Beyond this, the kernels that were used longest ago are removed. It is some thousands of them.
const MAX_BYTES: u64 = 256 << 20;

pub(super) struct Entry {
    key: blake3::Hash,
    /// `None` when the cache is off.
    folder: Option<PathBuf>,
}

impl Entry {
    pub fn new<'a>(inputs: impl Iterator<Item = &'a str>) -> Self {
        let mut hasher = blake3::Hasher::new();
        for input in inputs {
            hasher.update(input.as_bytes()).update(b"\0");
        }
        Self { key: hasher.finalize(), folder: folder() }
    }

    /// `None` if the entry is missing or damaged.
    pub fn read(&self) -> Option<Vec<u8>> {
        let path = self.path()?;
        let contents = fs::read(&path).ok()?;
        // The time of a file is that of its last use, where we are allowed to set it.
        _ = fs::File::open(path).and_then(|file| file.set_modified(SystemTime::now()));
        let (checksum, cubin) = contents.split_first_chunk()?;
        (self.checksum(cubin) == *checksum).then(|| cubin.to_vec())
    }

    /// Other processes see the whole entry or none of it.
    pub fn write(&self, cubin: &[u8]) {
        let (Some(folder), Some(path)) = (&self.folder, self.path()) else { return };
        let write = || -> io::Result<()> {
            fs::DirBuilder::new().recursive(true).mode(0o700).create(folder)?;
            let mut file = tempfile::NamedTempFile::new_in(folder)?;
            file.write_all(&[&self.checksum(cubin), cubin].concat())?;
            file.persist(&path)?;
            prune(folder, MAX_BYTES)
        };
        if let Err(error) = write() {
            log::info!("a kernel could not be cached in {}: {error}", folder.display());
        }
    }

    fn path(&self) -> Option<PathBuf> {
        Some(self.folder.as_ref()?.join(format!("{}.cubin", self.key)))
    }

    fn checksum(&self, cubin: &[u8]) -> [u8; blake3::OUT_LEN] {
        blake3::keyed_hash(self.key.as_bytes(), cubin).into()
    }
}

/// Keeps the newest entries that fit in `limit_bytes`. Files of other names are left alone.
fn prune(folder: &Path, limit_bytes: u64) -> io::Result<()> {
    let describe = |file: fs::DirEntry| {
        blake3::Hash::from_hex(file.file_name().to_str()?.strip_suffix(".cubin")?).ok()?;
        let metadata = file.metadata().ok()?;
        Some((metadata.modified().ok()?, metadata.len(), file.path()))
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

fn folder() -> Option<PathBuf> {
    let absolute = |name| env::var_os(name).map(PathBuf::from).filter(|path| path.is_absolute());
    let root = match env::var_os("DFTOPS_CACHE_DIR") {
        Some(chosen) => Some(PathBuf::from(chosen)).filter(|path| !path.as_os_str().is_empty()),
        None => absolute("XDG_CACHE_HOME")
            .or_else(|| Some(absolute("HOME")?.join(".cache")))
            .map(|cache| cache.join("dftops")),
    };
    Some(root?.join("kernels"))
}

#[cfg(test)]
mod tests {
    use std::time::Duration;

    use super::*;

    #[test]
    fn pruning_removes_the_idle_entries_and_no_other_file() {
        let folder = tempfile::tempdir().unwrap();
        let entries = [1, 2, 3].map(|age: u8| {
            let entry = Entry { key: blake3::hash(&[age]), folder: Some(folder.path().into()) };
            entry.write(&[age; 68]);
            let file = fs::File::open(entry.path().unwrap()).unwrap();
            file.set_modified(SystemTime::now() - Duration::from_secs(60) * age.into()).unwrap();
            entry
        });
        let foreign = folder.path().join("mine.cubin");
        fs::write(&foreign, [0; 999]).unwrap();
        assert!(entries[2].read().is_some());

        prune(folder.path(), 250).unwrap();
        assert_eq!(entries.map(|entry| entry.read().is_some()), [true, false, true]);
        assert!(foreign.exists());
    }
}
