//! Moves rolls back through the terms that they commute with, to where they cancel or a transform takes them.

use dftops_core::operator::{Node, Shift};

use super::{Contraction, Layer, Mapping, Operand, Term, Transform, View};

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub enum Goal {
    /// No roll of a spectrum is left.
    Cancel,
    /// Any that is left is of a transform's own result, along an axis that it transforms.
    Fold,
}

impl Layer<'_> {
    /// The same tensor, with each roll moved that reaches the goal.
    pub(super) fn unrolled(&mut self, view: &View, goal: Goal) -> View {
        (0..view.rank())
            .fold(view.clone(), |view, axis| self.unrolled_along(&view, axis, goal).unwrap_or(view))
    }

    fn unrolled_along(&mut self, view: &View, axis: usize, goal: Goal) -> Option<View> {
        let Some(viewed) =
            view.source_of(axis).filter(|&viewed| view.covers(viewed) && view.wraps(viewed))
        else {
            let is_left = view.source_of(axis).is_some_and(|viewed| view.wraps(viewed));
            return (!is_left).then(|| view.clone());
        };
        let mut rest = view.mapping.clone();
        let start = std::mem::replace(&mut rest.index[viewed].start, Shift::NONE);
        let roll = View {
            term: view.term,
            mapping: Mapping::starting(self.dims(view.term), viewed, start),
        };
        let key = (roll.clone(), goal);
        let moved = self
            .memos
            .unrolled
            .get(&key)
            .cloned()
            .unwrap_or_else(|| self.moved_roll(&roll, viewed, goal));
        self.memos.unrolled.insert(key, moved.clone());
        moved?.then(&rest)
    }

    /// `roll` is a whole term that is rolled along `axis` alone.
    fn moved_roll(&mut self, roll: &View, axis: usize, goal: Goal) -> Option<View> {
        let start = roll.index[axis].start;
        let rolled = |layer: &mut Self, view: &View, is_data: bool| {
            let mapping = Mapping::starting(&view.dims, axis, start);
            match is_data || layer.is_spectral(view) {
                true => layer.unrolled_along(&view.then(&mapping)?, axis, goal),
                false => Some(layer.viewed(view, &mapping)),
            }
        };
        self.is_spectral(roll).then_some(())?;
        Some(match self.term(roll.term).clone() {
            Term::Pointwise(operation, operands) if !operation.mixes(axis) => {
                let operands = operands.iter().map(|operand| rolled(self, operand, false));
                let operands = operands.collect::<Option<_>>()?;
                self.pointwise(operation, operands)
            }
            Term::Contraction(term) => {
                let (data, weights) =
                    (rolled(self, &term.data, false)?, rolled(self, &term.weights, false)?);
                self.contraction(Contraction { data, weights, ..term })
            }
            Term::Transform(term) if term.is_batch(axis) || term.is_circular(axis) => {
                let input = rolled(self, &term.input, true)?;
                let operand = match term.weights().filter(|_| term.is_batch(axis)) {
                    Some(weights) => Some(Operand::Weights(rolled(self, weights, false)?)),
                    None => term.operand.clone(),
                };
                self.transform(Transform { input, operand, ..*term })?
            }
            Term::Transform(term) if goal == Goal::Fold && matches!(term.node, Node::Fft(_)) => {
                roll.clone()
            }
            _ => return None,
        })
    }
}
