//! Rollups that need only the samples at and next to a window's ends, such as `rate` and `last_over_time`.
//!
//! Most formulas (`promql`, `metricsql`) read a `window_vector`: four consecutive windows, one in each lane.
//! MetricsQL's also read the `neighbours` of those windows. PromQL's `rate` has a loop of its own, in `wide`,
//! which uses the widest vector. Counter resets are handled by `drops` for PromQL, and by `counter` for
//! MetricsQL.

mod counter;
mod coverage;
mod drops;
mod ends;
pub(crate) mod extended;
pub(crate) mod metricsql;
mod neighbours;
mod positions;
pub(crate) mod promql;
mod range_fold;
pub(crate) mod rate;
mod seconds;
mod wide;
mod window_vector;

pub(crate) use counter::{ResetTable, remove_resets};
pub(crate) use coverage::{Coverage, Divisor};
pub(crate) use drops::{DropBuffers, falls};
pub(crate) use ends::{End, WindowEnds};
pub(crate) use neighbours::{NeighbourRules, WindowContext};
pub(crate) use positions::Positions;
pub(crate) use window_vector::{WindowVector, WindowVectorReader};
