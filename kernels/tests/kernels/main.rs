//! The kernels, held to the reference and to their stated errors.

mod accuracy;
mod agreement;
mod bounds;
mod cases;
mod check;
mod panes;
mod pointwise;
mod reduce;
mod refusals;
mod shared;
