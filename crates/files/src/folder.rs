//! Keeps the files that another file names inside its folder.

use std::io;
use std::path::{Component, Path, PathBuf};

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
