//! Indices past 2^31 and 2^32, in a grid of far more than 65535 blocks.
//!
//! It takes 19 GB of a real GPU. The stand-ins leave untouched memory unmapped, and with
//! `STAND_IN_EDGE_BLOCKS` set they run only the blocks at each end of the grid.

mod common;

use common::{Case, dense};
use dftops_core::{DType, Direction, Kind, Transform, reference};
use dftops_cuda::{Buffer, Buffers, Executable, Plan, Strategy};
use rand::RngExt;

const PLANE: [usize; 2] = [14, 14];
const SIGNALS: usize = (1 << 32) / (PLANE[0] * PLANE[1]) + 5;

#[test]
#[ignore = "needs a large GPU, or STAND_IN_EDGE_BLOCKS=2 scripts/on-stand-in"]
fn the_last_signal_of_a_huge_batch_is_right() {
    let (stream, dtype) = (common::stream(), DType::F16);
    let transform = Transform::new(Kind::RealToComplex, Direction::Forward, [-2, -1]);
    let one = transform.problem(&PLANE).unwrap();
    let job = Case::transform(&transform, &[SIGNALS, PLANE[0], PLANE[1]], dtype, &mut dense).job;
    let plan = Plan::new(&job, Strategy::OnePass, common::limits()).unwrap();
    assert!(plan.passes()[0].kernel.as_ref().unwrap().blocks > 65535);

    let [signal_bytes, spectrum_bytes] =
        [one.input_scalars(), one.output_scalars()].map(|count| count * 2);
    let [input, output, workspace] = [SIGNALS * signal_bytes, SIGNALS * spectrum_bytes, 1]
        .map(|size| Buffer::new(stream.context(), size).expect("this test needs 19 GB"));
    let last_of = |buffer: &Buffer, size| buffer.start().after((SIGNALS - 1) * size);
    let mut random = common::seeded(0);
    let signal = dtype.encode((0..one.input_scalars()).map(|_| random.random_range(-1.0..1.0)));
    let mut spectrum = vec![0_u8; spectrum_bytes];
    let mut executable = Executable::from_plan(stream.context(), &plan).unwrap();

    let buffers = Buffers::new(input.start(), output.start(), workspace.start());
    // SAFETY: the copies are of one signal and one spectrum, a single pass uses no workspace, and
    // the download waits.
    unsafe {
        stream.upload(&signal, last_of(&input, signal_bytes)).unwrap();
        executable.run(buffers, stream.as_ref()).unwrap();
        stream.download(last_of(&output, spectrum_bytes), &mut spectrum).unwrap();
    }
    let error = reference::relative_l2(
        &dtype.decode(&spectrum),
        &reference::dft(&one, &dtype.decode(&signal)),
    );
    assert!(error < 6e-4, "{error:e}");
}
