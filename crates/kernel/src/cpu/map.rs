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
/// A smaller tile does not repay finding it, so the two longest loops make one instead.
const MIN_TILE_ELEMS: usize = 48;

pub(super) fn run(bound: &BoundLaunch, simd: Simd) {
    let (steps, output) = (&bound.launch.routine.body.0, bound.output());
    let dtype = bound.launch.routine.dtypes[output];
    let copied = if let [(Node::Input(tensor), _)] = steps[..] { Some(tensor) } else { None };
    let (rows, columns) = tiling(&bound.launch.nests[0].0, output, copied.is_some());
    let (across, work) =
        (columns.count(), bound.launch.nests[0].count().saturating_mul(steps.len()));
    let is_dense =
        rows.step == 1 || across == 1 && rows.inner.strides[output] == columns.step as isize;
    let is_dense = is_dense && columns.inner.strides[output] == 1;
    let curve = is_dense.then(|| CurveLoop::of(bound.launch, simd)).flatten();
    let before = curve.as_ref().map(|curve| BoundLaunch { launch: &curve.before, ..*bound });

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
            } else if let Some((curve, before)) = curve.as_ref().zip(before.as_ref()) {
                let new = || Evaluator::new(before, rows.step * columns.step);
                let from = evaluator.get_or_insert_with(new).evaluate(&tile).cast();
                // SAFETY: there is a value for each element, and the tile is dense in the output.
                unsafe { curve.run(from, to.0.cast(), tile.len()) };
            } else {
                let new = || Evaluator::new(bound, rows.step * columns.step);
                let Some(values) = evaluator.get_or_insert_with(new).evaluate_to_output(&tile)
                else {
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
fn tiling(loops: &[Loop], inputs: usize, is_copy: bool) -> (Chunks, Chunks) {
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
    // A copy needs no registers.
    let most = if is_copy && closer.is_none() { 8 * TILE_ELEMS } else { TILE_ELEMS };
    let max_columns = if closer.is_some() { TRANSPOSING_COLUMNS } else { most };
    if outer.last().is_some_and(|rows| rows.len * inner.len < MIN_TILE_ELEMS) {
        outer.push(*inner);
        outer.sort_by_key(|each| each.len);
        let columns = Chunks::new(&outer.split_off(outer.len() - 1), TRANSPOSING_COLUMNS);
        return (Chunks::new(&outer, TILE_ELEMS / columns.step), columns);
    }
    let columns = Chunks::new(&[*inner], max_columns);
    let mut rows = Chunks::new(&outer, most / columns.step);
    // What lies between the rows of a tile is then read while it is still in the cache.
    rows.is_outer_faster = matches!(&outer[..], [between, last] if (1..last.reach(inputs)).contains(&between.reach(inputs)));
    (rows, columns)
}
