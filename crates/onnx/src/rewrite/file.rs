//! A rewrite from the bytes of one model to those of another.

use std::borrow::Cow;
use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;

use super::{Error, Report, Target, rewrite};
use crate::proto::ModelProto;

pub struct Rewritten<'a> {
    /// While the model still equals it.
    original: Option<&'a [u8]>,
    model: ModelProto,
    pub report: Report,
}

impl<'a> Rewritten<'a> {
    /// See [`rewrite`].
    pub fn new(original: &'a [u8], target: Target, folder: Option<&Path>) -> Result<Self, Error> {
        let mut model = ModelProto::read(original)?;
        let report = rewrite(&mut model, target, folder)?;
        Ok(Self { original: (!report.is_changed).then_some(original), model, report })
    }

    pub fn model(&self) -> &ModelProto {
        &self.model
    }

    /// A model that needed no change comes back byte for byte.
    pub fn bytes(&self) -> Result<Cow<'a, [u8]>, Error> {
        self.original
            .map(Cow::from)
            .or_else(|| self.model.write().map(Cow::from))
            .ok_or(Error::TooLarge)
    }

    /// Where its external data is, from the model's folder.
    pub fn external_files(&mut self) -> BTreeSet<String> {
        let mut locations = BTreeSet::new();
        self.model.visit_tensors(&mut |tensor| {
            locations.extend(tensor.external().ok().flatten().map(|data| data.location.to_owned()));
        });
        locations
    }

    /// Gives each data file its new location. All move at once, since one may take another's name.
    pub fn relocate(&mut self, moves: &BTreeMap<String, String>) {
        self.original = self.original.filter(|_| moves.iter().all(|(from, to)| from == to));
        self.model.visit_tensors(&mut |tensor| {
            for entry in tensor.external_data.iter_mut().filter(|entry| entry.key() == "location") {
                if let Some(to) = moves.get(entry.value()) {
                    entry.set_value(to.clone());
                }
            }
        });
    }
}
