//! Runs one transform by our own kernels, from files to a file. `scripts/count-instructions` calls it.
//!
//! Usage: `counted_run forward|inverse|filter DTYPE SHAPE AXES MODES FOLDER`
//!
//! SHAPE is that of the real tensor. MODES has the number of low bins to keep along each axis, or
//! is empty. FOLDER holds `input`, and for a filter `weights`, and gets `output`. All are raw
//! float32. Only the launches of the transform are left in the file that `STAND_IN_COUNTS` names.

use std::error::Error;
use std::path::Path;
use std::{env, fs};

use dftops_core::{
    Call, DType, Direction, Element, Kind, Layout, Modes, Request, SpectralFilter, Transform,
};
use dftops_cuda::{Buffer, Buffers, DevicePtr, Executable, Gpu, Job, Plan, Strategy, Stream};

type Result<T> = std::result::Result<T, Box<dyn Error>>;

fn numbers(list: &str) -> Result<Vec<usize>> {
    Ok(list.split_terminator(',').map(str::parse).collect::<std::result::Result<_, _>>()?)
}

fn call(work: &str, dtype: DType, shape: &[usize], axes: &[usize], low: &[usize]) -> Result<Call> {
    let transform = |kind, direction| {
        let whole = Transform::new(kind, direction, axes.iter().map(|&axis| axis as isize))
            .with_lengths(axes.iter().map(|&axis| shape[axis]));
        let modes = (1..)
            .zip(low)
            .map(|(count, &low)| Modes { low, high: if count == axes.len() { 0 } else { low } });
        if low.is_empty() { whole } else { whole.with_modes(modes) }
    };
    let forward = transform(Kind::RealToComplex, Direction::Forward).problem(shape)?;
    let signal = Layout::dense(Element::Real(dtype), shape)?;
    let spectrum = Layout::dense(Element::Complex(dtype), &forward.output_shape)?;
    Ok(match work {
        "forward" => Call::new(Request::Transform(forward), signal, None, spectrum)?,
        "inverse" => {
            let inverse = transform(Kind::ComplexToReal, Direction::Inverse);
            let request = Request::Transform(inverse.problem(spectrum.shape())?);
            Call::new(request, spectrum, None, signal)?
        }
        _ => {
            let mut shared = vec![1; shape.len()];
            axes.iter().for_each(|&axis| shared[axis] = spectrum.shape()[axis]);
            let filter = SpectralFilter::new(axes.iter().map(|&axis| axis as isize));
            let weights = Layout::dense(Element::Complex(dtype), &shared)?;
            let request = Request::Filter(filter.problem(shape, &shared)?);
            Call::new(request, signal.clone(), Some(weights), signal)?
        }
    })
}

fn run() -> Result<()> {
    let arguments: Vec<_> = env::args().skip(1).collect();
    let [work, dtype, shape, axes, modes, folder] = &arguments[..] else {
        return Err("expected six arguments".into());
    };
    let dtype = match dtype.as_str() {
        "f16" => DType::F16,
        "bf16" => DType::BF16,
        _ => DType::F32,
    };
    let call = call(work, dtype, &numbers(shape)?, &numbers(axes)?, &numbers(modes)?)?;
    let (job, gpu, folder) = (Job::call(&call)?, Gpu::open(0)?, Path::new(folder));
    let plan = |strategy| Ok::<_, Box<dyn Error>>(Plan::new(&job, strategy, gpu.limits()?)?);
    let plan = plan(Strategy::OnePass).or_else(|_| plan(Strategy::MultiPass))?;

    let stream = Stream::new(gpu.context()?)?;
    let mut executable = Executable::from_plan(stream.context(), &plan)?;
    fs::write(env::var("STAND_IN_COUNTS")?, "")?;

    let upload = |name| -> Result<Buffer> {
        let values = DType::F32.decode(&fs::read(folder.join(name))?);
        Ok(Buffer::upload(&stream, &dtype.encode(values))?)
    };
    let (input, weights) =
        (upload("input")?, call.operand().map(|_| upload("weights")).transpose()?);
    let mut bytes = vec![0; call.output().span_bytes().len()];
    let output = Buffer::new(stream.context(), bytes.len())?;
    let workspace = Buffer::new(stream.context(), job.workspace_bytes().max(1))?;
    let buffers = Buffers {
        operand: weights.as_ref().map_or(DevicePtr::NULL, Buffer::start),
        ..Buffers::new(input.start(), output.start(), workspace.start())
    };
    // SAFETY: the stand-in checks every access, and the download waits for the stream.
    unsafe { executable.run(buffers, stream.as_ref()) }?;
    output.download(&stream, &mut bytes)?;
    Ok(fs::write(folder.join("output"), DType::F32.encode(dtype.decode(&bytes)))?)
}

fn main() {
    if let Err(error) = run() {
        eprintln!("error: {error}");
        std::process::exit(1);
    }
}
