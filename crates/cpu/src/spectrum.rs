//! The transforms that go into a plan's tables, which the engine does for itself in `f64`.

use dftops_core::{Call, DType, Direction, Element, Kind, Layout, Request, Transform};
use num_complex::Complex64;

use crate::run::Places;
use crate::threads::Context;
use crate::{Error, Simd, prepare};

/// The forward transform of a table. Its length must be smooth, or it would need such a table.
pub fn spectrum(values: &[Complex64]) -> Result<Vec<Complex64>, Error> {
    let (step, _) = prepare::build(Simd::in_use()?, &call(values.len())?)?;
    let mut bins = vec![Complex64::ZERO; values.len()];
    let places = Places {
        source: values.as_ptr().cast(),
        target: bins.as_mut_ptr().cast(),
        weights: std::ptr::null(),
    };
    // SAFETY: both vectors have the planned layout.
    unsafe { step.run(places, &mut Context::default())? };
    Ok(bins)
}

/// The forward transform between two dense vectors of `len` complex numbers.
pub fn call(len: usize) -> Result<Call, Error> {
    let transform = Transform::new(Kind::ComplexToComplex, Direction::Forward, [0]);
    let request = Request::Transform(transform.problem(&[len])?);
    let layout = Layout::dense(Element::Complex(DType::F64), &[len])?;
    Ok(Call::new(request, layout.clone(), None, layout)?)
}
