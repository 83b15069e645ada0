//! Reads a convolution or a matrix product as a stored matrix that is applied along one axis.

use super::matrix::{Extent, Matrix};
use crate::facts::{Facts, aligned};
use crate::proto::{NodeProto, TensorProto};
use crate::recognise::declined::{Declined, MISSHAPEN, require};
use crate::recognise::fixed;

/// How many nodes may stand between a stored tensor and the layer that uses it.
const MAX_VIEWS: usize = 6;

/// How a convolution's kernel moves along one axis of its signal.
#[derive(Clone, Copy, PartialEq)]
pub struct Slide {
    pub axis: usize,
    pub hop_len: usize,
    /// What a `Conv` adds at each end, and a `ConvTranspose` cuts off.
    pub pads: [usize; 2],
    /// A `ConvTranspose`'s `output_padding`.
    pub extra_len: usize,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Form {
    /// The taps meet this axis of the input, and the rows take its place.
    Dense(usize),
    /// As `Dense`, with the two halves of the rows along a new first axis.
    Planes(usize),
    /// A `Conv` of one channel, whose rows become the channels.
    Framing(Slide),
    /// A `ConvTranspose` to one channel, whose rows meet the channels.
    Adding(Slide),
}

pub struct Layer<'a> {
    pub position: usize,
    pub input: &'a str,
    pub output: &'a str,
    /// Of the input.
    pub rank: usize,
    pub matrix: Matrix<'a>,
    pub form: Form,
    /// Why no transform could replace it, whatever its numbers.
    pub obstacle: Option<Declined>,
}

pub fn is_layer(node: &NodeProto) -> bool {
    matches!(node.standard_op(), Some("Conv" | "ConvTranspose" | "MatMul" | "Gemm"))
}

impl<'a> Layer<'a> {
    /// `None` unless its matrix `is_wanted`.
    pub fn of(
        facts: &Facts<'a>,
        position: usize,
        is_wanted: impl Fn(&Matrix) -> bool,
    ) -> Option<Self> {
        let node = Some(&facts.graph.node[position]).filter(|node| is_layer(node))?;
        let [output] = &node.output[..] else { return None };
        let is_convolution = node.op_type().starts_with("Conv");
        let sides = if is_convolution { &[1][..] } else { &[1, 0] };
        let (side, weights) = sides
            .iter()
            .find_map(|&side| Some((side, Weights::of(facts, node.input_at(side)?)?)))?;
        let input = node.input_at(1 - side)?;
        let (rank, extents, form, fits) = match is_convolution {
            true => convolution(node, &weights.axes)?,
            false => product(node, side, facts.rank(input), &weights.axes)?,
        };
        let matrix =
            Matrix::new(weights.tensor, extents, facts.context.folder).filter(is_wanted)?;
        let has_bias = node.input_at(2).is_some_and(|bias| !facts.is_zero(bias));
        let obstacle = fits
            .and(require(facts.rank(input).is_none_or(|given| given == rank), MISSHAPEN))
            .and(require(
                weights.is_constant,
                "its Fourier basis can be overridden, so it is no constant",
            ))
            .and(require(!has_bias, "it adds a bias to its Fourier transform"))
            .err();
        Some(Self { position, input, output, rank, matrix, form, obstacle })
    }
}

/// A stored tensor, as a layer sees it.
struct Weights<'a> {
    tensor: &'a TensorProto,
    axes: Vec<Extent>,
    is_constant: bool,
}

impl<'a> Weights<'a> {
    /// Goes back through nodes that move its axes or cast it.
    fn of(facts: &Facts<'a>, name: &'a str) -> Option<Self> {
        let (mut name, mut moves) = (name, Vec::new());
        while let Some((op, node)) = facts.made_by(name).filter(|made| made.0 != "Constant") {
            let source = node.input_at(0).filter(|_| moves.len() < MAX_VIEWS)?;
            moves.push(match op {
                // A narrower type on the way would round the numbers.
                "Cast" if moves.is_empty() => (0..facts.rank(source)?).map(Some).collect(),
                "Reshape" => aligned(facts.dims(source)?, facts.dims(name)?)?,
                _ => facts.rearrangement(node)?,
            });
            name = source;
        }
        let (tensor, is_constant) = facts.stored_tensor(name)?;
        let mut axes = Extent::all_of(tensor)?;
        for sources in moves.into_iter().rev() {
            let moved =
                sources.iter().map(|at| at.map_or(Some(Extent::UNIT), |at| axes.get(at).copied()));
            axes = moved.collect::<Option<_>>()?;
        }
        Some(Self { tensor, axes, is_constant })
    }
}

/// The input's rank, the rows and the taps, the form, and whether the attributes allow a transform.
type Reading = (usize, [Extent; 2], Form, Result<(), Declined>);

fn convolution(node: &NodeProto, weights: &[Extent]) -> Option<Reading> {
    let [rows, channels, kernel @ ..] = weights else { return None };
    let (rank, is_transposed) = (weights.len(), node.op_type() == "ConvTranspose");
    let mut long = (0..kernel.len()).filter(|&axis| kernel[axis].len > 1);
    let along = long.next();
    long.next().is_none().then_some(())?;
    let setting = |name, at: usize, default| {
        let given = node.ints(name).map_or(Some(default), |all| all.get(at).copied())?;
        usize::try_from(given).ok().filter(|&len| len <= i32::MAX as usize)
    };
    let slide = |axis: usize| {
        Some(Slide {
            axis: axis + 2,
            hop_len: fixed(&(setting("strides", axis, 1)? as i64).into())?,
            pads: [setting("pads", axis, 0)?, setting("pads", kernel.len() + axis, 0)?],
            extra_len: setting("output_padding", axis, 0)?,
        })
    };
    let stands_still = |axis| {
        slide(axis) == Some(Slide { axis: axis + 2, hop_len: 1, pads: [0; 2], extra_len: 0 })
    };
    let (taps, form) = match along {
        None if !is_transposed => (*channels, Form::Dense(1)),
        Some(axis) if channels.len == 1 && is_transposed => {
            (kernel[axis], Form::Adding(slide(axis)?))
        }
        Some(axis) if channels.len == 1 => (kernel[axis], Form::Framing(slide(axis)?)),
        _ => return None,
    };
    let pads_itself = node.text("auto_pad").is_some_and(|mode| mode.starts_with("SAME"))
        || node.find("output_shape").is_some();
    let ignores_pads = node.text("auto_pad") == Some("VALID")
        && node.ints("pads").is_some_and(|pads| pads.iter().any(|&pad| pad != 0));
    let is_dilated = along.is_some_and(|axis| setting("dilations", axis, 1) != Some(1));
    let others_stand_still =
        (0..kernel.len()).all(|axis| Some(axis) == along || stands_still(axis));
    let fits =
        require(node.int("group").unwrap_or(1) == 1, "its Fourier basis is split into groups")
            .and(require(!is_dilated, "its Fourier basis is dilated"))
            .and(require(
                !pads_itself && !ignores_pads,
                "it chooses the padding of its frames itself",
            ))
            .and(require(
                others_stand_still,
                "it pads or skips an axis that it does not transform",
            ));
    Some((rank, [*rows, taps], form, fits))
}

/// `side` is the position of the weights among the inputs.
fn product(
    node: &NodeProto,
    side: usize,
    rank: Option<usize>,
    weights: &[Extent],
) -> Option<Reading> {
    let (leading, &[first, second]) = weights.split_last_chunk()?;
    let is_turned =
        |side: usize| node.int(["transA", "transB"][side]).is_some_and(|flag| flag != 0);
    let [rows, taps] =
        if (side == 0) != is_turned(side) { [first, second] } else { [second, first] };
    let rank = rank.or((node.op_type() == "Gemm").then_some(2));
    let fits = require(rank.is_some(), "the rank of its input is not known")
        .and(require(!is_turned(1 - side), "it transposes its input"))
        .and(require(
            node.find("alpha").is_none_or(|alpha| alpha.f() == 1.0),
            "it scales its Fourier basis by alpha",
        ));
    let rank = rank.unwrap_or(weights.len());
    let axis = rank.checked_sub(2 - side)?;
    let are_units = |axes: &[Extent]| axes.iter().all(|axis| axis.len == 1);
    match leading {
        _ if are_units(leading) && (leading.is_empty() || weights.len() <= rank) => {
            Some((rank, [rows, taps], Form::Dense(axis), fits))
        }
        [parts, units @ ..] if parts.len == 2 && are_units(units) && weights.len() == rank + 1 => {
            Some((rank, [parts.merged(rows)?, taps], Form::Planes(axis), fits))
        }
        _ => None,
    }
}
