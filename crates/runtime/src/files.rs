//! Writing files whole, keeping to a folder, and naming files in errors.

use std::fs::{self, File};
use std::io;
use std::path::{Component, Path, PathBuf};

use crate::Error;

/// Has `write` fill the file at `path`. If that fails, or the process ends, the file is as it was.
pub fn replace_file<E: From<io::Error>>(
    path: &Path,
    write: impl FnOnce(&File) -> Result<(), E>,
) -> Result<(), E> {
    // Renaming would replace a link, or a device such as /dev/null.
    let path = fs::canonicalize(path).unwrap_or_else(|_| path.into());
    let existing = fs::metadata(&path).ok();
    if existing.as_ref().is_some_and(|existing| !existing.is_file()) {
        return write(&File::create(path)?);
    }
    let mut builder = tempfile::Builder::new();
    #[cfg(unix)]
    builder.permissions(std::os::unix::fs::PermissionsExt::from_mode(0o666));
    if let Some(existing) = existing {
        builder.permissions(existing.permissions());
    }
    let file = builder.tempfile_in(path.with_file_name("."))?;
    write(file.as_file())?;
    file.as_file().sync_all()?;
    file.persist(path).map_err(|failure| failure.error)?;
    Ok(())
}

/// Where the files that a model or a manifest names may lie.
#[derive(Clone, Debug)]
pub struct Folder {
    path: PathBuf,
    /// Where the file that names them really lies, if it is known.
    behind_link: Option<PathBuf>,
}

impl Folder {
    pub fn new(path: &Path) -> Self {
        Self { path: path.join("."), behind_link: None }
    }

    /// The folder of a file. If that is a link, its neighbours may be links into the same folder.
    pub fn of(file: &Path) -> Self {
        let behind_link = file.canonicalize().ok().and_then(|real| Some(real.parent()?.into()));
        Self { path: file.with_file_name("."), behind_link }
    }

    /// The real file that `name` leads to, unless `..` or a link leads outside. In a hub's cache the
    /// files are links into a store of blobs, so that store counts as inside.
    pub fn file(&self, name: &str) -> io::Result<Option<PathBuf>> {
        let mut steps = Path::new(name).components();
        if !steps.all(|step| matches!(step, Component::Normal(_) | Component::CurDir)) {
            return Ok(None);
        }
        let (folder, path) = (self.path.canonicalize()?, self.path.join(name).canonicalize()?);
        let snapshots = folder.ancestors().find(|above| above.ends_with("snapshots"));
        let store = snapshots.map(|snapshots| snapshots.with_file_name("blobs"));
        let is_inside = self.behind_link.iter().chain([&folder]).any(|it| path.starts_with(it))
            || store.is_some_and(|it| path.parent() == Some(&it));
        Ok((is_inside && path.is_file()).then_some(path))
    }
}

/// Does `work`, whose error is then said to be about `path`.
pub(crate) fn in_file<T>(path: &Path, work: impl FnOnce() -> Result<T, Error>) -> Result<T, Error> {
    work().map_err(|error| Error::File { path: path.into(), source: error.into() })
}
