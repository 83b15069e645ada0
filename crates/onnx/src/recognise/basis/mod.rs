//! Finds *transforms in disguise*: convolutions and matrix products whose weights are a Fourier basis.

mod fit;
mod layer;
mod matrix;

use std::collections::{HashMap, HashSet};

use dftops_core::{DType, Direction};
use dftops_files::Folder;
pub use fit::Basis;
pub use layer::Slide;
use layer::{Form, Layer};
use matrix::{Extent, Identity, Matrix};

use super::declined::{Declined, require};
use crate::facts::Facts;
use crate::proto::{ModelProto, NodeProto, TensorProto};

/// Of the layers that read one value, so many are tried as the other half of a basis.
const MAX_PARTNERS: usize = 16;

/// The values that hold a spectrum, whose parts are never along a last axis of their own.
#[derive(Clone, Copy)]
pub enum Spectrum<'a> {
    /// The real parts and the imaginary parts.
    Apart([&'a str; 2]),
    /// Along the axis of bins: all real parts, and then all imaginary parts.
    Stacked(&'a str),
    /// Along the axis of bins: both parts of each in turn.
    Interleaved(&'a str),
    /// Along a first axis of 2, which the other axes' numbers do not count.
    Planes(&'a str),
}

pub struct Disguise<'a> {
    /// The positions of the layers.
    pub layers: Vec<usize>,
    pub direction: Direction,
    pub basis: Basis,
    pub dtype: DType,
    pub signal: &'a str,
    pub spectrum: Spectrum<'a>,
    /// With one, the signal is a convolution's: `[batch, 1, ...]`.
    pub slide: Option<Slide>,
    /// For each of the spectrum's axes, the signal's axis that it stands for.
    pub order: Vec<usize>,
    /// The signal's axis that the bins stand for: a convolution's channel, or the samples.
    pub axis: usize,
}

impl Disguise<'_> {
    /// Where the spectrum has its bins.
    pub fn bins_axis(&self) -> usize {
        self.order.iter().position(|&axis| axis == self.axis).unwrap_or_default()
    }
}

/// Whether [`find`] may find anything. It needs no facts, and reads a few numbers of each matrix.
pub fn may_hold_basis(model: &ModelProto, folder: Option<&Folder>) -> bool {
    let has_waves = |tensor: &TensorProto| {
        let mut axes = Extent::all_of(tensor)?;
        axes.retain(|axis| axis.len > 1);
        let extents = match axes[..] {
            [rows, taps] => [rows, taps],
            [parts, rows, taps] if parts.len == 2 => [rows, taps],
            _ => return None,
        };
        Some(Matrix::new(tensor, extents, folder)?.has_waves())
    };
    let graphs = model.graph.with_subgraphs();
    let mut stored = graphs.iter().flat_map(|graph| graph.constants());
    model.graph.all_nodes().any(layer::is_layer)
        && stored.any(|(_, tensor)| has_waves(tensor) == Some(true))
}

/// The transforms of a graph, and the position of each layer that is only nearly one, with the reason.
pub fn find<'a>(facts: &'a Facts<'a>) -> (Vec<Disguise<'a>>, Vec<(usize, Declined)>) {
    let positions = 0..facts.graph.node.len();
    let layers: Vec<_> =
        positions.filter_map(|at| Layer::of(facts, at, |it| it.has_waves())).collect();
    if layers.is_empty() {
        return Default::default();
    }
    let (bases, taken, found, left) = Default::default();
    let mut search = Search { facts, reads: facts.graph.read_counts(), bases, taken, found, left };
    layers.iter().for_each(|layer| search.whole(layer));
    let mut by_input: HashMap<_, Vec<_>> = HashMap::new();
    for layer in &layers {
        let earlier = by_input.entry(layer.input).or_default();
        earlier
            .iter()
            .rev()
            .take(MAX_PARTNERS)
            .for_each(|&other| search.pair([other, layer], None));
        earlier.push(layer);
    }
    let by_output: HashMap<_, _> = layers.iter().map(|layer| (layer.output, layer)).collect();
    for node in &facts.graph.node {
        let term = |at| by_output.get(node.input_at(at)?).copied();
        if let (Some("Add" | "Sub"), Some(first), Some(second), [_]) =
            (node.standard_op(), term(0), term(1), &node.output[..])
        {
            search.pair([first, second], Some(node));
        }
    }
    (search.found, search.left)
}

type Fit = Option<Result<Basis, Declined>>;

struct Search<'a> {
    facts: &'a Facts<'a>,
    reads: HashMap<&'a str, usize>,
    /// Many layers may share their weights.
    bases: HashMap<([Identity; 2], DType), Fit>,
    taken: HashSet<usize>,
    found: Vec<Disguise<'a>>,
    left: Vec<(usize, Declined)>,
}

impl<'a> Search<'a> {
    /// A layer that has both the cosines and the sines.
    fn whole(&mut self, layer: &Layer<'a>) {
        for direction in [Direction::Forward, Direction::Inverse] {
            let Some(matrix) = oriented(layer, direction).filter(|it| it.rows.len % 2 == 0) else {
                continue;
            };
            let (signal, name) = match direction {
                Direction::Forward => (layer.input, layer.output),
                Direction::Inverse => (layer.output, layer.input),
            };
            let halves = || [0, matrix.rows.len / 2].map(|first| matrix.half(first, 1));
            let ways = match layer.form {
                Form::Planes(_) => vec![(halves(), Spectrum::Planes(name))],
                _ => vec![
                    (halves(), Spectrum::Stacked(name)),
                    ([0, 1].map(|first| matrix.half(first, 2)), Spectrum::Interleaved(name)),
                ],
            };
            for (parts, spectrum) in ways {
                if let Some((basis, dtype)) = self.fit(layer, parts) {
                    return self.add(&[layer], direction, (basis, dtype), signal, spectrum);
                }
            }
        }
    }

    /// One layer for the cosines and one for the sines. They read one signal, or give the two terms
    /// of an inverse transform's `sum`.
    fn pair(&mut self, layers: [&Layer<'a>; 2], sum: Option<&'a NodeProto>) {
        let [first, second] = layers;
        let is_alike = (first.form, first.rank) == (second.form, second.rank);
        let is_taken = layers.iter().any(|layer| self.taken.contains(&layer.position));
        if !is_alike || is_taken || matches!(first.form, Form::Planes(_)) {
            return;
        }
        let direction = if sum.is_some() { Direction::Inverse } else { Direction::Forward };
        for [real, imaginary] in [[first, second], [second, first]] {
            let parts = oriented(real, direction).zip(oriented(imaginary, direction));
            let Some((mut basis, dtype)) = parts.and_then(|parts| self.fit(real, parts.into()))
            else {
                continue;
            };
            let Some(sum) = sum else {
                let spectrum = Spectrum::Apart([real.output, imaginary.output]);
                return self.add(&layers, direction, (basis, dtype), real.input, spectrum);
            };
            if let (Ok(basis), "Sub") = (&mut basis, sum.op_type()) {
                basis.sign = -basis.sign;
                if real.position == second.position {
                    basis.window.iter_mut().for_each(|tap| *tap = -*tap);
                }
            }
            let is_private = layers.iter().all(|layer| self.reads.get(layer.output) == Some(&1));
            let basis = require(is_private, "something else reads half of its inverse transform")
                .and(basis);
            let spectrum = Spectrum::Apart([real.input, imaginary.input]);
            return self.add(&layers, direction, (basis, dtype), &sum.output[0], spectrum);
        }
    }

    fn fit(
        &mut self,
        layer: &Layer,
        parts: [Matrix<'a>; 2],
    ) -> Option<(Result<Basis, Declined>, DType)> {
        let (facts, node) = (self.facts, &self.facts.graph.node[layer.position]);
        let dtype = node.input.iter().find_map(|name| facts.element_type(name))?.float()?;
        let fit = || Basis::of(&parts, dtype, facts.context.folder);
        let key = (parts.each_ref().map(Matrix::identity), dtype);
        Some((self.bases.entry(key).or_insert_with(fit).clone()?, dtype))
    }

    fn add(
        &mut self,
        layers: &[&Layer<'a>],
        direction: Direction,
        (basis, dtype): (Result<Basis, Declined>, DType),
        signal: &'a str,
        spectrum: Spectrum<'a>,
    ) {
        let positions: Vec<_> = layers.iter().map(|layer| layer.position).collect();
        self.taken.extend(&positions);
        let (axis, slide) = match layers[0].form {
            Form::Dense(axis) | Form::Planes(axis) => (axis, None),
            Form::Framing(slide) | Form::Adding(slide) => (1, Some(slide)),
        };
        let disguise = basis.and_then(|basis| {
            layers.iter().find_map(|layer| layer.obstacle).map_or(Ok(()), Err)?;
            require(
                slide.is_none() || basis.is_onesided(),
                "its Fourier basis has negative frequencies, which our short-time operators lack",
            )?;
            let is_joined = matches!(spectrum, Spectrum::Stacked(_)) && axis + 2 == layers[0].rank;
            require(
                !basis.is_leaky || is_joined && direction == Direction::Inverse,
                "it holds the pseudo-inverse of a short Fourier basis in an unusual layout",
            )?;
            let (layers, order) = (positions.clone(), (0..layers[0].rank).collect());
            Ok(Disguise { layers, direction, basis, dtype, signal, spectrum, slide, order, axis })
        });
        match disguise {
            Ok(mut disguise) => {
                self.take_in_framing(&mut disguise);
                self.found.push(disguise);
            }
            Err(reason) => self.left.extend(positions.into_iter().map(|at| (at, reason))),
        }
    }

    /// Some models cut their frames with a convolution by the identity, and multiply those by a basis.
    fn take_in_framing(&self, disguise: &mut Disguise<'a>) -> Option<()> {
        let is_dense = disguise.direction == Direction::Forward && disguise.slide.is_none();
        (is_dense && disguise.basis.is_onesided()).then_some(())?;
        let (frames, order) = match self.facts.made_by(disguise.signal)? {
            ("Transpose", node) => {
                (node.input_at(0)?, self.facts.rearrangement(node)?.into_iter().flatten().collect())
            }
            _ => (disguise.signal, disguise.order.clone()),
        };
        let is_identity = |matrix: &Matrix| {
            matrix.rows.len == disguise.basis.window.len()
                && matrix.is_identity(self.facts.context.folder)
        };
        let layer = Layer::of(self.facts, self.facts.producer(frames)?.0, is_identity)?;
        let (Form::Framing(slide), None) = (layer.form, layer.obstacle) else { return None };
        (order.len() == layer.rank && order.get(disguise.axis) == Some(&1)).then_some(())?;
        disguise.layers.insert(0, layer.position);
        (disguise.signal, disguise.slide, disguise.order, disguise.axis) =
            (layer.input, Some(slide), order, 1);
        Some(())
    }
}

/// The layer's matrix with a row for each part of a bin, if it can be a transform in that direction.
fn oriented<'a>(layer: &Layer<'a>, direction: Direction) -> Option<Matrix<'a>> {
    match (layer.form, direction) {
        (Form::Dense(_), Direction::Inverse) => Some(layer.matrix.transposed()),
        (Form::Adding(_), Direction::Inverse)
        | (Form::Dense(_) | Form::Planes(_) | Form::Framing(_), Direction::Forward) => {
            Some(layer.matrix.clone())
        }
        _ => None,
    }
}
