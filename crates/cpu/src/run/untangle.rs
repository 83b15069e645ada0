//! Runs a [`plan::Untangle`], with neighbouring bins in the lanes.

use dftops_core::{Kind, Scale};
use num_complex::{Complex, Complex64};
use num_traits::Zero;

use super::{Executable, Places};
use crate::Error;
use crate::line::real::{twists, untangle};
use crate::plan;
use crate::simd::{Cx, Real, Vector};
use crate::threads::Context;

/// The pairs of bins in one piece of work. The last piece takes the remainder too.
const PIECE_LEN: usize = 1024;

pub struct Untangle<V: Vector> {
    plan: plan::Untangle,
    twists: Vec<Complex<V::Real>>,
}

impl<V: Vector> Untangle<V> {
    pub fn new(plan: plan::Untangle) -> Self {
        assert!(plan.signal_len / 4 >= V::LANES, "a quarter of the signal must fill a vector");
        Self { plan, twists: twists(plan.signal_len, plan.kind) }
    }
}

impl<V: Vector> Executable for Untangle<V> {
    unsafe fn run(&self, places: Places, context: &mut Context) -> Result<(), Error> {
        let plan::Untangle {
            signal_len,
            kind,
            source,
            target,
            scale: Scale { before, after },
            cycles,
        } = self.plan;
        let on_load = V::Real::round_complex(Complex64::new(before, before * source.sign()));
        let on_store = V::Real::round_complex(Complex64::new(after, after * target.sign()));
        let (half, pairs, places) = (signal_len / 2, signal_len / 4, &places);
        let ends =
            || (places.source.cast::<Complex<V::Real>>(), places.target.cast::<Complex<V::Real>>());

        let (from, to) = ends();
        // SAFETY: the packed side has `half` elements, and the onesided side one more.
        unsafe {
            if kind == Kind::RealToComplex {
                let (re, im, zero) =
                    ((*from).re * on_load.re, (*from).im * on_load.im, V::Real::zero());
                for (bin, value) in [(0, re + im), (half, re - im)] {
                    *to.add(bin) = Complex::new((value + value) * on_store.re + zero, zero);
                }
            } else {
                let (dc, nyquist) = ((*from).re * on_load.re, (*from.add(half)).re * on_load.re);
                *to = Complex::new((dc + nyquist) * on_store.re, (dc - nyquist) * on_store.im);
            }
        }

        let pieces = (pairs / PIECE_LEN).max(1);
        context.share(pieces, cycles / pieces as f64, &|share, _| {
            let end = 1 + if share.end == pieces { pairs } else { share.end * PIECE_LEN };
            let (from, to) = ends();
            // SAFETY: bins from 1 to `half - 1` are touched. Each piece has its own, and at least a
            // vector of them, so that its last vector can overlap the one before.
            unsafe {
                V::enabled(
                    #[inline(always)]
                    || {
                        let [on_load, on_store, zeros] = [
                            Cx::<V>::splat(on_load),
                            Cx::splat(on_store),
                            Cx::splat(Complex::zero()),
                        ];
                        for low in (1 + share.start * PIECE_LEN..end).step_by(V::LANES) {
                            let low = low.min(end - V::LANES);
                            let high = half - low - (V::LANES - 1);
                            let a = Cx::load(from.add(low)).scale_parts(on_load);
                            let b = Cx::load(from.add(high)).reverse().scale_parts(on_load);
                            let [a, b] = untangle(a, b, Cx::load(self.twists.as_ptr().add(low)));
                            a.scale_parts_and_add(on_store, zeros).store(to.add(low));
                            b.scale_parts_and_add(on_store, zeros).reverse().store(to.add(high));
                        }
                    },
                );
            }
            Ok(())
        })
    }

    fn visits(&self) -> usize {
        0
    }
}
