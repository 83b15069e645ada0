//! A rewrite from the bytes of one model to those of another.

use std::borrow::Cow;

use dftops_files::Folder;

use super::{Error, Report, Setting, Target, rewrite};
use crate::proto::ModelProto;

pub struct Rewritten<'a> {
    /// While the model still equals it.
    original: Option<&'a [u8]>,
    model: ModelProto,
    pub report: Report,
}

impl<'a> Rewritten<'a> {
    /// See [`rewrite`].
    pub fn new(original: &'a [u8], target: Target, folder: Option<&Folder>) -> Result<Self, Error> {
        let mut model = ModelProto::read(original)?;
        let report = rewrite(&mut model, target, &Setting::of(folder))?;
        Ok(Self { original: (!report.is_changed).then_some(original), model, report })
    }

    pub fn model(&self) -> &ModelProto {
        &self.model
    }

    /// Lets `change` move the model's external data, if it has any.
    pub fn move_data<T>(&mut self, change: impl FnOnce(&mut ModelProto) -> T) -> Option<T> {
        let has_data = !super::data_files(&mut self.model).is_empty();
        self.original = self.original.filter(|_| !has_data);
        has_data.then(|| change(&mut self.model))
    }

    /// A model that needed no change comes back byte for byte.
    pub fn bytes(&self) -> Result<Cow<'a, [u8]>, Error> {
        self.original
            .map(Cow::from)
            .or_else(|| self.model.write().map(Cow::from))
            .ok_or(Error::TooLarge)
    }
}
