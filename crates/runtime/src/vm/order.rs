//! Chooses the convolutions whose images have their channels first in memory.
//!
//! The others have them last, which is faster, but turning an image costs a pass over it. So a
//! convolution keeps them first beside a Fourier transform, and where it has no layer as a neighbour.

use std::sync::atomic::Ordering;

use dftops_kernel::cpu::HAS_DIRECT_PRODUCTS;

use super::layer::Form;
use super::link::{Action, Code, Instruction};
use crate::onnx_ops::Body;

/// What reads or writes a set of slots, between which steps pass images on in the same order.
#[derive(Clone, Copy, Default)]
struct Region {
    has_transform: bool,
    layers: usize,
}

pub(super) fn keep_channels_first(code: &Code, inputs: usize) {
    if !HAS_DIRECT_PRODUCTS {
        return;
    }
    let images = |step: &Instruction| {
        let reads = step.inputs.iter().take(step.action.data_inputs());
        let slots = reads.chain(&step.outputs).flatten().copied();
        slots.filter(|&slot| code.constant(slot, inputs).is_none()).collect::<Vec<_>>()
    };
    let mut parents: Vec<_> = (0..code.slots.len()).collect();
    for step in &code.instructions {
        let mut slots = match &step.action {
            _ if is_transform(step) || matches!(step.action.body(), Some(Body::Shape(_))) => {
                continue;
            }
            // An addend has the order of the output.
            Action::Layer(_) => {
                step.inputs[1..].iter().chain(&step.outputs).flatten().copied().collect()
            }
            _ => images(step),
        };
        let Some(last) = slots.pop() else { continue };
        for slot in slots {
            let [from, to] = [slot, last].map(|slot| root(&mut parents, slot));
            parents[from] = to;
        }
    }

    let roots: Vec<_> = (0..parents.len()).map(|slot| root(&mut parents, slot)).collect();
    let regions_of = |step: &Instruction| {
        let mut own: Vec<_> = images(step).into_iter().map(|slot| roots[slot]).collect();
        own.sort_unstable();
        own.dedup();
        own
    };
    let mut regions = vec![Region::default(); roots.len()];
    for step in &code.instructions {
        for at in regions_of(step) {
            regions[at].has_transform |= is_transform(step);
            regions[at].layers += usize::from(matches!(step.action, Action::Layer(_)));
        }
    }
    for step in &code.instructions {
        if let Action::Layer(layer) = &step.action
            && let Form::Convolution { .. } = layer.form
        {
            let beside: Vec<_> = regions_of(step).into_iter().map(|at| regions[at]).collect();
            if layer.weights.layout.shape().len() < 4
                || beside.iter().any(|region| region.has_transform)
                || beside.iter().all(|region| region.layers == 1)
            {
                layer.weights.wants_channels_last.store(false, Ordering::Relaxed);
            }
        }
    }
}

fn is_transform(step: &Instruction) -> bool {
    matches!(step.action.body(), Some(Body::Fourier(_)))
        || matches!(&*step.function, "onnx.DFT" | "onnx.STFT")
}

/// The slot that stands for the set of this one.
fn root(parents: &mut [usize], mut slot: usize) -> usize {
    while parents[slot] != slot {
        parents[slot] = parents[parents[slot]];
        slot = parents[slot];
    }
    slot
}
