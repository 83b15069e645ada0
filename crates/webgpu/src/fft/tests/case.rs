//! Runs a call on seeded tensors, and judges it by the plain f64 reference.

use dftops_core::reference::{self, relative_l2};
use dftops_core::{Call, DType, Layout};
use pollster::block_on;
use rand::rngs::Xoshiro256PlusPlus;
use rand::{RngExt, SeedableRng};

use crate::tests::GPU;
use crate::{Buffer, Error, Limits, Place, Places, to_msl};

/// Every byte that is no element's. In any dtype it makes a NaN.
const UNTOUCHED: u8 = 0xff;
const F32_TOLERANCE: f64 = 2e-6;

/// A tensor that starts an odd count of numbers into its buffer.
struct Tensor<'a> {
    layout: &'a Layout,
    buffer: Buffer,
    values: Vec<f64>,
}

impl<'a> Tensor<'a> {
    fn new(layout: &'a Layout, values: impl Iterator<Item = f64>) -> Self {
        let dtype = layout.element().dtype();
        let mut bytes = vec![UNTOUCHED; layout.span_bytes().len() + 32];
        for (place, value) in places(layout).into_iter().zip(values) {
            bytes[place..][..dtype.size_bytes()].copy_from_slice(&dtype.encode([value]));
        }
        Self { layout, buffer: GPU.upload(&bytes).unwrap(), values: take(layout, &mut bytes) }
    }

    fn seeded(layout: &'a Layout, least: f64) -> Self {
        let mut random = Xoshiro256PlusPlus::seed_from_u64(0);
        Self::new(layout, std::iter::repeat_with(|| random.random_range(least..1.0)))
    }

    fn place(&self) -> Place<'_> {
        self.buffer.at(first_byte(self.layout))
    }

    fn read(&self) -> Vec<f64> {
        let mut bytes = block_on(GPU.read(self.buffer.at(0), self.buffer.size_bytes())).unwrap();
        let values = take(self.layout, &mut bytes);
        assert!(bytes.iter().all(|&byte| byte == UNTOUCHED), "wrote outside {:?}", self.layout);
        values
    }
}

fn first_byte(layout: &Layout) -> usize {
    3 * layout.element().dtype().size_bytes() + layout.span_bytes().start.unsigned_abs()
}

/// The first byte of each number, in row-major order.
fn places(layout: &Layout) -> Vec<usize> {
    let element = layout.element();
    let strides =
        layout.strides_elems().iter().map(|stride| stride * element.size_bytes() as isize);
    let parts = (element.scalars(), element.dtype().size_bytes() as isize);
    let axes = layout.shape().iter().copied().zip(strides).chain([parts]);
    axes.fold(vec![first_byte(layout)], |places, (len, stride)| {
        let along = |at: usize| (0..len as isize).map(move |i| at.wrapping_add_signed(i * stride));
        places.into_iter().flat_map(along).collect()
    })
}

/// The tensor's numbers, whose bytes then count as untouched.
fn take(layout: &Layout, bytes: &mut [u8]) -> Vec<f64> {
    let (dtype, places) = (layout.element().dtype(), places(layout));
    let numbers = places.iter().flat_map(|&at| dtype.decode(&bytes[at..][..dtype.size_bytes()]));
    let numbers = numbers.collect();
    places.iter().for_each(|&at| bytes[at..][..dtype.size_bytes()].fill(UNTOUCHED));
    numbers
}

pub fn check(call: &Call) {
    check_within(call, &GPU.limits());
}

/// Plans for a device with these limits. Each shader must translate to Metal's language too.
pub fn check_within(call: &Call, limits: &Limits) {
    // Weights that cancel, or a window near zero, would magnify the error.
    let operand = call.operand().map(|layout| Tensor::seeded(layout, 0.5));
    let input = Tensor::seeded(call.input(), -1.0);
    let output = Tensor::new(call.output(), std::iter::empty());
    let places = Places {
        input: input.place(),
        operand: operand.as_ref().map(Tensor::place),
        output: output.place(),
    };
    let translate = |_: &str, wgsl: String| to_msl(&wgsl).map(|_| wgsl).map_err(Error::Refused);
    GPU.call_within(limits, call, places, translate).unwrap_or_else(|error| panic!("{error}"));

    let operand = operand.map(|tensor| tensor.values).unwrap_or_default();
    let error = relative_l2(&output.read(), &reference::answer(call, &input.values, &operand));
    let rounding = match call.output().element().dtype() {
        DType::F16 => 2_f64.powi(-11),
        DType::BF16 => 2_f64.powi(-8),
        _ => 0.0,
    };
    assert!(error <= F32_TOLERANCE + rounding, "error {error:e} in {call:?}");
}
