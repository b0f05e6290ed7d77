//! The naive evaluator: one window at a time, with no search or formula shared with the fast paths.
//! It does share the function table, the reach of a rollup, the bounds of exponential buckets, and the
//! spelling of numbers in labels.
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

mod extended;
mod histogram;
mod inputs;
mod metricsql;
mod mixed;
mod outputs;
mod promql;
mod query;
mod statistics;

use std::collections::BTreeMap;

use self::histogram::NaiveHistogram;
use self::inputs::{FloatSample, parameters};
use self::mixed::{NaiveSample, NaiveValue};
use crate::error::{Error, Result};
use crate::function::{Class, Dialect};
use crate::histogram::{Histogram, HistogramBuf};
use crate::mixed::MixedSamples;
use crate::reduce::Reducer;
use crate::rollup::Rollup;
use crate::samples::Samples;

/// The value of each output's label, and its points.
pub type Outputs = BTreeMap<Option<String>, Vec<Option<f64>>>;

/// What [`Rollup::evaluate`] must give.
///
/// # Errors
///
/// [`Error::Unsupported`] if the function has several outputs, and the errors of [`evaluate_outputs`].
pub fn evaluate(rollup: &Rollup, samples: Samples<'_>) -> Result<Vec<Option<f64>>> {
    if rollup.signature.class() == Class::MultiOutput {
        return Err(rollup.settings.unsupported("has several outputs, which only `evaluate_outputs` gives"));
    }
    let points = evaluate_outputs(rollup, samples)?.remove(&None);
    Ok(points.unwrap_or_else(|| vec![None; rollup.grid().points()]))
}

/// What [`Rollup::evaluate_outputs`] must give.
///
/// # Errors
///
/// - [`Error::UnitMismatch`] if the samples are not in the rollup's unit.
/// - [`Error::DuplicateTimestamp`] if, in PromQL, two samples within the rollup's reach share a timestamp.
/// - [`Error::Parameter`] if a factor of `double_exponential_smoothing` is out of range at a point whose
///   window has a sample.
pub fn evaluate_outputs(rollup: &Rollup, samples: Samples<'_>) -> Result<Outputs> {
    if samples.unit != rollup.settings.unit {
        return Err(Error::UnitMismatch);
    }
    let timestamps = samples.timestamps;
    let samples: Vec<FloatSample> =
        timestamps.iter().zip(samples.values).map(|(&time, &value)| FloatSample { time, value }).collect();
    let mut outputs = Outputs::new();
    let mut record = |label: Option<String>, point: usize, value: f64| {
        outputs.entry(label).or_insert_with(|| vec![None; rollup.grid().points()])[point] = Some(value);
    };
    match rollup.settings.dialect {
        Dialect::PromQl => {
            promql::refuse_duplicates(rollup, timestamps)?;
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

/// The floats and the histograms of a series. No point has both.
pub type MixedPoints = (Vec<Option<f64>>, Vec<Option<HistogramBuf>>);

/// What [`Rollup::evaluate_mixed`] must give.
///
/// # Errors
///
/// As for [`evaluate`].
pub fn evaluate_mixed(rollup: &Rollup, samples: MixedSamples<'_>) -> Result<MixedPoints> {
    let unit = samples.unit();
    let timestamps = samples.timestamps();
    let samples: Vec<NaiveSample> = samples.iter().map(NaiveSample::from).collect();
    let mut histograms = vec![None; rollup.grid().points()];
    if rollup.settings.dialect != Dialect::PromQl {
        let (times, values): (Vec<_>, Vec<_>) =
            samples.iter().filter_map(|sample| Some((sample.time, sample.float()?))).unzip();
        let floats = evaluate(rollup, Samples::new(&times, &values, unit)?)?;
        return Ok((floats, histograms));
    }
    if unit != rollup.settings.unit {
        return Err(Error::UnitMismatch);
    }
    promql::refuse_duplicates(rollup, timestamps)?;
    let mut floats = vec![None; rollup.grid().points()];
    for (point, time) in rollup.grid().times().enumerate() {
        match mixed::evaluate(rollup, &samples, time, &parameters(rollup, point))? {
            Some(NaiveValue::Float(value)) => floats[point] = Some(value),
            Some(NaiveValue::Histogram(histogram)) => histograms[point] = histogram.to_buf(),
            None => {}
        }
    }
    Ok((floats, histograms))
}

/// What [`Accumulator::finish_histograms`](crate::reduce::Accumulator::finish_histograms) must give at a
/// point where the series have these `histograms`, and no float.
pub fn reduce_histograms(reducer: Reducer, histograms: &[Histogram<'_>]) -> Option<HistogramBuf> {
    if !matches!(reducer, Reducer::Sum | Reducer::Avg) {
        return None;
    }
    let terms: Vec<NaiveHistogram> = histograms.iter().map(|&histogram| histogram.into()).collect();
    let terms: Vec<&NaiveHistogram> = terms.iter().collect();
    NaiveHistogram::total(&terms, reducer == Reducer::Avg)?.compacted().to_buf()
}
