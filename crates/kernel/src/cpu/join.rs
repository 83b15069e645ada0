//! Joins matrices of `f32` side by side. The output is written from end to end, so short rows cost
//! no more than long ones.

use dftops_core::DType;
use dftops_cpu::Engine;
use dftops_cpu::simd::{Vector, WithVector};

use super::share;

/// Waiting for memory, a copy takes about as long as this many elementwise steps.
const STEPS: usize = 3;

/// Rows of `len` elements, each `pitch` after the one before.
pub struct RowPart<'a> {
    pub span: &'a [f32],
    pub len: usize,
    pub pitch: usize,
}

/// The output is dense, and not empty.
pub fn join_rows(parts: &[RowPart], output: &mut [f32], engine: Engine) {
    let len: usize = parts.iter().map(|part| part.len).sum();
    let (count, to) = (output.len() / len, output.as_mut_ptr().expose_provenance());
    assert!(parts.iter().all(|part| (count - 1) * part.pitch + part.len <= part.span.len()));
    share(engine.threads, count, output.len().saturating_mul(STEPS), &|rows| {
        let to = std::ptr::with_exposed_provenance_mut::<f32>(to).wrapping_add(rows.start * len);
        engine.simd.with_vector(DType::F32, Joining { parts, rows, to });
    });
}

/// One thread's rows, which it alone writes from `to` on.
struct Joining<'a> {
    parts: &'a [RowPart<'a>],
    rows: std::ops::Range<usize>,
    to: *mut f32,
}

impl WithVector for Joining<'_> {
    type Output = ();

    fn call<V: Vector>(self) {
        let mut to = self.to.cast::<V::Real>();
        // SAFETY: the processor has the instruction set, and `join_rows` checked the lengths.
        unsafe {
            V::enabled(
                #[inline(always)]
                || {
                    for row in self.rows {
                        for &RowPart { span, len, pitch } in self.parts {
                            let (from, mut at) =
                                (span.as_ptr().add(row * pitch).cast::<V::Real>(), 0);
                            while at + V::LANES <= len {
                                // The pin keeps this from becoming a call of `memcpy`.
                                V::load(from.add(at)).pin().store(to.add(at));
                                at += V::LANES;
                            }
                            if at < len {
                                V::load_first(from.add(at), len - at)
                                    .store_first(to.add(at), len - at);
                            }
                            to = to.add(len);
                        }
                    }
                },
            );
        }
    }
}
