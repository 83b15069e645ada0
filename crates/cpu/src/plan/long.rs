//! Plans for one long signal at a time: a fold, and the steps that bring the signal to it.

use dftops_core::{DType, Element, Kind, Modes, Scale};

use super::recipe::{is_smooth, smooth_lengths_from};
use super::{
    Buffer, End, Extent, Folding, Job, Loop, Offsets, Plan, Planner, Samples, Spectrum, Untangle,
    cheapest, ranges, whole,
};
use crate::line::real::GAIN;

/// A shorter signal gains nothing, and would not fill the vectors of [`Untangle`].
const MIN_SIGNAL_LEN: usize = 128;

/// A line in a buffer, whose values are conjugated and scaled on their way in or out.
#[derive(Clone, Copy)]
struct Line {
    buffer: Option<Buffer>,
    end: End,
    extent: Extent,
    scale: f64,
}

impl Line {
    fn is_dense(self, element: Element, len: usize) -> bool {
        self.as_samples(len).is_some_and(|samples| samples.held == len)
            && self.end.element == element
    }

    /// If it holds the start of a signal of `len`, with no gaps.
    fn as_samples(self, len: usize) -> Option<Samples> {
        let Extent { kept, stride_bytes } = self.extent;
        let dtype = self.end.element.dtype();
        (kept.high == 0
            && kept.low > 0
            && dtype == dtype.precision()
            && stride_bytes == self.end.element.size_bytes() as isize)
            .then_some(Samples { end: self.end, held: kept.low.min(len), row_stride_bytes: None })
    }

    fn as_spectrum(self) -> Spectrum {
        Spectrum::of_line(self.end.conjugate)
    }

    /// The same memory, read as `len` elements of another kind.
    fn viewed(self, element: Element, len: usize, stride_bytes: usize) -> Self {
        let extent = Extent { kept: whole(len), stride_bytes: stride_bytes as isize };
        Self { end: End { element, ..self.end }, extent, ..self }
    }
}

/// How a transform becomes a fold.
#[derive(Clone, Copy)]
struct Method {
    /// Whether a real signal is read as a complex one of half its length.
    packs: bool,
    /// Whether it becomes a convolution of a smooth length, as Bluestein showed.
    convolves: bool,
    /// Whether a [`super::Deal`] takes the place of the fold.
    deals: bool,
}

/// The links so far, which have brought the signal to `at`.
struct Route<'a> {
    planner: &'a mut Planner,
    method: Method,
    at: Line,
    links: Vec<(Plan, Buffer)>,
    temp_bytes: [usize; 2],
}

impl Planner {
    pub(super) fn long(&mut self, job: &Job) -> Vec<Plan> {
        let [axis] = job.axes[..] else { return Vec::new() };
        let len = axis.signal_len;
        if len < MIN_SIGNAL_LEN {
            return Vec::new();
        }
        let can_pack = job.is_real(0) && len.is_multiple_of(2);
        let plain = Method { packs: false, convolves: false, deals: false };
        let methods = [
            Some(plain),
            Some(Method { deals: true, ..plain }),
            can_pack.then_some(Method { packs: true, ..plain }),
            (!is_smooth(len)).then_some(Method { packs: can_pack, convolves: true, ..plain }),
        ];
        methods.into_iter().flatten().filter_map(|method| self.route(job, method)).collect()
    }

    fn route(&mut self, job: &Job, method: Method) -> Option<Plan> {
        let (axis, len) = (job.axes[0], job.axes[0].signal_len);
        let at =
            Line { buffer: None, end: job.source, extent: axis.source, scale: job.scale.before };
        let target = Line {
            buffer: Some(Buffer::Target),
            end: job.target,
            extent: axis.target,
            scale: job.scale.after,
        };
        let has_dense_weights = job.weights == Some(self.machine.precision)
            && axis.weights_stride_bytes == self.complex().size_bytes() as isize;
        let mut route = Route { planner: self, method, at, links: Vec::new(), temp_bytes: [0; 2] };
        if !job.round_trip {
            route.transform(job.kind, len, Some(target))?;
        } else if has_dense_weights && !method.packs && !method.convolves {
            route.filter(job.is_real(0), len, target)?;
        } else {
            route.transform(job.kind, len, None)?;
            route.copy(
                job.bins(0),
                None,
                job.weights.map(|dtype| (dtype, axis.weights_stride_bytes)),
            );
            let back = if job.kind == Kind::RealToComplex { Kind::ComplexToReal } else { job.kind };
            route.transform(back, len, Some(target))?;
        }
        let Route { links, temp_bytes, .. } = route;
        let block = Job { batch: Vec::new(), ..job.clone() };
        Some(self.chain(&block, super::job::merged(job.batch.clone()), links, temp_bytes))
    }
}

/// In each step, `to` is where the result goes. `None` stands for a dense temporary buffer. A step
/// returns `None` if the method does not suit the length.
impl Route<'_> {
    fn transform(&mut self, kind: Kind, len: usize, to: Option<Line>) -> Option<()> {
        let (complex, real) = (self.element(false), self.element(true));
        let (half, bins) = (len / 2, len / 2 + 1);
        match kind {
            _ if !self.method.packs => return self.unpacked(kind, len, to),
            Kind::RealToComplex => {
                self.at.scale /= GAIN;
                self.make_dense(real, len);
                self.at = self.at.viewed(complex, half, complex.size_bytes());
                self.unpacked(Kind::ComplexToComplex, half, None)?;
                self.untangle(kind, len, to.filter(|to| to.is_dense(complex, bins)));
                self.finish(bins, to);
            }
            _ => {
                self.make_dense(complex, bins);
                self.untangle(kind, len, None);
                let direct = to.filter(|to| to.is_dense(real, len));
                let direct = direct.map(|to| to.viewed(complex, half, complex.size_bytes()));
                self.unpacked(Kind::ComplexToComplex, half, direct)?;
                self.at = self.at.viewed(real, len, real.size_bytes());
                self.finish(len, to);
            }
        }
        Some(())
    }

    fn unpacked(&mut self, kind: Kind, len: usize, to: Option<Line>) -> Option<()> {
        let (complex, is_real) = (self.element(false), kind != Kind::ComplexToComplex);
        let bins = if is_real { len / 2 + 1 } else { len };
        if self.method.convolves {
            self.bluestein(kind, len, to);
        } else if kind == Kind::ComplexToReal {
            self.make_dense(complex, bins);
            let (spectrum, (line, target)) =
                (self.at.as_spectrum(), self.target_samples(true, len, to));
            let folding =
                Folding { is_real, source: None, target, spectrum, scale: self.scale_to(line) };
            self.fold(len, folding, line)?;
            self.finish(len, to);
        } else {
            let source = self.source_samples(is_real, len);
            let line = to
                .filter(|to| to.is_dense(complex, bins))
                .unwrap_or_else(|| self.temp(complex, bins));
            let (spectrum, scale) = (line.as_spectrum(), self.scale_to(line));
            self.fold(len, Folding { is_real, source, target: None, spectrum, scale }, line)?;
            self.finish(bins, to);
        }
        Some(())
    }

    /// The bins stay in the order of the fold's matrix, where the weights are brought to them.
    fn filter(&mut self, is_real: bool, len: usize, to: Line) -> Option<()> {
        let source = self.source_samples(is_real, len);
        let (line, target) = self.target_samples(is_real, len, Some(to));
        let spectrum = Spectrum::of_line(false);
        self.fold(
            len,
            Folding { is_real, source, target, spectrum, scale: self.scale_to(line) },
            line,
        )?;
        self.finish(len, Some(to));
        Some(())
    }

    /// A onesided side makes the convolution shorter by a quarter, and padding shortens it too.
    fn bluestein(&mut self, kind: Kind, len: usize, to: Option<Line>) {
        let is_onesided = kind == Kind::ComplexToReal;
        let side_len = |is_half: bool| if is_half { len / 2 + 1 } else { len };
        let outputs = side_len(kind == Kind::RealToComplex);
        let source = self.source_samples(kind == Kind::RealToComplex, side_len(is_onesided));
        let (line, target) = self.target_samples(is_onesided, outputs, to);
        let spectrum = Spectrum::Chirp { len, is_onesided };
        let folding =
            Folding { is_real: false, source, target, spectrum, scale: self.scale_to(line) };
        let held: usize = [source, target].iter().flatten().map(|side| side.held).sum();
        let lengths = smooth_lengths_from((held - 1).max(MIN_SIGNAL_LEN));
        let folds = lengths.into_iter().filter_map(|len| self.planner.fold_line(len, folding));
        let fold = cheapest(folds.collect()).expect("a smooth length has divisors");
        self.push(fold, line);
        self.finish(outputs, to);
    }

    fn fold(&mut self, len: usize, folding: Folding, to: Line) -> Option<()> {
        let plan = if self.method.deals { Planner::deal } else { Planner::fold_line };
        let fold = plan(self.planner, len, folding)?;
        self.push(fold, to);
        Some(())
    }

    /// Brings the signal to where a fold can read it.
    fn source_samples(&mut self, is_real: bool, len: usize) -> Option<Samples> {
        if self.at.as_samples(len).is_none() {
            let Modes { low, high } = self.at.extent.kept;
            let held = if high == 0 { low.clamp(1, len) } else { len };
            self.make_dense(self.element(is_real), held);
        }
        self.at.as_samples(len)
    }

    /// Where a fold can write what is meant for `to`.
    fn target_samples(
        &mut self,
        is_real: bool,
        len: usize,
        to: Option<Line>,
    ) -> (Line, Option<Samples>) {
        let direct = to.filter(|to| to.as_samples(len).is_some());
        let line = direct.unwrap_or_else(|| self.temp(self.element(is_real), len));
        (line, line.as_samples(len))
    }

    fn element(&self, is_real: bool) -> Element {
        if is_real { Element::Real(self.planner.machine.precision) } else { self.planner.complex() }
    }

    fn untangle(&mut self, kind: Kind, signal_len: usize, to: Option<Line>) {
        let forward = kind == Kind::RealToComplex;
        let to = to.unwrap_or_else(|| {
            self.temp(self.planner.complex(), signal_len / 2 + usize::from(forward))
        });
        let scale = self.scale_to(to);
        self.push(
            Plan::Untangle(Untangle {
                signal_len,
                kind,
                source: self.at.end,
                target: to.end,
                scale,
                cycles: self.planner.machine.untangle_long(signal_len),
            }),
            to,
        );
    }

    fn make_dense(&mut self, element: Element, len: usize) {
        if !self.at.is_dense(element, len) {
            let temp = self.temp(element, len);
            self.copy(len, Some(temp), None);
        }
    }

    /// Copies the signal to `to`, unless the last step could write there itself.
    fn finish(&mut self, len: usize, to: Option<Line>) {
        if to.is_some_and(|to| to.buffer != self.at.buffer) {
            self.copy(len, to, None);
        }
    }

    /// With weights and their stride, the product is conjugated, and neither side has high modes.
    fn copy(&mut self, len: usize, to: Option<Line>, weights: Option<(DType, isize)>) {
        let to = to.unwrap_or_else(|| self.temp(self.planner.complex(), len));
        let parts = self.copies(len, to, weights);
        self.push(Plan::Parts(parts), to);
    }

    /// A copy for each stretch that both sides hold, and zeros for the rest of `to`.
    fn copies(
        &mut self,
        len: usize,
        to: Line,
        weights: Option<(DType, isize)>,
    ) -> Vec<(Offsets, Plan)> {
        let (from, held) = (self.at, |line: Line| clipped(line.extent.kept, len));
        let scale = self.scale_to(to);
        let step = Offsets {
            source: from.extent.stride_bytes,
            target: to.extent.stride_bytes,
            weights: weights.map_or(0, |(_, stride_bytes)| stride_bytes),
        };
        let mut edges: Vec<_> = [from, to]
            .into_iter()
            .flat_map(|line| ranges(held(line), len))
            .flat_map(|range| [range.start, range.end])
            .collect();
        edges.sort_unstable();
        edges.dedup();
        let index = |kept: Modes, position: usize| match position.checked_sub(len - kept.high) {
            Some(beyond) => Some(kept.low + beyond),
            None => Some(position).filter(|&position| position < kept.low),
        };
        let stretches = edges.windows(2).filter_map(|edges| {
            let target = (step * index(held(to), edges[0])?).target;
            let job = Job::copy(vec![Loop::new(edges[1] - edges[0], step)], from.end, to.end);
            let job = Job { weights: weights.map(|(weights, _)| weights), scale, ..job };
            Some(match index(held(from), edges[0]) {
                Some(source) => (Offsets { target, ..step * source }, self.planner.sweep(&job)),
                None => (
                    Offsets { target, ..Offsets::default() },
                    self.planner.zeros(to.end.element, &job.batch),
                ),
            })
        });
        stretches.collect()
    }

    fn scale_to(&self, to: Line) -> Scale {
        Scale { before: self.at.scale, after: to.scale }
    }

    /// Makes room in the temporary buffer that the signal is not in.
    fn temp(&mut self, element: Element, len: usize) -> Line {
        let number = usize::from(self.at.buffer == Some(Buffer::Temp(0)));
        self.temp_bytes[number] =
            self.temp_bytes[number].max(len.saturating_mul(element.size_bytes()));
        let extent = Extent { kept: whole(len), stride_bytes: element.size_bytes() as isize };
        Line { buffer: Some(Buffer::Temp(number)), end: End::plain(element), extent, scale: 1.0 }
    }

    fn push(&mut self, plan: Plan, to: Line) {
        self.links.push((plan, to.buffer.expect("no link writes to the source")));
        self.at = Line { end: End::plain(to.end.element), scale: 1.0, ..to };
    }
}

fn clipped(kept: Modes, len: usize) -> Modes {
    Modes { low: kept.low.min(len), ..kept }
}
