//! Lowering: from a plan and a grid to the steps of a run. It is a pure function, and reads no series.
//!
//! A *step* is a node on a grid. A node that subqueries evaluate on several grids has several steps.
//! Steps that read series are gathered in *passes*, each of which goes through its series once.
//!
//! ```text
//! sum(rate(m[5m]) * 60) / max(avg_over_time(m[5m]))
//!
//! Read     one scan of m:  rate ─▶ * 60 ─▶ folded into sum
//!                          avg_over_time ─▶ folded into max
//! Compute  sum / max
//! ```

mod folds;
mod listing;
mod passes;
mod range;
mod schedule;
mod sharing;
mod steps;

pub(crate) use folds::Folding;
pub(crate) use passes::are_near;
pub(crate) use range::depends_on_range;
pub(crate) use schedule::{Action, Chain, Link, Origin, Pass, Schedule, Step, Stored};
pub(crate) use sharing::may_share_inner_points;
pub(crate) use steps::Lowering;
