//! Finds one view that holds two side by side, with no copy of a spectrum.
//!
//! This is how a layer that is written for real and imaginary parts, or for each corner, becomes
//! one: where two results meet, the operations that made them are zipped, back to the transform.

use super::reshape::split_dims;
use super::{Contraction, Layer, Mapping, Operation, Term, View};

impl Layer<'_> {
    /// The views have known lengths along `axis`, and the same ones along the others.
    pub(super) fn zip(&mut self, a: &View, b: &View, axis: usize) -> Option<View> {
        let key = (a.clone(), b.clone(), axis);
        if let Some(known) = self.memos.zips.get(&key) {
            return known.clone();
        }
        let zipped = match a.term == b.term {
            true => continued(a, b, axis).or_else(|| self.zip_halves(a, b, axis)),
            false => None,
        };
        let is_spectral = self.is_spectral(a) && self.is_spectral(b);
        let zipped = zipped.or_else(|| is_spectral.then(|| self.zip_terms(a, b, axis))?);
        self.simplifications += usize::from(zipped.is_some());
        self.memos.zips.insert(key, zipped.clone());
        zipped
    }

    /// As [`Self::zip`], but weights and the like may be copied.
    pub(super) fn zip_operands(&mut self, a: &View, b: &View, axis: usize) -> Option<View> {
        if self.is_spectral(a) || self.is_spectral(b) {
            return self.zip(a, b, axis);
        }
        // Exporters store the same weights anew for each use.
        let is_stack = a.dims == b.dims && a.dims[axis].is(1) && a.term != b.term;
        let are_equal = is_stack && self.array(a).is_some_and(|first| self.array(b) == Some(first));
        let parts = [a, if are_equal { a } else { b }].map(|view| self.pieces_of(view));
        let both = self.concatenated(&parts, axis);
        Some(self.joined(&both))
    }

    /// Two halves of a value's axis, or its even and its odd entries, as an axis of their own.
    fn zip_halves(&mut self, a: &View, b: &View, axis: usize) -> Option<View> {
        let Term::Value { name, dims } = self.term(a.term).clone() else { return None };
        let viewed = (0..dims.len()).find(|&viewed| a.index[viewed] != b.index[viewed])?;
        let (len, (along, step)) = (dims[viewed].size()?, a.index[viewed].walk?);
        let (distance, lens) = match step {
            1 => (len / 2, [2, len / 2]),
            2 => (1, [len / 2, 2]),
            _ => return None,
        };
        let mut expected = a.mapping.clone();
        expected.index[viewed].start.entries = distance as i32;
        let are_halves = a.index[viewed].first() == 0 && 2 * a.count(viewed) == len;
        (are_halves && expected == b.mapping && a.dims[axis].is(1)).then_some(())?;

        let lens = lens.map(|len| (len as i64).into());
        let dims = split_dims(&dims, viewed, &lens);
        let mut zipped = self.add(Term::Value { name, dims: dims.clone() }, dims);
        zipped.mapping = a.mapping.clone();
        zipped.mapping.dims[axis] = 2.into();
        let places = if step == 1 { [axis, along] } else { [along, axis] };
        let halves = Mapping::moving(&lens, zipped.dims.clone(), |which| Some(places[which]));
        zipped.mapping.index.splice(viewed..=viewed, halves.index);
        Some(zipped)
    }

    fn zip_terms(&mut self, a: &View, b: &View, axis: usize) -> Option<View> {
        if let Some((first, second)) = self.as_contraction(a).zip(self.as_contraction(b)) {
            (first.summed_dims() == second.summed_dims()).then_some(())?;
            let data = self.zip(&first.data, &second.data, axis)?;
            let weights = self.zip_operands(&first.weights, &second.weights, axis)?;
            return Some(self.contraction(Contraction { data, weights, ..first }));
        }
        if [a, b].iter().all(|view| matches!(self.term(view.term), Term::Joined(_))) {
            let parts = [a, b].map(|view| self.pieces_of(view));
            let is_opened =
                parts.iter().all(|part| part.only().is_none_or(|only| only != a && only != b));
            let both = is_opened.then(|| self.concatenated(&parts, axis))?;
            let count = both.pieces.len();
            return parts.iter().all(|part| count <= part.pieces.len()).then(|| self.joined(&both));
        }
        let (first, second) = (self.as_pointwise(a), self.as_pointwise(b));
        let alike = first.clone().zip(second.clone()).filter(|(first, second)| first.0 == second.0);
        if let Some(zipped) =
            alike.and_then(|(first, second)| self.zip_pointwise(first, &second.1, axis))
        {
            return Some(zipped);
        }
        // One may lack a factor or a bias that the other has.
        if let Some((first, second)) =
            first.and_then(|first| Some((first.clone(), self.as_idle(&first, b)?)))
            && let Some(zipped) = self.zip_pointwise(first, &second, axis)
        {
            return Some(zipped);
        }
        let second = second?;
        let first = self.as_idle(&second, a)?;
        self.zip_pointwise((second.0, first), &second.1, axis)
    }

    fn zip_pointwise(
        &mut self,
        (operation, first): (Operation, Vec<View>),
        second: &[View],
        axis: usize,
    ) -> Option<View> {
        (!operation.mixes(axis)).then_some(())?;
        let zipped = first.iter().zip(second).map(|(a, b)| self.zip_operands(a, b, axis));
        let zipped = zipped.collect::<Option<_>>()?;
        Some(self.pointwise(operation, zipped))
    }

    /// Operands with which an operation like `model` gives `view` itself.
    fn as_idle(&mut self, model: &(Operation, Vec<View>), view: &View) -> Option<Vec<View>> {
        let idle = match model.0 {
            Operation::MUL => 1.0,
            Operation::ADD => -0.0,
            _ => return None,
        };
        self.is_constant(&model.1[1]).then(|| vec![view.clone(), self.number(idle, &view.dims)])
    }
}

/// Two views of one term, of which the second goes on where the first ends.
fn continued(a: &View, b: &View, axis: usize) -> Option<View> {
    let lens = [a.dims[axis].size()?, b.dims[axis].size()?];
    let mut mapping = a.mapping.clone();
    mapping.dims[axis] = ((lens[0] + lens[1]) as i64).into();
    let mut moving = (0..a.index.len()).filter(|&viewed| {
        a.index[viewed] != b.index[viewed] || a.index[viewed].axis() == Some(axis)
    });
    if let Some(viewed) = moving.next() {
        let (first, second) = (&a.index[viewed], &b.index[viewed]);
        let period = first.period.known().filter(|_| moving.next().is_none())?;
        let distance = i64::from(second.start.entries) - i64::from(first.start.entries);
        // From the last of several bins to the first is one step, round the end.
        let alone = if period > 2 && distance == 1 - period { 1 } else { distance as i32 };
        let step = first.walk.or(second.walk).map_or(alone, |(_, step)| step);
        let goes_along =
            |index: &super::Index, len| index.walk == (len > 1).then_some((axis, step));
        let follows = (distance - i64::from(step) * lens[0] as i64).rem_euclid(period) == 0;
        let fits = (lens[0] + lens[1]) as i64 <= period;
        (goes_along(first, lens[0]) && goes_along(second, lens[1]) && follows && fits)
            .then_some(())?;
        mapping.index[viewed].walk = Some((axis, step));
    }
    Some(View { term: a.term, mapping: mapping.checked()? })
}
