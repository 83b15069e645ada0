//! The forms of kernel on a GPU.

use super::Writer;
use super::arguments::Field;
use crate::Reduction;
use crate::body::Class;
use crate::kernel::Schedule;

/// A block of a product makes a square of results, and each of its 16 x 16 threads 4 x 4 of them.
pub(super) const TILE_SIDE: usize = THREADS_SIDE * SHARE_SIDE;
const THREADS_SIDE: usize = 16;
const SHARE_SIDE: usize = 4;
/// A slice of each factor, as deep as the threads are wide. An odd pitch spreads it over the banks.
pub(super) const PRODUCT_SCRATCH_LEN: usize = 2 * THREADS_SIDE * PITCH;
const PITCH: usize = TILE_SIDE + 1;

const _: () = assert!(THREADS_SIDE * THREADS_SIDE == Schedule::DEFAULT.threads);

impl Writer<'_> {
    pub(super) fn map(&mut self) {
        let Schedule { threads, serial, is_interleaved } = self.routine.schedule;
        let element = |writer: &mut Self, index: &str| {
            writer.define("element", index);
            writer.block("if (element < sizes.element_count)", |writer| {
                let output = writer.routine.input_count();
                writer.locate("at", 0..=output, "sizes.offset", &["element"]);
                let value = writer.body("at");
                writer.store(&format!("at{output}"), &value);
            });
        };
        let Some(serial) = serial else {
            return element(self, &format!("block * {threads} + thread"));
        };
        let index = match is_interleaved {
            true => format!("(block * {serial} + turn) * {threads} + thread"),
            false => format!("(block * {threads} + thread) * {serial} + turn"),
        };
        self.repeat("turn", ["0", &format!("turn < {serial}"), "turn += 1"], |it| {
            element(it, &index)
        });
    }

    pub(super) fn indexed(&mut self) {
        self.define("element", &format!("block * {} + thread", self.routine.schedule.threads));
        self.block("if (element < sizes.element_count)", |writer| {
            writer.locate("first", 0..3, "sizes.offset", &["element"]);
            writer.define("position", &writer.dialect.load(1, writer.routine.dtypes[1], "first1"));
            writer.locate("at", [0, 2], "first", &["position"]);
            let value = writer.body("at");
            writer.store("at2", &value);
        });
    }

    /// A slot of threads takes each part of each result. Its lanes stride through the part, and then
    /// join their values in a tree.
    pub(super) fn reduce(&mut self, op: Reduction) {
        let (dialect, dtype) = (self.dialect, self.routine.body.dtype());
        let (class, output) = (Class::of(dtype), self.routine.input_count());
        let combined = |left: &str, right: &str| dialect.binary(op.combiner(), class, left, right);
        self.define("lane", "thread / sizes.lane_step % sizes.lanes");
        self.define("slot", "block * sizes.slots + thread / sizes.slot_step % sizes.slots");
        self.define("part", "slot / sizes.result_count");
        self.define("result", "slot % sizes.result_count");
        self.locate("first", 0..=output, "sizes.offset", &["result"]);
        self.variable("total", &dialect.constant(op.identity(dtype), class));
        self.block("if (part < sizes.parts)", |writer| {
            writer.define("end", "(part + 1) * sizes.part_len");
            let condition = "value < end && value < sizes.value_count";
            let header = ["part * sizes.part_len + lane", condition, "value += sizes.lanes"];
            writer.repeat("value", header, |writer| {
                writer.locate("at", 0..output, "first", &["value"]);
                let value = writer.body("at");
                writer.line(&format!("total = {};", combined("total", &value)));
            });
        });
        self.repeat("width", ["sizes.lanes / 2", "width > 0", "width /= 2"], |writer| {
            writer.block("if (lane >= width && lane < 2 * width)", |writer| {
                writer.line("scratch[thread] = total;");
            });
            writer.barrier();
            writer.block("if (lane < width)", |writer| {
                writer.define("other", "scratch[thread + width * sizes.lane_step]");
                writer.line(&format!("total = {};", combined("total", "other")));
            });
        });
        self.block("if (lane == 0 && part < sizes.parts)", |writer| {
            writer.store(&format!("first{output} + part * sizes.result_count"), "total");
        });
    }

    /// The small loops are written out: a WGSL compiler that bounds every loop unrolls none.
    pub(super) fn product(&mut self) {
        let zero = self.dialect.constant(0.0, Class::of(self.routine.body.dtype()));
        let share = || (0..SHARE_SIDE).flat_map(|i| (0..SHARE_SIDE).map(move |j| (i, j)));
        for side in ["row", "column"] {
            let tiles = format!("(sizes.{side}_count + {}) / {TILE_SIDE}", TILE_SIDE - 1);
            self.define(&format!("{side}_tiles"), &tiles);
        }
        self.define("batch", "block / column_tiles / row_tiles");
        self.define("first_row", &format!("block / column_tiles % row_tiles * {TILE_SIDE}"));
        self.define("first_column", &format!("block % column_tiles * {TILE_SIDE}"));
        self.define("x", &format!("thread % {THREADS_SIDE}"));
        self.define("y", &format!("thread / {THREADS_SIDE}"));
        self.locate("first", 0..3, "sizes.offset", &["batch"]);
        share().for_each(|(i, j)| self.variable(&format!("sum{i}{j}"), &zero));

        let (first, step) = (self.dialect.index(0), format!("slice += {THREADS_SIDE}"));
        self.repeat("slice", [&first, "slice < sizes.depth_count", &step], |writer| {
            for turn in 0..SHARE_SIDE {
                writer.stage(0, "row", ["y", "x"], turn, &zero);
                writer.stage(1, "column", ["x", "y"], turn, &zero);
            }
            writer.barrier();
            writer.repeat("k", ["0", &format!("k < {THREADS_SIDE}"), "k += 1"], |writer| {
                for turn in 0..SHARE_SIDE {
                    writer.define(&format!("left{turn}"), &staged(0, "k", "y", turn));
                    writer.define(&format!("right{turn}"), &staged(1, "k", "x", turn));
                }
                share()
                    .for_each(|(i, j)| writer.line(&format!("sum{i}{j} += left{i} * right{j};")));
            });
            writer.barrier();
        });

        for (i, j) in share() {
            self.block("", |writer| {
                writer.define("row", &format!("first_row + y + {}", i * THREADS_SIDE));
                writer.define("column", &format!("first_column + x + {}", j * THREADS_SIDE));
                writer.block("if (row < sizes.row_count && column < sizes.column_count)", |it| {
                    it.locate("at", [2], "first", &["row", "column"]);
                    it.store("at2", &format!("sum{i}{j}"));
                });
            });
        }
    }

    /// Brings one element of a factor into the scratch memory, or zero from beyond its edge.
    fn stage(
        &mut self,
        factor: usize,
        side: &str,
        [across, down]: [&str; 2],
        turn: usize,
        zero: &str,
    ) {
        self.block("", |writer| {
            writer.define(side, &format!("first_{side} + {across} + {}", turn * THREADS_SIDE));
            writer.define("depth", &format!("slice + {down}"));
            writer.variable("value", zero);
            let guard = format!("if ({side} < sizes.{side}_count && depth < sizes.depth_count)");
            writer.block(&guard, |writer| {
                writer.locate("at", [factor], "first", &[side, "depth"]);
                let dtype = writer.routine.dtypes[factor];
                let load = writer.dialect.load(factor, dtype, &format!("at{factor}"));
                writer.line(&format!("value = {load};"));
            });
            writer.line(&format!("{} = value;", staged(factor, down, across, turn)));
        });
    }

    /// Defines `{name}{tensor}` as `{base}{tensor}`, moved along each of `nests` by the iteration
    /// that is held in the variable of that nest's name.
    fn locate(
        &mut self,
        name: &str,
        tensors: impl IntoIterator<Item = usize>,
        base: &str,
        nests: &[&str],
    ) {
        let mut loops = Vec::new();
        for (&nest, &rank) in self.routine.nest_names().iter().zip(&self.routine.ranks) {
            let mut rest = nest.to_owned();
            for axis in (0..rank).rev().filter(|_| nests.contains(&nest)) {
                let len = Field::Len { nest, axis };
                let index = if axis == 0 { rest.clone() } else { format!("{rest} % sizes.{len}") };
                self.define(&format!("{nest}{axis}"), &index);
                rest = format!("{rest} / sizes.{len}");
                loops.push((nest, axis));
            }
        }
        for tensor in tensors {
            let steps = loops.iter().map(|&(nest, axis)| {
                format!(" + {nest}{axis} * sizes.{}", Field::Stride { nest, axis, tensor })
            });
            let place = format!("{base}{tensor}{}", steps.collect::<String>());
            self.define(&format!("{name}{tensor}"), &place);
        }
    }
}

fn staged(factor: usize, down: &str, across: &str, turn: usize) -> String {
    let start = factor * THREADS_SIDE * PITCH + turn * THREADS_SIDE;
    format!("scratch[{down} * {PITCH} + {across} + {start}]")
}
