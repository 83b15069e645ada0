//! Runs a case on a GPU, or on the stand-ins, and judges it by the plain f64 reference.

#![allow(dead_code)] // Each test file uses its own share.

use dftops_core::{
    Call, DType, Element, Kind, Layout, Request, SpectralFilter, Stft, Transform, reference,
};
use dftops_cuda::{
    Buffer, Buffers, DevicePtr, Executable, Gpu, Job, Limits, Plan, Strategy, Stream,
};
use rand::rngs::Xoshiro256PlusPlus;
use rand::{RngExt, SeedableRng};

pub type Random = Xoshiro256PlusPlus;

pub fn seeded(seed: u64) -> Random {
    Random::seed_from_u64(seed)
}

pub fn stream() -> Stream {
    Stream::new(Gpu::open(0).unwrap().context().unwrap()).unwrap()
}

pub fn limits() -> Limits {
    Gpu::open(0).unwrap().limits().unwrap()
}

/// Makes the layout of a tensor.
pub type Arrange<'a> = &'a mut dyn FnMut(Element, &[usize]) -> Layout;

pub fn dense(element: Element, shape: &[usize]) -> Layout {
    Layout::dense(element, shape).unwrap()
}

pub struct Case {
    pub name: String,
    pub job: Job,
    call: Call,
}

fn element(dtype: DType, is_complex: bool) -> Element {
    if is_complex { Element::Complex(dtype) } else { Element::Real(dtype) }
}

impl Case {
    pub fn call(call: Call) -> Self {
        Self { name: format!("{call:?}"), job: Job::call(&call).unwrap(), call }
    }

    fn request(request: Request, input: Layout, operand: Option<Layout>, output: Layout) -> Self {
        Self::call(Call::new(request, input, operand, output).unwrap())
    }

    pub fn transform(
        transform: &Transform,
        shape: &[usize],
        dtype: DType,
        arrange: Arrange,
    ) -> Self {
        let problem = transform.problem(shape).unwrap();
        let input = arrange(element(dtype, problem.kind != Kind::RealToComplex), shape);
        let output =
            arrange(element(dtype, problem.kind != Kind::ComplexToReal), &problem.output_shape);
        Self::request(Request::Transform(problem), input, None, output)
    }

    pub fn filter(
        filter: &SpectralFilter,
        [shape, weights]: [&[usize]; 2],
        dtype: DType,
        arrange: Arrange,
    ) -> Self {
        let problem = filter.problem(shape, weights).unwrap();
        let input = arrange(Element::Real(dtype), shape);
        let weights = arrange(Element::Complex(dtype), weights);
        let output = arrange(Element::Real(dtype), &problem.output_shape);
        Self::request(Request::Filter(problem), input, Some(weights), output)
    }

    pub fn stft(
        stft: Stft,
        shape: &[usize],
        window_len: usize,
        dtype: DType,
        arrange: Arrange,
    ) -> Self {
        let problem = stft.problem(shape, &[window_len]).unwrap();
        let input = arrange(Element::Real(dtype), shape);
        let window = arrange(Element::Real(dtype), &[window_len]);
        let output = arrange(Element::Complex(dtype), &problem.spectrum_shape);
        Self::request(Request::Stft(problem), input, Some(window), output)
    }

    pub fn istft(
        stft: Stft,
        shape: &[usize],
        window_len: usize,
        samples: Option<usize>,
        dtype: DType,
        arrange: Arrange,
    ) -> Self {
        let problem = stft.inverse_problem(shape, &[window_len], samples).unwrap();
        let input = arrange(Element::Complex(dtype), shape);
        let window = arrange(Element::Real(dtype), &[window_len]);
        let output = arrange(Element::Real(dtype), &problem.signal_shape);
        Self::request(Request::Stft(problem), input, Some(window), output)
    }

    /// Runs exactly `strategy`, and fails if it declines.
    pub fn check_strategy(&self, strategy: Strategy, limits: Limits) {
        let plan = Plan::new(&self.job, strategy, limits);
        self.check_plan(
            &plan.unwrap_or_else(|why| panic!("{strategy} declines {}: {why}", self.name)),
        );
    }

    pub fn check_plan(&self, plan: &Plan) {
        let stream = stream();
        let executable = Executable::from_plan(stream.context(), plan);
        let strategy = plan.strategy();
        let mut executable =
            executable.unwrap_or_else(|why| panic!("{strategy}, {}: {why}", self.name));
        self.check(&stream, 0, |buffers| {
            // SAFETY: `check` lends buffers of the job's layouts, and waits for the stream.
            unsafe { executable.run(buffers, stream.as_ref()) }.unwrap()
        });
    }

    /// Every tensor starts `shift` numbers into its allocation. The workspace is full of NaN.
    pub fn check(&self, stream: &Stream, shift: usize, run: impl FnOnce(Buffers)) {
        let mut random = seeded(1);
        let mut tensor = |layout, least| {
            DeviceTensor::new(stream, layout, shift, || random.random_range(least..1.0))
        };
        let (input, output) = (tensor(self.call.input(), -1.0), tensor(self.call.output(), -1.0));
        // A real operand is a window. An inverse STFT divides by it, so it keeps away from zero.
        let least = |operand: &Layout| if operand.element().is_complex() { -1.0 } else { 0.25 };
        let operand = self.call.operand().map(|operand| tensor(operand, least(operand)));
        let workspace = Buffer::new(stream.context(), self.job.workspace_bytes()).unwrap();
        workspace.fill(stream, 0xff).unwrap();
        run(Buffers {
            operand: operand.as_ref().map_or(DevicePtr::NULL, DeviceTensor::origin),
            ..Buffers::new(input.origin(), output.origin(), workspace.start())
        });

        let (name, mut after) = (&self.name, output.download(stream));
        let operand_values = operand.as_ref().map(|operand| operand.pick(&operand.before));
        let expected = reference::answer(
            &self.call,
            &input.pick(&input.before),
            &operand_values.unwrap_or_default(),
        );
        let error = reference::relative_l2(&output.pick(&after), &expected);
        let tolerance = match self.call.output().element().dtype() {
            DType::F16 => 6e-4,
            DType::BF16 => 5e-3,
            DType::F32 => 1e-6,
            _ => 1e-14,
        };
        assert!(error <= tolerance, "{name}: the error is {error:e}");
        assert!(input.download(stream) == input.before, "{name}: the input has changed");
        for &place in &output.places {
            after[place] = output.before[place];
        }
        assert!(after == output.before, "{name}: a gap in the output has changed");
    }
}

/// Noise in the tensor and in its gaps.
struct DeviceTensor {
    dtype: DType,
    buffer: Buffer,
    before: Vec<f64>,
    /// Where the tensor's numbers are in the buffer, in row-major order.
    places: Vec<usize>,
    origin: usize,
}

impl DeviceTensor {
    fn new(stream: &Stream, layout: &Layout, shift: usize, noise: impl FnMut() -> f64) -> Self {
        let (dtype, span) = (layout.element().dtype(), layout.span_bytes());
        let scalars = layout.element().scalars() as isize;
        // An even origin, whatever lies below it.
        let below = (span.start.unsigned_abs() / dtype.size_bytes()).next_multiple_of(2);
        let origin = shift + below;
        let count = origin + span.end as usize / dtype.size_bytes();
        let bytes = dtype.encode(std::iter::repeat_with(noise).take(count));

        let axes = layout.shape().iter().zip(layout.strides_elems());
        let axes =
            axes.map(|(&len, stride)| (len as isize, stride * scalars)).chain([(scalars, 1)]);
        let places = axes.fold(vec![origin], |places, (len, stride)| {
            let along = |place: usize| (0..len).map(move |at| place.strict_add_signed(at * stride));
            places.into_iter().flat_map(along).collect()
        });
        let buffer = Buffer::upload(stream, &bytes).unwrap();
        Self { dtype, buffer, before: dtype.decode(&bytes), places, origin }
    }

    fn origin(&self) -> DevicePtr {
        self.buffer.start().after(self.origin * self.dtype.size_bytes())
    }

    fn download(&self, stream: &Stream) -> Vec<f64> {
        let mut bytes = vec![0; self.buffer.size_bytes()];
        self.buffer.download(stream, &mut bytes).unwrap();
        self.dtype.decode(&bytes)
    }

    fn pick(&self, memory: &[f64]) -> Vec<f64> {
        self.places.iter().map(|&place| memory[place]).collect()
    }
}
