//! The attributes that say how a host's tensor holds complex numbers, and how it is shifted.

use super::attribute::Given;
use super::{Attribute, Error};
use crate::Parts;

const OUTPUTS: [(&str, Form); 4] = [
    ("complex", Form::Pairs),
    ("real", Form::Real),
    ("magnitude", Form::Magnitude),
    ("power", Form::Power),
];

/// What a host's tensor holds of a complex side. A real side has [`Self::Pairs`], which does nothing.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub enum Form {
    /// Both parts, along the last axis.
    #[default]
    Pairs,
    /// Both parts, along this axis.
    Planes(usize),
    Real,
    Magnitude,
    Power,
}

impl Form {
    /// Whether the tensor has an axis of 2.
    pub fn has_parts_axis(self) -> bool {
        matches!(self, Self::Pairs | Self::Planes(_))
    }

    pub(super) fn parts(self) -> Parts {
        match self {
            Self::Pairs => Parts::Together,
            Self::Planes(_) => Parts::Planes,
            Self::Real => Parts::Real,
            Self::Magnitude => Parts::Magnitude,
            Self::Power => Parts::Power,
        }
    }

    pub(super) fn of_input(given: &Given, is_complex: bool) -> Result<Self, Error> {
        Self::with_parts_along(given, "input_parts_axis", is_complex)
    }

    pub(super) fn of_output(given: &Given, is_complex: bool) -> Result<Self, Error> {
        let needed = "\"complex\", \"real\", \"magnitude\" or \"power\"";
        match given.choice("output", &OUTPUTS, needed)? {
            Self::Pairs => Self::with_parts_along(given, "output_parts_axis", is_complex),
            _ if !is_complex => Err(given.refuse("output", "left out, as the result is real")),
            form => Self::with_parts_along(given, "output_parts_axis", false).map(|_| form),
        }
    }

    fn with_parts_along(given: &Given, name: &'static str, has_parts: bool) -> Result<Self, Error> {
        match given.int(name).unwrap_or(-1) {
            -1 => Ok(Self::Pairs),
            _ if !has_parts => Err(given.refuse(name, "left out, as that tensor is real")),
            axis => (axis.try_into().map(Self::Planes))
                .map_err(|_| given.refuse(name, "an axis counted from 0, or -1 for the last")),
        }
    }

    /// The value of `input_parts_axis` or `output_parts_axis`.
    pub(super) fn parts_axis_value(self) -> Attribute {
        if let Self::Planes(axis) = self { Attribute::Int(axis as i64) } else { Attribute::ABSENT }
    }

    /// The value of `output`.
    pub(super) fn output_value(self) -> Attribute {
        if self.has_parts_axis() { Attribute::ABSENT } else { Attribute::choice(&OUTPUTS, self) }
    }
}

/// NumPy's `roll` of an axis of `n` entries, by `entries + halves * (n / 2)`.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct Shift {
    /// 1 is `fftshift`, and -1 is `ifftshift`.
    pub halves: i32,
    pub entries: i32,
}

impl Shift {
    pub const NONE: Self = Self { halves: 0, entries: 0 };

    /// The roll in `0..len`. An empty axis has none.
    pub fn roll(self, len: usize) -> usize {
        let roll = i128::from(self.entries) + i128::from(self.halves) * (len / 2) as i128;
        roll.checked_rem_euclid(len as i128).unwrap_or(0) as usize
    }

    /// The shift that undoes it.
    pub fn reversed(self) -> Self {
        Self { halves: self.halves.saturating_neg(), entries: self.entries.saturating_neg() }
    }

    /// One for each of `count` axes, from the attributes of these names.
    pub(super) fn read(
        given: &Given,
        names: [&'static str; 2],
        count: usize,
    ) -> Result<Vec<Self>, Error> {
        let [halves, entries] = names.map(|name| {
            given.per_axis(name, count, "a 32-bit integer for each axis", |value| {
                value.try_into().ok()
            })
        });
        Ok(halves?
            .into_iter()
            .zip(entries?)
            .map(|(halves, entries)| Self { halves, entries })
            .collect())
    }

    /// What [`Self::read`] reads.
    pub(super) fn values(shifts: impl Iterator<Item = Self>) -> [Attribute; 2] {
        let (halves, entries) =
            shifts.map(|shift| (i64::from(shift.halves), i64::from(shift.entries))).unzip();
        [halves, entries].map(|values: Vec<_>| match values.iter().all(|&value| value == 0) {
            true => Attribute::ABSENT,
            false => Attribute::Ints(values),
        })
    }
}
