//! One call of a table function, in a form that can be sent to other processes.

use std::sync::Arc;

use datafusion::common::Result;
use serde::{Deserialize, Serialize};
use windrow::host::{Constant, TableScan, query_grid};
use windrow::{Dialect, Grid, Plan};

use crate::error::from_windrow;

/// The arguments, with what the session and the table decided when the call was made.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Call {
    pub(super) is_metricsql: bool,
    pub(crate) table: String,
    pub(super) text: String,
    /// The start, the end and the step, in milliseconds.
    pub(super) grid: [i64; 3],
    /// Whether the result has the column `histogram`.
    pub(super) has_histograms: bool,
    /// Whether it has the column `warning`.
    pub(super) gives_warnings: bool,
    pub(super) uses_starts: bool,
    /// Whether each file is declared to hold whole series.
    pub(super) is_by_series: bool,
    /// Whether to compute partial results even in one process.
    pub(super) wants_partials: bool,
}

/// A call, compiled.
#[derive(Debug)]
pub(crate) struct Query {
    pub(crate) call: Call,
    pub(super) plan: Plan,
    pub(super) grid: Grid,
    pub(super) scans: Vec<TableScan>,
}

impl Query {
    pub(crate) fn new(call: Call) -> Result<Arc<Self>> {
        let compile = || -> windrow::Result<_> {
            let dialect = if call.is_metricsql { Dialect::MetricsQl } else { Dialect::PromQl };
            let plan = Plan::compile(dialect, [&call.text])?;
            let [start, end, step] = call.grid.map(Constant::Integer);
            let grid = query_grid(&start, &end, &step)?;
            let scans = TableScan::of(&plan, grid)?;
            Ok(Arc::new(Self { call, plan, grid, scans }))
        };
        compile().map_err(from_windrow)
    }
}
