//! The naive evaluator: one window at a time, with no search or formula shared with the fast paths.
//! It does share the function table, the reach of a rollup, and the spelling of numbers in labels.
//!
//! It is slow, and public so that a host can test its integration against it.
//!
//! ```
//! use windrow_kernels::{Dialect, Function, Grid, Rollup, Samples, TimeUnit, reference};
//!
//! let samples = Samples::new(&[10, 20], &[1.0, 3.0], TimeUnit::Milliseconds)?;
//! let rollup = Rollup::builder(Dialect::PromQl, Function::SumOverTime, Grid::new(0, 20, 10)?);
//! assert_eq!(reference::evaluate(&rollup.window(20).build()?, samples)?, [None, Some(1.0), Some(4.0)]);
//! # Ok::<(), windrow_kernels::Error>(())
//! ```

mod inputs;
mod metricsql;
mod outputs;
mod promql;
mod query;
mod statistics;

use std::collections::BTreeMap;

use self::inputs::{Sample, parameters};
use crate::error::{Error, Result};
use crate::function::{Class, Dialect};
use crate::rollup::Rollup;
use crate::samples::Samples;

/// The value of each output's label, and its points.
pub type Outputs = BTreeMap<Option<String>, Vec<Option<f64>>>;

/// What [`Rollup::evaluate`] must give.
pub fn evaluate(rollup: &Rollup, samples: Samples<'_>) -> Result<Vec<Option<f64>>> {
    if rollup.signature.class() == Class::MultiOutput {
        return Err(rollup.settings.unsupported("has several outputs, which only `evaluate_outputs` gives"));
    }
    Ok(evaluate_outputs(rollup, samples)?.remove(&None).unwrap_or_else(|| vec![None; rollup.grid().points()]))
}

/// What [`Rollup::evaluate_outputs`] must give.
pub fn evaluate_outputs(rollup: &Rollup, samples: Samples<'_>) -> Result<Outputs> {
    if samples.unit != rollup.settings.unit {
        return Err(Error::UnitMismatch);
    }
    let samples: Vec<Sample> =
        samples.timestamps.iter().copied().zip(samples.values.iter().copied()).collect();
    let mut outputs = Outputs::new();
    let mut record = |label: Option<String>, point: usize, value: f64| {
        outputs.entry(label).or_insert_with(|| vec![None; rollup.grid().points()])[point] = Some(value);
    };
    match rollup.settings.dialect {
        Dialect::PromQl => {
            promql::refuse_duplicates(rollup, &samples)?;
            for (point, time) in rollup.grid().times().enumerate() {
                if let Some(value) = promql::evaluate(rollup, &samples, time, &parameters(rollup, point))? {
                    record(None, point, value);
                }
            }
        }
        Dialect::MetricsQl => query::evaluate(rollup, &samples, &mut record),
    }
    Ok(outputs)
}
