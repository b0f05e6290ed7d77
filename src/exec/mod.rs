//! Running a plan: series and a grid in, a matrix per query out.
//!
//! The plan is first [lowered](crate::plan::lower) to a schedule, and `run` works through that. Read `run`
//! first, then `read`, then `fold`: each opens with a worked example.
//!
//! | Word | Meaning |
//! |---|---|
//! | grid, point | The evenly spaced times at which a query is evaluated, and one of them |
//! | matrix | A result: a row per series, with a value or none at each point |
//! | span | The range of the grid in which a row may have values. Only the span is stored |
//! | rollup | A function of one series over a sliding window, such as `rate`. A plain selector is one too |
//! | task | A node of the plan, on a grid. Its result is a matrix, unless it goes straight into a fold |
//! | pass | One trip through some series, for all the tasks that read them |
//! | fold | An aggregation that takes series one at a time, and keeps only a state per group |
//! | batch | Several whole series that a pass gives to its tasks together |
//! | morsel | The share of some parallel work that one thread takes at a time |
//! | mixed | Of a series or a row: it may have native histograms or start times, and not only floats |
//! | per-point mode | Each point must have the value that an instant query at its time would give |
//! | listing | The series that an instant query has at a point, even those without a value |
//! | segment | A period that moves with the evaluation time. Windows that overlap can share its summary |
//!
//! In PromQL a range query equals its instant queries anyway. In MetricsQL it does not: `running_sum`, for
//! one, depends on where the range starts. Rules need instant queries, so a backfill turns the per-point mode
//! on. Only that mode has listings, for operators such as `default`, which tell an empty series from a
//! missing one. Only plans from a workload, a planner or a `PlanBuilder` have segments.
//!
//! | Module | Job |
//! |---|---|
//! | `executor`, `partial` | The settings of a run, and the ways to start one |
//! | `run`, `results` | The run loop, and the matrices that wait for a later task |
//! | `context`, `answer`, `warning` | What each task is given, and what a run returns |
//! | `sources` | What a run asks of its caller: series, and results that the caller has stored |
//! | `read` | Passes: tasks that go through series one by one |
//! | `fold`, `totals`, `accumulate` | Aggregating series into groups |
//! | `histograms` | Collecting the native histograms of rows that several threads write |
//! | `ops` | Tasks that work on whole matrices |
//! | `state`, `sketch` | Mergeable summaries of the samples in a period |
//! | `stitch` | One matrix from the results of many instant queries |
//! | `shared_subquery`, `fallback` | MetricsQL's subqueries in the per-point mode |
//! | `resources` | Threads, the memory budget, and memory that is used again |

mod accumulate;
mod answer;
mod context;
mod executor;
mod fallback;
mod fold;
mod histograms;
mod ops;
mod partial;
mod read;
mod resources;
mod results;
mod run;
mod shared_subquery;
#[cfg_attr(not(feature = "sketches"), path = "no_sketch.rs")]
mod sketch;
mod sources;
mod state;
mod stitch;
mod totals;
mod warning;

pub use answer::{Answer, Statistics};
pub(crate) use context::Context;
pub use executor::Executor;
pub use partial::{Division, Partial, TimeShards};
pub(crate) use read::{FinishTasks, Scanned, Scanner};
pub(crate) use resources::Workers;
pub(crate) use run::conclude;
pub(crate) use sources::{RunSources, StoredTasks};
pub(crate) use state::{MergeableState, pane_of};
pub(crate) use stitch::Stitcher;
pub use warning::{Warning, WarningKind};
