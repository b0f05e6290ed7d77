//! Lowering: from a plan and a grid to the schedule of a run. It is a pure function, and reads no series.
//!
//! A *task* is a node on a grid. A node that subqueries evaluate on several grids has several tasks.
//! Tasks that read series are gathered in *passes*, each of which goes through its series once.
//!
//! ```text
//! sum(rate(m[5m]) * 60) / max(avg_over_time(m[5m]))
//!
//! Compute  60
//! Read     one scan of m:  rate ─▶ * 60 ─▶ folded into sum
//!                          avg_over_time ─▶ folded into max
//! Compute  sum / max
//! ```
//!
//! `schedule` and `task` define the result. It is made in three phases:
//!
//! 1. `lowering` walks down from the roots, makes the tasks, and chooses the action that computes each.
//! 2. `folds` moves aggregations, and the tasks that lead to them, into the pass of their rollup.
//! 3. `passes` puts the tasks in order, and gathers those that read the same series.
//!
//! `range`, `listing` and `sharing` answer questions about nodes, mostly for the per-point mode.

mod folds;
mod listing;
mod lowering;
mod passes;
mod range;
mod schedule;
mod sharing;
mod task;

pub(crate) use folds::Folding;
pub(crate) use lowering::Lowering;
pub(crate) use passes::are_near;
pub(crate) use range::depends_on_range;
pub(crate) use schedule::{Action, Pass, Schedule};
pub(crate) use sharing::may_share_inner_points;
pub(crate) use task::{ByTask, FoldPath, FusedTask, PassInput, StoredKind, Task, TaskId};
