//! Rollups that need only the samples at and next to a window's ends.

mod blocks;
mod chain;
mod clock;
mod counter;
mod drops;
mod ends;
pub(crate) mod extended;
mod extent;
pub(crate) mod metricsql;
pub(crate) mod promql;
mod quad;
mod range_fold;
pub(crate) mod rate;

pub(crate) use chain::{Chain, Neighbours};
pub(crate) use counter::{Resets, remove_resets};
pub(crate) use drops::{DropBuffers, falls};
pub(crate) use ends::{End, WindowEnds};
pub(crate) use extent::{Divisor, Extent};
pub(crate) use quad::{Position, Quad, QuadReader};
