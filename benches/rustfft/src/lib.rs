//! Unnormalised transforms of the rows of a dense matrix. benches/peers.py calls them.

use std::ffi::c_void;
use std::slice::from_raw_parts_mut;

use realfft::RealFftPlanner;
use rustfft::{FftNum, FftPlanner};

/// Takes the source, which it may overwrite, and the target.
pub struct Plan(Box<dyn FnMut(*mut c_void, *mut c_void)>);

/// `lens` are those of a row of the source, and of the target.
fn for_each_row<S, T>(
    rows: usize,
    lens: [usize; 2],
    mut transform: impl FnMut(&mut [S], &mut [T]) + 'static,
) -> Plan {
    Plan(Box::new(move |source, target| {
        for row in 0..rows {
            // SAFETY: the caller of `run` gives two matrices of the planned shape.
            unsafe {
                transform(
                    from_raw_parts_mut(source.cast::<S>().add(row * lens[0]), lens[0]),
                    from_raw_parts_mut(target.cast::<T>().add(row * lens[1]), lens[1]),
                );
            }
        }
    }))
}

fn plan_in<T: FftNum>(rows: usize, len: usize, is_real: [bool; 2]) -> Plan {
    let bins = len / 2 + 1;
    // The benchmark checks each result, so errors need no handling.
    match is_real {
        [true, _] => {
            let fft = RealFftPlanner::<T>::new().plan_fft_forward(len);
            let mut scratch = fft.make_scratch_vec();
            for_each_row(rows, [len, bins], move |source, target| {
                let _ = fft.process_with_scratch(source, target, &mut scratch);
            })
        }
        [_, true] => {
            let fft = RealFftPlanner::<T>::new().plan_fft_inverse(len);
            let mut scratch = fft.make_scratch_vec();
            for_each_row(rows, [bins, len], move |source, target| {
                let _ = fft.process_with_scratch(source, target, &mut scratch);
            })
        }
        _ => {
            let fft = FftPlanner::<T>::new().plan_fft_forward(len);
            let mut scratch = vec![T::zero().into(); fft.get_outofplace_scratch_len()];
            for_each_row(rows, [len, len], move |source, target| {
                fft.process_outofplace_with_scratch(source, target, &mut scratch);
            })
        }
    }
}

/// The plan is never freed.
#[unsafe(no_mangle)]
pub extern "C" fn plan(
    rows: usize,
    len: usize,
    is_source_real: bool,
    is_target_real: bool,
    is_double: bool,
) -> Box<Plan> {
    let plan = if is_double { plan_in::<f64> } else { plan_in::<f32> };
    Box::new(plan(rows, len, [is_source_real, is_target_real]))
}

/// # Safety
///
/// `source` and `target` are separate matrices of the planned shapes and types.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn run(plan: &mut Plan, source: *mut c_void, target: *mut c_void) {
    plan.0(source, target);
}
