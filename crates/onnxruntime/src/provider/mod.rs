//! The execution provider, which claims the transforms of an unmodified model.
//!
//! For each graph, the host asks which nodes to fuse, and then for a kernel for each fused node.

mod abi;
mod claim;
mod factory;
mod fused;
mod graph;
mod inputs;
mod phase;
mod standard;

use std::collections::HashMap;
use std::ffi::{c_char, c_void};
use std::ptr;
use std::sync::{Mutex, MutexGuard, PoisonError};

use ort_sys::{OrtGraph, OrtKernelContext, OrtNode, OrtStatusPtr};

use crate::host::{Api, Context, Failure, Options, Result};
use abi::{KernelTable, ProviderApi, ProviderTable, SupportInfo, VERSION};
use claim::Computation;
pub use factory::{create_factories, release_factory};
use graph::{Graph, Reader};
use inputs::Inputs;

extern "system" fn name<T>(_: *const T) -> *const c_char {
    c"DftopsExecutionProvider".as_ptr()
}

#[repr(C)]
struct Provider {
    table: ProviderTable,
    api: Api,
    options: Options,
    /// What was claimed of the latest graph, by the name of its output.
    claimed: Mutex<HashMap<String, Result<Computation>>>,
}

impl Provider {
    fn new(api: Api, options: Options) -> Self {
        let table = ProviderTable {
            version: VERSION,
            name,
            capability,
            compile,
            release_kernels,
            others: Default::default(),
        };
        Self { table, api, options, claimed: Mutex::default() }
    }

    fn claimed(&self) -> MutexGuard<'_, HashMap<String, Result<Computation>>> {
        self.claimed.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// # Safety
    /// Both pointers are valid.
    unsafe fn claim(&self, graph: *const OrtGraph, support: *mut SupportInfo) -> Result<()> {
        // SAFETY: the caller's word.
        let Some(Graph { mut proto, opset, nodes }) =
            (unsafe { Reader(self.api).graph(graph, claim::is_of_interest)? })
        else {
            return Ok(());
        };
        // The host shows us the model's values, even of constants that the options replace.
        let names = proto.initializer.iter().map(|tensor| tensor.name());
        let replaced = self.options.initializers_among(names.collect())?;
        let constants = proto.initializer.extract_if(.., |it| replaced.contains(it.name()));
        proto.input.extend(constants.map(|tensor| tensor.declaration()));
        let (mut claimed, fuse) = (self.claimed(), ProviderApi::of(self.api).add_nodes_to_fuse);
        claimed.clear();
        for claim in claim::all(&proto, opset) {
            let nodes: Vec<_> = claim.nodes.iter().map(|&position| nodes[position]).collect();
            // SAFETY: the nodes are this graph's, and the host copies the list.
            unsafe { self.api.check(fuse(support, nodes.as_ptr(), nodes.len(), ptr::null()))? };
            claimed.insert(claim.output, claim.computation);
        }
        Ok(())
    }

    /// # Safety
    /// `fused` is valid.
    unsafe fn kernel(&self, fused: *const OrtNode) -> Result<Kernel> {
        // SAFETY: the caller's word.
        let node = unsafe { Reader(self.api).signature(fused)? };
        let computation = match &node.output[..] {
            [output] => self.claimed().remove(output),
            _ => None,
        };
        let unclaimed = || Failure::other(format!("no transform makes {:?}", node.output));
        let table = KernelTable { version: VERSION, create_state, compute, release_state };
        Ok(Kernel {
            table,
            api: self.api,
            computation: computation.ok_or_else(unclaimed)??,
            inputs: node.input,
        })
    }
}

unsafe extern "system" fn capability(
    table: *mut ProviderTable,
    graph: *const OrtGraph,
    support: *mut SupportInfo,
) -> OrtStatusPtr {
    // SAFETY: only a `Provider` starts with this table. The rest is lent for this call.
    unsafe {
        let provider = &*table.cast::<Provider>();
        provider.api.guarded(|| provider.claim(graph, support))
    }
}

unsafe extern "system" fn compile(
    table: *mut ProviderTable,
    _: *const *const OrtGraph,
    fused_nodes: *const *const OrtNode,
    count: usize,
    kernels: *mut *mut KernelTable,
    _: *mut *mut OrtNode,
) -> OrtStatusPtr {
    // SAFETY: as in `capability`. Both arrays have `count` places, and the host passes the kernels
    // to `release_kernels`, even after a failure.
    unsafe {
        let provider = &*table.cast::<Provider>();
        provider.api.guarded(|| {
            for at in 0..count {
                let kernel = provider.kernel(fused_nodes.add(at).read())?;
                kernels.add(at).write(Box::into_raw(Box::new(kernel)).cast());
            }
            Ok(())
        })
    }
}

unsafe extern "system" fn release_kernels(
    _: *mut ProviderTable,
    kernels: *mut *mut KernelTable,
    count: usize,
) {
    for at in 0..count {
        // SAFETY: `compile` made them, and this is their last use.
        drop(unsafe { Box::from_raw(kernels.add(at).read().cast::<Kernel>()) });
    }
}

/// A fused node. Its runs share nothing, so it has no state.
#[repr(C)]
struct Kernel {
    table: KernelTable,
    api: Api,
    computation: Computation,
    /// The names of the node's inputs, in the host's order.
    inputs: Vec<String>,
}

unsafe extern "system" fn create_state(
    _: *mut KernelTable,
    _: *mut c_void,
    state: *mut *mut c_void,
) -> OrtStatusPtr {
    // SAFETY: the host gives the place.
    unsafe { state.write(ptr::null_mut()) };
    OrtStatusPtr::default()
}

extern "system" fn release_state(_: *mut KernelTable, _: *mut c_void) {}

unsafe extern "system" fn compute(
    table: *mut KernelTable,
    _: *mut c_void,
    context: *mut OrtKernelContext,
) -> OrtStatusPtr {
    // SAFETY: only a `Kernel` starts with this table.
    let kernel = unsafe { &*table.cast::<Kernel>() };
    // SAFETY: the context is lent for this call, and our device's memory is the CPU's.
    let context = unsafe { Context::new(kernel.api, context) };
    kernel.api.guarded(|| {
        kernel
            .computation
            .run(&context, &Inputs { names: &kernel.inputs, tensors: context.inputs()? })
    })
}
