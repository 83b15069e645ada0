//! `dftops bench`

mod targets;

use std::time::Instant;

use anyhow::{Context, Result, bail, ensure};
use clap::Args;
use dftops_core::{Call, Layout};
use dftops_cpu::Cpu;
use dftops_cuda::bench::{self, Buffering, Results, Times};
use dftops_cuda::{Gpu, Job, Strategy, Stream};
use dftops_runtime::{DeviceKind, Tensor};
use targets::Ratios;

use crate::device::DeviceOption;
use crate::timings::{SaveOption, Timings, microseconds};
use crate::workload::Workload;

/// Without --shape, it times a standard set of shapes.
#[derive(Args)]
pub struct Options {
    #[command(flatten)]
    workload: Workload,
    /// How many times each contender is timed. The median counts
    #[arg(long, default_value_t = 20, value_parser = clap::value_parser!(u32).range(1..))]
    rounds: u32,
    #[command(flatten)]
    save: SaveOption,
    #[command(flatten)]
    device: DeviceOption,
}

const CPU_CONTENDERS: [&str; 3] = ["all cores", "one thread", "copy"];
const GPU_HEADINGS: [&str; 10] = [
    "buffers",
    "one-pass",
    "multi-pass",
    "cuFFT",
    "bare cuFFT",
    "copy",
    "vs cuFFT",
    "vs bare",
    "of copy",
    "target",
];

pub fn run(options: &Options) -> Result<()> {
    let is_standard = options.workload.shape.is_empty();
    let workloads = if is_standard { Workload::standard() } else { vec![options.workload.clone()] };
    let (device, rounds) = (options.device.open()?, options.rounds as usize);
    let stream = match device.kind() {
        DeviceKind::Cpu => None,
        DeviceKind::Cuda => Some(Stream::new(Gpu::open(device.ordinal())?.context()?)?),
        other => bail!("bench times the CPU and CUDA, and not {other}"),
    };
    let (mut timings, mut misses) = (options.save.open(device.to_string())?, Vec::new());
    let headings: &[&str] = if stream.is_some() { &GPU_HEADINGS } else { &CPU_CONTENDERS };
    print_row("", "times in microseconds", headings);
    for (position, workload) in workloads.iter().enumerate() {
        let (call, subject) = (workload.call()?, workload.to_string());
        ensure!(!call.input().is_empty(), "{workload}: there is nothing to time");
        let progress = format!("{}/{}", position + 1, workloads.len());
        let Some(stream) = &stream else {
            let all = time_on_cpu(Cpu::new(), &call, rounds).context(subject.clone())?;
            for (contender, times) in CPU_CONTENDERS.into_iter().zip(&all) {
                timings.add(&subject, Buffering::Warm, contender, times)?;
            }
            print_row(&progress, &subject, &all.each_ref().map(microseconds));
            continue;
        };
        for buffering in [Buffering::Warm, Buffering::Rotating] {
            let results = bench::time(stream, &Job::call(&call)?, buffering, rounds);
            let results = results.context(subject.clone())?;
            save(&mut timings, &subject, buffering, &results)?;
            let ratios = Ratios::of(&results).context("no strategy takes it")?;
            let missed = ratios.missed_targets(workload);
            let verdict =
                missed.as_ref().map_or("-", |it| if it.is_empty() { "met" } else { "missed" });
            print_row(&progress, &subject, &gpu_cells(buffering, &results, &ratios, verdict));
            let each = missed.into_iter().flatten();
            misses.extend(each.map(|miss| format!("{subject}, {buffering}: {miss}")));
        }
    }
    misses.iter().for_each(|miss| say!("missed  {miss}"));
    Ok(())
}

fn print_row(progress: &str, subject: &str, cells: &[impl AsRef<str>]) {
    let cells: String = cells.iter().map(|cell| format!("{:>11}", cell.as_ref())).collect();
    say!("{progress:7} {subject:36}{cells}");
}

fn save(timings: &mut Timings, subject: &str, buffering: Buffering, all: &Results) -> Result<()> {
    let choices = all.choices.iter().map(|(choice, times)| (choice.to_string(), times));
    let bare = all.bare_cufft.as_ref().map(|times| ("bare cuFFT".into(), times));
    let mut each = choices.chain(bare).chain([("copy".into(), &all.copy)]);
    each.try_for_each(|(contender, times)| timings.add(subject, buffering, &contender, times))
}

fn gpu_cells(buffering: Buffering, all: &Results, ratios: &Ratios, verdict: &str) -> Vec<String> {
    let times = Strategy::ALL.map(|strategy| all.of(strategy));
    let times = times.into_iter().chain([all.bare_cufft.as_ref(), Some(&all.copy)]);
    let speedup = |ratio: Option<f64>| ratio.map_or("-".into(), |ratio| format!("{ratio:.2}x"));
    let mut cells = vec![buffering.to_string()];
    cells.extend(times.map(|times| times.map_or("-".into(), microseconds)));
    cells.extend([ratios.to_cufft, ratios.to_bare].map(speedup));
    cells.extend([format!("{:.0}%", 100.0 * ratios.of_copy), verdict.into()]);
    cells
}

fn time_on_cpu(cpu: Cpu, call: &Call, rounds: usize) -> Result<[Times; 3]> {
    let noise = |layout: &Layout| {
        Tensor::seeded(
            layout.element().dtype().into(),
            &[layout.shape(), &[layout.element().scalars()]].concat(),
            0,
        )
        .and_then(|noise| noise.to_bytes())
    };
    let (input, mut output) = (noise(call.input())?, noise(call.output())?);
    let weights = call.operand().map(noise).transpose()?.unwrap_or_default();

    let mut all = [const { Times(Vec::new()) }; 3];
    // The first round plans.
    for round in 0..=rounds {
        for (contender, times) in
            [Some(cpu), Some(cpu.with_threads(1)), None].into_iter().zip(&mut all)
        {
            let (start, output) = (Instant::now(), &mut output[..]);
            if let Some(cpu) = contender {
                cpu.with_engine(|engine| engine.call(call, &input, &weights, output))??;
            } else {
                let size = output.len().min(input.len());
                std::hint::black_box(&mut output[..size]).copy_from_slice(&input[..size]);
            }
            times.0.extend((round > 0).then(|| start.elapsed()));
        }
    }
    Ok(all)
}
