//! Writes a pass as CUDA C++: a few type aliases over `kernels/steps.cuh`, with no logic.

use std::fmt::Display;

use dftops_core::view::{View, ViewAxis};
use dftops_core::{DType, Scale};

use super::pass::{End, Pass, Slot};
use super::steps::{self, Action, Place, Step};
use super::tables::{Table, Tables};
use super::tile::{Dim, Side, Tile, TileAxis};
use crate::Job;
use crate::job::JobKind;

/// The most pairs of bins that a thread of a prime stage sums at once.
const MAX_PRIME_PAIRS: usize = 8;

/// Coordinates that follow the tile's dims in a point.
#[derive(Clone, Copy)]
enum Extra {
    /// The digit of a stage that has no butterflies. It is always 0.
    Unit,
    /// Which of a packed pair of samples.
    Parity,
    MirrorBin,
    /// The first of the sizes that are given at run time. The others follow it.
    OuterLen,
}

/// As in `access.cuh`.
pub(super) const MAX_GIVEN: usize = 16;

/// The source, the tables that it reads, and the sizes that it is to be given.
pub(super) fn write(job: &Job, pass: &Pass) -> (String, Tables, Vec<i64>) {
    let tile = &pass.tile;
    let given = vec![job.batch[0] as i64];
    let mut writer = Writer { job, pass, tile, tables: Tables::default(), given };
    let steps: Vec<_> = pass.steps.iter().map(|step| writer.step(step)).collect();

    let (from_side, to_side) = match pass.work {
        JobKind::Forward => (Side::Signal, Side::Spectrum),
        JobKind::Inverse => (Side::Spectrum, Side::Signal),
        _ => (Side::Signal, Side::Signal),
    };
    let shared =
        sum(pass.layout.strides.iter().enumerate().map(|(dim, &stride)| term(dim, stride)));
    let mut aliases = vec![
        ("Tile", format!("Shared<{shared}>")),
        ("Input", writer.place(&pass.from, from_side, "input")),
        ("Output", writer.place(&pass.to, to_side, "output")),
        ("Tiles", writer.tiles()),
        ("IsLive", writer.is_live()),
    ];
    if let (JobKind::Filter, Some(weights)) = (pass.work, &pass.operand) {
        aliases.push(("Weights", writer.place(weights, Side::Spectrum, "operand")));
    }
    let aliases: String =
        aliases.iter().map(|(name, text)| format!("using {name} = {text};\n")).collect();
    let dims = writer.extra(Extra::OuterLen) + writer.given.len();
    let [before, after] = job.factors(Scale::split(job.scale())).map(|[re, im]| {
        format!("{{ static constexpr float RE = {:e}f, IM = {:e}f; }}", re as f32, im as f32)
    });
    let source = format!(
        "constexpr int DIMS = {dims}, THREADS = {threads};\n\
         #include \"mirror.cuh\"\n\n\
         struct Before {before};\n\
         struct After {after};\n\
         {aliases}\n\
         extern \"C\" __global__ void __launch_bounds__(THREADS, {blocks}) pass(Arguments arguments) {{\n    \
             run_pass<Tiles, {outer_len}, IsLive,\n        {steps}>(arguments);\n\
         }}\n",
        threads = pass.threads,
        blocks = pass.resident_blocks(),
        outer_len = writer.extra(Extra::OuterLen),
        steps = steps.join(",\n        "),
    );
    (source, writer.tables, writer.given)
}

fn list(items: impl IntoIterator<Item = impl Display>) -> String {
    items.into_iter().map(|item| item.to_string()).collect::<Vec<_>>().join(", ")
}

fn term(dim: usize, weight: usize) -> String {
    format!("Term<{dim}, {weight}>")
}

fn sum(terms: impl IntoIterator<Item = String>) -> String {
    format!("Sum<{}>", list(terms))
}

fn constant(value: impl Display) -> String {
    format!("Constant<{value}>")
}

fn below(value: &str, limit: usize) -> String {
    format!("Below<{value}, {}>", constant(limit))
}

struct Writer<'a> {
    job: &'a Job,
    pass: &'a Pass,
    tile: &'a Tile,
    tables: Tables,
    given: Vec<i64>,
}

/// The steps.
impl Writer<'_> {
    fn step(&mut self, step: &Step) -> String {
        let sign = if step.is_inverse { "INVERSE" } else { "FORWARD" };
        let items = self.counter(step.order.iter().copied());
        let unit = format!("Digit<{}, 1>", self.extra(Extra::Unit));
        let (digit, twiddles) = match step.action {
            Action::Butterflies(digit) => (self.digit(digit), self.twiddles(digit)),
            Action::Twiddle(digit) => (unit, self.twiddles(digit)),
            Action::Copy => (unit, "NoTwiddles".into()),
            Action::Prime(digit) => return self.prime_stage(sign, digit, &items),
            Action::Mirror(run) => {
                return self.mirror_step(&run.map_or(unit, |dim| self.digit(dim)), &items);
            }
        };
        let name = |place, tensor| match place {
            Place::Tile => "Tile",
            Place::Tensor(_) => tensor,
            Place::Weighted => "Product<Tile, Weights>",
        };
        let (from, to) = (name(step.from, "Input"), name(step.to, "Output"));
        format!("Stage<{sign}, {digit}, {twiddles}, {items}, {from}, {to}>")
    }

    /// `exp(-2 pi i r t / (radix * rest))`, where `t` counts through the rest of the axis.
    fn twiddles(&mut self, digit: usize) -> String {
        let later = steps::twiddle_dims(self.tile, digit);
        if later.is_empty() {
            return "NoTwiddles".into();
        }
        let step = if self.tile.packed_axis().is_some_and(|axis| axis.digits.contains(&digit)) {
            2
        } else {
            1
        };
        let weight = |dim: usize| self.tile.dims[dim].weight(Side::Signal) / step;
        let (radix, rest) = (self.tile.dims[digit].len, weight(digit));
        let table = Table { rows: 0..radix, columns: rest, turn: radix * rest, sign: -1 };
        let terms = [digit].into_iter().chain(later).map(|dim| term(dim, weight(dim)));
        format!("Table<{}>", sum(terms.chain([constant(self.tables.offset_of(table))])))
    }

    fn prime_stage(&mut self, sign: &str, digit: usize, lines: &str) -> String {
        let prime = self.tile.dims[digit].len;
        let bins = prime / 2 + 1;
        let pairs = bins.div_ceil(bins.div_ceil(MAX_PRIME_PAIRS));
        let table =
            Table { rows: 1..bins, columns: bins.next_multiple_of(pairs), turn: prime, sign: 1 };
        let offset = self.tables.offset_of(table);
        format!("PrimeStage<{sign}, {}, {pairs}, {offset}, {lines}, Tile>", self.digit(digit))
    }

    fn mirror_step(&mut self, run: &str, items: &str) -> String {
        let (bin, turn) = (self.extra(Extra::MirrorBin), self.tile.axes[0].part.len);
        let table = Table {
            rows: 1..2,
            columns: steps::order_len(self.tile, Step::MIRROR_DIM),
            turn,
            sign: -1,
        };
        let roots = sum([term(bin, 1), constant(self.tables.offset_of(table))]);
        let axes = list(self.tile.axes.iter().map(|axis| self.counter(axis.digits.clone())));
        let (step, tensor) = match self.pass.work {
            JobKind::Forward => ("Untangle", "Output"),
            JobKind::Inverse => ("Tangle", "Input"),
            _ => ("FilterPacked", "Weights"),
        };
        format!("{step}<Mirror<{bin}, Table<{roots}>, {run}, {axes}>, {items}, Tile, {tensor}>")
    }

    /// Numbers the blocks. The job's first axis is last, and a counter needs no length for that.
    fn tiles(&mut self) -> String {
        let dims = self.tile.dims.iter().enumerate().skip(self.tile.inner);
        let digits = dims.map(|(slot, dim)| match dim.is_given && dim.axis != 0 {
            true => format!("GivenDigit<{slot}, {}>", self.give(dim.len as i64)),
            false => self.digit(slot),
        });
        format!("Counter<{}>", list(digits))
    }

    /// A formula for `size` that does not compile it in, while there is room for that.
    fn give(&mut self, size: i64) -> String {
        if self.given.len() == MAX_GIVEN {
            return constant(size);
        }
        self.given.push(size);
        term(self.extra(Extra::OuterLen) + self.given.len() - 1, 1)
    }

    fn is_live(&mut self) -> String {
        let Some(cut) = &self.tile.cut else { return "All<>".into() };
        let lane = sum([term(cut.lane, 1), term(cut.block, self.tile.dims[cut.lane].len)]);
        let len = match self.tile.dims[cut.block] {
            Dim { axis: 0, .. } => term(self.extra(Extra::OuterLen), 1),
            Dim { is_given: true, .. } => self.give(cut.len as i64),
            _ => constant(cut.len),
        };
        format!("Below<{lane}, {len}>")
    }

    fn counter(&self, dims: impl Iterator<Item = usize>) -> String {
        format!("Counter<{}>", list(dims.map(|dim| self.digit(dim))))
    }

    fn digit(&self, dim: usize) -> String {
        let slot = if dim == Step::MIRROR_DIM { self.extra(Extra::MirrorBin) } else { dim };
        format!("Digit<{slot}, {}>", steps::order_len(self.tile, dim).max(1))
    }

    fn extra(&self, extra: Extra) -> usize {
        self.tile.dims.len() + extra as usize
    }
}

/// The tensors.
impl Writer<'_> {
    /// `argument` is the kernel argument that holds its address.
    fn place(&mut self, end: &End, side: Side, argument: &str) -> String {
        if side == Side::Signal {
            let samples = self.samples(end, argument);
            let samples = self.scaled(samples, end, side);
            return match &self.pass.operand {
                Some(window) if end.view.framing.is_some() => {
                    format!("Windowed<{samples}, {}>", self.window(window, &end.view))
                }
                _ => samples,
            };
        }
        let address = self.address(&end.view, side);
        let text = self.scaled(self.tensor(end, argument, address, false), end, side);
        let last = end.view.axes.len() - 1;
        let ends_onesided = |axis: &&TileAxis| axis.part.axis == last && axis.part.after == 1;
        match self.tile.axes.iter().find(ends_onesided) {
            Some(axis)
                if self.job.is_real && !axis.is_packed && self.pass.work != JobKind::Forward =>
            {
                format!("Doubled<{text}, {}, {}>", self.index(last, side), axis.part.axis_len())
            }
            _ => text,
        }
    }

    /// Adds what happens only on the job's first load, or on its last store.
    fn scaled(&self, tensor: String, end: &End, side: Side) -> String {
        match (end.slot, self.job.real_bin_zero()) {
            (Slot::Input, _) => format!("Scaled<{tensor}, Before>"),
            (Slot::Output, None) => format!("Scaled<{tensor}, After>"),
            (Slot::Output, Some(zero)) => {
                let (is_real, is_negative) = (self.is_real_bin(side), zero.is_sign_negative());
                format!("Scaled<RealBins<{tensor}, {is_real}, {is_negative}>, After>")
            }
            _ => tensor,
        }
    }

    /// Whether a point of the output is its own mirror image along every transformed axis.
    fn is_real_bin(&self, side: Side) -> String {
        let along = (self.job.batch.len()..).zip(&self.job.lengths).map(|(axis, &signal_len)| {
            // An axis that this pass leaves alone is walked by its stored elements.
            let walks_bins = self.tile.axes.iter().any(|own| own.part.axis == axis);
            let own_images = self.job.output.axes[axis].own_images(signal_len);
            let choices = own_images.map(|(bin, index)| if walks_bins { bin } else { index });
            let choices = choices.map(|choice| choice.to_string());
            format!("OneOf<{}>", list([self.index(axis, side)].into_iter().chain(choices)))
        });
        format!("All<{}>", list(along))
    }

    fn samples(&mut self, end: &End, argument: &str) -> String {
        let address = self.address(&end.view, Side::Signal);
        let Some((along, across)) =
            end.view.axes.split_last().filter(|_| self.tile.packed_axis().is_some())
        else {
            return self.tensor(end, argument, address, false);
        };
        let is_even = |axis: &ViewAxis| axis.stride_elems % 2 == 0;
        let are_pairs = self.job.is_aligned
            && end.view.framing.is_none()
            && along.stride_elems == 1
            && along.head.is_multiple_of(2)
            && across.iter().all(is_even);
        let tensor = self.tensor(end, argument, address, are_pairs);
        if are_pairs { tensor } else { self.packed(&tensor) }
    }

    fn window(&self, window: &End, signal: &View) -> String {
        let ViewAxis { len, stride_elems, .. } = window.view.axes[0];
        let place = self.place_in_window(signal);
        let address = Address {
            steps: vec![(place.clone(), stride_elems)],
            checks: vec![below(&place, len)],
        };
        let tensor = self.tensor(window, "operand", address, false);
        if self.tile.packed_axis().is_some() { self.packed(&tensor) } else { tensor }
    }

    fn packed(&self, samples: &str) -> String {
        format!("Packed<{samples}, {}>", self.extra(Extra::Parity))
    }

    /// `are_pairs` if two real samples move as one value.
    fn tensor(&self, end: &End, argument: &str, address: Address, are_pairs: bool) -> String {
        let element = end.view.element;
        let scalar = match element.dtype() {
            DType::F16 => "Half",
            DType::BF16 => "BFloat",
            DType::F32 => "float",
            other => unreachable!("our kernels decline {other}"),
        };
        let is_aligned = self.job.is_aligned || matches!(end.slot, Slot::Workspace(_));
        let parts = match (element.is_complex() || are_pairs, is_aligned) {
            (false, _) => "REAL",
            (true, true) => "PAIR",
            (true, false) => "UNALIGNED_PAIR",
        };
        let steps = address.steps.iter().filter(|(_, stride)| *stride != 0);
        let scalars = element.scalars() as isize;
        let offset =
            sum(steps.map(|(index, stride)| format!("Step<{index}, {}>", stride * scalars)));
        format!(
            "Tensor<&Arguments::{argument}, {scalar}, {parts}, {offset}, All<{}>>",
            list(address.checks)
        )
    }

    fn address(&mut self, view: &View, side: Side) -> Address {
        let mut address = Address { steps: Vec::new(), checks: Vec::new() };
        for (axis, shape) in view.axes.iter().enumerate() {
            let mut index = self.index(axis, side);
            // An axis that this pass leaves alone is walked by its stored elements.
            let walked = self.tile.axes.iter().find(|own| own.part.axis == axis).map(|own| {
                if own.is_packed && side == Side::Spectrum {
                    shape.len
                } else {
                    own.part.axis_len()
                }
            });
            match &view.framing {
                Some(framing) if axis + 1 == view.axes.len() => {
                    let frame =
                        format!("Step<{}, {}>", self.index(axis - 1, side), framing.hop_len);
                    index = sum([frame, index, constant(-(framing.pad_len as isize))]);
                    if framing.reflects {
                        index =
                            format!("Reflected<{index}, {}>", self.give(framing.samples as i64));
                    } else if framing.pad_len > 0 {
                        let samples = self.give(framing.samples as i64);
                        address.checks.push(format!("Below<{index}, {samples}>"));
                    }
                    if framing.window.len() < shape.len {
                        address
                            .checks
                            .push(below(&self.place_in_window(view), framing.window.len()));
                    }
                }
                _ if walked.is_some_and(|walked| walked > shape.held()) => {
                    if shape.tail > 0 {
                        index =
                            format!("Kept<{index}, {}, {}, {}>", shape.head, shape.tail, shape.len);
                    }
                    address.checks.push(below(&index, shape.held()));
                }
                _ => {}
            }
            address.steps.push(match self.steps_over_frames(view, axis) {
                true => (format!("Times<{index}, {}>", self.give(shape.stride_elems as i64)), 1),
                false => (index, shape.stride_elems),
            });
        }
        address
    }

    /// Whether the stride of `axis` grows with the length of an STFT's signal.
    fn steps_over_frames(&self, view: &View, axis: usize) -> bool {
        let stride = |axis: usize| view.axes[axis].stride_elems.unsigned_abs();
        self.job.frame_axis().is_some_and(|frames| {
            let time = frames + usize::from(view.framing.is_some());
            axis != time && stride(axis) >= stride(time)
        })
    }

    fn place_in_window(&self, signal: &View) -> String {
        let start = signal.framing.as_ref().map_or(0, |framing| framing.window.start as isize);
        sum([self.index(signal.axes.len() - 1, Side::Signal), constant(-start)])
    }

    /// The index along one axis of the whole array.
    fn index(&self, axis: usize, side: Side) -> String {
        let dims = self.tile.dims.iter().enumerate().filter(|(_, dim)| dim.axis == axis);
        let is_packed = side == Side::Signal
            && self.tile.packed_axis().is_some_and(|own| own.part.axis == axis);
        let parity = is_packed.then(|| term(self.extra(Extra::Parity), 1));
        sum(dims.map(|(slot, dim)| term(slot, dim.weight(side))).chain(parity))
    }
}

/// Formulas for an element's place, each with its stride in elements, and for its being held.
struct Address {
    steps: Vec<(String, isize)>,
    checks: Vec<String>,
}
