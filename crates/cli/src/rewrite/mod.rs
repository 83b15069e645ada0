//! `dftops rewrite`

pub mod check;
mod output;

use std::ffi::OsString;
use std::fs;
use std::path::PathBuf;

use anyhow::{Context, Result};
use clap::Args;
use clap::builder::PossibleValuesParser;
use dftops_files::Folder;
use dftops_onnx::proto::ModelProto;
use dftops_onnx::rewrite::{Report, Rewritten, Target};

use crate::inputs::{self, Source};
use crate::{Status, files};

#[derive(Args)]
pub struct Options {
    /// The model, which is only read
    #[arg(value_name = "IN.onnx")]
    input: PathBuf,
    /// Where to write the new model. Its external data goes beside it, in OUT.onnx.data
    #[arg(short, long, value_name = "OUT.onnx")]
    output: PathBuf,
    /// The host that will run it. `portable` writes standard operators only.
    #[arg(long = "for", value_name = "HOST", value_parser = PossibleValuesParser::new(Target::NAMES))]
    target: String,
    /// Run each rewritten part against the original first, and write nothing if they differ
    #[arg(long)]
    check: bool,
    /// Inputs for --check, as `run` takes them. The others are seeded noise
    #[arg(long = "input", value_name = "FILE", requires = "check")]
    inputs: Vec<OsString>,
    /// The shape that --check gives an input, or a value that it cannot compute, as NAME=2x3x64x64
    #[arg(long, requires = "check", value_parser = check::parse_shape)]
    shape: Vec<check::Shape>,
}

pub fn rewrite(options: &Options) -> Result<Status> {
    let Options { input, output, target, .. } = options;
    let (bytes, folder) = (fs::read(input).with_context(|| files::name(input))?, Folder::of(input));
    let mut rewritten = Rewritten::new(&bytes, target.parse()?, Some(&folder))
        .with_context(|| files::name(input))?;
    show(&rewritten.report);
    let mut original = ModelProto::read(&bytes)?;
    let interface = dftops_import::check::interface(&original);
    let given = Source::parse_all(&interface, &options.inputs)?;
    let mut sources = files::data_files(&mut original, input);
    sources.extend(given.iter().map(|source| source.path.into()).chain([input.clone()]));
    // Without a check, this copy of the weights goes before the output is put together.
    if let Some(original) = options.check.then_some(original) {
        let inputs = inputs::read(&interface, &given)?;
        let agree = check::agree(original, rewritten.model(), &folder, inputs, &options.shape);
        if !agree.with_context(|| format!("{}: it cannot be checked", input.display()))? {
            log::error!("the rewritten model gives other values, and is not written");
            return Ok(Status::WrongResult);
        }
    }
    output::write(&mut rewritten, input, &sources, output)?;
    Ok(Status::Good)
}

fn show(report: &Report) {
    for (kind, lines) in
        [("fused", &report.fused), ("mended", &report.repaired), ("left", &report.left)]
    {
        lines.iter().for_each(|line| say!("{kind:7} {line}"));
    }
    if report.written_out > 0 {
        say!("spelt   {} of our nodes in standard operators", report.written_out);
    }
    let (before, after) = (&report.nodes_before, &report.nodes_after);
    if !report.is_changed {
        say!("same    there is nothing to rewrite");
        return;
    }
    say!("nodes   {} before, {} after", before.total(), after.total());
    for (kind, change) in [("gone", before.beyond(after)), ("new", after.beyond(before))] {
        if change.total() > 0 {
            say!("{kind:7} {change}");
        }
    }
}
