//! The processor as a device.

use std::future::ready;

use dftops_core::Call;
use dftops_cpu::{Engine, ask_for_huge_pages};
use dftops_kernel::Launch;

use super::memory::GRAIN_BYTES;
use super::{Backend, Memory, Pending};
use crate::{Error, Tensor};

pub(super) struct Cpu;

impl Backend for Cpu {
    fn name(&self) -> String {
        dftops_cpu::Cpu::simd().unwrap_or_default().into()
    }

    /// Aligned by hand: the allocator gets untouched zero pages only at its own alignment.
    fn allocate(&self, size_bytes: usize) -> Result<Memory, Error> {
        let mut bytes = bytemuck::try_zeroed_vec::<u8>(size_bytes.saturating_add(GRAIN_BYTES))
            .map_err(|()| Error::OutOfMemory { size_bytes })?;
        let address = bytes.as_mut_ptr().map_addr(|start| start.next_multiple_of(GRAIN_BYTES));
        ask_for_huge_pages(address, size_bytes);
        Ok(Memory { address, size_bytes, owner: Box::new(bytes) })
    }

    fn write(&self, memory: &Memory, bytes: &[u8]) -> Result<(), Error> {
        assert!(bytes.len() <= memory.size_bytes);
        // SAFETY: the range was just checked, and the memory has no other user.
        unsafe { memory.address.copy_from_nonoverlapping(bytes.as_ptr(), bytes.len()) };
        Ok(())
    }

    fn read<'a>(&'a self, memory: &'a Memory, start: usize, bytes: &'a mut [u8]) -> Pending<'a> {
        assert!(start + bytes.len() <= memory.size_bytes);
        // SAFETY: the range was just checked.
        unsafe {
            memory.address.add(start).copy_to_nonoverlapping(bytes.as_mut_ptr(), bytes.len())
        };
        self.wait()
    }

    fn wait(&self) -> Pending<'_> {
        Box::pin(ready(Ok(())))
    }

    unsafe fn launch(
        &self,
        launch: &Launch,
        inputs: &[&Tensor],
        output: &Tensor,
    ) -> Result<(), Error> {
        let storages: Vec<_> =
            inputs.iter().chain([&output]).map(|it| it.memory().address).collect();
        // SAFETY: the caller's promise. Every tensor lies in its storage, which is aligned.
        let run = |engine: Engine| unsafe { dftops_kernel::cpu::run(launch, &storages, engine) };
        Ok(dftops_cpu::Cpu::new().with_engine(run)?)
    }

    fn fourier(
        &self,
        call: &Call,
        input: &Tensor,
        operand: Option<&Tensor>,
        output: &mut Tensor,
    ) -> Result<(), Error> {
        let [input, operand] = [Some(input), operand].map(|tensor| tensor?.bytes());
        let (input, operand) = (input.unwrap_or_default(), operand.unwrap_or_default());
        let output = output.bytes_mut().unwrap_or_default();
        Ok(dftops_cpu::Cpu::new()
            .with_engine(|engine| engine.call(call, input, operand, output))??)
    }
}
