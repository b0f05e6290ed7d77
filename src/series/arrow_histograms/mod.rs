//! Native histograms and start times in the columns of arrow-rs, as `docs/histograms.md` describes them.

mod read;
mod write;

pub(crate) use read::{HistogramColumn, MixedColumns, is_histogram_type};
pub use write::HistogramColumnBuilder;

/// The name of the column of histograms.
pub(crate) const HISTOGRAM: &str = "histogram";

/// The name of the column of start times.
pub(crate) const START_TIMESTAMP: &str = "start_timestamp";
