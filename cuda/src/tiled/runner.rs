//! A chain's kernels, loaded and proven, and their launches.

use std::sync::{Arc, Mutex, Weak};

use super::chain::Chain;
use super::chunks::Chunks;
use super::pass::Slot;
use super::proof;
use super::source::MAX_GIVEN;
use crate::driver::{Kernel, Launch, Module, SideStream};
use crate::workspace::WORKSPACE_ALIGNMENT;
use crate::{Buffer, Buffers, Context, DevicePtr, Error, Stream, StreamRef, compiler, lock};

/// Mirrors `Arguments` in `access.cuh`.
#[repr(C)]
struct Arguments {
    input: DevicePtr,
    output: DevicePtr,
    operand: DevicePtr,
    tables: DevicePtr,
    given: [i64; MAX_GIVEN],
}

/// It never changes, so every layer, batch size and execution context that needs it shares it.
struct Program {
    context: Context,
    sources: Vec<String>,
    kernels: Vec<(Kernel, Buffer)>,
}

static LOADED: Mutex<Vec<Weak<Program>>> = Mutex::new(Vec::new());

impl Program {
    fn proven(context: Context, architecture: u32, chain: &Chain) -> Result<Arc<Self>, Error> {
        let sources = || chain.passes.iter().map(|pass| &pass.source);
        let is_it = |program: &Arc<Self>| {
            program.context == context && program.sources.iter().eq(sources())
        };
        let alive: Vec<_> = lock(&LOADED).iter().filter_map(Weak::upgrade).collect();
        if let Some(program) = alive.into_iter().find(is_it) {
            return Ok(program);
        }

        let (stream, mut kernels) = (Stream::new(context)?, Vec::new());
        let mut cubins = Vec::new();
        for pass in &chain.passes {
            let cubin = compiler::cubin(&pass.source, architecture)?;
            // SAFETY: the cubin is NVRTC's, and one from the cache has passed its checksum.
            let module = unsafe { Module::load(context, &cubin) }?;
            let tables = Buffer::upload(&stream, &pass.tables.bytes())?;
            kernels.push((module.kernel(c"pass", pass.shared_bytes())?, tables));
            cubins.push(cubin);
        }
        let program = Arc::new(Self { context, sources: sources().cloned().collect(), kernels });
        proof::check_once(chain, &cubins, &stream, |outer_len| {
            Runner::bind(Arc::clone(&program), chain, outer_len)
        })?;

        let mut loaded = lock(&LOADED);
        loaded.retain(|program| program.strong_count() > 0);
        loaded.push(Arc::downgrade(&program));
        Ok(program)
    }
}

/// A program, with the sizes that it is given at run time.
pub(crate) struct Runner {
    program: Arc<Program>,
    launches: Vec<(Launch, [Slot; 2], [i64; MAX_GIVEN])>,
    second_buffer_at: usize,
    chunks: Chunks,
    /// For every second chunk, with where their share of the workspace starts.
    side: Option<(SideStream, usize)>,
}

impl Runner {
    pub fn new(context: Context, architecture: u32, chain: &Chain) -> Result<Self, Error> {
        let (program, outer_len) =
            (Program::proven(context, architecture, chain)?, chain.job.batch[0]);
        let side = chain.overlaps_chunks.then(|| SideStream::new(context)).transpose()?;
        Ok(Self {
            chunks: chain.chunks.clone(),
            side: side.map(|side| (side, chain.workspace(outer_len).0)),
            ..Self::bind(program, chain, outer_len)
        })
    }

    /// For a single chunk.
    fn bind(program: Arc<Program>, chain: &Chain, outer_len: usize) -> Self {
        let launches = chain.passes.iter().map(|pass| {
            let launch = Launch {
                blocks: pass.tile.blocks(outer_len) as u32,
                threads: pass.block.threads as u32,
            };
            let mut given = [0; MAX_GIVEN];
            given[..pass.given.len()].copy_from_slice(&pass.given);
            given[0] = outer_len as i64;
            (launch, [pass.from.slot, pass.to.slot], given)
        });
        let second_buffer_at = chain.workspace(outer_len).1;
        Self {
            program,
            launches: launches.collect(),
            second_buffer_at,
            chunks: Chunks::default(),
            side: None,
        }
    }

    /// # Safety
    /// As for [`crate::Executable::run`], with the context current.
    pub unsafe fn run(&self, buffers: Buffers, stream: StreamRef<'_>) -> Result<(), Error> {
        // Each stream, with its own workspace, takes one chunk of each round.
        let run_on = |streams: &[(StreamRef<'_>, DevicePtr)]| {
            let count = self.chunks.count();
            for first in (0..count).step_by(streams.len()) {
                for pass in 0..self.launches.len() {
                    for (number, &(stream, workspace)) in (first..count).zip(streams) {
                        let chunk = self.chunks.buffers(number, Buffers { workspace, ..buffers });
                        // SAFETY: the caller's promise. A chunk lies inside the job's tensors.
                        unsafe { self.launch(pass, chunk, stream) }?;
                    }
                }
            }
            Ok(())
        };
        let main = (stream, buffers.workspace);
        match &self.side {
            None => run_on(&[main]),
            Some((side, share_at)) => side
                .beside(stream, |side| run_on(&[main, (side, buffers.workspace.after(*share_at))])),
        }
    }

    unsafe fn launch(
        &self,
        pass: usize,
        buffers: Buffers,
        stream: StreamRef<'_>,
    ) -> Result<(), Error> {
        let address = |slot| match slot {
            Slot::Input => buffers.input,
            Slot::Output => buffers.output,
            Slot::Operand => buffers.operand,
            Slot::Workspace(index) => buffers
                .workspace
                .aligned_up(WORKSPACE_ALIGNMENT)
                .after(index * self.second_buffer_at),
        };
        let ((kernel, tables), (launch, [from, to], given)) =
            (&self.program.kernels[pass], self.launches[pass]);
        let arguments = Arguments {
            input: address(from),
            output: address(to),
            operand: buffers.operand,
            tables: tables.start(),
            given,
        };
        // SAFETY: as for `run`. The chain was checked to fit the job's workspace.
        unsafe { kernel.launch(launch, &arguments, stream) }
    }
}
