//! Seeded tensors, and one way to run and judge any request.

use std::sync::atomic::{AtomicUsize, Ordering};

use dftops_core::reference::{self, relative_l2};
use dftops_core::{Call, DType, Demand, Element, Layout, Request};
use rand::rngs::Xoshiro256PlusPlus;
use rand::seq::SliceRandom;
use rand::{RngExt, SeedableRng};

use crate::run::Traffic;
use crate::{Engine, Rival, Simd, Threads, View, ViewMut, prepare};

pub type Random = Xoshiro256PlusPlus;

pub fn seeded(seed: u64) -> Random {
    Random::seed_from_u64(seed)
}

/// The level that `DFTOPS_SIMD` names, which must then exist, or else all that do.
pub fn levels() -> impl Iterator<Item = Simd> {
    let only = std::env::var_os("DFTOPS_SIMD").map(|_| Simd::in_use().unwrap());
    Simd::available().filter(move |&simd| only.is_none_or(|only| only == simd))
}

/// An emulator sets `DFTOPS_TEST_EVERY` to take only a sample of each sweep.
pub fn sample<T>(cases: impl IntoIterator<Item = T>) -> impl Iterator<Item = T> {
    let every = std::env::var("DFTOPS_TEST_EVERY").map_or(1, |every| every.parse().unwrap());
    cases.into_iter().step_by(every)
}

/// Every byte that is no element's. In any dtype it makes a NaN.
const UNTOUCHED: u8 = 0xff;

pub struct Tensor {
    layout: Layout,
    words: Vec<u64>,
}

impl Tensor {
    fn new(layout: Layout) -> Self {
        let words =
            vec![u64::from_ne_bytes([UNTOUCHED; 8]); layout.span_bytes().len().div_ceil(8) + 16];
        Self { layout, words }
    }

    /// The first byte of each number, in row-major order.
    fn places(&self) -> Vec<usize> {
        let element = self.layout.element();
        let axes = self.layout.shape().iter().zip(self.layout.strides_elems());
        let axes = axes.map(|(&len, stride)| (len, stride * element.size_bytes() as isize));
        let axes = axes.chain([(element.scalars(), element.dtype().size_bytes() as isize)]);
        axes.fold(vec![self.layout.span_bytes().start.unsigned_abs()], |places, (len, stride)| {
            let along = |&place: &usize| {
                (0..len as isize).map(move |index| place.wrapping_add_signed(index * stride))
            };
            places.iter().flat_map(along).collect()
        })
    }

    pub fn fill(&mut self, values: impl IntoIterator<Item = f64>) {
        let (dtype, places) = (self.layout.element().dtype(), self.places());
        let numbers = dtype.encode(values.into_iter().take(places.len()));
        let bytes: &mut [u8] = bytemuck::cast_slice_mut(&mut self.words);
        for (place, number) in places.into_iter().zip(numbers.chunks(dtype.size_bytes())) {
            bytes[place..][..number.len()].copy_from_slice(number);
        }
    }

    pub fn values(&self) -> Vec<f64> {
        let (dtype, bytes) =
            (self.layout.element().dtype(), bytemuck::cast_slice::<_, u8>(&self.words));
        let numbers =
            self.places().into_iter().flat_map(|place| &bytes[place..][..dtype.size_bytes()]);
        dtype.decode(&numbers.copied().collect::<Vec<_>>())
    }

    fn view(&self) -> View<'_> {
        View::from_bytes(bytemuck::cast_slice(&self.words), self.layout.clone()).unwrap()
    }

    fn assert_gaps_untouched(&self, case: &Case) {
        let mut bytes = bytemuck::cast_slice::<_, u8>(&self.words).to_vec();
        let size = self.layout.element().dtype().size_bytes();
        self.places().into_iter().for_each(|place| bytes[place..][..size].fill(UNTOUCHED));
        assert!(bytes.iter().all(|&byte| byte == UNTOUCHED), "wrote outside the output: {case}");
    }
}

/// A slice of a transposed tensor, perhaps with steps and reversed axes.
fn scrambled(element: Element, shape: &[usize], random: &mut Random) -> Layout {
    let (mut order, mut strides, mut next) =
        (Vec::from_iter(0..shape.len()), vec![0; shape.len()], 1);
    order.shuffle(random);
    for axis in order {
        next *= if random.random_ratio(1, 8) { 2 } else { 1 };
        strides[axis] = if random.random_ratio(1, 8) { -next } else { next };
        next *= shape[axis].max(1) as isize + if random.random_ratio(1, 4) { 3 } else { 0 };
    }
    Layout::strided(element, shape, &strides).unwrap()
}

pub struct Case {
    pub request: Request,
    pub input: Tensor,
    operand: Option<Tensor>,
    output: Layout,
}

impl Case {
    pub fn dense(request: Request, dtype: DType) -> Self {
        Self::new(request, &mut seeded(0), |shape, is_complex, _| {
            let element = if is_complex == Some(false) {
                Element::Real(dtype)
            } else {
                Element::Complex(dtype)
            };
            Layout::dense(element, shape).unwrap()
        })
    }

    /// Each tensor has a dtype and strides of its own.
    pub fn irregular(request: Request, random: &mut Random) -> Self {
        Self::irregular_with(request, random, |random| random.random_ratio(7, 8))
    }

    /// As [`Self::irregular`], but an input that may be real is.
    pub fn of_real_input(request: Request, random: &mut Random) -> Self {
        Self::irregular_with(request, random, |_| false)
    }

    fn irregular_with(
        request: Request,
        random: &mut Random,
        picks_complex: fn(&mut Random) -> bool,
    ) -> Self {
        let dtypes: &[_] = match random.random_range(0..4) {
            0 => &[DType::F64],
            1 => &[DType::F32, DType::F32, DType::F16, DType::BF16],
            _ => &[DType::F32],
        };
        Self::new(request, random, |shape, is_complex, random| {
            let dtype = dtypes[random.random_range(0..dtypes.len())];
            let is_complex = is_complex.unwrap_or_else(|| picks_complex(random));
            let element = if is_complex { Element::Complex(dtype) } else { Element::Real(dtype) };
            if random.random() {
                scrambled(element, shape, random)
            } else {
                Layout::dense(element, shape).unwrap()
            }
        })
    }

    fn new(
        request: Request,
        random: &mut Random,
        layout: impl Fn(&[usize], Option<bool>, &mut Random) -> Layout,
    ) -> Self {
        let (input, operand, output) = request.demands();
        let output = layout(output.shape, output.is_complex, random);
        let mut filled = |demand: Demand| {
            let mut tensor = Tensor::new(layout(demand.shape, demand.is_complex, random));
            // Weights that cancel, or a window near zero, would magnify the error.
            let least = if demand.name == "input" { -1.0 } else { 0.5 };
            tensor.fill(std::iter::repeat_with(|| random.random_range(least..1.0)));
            tensor
        };
        let (input, operand) = (filled(input), operand.map(filled));
        Self { request, input, operand, output }
    }

    fn call(&self) -> Call {
        let operand = self.operand.as_ref().map(|tensor| tensor.layout.clone());
        Call::new(self.request.clone(), self.input.layout.clone(), operand, self.output.clone())
            .unwrap()
    }

    fn plan(&self, simd: Simd) -> String {
        prepare::plan(simd, &self.call()).to_string()
    }

    pub fn run(&self, simd: Simd, threads: Option<&dyn Threads>) -> Vec<f64> {
        let (mut output, before) = (Tensor::new(self.output.clone()), self.input.words.clone());
        let view =
            ViewMut::from_bytes(bytemuck::cast_slice_mut(&mut output.words), self.output.clone())
                .unwrap();
        let operand = self.operand.as_ref().map(Tensor::view);
        Engine { simd, threads }
            .run(self.request.clone(), self.input.view(), operand, view)
            .unwrap();
        assert!(self.input.words == before, "changed the input: {self}");
        output.assert_gaps_untouched(self);
        output.values()
    }

    fn expected(&self) -> Vec<f64> {
        let operand = self.operand.as_ref().map(Tensor::values).unwrap_or_default();
        reference::answer(&self.call(), &self.input.values(), &operand)
    }

    /// Checks the relative L2 error at every level, given its limit in `f32`.
    pub fn check(&self, f32_limit: f64) {
        let (expected, limit) = (self.expected(), self.limit(f32_limit));
        for simd in levels() {
            let error = relative_l2(&self.run(simd, None), &expected);
            assert!(error <= limit, "error {error:e} with {simd}: {self}\n{}", self.plan(simd));
        }
    }

    /// As [`Self::check`], for every plan that another machine might choose.
    pub fn check_rivals(&self, f32_limit: f64) {
        let (expected, limit) = (self.expected(), self.limit(f32_limit));
        for simd in levels() {
            for rival in self.rivals(simd, Traffic::NONE) {
                let error = relative_l2(&self.run_rival(&rival, 0), &expected);
                assert!(
                    error <= limit,
                    "error {error:e} with {simd}: {self}\n{}",
                    rival.description
                );
            }
        }
    }

    pub fn rivals(&self, simd: Simd, traffic: Traffic) -> Vec<Rival> {
        Rival::with_traffic(simd, &self.call(), traffic).unwrap()
    }

    /// The output starts `offset_words` after the start of a cache line.
    pub fn run_rival(&self, rival: &Rival, offset_words: usize) -> Vec<f64> {
        let mut output = Tensor::new(self.output.clone());
        output.words.extend_from_within(..16);
        let skipped = output.words.as_ptr().addr().wrapping_neg() % 64 / 8 + offset_words;
        let operand = self.operand.as_ref().map_or(&[][..], |tensor| &tensor.words);
        let [input, operand] = [&self.input.words[..], operand].map(bytemuck::cast_slice);
        rival.run(input, operand, bytemuck::cast_slice_mut(&mut output.words[skipped..])).unwrap();
        output.words.rotate_left(skipped);
        output.assert_gaps_untouched(self);
        output.values()
    }

    fn limit(&self, f32_limit: f64) -> f64 {
        match self.output.element().dtype() {
            DType::F16 => 2_f64.powi(-11) + f32_limit,
            DType::BF16 => 2_f64.powi(-8) + f32_limit,
            DType::F32 => f32_limit,
            // The reference's own error is several times ours. SciPy's long double judges closer.
            _ => 2e-8 * f32_limit,
        }
    }
}

impl std::fmt::Display for Case {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "{:?} from {:?} to {:?}", self.request, self.input.layout, self.output)
    }
}

/// Claims many threads, and runs their tasks on this one, last first.
pub struct Backwards {
    pub count: usize,
    pub tasks_run: AtomicUsize,
}

impl Threads for Backwards {
    fn count(&self) -> usize {
        self.count
    }

    fn for_each(&self, tasks: usize, task: &(dyn Fn(usize) + Sync)) {
        self.tasks_run.fetch_add(tasks, Ordering::Relaxed);
        (0..tasks).rev().for_each(task);
    }
}
