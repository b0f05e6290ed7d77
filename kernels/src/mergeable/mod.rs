//! The formulas of the whole-window rollups that merge panes or count samples.

pub(crate) mod common;
pub(crate) mod counting;
mod huge;
pub(crate) mod metricsql;
mod prefix_counts;
pub(crate) mod promql;
pub(crate) mod walk;
