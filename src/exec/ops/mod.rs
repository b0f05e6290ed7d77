//! The operators that work on whole matrices, one file per family.
//!
//! A row marks its points with a bit each, 64 to a *word*, and many operators work a word at a time. A *hole*
//! is a point without a value. In MetricsQL's per-point mode a series is *listed* at a point if the instant
//! query there would have it, even without a value.

mod aggregate;
mod binary;
mod combiner;
mod compute;
mod histogram;
mod info;
mod labels;
mod matching;
mod metricsql;
mod native;
mod parameters;
mod promql_pairs;
mod set;
mod sort;
mod task;
mod values;

pub(super) use aggregate::{Collector, collector};
pub(super) use combiner::Combiner;
pub(super) use compute::{compute, drop_absent_series};
pub(super) use labels::{expect_distinct_labels, set_label};
pub(super) use matching::{ResultLabels, mismatch, overlap};
pub(super) use metricsql::{list_groups, rewrite_labels};
pub(super) use native::summarise_row;
pub(super) use parameters::{numbers, warn_of_bad_quantile};
pub(super) use set::SetFilter;
pub(super) use task::TaskContext;
pub(super) use values::map_row;
