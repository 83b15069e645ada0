//! Writes a pass as CUDA C++: a few type aliases over `kernels/steps.cuh`, with no logic.

mod places;

use std::fmt::Display;

use dftops_core::Scale;

use super::cost::PrimeShare;
use super::pass::{Pass, Slot};
use super::steps::{Action, Step};
use super::tables::{Form, Table, Tables};
use super::tile::{Dim, Side, Tile};
use super::walk::Walk;
use crate::Job;
use crate::job::JobKind;

/// A thread's offsets have 32 bits if a tile spans less than this. `Number` needs the margin.
const MAX_NARROW_SPAN_BYTES: usize = 1 << 28;

/// Coordinates that follow the tile's dims in a point.
#[derive(Clone, Copy)]
enum Extra {
    /// The digit of a stage that has no butterflies. It is always 0.
    Unit,
    /// Which of a packed pair of samples.
    Parity,
    End,
}

/// As in `access.cuh`.
pub(super) const MAX_GIVEN: usize = 16;

/// The source, the tables that it reads, and the sizes that it is to be given.
pub(super) fn write(job: &Job, pass: &Pass) -> (String, Tables, Vec<i64>) {
    let tile = &pass.tile;
    let given = vec![job.batch[0] as i64];
    let mut writer = Writer { job, pass, tile, tables: Tables::default(), given };
    let last_sums = pass.steps.iter().rposition(|step| step.action.transforms());
    let last_sums = last_sums.unwrap_or(pass.steps.len() - 1);
    let steps: Vec<_> = (pass.steps.iter().enumerate())
        .map(|(at, step)| writer.step(step, at == last_sums && pass.to.slot == Slot::Output))
        .collect();

    let (from_side, to_side) = match pass.work {
        JobKind::Forward => (Side::Signal, Side::Spectrum),
        JobKind::Inverse => (Side::Spectrum, Side::Signal),
        _ => (Side::Signal, Side::Signal),
    };
    let shared =
        sum(pass.layout.strides.iter().enumerate().map(|(dim, &stride)| term(dim, stride)));
    let mut aliases = vec![
        ("Layout", shared),
        ("Tile", "Shared<Layout>".into()),
        ("Input", writer.place(&pass.from, from_side, "input")),
        ("Output", writer.place(&pass.to, to_side, "output")),
        ("Tiles", writer.tiles()),
        ("IsLive", writer.is_live()),
    ];
    let mut span_bytes = writer.span_bytes(from_side, &pass.from.view);
    span_bytes = span_bytes.max(writer.span_bytes(to_side, &pass.to.view));
    if let (JobKind::Filter, Some(weights)) = (pass.work, &pass.operand) {
        span_bytes = span_bytes.max(writer.span_bytes(Side::Spectrum, &weights.view));
        aliases.push(("Weights", writer.place(weights, Side::Spectrum, "operand")));
    } else if let Some(window) = &pass.operand {
        span_bytes = span_bytes.max(window.view.span_elems().len());
    }
    let offset = if span_bytes < MAX_NARROW_SPAN_BYTES { "int" } else { "long long" };
    let aliases: String =
        aliases.iter().map(|(name, text)| format!("using {name} = {text};\n")).collect();
    let dims = writer.extra(Extra::End);
    let [before, after] = job.factors(Scale::split(job.scale())).map(|[re, im]| {
        format!("{{ static constexpr float RE = {:e}f, IM = {:e}f; }}", re as f32, im as f32)
    });
    let source = format!(
        "constexpr int DIMS = {dims}, THREADS = {threads};\n\
         using Offset = {offset};\n\
         #include \"mirror.cuh\"\n\n\
         struct Before {before};\n\
         struct After {after};\n\
         {aliases}\n\
         extern \"C\" __global__ void __launch_bounds__(THREADS, {blocks}) pass(Arguments arguments) {{\n    \
             run_pass<Tiles, IsLive,\n        {steps}>(arguments);\n\
         }}\n",
        threads = pass.block.threads,
        blocks = pass.block.resident,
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

fn below(value: &str, limit: impl Display) -> String {
    format!("Below<{value}, {limit}>")
}

struct Writer<'a> {
    job: &'a Job,
    pass: &'a Pass,
    tile: &'a Tile,
    tables: Tables,
    given: Vec<i64>,
}

impl Writer<'_> {
    /// `is_last` if it makes the last sums of the job.
    fn step(&mut self, step: &Step, is_last: bool) -> String {
        let is_inverse = step.work == JobKind::Inverse;
        let sign = if is_inverse { "INVERSE" } else { "FORWARD" };
        let tensors = if is_inverse { ["Output", "Input"] } else { ["Input", "Output"] };
        let signal = if step.at_signal { tensors[0] } else { "Tile" };
        let spectrum = match &step.kept {
            _ if step.at_spectrum => tensors[1].into(),
            Some(kept) => format!("Shared<Layout, {}>", self.is_kept(kept)),
            None => "Tile".into(),
        };
        let ends = list(if is_inverse { [&*spectrum, signal] } else { [signal, &*spectrum] });
        let items = self.items(&step.order, 0);

        let unit = format!("Digit<{}, 1>", self.extra(Extra::Unit));
        let butterfly = |digit, twiddles| format!("Butterfly<{digit}, {twiddles}, {is_last}>");
        let butterfly = match step.action {
            Action::Butterflies(digit) => butterfly(self.digit(digit), self.twiddles(digit)),
            Action::Twiddle(digit) => butterfly(unit, self.twiddles(digit)),
            Action::Copy => butterfly(unit, "NoTwiddles".into()),
            Action::Run(digit) => format!("Transformed<{}>", self.digit(digit)),
            Action::Prime { digit, is_real } => {
                let sums = self.prime_sums(digit, is_real);
                return format!("PrimeStage<{sign}, {sums}, {items}, {ends}>");
            }
        };
        match step.work {
            _ if step.mirrors(self.tile) => self.mirror_steps(step, &butterfly),
            JobKind::Filter => format!("Filter<{butterfly}, {items}, Tile, Weights>"),
            _ => format!("Stage<{sign}, {butterfly}, {items}, {ends}>"),
        }
    }

    /// `exp(-2 pi i r k / (radix * done))`, where `k` is the bin that the earlier digits make.
    fn twiddles(&mut self, digit: usize) -> String {
        let earlier = self.tile.twiddle_dims(digit);
        if earlier.is_empty() {
            return "NoTwiddles".into();
        }
        let after = self.tile.axis_of(digit).part.after;
        let weight = |dim: usize| self.tile.dims[dim].weight(Side::Spectrum) / after;
        let (radix, done) = (self.tile.dims[digit].len, weight(digit));
        let table = Table { rows: 0..radix, columns: done, turn: radix * done, form: Form::Root };
        let offset = constant(self.tables.offset_of(table));
        let terms = [digit].into_iter().chain(earlier).map(|dim| self.term(dim, weight(dim)));
        format!("Table<{}>", sum(terms.chain([offset])))
    }

    fn prime_sums(&mut self, digit: usize, is_real: bool) -> String {
        let turn = self.tile.dims[digit].len;
        let PrimeShare { groups, pairs } = PrimeShare::new(turn, is_real);
        let (rows, columns) = (1..turn / 2 + 1, groups * pairs);
        let offset = self.tables.offset_of(Table { rows, columns, turn, form: Form::Conjugate });
        format!("{}, {pairs}, {is_real}, {offset}", self.digit(digit))
    }

    fn mirror_steps(&mut self, step: &Step, butterfly: &str) -> String {
        let (tile, packed) = (self.tile, &self.tile.axes[0]);
        let end = step.order.iter().find(|walk| packed.has(walk.dims.start)).map_or(1, Walk::len);
        let is_along_packed = step.action.digit().is_some_and(|digit| packed.has(digit));
        let mut table = |form| {
            let turn = packed.part.len;
            let columns = if is_along_packed { turn / 2 } else { end };
            let offset = self.tables.offset_of(Table { rows: 1..2, columns, turn, form });
            format!("Table<{}>", sum([term(packed.digits.start, 1), constant(offset)]))
        };
        let (name, arguments) = match step.work {
            JobKind::Forward => ("Untangle", list(["Output".into(), table(Form::Untangling)])),
            JobKind::Inverse => ("Tangle", list(["Input".into(), table(Form::Root)])),
            _ => (
                "FilterPacked",
                list(["Weights".into(), table(Form::Untangling), table(Form::Root)]),
            ),
        };
        let axes = list(tile.axes.iter().map(|axis| self.counter(axis.digits.clone())));
        let columns = |first: usize, end: usize| {
            let cut = |walk: &Walk| match packed.has(walk.dims.start) {
                true => Walk { head: end, ..walk.clone() },
                false => walk.clone(),
            };
            let items = self.items(&Vec::from_iter(step.order.iter().map(cut)), first);
            format!(
                "{name}<Mirror<{butterfly}, {first}, {end}, {axes}>, {items}, Tile, {arguments}>"
            )
        };
        // Making column 0 Hermitian doubles its loads. Apart, it holds up no warp of the others.
        if step.work != JobKind::Forward && tile.axes.len() > 1 && !is_along_packed && end > 1 {
            format!("Together<{},\n            {}>", columns(1, end), columns(0, 1))
        } else {
            columns(0, end)
        }
    }

    /// The bins of the packed axis start at `first_column`.
    fn items(&self, order: &[Walk], first_column: usize) -> String {
        let digits = order.iter().map(|walk| {
            let first = if self.tile.axes[0].has(walk.dims.start) { first_column } else { 0 };
            if walk.dims.len() == 1 && walk.is_whole(self.tile) && first == 0 {
                return self.digit(walk.dims.start);
            }
            format!(
                "Bins<{}, {first}, {}, {}>",
                self.counter(walk.dims.clone()),
                walk.head,
                walk.tail
            )
        });
        format!("Counter<{}>", list(digits))
    }

    fn is_kept(&self, Walk { dims, head, tail }: &Walk) -> String {
        let bin =
            sum(dims.clone().map(|dim| term(dim, self.tile.dims[dim].weight(Side::Spectrum))));
        format!("IsKept<{bin}, {head}, {tail}, {}>", self.tile.len_of(dims.clone()))
    }

    /// Numbers the blocks.
    fn tiles(&mut self) -> String {
        let dims = self.tile.dims.iter().enumerate().skip(self.tile.inner);
        let digits = dims.map(|(slot, dim)| match dim {
            // The job's first axis is last, and a counter needs no length for that.
            Dim { axis: 0, .. } => format!("Digit<{slot}, 0>"),
            Dim { is_given: true, .. } => {
                format!("GivenDigit<{slot}, {}>", self.give(dim.len as i64))
            }
            _ => self.digit(slot),
        });
        format!("Counter<{}>", list(digits))
    }

    /// A formula for `size` that does not compile it in, while there is room for that.
    fn give(&mut self, size: i64) -> String {
        if self.given.len() == MAX_GIVEN {
            return constant(size);
        }
        self.given.push(size);
        format!("Given<{}>", self.given.len() - 1)
    }

    fn is_live(&mut self) -> String {
        let Some(cut) = &self.tile.cut else { return "All<>".into() };
        let lane = sum([term(cut.lane, 1), self.term(cut.block, self.tile.dims[cut.lane].len)]);
        let len = match self.tile.dims[cut.block] {
            Dim { axis: 0, .. } => "Given<0>".into(),
            Dim { is_given: true, .. } => self.give(cut.len as i64),
            _ => constant(cut.len),
        };
        below(&lane, len)
    }

    fn counter(&self, dims: impl Iterator<Item = usize>) -> String {
        format!("Counter<{}>", list(dims.map(|dim| self.digit(dim))))
    }

    fn digit(&self, dim: usize) -> String {
        format!("Digit<{dim}, {}>", self.tile.dims[dim].len)
    }

    fn term(&self, dim: usize, weight: usize) -> String {
        if dim < self.tile.inner {
            term(dim, weight)
        } else {
            format!("BlockTerm<{dim}, {weight}>")
        }
    }

    fn extra(&self, extra: Extra) -> usize {
        self.tile.dims.len() + extra as usize
    }
}
