//! Rollups that need only the samples at and next to a window's ends, such as `rate` and `last_over_time`.
//!
//! Most formulas (`promql`, `metricsql`) read a `quad`: four consecutive windows, one in each lane. PromQL's
//! `rate` has a loop of its own, over `blocks` as wide as the widest vector. Counter resets are handled by
//! `drops` for PromQL, and by `counter` for MetricsQL.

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
