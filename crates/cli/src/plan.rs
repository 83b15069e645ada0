//! `dftops plan`

use anyhow::{Context, Result, ensure};
use clap::Args;
use dftops_core::Call;
use dftops_cuda::{Job, KernelSummary, Limits, PassSummary, Plan, Strategy, compiler};
use serde::Serialize;

use crate::workload::Workload;

#[derive(Args)]
#[command(mut_arg("shape", |shape| shape.required(true)))]
pub struct Options {
    #[command(flatten)]
    workload: Workload,
    /// cpu, or a GPU's architecture, as sm_90
    #[arg(long, value_parser = parse_target)]
    device: Target,
    /// Compile the GPU's kernels with NVRTC, and show their registers and spills
    #[arg(long)]
    compile: bool,
    /// Print JSON
    #[arg(long)]
    json: bool,
}

#[derive(Clone, Copy)]
enum Target {
    Cpu,
    Gpu(Limits),
}

fn parse_target(text: &str) -> Result<Target, String> {
    let name = |limits: &Limits| format!("sm_{}", limits.architecture);
    let gpu = Limits::KNOWN.into_iter().find(|limits| name(limits) == text).map(Target::Gpu);
    let choices = || format!("it must be cpu, {}", Limits::KNOWN.each_ref().map(name).join(", "));
    gpu.or((text == "cpu").then_some(Target::Cpu)).ok_or_else(choices)
}

/// The JSON output, whose keys are a promise.
#[derive(Serialize)]
struct Report {
    strategy: String,
    passes: Vec<Pass>,
    bytes_moved: usize,
    /// What a call on a GPU is given, whichever strategy runs.
    #[serde(skip_serializing_if = "Option::is_none")]
    workspace_bytes: Option<usize>,
    /// The strategies that were not chosen.
    others: Vec<Other>,
}

#[derive(Serialize)]
struct Pass {
    description: String,
    bytes_read: usize,
    bytes_written: usize,
    #[serde(skip_serializing_if = "Option::is_none")]
    kernel: Option<Kernel>,
}

#[derive(Serialize)]
struct Kernel {
    blocks: usize,
    threads: usize,
    shared_bytes: usize,
    bank_conflict_factor: f64,
    #[serde(flatten)]
    compiled: Option<Compiled>,
}

#[derive(Serialize)]
struct Compiled {
    registers: usize,
    /// Spills, and arrays that the compiler could not keep in registers.
    local_bytes: usize,
    compile_seconds: f64,
}

#[derive(Serialize)]
struct Other {
    strategy: String,
    reason: String,
}

pub fn show(options: &Options) -> Result<()> {
    let call = options.workload.call()?;
    let report = match options.device {
        Target::Gpu(limits) => for_gpu(&call, limits, options.compile)?,
        Target::Cpu => {
            ensure!(!options.compile, "--compile is for a GPU");
            for_cpu(&call)?
        }
    };
    if options.json {
        say!("{}", serde_json::to_string_pretty(&report)?);
    } else {
        print(&options.workload, &report);
    }
    Ok(())
}

impl Report {
    fn new(strategy: &str, passes: Vec<Pass>, others: Vec<Other>) -> Self {
        let bytes = passes.iter().flat_map(|pass| [pass.bytes_read, pass.bytes_written]);
        Self {
            strategy: strategy.into(),
            bytes_moved: bytes.fold(0, usize::saturating_add),
            workspace_bytes: None,
            passes,
            others,
        }
    }
}

fn for_gpu(call: &Call, limits: Limits, compiles: bool) -> Result<Report> {
    let (job, mut chosen, mut others) = (Job::call(call)?, None, Vec::new());
    for strategy in Strategy::in_order(Strategy::forced()?) {
        let reason = match Plan::new(&job, strategy, limits) {
            Ok(plan) if chosen.is_none() => {
                chosen = Some(plan);
                continue;
            }
            Ok(plan) => format!(
                "works too, moving {} in {} passes",
                megabytes(plan.bytes_moved()),
                plan.passes().len()
            ),
            Err(declined) => format!("declines: {declined}"),
        };
        others.push(Other { strategy: strategy.name().into(), reason });
    }
    let reasons: Vec<_> =
        others.iter().map(|other| format!("{} {}", other.strategy, other.reason)).collect();
    let plan = chosen.with_context(|| reasons.join("; "))?;
    let architecture = compiles.then_some(limits.architecture);
    let passes = plan.passes().into_iter().map(|pass| gpu_pass(pass, architecture));
    let report = Report::new(plan.strategy().name(), passes.collect::<Result<_>>()?, others);
    Ok(Report { workspace_bytes: Some(job.workspace_bytes()), ..report })
}

fn gpu_pass(pass: PassSummary, compile_for: Option<u32>) -> Result<Pass> {
    let PassSummary { description, bytes_read, bytes_written, kernel } = pass;
    let kernel = kernel.map(
        |KernelSummary { blocks, threads, shared_bytes, bank_conflict_factor, source }| {
            let compiled =
                compile_for.map(|architecture| compile(&source, architecture)).transpose();
            compiled.map(|compiled| Kernel {
                blocks,
                threads,
                shared_bytes,
                bank_conflict_factor,
                compiled,
            })
        },
    );
    Ok(Pass { description, bytes_read, bytes_written, kernel: kernel.transpose()? })
}

fn compile(source: &str, architecture: u32) -> Result<Compiled> {
    let compiler::Compiled { log, seconds: compile_seconds, .. } =
        compiler::cached(source, architecture)?;
    let number_before = |words: &str| {
        let number = log
            .split_once(words)
            .and_then(|(before, _)| before.split_whitespace().last()?.parse().ok());
        number.with_context(|| format!("the compiler's log does not give the {words}: {log:?}"))
    };
    Ok(Compiled {
        registers: number_before("registers")?,
        local_bytes: number_before("bytes stack frame")?,
        compile_seconds,
    })
}

fn for_cpu(call: &Call) -> Result<Report> {
    let engine = dftops_cpu::Engine { simd: dftops_cpu::Simd::in_use()?, threads: None };
    let passes = engine.passes(call).into_iter().map(|pass| {
        let dftops_cpu::Pass { description, bytes_read, bytes_written } = pass;
        Pass { description: description.trim_end().into(), bytes_read, bytes_written, kernel: None }
    });
    Ok(Report::new(engine.simd.name(), passes.collect(), Vec::new()))
}

fn megabytes(bytes: usize) -> String {
    format!("{:.3} MB", bytes as f64 / 1e6)
}

fn print(workload: &Workload, report: &Report) {
    say!("transform   {workload}");
    say!("strategy    {}, moving {}", report.strategy, megabytes(report.bytes_moved));
    if let Some(bytes) = report.workspace_bytes {
        say!("workspace   {}", megabytes(bytes));
    }
    let detail = |text: String| say!("{:12}{text}", "");
    for (pass, number) in report.passes.iter().zip(1..) {
        say!("pass {number:<7}{}", pass.description.replace('\n', &format!("\n{:12}", "")));
        detail(format!(
            "reads {}, writes {}",
            megabytes(pass.bytes_read),
            megabytes(pass.bytes_written)
        ));
        let Some(kernel) = &pass.kernel else { continue };
        let Kernel { blocks, threads, shared_bytes, bank_conflict_factor, .. } = kernel;
        detail(format!(
            "{blocks} blocks of {threads} threads, {shared_bytes} bytes shared, bank conflict factor {bank_conflict_factor:.2}"
        ));
        if let Some(Compiled { registers, local_bytes, compile_seconds }) = kernel.compiled {
            detail(format!(
                "{registers} registers, {local_bytes} bytes spilled, compiled in {compile_seconds:.1} s"
            ));
        }
    }
    for Other { strategy, reason } in &report.others {
        say!("{strategy:12}{reason}");
    }
}
