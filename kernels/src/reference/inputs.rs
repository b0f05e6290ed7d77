//! What the naive formulas are given: samples as pairs, and parameters as plain numbers.

use crate::rollup::Rollup;

/// A timestamp and its value.
pub(super) type Sample = (i64, f64);

/// The numeric arguments at one point of the grid.
pub(super) fn parameters(rollup: &Rollup, point: usize) -> Vec<f64> {
    rollup.settings.parameters.iter().map(|parameter| parameter.starting_at(0).get(point)).collect()
}

/// The samples in `(after, until]`.
pub(super) fn between(samples: &[Sample], after: i64, until: i64) -> &[Sample] {
    &samples[samples.partition_point(|&(time, _)| time <= after)
        ..samples.partition_point(|&(time, _)| time <= until)]
}

pub(super) fn values_of(samples: &[Sample]) -> Vec<f64> {
    samples.iter().map(|&(_, value)| value).collect()
}
