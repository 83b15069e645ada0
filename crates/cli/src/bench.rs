//! `dftops bench`

use std::time::{Duration, Instant};

use anyhow::{Context, Result, bail, ensure};
use clap::Args;
use dftops_core::{Call, Layout};
use dftops_cpu::Cpu;
use dftops_cuda::bench::{Race, race};
use dftops_cuda::{Gpu, Job, Strategy, Stream};
use dftops_runtime::{DeviceKind, Tensor};

use crate::device::DeviceOption;
use crate::workload::{Storage, Workload};

/// The transforms of published models. `docs/performance.md` names the models.
const SHAPES: [(&[usize], &[isize]); 11] = [
    (&[3072, 14, 14], &[1, 2]),
    (&[640, 64, 64], &[1, 2]),
    (&[192, 64, 64], &[1, 2]),
    (&[192, 135, 240], &[1, 2]),
    (&[768, 90, 180], &[1, 2]),
    (&[90, 180, 768], &[0, 1]),
    (&[64, 256, 256], &[1, 2]),
    (&[20, 720, 1440], &[1, 2]),
    (&[256, 61, 127], &[1, 2]),
    (&[3000, 400], &[1]),
    (&[256, 16384], &[1]),
];

/// Without --shape, it times a standard set of shapes.
#[derive(Args)]
pub struct Options {
    #[command(flatten)]
    workload: Workload,
    /// How many times each contender runs. Its shortest time counts
    #[arg(long, default_value_t = 20, value_parser = clap::value_parser!(u32).range(1..))]
    rounds: u32,
    #[command(flatten)]
    device: DeviceOption,
}

pub fn run(options: &Options) -> Result<()> {
    let workloads =
        if options.workload.shape.is_empty() { standard() } else { vec![options.workload.clone()] };
    let (device, rounds) = (options.device.open()?, options.rounds as usize);
    let stream = match device.kind() {
        DeviceKind::Cpu => None,
        DeviceKind::Cuda => Some(Stream::new(Gpu::open(device.ordinal())?.context()?)?),
        other => bail!("bench times the CPU and CUDA, and not {other}"),
    };
    let headings: &[&str] = match stream {
        None => &["all cores", "one thread", "copy"],
        Some(_) => &[
            "one-pass",
            "multi-pass",
            "cuFFT",
            "bare cuFFT",
            "copy",
            "vs cuFFT",
            "vs bare",
            "of copy",
        ],
    };
    print_row("", "times in microseconds", headings);
    for (position, workload) in workloads.iter().enumerate() {
        let call = workload.call()?;
        ensure!(!call.input().is_empty(), "{workload}: there is nothing to time");
        let cells = match &stream {
            None => time_on_cpu(Cpu::new(), &call, rounds),
            Some(stream) => time_on_gpu(stream, &call, rounds),
        };
        let progress = format!("{}/{}", position + 1, workloads.len());
        print_row(&progress, &workload.to_string(), &cells.with_context(|| workload.to_string())?);
    }
    Ok(())
}

/// Each shape forward and inverse, then as a filter, then in float16.
fn standard() -> Vec<Workload> {
    let variants = [
        (false, false, Storage::F32),
        (true, false, Storage::F32),
        (false, true, Storage::F32),
        (false, false, Storage::F16),
    ];
    let each = |(shape, axes): (&[usize], &[isize])| {
        variants.map(|(inverse, filter, dtype)| Workload {
            shape: shape.into(),
            axes: axes.into(),
            inverse,
            filter,
            dtype,
        })
    };
    SHAPES.into_iter().flat_map(each).collect()
}

fn print_row(progress: &str, subject: &str, cells: &[impl AsRef<str>]) {
    let cells: String = cells.iter().map(|cell| format!("{:>11}", cell.as_ref())).collect();
    say!("{progress:7} {subject:36}{cells}");
}

fn microseconds(time: Option<Duration>) -> String {
    time.map_or("-".into(), |time| format!("{:.1}", time.as_secs_f64() * 1e6))
}

/// The ratios are of the fastest strategy, which is the one that TensorRT would choose.
fn time_on_gpu(stream: &Stream, call: &Call, rounds: usize) -> Result<Vec<String>> {
    let Race { strategies, bare_cufft, copy } = race(stream, &Job::call(call)?, rounds)?;
    let time_of =
        |wanted| strategies.iter().find(|(strategy, _)| *strategy == wanted).map(|&(_, time)| time);
    let best = strategies.iter().map(|&(_, time)| time).min().context("no strategy takes it")?;
    let times = Strategy::ALL.map(time_of).into_iter().chain([bare_cufft, Some(copy)]);
    let speedup = |peer: Option<Duration>| {
        peer.map_or("-".into(), |peer| format!("{:.2}x", peer.div_duration_f64(best)))
    };
    let ratios = [
        speedup(time_of(Strategy::Cufft)),
        speedup(bare_cufft),
        format!("{:.0}%", 100.0 * copy.div_duration_f64(best)),
    ];
    Ok(times.map(microseconds).chain(ratios).collect())
}

fn time_on_cpu(cpu: Cpu, call: &Call, rounds: usize) -> Result<Vec<String>> {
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

    let mut best = [Duration::MAX; 3];
    for _ in 0..=rounds {
        for (contender, best) in
            [Some(cpu), Some(cpu.with_threads(1)), None].into_iter().zip(&mut best)
        {
            let (start, output) = (Instant::now(), &mut output[..]);
            if let Some(cpu) = contender {
                cpu.with_engine(|engine| engine.call(call, &input, &weights, output))??;
            } else {
                let size = output.len().min(input.len());
                std::hint::black_box(&mut output[..size]).copy_from_slice(&input[..size]);
            }
            *best = start.elapsed().min(*best);
        }
    }
    Ok(best.map(|time| microseconds(Some(time))).into())
}
