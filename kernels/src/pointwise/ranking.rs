//! Ordering the series of a group at one point.

use std::cmp::Ordering;

use crate::function::Dialect;

/// Best first, and NaN last in either direction.
pub fn compare_for_ranking(a: f64, b: f64, largest_first: bool) -> Ordering {
    match a.partial_cmp(&b) {
        Some(order) if largest_first => order.reverse(),
        Some(order) => order,
        None => a.is_nan().cmp(&b.is_nan()),
    }
}

/// Keeps the `count` best `(value, series)` pairs, in any order. Earlier series win ties.
pub fn keep_best(candidates: &mut Vec<(f64, u32)>, count: usize, largest_first: bool) {
    if count < candidates.len() {
        candidates.select_nth_unstable_by(count, |a, b| {
            compare_for_ranking(a.0, b.0, largest_first).then(a.1.cmp(&b.1))
        });
        candidates.truncate(count);
    }
}

/// The `quantile` of `values`, which it reorders.
pub fn quantile(values: &mut [f64], quantile: f64, dialect: Dialect) -> f64 {
    crate::holistic::quantile_of(values, quantile, dialect)
}

/// The `quantile` of `count` values, given the `nth` smallest.
pub fn quantile_by_rank(quantile: f64, count: usize, nth: impl FnMut(usize) -> f64) -> f64 {
    crate::holistic::quantile_by_rank(quantile, count, nth)
}
