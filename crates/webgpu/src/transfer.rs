//! Moving bytes to and from the device. WebGPU moves only whole words.

use futures_channel::oneshot;

use crate::{Buffer, Error, Gpu, Place};

const WORD_BYTES: usize = wgpu::COPY_BUFFER_ALIGNMENT as usize;

impl Gpu {
    pub fn upload(&self, bytes: &[u8]) -> Result<Buffer, Error> {
        let buffer = self.buffer(bytes.len())?;
        self.write(&buffer, bytes).map(|()| buffer)
    }

    /// Writes at the start of `buffer`, and fills the last word up with zeros.
    pub fn write(&self, buffer: &Buffer, bytes: &[u8]) -> Result<(), Error> {
        buffer.at(0).check_span(0..bytes.len() as i128)?;
        let (words, rest) = bytes.split_at(bytes.len() - bytes.len() % WORD_BYTES);
        self.checked(|_, queue| {
            queue.write_buffer(&buffer.raw, 0, words);
            if !rest.is_empty() {
                let mut last = [0; WORD_BYTES];
                last[..rest.len()].copy_from_slice(rest);
                queue.write_buffer(&buffer.raw, words.len() as u64, &last);
            }
        })
    }

    /// The bytes as they are once all that is queued has run.
    pub async fn read(&self, source: Place<'_>, size_bytes: usize) -> Result<Vec<u8>, Error> {
        source.check_span(0..size_bytes as i128)?;
        if size_bytes == 0 {
            return self.finish().await.map(|()| Vec::new());
        }
        let lead_bytes = source.offset_bytes % WORD_BYTES;
        let start = (source.offset_bytes - lead_bytes) as u64;
        let size = (lead_bytes + size_bytes).next_multiple_of(WORD_BYTES) as u64;
        let usage = wgpu::BufferUsages::MAP_READ | wgpu::BufferUsages::COPY_DST;
        let descriptor =
            wgpu::BufferDescriptor { label: None, size, usage, mapped_at_creation: false };
        let staging = self.checked(|device, _| device.create_buffer(&descriptor))?;
        self.submit(|_, encoder| {
            encoder.copy_buffer_to_buffer(&source.buffer.raw, start, &staging, 0, size);
        })?;

        let (sender, mapped) = oneshot::channel();
        let on_mapped = move |result| _ = sender.send(result);
        self.checked(|_, _| staging.map_async(wgpu::MapMode::Read, .., on_mapped))?;
        self.wait_for(mapped).await?.map_err(|error| Error::Lost(error.to_string()))?;
        let words = staging.get_mapped_range(..).map_err(|error| Error::Lost(error.to_string()))?;
        let bytes = words[lead_bytes..][..size_bytes].to_vec();
        drop(words);
        staging.destroy();
        Ok(bytes)
    }
}
