//! Rollups that need only the samples at and next to a window's ends.

mod chain;
mod counter;
mod drops;
pub(crate) mod extended;
pub(crate) mod metricsql;
pub(crate) mod pack;
pub(crate) mod promql;
mod quad;
mod range_fold;

pub(crate) use chain::{Chain, Neighbours};
pub(crate) use counter::{Resets, remove_resets};
pub(crate) use drops::DropBuffers;
pub(crate) use quad::{Position, Quad, QuadReader};
