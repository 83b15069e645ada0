//! The shapes of nodes' outputs. A length that no rule gives is a new unknown.

use dftops_core::operator::Node;

use super::sym::{Arena, product};
use super::{Facts, MAX_RANK, Sym, axis_in};
use crate::proto::NodeProto;

/// Their first output has the shape of their first input.
pub(super) const SHAPE_KEEPING: &str = "Abs Acos Acosh Asin Asinh Atan Atanh BatchNormalization \
    Bernoulli BitwiseNot Cast CastLike Ceil Celu Clip Cos Cosh CumSum DequantizeLinear Dropout \
    DynamicQuantizeLinear Elu Erf Exp EyeLike Floor Gelu GroupNormalization Hardmax HardSigmoid \
    HardSwish InstanceNormalization IsInf IsNaN LRN LayerNormalization LeakyRelu Log LogSoftmax \
    LpNormalization MeanVarianceNormalization Mish Neg Not PRelu QuantizeLinear RMSNormalization \
    RandomNormalLike RandomUniformLike Reciprocal Relu ReverseSequence RotaryEmbedding Round Scatter \
    ScatterElements ScatterND Selu Shrink Sigmoid Sign Sin Sinh Softmax Softplus Softsign Sqrt Swish \
    Tan Tanh TensorScatter ThresholdedRelu Trilu";
pub(super) const BROADCASTING: &str =
    "Add BitShift BitwiseAnd BitwiseOr BitwiseXor Div Max Mean Min Mod Mul Pow Sub Sum Where";
pub(super) const TESTS: &str = "And Equal Greater GreaterOrEqual Less LessOrEqual Or Xor";
pub(super) const WINDOWS: &str = "BlackmanWindow HammingWindow HannWindow";
/// Their output has the rank of their first input.
pub(super) const RANK_KEEPING: &str = "Attention AveragePool CenterCropPad Conv ConvInteger \
    ConvTranspose DeformConv DepthToSpace GatherElements GlobalAveragePool GlobalLpPool \
    GlobalMaxPool GridSample LpPool MaxPool MaxRoiPool MaxUnpool Pad QLinearConv Resize RoiAlign \
    Slice SpaceToDepth Split Tile TopK Transpose Upsample";

pub(super) fn is_among(op: &str, list: &str) -> bool {
    list.split(' ').any(|each| each == op)
}

impl Facts<'_> {
    pub(super) fn infer_dims(&self, node: &NodeProto, output: usize) -> Option<Vec<Sym>> {
        let Some(op) = node.standard_op() else {
            return self.supplied_dims(node).filter(|_| output == 0);
        };
        let exact = match op {
            "Split" => self.split_dims(node, output),
            "GRU" | "LSTM" | "RNN" => self.recurrent_dims(node, output),
            "If" => self.branch_dims(node, output),
            "Loop" | "Scan" => self.repeated_dims(op, node, output),
            "DynamicQuantizeLinear" if output > 0 => Some(Vec::new()),
            _ if output > 0 && !matches!(op, "Dropout" | "MaxPool" | "TopK") => return None,
            _ => self.standard_dims(op, node),
        };
        exact.or_else(|| {
            let dims = self.input_dims(node, 0).filter(|_| is_among(op, RANK_KEEPING))?;
            Some(dims.iter().map(|_| Sym::length()).collect())
        })
    }

    fn standard_dims(&self, op: &str, node: &NodeProto) -> Option<Vec<Sym>> {
        let input = |position| self.input_dims(node, position);
        let lengths = |position| self.ints(node.input_at(position)?);
        let axis = |default, rank| axis_in(node.int("axis").unwrap_or(default), rank);
        if let Some(sources) = self.rearrangement(node) {
            let dims = input(0)?;
            return Some(
                sources.iter().map(|at| at.map_or(1.into(), |at| dims[at].clone())).collect(),
            );
        }
        Some(match op {
            "Constant" => match node.attribute.first()? {
                value if value.name().ends_with('s') => {
                    vec![((value.ints.len() + value.floats.len()) as i64).into()]
                }
                value => (value.has_i() || value.has_f()).then(Vec::new)?,
            },
            "Size" => Vec::new(),
            "Shape" => {
                let listed = input(0).map(|dims| shape_range(node, dims.len()).len() as i64);
                vec![listed.map_or_else(Sym::length, Sym::from)]
            }
            _ if is_among(op, WINDOWS) => vec![self.int(node.input_at(0)?)?],
            "ConstantOfShape" => lengths(0)?,
            "Expand" => broadcast(input(0)?, &lengths(1)?),
            "Reshape" => reshaped(input(0), lengths(1)?, node.int("allowzero") == Some(1)),
            "Range" => {
                let [start, limit, step] = [0, 1, 2].map(|at| self.int(node.input_at(at)?));
                let step = step.and_then(|step| step.known()).filter(|&step| step > 0);
                let count = || Some((limit? - &start? + (step? - 1)).over(step?));
                vec![count().filter(Sym::is_never_negative).unwrap_or_else(Sym::length)]
            }
            "Flatten" => {
                let dims = input(0)?;
                let is_at_end = node.int("axis").unwrap_or(1) == dims.len() as i64;
                let (before, after) =
                    dims.split_at(if is_at_end { dims.len() } else { axis(1, dims.len())? });
                vec![product(before), product(after)]
            }
            "Concat" => {
                if let Some(roll) = self.roll(node) {
                    return self.dims(roll.source).map(<[Sym]>::to_vec);
                }
                let all: Vec<_> = (0..node.input.len()).map(input).collect();
                let mut dims = all.iter().flatten().next()?.to_vec();
                let axis = axis(0, dims.len())?;
                let total = all
                    .iter()
                    .try_fold(Sym::default(), |sum, dims| Some(sum + (*dims)?.get(axis)?));
                dims[axis] = total.unwrap_or_else(Sym::length);
                dims
            }
            "Gather" => {
                let dims = input(0)?;
                let axis = axis(0, dims.len())?;
                [&dims[..axis], input(1)?, &dims[axis + 1..]].concat()
            }
            "Slice" => {
                let mut dims = input(0)?.to_vec();
                self.spans(node)?.into_iter().for_each(|span| dims[span.axis] = span.len);
                dims
            }
            "Pad" => {
                let padded = input(0)?.iter().zip(self.pads(node)?);
                padded.map(|(len, [before, after])| len + &before + &after).collect()
            }
            "MatMul" | "MatMulInteger" | "QLinearMatMul" => {
                match (input(0)?, input(if op == "QLinearMatMul" { 3 } else { 1 })?) {
                    ([left @ .., rows, _], [right @ .., _, columns]) => {
                        [broadcast(left, right), vec![rows.clone(), columns.clone()]].concat()
                    }
                    ([rest @ .., _], [_]) => rest.to_vec(),
                    ([_], [rest @ .., _, columns]) => {
                        [rest, std::slice::from_ref(columns)].concat()
                    }
                    _ => return None,
                }
            }
            "Gemm" => {
                let turned = |name| usize::from(node.int(name) == Some(1));
                let (rows, columns) = (turned("transA"), 1 - turned("transB"));
                vec![input(0)?.get(rows)?.clone(), input(1)?.get(columns)?.clone()]
            }
            "Einsum" => self.einsum_dims(node)?,
            "Attention" => self.attention_dims(node)?,
            "GatherElements" => input(1)?.to_vec(),
            "GatherND" => {
                let (depth, leading) = input(1)?.split_last()?;
                let batch = usize::try_from(node.int("batch_dims").unwrap_or(0)).ok()?;
                [leading, input(0)?.get(batch.checked_add(depth.size()?)?..)?].concat()
            }
            "ArgMax" | "ArgMin" => {
                let mut dims = input(0)?.to_vec();
                let axis = axis(0, dims.len())?;
                dims.splice(axis..=axis, (node.int("keepdims") != Some(0)).then(|| 1.into()));
                dims
            }
            "TopK" => {
                let mut dims = input(0)?.to_vec();
                let (axis, given) = (axis(-1, dims.len())?, || self.int(node.input_at(1)?));
                dims[axis] =
                    node.int("k").map(Sym::from).or_else(given).unwrap_or_else(Sym::length);
                dims
            }
            "OneHot" => {
                let (mut dims, depth) = (input(0)?.to_vec(), node.input_at(1)?);
                let real = || Some((self.real(depth)?.known()? as i64).into());
                let depth = self.int(depth).or_else(real).unwrap_or_else(Sym::length);
                dims.insert(axis(-1, dims.len() + 1)?, depth);
                dims
            }
            "CenterCropPad" => {
                let mut dims = input(0)?.to_vec();
                let axes = self.axes(node, usize::MAX, dims.len())?;
                let axes = axes.unwrap_or_else(|| (0..dims.len()).collect());
                axes.into_iter().zip(lengths(1)?).for_each(|(axis, len)| dims[axis] = len);
                dims
            }
            "Compress" | "Unique" if node.find("axis").is_none() => vec![Sym::length()],
            "Compress" | "Unique" => {
                let mut dims = input(0)?.to_vec();
                let axis = axis(0, dims.len())?;
                dims[axis] = Sym::length();
                dims
            }
            "NonZero" => vec![(input(0)?.len().max(1) as i64).into(), Sym::length()],
            "Det" => input(0)?.split_last_chunk::<2>()?.0.to_vec(),
            "RandomNormal" | "RandomUniform" => {
                node.ints("shape")?.iter().map(|&len| len.into()).collect()
            }
            "MelWeightMatrix" => {
                let [bands, samples] = [0, 1].map(|at| self.int(node.input_at(at)?));
                vec![samples?.bins(), bands?]
            }
            "AffineGrid" => {
                let size = lengths(1)?;
                let image = size.get(2..)?;
                [&size[..1], image, &[(image.len() as i64).into()]].concat()
            }
            "Tile" => input(0)?.iter().zip(lengths(1)?).map(|(len, times)| times * len).collect(),
            "Col2Im" => {
                let (dims, block) = (input(0)?, product(&lengths(2)?).known().filter(|&n| n > 0)?);
                [vec![dims.first()?.clone(), dims.get(1)?.over(block)], lengths(1)?].concat()
            }
            "DFT" => {
                let (dft, mut dims) = (self.dft(node)?, input(0)?.to_vec());
                let samples = super::dft_samples(&dft, &dims[dft.axis]);
                dims[dft.axis] = if dft.writes_half() { samples.bins() } else { samples };
                *dims.last_mut()? = if dft.reads_half() { 1 } else { 2 }.into();
                dims
            }
            "STFT" => {
                let lens = || {
                    let ((frame_len, hop), signal) = (self.framing(node)?, input(0)?);
                    let frames =
                        (signal.get(1)? - &frame_len).over(hop.known().filter(|&n| n > 0)?);
                    let is_onesided = node.int("onesided") != Some(0);
                    let bins = if is_onesided { frame_len.bins() } else { frame_len };
                    Some([signal[0].clone(), frames + 1, bins])
                };
                let lens = lens().unwrap_or_else(|| [(); 3].map(|()| Sym::length()));
                [&lens[..], &[2.into()]].concat()
            }
            _ if op.starts_with("Reduce") => {
                let dims = input(0)?;
                let axes = self.axes(node, 1, dims.len())?.unwrap_or_default();
                let is_all = axes.is_empty() && node.int("noop_with_empty_axes") != Some(1);
                let stump = (node.int("keepdims") != Some(0)).then(|| Sym::from(1));
                let left = |(axis, len): (usize, &Sym)| {
                    if is_all || axes.contains(&axis) { stump.clone() } else { Some(len.clone()) }
                };
                dims.iter().enumerate().filter_map(left).collect()
            }
            _ if is_among(op, SHAPE_KEEPING) => input(0)?.to_vec(),
            _ if is_among(op, BROADCASTING) || is_among(op, TESTS) => (0..node.input.len())
                .try_fold(Vec::new(), |dims, position| Some(broadcast(&dims, input(position)?)))?,
            _ => self.image_dims(op, node)?,
        })
    }

    fn split_dims(&self, node: &NodeProto, output: usize) -> Option<Vec<Sym>> {
        let mut dims = self.input_dims(node, 0)?.to_vec();
        let (axis, parts) =
            (axis_in(node.int("axis").unwrap_or(0), dims.len())?, node.output.len());
        dims[axis] = match (node.ints("split"), node.input_at(1)) {
            (Some(sizes), _) => (*sizes.get(output)?).into(),
            (_, Some(sizes)) => self.ints(sizes)?.get(output)?.clone(),
            _ => {
                let each = (&dims[axis] + (parts as i64 - 1)).over(parts as i64);
                if output + 1 < parts { each } else { &dims[axis] - &(each * output as i64) }
            }
        };
        Some(dims)
    }

    /// What one of our nodes is given by its input `lengths`, which is at `position`.
    pub fn free_lengths(&self, node: &NodeProto, position: usize) -> Option<Vec<Sym>> {
        let name = node.input_at(position)?;
        match node.has_lengths_in_shape() {
            true => dftops_core::operator::lengths_in_shape(self.dims(name)?).map(<[_]>::to_vec),
            false => self.ints(name),
        }
    }

    fn supplied_dims(&self, node: &NodeProto) -> Option<Vec<Sym>> {
        let (supplied, arena) = (node.supplied()?.ok()?, Arena::default());
        if let Node::Product(_) = supplied {
            return Some(broadcast(self.input_dims(node, 0)?, self.input_dims(node, 1)?));
        }
        let put =
            |dims: &[Sym]| -> Vec<_> { dims.iter().map(|len| arena.put(len.clone())).collect() };
        let count = supplied.operator().tensor_inputs();
        let lengths =
            node.input_at(count).map_or(Some(Vec::new()), |_| self.free_lengths(node, count))?;
        // Only the first input's shape counts.
        let input = put(self.input_dims(node, 0)?);
        let dims = supplied.output_dims(&arena, &vec![&input[..]; count], &put(&lengths)).ok()?;
        Some(dims.into_iter().map(|dim| arena.get(dim)).collect())
    }
}

/// The axes that a `Shape` node lists.
pub(super) fn shape_range(node: &NodeProto, rank: usize) -> std::ops::Range<usize> {
    let bound = |name, default: usize| match node.int(name) {
        Some(bound @ ..0) => (bound + rank as i64).max(0) as usize,
        Some(bound) => bound.min(MAX_RANK as i64) as usize,
        None => default,
    };
    let end = bound("end", rank).min(rank);
    bound("start", 0).min(end)..end
}

pub(super) fn broadcast(left: &[Sym], right: &[Sym]) -> Vec<Sym> {
    let (long, short) = if left.len() < right.len() { (right, left) } else { (left, right) };
    let (alone, shared) = long.split_at(long.len() - short.len());
    alone
        .iter()
        .cloned()
        .chain(shared.iter().zip(short).map(|(a, b)| broadcast_len(a, b)))
        .collect()
}

pub(super) fn broadcast_len(a: &Sym, b: &Sym) -> Sym {
    match (a.known(), b.known()) {
        (Some(1), _) => b.clone(),
        (_, Some(1)) | (Some(_), _) => a.clone(),
        (_, Some(_)) => b.clone(),
        _ if a == b => a.clone(),
        _ => a.broadcast(b),
    }
}

fn reshaped(input: Option<&[Sym]>, mut dims: Vec<Sym>, allows_zero: bool) -> Vec<Sym> {
    for (axis, len) in dims.iter_mut().enumerate() {
        if len.is(0) && !allows_zero {
            *len = input.and_then(|input| input.get(axis)).cloned().unwrap_or_else(Sym::length);
        } else if len.known().is_none()
            && !len.is_never_negative()
            && !input.is_some_and(|input| input.contains(len))
        {
            *len = Sym::length();
        }
    }
    if let Some(open) = dims.iter().position(|len| len.is(-1)) {
        let (mut left, mut divisor) =
            (input.map_or_else(|| vec![Sym::length()], <[Sym]>::to_vec), Sym::from(1));
        for len in dims.iter().filter(|len| !len.is(-1)) {
            match left.iter().position(|each| each == len) {
                Some(at) => drop(left.remove(at)),
                None => divisor = divisor * len,
            }
        }
        let divisor = divisor.known().filter(|&divisor| divisor > 0);
        dims[open] = divisor.map_or_else(Sym::length, |divisor| product(&left).over(divisor));
    }
    dims
}
