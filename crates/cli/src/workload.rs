//! The transform that `plan`, `bench` and `tune` are asked about.

use std::fmt;

use anyhow::Result;
use clap::{Args, ValueEnum};
use dftops_core::{
    Call, DType, Direction, Element, Kind, Layout, Request, SpectralFilter, Transform,
};
use dftops_runtime::ShapeText;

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

#[derive(Args, Clone)]
pub struct Workload {
    /// The shape of the real tensor, as 192x64x64
    #[arg(long, value_delimiter = 'x', action = clap::ArgAction::Set)]
    pub shape: Vec<usize>,
    /// The axes to transform, as 1,2. The last one listed is onesided [default: the last axis]
    #[arg(long, value_delimiter = ',', allow_hyphen_values = true, requires = "shape", action = clap::ArgAction::Set)]
    pub axes: Vec<isize>,
    /// From the spectrum to the real tensor
    #[arg(long, requires = "shape")]
    pub inverse: bool,
    /// Forward, a product with weights that the batch shares, and inverse
    #[arg(long, requires = "shape", conflicts_with = "inverse")]
    pub filter: bool,
    #[arg(long, value_enum, default_value_t = Storage::F32, requires = "shape")]
    pub dtype: Storage,
}

#[derive(Clone, Copy, PartialEq, Eq, ValueEnum)]
pub enum Storage {
    F16,
    Bf16,
    F32,
    F64,
}

impl Workload {
    /// Each shape forward and inverse, then as a filter, then in float16.
    pub fn standard() -> Vec<Self> {
        let variants = [
            (false, false, Storage::F32),
            (true, false, Storage::F32),
            (false, true, Storage::F32),
            (false, false, Storage::F16),
        ];
        let each = |(shape, axes): (&[usize], &[isize])| {
            variants.map(|(inverse, filter, dtype)| Self {
                shape: shape.into(),
                axes: axes.into(),
                inverse,
                filter,
                dtype,
            })
        };
        SHAPES.into_iter().flat_map(each).collect()
    }

    pub fn axes(&self) -> &[isize] {
        if self.axes.is_empty() { &[-1] } else { &self.axes }
    }

    fn dtype(&self) -> DType {
        match self.dtype {
            Storage::F16 => DType::F16,
            Storage::Bf16 => DType::BF16,
            Storage::F32 => DType::F32,
            Storage::F64 => DType::F64,
        }
    }

    /// The call between dense tensors.
    pub fn call(&self) -> Result<Call> {
        let axes = self.axes().to_vec();
        let forward = Transform::new(Kind::RealToComplex, Direction::Forward, axes.clone())
            .problem(&self.shape)?;
        let complex = |shape| Layout::dense(Element::Complex(self.dtype()), shape);
        let (signal, spectrum) = (
            Layout::dense(Element::Real(self.dtype()), &self.shape)?,
            complex(&forward.output_shape)?,
        );

        Ok(if self.filter {
            let mut shape = vec![1; self.shape.len()];
            forward
                .axes
                .iter()
                .for_each(|axis| shape[axis.index] = forward.output_shape[axis.index]);
            let request = Request::Filter(SpectralFilter::new(axes).problem(&self.shape, &shape)?);
            Call::new(request, signal.clone(), Some(complex(&shape)?), signal)?
        } else if self.inverse {
            let inverse = Transform::new(Kind::ComplexToReal, Direction::Inverse, axes)
                .with_lengths(forward.axes.iter().map(|axis| axis.signal_len));
            let request = Request::Transform(inverse.problem(spectrum.shape())?);
            Call::new(request, spectrum, None, signal)?
        } else {
            Call::new(Request::Transform(forward), signal, None, spectrum)?
        })
    }
}

/// As `192x64x64 [1, 2] forward float32`.
impl fmt::Display for Workload {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let work = if self.filter {
            "filter"
        } else if self.inverse {
            "inverse"
        } else {
            "forward"
        };
        f.pad(&format!("{} {:?} {work} {}", ShapeText(&self.shape), self.axes(), self.dtype()))
    }
}
