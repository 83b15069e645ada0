//! The interpreter of a body.

use std::slice;

use bytemuck::cast_slice_mut;

use super::BoundLaunch;
use super::lanes::{self, Lane};
use super::tile::{Move, Tile};
use crate::body::Class;
use crate::expr::Node;
use crate::nest::Places;
use crate::{DataType, MAX_INPUTS, Unary};

/// Registers start on cache lines.
const LINE_WORDS: usize = 8;

/// Runs `$work` with `$lane` as the type of this class.
macro_rules! with_lane {
    ($class:expr, $lane:ident => $work:expr) => {
        match $class {
            Class::Int => {
                type $lane = i64;
                $work
            }
            Class::F32 => {
                type $lane = f32;
                $work
            }
            Class::F64 => {
                type $lane = f64;
                $work
            }
        }
    };
}

/// One thread's registers.
pub(super) struct Evaluator<'a> {
    bound: &'a BoundLaunch<'a>,
    /// Owns what `registers` point into.
    _memory: Vec<u64>,
    register_words: usize,
    /// For each step, one that none of its operands has.
    registers: Vec<*mut u64>,
    /// Where each step's values are: in its register, or still in an input.
    values: Vec<*const u8>,
    /// The steps that read only broadcast inputs. Their values stay in registers of their own, and
    /// serve the next tile if that reads the same elements.
    is_kept: Vec<bool>,
    /// The shape of the last tile, and its place in each broadcast input.
    held: Option<([usize; 2], Places)>,
    is_repeated: [bool; MAX_INPUTS + 1],
}

impl<'a> Evaluator<'a> {
    pub fn new(bound: &'a BoundLaunch, tile_elems: usize) -> Self {
        let steps = &bound.launch.routine.body.0;
        let is_repeated = std::array::from_fn(|tensor| {
            let mut loops = bound.launch.nests.iter().flat_map(|nest| &nest.0);
            tensor < bound.output() && loops.any(|each| each.len > 1 && each.strides[tensor] == 0)
        });
        let mut is_kept = Vec::with_capacity(steps.len());
        for (step, &(node, _)) in steps.iter().enumerate() {
            is_kept.push(match node {
                Node::Input(tensor) => is_repeated[tensor],
                Node::Constant(_) => true,
                // The last step may write the output instead.
                _ => step + 1 < steps.len() && node.operands().all(|operand| is_kept[operand]),
            });
        }
        let (numbers, count) = assign_registers(steps, &is_kept);
        let register_words = tile_elems.next_multiple_of(LINE_WORDS);
        let mut memory = vec![0; count * register_words + LINE_WORDS];
        let first = memory.as_mut_ptr().map_addr(|start| start.next_multiple_of(8 * LINE_WORDS));
        let registers: Vec<_> =
            numbers.iter().map(|number| first.wrapping_add(number * register_words)).collect();
        for (&(node, dtype), &register) in steps.iter().zip(&registers) {
            if let Node::Constant(bits) = node {
                // SAFETY: the register lies in `memory`, and nothing else refers to it.
                let register = unsafe { slice::from_raw_parts_mut(register, register_words) };
                with_lane!(Class::of(dtype), T => {
                    cast_slice_mut(register).fill(T::from_f64(f64::from_bits(bits)));
                });
            }
        }
        let values = registers.iter().map(|register| register.cast_const().cast()).collect();
        Self {
            bound,
            _memory: memory,
            register_words,
            registers,
            values,
            is_kept,
            held: None,
            is_repeated,
        }
    }

    /// Where the body's values for `tile` are, until the next call. The tile is of the bound launch's nests.
    pub fn evaluate(&mut self, tile: &Tile) -> *const u8 {
        self.evaluate_with(tile, self.registers[self.registers.len() - 1])
    }

    /// As [`Self::evaluate`], for a map. It gives `None` if the last step
    /// could write the tile of the output itself.
    pub fn evaluate_to_output(&mut self, tile: &Tile) -> Option<*const u8> {
        let (routine, output) = (&self.bound.launch.routine, self.bound.output());
        let (last, dtype) = routine.body.0[routine.body.0.len() - 1];
        let is_output = |step: usize| {
            let storages = self.bound.storages;
            matches!(routine.body.0[step].0, Node::Input(at) if storages[at] == storages[output])
        };
        let is_computed = last.operands().next().is_some()
            && dtype == routine.dtypes[output]
            && !last.operands().any(is_output);
        // A register is whole words.
        let is_words = |to: &*const u8| to.addr().is_multiple_of(8) && tile.len().is_multiple_of(2);
        let Some(to) = self.bound.in_place(output, tile).filter(|to| is_computed && is_words(to))
        else {
            return Some(self.evaluate(tile));
        };
        self.evaluate_with(tile, to.cast_mut().cast());
        None
    }

    /// `last` takes the place of the last step's register.
    fn evaluate_with(&mut self, tile: &Tile, last: *mut u64) -> *const u8 {
        let (isa, steps, len) = (self.bound.isa, &self.bound.launch.routine.body.0, tile.len());
        assert!(len <= self.register_words);
        let class = |step: usize| Class::of(steps[step].1);
        let places =
            std::array::from_fn(|at| if self.is_repeated[at] { tile.places[at] } else { 0 });
        let is_as_before =
            self.held.replace((tile.shape(), places)) == Some((tile.shape(), places));
        for (step, &(node, dtype)) in steps.iter().enumerate() {
            if is_as_before && self.is_kept[step] {
                continue;
            }
            let register = if step + 1 == steps.len() { last } else { self.registers[step] };
            let words = if class(step) == Class::F32 { len.div_ceil(2) } else { len };
            // SAFETY: the register holds the tile, and is apart from those of the operands.
            let out = unsafe { slice::from_raw_parts_mut(register, words) };
            match node {
                Node::Constant(_) => {}
                Node::Integer(_) => unreachable!("a body has only constants"),
                Node::Input(tensor) => self.values[step] = self.load(tensor, dtype, tile, out),
                Node::Unary(Unary::IsNan, a) => with_lane!(class(a), T => {
                    lanes::map(isa, self.read::<T>(a, len), out, |x| Lane::is_nan(x).into());
                }),
                Node::Unary(op, a) => with_lane!(class(a), T => {
                    T::unary(isa, op, self.read(a, len), cast_slice_mut(out));
                }),
                Node::Binary(op, a, b) => with_lane!(class(a), T => {
                    lanes::binary::<T>(isa, op, self.read(a, len), self.read(b, len), out);
                }),
                Node::Select(condition, a, b) => with_lane!(class(a), T => {
                    let (a, b) = (self.read::<T>(a, len), self.read(b, len));
                    lanes::select(isa, self.read(condition, len), a, b, cast_slice_mut(out));
                }),
                Node::Cast(to, a) => with_lane!(class(a), T => {
                    lanes::cast::<T>(isa, to, self.read(a, len), out);
                }),
            }
        }
        self.values[steps.len() - 1]
    }

    fn read<T: Lane>(&self, step: usize, len: usize) -> &[T] {
        // SAFETY: `evaluate` has left this many values of the step there, and passes its class's type.
        unsafe { slice::from_raw_parts(self.values[step].cast(), len) }
    }

    fn load(&self, tensor: usize, dtype: DataType, tile: &Tile, register: &mut [u64]) -> *const u8 {
        if let Some(first) = self.bound.in_place(tensor, tile) {
            return first;
        }
        let to = (register.as_mut_ptr().cast(), [tile.columns.len as isize, 1]);
        let from = (self.bound.address(tensor, &tile.places).cast_const(), tile.strides(tensor));
        // SAFETY: the bound launch vouches for the tile, and the register has room for it.
        unsafe { Move { isa: self.bound.isa, shape: tile.shape(), from, to }.widen(dtype) };
        to.0
    }
}

/// A register for each step, and how many there are. One is free after its last reader, unless
/// its step keeps it for good.
fn assign_registers(steps: &[(Node, DataType)], is_kept: &[bool]) -> (Vec<usize>, usize) {
    let mut last_readers = vec![None; steps.len()];
    for (step, (node, _)) in steps.iter().enumerate() {
        node.operands().for_each(|operand| last_readers[operand] = Some(step));
    }
    let (mut numbers, mut free, mut count) = (Vec::new(), Vec::new(), 0);
    for (step, (node, _)) in steps.iter().enumerate() {
        let reused = if is_kept[step] { None } else { free.pop() };
        numbers.push(reused.unwrap_or(count));
        count += usize::from(reused.is_none());
        for operand in node.operands().filter(|&operand| !is_kept[operand]) {
            if last_readers[operand].take_if(|reader| *reader == step).is_some() {
                free.push(numbers[operand]);
            }
        }
    }
    (numbers, count)
}
