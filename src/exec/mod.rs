//! Running a plan: series and a grid in, a matrix per query out.
//!
//! The plan is first [lowered](crate::plan::lower) to steps, and `run` works through those.
//!
//! | Module | Job |
//! |---|---|
//! | `executor`, `partial` | The settings of a run, and the ways to start one |
//! | `inputs` | What a run asks of its caller: series, and results that the caller has stored |
//! | `read` | Steps that go through series one by one |
//! | `ops` | Steps that work on whole matrices |
//! | `shared_subquery`, `doubts` | MetricsQL's subqueries in the per-point mode |
//! | `resources` | Threads, the memory budget, and memory that is used again |

mod accumulate;
mod answer;
mod context;
mod doubts;
mod executor;
mod fold;
mod histograms;
mod inputs;
mod ops;
mod partial;
mod read;
mod resources;
mod results;
mod run;
mod shared_subquery;
#[cfg_attr(not(feature = "sketches"), path = "no_sketch.rs")]
mod sketch;
mod state;
mod stitch;
mod totals;
mod warning;

pub use answer::{Answer, Statistics};
pub(crate) use context::Context;
pub use executor::Executor;
pub(crate) use inputs::{Inputs, StoredSteps};
pub use partial::{Division, Partial, TimeShards};
pub(crate) use read::{Finishers, Scanned, Scanner};
pub(crate) use resources::Workers;
pub(crate) use run::conclude;
pub(crate) use state::{State, pane_of};
pub(crate) use stitch::Stitcher;
pub use warning::{Warning, WarningKind};
