//! Elementwise kernels, and copies.

use dftops_cpu::Simd;

use super::BoundLaunch;
use super::evaluate::Evaluator;
use super::product::CurveLoop;
use super::tile::{Chunks, Move, TILE_ELEMS, Tile};
use crate::expr::Node;
use crate::nest::Loop;

/// The width of a tile that is read along its columns and written along its rows.
const TRANSPOSING_COLUMNS: usize = 32;

pub(super) fn run(bound: &BoundLaunch, simd: Simd) {
    let (steps, output) = (&bound.launch.routine.body.0, bound.output());
    let dtype = bound.launch.routine.dtypes[output];
    let (rows, columns) = tiling(&bound.launch.nests[0].0, output);
    let (across, work) =
        (columns.count(), bound.launch.nests[0].count().saturating_mul(steps.len()));
    let copied = if let [(Node::Input(tensor), _)] = steps[..] { Some(tensor) } else { None };
    let curve = CurveLoop::of(bound.launch, simd);

    bound.share(rows.count() * across, work, &|tiles| {
        let mut evaluator = None;
        for number in tiles {
            let mut places = bound.origin();
            let (down, along) = (
                rows.enter(&mut places, number / across),
                columns.enter(&mut places, number % across),
            );
            let tile = Tile { places, rows: down, columns: along };
            let to = (bound.address(output, &places), tile.strides(output));
            let moving = |from| Move { isa: bound.isa, shape: tile.shape(), from, to };
            if let Some(tensor) = copied {
                let from = (bound.address(tensor, &places).cast_const(), tile.strides(tensor));
                // SAFETY: the bound launch vouches for the tile in both tensors, which have one type.
                unsafe { moving(from).copy(dtype.size_bytes()) };
            } else if let Some(curve) = &curve
                && let (Some(from), Some(_)) = (bound.in_place(0, &tile), bound.in_place(1, &tile))
            {
                // SAFETY: the bound launch vouches for the tile, which is dense in both tensors.
                unsafe { curve.run(from.cast(), to.0.cast(), tile.len()) };
            } else {
                let new = || Evaluator::new(bound, rows.step * columns.step);
                let Some(values) = evaluator.get_or_insert_with(new).evaluate_to_output(&tile) else {
                    continue;
                };
                // SAFETY: the bound launch vouches for the tile, and there is a value for each element.
                unsafe { moving((values, [along.len as isize, 1])).narrow(dtype) };
            }
        }
    });
}

/// Columns follow the output's innermost loop. Rows follow the next, unless an input lies closer
/// together along another: then a tile uses whole cache lines of both.
fn tiling(loops: &[Loop], inputs: usize) -> (Chunks, Chunks) {
    let (inner, outer) = loops.split_last().expect("a nest has a loop");
    let mut outer = outer.to_vec();
    let closer = (0..inputs).find_map(|tensor| {
        let gap = |each: &Loop| each.strides[tensor].unsigned_abs();
        let candidates = (0..outer.len()).filter(|&at| outer[at].len >= 8 && gap(&outer[at]) > 0);
        candidates.min_by_key(|&at| gap(&outer[at])).filter(|&at| gap(&outer[at]) < gap(inner))
    });
    if let Some(position) = closer {
        outer[position..].rotate_left(1);
    }
    let max_columns = if closer.is_some() { TRANSPOSING_COLUMNS } else { TILE_ELEMS };
    let columns = Chunks::new(&[*inner], max_columns);
    (Chunks::new(&outer, TILE_ELEMS / columns.step), columns)
}
