//! A tensor cache in a folder.

use std::fs;
use std::io::Write;
use std::path::Path;

use super::manifest::damaged;
use super::{Encoding, Manifest, Shard, TensorCache};
use dftops_files::{Folder, replace_file};

use dftops_runtime::{Device, Error, Named, Tensor, in_file};

const MANIFEST_NAME: &str = "tensor-cache.json";

/// How much of the shards has been read or written. It is told before the first, and after each.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Progress {
    pub done_bytes: u64,
    pub total_bytes: u64,
}

/// How [`TensorCache::save`] writes.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct SaveOptions {
    /// Raw by default.
    pub encoding: Encoding,
    /// The most in a shard, unless one tensor is larger. 32 MiB by default.
    pub shard_bytes: usize,
    /// JSON. An empty object by default.
    pub metadata: String,
}

impl Default for SaveOptions {
    fn default() -> Self {
        Self { encoding: Encoding::Raw, shard_bytes: 32 << 20, metadata: "{}".into() }
    }
}

impl TensorCache {
    /// Adds the tensors of a cache, on `device`. `path` is its folder, or its manifest.
    ///
    /// On any error, which `progress` may give to cancel, nothing is added.
    pub fn load(
        &mut self,
        path: impl AsRef<Path>,
        device: &Device,
        mut progress: impl FnMut(Progress) -> Result<(), Error>,
    ) -> Result<Manifest, Error> {
        let path = path.as_ref();
        let path = if path.is_dir() { &path.join(MANIFEST_NAME) } else { path };
        let manifest = read_manifest(path)?;
        let total_bytes =
            manifest.shards().iter().map(Shard::size_bytes).fold(0, u64::saturating_add);
        let (mut loaded, mut done_bytes) = (Named::new(), 0);
        progress(Progress { done_bytes, total_bytes })?;
        for shard in manifest.shards() {
            let tensors = in_file(&path.with_file_name(shard.path()), || {
                let file = Folder::of(path).file(shard.path())?;
                let file = file.ok_or_else(|| damaged("the shard is outside its folder"))?;
                shard.check_size(fs::metadata(&file)?.len())?;
                shard.tensors(&fs::read(&file)?)
            });
            for (name, tensor) in tensors? {
                if loaded.contains_key(&name) {
                    return in_file(path, || Err(damaged(format!("{name:?} is listed twice"))));
                }
                loaded.insert(name, tensor.to(device)?);
            }
            done_bytes += shard.size_bytes();
            progress(Progress { done_bytes, total_bytes })?;
        }
        self.tensors.append(&mut loaded);
        Ok(manifest)
    }

    /// Writes all the tensors to `folder`, which is made if need be.
    ///
    /// A cache that was there stays whole until the new one is: shards are named by their contents,
    /// and the manifest is replaced last. Then the shards that an earlier save left are removed.
    pub fn save(
        &self,
        folder: impl AsRef<Path>,
        options: &SaveOptions,
        mut progress: impl FnMut(Progress) -> Result<(), Error>,
    ) -> Result<(), Error> {
        let (folder, mut manifest) = (folder.as_ref(), Manifest::new(&options.metadata)?);
        in_file(folder, || Ok(fs::create_dir_all(folder)?))?;
        let total_bytes = self.iter().map(|(_, tensor)| options.stored_bytes(tensor) as u64).sum();
        let mut done_bytes = 0;
        progress(Progress { done_bytes, total_bytes })?;
        for tensors in self.in_shards(options) {
            let (shard, bytes) = manifest.add_shard(&tensors, options.encoding)?;
            write(&folder.join(shard.path()), &bytes)?;
            done_bytes += shard.size_bytes();
            progress(Progress { done_bytes, total_bytes })?;
        }
        let path = folder.join(MANIFEST_NAME);
        let earlier = read_manifest(&path);
        write(&path, &serde_json::to_vec_pretty(&manifest).map_err(damaged)?)?;

        let is_kept = |old: &Shard| manifest.shards().iter().any(|new| new.path() == old.path());
        for old in earlier.iter().flat_map(Manifest::shards) {
            if old.is_named_by_us() && !is_kept(old) {
                // The new cache is whole even if this one stays.
                _ = fs::remove_file(folder.join(old.path()));
            }
        }
        Ok(())
    }

    fn in_shards(&self, options: &SaveOptions) -> Vec<Vec<(&str, &Tensor)>> {
        let (mut shards, mut filled_bytes) = (Vec::<Vec<_>>::new(), 0);
        for entry @ (_, tensor) in self.iter() {
            filled_bytes += options.stored_bytes(tensor);
            match shards.last_mut() {
                Some(shard) if filled_bytes <= options.shard_bytes => shard.push(entry),
                _ => {
                    shards.push(vec![entry]);
                    filled_bytes = options.stored_bytes(tensor);
                }
            }
        }
        shards
    }
}

impl SaveOptions {
    fn stored_bytes(&self, tensor: &Tensor) -> usize {
        tensor.len() * self.encoding.stored(tensor.dtype()).size_bytes()
    }
}

fn read_manifest(path: &Path) -> Result<Manifest, Error> {
    in_file(path, || Manifest::from_bytes(&fs::read(path)?))
}

fn write(path: &Path, bytes: &[u8]) -> Result<(), Error> {
    in_file(path, || replace_file(path, |mut file| Ok(file.write_all(bytes)?)))
}
