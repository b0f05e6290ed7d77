//! The formulas of the whole-window rollups that merge panes or count samples.

pub(crate) mod common;
pub(crate) mod counting;
mod huge;
pub(crate) mod metricsql;
pub(crate) mod promql;
mod tally;
pub(crate) mod walk;
