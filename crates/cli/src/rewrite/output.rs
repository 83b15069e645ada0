//! Writes a rewritten model, and a data file that is its alone.

use std::ffi::OsStr;
use std::fs;
use std::io::{self, Write};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use dftops_files::{Folder, replace_file};
use dftops_onnx::rewrite::{Rewritten, data_files, gather_data};

use crate::files;

/// `sources` are all the files that the command reads.
pub fn write(
    rewritten: &mut Rewritten,
    input: &Path,
    sources: &[PathBuf],
    output: &Path,
) -> Result<()> {
    let is_read = |path: &Path| sources.iter().any(|source| files::is_same_file(source, path));
    ensure!(
        !is_read(output),
        "{}: this is part of the input; name another output",
        output.display()
    );
    // The data goes where the model really lies.
    let real = output.canonicalize().unwrap_or_else(|_| output.into());
    let stem = format!("{}.data", real.file_name().map(OsStr::to_string_lossy).unwrap_or_default());
    let mut earlier = earlier_data(&real, &stem);
    earlier.retain(|path| !is_read(path));
    // A file that the earlier output does not name may be a renamed model's.
    let is_free = |path: PathBuf| path.symlink_metadata().is_err() || earlier.contains(&path);
    let mut names = [stem.clone()].into_iter().chain((1..).map(|count| format!("{stem}.{count}")));
    let name = names.find(|name| is_free(real.with_file_name(name))).unwrap_or_default();

    let data = rewritten.move_data(|model| gather_data(model, &Folder::of(input), &name));
    let data = data.transpose().with_context(|| files::name(input))?;
    let bytes = rewritten.bytes().with_context(|| files::name(input))?;
    // Both new files are whole before the earlier data goes, and it goes before either takes its
    // place. So no model is ever seen with another's data.
    let write_model = || {
        replace_file(output, |mut file| {
            file.write_all(&bytes)?;
            earlier.iter().try_for_each(|path| file.sync_all().and_then(|()| fs::remove_file(path)))
        })
    };
    let is_stream = real.exists() && !real.is_file();
    ensure!(
        data.is_none() || !is_stream || real == Path::new("/dev/null"),
        "{}: the model has external data, which must go beside a file; name a file",
        output.display()
    );
    match data.filter(|_| !is_stream) {
        Some(data) => {
            let path = real.with_file_name(name);
            let written: io::Result<_> = replace_file(&path, |file| {
                data.write(file).and_then(|()| file.sync_all()).and_then(|()| write_model())
            });
            written.with_context(|| files::name(output))?;
            say!("wrote   {}", path.display());
        }
        None => write_model().with_context(|| files::name(output))?,
    }
    say!("wrote   {}", output.display());
    Ok(())
}

/// The data files of the model that is about to be replaced, if they are named after it.
fn earlier_data(model: &Path, stem: &str) -> Vec<PathBuf> {
    let earlier = model.is_file().then(|| files::read_model_proto(model).ok()).flatten();
    let mut names = earlier.map(|mut model| data_files(&mut model)).unwrap_or_default();
    names.retain(|name| {
        let count = name.strip_prefix(stem).and_then(|rest| rest.strip_prefix('.'));
        name == stem || count.is_some_and(|count| count.parse::<u32>().is_ok())
    });
    let paths = names.into_iter().map(|name| model.with_file_name(name));
    paths.filter(|path| path.symlink_metadata().is_ok_and(|file| file.is_file())).collect()
}
