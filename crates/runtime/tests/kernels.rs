//! The general kernels at full size, against plain loops in f64. One body runs on every device.
//! Those for CUDA are ignored unless asked for: they need a GPU, or `scripts/on-stand-in`.

use dftops_runtime::ops::{self, Border, Channels, Conv2d};
use dftops_runtime::{
    Binary, Bind, DataType, Device, Error, Expr, Kernel, Reduction, Tensor, Unary,
};

macro_rules! on_each_device {
    ($($test:ident),* $(,)?) => {$(
        mod $test {
            #[test]
            fn cpu() {
                super::$test(&super::Device::cpu().unwrap());
            }

            #[test]
            #[ignore = "needs CUDA"]
            fn cuda() {
                super::$test(&super::Device::cuda(0).unwrap());
            }

            #[test]
            #[cfg(feature = "webgpu")]
            fn webgpu() {
                super::$test(&super::webgpu_that_also_translates_to_metal());
            }
        }
    )*};
}

on_each_device!(
    an_elementwise_kernel_covers_more_groups_than_one_dimension_holds,
    every_schedule_covers_each_element,
    large_reductions_are_right,
    a_long_sum_keeps_its_digits,
    matrix_products_are_right,
    convolutions_are_right,
);

#[cfg(feature = "webgpu")]
fn webgpu_that_also_translates_to_metal() -> Device {
    use dftops_runtime::{Function, SOURCE_HOOK, Value, registry};
    let translate = Function::new(|arguments| {
        if arguments[1].as_str()? == "wgsl" {
            dftops_webgpu::to_msl(arguments[2].as_str()?).map_err(Error::foreign)?;
        }
        Ok(Value::None)
    });
    _ = registry::register(SOURCE_HOOK, translate, false);
    Device::webgpu().unwrap()
}

/// Noise on the device, and its values.
fn noise(shape: &[usize], device: &Device) -> (Tensor, Vec<f64>) {
    let tensor = Tensor::seeded(DataType::F32, shape, shape.iter().sum::<usize>() as u64).unwrap();
    (tensor.to(device).unwrap(), tensor.values().unwrap().collect())
}

#[track_caller]
fn assert_close(got: Result<Tensor, Error>, shape: &[usize], expected: &[f64], tolerance: f64) {
    let got = got.unwrap();
    assert_eq!((got.shape(), got.len()), (shape, expected.len()));
    for (place, (got, &expected)) in got.values().unwrap().zip(expected).enumerate() {
        let is_close = (got - expected).abs() <= tolerance * (1.0 + expected.abs());
        assert!(is_close || got == expected, "element {place} is {got}, and not {expected}");
    }
}

/// Every index of a shape, in row-major order.
fn indices<const N: usize>(shape: [usize; N]) -> impl Iterator<Item = [usize; N]> {
    (0..shape.iter().product()).map(move |mut rest: usize| {
        let mut index = [0; N];
        for (at, len) in index.iter_mut().zip(shape).rev() {
            (*at, rest) = (rest % len, rest / len);
        }
        index
    })
}

fn place<const N: usize>(index: [usize; N], shape: [usize; N]) -> usize {
    index.iter().zip(shape).fold(0, |place, (at, len)| place * len + at)
}

fn an_elementwise_kernel_covers_more_groups_than_one_dimension_holds(device: &Device) {
    let expr = (Expr::input(0) + 1.0).unary(Unary::Abs).unary(Unary::Log);
    let kernel = Kernel::new("log_abs", expr).unwrap().split(32, Bind::Threads).unwrap();
    let (input, values) = noise(&[71821, 32], device);
    let expected: Vec<_> = values.iter().map(|&x| f64::from(x as f32 + 1.0).abs().ln()).collect();
    assert_close(ops::run(&kernel, &[&input]), &[71821, 32], &expected, 1e-5);
}

fn every_schedule_covers_each_element(device: &Device) {
    let ((column, left), (row, right)) = (noise(&[37, 1], device), noise(&[101], device));
    let expected: Vec<_> = indices([37, 101]).map(|[i, j]| left[i].max(right[j])).collect();
    let sums: Vec<_> = expected.chunks(101).map(|row| row.iter().sum()).collect();
    let (threads, serial) = ((24, Bind::Threads), (5, Bind::Serial));
    for splits in [&[threads, serial][..], &[serial, threads], &[(1, Bind::Threads)]] {
        let kernel = Kernel::new("larger", Expr::input(0).binary(Binary::Max, Expr::input(1)));
        let split = |kernel: Kernel, &(factor, bind)| kernel.split(factor, bind).unwrap();
        let kernel = splits.iter().fold(kernel.unwrap(), split);
        assert_close(ops::run(&kernel, &[&column, &row]), &[37, 101], &expected, 0.0);
        let summed = kernel.reduced(Reduction::Sum, Some(&[-1]), false);
        assert_close(ops::run(&summed, &[&column, &row]), &[37], &sums, 1e-5);
    }
}

fn reducing(op: Reduction, axes: Option<&[isize]>, keepdims: bool) -> Kernel {
    Kernel::new(op.name(), Expr::input(0)).unwrap().reduced(op, axes, keepdims)
}

fn large_reductions_are_right(device: &Device) {
    let shape = [128, 24, 128, 24];
    let (input, values) = noise(&shape, device);
    let run =
        |op, axes, keepdims, input: &Tensor| ops::run(&reducing(op, axes, keepdims), &[input]);
    let rows = || values.chunks(73728);

    let sums: Vec<f64> = rows().map(|row| row.iter().sum()).collect();
    assert_close(run(Reduction::Sum, Some(&[1, 2, 3]), true, &input), &[128, 1, 1, 1], &sums, 4e-4);

    let largest: Vec<_> = rows().map(|row| row.iter().copied().fold(f64::MIN, f64::max)).collect();
    let matrix = input.reshaped(&[128, 73728]).unwrap();
    assert_close(run(Reduction::Max, Some(&[1]), false, &matrix), &[128], &largest, 0.0);

    let mut least = vec![f64::MAX; 24 * 24];
    for ([_, i, _, j], &value) in indices(shape).zip(&values) {
        least[i * 24 + j] = value.min(least[i * 24 + j]);
    }
    assert_close(run(Reduction::Min, Some(&[0, 2]), false, &input), &[24, 24], &least, 0.0);

    let (input, values) = noise(&[32, 128, 24], device);
    assert_close(run(Reduction::Sum, None, false, &input), &[], &[values.iter().sum()], 4e-4);
}

/// One running total in f32 would be 4% off.
fn a_long_sum_keeps_its_digits(device: &Device) {
    let tenth = Tensor::from_slice(&[0.1_f32], &[]).unwrap().to(device).unwrap();
    let total = ops::run(
        &reducing(Reduction::Sum, None, false),
        &[&tenth.broadcast_to(&[1 << 22]).unwrap()],
    );
    assert_close(total, &[], &[f64::from(0.1_f32) * f64::from(1 << 22)], 2e-6);
}

fn matrix_products_are_right(device: &Device) {
    let cases = [[1, 1024, 128, 256], [3, 67, 19, 70], [2, 1, 300, 33], [1, 5, 20000, 4]];
    for [batch, rows, depth, columns] in cases {
        let (left, a) = noise(&[batch, rows, depth], device);
        let (transposed, b) = noise(&[columns, depth], device);
        let dot = |[n, i, j]: [usize; 3]| -> f64 {
            (0..depth).map(|k| a[(n * rows + i) * depth + k] * b[j * depth + k]).sum()
        };
        let shape = [batch, rows, columns];
        let (expected, right): (Vec<_>, _) =
            (indices(shape).map(dot).collect(), transposed.permuted(&[1, 0]).unwrap());
        let tolerance = if depth > 1000 { 1e-4 } else { 1e-5 };
        assert_close(ops::matmul(&left, &right), &shape, &expected, tolerance);
        assert_close(ops::matmul(&left, &right.copied().unwrap()), &shape, &expected, tolerance);
    }
}

fn convolutions_are_right(device: &Device) {
    let mut same = Conv2d::default();
    (same.channels, same.strides, same.border) = (Channels::Last, [2, 2], Border::Same);
    check_convolution(device, [1, 2, 14, 14], [4, 2, 3, 3], same, [0, 0], [7, 7]);

    for (channels, groups) in [(Channels::First, 2), (Channels::Last, 2), (Channels::First, 10)] {
        let mut dilated = Conv2d::default();
        (dilated.channels, dilated.groups) = (channels, groups);
        (dilated.strides, dilated.dilations) = ([1, 3], [2, 1]);
        dilated.border = Border::Explicit([[1, 2], [3, 0]]);
        let weights = [10, 10 / groups, 3, 2];
        check_convolution(device, [2, 10, 19, 40], weights, dilated, [1, 3], [18, 14]);
    }
}

/// Shapes are given with channels first, whatever the settings say.
fn check_convolution(
    device: &Device,
    images: [usize; 4],
    weights: [usize; 4],
    settings: Conv2d,
    pads_before: [usize; 2],
    [height, width]: [usize; 2],
) {
    let ((x_tensor, x), (w_tensor, w)) = (noise(&images, device), noise(&weights, device));
    let element = |[n, output, i, j]: [usize; 4]| -> f64 {
        let first_channel = output / (weights[0] / settings.groups) * weights[1];
        let term = |[channel, u, v]: [usize; 3]| {
            let along = |axis: usize, at: usize, tap: usize| {
                let padded = at * settings.strides[axis] + tap * settings.dilations[axis];
                padded.checked_sub(pads_before[axis]).filter(|&at| at < images[2 + axis])
            };
            let pixel = [n, first_channel + channel, along(0, i, u)?, along(1, j, v)?];
            Some(x[place(pixel, images)] * w[place([output, channel, u, v], weights)])
        };
        indices([weights[1], weights[2], weights[3]]).filter_map(term).sum()
    };
    let shape = [images[0], weights[0], height, width];
    let (there, back) = match settings.channels {
        Channels::First => ([0, 1, 2, 3], [0, 1, 2, 3]),
        Channels::Last => ([0, 2, 3, 1], [0, 3, 1, 2]),
    };
    let laid_out = |tensor: Tensor| tensor.permuted(&there).unwrap().copied().unwrap();
    let got = ops::conv2d(&laid_out(x_tensor), &laid_out(w_tensor), &settings);
    let expected: Vec<_> = indices(shape).map(element).collect();
    assert_close(got.and_then(|got| got.permuted(&back)), &shape, &expected, 1e-5);
}

/// The tests above translate the products.
#[test]
fn every_operation_on_every_type_translates_to_metal() {
    use dftops_runtime::Language::Wgsl;
    let x = || Expr::input(0);
    let unary = Unary::ALL.iter().map(|&op| x().unary(op));
    let binary = Binary::ALL.iter().map(|&op| x().binary(op, x()));
    let casts = DataType::ALL.iter().map(|&dtype| x().cast(dtype));
    let choice = x().binary(Binary::Equal, x()).select(x(), 1.0);
    let maps = unary.chain(binary).chain(casts).chain([choice]);
    let maps = maps.map(|expr| Kernel::new("map", expr).unwrap());
    let mut translated = 0;
    for kernel in maps.chain(Reduction::ALL.iter().map(|&op| reducing(op, None, false))) {
        for source in DataType::ALL.iter().filter_map(|&dtype| kernel.source(Wgsl, &[dtype]).ok()) {
            dftops_webgpu::to_msl(&source).unwrap_or_else(|error| panic!("{error}\n{source}"));
            translated += 1;
        }
    }
    assert!(translated > 250, "only {translated} kernels were made");
}

#[test]
fn the_manual_lists_exactly_the_operators_that_there_are() {
    let manual = include_str!("../../../docs/kernels.md");
    let table = manual.split("\n\n").find(|part| part.contains("| operators |")).unwrap().lines();
    let cells = table.filter_map(|row| row.strip_prefix("| ")?.split(" | ").nth(1));
    let mut listed: Vec<_> = cells.flat_map(|cell| cell.split('`').skip(1).step_by(2)).collect();
    // The importer and the VM do these, so they are no functions.
    listed.retain(|name| !["Constant", "If", "Loop", "Scan", "Upsample"].contains(name));
    listed.sort_unstable();
    let names = dftops_runtime::registry::names();
    let registered: Vec<_> = names.iter().filter_map(|name| name.strip_prefix("onnx.")).collect();
    assert_eq!(listed, registered);
}
