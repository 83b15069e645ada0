//! A WebGPU adapter as a device.

use dftops_core::Call;
use dftops_kernel::{Language, Launch};
use dftops_webgpu::{Buffer, Gpu, Kernel, Place, Places};

use super::{Backend, Memory, Pending};
use crate::hooks::{Compiled, Hooks};
use crate::{DataType, Error, Tensor};

pub(super) struct WebGpu {
    gpu: Gpu,
    kernels: Compiled<Kernel>,
}

impl WebGpu {
    pub async fn open() -> Result<Self, Error> {
        Ok(Self { gpu: Gpu::open().await?, kernels: Compiled::default() })
    }
}

impl Backend for WebGpu {
    fn name(&self) -> String {
        self.gpu.name().into()
    }

    fn supports(&self, dtype: DataType) -> bool {
        Language::Wgsl.has(dtype)
    }

    fn is_lost(&self) -> bool {
        self.gpu.is_lost()
    }

    fn allocate(&self, size_bytes: usize) -> Result<Memory, Error> {
        let owner = Box::new(self.gpu.buffer(size_bytes)?);
        Ok(Memory { address: std::ptr::null_mut(), size_bytes, owner })
    }

    fn free_idle(&self) {
        self.gpu.free_idle();
    }

    fn write(&self, memory: &Memory, bytes: &[u8]) -> Result<(), Error> {
        Ok(self.gpu.write(buffer_of(memory), bytes)?)
    }

    fn read<'a>(&'a self, memory: &'a Memory, start: usize, bytes: &'a mut [u8]) -> Pending<'a> {
        Box::pin(async move {
            bytes.copy_from_slice(&self.gpu.read(buffer_of(memory).at(start), bytes.len()).await?);
            Ok(())
        })
    }

    fn wait(&self) -> Pending<'_> {
        Box::pin(async { Ok(self.gpu.finish().await?) })
    }

    unsafe fn launch(
        &self,
        launch: &Launch,
        inputs: &[&Tensor],
        output: &Tensor,
    ) -> Result<(), Error> {
        let compile = |source: &str, _: &Hooks| Ok(self.gpu.kernel(source, 1 + inputs.len())?);
        let kernel = self.kernels.get(launch, Language::Wgsl, compile)?;
        let sizes: Vec<_> = launch.sizes().map(|size| size as i32).collect();
        let sizes = self.gpu.upload(bytemuck::cast_slice(&sizes))?;
        let inputs = inputs.iter().map(|input| buffer_of(input.memory()));
        let read: Vec<_> = [&sizes].into_iter().chain(inputs).collect();
        Ok(self.gpu.dispatch(&kernel, &read, buffer_of(output.memory()), launch.grid().blocks)?)
    }

    fn fourier(
        &self,
        call: &Call,
        input: &Tensor,
        operand: Option<&Tensor>,
        output: &mut Tensor,
    ) -> Result<(), Error> {
        let (input, operand, output) = (place_of(input), operand.map(place_of), place_of(output));
        let hooks = Hooks::current();
        let revise = |name: &str, source| hooks.revise(name, Language::Wgsl, source);
        self.gpu.call(call, Places { input, operand, output }, revise)
    }
}

fn buffer_of(memory: &Memory) -> &Buffer {
    memory.owner.downcast_ref().expect("this device made the memory")
}

fn place_of(tensor: &Tensor) -> Place<'_> {
    buffer_of(tensor.memory()).at(tensor.offset_bytes())
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{Device, DeviceKind};

    #[test]
    fn releasing_the_pool_gives_the_adapter_its_memory_back() {
        let backend = pollster::block_on(WebGpu::open()).unwrap();
        let (gpu, device) = (backend.gpu.clone(), Device::new(DeviceKind::WebGpu, 0, backend));
        let held_bytes = || gpu.memory().used_bytes + gpu.memory().pooled_bytes;
        drop(Tensor::from_slice(&[1_u8; 999], &[999]).unwrap().to(&device).unwrap());
        assert!(held_bytes() >= 999);
        device.release_pooled();
        assert_eq!(held_bytes(), 0);
        device.wait().unwrap();
    }
}
