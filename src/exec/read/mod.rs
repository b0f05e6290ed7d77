//! Passes: the tasks that go through series one by one.
//!
//! Reading samples is the costly part of a query, so all tasks that need the same series at about the same
//! times share one *pass* over them. The pass asks for the series once, and gets them in *batches* of whole
//! series. It gives each batch to each of its *readers*, which compute one or more tasks. After the last
//! batch, each reader gives the *outputs* of its tasks, which become results.
//!
//! ```text
//! sum by (job) (rate(m[5m]))        The source gives a1, a2 and b1, whose jobs are a, a and b.
//!
//!              the reader's work                              its state afterwards
//! batch 1      rate(a1) and rate(a2), added to group a        a: a1 + a2
//! batch 2      rate(b1), added to group b                     a: a1 + a2, b: b1
//! finish       a matrix with the rows a and b
//! ```
//!
//! Batches are read one after another, and threads share out the series of each. A thread evaluates a series
//! and, in this example, adds it to its group while it is still in the cache. So the pass holds one batch and
//! a state per group, however many series there are.
//!
//! A subquery is a pass too. Its only batch is the inner result, whose points serve as samples.
//!
//! | Module | Job |
//! |---|---|
//! | `pass`, `reader` | Choosing the readers of a pass, and giving them each batch |
//! | `scan`, `source`, `batch` | Asking for series, cutting them into batches, and getting at their samples |
//! | `rollups`, `rounds` | The usual reader: rollups, with the aggregations that are folded into them |
//! | `kernel`, `evaluator`, `long_series` | Setting up one rollup, and evaluating it on a batch |
//! | `aggregation`, `fused` | The path from a rollup into an aggregation |
//! | `segments`, `finish` | The reader for functions that are computed from mergeable states |
//! | `multi_output`, `range` | The readers for rollups with several outputs, and for raw range selectors |
//! | `listing`, `comparison` | Extra readers for MetricsQL's per-point mode |
//! | `floats`, `seen` | Helpers: going through only the floats of a batch, and noticing repeated labels |

mod aggregation;
mod batch;
mod comparison;
mod evaluator;
mod finish;
mod floats;
mod fused;
mod kernel;
mod listing;
mod long_series;
mod multi_output;
mod pass;
mod range;
mod reader;
mod rollups;
mod rounds;
mod scan;
mod seen;
mod segments;
mod source;

pub(super) use batch::Batch;
pub(super) use kernel::Kernel;
pub(super) use pass::{Coverage, PassReaders, read};
pub(super) use reader::{RollupListing, TaskOutput};
pub(super) use scan::scan;
pub(crate) use scan::{Scanned, Scanner};
pub(crate) use segments::FinishTasks;
