//! `dftops run`

use std::ffi::OsString;
use std::path::PathBuf;
use std::time::Instant;

use anyhow::{Context, Result, bail};
use clap::Args;
use dftops_runtime::{Device, Input, Named, Program, Vm};

use crate::device::DeviceOption;
use crate::inputs::{self, Source};
use crate::output::Output;
use crate::{files, profile};

#[derive(Args)]
pub struct Options {
    #[arg(value_name = "MODEL.onnx")]
    model: PathBuf,
    /// FILE.npz, whose keys are the input names, or NAME=FILE.npy, or NAME=FILE.pb. Without any,
    /// the inputs are seeded noise
    #[arg(long, value_name = "FILE")]
    input: Vec<OsString>,
    /// Write the outputs to FILE.npz, keyed by their names, or the only one to FILE.npy or FILE.pb
    #[arg(long, value_name = "FILE")]
    output: Option<PathBuf>,
    /// List the time that each operator takes, and where it runs
    #[arg(long)]
    profile: bool,
    #[command(flatten)]
    device: DeviceOption,
}

pub fn run(options: &Options) -> Result<()> {
    let (program, model) = (files::read_model(&options.model)?, || files::name(&options.model));
    let sources = Source::parse_all(&program, &options.input)?;
    let output = options.output.as_deref().map(|path| {
        let mut read = vec![options.model.clone()];
        read.extend(sources.iter().map(|source| source.path.into()));
        // This reads the model again, which a pipe does not allow.
        if path.exists() && options.model.is_file() {
            read.extend(files::data_files(
                &mut files::read_model_proto(&options.model)?,
                &options.model,
            ));
        }
        Output::new(path, &program.outputs, &read)
    });
    let output = output.transpose()?;
    let (inputs, origin) = match &sources[..] {
        [] => (program.seeded_inputs().with_context(model)?, " (seeded)"),
        _ => (read_inputs(&program, &sources)?, ""),
    };
    let device = options.device.open()?;
    for (name, tensor) in &inputs {
        say!("input   {}: {tensor}{origin}", name.escape_debug());
    }

    let (vm, host) = (Vm::new(&program, &device).with_context(model)?, Device::cpu()?);
    let timed_run = || {
        let start = Instant::now();
        let outputs = vm.run(&inputs).with_context(model)?;
        let outputs =
            outputs.iter().map(|output| output.to(&host)).collect::<Result<Vec<_>, _>>()?;
        anyhow::Ok((start.elapsed().as_secs_f64() * 1e3, outputs))
    };
    let (first_ms, _) = timed_run()?;
    let steps = options.profile.then(|| vm.profile(&inputs)).transpose().with_context(model)?;
    let (second_ms, outputs) = timed_run()?;
    let outputs = program.outputs.iter().map(String::as_str).zip(&outputs);
    for (name, tensor) in outputs.clone() {
        say!("output  {}: {tensor}", name.escape_debug());
    }
    say!(
        "time    {second_ms:.3} ms from host memory to host memory ({first_ms:.3} ms with planning)"
    );

    if let Some(steps) = steps {
        profile::show(&steps, &device);
    }

    if let Some(output) = output {
        output.write(outputs.collect())?;
        say!("wrote   {}", output.path.display());
    }
    Ok(())
}

fn read_inputs(program: &Program, sources: &[Source]) -> Result<Named> {
    let inputs = inputs::read(program, sources)?;
    match program.required_inputs().find(|input| !inputs.contains_key(&input.name)) {
        Some(Input { name, .. }) => {
            bail!("input {name:?} is missing; pass --input {}=FILE.npy", name.escape_debug())
        }
        None => Ok(inputs),
    }
}
