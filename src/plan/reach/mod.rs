//! Which series and times a plan reads.
//!
//! [`Plan::scans`](super::Plan::scans) answers that exactly, for one grid: it lists the requests that a
//! run makes. [`Plan::raw_data_retention`](super::Plan::raw_data_retention) gives a bound that holds
//! for every evaluation time, which is what retention needs.

mod bound;
#[cfg(feature = "backfill")]
mod instants;
mod scans;
mod table_scans;
mod window;

pub(crate) use bound::{Reach, input_reach, query_time_reach, reach_below, rollup_lookahead};
#[cfg(feature = "backfill")]
pub(crate) use instants::{InstantReach, instant_scans};
pub use scans::ScanReach;
pub use table_scans::TableScan;
pub use window::instant_grid;
pub(crate) use window::{QueryGrid, Timing, finish_times, subquery_grid};

/// How old a sample PromQL's instant selectors accept, unless the plan says otherwise.
pub(crate) const DEFAULT_LOOKBACK_MS: i64 = 300_000;

/// MetricsQL's step in an instant query.
pub(crate) const INSTANT_STEP_MS: i64 = 300_000;

/// How far before a window MetricsQL looks for the previous sample.
const PREVIOUS_SAMPLE_MS: i64 = 300_000;
