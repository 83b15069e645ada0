//! The files that hold a model's weights, which must lie beside whichever model names them.

use std::collections::BTreeMap;
use std::fs::{self, File};
use std::io::{self, BufRead, BufReader};
use std::os::unix::fs::MetadataExt;
use std::path::Path;

use anyhow::{Context, Result, ensure};
use dftops_onnx::proto::External;
use dftops_onnx::rewrite::Rewritten;
use dftops_runtime::files::replace_file;

use crate::files;

/// Copies the data files to the output's folder, if that is another. No file that is there is replaced.
pub fn keep_reachable(rewritten: &mut Rewritten, input: &Path, output: &Path) -> Result<()> {
    let (from, to) = (input.with_file_name("."), output.with_file_name("."));
    let locations = rewritten.external_files();
    for read in locations.iter().map(|location| from.join(location)).chain([input.into()]) {
        ensure!(
            !is_same_file(&read, output),
            "{}: this is part of the input; name another output",
            output.display()
        );
    }
    if locations.is_empty() || is_same_file(&from, &to) {
        return Ok(());
    }
    ensure!(to.is_dir(), "{}: there is no such folder", to.display());
    let mut moves = BTreeMap::new();
    for location in locations {
        let source = External { location: &location, offset_bytes: 0 }
            .path(&from)
            .with_context(|| files::name(input))?;
        let mut names =
            [location.clone()].into_iter().chain((1..).map(|count| format!("{location}.{count}")));
        let is_usable = |name: &String| {
            let path = to.join(name);
            path.file_name() != output.file_name()
                && (path.symlink_metadata().is_err()
                    || has_same_bytes(&source, &path).unwrap_or(false))
        };
        let name = names.find(is_usable).unwrap_or_default();
        let copy = to.join(&name);
        if !copy.exists() {
            fs::create_dir_all(copy.parent().unwrap_or(&to))
                .and_then(|()| {
                    replace_file(&copy, |mut file| {
                        io::copy(&mut File::open(&source)?, &mut file).map(drop)
                    })
                })
                .with_context(|| files::name(&copy))?;
            say!("copied  {name:?}");
        }
        moves.insert(location, name);
    }
    rewritten.relocate(&moves);
    Ok(())
}

fn is_same_file(a: &Path, b: &Path) -> bool {
    let identity = |path| fs::metadata(path).ok().map(|file| (file.dev(), file.ino()));
    identity(a).is_some_and(|a| identity(b) == Some(a))
}

fn has_same_bytes(a: &Path, b: &Path) -> io::Result<bool> {
    if fs::metadata(a)?.len() != fs::metadata(b)?.len() {
        return Ok(false);
    }
    let (mut a, mut b) = (BufReader::new(File::open(a)?), BufReader::new(File::open(b)?));
    loop {
        let (left, right) = (a.fill_buf()?, b.fill_buf()?);
        let len = left.len().min(right.len());
        if len == 0 || left[..len] != right[..len] {
            return Ok(left.is_empty() && right.is_empty());
        }
        a.consume(len);
        b.consume(len);
    }
}
