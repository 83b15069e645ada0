//! `dftops tune`

use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use anyhow::{Context, Result, anyhow, ensure};
use clap::{ArgGroup, Args};
use dftops_core::Call;
use dftops_cuda::bench::{Buffering, Times};
use dftops_cuda::{Choice, Error, Gpu, Job, Stream, cache_folder, tune};
use dftops_files::Folder;
use dftops_import::check::{self, Given};
use dftops_onnx::rewrite::{Setting, Target, rewrite};
use dftops_runtime::{Len, ShapeText, record_calls};

use crate::rewrite::check::{Shape, check_fits, parse_shape};
use crate::timings::{SaveOption, microseconds};
use crate::workload::Workload;
use crate::{Status, files};

#[derive(Args)]
#[command(group(ArgGroup::new("subject").required(true).args(["model", "shape", "standard"])))]
pub struct Options {
    /// Tune each transform of this model, as exported or as rewritten
    #[arg(value_name = "MODEL.onnx")]
    model: Option<PathBuf>,
    /// The shape of an input that has free axes, as NAME=2x3x64x64
    #[arg(long, value_name = "NAME=SHAPE", value_parser = parse_shape, conflicts_with_all = ["shape", "standard"])]
    input_shape: Vec<Shape>,
    #[command(flatten)]
    workload: Workload,
    /// Tune the standard shapes of `bench`
    #[arg(long)]
    standard: bool,
    /// The time for the whole search. With 0, it only readies and times each strategy
    #[arg(long, default_value_t = 60)]
    seconds: u32,
    #[command(flatten)]
    save: SaveOption,
}

pub fn run(options: &Options) -> Result<Status> {
    let deadline = Instant::now() + Duration::from_secs(options.seconds.into());
    let folder =
        cache_folder().context("there is nowhere to store winners; set DFTOPS_CACHE_DIR")?;
    let gpu = Gpu::open(0).context("tuning needs an NVIDIA GPU")?;
    let stream = Stream::new(gpu.context()?)?;
    say!("device  {}", gpu.name()?);
    let (jobs, mut timings) = (jobs(options)?, options.save.open(gpu.name()?)?);

    let mut status = Status::Good;
    for (position, (subject, job)) in jobs.iter().enumerate() {
        say!("{:7} {subject}", format!("{}/{}", position + 1, jobs.len()));
        let share =
            deadline.saturating_duration_since(Instant::now()) / (jobs.len() - position) as u32;
        let mut saved = Ok(());
        let mut progress = |choice: Choice, outcome: Result<&Times, &Error>| match outcome {
            Ok(times) => {
                say!("timed   {:>10} us  {choice}", microseconds(times));
                if saved.is_ok() {
                    saved = timings.add(subject, Buffering::Rotating, &choice.to_string(), times);
                }
            }
            Err(error) => {
                log::warn!("{choice} cannot be used: {error}");
                if matches!(error, Error::Unproven { .. }) {
                    status = Status::WrongResult;
                }
            }
        };
        let ranking = tune::search(&stream, job, Instant::now() + share, &mut progress);
        let ranking = ranking.context(subject.clone())?;
        saved?;
        let (winner, times) =
            ranking.first().with_context(|| format!("{subject}: no strategy takes it"))?;
        say!("winner  {:>10} us  {winner}", microseconds(times));
    }
    say!("stored  in {}", folder.display());
    Ok(status)
}

/// The different transforms that were asked for, each with its description.
fn jobs(options: &Options) -> Result<Vec<(String, Job)>> {
    let described = |workload: &Workload| anyhow::Ok((workload.to_string(), workload.call()?));
    let calls = match &options.model {
        Some(path) => {
            let calls = calls_of(path, &options.input_shape)?;
            calls.into_iter().map(|call| (describe(&call), call)).collect()
        }
        None if options.standard => {
            Workload::standard().iter().map(described).collect::<Result<_>>()?
        }
        None => vec![described(&options.workload)?],
    };
    let mut jobs: Vec<(String, Job)> = Vec::new();
    for (subject, call) in calls {
        let job = Job::call(&call)?;
        if job.transforms() && job.signals() > 0 && jobs.iter().all(|(_, known)| *known != job) {
            jobs.push((subject, job));
        }
    }
    ensure!(!jobs.is_empty(), "there is no transform to tune");
    Ok(jobs)
}

/// Runs the model once on the CPU, as far as its last transform, to learn their shapes.
fn calls_of(path: &Path, shapes: &[Shape]) -> Result<Vec<Call>> {
    let (mut model, folder) = (files::read_model_proto(path)?, Folder::of(path));
    for shape @ (name, _) in shapes {
        ensure!(check::has_value(&model, name), "--input-shape: the model has no input {name:?}");
        check_fits(&model, shape)?;
    }
    let given = Given { shapes: shapes.iter().cloned().collect(), ..Given::default() };
    for input in check::interface(&model).inputs {
        let is_fixed = input.shape.as_ref().is_some_and(|lens| !lens.contains(&Len::Free));
        ensure!(
            is_fixed || given.shapes.contains_key(&input.name),
            "input {:?} has free axes; give the shape to tune for, as --input-shape {}=1x3x512x512",
            input.name,
            input.name.escape_debug()
        );
    }
    let rewritten = rewrite(&mut model, Target::OnnxRuntime, &Setting::of(Some(&folder)));
    rewritten.with_context(|| files::name(path))?;
    let (failures, calls) = record_calls(|| check::run_our_nodes(&model, Some(&folder), &given));
    for (name, error) in failures.into_iter().filter_map(|it| Some((it.name, it.error?))) {
        log::warn!("the transform that makes {name:?} is not tuned: {:#}", anyhow!(error));
    }
    Ok(calls)
}

fn describe(call: &Call) -> String {
    let [from, to] = [call.input(), call.output()].map(|layout| {
        let kind = if layout.element().is_complex() { "complex" } else { "real" };
        format!("{} {kind}", ShapeText(layout.shape()))
    });
    format!("{from} to {to}, {}", call.input().element().dtype())
}
