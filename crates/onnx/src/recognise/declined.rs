//! Why the recogniser does not take an action into a node.

/// A clause for the user, such as "the axis is transformed twice".
pub type Declined = &'static str;

/// For what only a model that is not valid can cause.
pub const MISSHAPEN: Declined = "the shapes do not fit the operator";

pub fn require(holds: bool, otherwise: Declined) -> Result<(), Declined> {
    if holds { Ok(()) } else { Err(otherwise) }
}
