//! Gathers and scatters.

use super::BoundLaunch;
use super::tile::{Chunks, TILE_ELEMS};
use crate::DataType;

pub(super) fn run(bound: &BoundLaunch) {
    assert_eq!(bound.launch.routine.dtypes[1], DataType::I64);
    match bound.launch.routine.dtypes[0].size_bytes() {
        1 => run_with::<u8>(bound),
        2 => run_with::<u16>(bound),
        4 => run_with::<u32>(bound),
        _ => run_with::<u64>(bound),
    }
}

fn run_with<T: Copy>(bound: &BoundLaunch) {
    let (elements, steps) = (&bound.launch.nests[0], bound.launch.nests[1].innermost().strides);
    let (inner, outer) = elements.0.split_last().expect("a nest has a loop");
    let columns = Chunks::new(&[*inner], 4 * TILE_ELEMS);
    let (rows, across) = (Chunks::new(outer, 4 * TILE_ELEMS / columns.step), columns.count());

    bound.share(rows.count() * across, elements.count(), &|tiles| {
        for number in tiles {
            let mut places = bound.origin();
            let mut down = rows.enter(&mut places, number / across);
            let mut along = columns.enter(&mut places, number % across);
            // A pair, as of a complex number, is too short to be the inner loop.
            if along.len < 8 && down.len > along.len {
                (down, along) = (along, down);
            }
            let [read, look, write, ..] = along.strides;
            for _ in 0..down.len {
                let from = bound.address(0, &places).cast::<T>().cast_const();
                let positions = bound.address(1, &places).cast::<i64>().cast_const();
                let to = bound.address(2, &places).cast::<T>();
                // SAFETY: the bound launch vouches for the row, and for each position in it.
                unsafe {
                    let ends = |at: isize| {
                        let position = *positions.offset(at * look) as isize;
                        (
                            from.offset(at * read + position * steps[0]),
                            to.offset(at * write + position * steps[2]),
                        )
                    };
                    if (read, look, write) == (1, 0, 1) {
                        let (from, to) = ends(0);
                        to.copy_from_nonoverlapping(from, along.len);
                    } else {
                        (0..along.len as isize).map(ends).for_each(|(from, to)| to.write(*from));
                    }
                }
                down.advance(&mut places, 1);
            }
        }
    });
}
