//! The limits that keep a hostile query from exhausting its host. Each is far above real use.
//!
//! A later release may raise them.

use crate::error::{Error, Result};

/// Levels of parentheses, calls and signs in query text.
pub const MAX_NESTING: usize = 128;

/// Bytes of query text.
pub const MAX_QUERY_BYTES: usize = 1 << 20;

/// Bytes of query text that MetricsQL's `WITH` templates expand to. Each use of a template counts its whole
/// text.
pub const MAX_EXPANDED_BYTES: usize = 4 << 20;

/// Levels of MetricsQL's `@` with a time that is computed from series.
pub const MAX_COMPUTED_TIMES: usize = 3;

/// Nodes in a plan.
pub const MAX_NODES: usize = 50_000;

/// Evaluations of nodes in one run. Subqueries evaluate a shared node on several grids.
pub const MAX_EVALUATIONS: usize = 200_000;

/// Points on a grid, that of a subquery included.
pub const MAX_POINTS: usize = windrow_kernels::Rollup::MAX_POINTS;

/// Buckets that one native histogram of the input lists, and its custom bounds. A result may have more,
/// and all count against the memory budget.
pub const MAX_BUCKETS: usize = windrow_kernels::histogram::Layout::MAX_BUCKETS;

/// Panes that a workload's chain keeps for one series. A common divisor can be a millisecond.
pub const MAX_PANES_PER_CHAIN: i64 = 100_000;

/// Views on one path through a plan that the ingestion runtime installs.
pub const MAX_VIEW_DEPTH: usize = 32;

/// Bytes of a label's value that a query builds.
pub const MAX_LABEL_BYTES: usize = 1 << 20;

/// Bytes of a compiled regular expression.
pub const MAX_REGEX_BYTES: usize = 16 << 20;

/// Bytes of the distinct regular expressions of one plan, each rounded up to 4 KiB times a power of four.
pub const MAX_PLAN_REGEX_BYTES: usize = 128 << 20;

/// Bytes of results and intermediate results at one time, unless the host sets another budget.
pub const DEFAULT_MEMORY_BUDGET: usize = (8_usize << 20).saturating_mul(1 << 10);

/// Bytes of samples that `Reader::open` keeps in memory, unless the host sets another figure. More go to
/// disk.
pub const DEFAULT_SPILL_BYTES: usize = 1 << 30;

/// Bytes of one reply of a server, or of the samples in it. Beyond this, a shorter time is asked for.
pub const MAX_REPLY_BYTES: usize = 256 << 20;

/// Blocks that one call writes. At two hours each, they cover four and a half years.
pub const MAX_BLOCKS: usize = 20_000;

/// Bytes of a row of CSV, or of a line that holds one sample.
pub const MAX_LINE_BYTES: usize = 16 << 20;

/// Bytes of one JSON document: a reply of the API, or one line of an export.
pub const MAX_JSON_BYTES: usize = 512 << 20;

/// How many times its size a compressed file may unpack to, beyond the first 256 MiB.
pub const MAX_UNPACK_RATIO: u64 = 500;

/// Bytes of a file after unpacking it, and of a pipe.
pub const MAX_UNPACKED_BYTES: u64 = 64 << 30;

/// Levels of folders below one that is read.
pub const MAX_FOLDER_DEPTH: usize = 32;

/// Chunks of a backfill, with those of its warm-up. At two hours each, they cover 45 years.
pub const MAX_CHUNKS: usize = 200_000;

pub(crate) fn check(what: &'static str, found: usize, limit: usize) -> Result<()> {
    if found <= limit { Ok(()) } else { Err(Error::Limit { what, limit }) }
}
