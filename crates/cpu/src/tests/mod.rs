//! The engine against the plain `f64` reference, at every level that this processor has.

mod calls;
mod case;
mod extremes;
mod guards;
mod plans;
mod results;
mod rivals;
