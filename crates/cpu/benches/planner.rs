//! Times every candidate plan on seeded random shapes, to check the planner's choice.
//!
//! `cargo bench -p dftops-cpu` runs it; docs/performance.md has the result.

use std::error::Error;
use std::time::Instant;

use dftops_core::{Call, DType, Direction, Element, Kind, Layout, Request, Transform};
use dftops_cpu::{Rival, Simd};
use rand::rngs::Xoshiro256PlusPlus;
use rand::{RngExt, SeedableRng};

const SHAPES: u64 = 60;
const ROUNDS: usize = 5;
/// A plan that is expected to take this many times as long as the best is not timed.
const MAX_HANDICAP: f64 = 6.0;

/// A batch of real signals of rank 1 to 3. Half of the lengths have only small factors.
fn draw(random: &mut Xoshiro256PlusPlus) -> Vec<usize> {
    let rank = [1, 1, 2, 2, 3][random.random_range(0..5)];
    let mut shape = vec![1];
    for _ in 0..rank {
        let len = (16.0 * [16384_f64, 40.0, 4.0][rank - 1].powf(random.random())) as usize;
        let unit = if random.random() { len.next_power_of_two() / 16 } else { 1 };
        shape.push(len.next_multiple_of(unit));
    }
    let most = (1 << 21) as f64 / shape.iter().product::<usize>() as f64;
    shape[0] = most.max(1.0).powf(random.random()) as usize;
    shape
}

fn call(shape: &[usize], is_inverse: bool) -> Result<Call, Box<dyn Error>> {
    let axes = 1..shape.len() as isize;
    let forward = Transform::new(Kind::RealToComplex, Direction::Forward, axes.clone());
    let bins = forward.output_shape(shape)?;
    let signal = Layout::dense(Element::Real(DType::F32), shape)?;
    let spectrum = Layout::dense(Element::Complex(DType::F32), &bins)?;
    if !is_inverse {
        return Ok(Call::new(Request::Transform(forward.problem(shape)?), signal, None, spectrum)?);
    }
    let inverse = Transform::new(Kind::ComplexToReal, Direction::Inverse, axes);
    let problem = inverse.with_lengths(shape[1..].to_vec()).problem(&bins)?;
    Ok(Call::new(Request::Transform(problem), spectrum, None, signal)?)
}

/// The time of the planner's choice over that of the fastest plan.
fn regret(call: &Call) -> Result<f64, Box<dyn Error>> {
    let mut rivals = Rival::all(Simd::in_use()?, call)?;
    rivals.sort_by(|a, b| a.expected_cycles.total_cmp(&b.expected_cycles));
    let limit = MAX_HANDICAP * rivals[0].expected_cycles;
    rivals.retain(|rival| rival.expected_cycles <= limit);

    let [input, mut output] =
        [call.input(), call.output()].map(|layout| vec![1_f32; layout.span_bytes().len() / 4]);
    let mut seconds = vec![f64::INFINITY; rivals.len()];
    for _ in 0..ROUNDS {
        for (rival, least) in rivals.iter().zip(&mut seconds) {
            // The first run brings the plan's tables into the cache.
            for _ in 0..2 {
                let start = Instant::now();
                rival.run(
                    bytemuck::cast_slice(&input),
                    &[],
                    bytemuck::cast_slice_mut(&mut output),
                )?;
                *least = least.min(start.elapsed().as_secs_f64());
            }
        }
    }
    Ok(seconds[0] / seconds.iter().copied().fold(f64::INFINITY, f64::min))
}

fn main() -> Result<(), Box<dyn Error>> {
    let mut regrets = Vec::new();
    for seed in 0..SHAPES {
        let (shape, is_inverse) =
            (draw(&mut Xoshiro256PlusPlus::seed_from_u64(seed)), seed % 2 == 1);
        let regret = regret(&call(&shape, is_inverse)?)?;
        println!("{shape:?} {}: {regret:.2}", if is_inverse { "inverse" } else { "forward" });
        regrets.push(regret);
    }
    let mean = (regrets.iter().map(|regret| regret.ln()).sum::<f64>() / SHAPES as f64).exp();
    let worst = regrets.iter().copied().fold(1.0, f64::max);
    println!(
        "With {}, the choice takes {mean:.3} times the best plan's time, and at most {worst:.2}.",
        Simd::in_use()?
    );
    Ok(())
}
