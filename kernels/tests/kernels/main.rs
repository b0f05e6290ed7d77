//! The kernels, held to the reference and to their stated errors.

mod accuracy;
mod agreement;
mod bounds;
mod cases;
mod check;
mod mixed;
mod mixed_cases;
mod mixed_check;
mod panes;
mod pointwise;
mod reduce;
mod refusals;
mod shared;
mod summaries;
