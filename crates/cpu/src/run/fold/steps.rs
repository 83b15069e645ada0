//! All of a fold but its transforms. This code is the same for each instruction set.

use super::bins::Bins;
use super::samples::Samples;
use super::turn::{self, Turn};
use super::{MOVED_VISITS, Shape, TRANSPOSED_VISITS, Table, chirp, factors};
use crate::Error;
use crate::plan::{self, Folding, Spectrum};
use crate::prefetch::{Patch, Prefetcher};
use crate::run::Traffic;
use crate::simd::Real;

pub struct Steps<T> {
    pub shape: Shape,
    /// The way of the source's samples into the matrix, and the way from there to the target's.
    pub source: Option<(Samples<T>, Turn<T>)>,
    pub target: Option<(Samples<T>, Turn<T>)>,
    pub spectrum: Middle<T>,
    /// Where each bin of a row lies in a tile, and where the next transform takes it from.
    pub row_slots: [Vec<usize>; 2],
    pub tile_lens: [usize; 3],
    pub tile_bytes: usize,
    pub matrix_bytes: usize,
    pub fits_target: bool,
    prefetches: bool,
    pub streams: bool,
    /// Of one group, and of one bundle.
    pub visits: [usize; 2],
    pub cycles: [f64; 2],
}

pub enum Middle<T> {
    Held(Bins<T>),
    /// Weights, laid out as the matrix is.
    Table(Table<T>),
}

impl<T: Real> Steps<T> {
    #[inline(never)]
    pub fn new(plan: &plan::Fold, traffic: Traffic) -> Result<Self, Error> {
        let shape = Shape {
            lanes: plan.machine.lanes,
            rows: plan.rows(),
            columns: plan.columns(),
            is_real: plan.folding.is_real,
            shares_first_lane: plan.shares_first_lane(),
            group_len: plan.group_len(),
            groups: plan.groups(),
            bundles: (0..plan.bundles()).map(|number| plan.bundle(number)).collect(),
            pitch: plan.pitch(),
        };
        let Folding { source, target, spectrum, scale, .. } = plan.folding;
        let [column, row] = &plan.recipes;
        let [mut column_bins, mut row_bins] = [column.bin_slots(), row.bin_slots()];
        column_bins.rotate_right(plan.rolls[0].target);
        row_bins.rotate_right(plan.rolls[1].target);
        let row_slots = [row_bins, row.sample_slots()];
        // Real samples then need no pass of their own, since the turn scales for nothing.
        let [turn_factor, target_factor] =
            if shape.is_real { [scale.after, 1.0] } else { [1.0, scale.after] };
        let twiddles = turn::twiddles(plan, &shape);
        let samples = |side, factor, is_source| {
            let chirp = chirp::of_samples(plan, &shape, side, is_source);
            let slots = if is_source { column.sample_slots() } else { column.bin_slots() };
            let mut samples = Samples::new(&shape, side, factor, slots, chirp);
            samples.starts_real =
                is_source && matches!(spectrum, Spectrum::Chirp { is_onesided: true, .. });
            samples
        };
        let turn = |slots, factor| Turn::new(&shape, slots, twiddles.clone(), factor);
        let spectrum = match spectrum {
            Spectrum::Chirp { len, .. } => Middle::Table(chirp::weights(plan, &shape, len)?),
            Spectrum::Held { conjugate, row_stride_bytes, is_twosided } => {
                let (factor, slots) = match (source, target) {
                    (_, None) => (scale.after, &row_slots[0]),
                    (None, _) => (scale.before, &row_slots[1]),
                    _ => (1.0, &row_slots[1]),
                };
                let has_twins = target.is_some() || shape.shares_first_lane;
                let spare_slot = has_twins.then(|| plan.recipes[1].tile_len());
                let factors = factors(factor, conjugate);
                let bins =
                    Bins::new(&shape, row_stride_bytes, is_twosided, factors, slots, spare_slot);
                Middle::Held(bins.rolled(plan.rolls))
            }
        };
        let transforms = 1 + usize::from(plan.is_filter());
        let edge_visits = if plan.is_plane() { TRANSPOSED_VISITS } else { MOVED_VISITS };
        let visits = [
            plan.recipes[0].visits() + TRANSPOSED_VISITS * shape.rows,
            plan.recipes[1].visits() * transforms + edge_visits * shape.columns,
        ];
        Ok(Self {
            source: source.map(|side| (samples(side, scale.before, true), turn(column_bins, 1.0))),
            target: target.map(|side| {
                (samples(side, target_factor, false), turn(column.sample_slots(), turn_factor))
            }),
            spectrum,
            row_slots,
            tile_lens: plan.tile_lens(),
            tile_bytes: plan.tile_bytes(),
            matrix_bytes: plan.matrix_bytes(),
            fits_target: plan.fits_target(),
            prefetches: traffic.prefetches && traffic.is_large,
            streams: traffic.streams,
            visits,
            cycles: [
                plan.pass_cycles[0] / shape.groups as f64,
                plan.pass_cycles[1] / shape.bundles.len() as f64,
            ],
            shape,
        })
    }

    /// Turns the prefetcher to the patches of one group's work.
    pub fn aim_at_groups(
        &self,
        prefetcher: &mut Prefetcher,
        patches: [Option<(*const u8, Patch)>; 2],
    ) {
        if self.prefetches {
            prefetcher.aim(&patches.map(Option::unwrap_or_default), self.visits[0]);
        }
    }

    /// The part of the matrix that holds a group of columns.
    pub fn group_patch(&self, matrix: *const u8, group: usize) -> (*const u8, Patch) {
        let stretch_bytes = self.shape.group_len * self.element_bytes();
        let stride_bytes = self.shape.pitch * self.element_bytes();
        let stretches = self.shape.bundles.len();
        (
            matrix.wrapping_add(group * stretch_bytes),
            Patch { stretch_bytes, stride_bytes, stretches },
        )
    }

    /// Turns the prefetcher to what bundle `number` needs at its end, and bundle `next` at its start.
    pub fn aim_at_bundles(
        &self,
        prefetcher: &mut Prefetcher,
        [matrix, bins]: [*const u8; 2],
        [number, next]: [usize; 2],
    ) {
        if !self.prefetches {
            return;
        }
        let rows = |start: *const u8, number: usize| {
            let patch = Patch::stretch(self.shape.columns * self.element_bytes());
            (start.wrapping_add(number * self.shape.pitch * self.element_bytes()), patch)
        };
        let spectrum = |number: usize| match &self.spectrum {
            Middle::Held(held) => held.patches(bins, self.shape.bundles[number]),
            Middle::Table(table) => [rows(table.start().cast(), number), Default::default()],
        };
        let patches = if self.source.is_some() {
            let [upper, lower] = spectrum(number);
            [upper, lower, rows(matrix, next)]
        } else {
            let [upper, lower] = spectrum(next);
            [rows(matrix, number), upper, lower]
        };
        prefetcher.aim(&patches, self.visits[1]);
    }

    fn element_bytes(&self) -> usize {
        2 * self.shape.lanes * size_of::<T>()
    }
}
