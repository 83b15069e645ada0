//! Compiling and dispatching WGSL.

use std::pin::pin;
use std::task::{Context, Poll, Waker};

use dftops_core::Cache;

use crate::{Buffer, Error, Gpu, lock};

const MAX_CACHED_KERNELS: usize = 1024;

#[derive(Clone, Debug)]
pub struct Kernel {
    pipeline: wgpu::ComputePipeline,
    layout: wgpu::BindGroupLayout,
}

/// By source and number of inputs.
pub(crate) type Kernels = Cache<(String, usize, Kernel)>;

impl Gpu {
    /// The entry point `main` of `source`. In group 0 it binds `inputs` storage buffers to read, and
    /// then one to read and write. It need not declare those that it does not use.
    pub fn kernel(&self, source: &str, inputs: usize) -> Result<Kernel, Error> {
        let is_wanted = |entry: &(String, usize, Kernel)| entry.1 == inputs && entry.0 == source;
        if let Some((.., kernel)) = lock(&self.0.kernels).find(is_wanted) {
            return Ok(kernel.clone());
        }
        let mut complaints = None;
        let kernel = self.checked(|device, _| {
            let source = wgpu::ShaderSource::Wgsl(source.into());
            let module =
                device.create_shader_module(wgpu::ShaderModuleDescriptor { label: None, source });
            complaints = complaints_about(&module);
            link(device, &module, inputs)
        });
        let kernel = kernel.map_err(|error| complaints.map_or(error, Error::Refused))?;
        let mut kernels = lock(&self.0.kernels);
        kernels.insert((source.to_owned(), inputs, kernel.clone()));
        kernels.trim(MAX_CACHED_KERNELS, |_| 1);
        Ok(kernel)
    }

    /// Queues at least `workgroups`, numbered `id.x + id.y * num_workgroups.x`. The output may not
    /// be among the inputs.
    pub fn dispatch(
        &self,
        kernel: &Kernel,
        inputs: &[&Buffer],
        output: &Buffer,
        workgroups: usize,
    ) -> Result<(), Error> {
        let [x, y, z] = self.limits().grid(workgroups);
        let entries: Vec<_> = (inputs.iter().chain([&output]).zip(0..))
            .map(|(buffer, binding)| wgpu::BindGroupEntry {
                binding,
                resource: buffer.raw.as_entire_binding(),
            })
            .collect();
        self.submit(|device, encoder| {
            let descriptor = wgpu::BindGroupDescriptor {
                label: None,
                layout: &kernel.layout,
                entries: &entries,
            };
            let mut pass = encoder.begin_compute_pass(&Default::default());
            pass.set_pipeline(&kernel.pipeline);
            pass.set_bind_group(0, &device.create_bind_group(&descriptor), &[]);
            pass.dispatch_workgroups(x, y, z);
        })
    }
}

/// The compiler's messages, which a fault leaves out. A browser has them only later, and logs them.
fn complaints_about(module: &wgpu::ShaderModule) -> Option<String> {
    let info = pin!(module.get_compilation_info()).poll(&mut Context::from_waker(Waker::noop()));
    let Poll::Ready(info) = info else { return None };
    info.messages.into_iter().map(|each| each.message).reduce(|all, next| all + "\n" + &next)
}

fn link(device: &wgpu::Device, module: &wgpu::ShaderModule, inputs: usize) -> Kernel {
    let entry = |binding| wgpu::BindGroupLayoutEntry {
        binding: binding as u32,
        visibility: wgpu::ShaderStages::COMPUTE,
        ty: wgpu::BindingType::Buffer {
            ty: wgpu::BufferBindingType::Storage { read_only: binding < inputs },
            has_dynamic_offset: false,
            min_binding_size: None,
        },
        count: None,
    };
    let entries: Vec<_> = (0..=inputs).map(entry).collect();
    let layout = device.create_bind_group_layout(&wgpu::BindGroupLayoutDescriptor {
        label: None,
        entries: &entries,
    });
    let pipeline_layout = device.create_pipeline_layout(&wgpu::PipelineLayoutDescriptor {
        bind_group_layouts: &[Some(&layout)],
        ..Default::default()
    });
    let pipeline = device.create_compute_pipeline(&wgpu::ComputePipelineDescriptor {
        label: None,
        layout: Some(&pipeline_layout),
        module,
        entry_point: Some("main"),
        compilation_options: wgpu::PipelineCompilationOptions {
            zero_initialize_workgroup_memory: false,
            ..Default::default()
        },
        cache: None,
    });
    Kernel { pipeline, layout }
}
