//! The file that `--save` adds each timing to.

use std::fs::File;
use std::io::Write;
use std::path::PathBuf;

use anyhow::{Context, Result};
use clap::Args;
use dftops_cuda::bench::{Buffering, Times};

use crate::files;

#[derive(Args)]
pub struct SaveOption {
    /// Add every timing to this file, as a line of JSON
    #[arg(long, value_name = "FILE.jsonl", value_parser = parse_path)]
    save: Option<PathBuf>,
}

/// A slip must not add lines to a model.
fn parse_path(text: &str) -> Result<PathBuf, &'static str> {
    let path = PathBuf::from(text);
    if files::extension(&path) == "jsonl" { Ok(path) } else { Err("its name must end in .jsonl") }
}

impl SaveOption {
    pub fn open(&self, device: String) -> Result<Timings> {
        let open = |path: &PathBuf| {
            File::options().create(true).append(true).open(path).with_context(|| files::name(path))
        };
        Ok(Timings { file: self.save.as_ref().map(open).transpose()?, device })
    }
}

/// Each line is written at once, so a run that is cut short loses nothing.
pub struct Timings {
    file: Option<File>,
    device: String,
}

impl Timings {
    pub fn add(
        &mut self,
        transform: &str,
        buffers: Buffering,
        contender: &str,
        times: &Times,
    ) -> Result<()> {
        let Some(file) = &mut self.file else { return Ok(()) };
        let line = serde_json::json!({
            "device": self.device,
            "transform": transform,
            "buffers": buffers.to_string(),
            "contender": contender,
            "microseconds": Vec::from_iter(times.0.iter().map(|time| time.as_nanos() as f64 / 1e3)),
        });
        file.write_all(format!("{line}\n").as_bytes()).context("--save")
    }
}

/// The median.
pub fn microseconds(times: &Times) -> String {
    format!("{:.1}", times.median().as_secs_f64() * 1e6)
}
