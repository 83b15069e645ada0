//! What a device can do, as plain data.

use crate::Error;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Limits {
    /// The `var<workgroup>` memory of one workgroup.
    pub workgroup_bytes: usize,
    pub groups_per_dimension: usize,
    /// The size of the largest buffer. An `i32` can index its bytes.
    pub buffer_bytes: usize,
}

impl Limits {
    pub fn of(device: &wgpu::Device) -> Self {
        let limits = device.limits();
        let buffer_bytes = limits.max_storage_buffer_binding_size.min(limits.max_buffer_size);
        Self {
            workgroup_bytes: limits.max_compute_workgroup_storage_size as usize,
            groups_per_dimension: limits.max_compute_workgroups_per_dimension as usize,
            buffer_bytes: buffer_bytes.min(i32::MAX as u64) as usize & !15,
        }
    }

    /// At least `count` workgroups, in rows that one dimension holds.
    pub fn grid(&self, count: usize) -> [u32; 3] {
        let rows = count.div_ceil(self.groups_per_dimension).max(1);
        [count.div_ceil(rows), rows, 1].map(|groups| groups.try_into().unwrap_or(u32::MAX))
    }

    pub fn check_buffer(&self, needed_bytes: usize) -> Result<(), Error> {
        if needed_bytes > self.buffer_bytes {
            return Err(Error::TooLarge { needed_bytes, limit_bytes: self.buffer_bytes });
        }
        Ok(())
    }
}
