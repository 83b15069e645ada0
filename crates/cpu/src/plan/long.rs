//! Plans for one long signal at a time, which is folded into a matrix to fill the lanes.

use std::cmp::Reverse;

use dftops_core::{Element, Kind, Modes, Scale};

use super::chain::padded;
use super::recipe::{is_smooth, smooth_lengths_from};
use super::{
    Axis, Buffer, End, Extent, Job, Loop, Offsets, Plan, Planner, Untangle, Weights, ranges, whole,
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
    fn holds_all(self, len: usize) -> bool {
        self.extent.kept.count() == len
    }

    fn is_dense(self, element: Element, len: usize) -> bool {
        self.holds_all(len)
            && self.end.element == element
            && self.extent.stride_bytes == element.size_bytes() as isize
    }

    fn conjugated(self) -> Self {
        Self { end: End { conjugate: !self.end.conjugate, ..self.end }, ..self }
    }

    /// The same memory, read as `len` elements of another kind.
    fn viewed(self, element: Element, len: usize, stride_bytes: usize) -> Self {
        let extent = Extent { kept: whole(len), stride_bytes: stride_bytes as isize };
        Self { end: End { element, ..self.end }, extent, ..self }
    }
}

/// The links so far, which have brought the signal to `at`.
struct Route<'a> {
    planner: &'a mut Planner,
    at: Line,
    links: Vec<(Plan, Buffer)>,
    temp_bytes: [usize; 2],
}

impl Planner {
    pub(super) fn long(&mut self, job: &Job) -> Option<Plan> {
        let [axis] = job.axes[..] else { return None };
        let len = axis.signal_len;
        if len < MIN_SIGNAL_LEN {
            return None;
        }
        let at =
            Line { buffer: None, end: job.source, extent: axis.source, scale: job.scale.before };
        let target = Line {
            buffer: Some(Buffer::Target),
            end: job.target,
            extent: axis.target,
            scale: job.scale.after,
        };
        let mut route = Route { planner: self, at, links: Vec::new(), temp_bytes: [0; 2] };
        if job.round_trip {
            route.transform(job.kind, len, None);
            route.copy(
                job.bins(0),
                None,
                job.weights.map(|weights| (weights, axis.weights_stride_bytes)),
            );
            let back = if job.kind == Kind::RealToComplex { Kind::ComplexToReal } else { job.kind };
            route.transform(back, len, Some(target));
        } else {
            route.transform(job.kind, len, Some(target));
        }
        let Route { links, temp_bytes, .. } = route;
        let block = Job { batch: Vec::new(), ..job.clone() };
        Some(self.chain(&block, job.batch.clone(), links, temp_bytes))
    }
}

/// In each step, `to` is where the result goes. `None` stands for a dense temporary buffer.
impl Route<'_> {
    fn transform(&mut self, kind: Kind, len: usize, to: Option<Line>) {
        let (complex, real) = (self.planner.complex(), Element::Real(self.planner.precision));
        let (half, bins) = (len / 2, len / 2 + 1);
        match (kind, len.is_multiple_of(2)) {
            (Kind::ComplexToComplex, _) => self.complex(len, to),
            (Kind::RealToComplex, true) => {
                self.at.scale /= GAIN;
                self.make_dense(real, len);
                self.at = self.at.viewed(complex, half, complex.size_bytes());
                self.complex(half, None);
                let direct = to.filter(|to| to.is_dense(complex, bins));
                self.untangle(kind, len, direct);
                self.finish(bins, to);
            }
            (Kind::ComplexToReal, true) => {
                self.make_dense(complex, bins);
                self.untangle(kind, len, None);
                let direct = to.filter(|to| to.is_dense(real, len));
                self.complex(half, direct.map(|to| to.viewed(complex, half, complex.size_bytes())));
                self.at = self.at.viewed(real, len, real.size_bytes());
                self.finish(len, to);
            }
            (Kind::RealToComplex, false) => {
                self.complex(len, None);
                self.at.extent.kept = whole(bins);
                self.finish(bins, to);
            }
            // Each bin but the first stands for its mirror image too, which doubles its real part.
            (Kind::ComplexToReal, false) => {
                let temp = self.temp(complex, len);
                let mut parts = self.copies(len, Line { scale: 2.0, ..temp }, None);
                parts.extend(self.copies(
                    1,
                    Line { extent: Extent { kept: whole(1), ..temp.extent }, ..temp },
                    None,
                ));
                self.push(Plan::Parts(parts), temp);
                self.complex(len, None);
                self.at = self.at.viewed(real, len, complex.size_bytes());
                self.finish(len, to);
            }
        }
    }

    fn complex(&mut self, len: usize, to: Option<Line>) {
        let rows = (1..=len.isqrt()).rev().find(|&rows| len.is_multiple_of(rows)).unwrap_or(1);
        // Too few rows leave lanes empty, and make the other lines too long for the cache.
        if !is_smooth(len) && (rows < self.planner.lanes || len / rows > 64 * rows) {
            return self.bluestein(len, to);
        }
        if !self.at.holds_all(len) {
            self.copy(len, None, None);
        }
        self.four_step(len, to.filter(|to| to.holds_all(len)));
        self.finish(len, to);
    }

    /// With `j = row columns + column`: transforms the columns, multiplies by twiddles, transforms
    /// the rows, and stores the matrix transposed.
    fn four_step(&mut self, len: usize, to: Option<Line>) {
        let (complex, from) = (self.planner.complex(), self.at);
        let size = complex.size_bytes() as isize;
        let mut shapes: Vec<_> =
            (1..=len.isqrt()).filter(|&rows| len.is_multiple_of(rows)).collect();
        shapes.sort_by_key(|&rows| Reverse(rows));
        let shapes =
            shapes.into_iter().take(4).flat_map(|rows| [(rows, len / rows), (len / rows, rows)]);

        // The matrix takes one temporary buffer, so a result that needs one takes the other.
        self.at = self.temp(complex, 0);
        let (matrix, to) = (self.at, to.unwrap_or_else(|| self.temp(complex, len)));
        self.at = from;
        let scale = self.scale_to(to);
        let sweeps = |(rows, columns): (usize, usize)| {
            let pitch = padded(columns * size as usize) as isize;
            let mut sweep =
                |[len, lanes]: [usize; 2], along: Offsets, across: Offsets, job: Job| {
                    let [source, target] = [along.source, along.target]
                        .map(|stride_bytes| Extent { kept: whole(len), stride_bytes });
                    let axes = vec![Axis {
                        signal_len: len,
                        source,
                        target,
                        weights_stride_bytes: along.weights,
                    }];
                    self.planner.sweep(&Job { axes, batch: vec![Loop::new(lanes, across)], ..job })
                };
            let column = Offsets { source: from.extent.stride_bytes, target: size, weights: size };
            let weights = Some(Weights::Twiddles { rows, columns });
            let first = Job {
                weights,
                scale: scale.only_before(),
                ..Job::copy(Vec::new(), from.end, matrix.conjugated().end)
            };
            let first = sweep(
                [rows, columns],
                Offsets { target: pitch, ..column * columns },
                column,
                first,
            );
            let row = Offsets { source: pitch, target: to.extent.stride_bytes, weights: 0 };
            let second =
                Job { scale: scale.only_after(), ..Job::copy(Vec::new(), matrix.end, to.end) };
            let second =
                sweep([columns, rows], Offsets { source: size, ..row * rows }, row, second);
            (first, second, rows * pitch as usize)
        };
        let cycles = |(first, second, _): &(Plan, Plan, usize)| first.cycles() + second.cycles();
        let best = shapes.map(sweeps).min_by(|a, b| cycles(a).total_cmp(&cycles(b)));
        let (first, second, matrix_bytes) = best.expect("every length has a divisor");
        self.temp(complex, matrix_bytes / size as usize);
        self.push(first, matrix);
        self.push(second, to);
    }

    /// `X[k] = c[k] sum_j x[j] c[j] conj(c[k - j])` with the chirp `c`: a convolution, which may
    /// be padded to a smooth length.
    fn bluestein(&mut self, len: usize, to: Option<Line>) {
        let (complex, padded_len) = (self.planner.complex(), smooth_lengths_from(2 * len - 1)[0]);
        let table = |weights| Some((weights, complex.size_bytes() as isize));
        let chirp = table(Weights::Chirp { len });
        if self.at.extent.kept.high > 0 {
            self.copy(len, None, None);
        }
        let product = self.temp(complex, padded_len);
        self.copy(padded_len, Some(product.conjugated()), chirp);
        self.complex(padded_len, None);
        self.copy(padded_len, None, table(Weights::ChirpSpectrum { len, padded_len }));
        self.complex(padded_len, None);
        self.at = self.at.viewed(complex, len, complex.size_bytes()).conjugated();
        let direct = to.filter(|to| to.extent.kept.high == 0);
        let result = direct.unwrap_or_else(|| self.temp(complex, len));
        self.copy(len, Some(result.conjugated()), chirp);
        self.finish(len, to);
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
    fn copy(&mut self, len: usize, to: Option<Line>, weights: Option<(Weights, isize)>) {
        let to = to.unwrap_or_else(|| self.temp(self.planner.complex(), len));
        let parts = self.copies(len, to, weights);
        self.push(Plan::Parts(parts), to);
    }

    /// A copy for each stretch that both sides hold, and zeros for the rest of `to`.
    fn copies(
        &mut self,
        len: usize,
        to: Line,
        weights: Option<(Weights, isize)>,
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
