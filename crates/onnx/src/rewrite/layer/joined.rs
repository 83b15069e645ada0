//! Writes pieces with `Concat` and `Pad`.

use std::ops::Range;

use super::placing::{Fill, Held, Layout, apart};
use super::write::Scribe;
use crate::layer::{Piece, Pieces};
use crate::rewrite::writer::Wire;

impl Scribe<'_, '_> {
    pub fn joined(&mut self, all: &Pieces, wish: &Layout) -> Option<Held> {
        let wished = wish.concat();
        // The largest piece keeps its order. An axis that it lacks goes where it is wished.
        let varying = all.pieces.iter().filter(|piece| !self.layer.is_constant(&piece.view));
        let leader = varying.max_by_key(|piece| {
            (0..piece.at.len()).map(|axis| piece.span(axis).len()).product::<usize>()
        });
        let mut order = match leader {
            Some(leader) => self.laid(&leader.view, &apart(wished.clone()))?.layout.concat(),
            None => Vec::new(),
        };
        for (at, &axis) in wished.iter().enumerate() {
            if !order.contains(&axis) {
                let is_last = at + 1 == wished.len();
                let after = order.iter().position(|each| wished[..at].last() == Some(each));
                order.insert(
                    if is_last { order.len() } else { after.map_or(0, |after| after + 1) },
                    axis,
                );
            }
        }
        let room: Vec<_> = all.dims.iter().map(|len| 0..len.size().unwrap_or(1)).collect();
        let wire = self.filled(&all.pieces.iter().collect::<Vec<_>>(), &room, &order)?;
        Some(Held { wire, layout: apart(order) })
    }

    /// The box `room`, in which the pieces lie.
    fn filled(
        &mut self,
        pieces: &[&Piece],
        room: &[Range<usize>],
        order: &[usize],
    ) -> Option<Wire> {
        if let [piece] = pieces {
            let wire = self.placed(&piece.view, &apart(order.iter().copied()), Fill::Whole)?;
            let before = order.iter().map(|&axis| piece.at[axis] - room[axis].start);
            let after = order.iter().map(|&axis| room[axis].end - piece.span(axis).end);
            let pads: Vec<_> = before.chain(after).map(|width| width as i64).collect();
            let is_full = pads.iter().all(|&width| width == 0);
            return Some(if is_full {
                wire
            } else {
                self.writer.op("Pad", &[wire, self.writer.ints(&pads)])
            });
        }
        // The box is cut wherever no piece lies across the cut.
        let (place, mut cuts) = order.iter().enumerate().find_map(|(place, &axis)| {
            let starts = pieces.iter().map(|piece| piece.at[axis]);
            let is_clean = |cut: &usize| {
                pieces.iter().all(|piece| piece.at[axis] >= *cut || piece.span(axis).end <= *cut)
            };
            let cuts: std::collections::BTreeSet<_> = starts.filter(is_clean).collect();
            (cuts.len() > 1).then(|| (place, Vec::from_iter(cuts)))
        })?;
        let axis = order[place];
        cuts[0] = room[axis].start;
        cuts.push(room[axis].end);
        let parts = cuts.windows(2).map(|ends| {
            let mut room = room.to_vec();
            room[axis] = ends[0]..ends[1];
            let inside: Vec<_> = pieces
                .iter()
                .copied()
                .filter(|piece| room[axis].contains(&piece.at[axis]))
                .collect();
            self.filled(&inside, &room, order)
        });
        let parts: Vec<_> = parts.collect::<Option<_>>()?;
        Some(self.writer.concat(&parts, place as i64))
    }
}
