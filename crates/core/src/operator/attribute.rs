//! Attributes as hosts give them, and the readings that several operators share.

use std::fmt;

use super::{Error, LENGTHS_IN_SHAPE_ATTRIBUTE, Length, Operator, SHAPE_INPUTS_ATTRIBUTE};
use crate::{Gain, Scaling};

/// An operator's setting. Module files store these, so their serialised names never change.
#[derive(Clone, Debug, PartialEq)]
#[cfg_attr(
    feature = "serde",
    derive(serde::Serialize, serde::Deserialize),
    serde(rename_all = "snake_case")
)]
pub enum Attribute {
    Int(i64),
    Ints(Vec<i64>),
    Float(f64),
    Text(String),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum AttributeKind {
    Int,
    Ints,
    Float,
    Text,
}

const TENSORRT_ATTRIBUTES: [&str; 4] =
    ["plugin_version", "plugin_namespace", SHAPE_INPUTS_ATTRIBUTE, LENGTHS_IN_SHAPE_ATTRIBUTE];
const NORMS: [(&str, Scaling); 3] =
    [("backward", Scaling::Backward), ("ortho", Scaling::Ortho), ("forward", Scaling::Forward)];

/// A node's attributes, each known to its operator and of the right kind.
pub(super) struct Given(Vec<(&'static str, Attribute)>);

impl Given {
    pub fn new<'a>(
        operator: Operator,
        attributes: impl IntoIterator<Item = (&'a str, Attribute)>,
    ) -> Result<Self, Error> {
        let ours = attributes.into_iter().filter(|(name, _)| !TENSORRT_ATTRIBUTES.contains(name));
        let checked = ours.map(|(name, value)| {
            let declared = operator.attributes().iter().find(|declared| declared.0 == name);
            let &(name, needed) =
                declared.ok_or_else(|| Error::UnknownAttribute { operator, name: name.into() })?;
            // TensorRT's parser does not tell an integer from a list of one.
            match (needed, value) {
                (AttributeKind::Int, Attribute::Ints(one)) if one.len() == 1 => {
                    Ok((name, Attribute::Int(one[0])))
                }
                (AttributeKind::Ints, Attribute::Int(one)) => {
                    Ok((name, Attribute::Ints(vec![one])))
                }
                (_, value) if value.kind() == needed => Ok((name, value)),
                _ => Err(Error::AttributeKind { name, needed }),
            }
        });
        checked.collect::<Result<_, _>>().map(Self)
    }

    fn get(&self, name: &str) -> Option<&Attribute> {
        self.0.iter().rfind(|entry| entry.0 == name).map(|entry| &entry.1)
    }

    pub fn refuse(&self, name: &'static str, needed: &'static str) -> Error {
        match self.get(name) {
            Some(got) => Error::Attribute { name, got: got.clone(), needed },
            None => Error::MissingAttribute(name),
        }
    }

    pub fn int(&self, name: &str) -> Option<i64> {
        if let Some(&Attribute::Int(value)) = self.get(name) { Some(value) } else { None }
    }

    fn ints(&self, name: &str) -> Option<&[i64]> {
        if let Some(Attribute::Ints(values)) = self.get(name) { Some(values) } else { None }
    }

    pub fn flag(&self, name: &'static str, default: bool) -> Result<bool, Error> {
        match self.int(name) {
            None => Ok(default),
            Some(value @ (0 | 1)) => Ok(value == 1),
            Some(_) => Err(self.refuse(name, "0 or 1")),
        }
    }

    /// One of `choices`, whose first is the default.
    pub fn choice<T: Copy>(
        &self,
        name: &'static str,
        choices: &[(&str, T)],
        needed: &'static str,
    ) -> Result<T, Error> {
        let Some(Attribute::Text(text)) = self.get(name) else { return Ok(choices[0].1) };
        let chosen = choices.iter().find(|choice| choice.0 == text);
        chosen.map(|choice| choice.1).ok_or_else(|| self.refuse(name, needed))
    }

    /// A value for each of `count` axes. The default is 0 for all.
    pub fn per_axis<T>(
        &self,
        name: &'static str,
        count: usize,
        needed: &'static str,
        read: impl Fn(i64) -> Option<T>,
    ) -> Result<Vec<T>, Error> {
        let values = self.ints(name).map_or(vec![0; count], <[i64]>::to_vec);
        let values: Option<Vec<_>> = values.into_iter().map(read).collect();
        values.filter(|values| values.len() == count).ok_or_else(|| self.refuse(name, needed))
    }

    pub fn axes(&self) -> Result<Vec<(isize, Length)>, Error> {
        let axes = self.ints("axes").filter(|axes| !axes.is_empty());
        let axes = axes.ok_or_else(|| self.refuse("axes", "a list of one or more axes"))?;
        let needed = "for each axis a length, 0 for the default, or -1 for one given as an input";
        let lengths = self.per_axis("lengths", axes.len(), needed, Length::from_code)?;
        let narrow = |&axis: &i64| axis.clamp(isize::MIN as i64, isize::MAX as i64) as isize;
        Ok(axes.iter().map(narrow).zip(lengths).collect())
    }

    pub fn norm(&self) -> Result<Scaling, Error> {
        self.choice("norm", &NORMS, "\"backward\", \"ortho\" or \"forward\"")
    }

    pub fn scale(&self) -> Result<Gain, Error> {
        match self.get("scale") {
            Some(&Attribute::Float(scale)) if (scale as f32).is_finite() => {
                Ok(Gain::new(scale as f32))
            }
            Some(_) => Err(self.refuse("scale", "finite")),
            None => Ok(Gain::ONE),
        }
    }

    pub fn perm(&self) -> Result<Vec<usize>, Error> {
        let perm = self.ints("perm").unwrap_or_default();
        let mut sorted = perm.to_vec();
        sorted.sort_unstable();
        if sorted.into_iter().eq(0..perm.len() as i64) {
            return Ok(perm.iter().map(|&axis| axis as usize).collect());
        }
        Err(self.refuse("perm", "each axis once, counted from 0"))
    }
}

impl Length {
    pub(super) fn from_code(code: i64) -> Option<Self> {
        match code {
            0 => Some(Self::Default),
            -1 => Some(Self::Free),
            _ => code.try_into().ok().map(Self::Fixed),
        }
    }

    pub(super) fn code(self) -> i64 {
        match self {
            Self::Default => 0,
            Self::Free => -1,
            Self::Fixed(len) => len as i64,
        }
    }
}

impl Attribute {
    /// Stands for an attribute that a node leaves out.
    pub(super) const ABSENT: Self = Self::Ints(Vec::new());

    pub fn kind(&self) -> AttributeKind {
        match self {
            Self::Int(_) => AttributeKind::Int,
            Self::Ints(_) => AttributeKind::Ints,
            Self::Float(_) => AttributeKind::Float,
            Self::Text(_) => AttributeKind::Text,
        }
    }

    pub(super) fn sizes(sizes: impl IntoIterator<Item = usize>) -> Self {
        Self::Ints(sizes.into_iter().map(|size| size as i64).collect())
    }

    pub(super) fn choice<T: PartialEq>(choices: &[(&str, T)], chosen: T) -> Self {
        let named = choices.iter().find(|choice| choice.1 == chosen).unwrap_or(&choices[0]);
        Self::Text(named.0.into())
    }

    pub(super) fn norm(scaling: Scaling) -> Self {
        Self::choice(&NORMS, scaling)
    }
}

impl fmt::Display for Attribute {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Int(value) => value.fmt(f),
            Self::Ints(values) => write!(f, "{values:?}"),
            Self::Float(value) => value.fmt(f),
            Self::Text(text) => write!(f, "{text:?}"),
        }
    }
}

impl fmt::Display for AttributeKind {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(match self {
            Self::Int => "an integer",
            Self::Ints => "a list of integers",
            Self::Float => "a float",
            Self::Text => "a string",
        })
    }
}
