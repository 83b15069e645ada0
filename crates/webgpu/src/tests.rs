//! The device, its memory and its kernels. They run on lavapipe where there is no GPU.

use std::sync::LazyLock;

use pollster::block_on;

use crate::{Buffer, Error, Gpu, to_msl};

pub static GPU: LazyLock<Gpu> = LazyLock::new(open);

fn open() -> Gpu {
    block_on(Gpu::open()).unwrap()
}

fn contents(gpu: &Gpu, buffer: &Buffer) -> Vec<u8> {
    block_on(gpu.read(buffer.at(0), buffer.size_bytes())).unwrap()
}

const NUMBER_THE_GROUPS: &str = "
    @group(0) @binding(1) var<storage, read_write> output: array<u32>;
    @compute @workgroup_size(1)
    fn main(@builtin(workgroup_id) id: vec3u, @builtin(num_workgroups) groups: vec3u) {
        let number = id.x + id.y * groups.x;
        if number < 71821u { output[number] = number; }
    }";

#[test]
fn any_number_of_bytes_is_written_and_read_at_any_alignment() {
    let pattern: Vec<u8> = (1..=15).collect();
    for (start, size) in (0..5 * 10).map(|case| (case % 5, case / 5)) {
        let buffer = GPU.upload(&pattern[..start + size]).unwrap();
        assert_eq!(block_on(GPU.read(buffer.at(start), size)).unwrap(), pattern[start..][..size]);
    }
}

#[test]
fn more_groups_run_than_one_dimension_allows() {
    let (unused, output) = (GPU.buffer(0).unwrap(), GPU.buffer(4 * 71821).unwrap());
    let kernel = GPU.kernel(NUMBER_THE_GROUPS, 1).unwrap();
    GPU.dispatch(&kernel, &[&unused], &output, 71821).unwrap();
    let numbers: Vec<u32> = bytemuck::pod_collect_to_vec(&contents(&GPU, &output));
    assert!(numbers.into_iter().eq(0..71821));
}

#[test]
fn mistakes_are_errors_and_the_next_call_works() {
    let refusal = GPU.kernel("fn main() { let x = missing; }", 0).unwrap_err().to_string();
    assert!(refusal.contains("missing"), "{refusal}");
    assert!(to_msl("fn main() { let x = missing; }").is_err());

    let (kernel, buffer) = (GPU.kernel(NUMBER_THE_GROUPS, 1).unwrap(), GPU.upload(&[7]).unwrap());
    let aliased = GPU.dispatch(&kernel, &[&buffer], &buffer, 1);
    assert!(matches!(aliased, Err(Error::Refused(_))), "{aliased:?}");
    assert!(matches!(GPU.buffer(usize::MAX), Err(Error::TooLarge { .. })));
    assert!(matches!(GPU.write(&buffer, &[0, 0]), Err(Error::OutOfBounds { .. })));
    assert!(matches!(block_on(GPU.read(buffer.at(0), 2)), Err(Error::OutOfBounds { .. })));
    assert_eq!(contents(&GPU, &buffer), [7]);
}

#[test]
fn dropped_buffers_are_reused_and_counted() {
    let gpu = open();
    for size_bytes in [1 << 20, (1 << 20) - 999] {
        let _buffer = gpu.buffer(size_bytes).unwrap();
        assert_eq!((gpu.memory().used_bytes, gpu.memory().pooled_bytes), (1 << 20, 0));
    }
    assert_eq!((gpu.memory().used_bytes, gpu.memory().pooled_bytes), (0, 1 << 20));
    (1..=40).for_each(|mebibytes| drop(gpu.buffer(mebibytes << 20).unwrap()));
    assert!(gpu.memory().pooled_bytes <= (64 + 40) << 20, "{:?}", gpu.memory());
}

#[test]
fn a_lost_device_fails_every_call() {
    let gpu = open();
    let buffer = gpu.upload(&[1, 2, 3, 4]).unwrap();
    gpu.checked(|device, _| device.destroy()).ok();
    assert!(matches!(block_on(gpu.finish()), Err(Error::Lost(_))));
    assert!(matches!(block_on(gpu.read(buffer.at(0), 4)), Err(Error::Lost(_))));
    assert!(matches!(gpu.upload(&[0]), Err(Error::Lost(_))));
}
