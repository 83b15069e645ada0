//! An operator's settings. Module files store them, so their serialised names never change.

use std::collections::BTreeMap;

pub use dftops_core::operator::Attribute;
use serde::{Deserialize, Serialize};

use crate::{Error, Value};

/// Attributes by name.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(transparent)]
pub struct Attributes(pub BTreeMap<String, Attribute>);

impl TryFrom<&Value> for Attribute {
    type Error = Error;

    fn try_from(value: &Value) -> Result<Self, Error> {
        match value {
            &Value::Float(value) => Ok(Self::Float(value)),
            Value::Str(text) => Ok(Self::Text(text.clone())),
            Value::Shape(_) | Value::Array(_) => value.as_ints().map(Self::Ints),
            _ => value.as_int().map(Self::Int),
        }
    }
}

impl From<Attribute> for Value {
    fn from(attribute: Attribute) -> Self {
        match attribute {
            Attribute::Int(value) => value.into(),
            Attribute::Ints(values) => values.into(),
            Attribute::Float(value) => value.into(),
            Attribute::Text(text) => text.into(),
        }
    }
}

impl Attributes {
    pub(crate) fn check_among(&self, known: &[&str]) -> Result<(), Error> {
        match self.0.keys().find(|name| !known.contains(&name.as_str())) {
            Some(name) => {
                Err(invalid!("there is no attribute {name:?}; the attributes are {known:?}"))
            }
            None => Ok(()),
        }
    }

    pub(crate) fn int(&self, name: &str) -> Result<Option<i64>, Error> {
        self.read(name, "an integer", |it| {
            if let Attribute::Int(value) = it { Some(*value) } else { None }
        })
    }

    pub(crate) fn ints(&self, name: &str) -> Result<Option<Vec<i64>>, Error> {
        self.read(name, "a list of integers", |attribute| match attribute {
            Attribute::Ints(values) => Some(values.clone()),
            Attribute::Int(value) => Some(vec![*value]),
            _ => None,
        })
    }

    pub(crate) fn float(&self, name: &str) -> Result<Option<f64>, Error> {
        self.read(name, "a float", |attribute| match *attribute {
            Attribute::Float(value) => Some(value),
            Attribute::Int(value) => Some(value as f64),
            _ => None,
        })
    }

    pub(crate) fn text(&self, name: &str) -> Result<Option<&str>, Error> {
        self.read(name, "a string", |it| {
            if let Attribute::Text(text) = it { Some(&**text) } else { None }
        })
    }

    pub(crate) fn flag(&self, name: &str, default: bool) -> Result<bool, Error> {
        Ok(self.int(name)?.map_or(default, |value| value != 0))
    }

    /// One of `choices`, whose first is the default.
    pub(crate) fn choice(
        &self,
        name: &str,
        choices: &[&'static str],
    ) -> Result<&'static str, Error> {
        let text = self.text(name)?.unwrap_or(choices[0]);
        let chosen = choices.iter().copied().find(|&choice| choice == text);
        chosen.ok_or_else(|| invalid!("{name} is {text:?}; it must be one of {choices:?}"))
    }

    fn read<'a, T>(
        &'a self,
        name: &str,
        kind: &str,
        read: impl Fn(&'a Attribute) -> Option<T>,
    ) -> Result<Option<T>, Error> {
        let checked = |it| read(it).ok_or_else(|| invalid!("attribute {name:?} must be {kind}"));
        self.0.get(name).map(checked).transpose()
    }
}
