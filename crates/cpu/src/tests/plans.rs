use dftops_core::{Call, DType, Direction, Element, Kind, Layout, Request, Transform};

use crate::caches::Caches;
use crate::plan::{Machine, Plan, Planner};

/// For the lanes of NEON, AVX2 and AVX-512.
fn rfft_plans(shape: &[usize], axes: &[isize]) -> [Plan; 3] {
    let transform = Transform::new(Kind::RealToComplex, Direction::Forward, axes.iter().copied());
    let problem = transform.problem(shape).unwrap();
    let input = Layout::dense(Element::Real(DType::F32), shape).unwrap();
    let output = Layout::dense(Element::Complex(DType::F32), &problem.output_shape).unwrap();
    let stages = Call::new(Request::Transform(problem), input, None, output).unwrap().stages();
    let machine = |(lanes, registers)| Machine {
        precision: DType::F32,
        lanes,
        registers,
        caches: Caches::USUAL,
        is_last_level_fast: false,
    };
    [(4, 32), (8, 16), (16, 32)].map(|vectors| {
        match Planner::new(machine(vectors)).stages(&stages) {
            // The last part only mends the real bins.
            Plan::Parts(mut parts) if matches!(parts[..], [_, (_, Plan::RealBins(_))]) => {
                parts.swap_remove(0).1
            }
            plan => plan,
        }
    })
}

#[track_caller]
fn assert_plans_say(shape: &[usize], axes: &[isize], words: &str) {
    for plan in rfft_plans(shape, axes).map(|plan| plan.to_string()) {
        assert!(plan.contains(words), "{plan}");
    }
}

#[test]
fn many_small_planes_take_one_sweep() {
    assert_plans_say(&[4, 96, 20, 30], &[2, 3], "sweep 1 x 384 lanes");
}

#[test]
fn channels_last_needs_no_transposition() {
    assert_plans_say(&[20, 30, 96], &[0, 1], "load Lanes");
    assert_plans_say(&[20, 30, 96], &[0, 1], "store Lanes");
}

#[test]
fn a_lone_plane_fills_the_lanes_with_its_own_lines() {
    assert_plans_say(&[1, 96, 128], &[1, 2], "fold 96x128");
}

#[test]
fn a_long_signal_is_dealt_if_it_fits_the_cache_and_else_folded() {
    assert_plans_say(&[8, 1 << 13], &[1], "deal");
    assert_plans_say(&[1 << 19], &[0], "fold");
}

#[test]
fn a_large_prime_costs_a_constant_factor() {
    for (batch, prime, smooth) in [(64, 1019, 1024), (1, 1_000_003, 1 << 20)] {
        let [primes, smooths] = [prime, smooth].map(|len| rfft_plans(&[batch, len], &[1]));
        for (prime, smooth) in primes.iter().zip(&smooths) {
            assert!(prime.cycles() < 20.0 * smooth.cycles(), "{prime}");
        }
    }
}

#[test]
#[cfg(target_pointer_width = "64")]
fn scratch_memory_does_not_grow_with_the_batch() {
    for side in [8, 100, 256, 1000] {
        let [few, many] = [256, 25_600].map(|batch| rfft_plans(&[batch, side, side], &[1, 2]));
        for (few, many) in few.iter().zip(&many) {
            assert_eq!(few.scratch_bytes(), many.scratch_bytes());
            assert!(many.scratch_bytes() < 5 << 20, "{many}");
        }
    }
}
