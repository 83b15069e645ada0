//! The common activations, computed in registers. Any other goes through the interpreter.

use std::f32::consts::{FRAC_1_SQRT_2, LN_2, LOG2_E, SQRT_2};

use dftops_cpu::Simd;
use dftops_cpu::simd::Vector;

use super::{HAS_DIRECT_PRODUCTS, Loops, load_some};
use crate::expr::Node;
use crate::{Binary, DataType, Expr, Kernel, Launch, Strided, Target, Unary};

/// Adding it rounds an `f32` to an integer, and leaves that integer in the low bits.
const ROUNDER: f32 = 12_582_912.0;
/// 2^r for r from -1/2 to 1/2, a minimax fit with a relative error of 1e-7.
const TWO_TO: [f32; 6] =
    [1.0, LN_2 - 1.8e-7, 0.240_222_42, 0.055_507_336, 0.009_671_518, 0.001_326_474_2];
/// log2 of the normal distribution's tail beyond x, fitted so that the tail is right to 1.2e-7.
const LOG_TAIL: [f32; 7] = [
    -1.0,
    -1.151_116_8,
    -0.459_082_72,
    -0.052_926_783,
    0.007_724_092,
    -0.000_647_780_7,
    1.775_900_6e-5,
];
/// Up to here that fit keeps falling.
const MAX_TAIL_START: f64 = 10.0;
/// Fewer elements do not repay the search for a curve.
const MIN_CURVE_LOOP_LEN: usize = 1 << 12;

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Curve {
    /// With its slope below zero.
    Leaky(f32),
    /// x sigmoid(x)
    Swish,
    Gelu,
    /// x clamp(x / 6 + 1 / 2, 0, 1)
    HardSwish,
}

impl Curve {
    /// The one that a kernel of one `f32` computes, in whichever order it has its operands.
    pub fn of(launch: &Launch) -> Option<Self> {
        Self::ending(&Steps(&launch.routine.body.0, None))
    }

    /// The one that the last step is of the steps' input.
    fn ending(steps: &Steps) -> Option<Self> {
        if steps.0.iter().any(|step| !matches!(step.1, DataType::F32 | DataType::Bool)) {
            return None;
        }
        let last = steps.0.len() - 1;
        if steps.is_input(last) {
            return Some(Self::Leaky(1.0));
        } else if let Node::Select(condition, below, above) = steps.0[last].0 {
            let Node::Binary(Binary::Less, x, zero) = steps.0[condition].0 else { return None };
            let is_leaky =
                steps.is_input(x) && steps.number(zero) == Some(0.0) && steps.is_input(above);
            return steps.multiple_of_input(below).filter(|_| is_leaky).map(Self::Leaky);
        }
        let Factors { gain, inputs, others } = steps.factors(last);
        let (1, &[other]) = (inputs, &others[..]) else { return None };
        if let Some(x) = steps.beside(other, Binary::Max, 0.0) {
            let x = steps.beside(steps.beside(x, Binary::Min, 1.0)?, Binary::Add, 0.5)?;
            let is_hard_swish = gain == 1.0 && steps.multiple_of_input(x) == Some(1.0 / 6.0);
            return is_hard_swish.then_some(Self::HardSwish);
        } else if let Node::Binary(Binary::Div, one, sum) = steps.0[other].0 {
            let Node::Unary(Unary::Exp, power) = steps.after_one_plus(sum)? else { return None };
            let Node::Unary(Unary::Neg, x) = steps.0[power].0 else { return None };
            let is_swish = gain == 1.0
                && steps.number(one) == Some(1.0)
                && steps.multiple_of_input(x) == Some(1.0);
            return is_swish.then_some(Self::Swish);
        }
        let Node::Unary(Unary::Erf, x) = steps.after_one_plus(other)? else { return None };
        let is_scaled = match steps.0[x].0 {
            Node::Binary(Binary::Div, x, by) => {
                steps.is_input(x) && steps.number(by) == Some(SQRT_2)
            }
            _ => steps.multiple_of_input(x) == Some(FRAC_1_SQRT_2),
        };
        (is_scaled && gain == 0.5).then_some(Self::Gelu)
    }

    /// The vector is of `f32`.
    #[inline(always)]
    pub fn apply<V: Vector>(self, x: V) -> V {
        match self {
            Self::Leaky(slope) => {
                greater(like(x, 0.0), x).add(lesser(like(x, 0.0), x).mul(like(x, slope.into())))
            }
            Self::Swish => {
                let power = x.mul(like(x, (-LOG2_E).into()));
                let power = lesser(like(x, 128.0), greater(like(x, -126.0), power));
                zip(x, two_to(power).add(like(x, 1.0)), |x, divisor| x / divisor)
            }
            Self::HardSwish => {
                let gate = x.mul_add(like(x, 1.0 / 6.0), like(x, 0.5));
                x.mul(greater(like(x, 0.0), lesser(like(x, 1.0), gate)))
            }
            Self::Gelu => {
                let size = lesser(like(x, MAX_TAIL_START), zip(x, x, |x, _| x.abs()));
                size.neg_mul_add(two_to(polynomial(LOG_TAIL, size)), greater(like(x, 0.0), x))
            }
        }
    }
}

/// A curve of rows of `len` elements, and then any addend. Each row has one offset in all three.
pub(super) struct Bending<'a, T> {
    pub curve: Curve,
    pub from: *const T,
    pub to: *mut T,
    pub addend: Option<*const T>,
    pub rows: &'a [usize],
    pub len: usize,
}

/// # Safety
/// The rows can be read and written, and the processor has the instruction set.
pub(super) unsafe fn bend<V: Vector>(bending: &Bending<V::Real>) {
    // SAFETY: the caller's promise.
    unsafe {
        V::enabled(
            #[inline(always)]
            || match bending.curve {
                Curve::Leaky(slope) => bend_rows::<V>(bending, Curve::Leaky(slope)),
                Curve::Swish => bend_rows::<V>(bending, Curve::Swish),
                Curve::Gelu => bend_rows::<V>(bending, Curve::Gelu),
                Curve::HardSwish => bend_rows::<V>(bending, Curve::HardSwish),
            },
        );
    }
}

#[inline(always)]
unsafe fn bend_rows<V: Vector>(bending: &Bending<V::Real>, curve: Curve) {
    let &Bending { from, to, addend, rows, len, .. } = bending;
    // SAFETY: the promise of `bend`.
    unsafe {
        macro_rules! result {
            ($at:expr, $count:expr) => {{
                let value = curve.apply(load_some::<V>(from.add($at), $count));
                match addend {
                    Some(addend) => value.add(load_some(addend.add($at), $count)),
                    None => value,
                }
            }};
        }
        for &row in rows {
            let (mut at, rest) = (row, len % V::LANES);
            while at < row + len - rest {
                result!(at, V::LANES).store(to.add(at));
                at += V::LANES;
            }
            if rest > 0 {
                result!(at, rest).store_first(to.add(at), rest);
            }
        }
    }
}

/// The curve that ends an elementwise kernel, which needs no interpreter.
pub(in crate::cpu) struct CurveLoop {
    curve: Curve,
    bend: unsafe fn(&Bending<f32>),
    /// The same launch, up to the curve's input.
    pub before: Launch,
}

impl CurveLoop {
    pub fn of(launch: &Launch, simd: Simd) -> Option<Self> {
        let steps = &launch.routine.body.0;
        let is_f32 = [launch.output().dtype(), launch.routine.body.dtype()] == [DataType::F32; 2];
        if !(HAS_DIRECT_PRODUCTS && is_f32 && launch.output().len() >= MIN_CURVE_LOOP_LEN) {
            return None;
        }
        let ending = |at: usize| Some((at, Curve::ending(&Steps(steps, Some(at)))?));
        let (input, curve) = (0..steps.len() - 1).rev().find_map(ending)?;
        let mut before = launch.clone();
        before.routine.body.0.truncate(input + 1);
        Some(Self { curve, bend: Loops::new(simd).direct?.bend, before })
    }

    /// # Safety
    /// So many elements can be read, and written.
    pub unsafe fn run(&self, from: *const f32, to: *mut f32, len: usize) {
        // SAFETY: the caller's promise.
        unsafe {
            (self.bend)(&Bending { curve: self.curve, from, to, addend: None, rows: &[0], len })
        }
    }
}

/// If a kernel of two inputs adds the one at `addend` to a curve of the other, the kernel of that curve.
pub fn curve_before_addition(kernel: &Kernel, addend: usize) -> Option<Kernel> {
    let (&Node::Binary(Binary::Add, a, b), nodes) = kernel.expr.nodes().split_last()? else {
        return None;
    };
    let (added, kept) =
        [(a, b), (b, a)].into_iter().find(|pair| nodes[pair.0] == Node::Input(addend))?;
    let is_addend = |step: usize| nodes[step] == nodes[added];
    if is_addend(kept) || nodes.iter().any(|node| node.operands().any(is_addend)) {
        return None;
    }
    let only_input = |&node: &Node| if let Node::Input(_) = node { Node::Input(0) } else { node };
    let expr = Expr::try_from(nodes[..=kept].iter().map(only_input).collect::<Vec<_>>()).ok()?;
    let (curve, input) =
        (Kernel { expr, ..kernel.clone() }, Strided::dense(DataType::F32, &[]).ok()?);
    Curve::of(&Launch::new(&curve, &[&input], Target::Cpu).ok()?).map(|_| curve)
}

/// With the step that counts as their input, if that is not the kernel's.
struct Steps<'a>(&'a [(Node, DataType)], Option<usize>);

/// A product of numbers, of the input some times over, and of other steps.
struct Factors {
    gain: f32,
    inputs: usize,
    others: Vec<usize>,
}

impl Steps<'_> {
    fn is_input(&self, step: usize) -> bool {
        self.1.map_or(matches!(self.0[step].0, Node::Input(_)), |input| step == input)
    }

    fn number(&self, step: usize) -> Option<f32> {
        if let Node::Constant(bits) = self.0[step].0 {
            Some(f64::from_bits(bits) as f32)
        } else {
            None
        }
    }

    /// It takes apart two products at most, which is all that a curve has.
    fn factors(&self, step: usize) -> Factors {
        let (mut factors, mut pending) =
            (Factors { gain: 1.0, inputs: 0, others: Vec::new() }, vec![step]);
        let mut products = 0;
        while let Some(step) = pending.pop() {
            match (self.0[step].0, self.number(step)) {
                (_, Some(number)) => factors.gain *= number,
                _ if self.is_input(step) => factors.inputs += 1,
                (Node::Binary(Binary::Mul, a, b), _) if products < 2 => {
                    pending.extend([a, b]);
                    products += 1;
                }
                _ => factors.others.push(step),
            }
        }
        factors
    }

    fn multiple_of_input(&self, step: usize) -> Option<f32> {
        let Factors { gain, inputs, others } = self.factors(step);
        (inputs == 1 && others.is_empty() && gain.is_normal()).then_some(gain)
    }

    /// What this step adds to 1.
    fn after_one_plus(&self, step: usize) -> Option<Node> {
        Some(self.0[self.beside(step, Binary::Add, 1.0)?].0)
    }

    /// The other operand, if this step joins one to `number` by `op`, which commutes.
    fn beside(&self, step: usize, op: Binary, number: f32) -> Option<usize> {
        let Node::Binary(found, a, b) = self.0[step].0 else { return None };
        let is_number = |pair: &(usize, usize)| found == op && self.number(pair.0) == Some(number);
        [(a, b), (b, a)].into_iter().find(is_number).map(|pair| pair.1)
    }
}

#[inline(always)]
fn like<V: Vector>(_proof: V, value: f64) -> V {
    // SAFETY: a vector is proof of the instruction set.
    unsafe { V::constant(value) }
}

/// Of two vectors of `f32`. The compiler makes whole instructions of it.
#[inline(always)]
pub(in crate::cpu) fn zip<V: Vector>(a: V, b: V, join: impl Fn(f32, f32) -> f32) -> V {
    let (mut a, b) = (a.to_array(), b.to_array());
    for lane in 0..V::LANES {
        a[lane] = bytemuck::cast(join(bytemuck::cast(a[lane]), bytemuck::cast(b[lane])));
    }
    // SAFETY: as above, and the array has all the lanes.
    unsafe { V::load(a.as_ptr()) }
}

/// NaN if `x` is.
#[inline(always)]
pub(in crate::cpu) fn greater<V: Vector>(bound: V, x: V) -> V {
    zip(bound, x, |bound, x| if bound > x { bound } else { x })
}

/// NaN if `x` is.
#[inline(always)]
pub(super) fn lesser<V: Vector>(bound: V, x: V) -> V {
    zip(bound, x, |bound, x| if bound < x { bound } else { x })
}

/// NaN if either is.
#[inline(always)]
pub(super) fn greatest<V: Vector>(a: V, b: V) -> V {
    zip(a, b, crate::cpu::lanes::Lane::greatest)
}

#[inline(always)]
fn polynomial<V: Vector, const N: usize>(coefficients: [f32; N], x: V) -> V {
    let mut sum = like(x, coefficients[N - 1].into());
    for at in (0..N - 1).rev() {
        sum = sum.mul_add(x, like(x, coefficients[at].into()));
    }
    sum
}

/// It is 0 where it would be subnormal, which would take a hundred times as long.
#[inline(always)]
pub(in crate::cpu) fn exp_below_zero<V: Vector>(x: V) -> V {
    two_to(greater(like(x, -127.0), x.mul(like(x, LOG2_E.into()))))
}

/// For a power from -127, at which it is 0, to 128, at which it is infinite.
#[inline(always)]
fn two_to<V: Vector>(power: V) -> V {
    let rounder = like(power, f64::from(ROUNDER + 127.0));
    let shifted = power.add(rounder);
    let whole = zip(shifted, shifted, |shifted, _| f32::from_bits(shifted.to_bits() << 23));
    polynomial(TWO_TO, power.sub(shifted.sub(rounder))).mul(whole)
}
