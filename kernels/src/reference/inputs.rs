//! What the naive formulas are given: samples as structs, and parameters as plain numbers.

use crate::rollup::Rollup;

#[derive(Clone, Copy)]
pub(super) struct FloatSample {
    pub(super) time: i64,
    pub(super) value: f64,
}

/// The numeric arguments at one point of the grid.
pub(super) fn parameters(rollup: &Rollup, point: usize) -> Vec<f64> {
    rollup.settings.parameters.iter().map(|parameter| parameter.starting_at(0).get(point)).collect()
}

/// The samples in `(after, until]`.
pub(super) fn between(samples: &[FloatSample], after: i64, until: i64) -> &[FloatSample] {
    let start = samples.partition_point(|sample| sample.time <= after);
    let end = samples.partition_point(|sample| sample.time <= until);
    &samples[start..end]
}

pub(super) fn values_of(samples: &[FloatSample]) -> Vec<f64> {
    samples.iter().map(|sample| sample.value).collect()
}
