//! A roll along an axis of free length, which exports as two slices and a `Concat`.

use dftops_core::operator::Shift;

use super::{Facts, Sym, axis_in};
use crate::proto::NodeProto;

/// How many nodes may compute the place of the cut.
const MAX_DEPTH: usize = 8;

pub struct Roll<'a> {
    pub source: &'a str,
    pub axis: usize,
    /// The value that says where the source is cut.
    cut: &'a str,
}

impl<'a> Facts<'a> {
    /// Reads a `Concat` of `x[cut:]` and `x[:cut]`, which has the shape of `x` whatever the cut.
    pub fn roll(&self, concat: &NodeProto) -> Option<Roll<'a>> {
        let [later, earlier] = &concat.input[..] else { return None };
        let [later, earlier] = [later, earlier]
            .map(|name| self.made_by(name).filter(|made| made.0 == "Slice").map(|made| made.1));
        let (later, earlier) = (later?, earlier?);
        let (source, cut) = (later.input_at(0)?, later.input_at(1)?);
        let dims = self.dims(source)?;
        let axis = axis_in(concat.int("axis")?, dims.len())?;
        let bound = |slice: &NodeProto, position| self.int(slice.input_at(position)?);
        let is_along_axis = |slice: &NodeProto| matches!(self.spans(slice).as_deref(), Some([span]) if span.axis == axis && span.step == 1);
        let end = bound(later, 2)?;
        let is_roll = dims[axis].known().is_none()
            && earlier.input_at(0) == Some(source)
            && is_along_axis(later)
            && is_along_axis(earlier)
            && bound(earlier, 1)?.is(0)
            && bound(earlier, 2)? == self.int(cut)?
            && (end == dims[axis] || end.known().is_some_and(|end| end >= i32::MAX.into()));
        is_roll.then_some(Roll { source, axis, cut })
    }

    /// How far it rolls an axis of `len`, if that is so many entries and halves for every length.
    pub fn shift_of(&self, roll: &Roll, len: &Sym) -> Option<Shift> {
        let cut = self.cut_modulo(roll.cut, len, 0)?;
        // Half the length is rounded down or up, and the two add up to the length.
        let halves = [(len.over(2), 1), ((len + 1).over(2), -1)];
        let mut ways = halves.iter().flat_map(|(half, sign)| {
            (-1..=1).flat_map(move |count| {
                (-1..=1).map(move |turns| (half, sign * count, count, turns))
            })
        });
        ways.find_map(|(half, halves, count, turns)| {
            let entries = (&cut - &(half * count) - &(len * turns)).known()?;
            Some(Shift { halves: -halves as i32, entries: entries.checked_neg()?.try_into().ok()? })
        })
    }

    /// A number that equals the value modulo `len`. A slice would clamp a cut beyond `-len..=len`,
    /// so that is `None`.
    fn cut_modulo(&self, name: &str, len: &Sym, depth: usize) -> Option<Sym> {
        let value = self.int(name)?;
        let halves = [len.over(2), (len + 1).over(2)];
        let mut within = halves.iter().flat_map(|half| [half.clone(), half * -1, len - half]);
        if within.any(|each| each == value) || [-1, 1].iter().any(|&unit| value.is(unit)) {
            return Some(value);
        }
        let (op, node) = self.made_by(name).filter(|_| depth < MAX_DEPTH)?;
        let input = |position| self.int(node.input_at(position)?);
        let remainder = |position| self.remainder(node.input_at(position)?, len, depth);
        match op {
            "Reshape" | "Squeeze" | "Unsqueeze" | "Identity" => {
                self.cut_modulo(node.input_at(0)?, len, depth + 1)
            }
            "Neg" => Some(self.cut_modulo(node.input_at(0)?, len, depth + 1)? * -1),
            "Sub" if input(0)? == *len => Some(remainder(1)? * -1),
            _ => self.remainder(name, len, depth),
        }
    }

    /// `a`, if the value is `a % len`, with the divisor's sign.
    fn remainder(&self, name: &str, len: &Sym, depth: usize) -> Option<Sym> {
        let (op, node) = self.made_by(name).filter(|_| depth < MAX_DEPTH)?;
        match op {
            "Reshape" | "Squeeze" | "Unsqueeze" | "Identity" => {
                self.remainder(node.input_at(0)?, len, depth + 1)
            }
            "Mod" if node.int("fmod") != Some(1) && self.int(node.input_at(1)?)? == *len => {
                self.int(node.input_at(0)?)
            }
            _ => None,
        }
    }
}
