//! The interpreter of a body.

use std::slice;

use bytemuck::cast_slice_mut;

use super::BoundLaunch;
use super::lanes::{self, Lane};
use super::tile::{Move, Tile};
use crate::body::Class;
use crate::expr::Node;
use crate::{DataType, Unary};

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
}

impl<'a> Evaluator<'a> {
    pub fn new(bound: &'a BoundLaunch, tile_elems: usize) -> Self {
        let steps = &bound.launch.routine.body.0;
        let (numbers, count) = assign_registers(steps);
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
        Self { bound, _memory: memory, register_words, registers, values }
    }

    /// Where the body's values for `tile` are, until the next call. The tile is of the bound launch's nests.
    pub fn evaluate(&mut self, tile: &Tile) -> *const u8 {
        let (isa, steps, len) = (self.bound.isa, &self.bound.launch.routine.body.0, tile.len());
        assert!(len <= self.register_words);
        let class = |step: usize| Class::of(steps[step].1);
        for (step, &(node, dtype)) in steps.iter().enumerate() {
            // SAFETY: the register lies in our memory, and is apart from those of the operands.
            let out = unsafe { slice::from_raw_parts_mut(self.registers[step], len) };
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
        // SAFETY: the bound launch vouches for the tile, and the register has a word for each of its elements.
        unsafe { Move { isa: self.bound.isa, shape: tile.shape(), from, to }.widen(dtype) };
        to.0
    }
}

/// A register for each step, and how many there are. One is free after its last reader, but a
/// constant's is its own for good.
fn assign_registers(steps: &[(Node, DataType)]) -> (Vec<usize>, usize) {
    let is_constant = |step: usize| matches!(steps[step].0, Node::Constant(_));
    let mut last_readers = vec![None; steps.len()];
    for (step, (node, _)) in steps.iter().enumerate() {
        node.operands().for_each(|operand| last_readers[operand] = Some(step));
    }
    let (mut numbers, mut free, mut count) = (Vec::new(), Vec::new(), 0);
    for (step, (node, _)) in steps.iter().enumerate() {
        let reused = if is_constant(step) { None } else { free.pop() };
        numbers.push(reused.unwrap_or(count));
        count += usize::from(reused.is_none());
        for operand in node.operands().filter(|&operand| !is_constant(operand)) {
            if last_readers[operand].take_if(|reader| *reader == step).is_some() {
                free.push(numbers[operand]);
            }
        }
    }
    (numbers, count)
}
