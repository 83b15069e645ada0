//! Launches the kernels of `staging.cu`, whose structs are mirrored here.
//!
//! They ship as PTX, which the driver compiles, so that the cuFFT strategy needs no NVRTC.

use std::ops::Range;
use std::sync::{Arc, Mutex, PoisonError, Weak};

use dftops_core::view::{Framing, View, ViewAxis};
use dftops_core::{DType, Element, Parts, Stft, shape};

use crate::driver::{Kernel, Launch, Module};
use crate::job::Overlap;
use crate::{Buffers, Context, DevicePtr, Error, Job, StreamRef};

const PTX: &str = concat!(include_str!("../kernels/staging.ptx"), "\0");
const MAX_RANK: usize = 10;
/// As in `staging.cu`.
const THREADS: usize = 256;
/// Several for each thread, so that starting blocks is a small share of the work.
const ELEMENTS_PER_THREAD: usize = 4;
/// Two for each of its samples, which is as many as the sample itself reads at the least overlap.
const TAPS_PER_BLOCK: usize = 2 * THREADS * ELEMENTS_PER_THREAD;

#[derive(Clone, Copy, Default)]
#[repr(C)]
struct Axis {
    len: i64,
    head: i64,
    tail: i64,
    roll: i64,
    stride: i64,
}

#[derive(Clone, Copy, Default)]
#[repr(C)]
struct Frames {
    window: DevicePtr,
    window_stride: i64,
    window_start: i64,
    window_len: i64,
    hop_len: i64,
    pad_len: i64,
    samples: i64,
    window_dtype: i32,
    reflects: i32,
}

impl Frames {
    fn new(framing: &Framing, window: &View) -> Self {
        Self {
            window: DevicePtr::NULL,
            window_stride: window.axes[0].stride_elems as i64,
            window_start: framing.window.start as i64,
            window_len: framing.window.len() as i64,
            hop_len: framing.hop_len as i64,
            pad_len: framing.pad_len as i64,
            samples: framing.samples as i64,
            window_dtype: dtype_code(window.element.dtype()),
            reflects: framing.reflects.into(),
        }
    }
}

/// A tensor as the kernels see it.
#[derive(Clone, Copy, Default)]
#[repr(C)]
pub(crate) struct Strided {
    data: DevicePtr,
    /// On the real and the imaginary part.
    factors: [f64; 2],
    /// Added to what is written: +0 makes a zero positive, and -0 changes nothing.
    zero: f64,
    /// From the innermost.
    axes: [Axis; MAX_RANK],
    frames: Frames,
    /// How far an imaginary part lies after its real part, in numbers.
    imaginary: i64,
    rank: i32,
    dtype: i32,
    holds: Holds,
}

/// What a tensor holds of each value.
#[derive(Clone, Copy, Default)]
#[repr(i32)]
enum Holds {
    #[default]
    RealPart,
    BothParts,
    Magnitude,
    Power,
}

#[repr(C)]
struct CopyArguments {
    tensor: Strided,
    dense: DevicePtr,
    first: i64,
    count: i64,
    dense_is_complex: i32,
    multiplies: i32,
}

#[repr(C)]
struct OverlapArguments {
    signals: Strided,
    frames: Frames,
    dense: DevicePtr,
    count: i64,
    frame_count: i64,
    frame_len: i64,
    relative_floor: f64,
    least_normal: f64,
    divides_by_envelope: i32,
}

/// `ProductArguments`, still without its addresses.
#[derive(Clone, Copy)]
#[repr(C)]
pub(crate) struct Product {
    left: Strided,
    right: Strided,
    output: Strided,
    count: i64,
}

impl Product {
    pub fn new(job: &Job) -> Result<Self, Error> {
        let tensor =
            |view, factors| Ok::<_, Error>(Strided { factors, ..Strided::new(view, None)? });
        let right = job.operand.as_ref().expect("a product has an operand");
        Ok(Self {
            left: tensor(&job.input, [1.0; 2])?,
            right: tensor(right, [1.0, if job.conjugates { -1.0 } else { 1.0 }])?,
            output: tensor(&job.output, [1.0; 2])?,
            count: job.signals() as i64,
        })
    }
}

#[repr(C)]
struct HermitianArguments {
    spectra: DevicePtr,
    signals: i64,
    lengths: [i64; 3],
}

/// The elements of the whole array that lie, in order, at `start`.
pub(crate) struct Dense {
    pub start: DevicePtr,
    pub element: Element,
    pub range: Range<usize>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Gather {
    Copy,
    /// The dense elements are multiplied by the tensor's.
    Multiply,
}

impl Strided {
    pub fn new(view: &View, window: Option<&View>) -> Result<Self, Error> {
        let merged = merged_axes(view);
        if merged.len() > MAX_RANK {
            return Err(Error::Rank { rank: merged.len(), limit: MAX_RANK });
        }
        let mut strided = Self {
            zero: -0.0,
            rank: merged.len() as i32,
            dtype: dtype_code(view.element.dtype()),
            imaginary: view.imaginary_offset() as i64,
            holds: match view.parts {
                Parts::Magnitude => Holds::Magnitude,
                Parts::Power => Holds::Power,
                _ if view.is_complex() => Holds::BothParts,
                _ => Holds::RealPart,
            },
            ..Self::default()
        };
        for (axis, ViewAxis { len, head, tail, roll, stride_elems }) in
            strided.axes.iter_mut().zip(merged)
        {
            let [len, head, tail, roll] = [len, head, tail, roll].map(|count| count as i64);
            let stride = stride_elems as i64 * view.element.scalars() as i64;
            *axis = Axis { len, head, tail, roll, stride };
        }
        if let (Some(framing), Some(window)) = (&view.framing, window) {
            strided.frames = Frames::new(framing, window);
        }
        Ok(strided)
    }

    /// The same tensor, to which every zero is written as +0.
    pub fn with_positive_zeros(self) -> Self {
        Self { zero: 0.0, ..self }
    }

    /// `window` is read only if the view is framed.
    pub fn at(mut self, data: DevicePtr, window: DevicePtr, factors: [f64; 2]) -> Self {
        (self.data, self.frames.window, self.factors) = (data, window, factors);
        self
    }
}

/// Whether the tensor is the whole array, in order.
pub(crate) fn is_dense(view: &View) -> bool {
    matches!(merged_axes(view)[..], [axis] if axis.is_whole() && axis.stride_elems == 1)
}

/// From the innermost. Each axis that is merged away saves the kernel a division.
fn merged_axes(view: &View) -> Vec<ViewAxis> {
    let framed = if view.framing.is_some() { 2 } else { 0 };
    let inner_first = view.axes.iter().rev().copied();
    let mut merged: Vec<_> = inner_first.clone().take(framed).collect();
    merged.extend(shape::merge_axes(inner_first.skip(framed), |&inner, outer| outer.merged(inner)));
    merged
}

fn dtype_code(dtype: DType) -> i32 {
    match dtype {
        DType::F16 => 0,
        DType::BF16 => 1,
        DType::F32 => 2,
        DType::F64 => 3,
        _ => unreachable!("staging.cu knows every dtype"),
    }
}

/// The kernels for one type of arithmetic.
///
/// # Safety
/// Each launch needs the context current, and every element that its arguments name to be valid.
pub(crate) struct Staging {
    arithmetic: DType,
    gather: Kernel,
    scatter: Kernel,
    overlap_add: Kernel,
    hermitian: Kernel,
    multiply: Kernel,
}

impl Staging {
    /// Shared while anything uses them, since loading PTX compiles it.
    pub fn load(context: Context, arithmetic: DType) -> Result<Arc<Self>, Error> {
        static LOADED: Mutex<Vec<(Context, DType, Weak<Staging>)>> = Mutex::new(Vec::new());
        let mut loaded = LOADED.lock().unwrap_or_else(PoisonError::into_inner);
        loaded.retain(|entry| entry.2.strong_count() > 0);
        let known = loaded.iter().find(|entry| (entry.0, entry.1) == (context, arithmetic));
        if let Some(staging) = known.and_then(|entry| entry.2.upgrade()) {
            return Ok(staging);
        }
        let staging = Arc::new(Self::new(context, arithmetic)?);
        loaded.push((context, arithmetic, Arc::downgrade(&staging)));
        Ok(staging)
    }

    fn new(context: Context, arithmetic: DType) -> Result<Self, Error> {
        // SAFETY: the text ends in a NUL.
        let module = unsafe { Module::load(context, PTX.as_bytes()) }?;
        let with_shared = |single, double, shared_bytes| {
            module.kernel(if arithmetic == DType::F64 { double } else { single }, shared_bytes)
        };
        let kernel = |single, double| with_shared(single, double, 0);
        let peaks_bytes = THREADS * arithmetic.size_bytes();
        Ok(Self {
            arithmetic,
            gather: kernel(c"gather_f32", c"gather_f64")?,
            scatter: kernel(c"scatter_f32", c"scatter_f64")?,
            overlap_add: with_shared(c"overlap_add_f32", c"overlap_add_f64", peaks_bytes)?,
            hermitian: kernel(c"make_hermitian_f32", c"make_hermitian_f64")?,
            multiply: kernel(c"multiply_f32", c"multiply_f64")?,
        })
    }

    pub unsafe fn gather(
        &self,
        how: Gather,
        tensor: Strided,
        dense: Dense,
        stream: StreamRef<'_>,
    ) -> Result<(), Error> {
        let arguments = copy_arguments(tensor, &dense, how);
        // SAFETY: the type's promise.
        unsafe { self.gather.launch(launch(dense.range.len()), &arguments, stream) }
    }

    pub unsafe fn scatter(
        &self,
        dense: Dense,
        tensor: Strided,
        stream: StreamRef<'_>,
    ) -> Result<(), Error> {
        let arguments = copy_arguments(tensor, &dense, Gather::Copy);
        // SAFETY: the type's promise.
        unsafe { self.scatter.launch(launch(dense.range.len()), &arguments, stream) }
    }

    /// Writes `zero`, with its sign, to every number of the tensor.
    pub unsafe fn clear(
        &self,
        view: &View,
        data: DevicePtr,
        zero: f64,
        stream: StreamRef<'_>,
    ) -> Result<(), Error> {
        let range = 0..view.axes.iter().map(|axis| axis.len).product();
        let zeros = Dense { start: DevicePtr::NULL, element: view.element, range };
        let tensor = Strided::new(view, None)?.at(data, DevicePtr::NULL, [zero.signum(); 2]);
        // SAFETY: the type's promise. A null dense side reads as zeros.
        unsafe { self.scatter(zeros, tensor, stream) }
    }

    /// From the dense frames at `buffers.input`.
    pub unsafe fn overlap_add(
        &self,
        overlap: &Overlap,
        buffers: Buffers,
        stream: StreamRef<'_>,
    ) -> Result<(), Error> {
        let count: usize = overlap.signal.axes.iter().map(|axis| axis.len).product();
        let arguments = OverlapArguments {
            signals: Strided::new(&overlap.signal, None)?.at(
                buffers.output,
                DevicePtr::NULL,
                [f64::from_bits(overlap.factor_bits); 2],
            ),
            frames: Frames {
                window: buffers.operand,
                ..Frames::new(&overlap.framing, &overlap.window)
            },
            dense: buffers.input,
            count: count as i64,
            frame_count: overlap.framing.frame_count as i64,
            frame_len: overlap.framing.frame_len as i64,
            relative_floor: Stft::relative_envelope_floor(self.arithmetic),
            least_normal: match self.arithmetic {
                DType::F64 => f64::MIN_POSITIVE,
                _ => f32::MIN_POSITIVE.into(),
            },
            divides_by_envelope: overlap.divides_by_envelope.into(),
        };
        // Each block reads the whole window for its peak, so a long window takes fewer blocks.
        let share = overlap.framing.window.len().div_ceil(TAPS_PER_BLOCK);
        // SAFETY: the type's promise.
        unsafe { self.overlap_add.launch(launch(count.div_ceil(share)), &arguments, stream) }
    }

    pub unsafe fn multiply(
        &self,
        product: &Product,
        buffers: Buffers,
        stream: StreamRef<'_>,
    ) -> Result<(), Error> {
        let mut arguments = *product;
        arguments.left.data = buffers.input;
        arguments.right.data = buffers.operand;
        arguments.output.data = buffers.output;
        // SAFETY: the type's promise.
        unsafe { self.multiply.launch(launch(product.count as usize), &arguments, stream) }
    }

    /// `lengths` are those of the one to three axes of the signals.
    pub unsafe fn make_hermitian(
        &self,
        spectra: DevicePtr,
        signals: usize,
        lengths: &[usize],
        stream: StreamRef<'_>,
    ) -> Result<(), Error> {
        let mut arguments =
            HermitianArguments { spectra, signals: signals as i64, lengths: [1; 3] };
        for (padded, &len) in arguments.lengths.iter_mut().rev().zip(lengths.iter().rev()) {
            *padded = len as i64;
        }
        let rows = signals * (arguments.lengths[0] * arguments.lengths[1]) as usize;
        // SAFETY: the type's promise.
        unsafe { self.hermitian.launch(launch(rows), &arguments, stream) }
    }
}

fn copy_arguments(tensor: Strided, dense: &Dense, how: Gather) -> CopyArguments {
    CopyArguments {
        tensor,
        dense: dense.start,
        first: dense.range.start as i64,
        count: dense.range.len() as i64,
        dense_is_complex: dense.element.is_complex().into(),
        multiplies: (how == Gather::Multiply).into(),
    }
}

/// The kernels loop over their items, so any grid is right.
fn launch(items: usize) -> Launch {
    let blocks = items.div_ceil(THREADS * ELEMENTS_PER_THREAD).min(Launch::MAX_BLOCKS);
    Launch { blocks: blocks as u32, threads: THREADS as u32 }
}
