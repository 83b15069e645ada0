//! Which nodes the provider takes, and what it computes in their place.

use std::collections::HashSet;

use dftops_core::operator::{CONTRIB_DOMAIN, Node};
use dftops_onnx::proto::{GraphProto, NodeProto};
use dftops_onnx::recognise::{self, Phase};

use super::fused::Fused;
use super::inputs::Inputs;
use super::standard::Standard;
use crate::host::{Context, Failure, Result};
use crate::kernel;

/// Nodes that become one.
pub struct Claim {
    pub nodes: Vec<usize>,
    /// The only value of theirs that anything else reads.
    pub output: String,
    /// The host only logs a failure to claim, so a faulty node is claimed, and fails to compile.
    pub computation: Result<Computation>,
}

pub enum Computation {
    Fused(Fused),
    Phase(Phase),
    Standard(Standard),
    Contrib { node: Node, inputs: Vec<String> },
}

/// Whether a graph with this node may have something to claim.
pub fn is_of_interest(node: &NodeProto) -> bool {
    is_ours(node) || recognise::hints_at_phase(node)
}

/// Whether the host knows the node's operator without our custom ones, and we can run it.
fn is_ours(node: &NodeProto) -> bool {
    node.is_standard_transform() || node.domain() == CONTRIB_DOMAIN && node.is_supplied()
}

pub fn all(graph: &GraphProto, opset: i64) -> Vec<Claim> {
    let (fusions, phases) = recognise::all(graph, opset);
    let phases = phases.into_iter().map(|(phase, nodes)| Claim {
        nodes,
        output: phase.output.clone(),
        computation: Ok(Computation::Phase(phase)),
    });
    let fused = fusions.into_iter().map(|fusion| Claim {
        nodes: fusion.replaced.clone(),
        output: fusion.output.clone(),
        computation: Ok(Computation::Fused(Fused::new(fusion))),
    });
    let mut claims: Vec<_> = fused.chain(phases).collect();
    let taken: HashSet<_> = claims.iter().flat_map(|claim| claim.nodes.clone()).collect();
    let left =
        graph.node.iter().enumerate().filter(|(at, node)| is_ours(node) && !taken.contains(at));
    claims.extend(left.filter_map(|(position, node)| alone(position, node, opset)));
    claims
}

fn alone(position: usize, node: &NodeProto, opset: i64) -> Option<Claim> {
    let computation = match node.supplied() {
        Some(Ok(contrib)) => Ok(Computation::Contrib { node: contrib, inputs: node.input.clone() }),
        Some(Err(error)) => Err(Failure::invalid(error).within(node.label(position))),
        None => Ok(Computation::Standard(Standard::new(node, opset)?)),
    };
    Some(Claim { nodes: vec![position], output: node.output.first()?.clone(), computation })
}

impl Computation {
    pub fn run(&self, context: &Context, given: &Inputs) -> Result<()> {
        match self {
            Self::Fused(chain) => chain.run(context, given),
            Self::Phase(phase) => super::phase::run(phase, context, given),
            Self::Standard(node) => node.run(context, given),
            Self::Contrib { node, inputs } => {
                let tensors = inputs.iter().map(|name| given.get(name).cloned());
                let tensors = tensors.collect::<Result<Vec<_>>>()?;
                context.run(&kernel::call(node, &tensors, &[])?, &tensors)
            }
        }
    }
}
