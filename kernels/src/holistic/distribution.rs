//! Functions of a window's distribution, other than quantiles.

use std::collections::HashMap;
use std::collections::hash_map::Entry;

use super::quantile::{in_order, on_copies, quantile_by_rank, quantile_of};
use crate::asof::Window;
use crate::error::Result;
use crate::evaluation::Evaluation;
use crate::function::Dialect;
use crate::simd::{Lanes, inlined};
use crate::sliding_order::SlidingOrder;

/// The median absolute deviation of `values`, which it overwrites.
pub(crate) fn mad_of(values: &mut [f64], dialect: Dialect) -> f64 {
    if dialect == Dialect::PromQl && values.iter().any(|value| value.is_nan()) {
        return f64::NAN;
    }
    let median = quantile_of(values, 0.5, dialect);
    for value in values.iter_mut() {
        *value = (*value - median).abs();
    }
    quantile_of(values, 0.5, dialect)
}

pub(crate) fn mad<V: Lanes>(evaluation: &mut Evaluation<'_, V>) -> Result<()> {
    let facts = evaluation.windows.samples.facts;
    let dialect = evaluation.query.dialect;
    if facts.has_nans() || facts.has_infinities() || !evaluation.windows.edges.overlap() {
        return on_copies(evaluation, |_, copy| Some(mad_of(copy, dialect)));
    }
    in_order(
        evaluation,
        inlined!(|window: &Window<'_>, order: &mut SlidingOrder| {
            let count = window.values.len();
            let mut cursor = order.cursor;
            let median = quantile_by_rank(0.5, count, inlined!(|nth| order.nth(&mut cursor, nth)));
            order.cursor = cursor;
            Some(quantile_by_rank(0.5, count, inlined!(|nth| nth_deviation(order, count, median, nth))))
        }),
    )
}

/// The `nth` smallest distance from the `median`. The `nth + 1` values nearest the median are neighbours in
/// order, so a binary search finds them.
#[inline(always)]
fn nth_deviation(order: &SlidingOrder, count: usize, median: f64, nth: usize) -> f64 {
    let mut left = order.cursor;
    let mut right = order.cursor;
    // How far the `nth + 1` values from rank `first` on reach below the median, and above it.
    let mut deviations = inlined!(|first: usize| {
        (median - order.nth(&mut left, first), order.nth(&mut right, first + nth) - median)
    });
    let mut low = 0;
    let mut high = count - 1 - nth;
    while low < high {
        let middle = low.midpoint(high);
        let (below, above) = deviations(middle);
        if above >= below { high = middle } else { low = middle + 1 }
    }
    // The nearest values start at the rank where the two sides change over, or just before it.
    let (below, above) = deviations(low);
    let (earlier_below, earlier_above) = deviations(low.saturating_sub(1));
    below.abs().max(above.abs()).min(earlier_below.abs().max(earlier_above.abs()))
}

pub(crate) fn outlier_iqr<V: Lanes>(evaluation: &mut Evaluation<'_, V>) -> Result<()> {
    let outlier = |window: &Window<'_>, lower: f64, upper: f64| {
        let &last = window.values.last()?;
        let margin = 1.5 * (upper - lower);
        (window.values.len() >= 2 && (last > upper + margin || last < lower - margin)).then_some(last)
    };
    if evaluation.windows.samples.facts.has_nans() {
        let quartile = |copy: &mut [f64], quantile| quantile_of(copy, quantile, Dialect::MetricsQl);
        return on_copies(evaluation, |window, copy| {
            outlier(window, quartile(copy, 0.25), quartile(copy, 0.75))
        });
    }
    in_order(
        evaluation,
        inlined!(|window: &Window<'_>, order: &mut SlidingOrder| {
            let mut cursor = order.cursor;
            let lower =
                quantile_by_rank(0.25, window.values.len(), inlined!(|nth| order.nth(&mut cursor, nth)));
            order.cursor = cursor;
            let upper =
                quantile_by_rank(0.75, window.values.len(), inlined!(|nth| order.nth(&mut cursor, nth)));
            outlier(window, lower, upper)
        }),
    )
}

/// Updating a hash map costs about as much as reading this many samples.
const WORK_PER_UPDATE: usize = 4;

pub(crate) fn distinct<V: Lanes>(evaluation: &mut Evaluation<'_, V>) -> Result<()> {
    let windows = evaluation.windows;
    // Adding zero turns −0 into 0. No NaN equals another, so each is keyed by its position.
    let key = |position: usize| match windows.samples.values[position] {
        value if value.is_nan() => f64::NAN.to_bits() | position as u64,
        value => (value + 0.0).to_bits(),
    };
    let mut counts = HashMap::<u64, u32>::new();
    let mut held = 0..0;
    for point in 0..windows.len() {
        let range = windows.get(point).range;
        for leaving in held.start..range.start.min(held.end) {
            if let Entry::Occupied(entry) = counts.entry(key(leaving)).and_modify(|count| *count -= 1)
                && *entry.get() == 0
            {
                entry.remove();
            }
        }
        for entering in range.start.max(held.end)..range.end {
            windows.meter.charge(WORK_PER_UPDATE)?;
            *counts.entry(key(entering)).or_default() += 1;
        }
        evaluation.out.set(windows.out_offset + point, (!range.is_empty()).then_some(counts.len() as f64));
        held = range;
    }
    Ok(())
}

pub(crate) fn mode<V: Lanes>(evaluation: &mut Evaluation<'_, V>) -> Result<()> {
    let windows = evaluation.windows;
    let neighbours = evaluation.query.neighbours;
    // An empty window keeps this result, and the others are overwritten.
    windows.write_each(&mut evaluation.out, |window| neighbours.previous(windows, window));
    let mut interrupted = Ok(());
    in_order(evaluation, |window, order| {
        if interrupted.is_ok() {
            interrupted = windows.meter.charge(window.values.len());
        }
        if interrupted.is_err() {
            return None;
        }
        let mut mode = f64::NAN;
        let mut mode_count = 0;
        let mut current = f64::NAN;
        let mut current_count = 0;
        let previous = neighbours.previous(windows, window);
        let sorted = order.iter().filter(|value| !value.is_nan());
        for value in previous.into_iter().chain(sorted) {
            if value == current {
                current_count += 1;
            } else {
                current = value;
                current_count = 1;
            }
            if current_count > mode_count {
                mode = current;
                mode_count = current_count;
            }
        }
        Some(mode)
    })?;
    interrupted
}
