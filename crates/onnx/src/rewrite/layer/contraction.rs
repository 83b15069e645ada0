//! Writes a contraction as one `MatMul`, with the data on whichever side spares it a transpose.

use super::placing::{Fill, Held, Layout, apart};
use super::write::Scribe;
use crate::layer::Contraction;

/// A matrix of fewer rows is not worth keeping a batch of them for.
const MIN_ROWS: f64 = 16.0;

/// What an axis of a contraction is to its matrices.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Role {
    /// Both operands have it.
    Batch,
    /// Only the data has it.
    Row,
    Summed,
    /// Only the weights have it.
    Column,
}

/// The data's axes: those outside its matrices, and the two sides of those.
struct Matrices {
    outer: Vec<usize>,
    rows: Vec<usize>,
    summed: Vec<usize>,
    /// Whether the rows are the inner side, so that the weights multiply from the left.
    is_turned: bool,
}

impl Scribe<'_, '_> {
    pub fn contraction(&mut self, term: &Contraction, wish: &Layout) -> Option<Held> {
        let Contraction { data, weights, .. } = term;
        let role = |axis: usize| match (data.walks(axis), weights.walks(axis)) {
            _ if axis >= term.kept() => Role::Summed,
            (true, true) => Role::Batch,
            (true, false) => Role::Row,
            (false, _) => Role::Column,
        };
        // The innermost axis stays innermost, which keeps the parts of a number together.
        let arranged = |order: &[usize]| {
            let of =
                |wanted| Vec::from_iter(order.iter().copied().filter(|&axis| role(axis) == wanted));
            let is_turned = order
                .iter()
                .rfind(|&&axis| role(axis) != Role::Batch)
                .is_some_and(|&axis| role(axis) == Role::Row);
            Matrices {
                outer: of(Role::Batch),
                rows: of(Role::Row),
                summed: of(Role::Summed),
                is_turned,
            }
        };
        let natural: Vec<_> = data.index.iter().filter_map(|index| index.axis()).collect();
        let mut order =
            self.laid(data, &apart(arranged(&natural).layout().concat()))?.layout.concat();
        let missing: Vec<_> = (0..data.rank())
            .filter(|axis| role(*axis) != Role::Column && !order.contains(axis))
            .collect();
        order.extend(missing);

        let is_summed = |axis: &usize| role(*axis) == Role::Summed;
        let (first, last) = (order.iter().position(is_summed)?, order.iter().rposition(is_summed)?);
        let is_turned = last + 1 < order.len();
        let outer_len =
            order[..first].iter().rposition(|&axis| role(axis) != Role::Row).map_or(0, |at| at + 1);
        let (outer, rows) = if is_turned {
            (&order[..first], &order[last + 1..])
        } else {
            order[..first].split_at(outer_len)
        };
        let count: f64 = rows.iter().map(|&axis| data.dims[axis].estimate(MIN_ROWS)).product();
        let fits = order[first..=last].iter().all(is_summed)
            && rows.iter().all(|&axis| role(axis) == Role::Row)
            && (count >= MIN_ROWS || outer.iter().all(|&axis| role(axis) == Role::Batch));
        let matrices = match fits {
            true => Matrices {
                outer: outer.into(),
                rows: rows.into(),
                summed: order[first..=last].into(),
                is_turned,
            },
            false => arranged(&order),
        };

        let outer: Layout =
            matrices.outer.chunk_by(|&a, &b| role(a) == role(b)).map(<[usize]>::to_vec).collect();
        let columns: Vec<_> = (0..term.kept()).filter(|&axis| role(axis) == Role::Column).collect();
        let columns = match wish.iter().find(|group| {
            group.len() == columns.len() && columns.iter().all(|axis| group.contains(axis))
        }) {
            Some(group) => group.clone(),
            None => columns,
        };
        let with_outer = |sides: [&Vec<usize>; 2]| {
            let [a, b] = if matrices.is_turned { [sides[1], sides[0]] } else { sides };
            [outer.clone(), vec![a.clone(), b.clone()]].concat()
        };
        let mut own = with_outer([&matrices.summed, &columns]);
        // Hosts pack a lone matrix of weights in advance.
        if matrices.outer.iter().all(|&axis| role(axis) == Role::Row) {
            own.drain(..outer.len());
        }
        let data =
            self.placed(data, &with_outer([&matrices.rows, &matrices.summed]), Fill::Whole)?;
        let weights = self.placed(weights, &own, Fill::Matrix)?;
        let wire = self
            .writer
            .op("MatMul", &if matrices.is_turned { [weights, data] } else { [data, weights] });
        Some(Held { wire, layout: with_outer([&matrices.rows, &columns]) })
    }
}

impl Matrices {
    fn layout(&self) -> Layout {
        let [a, b] =
            if self.is_turned { [&self.summed, &self.rows] } else { [&self.rows, &self.summed] };
        vec![self.outer.clone(), a.clone(), b.clone()]
    }
}
