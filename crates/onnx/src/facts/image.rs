//! The shapes that convolutions, pools and their like give to `[batch, channels, image...]`.
//!
//! Where hosts differ, the rules are those of ONNX Runtime's kernels.

use super::{Facts, Sym};
use crate::proto::NodeProto;

/// Why a host's shape inference may give an axis another length than its kernel does.
pub enum Dispute {
    /// Kernels multiply a length by this in float32, and inference may do so in float64.
    Scale(f64),
    /// With `ceil_mode`, some count a last window that starts beyond the image.
    LastWindow { before: usize, stride: usize },
    /// Padding that the node chooses for itself.
    Padding,
}

/// How a window slides along one axis.
struct Slide {
    given: Sym,
    kernel: Sym,
    /// From its first tap to its last.
    reach: Sym,
    stride: i64,
    pads: [i64; 2],
}

const POOLS: [&str; 3] = ["AveragePool", "LpPool", "MaxPool"];

impl Facts<'_> {
    /// `None` for other operators too.
    pub(super) fn image_dims(&self, op: &str, node: &NodeProto) -> Option<Vec<Sym>> {
        if matches!(op, "Resize" | "Upsample") {
            return self.resized_dims(node);
        }
        let [batch, channels, image @ ..] = self.input_dims(node, 0)? else { return None };
        let second = self.input_dims(node, 1);
        let block = || node.int("blocksize").filter(|len| (1..1 << 16).contains(len));
        let slid = || {
            (0..image.len()).map(|axis| self.slid_len(op, node, axis).unwrap_or_else(Sym::length))
        };
        let (channels, image): (_, Vec<_>) = match op {
            "Conv" | "ConvInteger" | "DeformConv" | "QLinearConv" => {
                (self.filters(op, node)?.first()?.clone(), slid().collect())
            }
            "ConvTranspose" => (second?.get(1)? * node.int("group").unwrap_or(1), slid().collect()),
            _ if POOLS.contains(&op) => (channels.clone(), slid().collect()),
            "GlobalAveragePool" | "GlobalLpPool" | "GlobalMaxPool" => {
                (channels.clone(), vec![1.into(); image.len()])
            }
            "MaxUnpool" => match node.input_at(2) {
                Some(shape) => return self.ints(shape),
                None => (channels.clone(), slid().collect()),
            },
            "DepthToSpace" => {
                let block = block()?;
                (channels.over(block * block), image.iter().map(|len| len * block).collect())
            }
            "SpaceToDepth" => {
                let block = block()?;
                (channels * (block * block), image.iter().map(|len| len.over(block)).collect())
            }
            "GridSample" => (channels.clone(), second?.get(1..=image.len())?.to_vec()),
            "MaxRoiPool" | "RoiAlign" => {
                let each =
                    ["output_height", "output_width"].map(|name| node.int(name).unwrap_or(1));
                let image =
                    node.ints("pooled_shape").unwrap_or(&each).iter().map(|&len| len.into());
                return Some(
                    [second?.first()?.clone(), channels.clone()].into_iter().chain(image).collect(),
                );
            }
            _ => return None,
        };
        Some([batch.clone(), channels].into_iter().chain(image).collect())
    }

    /// The dims of a convolution's weights.
    fn filters(&self, op: &str, node: &NodeProto) -> Option<&[Sym]> {
        self.input_dims(node, if op == "QLinearConv" { 3 } else { 1 })
    }

    /// `axis` is one of the image.
    fn slide(&self, op: &str, node: &NodeProto, axis: usize) -> Option<Slide> {
        let image = self.input_dims(node, 0)?.get(2..)?;
        let kernel = match node.ints("kernel_shape") {
            Some(lens) => (*lens.get(axis)?).into(),
            None => self.filters(op, node)?.get(axis + 2)?.clone(),
        };
        let is_explicit = node.text("auto_pad").is_none_or(|mode| matches!(mode, "" | "NOTSET"));
        let pad = |at| if is_explicit { setting(node, "pads", at, 0) } else { Some(0) };
        Some(Slide {
            given: image.get(axis)?.clone(),
            reach: (&kernel - 1) * setting(node, "dilations", axis, 1)? + 1,
            kernel,
            stride: setting(node, "strides", axis, 1).filter(|&stride| stride > 0)?,
            pads: [pad(axis)?, pad(image.len() + axis)?],
        })
    }

    fn slid_len(&self, op: &str, node: &NodeProto, axis: usize) -> Option<Sym> {
        let Slide { given, kernel, reach, stride, pads } = self.slide(op, node, axis)?;
        let (is_same, padding) = (is_same(node), Sym::from(pads[0]) + pads[1]);
        let rounded_up = |len: Sym| (len + (stride - 1)).over(stride);
        let len = if matches!(op, "ConvTranspose" | "MaxUnpool") {
            let full = (&given - 1) * stride + setting(node, "output_padding", axis, 0)? + &reach;
            match node.ints("output_shape") {
                Some(lens) => {
                    let image_rank = self.rank(node.input_at(0)?)? - 2;
                    (*lens.get(lens.len().checked_sub(image_rank)? + axis)?).into()
                }
                None if is_same => full.lesser(&(given * stride)),
                None => full - &padding,
            }
        } else if is_same && (!POOLS.contains(&op) || kernel == reach) {
            rounded_up(given)
        } else {
            // A pool pads itself as if it had no dilation.
            let own = || (rounded_up(given.clone()) - 1) * stride + &kernel - &given;
            let room = &given + &if is_same { own() } else { padding } - &reach;
            if node.int("ceil_mode") != Some(1) {
                room.over(stride) + 1
            } else if self.may_overhang(op, node, axis) {
                (rounded_up(room) + 1).lesser(&rounded_up(given + pads[0]))
            } else {
                rounded_up(room) + 1
            }
        };
        Some(len).filter(|len| len.known().is_none_or(|len| len > 0))
    }

    /// Whether, for some length, `ceil_mode` adds a window that starts beyond the image.
    fn may_overhang(&self, op: &str, node: &NodeProto, axis: usize) -> bool {
        let slide = self.slide(op, node, axis).filter(|_| node.int("ceil_mode") == Some(1));
        slide.is_some_and(|slide| !(slide.reach - slide.pads[1] - slide.stride).is_never_negative())
    }

    fn resized_dims(&self, node: &NodeProto) -> Option<Vec<Sym>> {
        let mut dims = self.input_dims(node, 0)?.to_vec();
        let axes = self.resized_axes(node)?;
        let scaled = |len: &Sym, scale: f64| match len.known() {
            Some(len) => Some(((len as f32 * scale as f32) as i64).into()),
            None => sixteenths(scale).map(|sixteenths| (len * sixteenths).over(16)),
        };
        let lens: Vec<_> = match self.sizes(node) {
            None => {
                let each = axes.iter().enumerate();
                each.map(|(k, &axis)| scaled(&dims[axis], self.scale(node, k)?)).collect()
            }
            Some(sizes) => {
                let sizes = self.ints(sizes).filter(|sizes| sizes.len() == axes.len())?;
                let given: Vec<_> = axes.iter().map(|&axis| &dims[axis]).collect();
                match node.text("keep_aspect_ratio_policy") {
                    None | Some("stretch") => sizes.into_iter().map(Some).collect(),
                    Some(policy) => {
                        given.iter().map(|len| fitted(len, &given, &sizes, policy)).collect()
                    }
                }
            }
        };
        for (axis, len) in axes.into_iter().zip(lens) {
            dims[axis] = len.unwrap_or_else(Sym::length);
        }
        Some(dims)
    }

    fn resized_axes(&self, node: &NodeProto) -> Option<Vec<usize>> {
        let rank = self.input_dims(node, 0)?.len();
        Some(self.axes(node, usize::MAX, rank)?.unwrap_or_else(|| (0..rank).collect()))
    }

    /// An empty input is one that is left out.
    fn sizes<'n>(&self, node: &'n NodeProto) -> Option<&'n str> {
        node.input_at(3).filter(|sizes| !matches!(self.dims(sizes), Some([len]) if len.is(0)))
    }

    /// The `k`-th of a `Resize` or an `Upsample`.
    fn scale(&self, node: &NodeProto, k: usize) -> Option<f64> {
        let scale = match node.find("scales") {
            Some(scales) => f64::from(*scales.floats.get(k)?),
            None => {
                let position = if node.input.len() == 2 { 1 } else { 2 };
                self.real_at(node.input_at(position)?, &[(k as i64).into()])?.known()?
            }
        };
        Some(scale).filter(|&scale| scale > 0.0 && scale < 1e6)
    }

    /// The axes of the node's result on which a host may disagree with itself.
    pub fn disputes(&self, node: &NodeProto) -> Vec<(usize, Dispute)> {
        let all = || {
            let (op, given) = (node.standard_op()?, self.input_dims(node, 0)?);
            let made = self.dims(node.output.first()?).filter(|made| made.len() == given.len())?;
            if op == "Resize" && self.sizes(node).is_none() {
                let axes = self.resized_axes(node)?.into_iter().enumerate();
                let disputed = axes.filter_map(|(k, axis)| {
                    let scale = self.scale(node, k)?;
                    let is_agreed = match given[axis].known() {
                        Some(len) => made[axis].is((len as f64 * scale) as i64),
                        None => sixteenths(scale).is_some(),
                    };
                    (!is_agreed).then_some((axis, Dispute::Scale(scale)))
                });
                return Some(disputed.collect());
            }
            (op == "ConvTranspose" || POOLS.contains(&op)).then_some(())?;
            let pads_itself = is_same(node) || node.find("output_shape").is_some();
            let disputed = (2..given.len()).filter_map(|axis| {
                if pads_itself {
                    return made[axis].known().map(|_| (axis, Dispute::Padding));
                }
                let Slide { stride, pads, .. } = self.slide(op, node, axis - 2)?;
                let [before, stride] = [pads[0], stride].map(|len| len.try_into().ok());
                let dispute = Dispute::LastWindow { before: before?, stride: stride? };
                self.may_overhang(op, node, axis - 2).then_some((axis, dispute))
            });
            Some(disputed.collect())
        };
        all().unwrap_or_default()
    }
}

fn setting(node: &NodeProto, name: &str, at: usize, default: i64) -> Option<i64> {
    node.ints(name).map_or(Some(default), |all| all.get(at).copied())
}

fn is_same(node: &NodeProto) -> bool {
    node.text("auto_pad").is_some_and(|mode| mode.starts_with("SAME"))
}

/// Products with such a scale are exact, so hosts agree on them.
fn sixteenths(scale: f64) -> Option<i64> {
    ((scale * 16.0).fract() == 0.0).then_some((scale * 16.0) as i64)
}

/// One of the `given` lengths, when one scale fits them all inside `sizes`, or around them.
fn fitted(len: &Sym, given: &[&Sym], sizes: &[Sym], policy: &str) -> Option<Sym> {
    let scales =
        sizes.iter().zip(given).map(|(to, from)| Some(to.known()? as f32 / from.known()? as f32));
    let choose = if policy == "not_larger" { f32::min } else { f32::max };
    let scale = scales.collect::<Option<Vec<_>>>()?.into_iter().reduce(choose)?;
    Some(((scale * len.known()? as f32).round() as i64).into())
}
