//! Writes a file whole or not at all.

use std::fs::{self, File};
use std::io;
use std::path::Path;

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
