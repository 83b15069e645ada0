//! Finds the Fourier basis that a matrix of cosines and one of sines hold, and checks every number.

use std::f64::consts::{FRAC_1_SQRT_2, PI, TAU};

use dftops_core::DType;
use dftops_files::Folder;

use super::matrix::Matrix;
use crate::recognise::declined::{Declined, require};
use crate::recognise::overlap::MAX_FRAME_LEN;

const MOVED: Declined =
    "its weights are near a Fourier basis, but differ from it by more than rounding";
const COARSE: Declined =
    "its Fourier basis is rounded so coarsely that an exact transform would give other results";

/// Plain, an inverse's, and an orthogonal basis's.
const REAL_BIN_GAINS: [f64; 3] = [1.0, 0.5, FRAC_1_SQRT_2];
/// Weights are *near* a basis if at most so many of so many samples miss it by this share of the window.
const MAX_MISSES: usize = 12;
const SAMPLES: usize = 96;
const NEAR: f64 = 0.15;
/// The roundings in `2 * pi * bin * tap / frame_len`, each of half a unit in the last place.
const ANGLE_ULPS: f64 = 2.5;
/// Rounding spoils all numbers alike. One that is this far above the mean error has been changed.
const MAX_OVER_MEAN_ERROR: f64 = 32.0;

/// With `angle = 2 * pi * bin * (offset + tap) / frame_len`, the cosines are
/// `gain(bin) * window[tap] * cos(angle)`, and the sines `gain(bin) * window[tap] * -sign * sin(angle)`.
#[derive(Clone)]
pub struct Basis {
    pub frame_len: usize,
    pub offset: usize,
    /// It holds the first so many.
    pub bins: usize,
    pub window: Vec<f64>,
    /// 1 if the sines give a spectrum's imaginary parts, and -1 if they give its conjugate's.
    pub sign: f64,
    /// The gain of the bins that have no sine. That of the others is 1.
    pub real_bin_gain: f64,
    /// Whether it is the pseudo-inverse of a kernel that is shorter than a frame, and so has [leaks](Self::leaks).
    pub is_leaky: bool,
}

/// What rounding explains in a type.
struct Rounding {
    epsilon: f64,
    /// The error of one number, as a share of the window's peak. A pseudo-inverse needs this much.
    number: f64,
    /// The relative L2 error of a bin. It leaves room within the tolerance of `--check`.
    bin: f64,
}

impl Rounding {
    fn of(dtype: DType) -> Self {
        let (epsilon, number, bin) = match dtype {
            DType::F64 => (f64::EPSILON, 1e-13, 8e-12),
            DType::F16 => (1e-3, 2e-3, 2e-3),
            DType::BF16 => (8e-3, 1.6e-2, 1.6e-2),
            _ => (f32::EPSILON.into(), 2e-5, 8e-5),
        };
        Self { epsilon, number, bin }
    }
}

impl Basis {
    /// `None` if the two are nothing like a basis. `dtype` is the type in which the model uses them.
    pub fn of(
        parts: &[Matrix; 2],
        dtype: DType,
        folder: Option<&Folder>,
    ) -> Option<Result<Self, Declined>> {
        let basis = Self::nearest(parts)?;
        let parts = [parts[0].loaded(folder)?, parts[1].loaded(folder)?];
        Some(basis.check(&parts, &Rounding::of(dtype)).map(|()| basis))
    }

    pub fn is_real_bin(&self, bin: usize) -> bool {
        bin == 0 || 2 * bin == self.frame_len
    }

    pub fn gain(&self, bin: usize) -> f64 {
        if self.is_real_bin(bin) { self.real_bin_gain } else { 1.0 }
    }

    pub fn is_onesided(&self) -> bool {
        self.bins <= self.frame_len / 2 + 1
    }

    pub fn peak(&self) -> f64 {
        self.window.iter().fold(0.0, |peak, tap| tap.abs().max(peak))
    }

    /// How much of the first and of the last bin's cosines is taken off a bin's cosines and sines.
    ///
    /// A short kernel `F` has `F' F = (frame_len + 1 1' + s s') / 2`, where `s` alternates in sign. So its
    /// pseudo-inverse is a multiple of `F - F (1 1' + s s') / (frame_len + taps)`.
    pub fn leaks(&self, bin: usize) -> [[f64; 2]; 2] {
        let sum = |bin: usize| {
            let (half_step, taps) =
                (PI * bin as f64 / self.frame_len as f64, self.window.len() as f64);
            let size = (half_step * taps).sin() / half_step.sin() / self.frame_len as f64;
            let (sine, cosine) = (half_step * (2.0 * self.offset as f64 + taps - 1.0)).sin_cos();
            [size * cosine, -self.sign * size * sine]
        };
        match self.is_leaky && !self.is_real_bin(bin) {
            true => [bin, bin + self.frame_len / 2].map(sum),
            false => [[0.0; 2]; 2],
        }
    }

    /// The samples of a frame after the last tap.
    pub fn tail_len(&self) -> usize {
        self.frame_len - self.offset - self.window.len()
    }

    /// Judges the bases that the shape allows by a sample of the numbers.
    fn nearest([cosines, sines]: &[Matrix; 2]) -> Option<Self> {
        let (bins, taps) = (cosines.rows.len, cosines.taps.len);
        let is_possible = bins > 1 && bins.max(taps) <= MAX_FRAME_LEN;
        (is_possible && [bins, taps] == [sines.rows.len, sines.taps.len]).then_some(())?;
        let first_row = cosines.row(0);
        let mut sizes: Vec<_> = first_row.iter().map(|tap| tap.abs()).collect();
        sizes.sort_by(f64::total_cmp);
        // The largest may be a changed number.
        let half_peak = Some(sizes.iter().nth_back(1)? / 2.0).filter(|half| half.is_normal())?;
        let strong: Vec<_> = (0..taps).filter(|&tap| first_row[tap].abs() >= half_peak).collect();
        // Multiples of two irrational numbers cover the matrix evenly.
        let spread =
            |at: usize, step: f64, len: usize| ((at as f64 * step).fract() * len as f64) as usize;
        let samples: Vec<_> = (0..SAMPLES)
            .map(|at| {
                let (bin, tap) = (
                    1 + spread(at, 0.754_877, bins - 1),
                    strong[spread(at, 0.569_840, strong.len())],
                );
                (bin, tap, [cosines, sines].map(|part| part.at(bin, tap) / first_row[tap]))
            })
            .collect();
        let errors = |basis: &Self| {
            let error = |&(bin, tap, [cosine, sine]): &(usize, usize, [f64; 2])| {
                let angle = TAU * bin as f64 * (basis.offset + tap) as f64 / basis.frame_len as f64;
                let gain = basis.real_bin_gain / basis.gain(bin);
                (cosine * gain - angle.cos()).hypot(sine * gain + basis.sign * angle.sin()).min(1.0)
            };
            samples.iter().map(error).collect::<Vec<_>>()
        };
        let judged = Self::candidates(bins, taps).into_iter().map(|basis| (errors(&basis), basis));
        let total = |errors: &[f64]| errors.iter().sum::<f64>();
        let (errors, basis) = judged.min_by(|a, b| total(&a.0).total_cmp(&total(&b.0)))?;
        let window = first_row.iter().map(|tap| tap / basis.real_bin_gain).collect();
        let misses = errors.iter().filter(|&&error| error > NEAR).count();
        (misses <= MAX_MISSES).then_some(Self { window, ..basis })
    }

    /// Without their windows. A short kernel lies at its frame's start, or in the middle.
    fn candidates(bins: usize, taps: usize) -> Vec<Self> {
        let mut lens =
            vec![2 * bins - 2, 2 * bins - 1, 2 * bins, bins, taps, taps.next_power_of_two()];
        lens.retain(|len| (taps.max(bins)..=MAX_FRAME_LEN).contains(len));
        lens.sort_unstable();
        lens.dedup();
        let mut all = Vec::new();
        for frame_len in lens {
            let mut offsets = vec![0, (frame_len - taps) / 2, (frame_len - taps).div_ceil(2)];
            offsets.dedup();
            for (offset, sign) in offsets.into_iter().flat_map(|at| [(at, 1.0), (at, -1.0)]) {
                let with = |real_bin_gain, is_leaky| Self {
                    frame_len,
                    offset,
                    bins,
                    window: Vec::new(),
                    sign,
                    real_bin_gain,
                    is_leaky,
                };
                all.extend(REAL_BIN_GAINS.map(|gain| with(gain, false)));
                if frame_len == 2 * bins - 2 && taps < frame_len && taps.is_multiple_of(2) {
                    all.push(with(frame_len as f64 / (frame_len + taps) as f64, true));
                }
            }
        }
        all
    }

    fn check(&self, [cosines, sines]: &[Matrix; 2], rounding: &Rounding) -> Result<(), Declined> {
        let step = TAU / self.frame_len as f64;
        let roots: Vec<_> = (0..self.frame_len).map(|at| (step * at as f64).sin_cos()).collect();
        let slack = rounding.number * self.peak();
        // Nobody computes angles in 16 bits.
        let angle_epsilon = rounding.epsilon.min(f32::EPSILON.into());
        let (mut worst, mut worst_row, mut total) = (0.0_f64, 0.0_f64, 0.0);
        for bin in 0..self.bins {
            let (gain, mut row) = (self.gain(bin), 0.0);
            let drift = ANGLE_ULPS * angle_epsilon * step * bin as f64;
            let mut power = (bin as u64 * self.offset as u64 % self.frame_len as u64) as usize;
            let [first, last] = self.leaks(bin);
            let leaked = [1.0, -1.0].map(|turn| {
                [0, 1].map(|part| self.real_bin_gain * (first[part] + turn * last[part]))
            });
            let stored = cosines.row(bin).into_iter().zip(sines.row(bin));
            for (tap, (window, (real, imaginary))) in self.window.iter().zip(stored).enumerate() {
                let (window, (sine, cosine)) = (window * gain, roots[power]);
                let leak = leaked[(self.offset + tap) % 2];
                let real = real - window * (cosine - leak[0]);
                let imaginary = imaginary + window * (self.sign * sine + leak[1]);
                let allowed = slack + window.abs() * drift * (self.offset + tap) as f64;
                require(real.abs() <= allowed && imaginary.abs() <= allowed, MOVED)?;
                let square = real * real + imaginary * imaginary;
                (worst, row) = (if square > worst { square } else { worst }, row + square);
                power += bin;
                power -= if power >= self.frame_len { self.frame_len } else { 0 };
            }
            (worst_row, total) = (worst_row.max(row), total + row);
        }
        let mean = (total / (self.bins * self.window.len()) as f64).sqrt();
        let last_digits = 4.0 * rounding.epsilon * self.peak();
        require(worst.sqrt() <= last_digits.max(MAX_OVER_MEAN_ERROR * mean), MOVED)?;
        let energy: f64 = self.window.iter().map(|tap| tap * tap).sum();
        require((worst_row / energy).sqrt() <= rounding.bin, COARSE)
    }
}
