//! Exact quantiles, interpolated between the two nearest ranks.

use crate::asof::Window;
use crate::error::Result;
use crate::evaluation::{Evaluation, merged};
use crate::function::Dialect;
use crate::pane::states::{Greatest, Least, Side, Top};
use crate::parameter::Scalars;
use crate::simd::{Floats, Lanes, Scalar, inlined, vectorized};
use crate::sliding_order::{SlidingOrder, sort_key};

/// Where a quantile in `[0, 1]` lies among `count` sorted values.
#[derive(Clone, Copy)]
pub(crate) struct QuantileRank<V> {
    pub(crate) lower: V,
    pub(crate) upper: V,
    weight: V,
}

impl<V: Floats> QuantileRank<V> {
    #[inline(always)]
    pub(crate) fn new(quantile: V, count: V) -> Self {
        let last = count - V::one();
        // Adding 2⁵² and taking it away again rounds to a whole number.
        let no_fraction = V::splat(1.0 / f64::EPSILON);
        let exact = quantile * last;
        let rounded = (exact + no_fraction) - no_fraction;
        let lower = rounded - (V::one() & rounded.gt(exact));
        Self { lower, upper: (lower + V::one()).min(last), weight: exact - lower }
    }

    /// The quantile, from the values at the two ranks. Both products are always formed, so an infinite
    /// neighbour of weight 0 gives NaN.
    #[inline(always)]
    pub(crate) fn interpolate(self, lower: V, upper: V) -> V {
        lower * (V::one() - self.weight) + upper * self.weight
    }
}

/// The `quantile` of `count` values, given the `nth` smallest. NaN if there are none.
#[inline(always)]
pub(crate) fn quantile_by_rank(quantile: f64, count: usize, mut nth: impl FnMut(usize) -> f64) -> f64 {
    match quantile {
        _ if count == 0 || quantile.is_nan() => f64::NAN,
        ..0.0 => f64::NEG_INFINITY,
        ..=1.0 => {
            let rank = QuantileRank::new(Scalar(quantile), Scalar(count as f64));
            let lower = nth(rank.lower.0 as usize);
            rank.interpolate(Scalar(lower), Scalar(nth(rank.upper.0 as usize))).0
        }
        _ => f64::INFINITY,
    }
}

/// The `quantile` of `values`, which it reorders. PromQL sorts NaN first; MetricsQL skips it.
pub(crate) fn quantile_of(values: &mut [f64], quantile: f64, dialect: Dialect) -> f64 {
    let skipped =
        if dialect == Dialect::MetricsQl { values.iter().filter(|value| value.is_nan()).count() } else { 0 };
    let mut unsorted_from = 0;
    quantile_by_rank(quantile, values.len() - skipped, |nth| {
        // The upper rank is asked for second, and lies among the values that the first selection left above.
        let nth = skipped + nth;
        let from = std::mem::replace(&mut unsorted_from, nth);
        let (_, selected, _) =
            values[from..].select_nth_unstable_by_key(nth - from, |&value| sort_key(value));
        *selected
    })
}

pub(crate) fn quantile<V: Lanes>(evaluation: &mut Evaluation<'_, V>, quantiles: Scalars<'_>) -> Result<()> {
    let has_nans = evaluation.windows.samples.facts.has_nans();
    if let Scalars::Constant(quantile @ 0.0..=1.0) = quantiles
        && !has_nans
        && let Some(done) = near_an_end(evaluation, quantile)
    {
        return done;
    }
    let dialect = evaluation.query.dialect;
    if !evaluation.windows.edges.overlap() || (has_nans && dialect == Dialect::MetricsQl) {
        return on_copies(evaluation, |window, copy| {
            Some(quantile_of(copy, quantiles.get(window.point), dialect))
        });
    }
    in_order(
        evaluation,
        inlined!(|window: &Window<'_>, order: &mut SlidingOrder| {
            let mut cursor = order.cursor;
            let value = quantile_by_rank(
                quantiles.get(window.point),
                window.values.len(),
                inlined!(|nth| order.nth(&mut cursor, nth)),
            );
            order.cursor = cursor;
            Some(value)
        }),
    )
}

/// Runs a formula on the sorted values of each window that has a sample.
#[inline(always)]
pub(super) fn in_order<V: Lanes>(
    evaluation: &mut Evaluation<'_, V>,
    mut formula: impl FnMut(&Window<'_>, &mut SlidingOrder) -> Option<f64>,
) -> Result<()> {
    let windows = evaluation.windows;
    let order = &mut evaluation.buffers.order;
    order.reset();
    vectorized!(V, {
        for point in 0..windows.len() {
            let window = windows.get(point);
            if !window.values.is_empty() {
                order.advance(
                    windows.samples.values,
                    window.range.clone(),
                    windows.edges.overlap(),
                    windows.meter,
                )?;
                evaluation.out.set(windows.out_offset + point, formula(&window, order));
            }
        }
        Ok(())
    })
}

/// Runs a formula on a copy of each window that has a sample.
pub(super) fn on_copies<V: Lanes>(
    evaluation: &mut Evaluation<'_, V>,
    formula: impl Fn(&Window<'_>, &mut [f64]) -> Option<f64>,
) -> Result<()> {
    let copy = &mut evaluation.buffers.column;
    evaluation.windows.walk(&mut evaluation.out, |window| {
        copy.clear();
        copy.extend_from_slice(window.values);
        if copy.is_empty() { None } else { formula(window, copy) }
    })
}

/// Evaluates through [`Top`] if both ranks are among a few extreme values of every window. Otherwise it
/// writes nothing, and gives `None`.
fn near_an_end<V: Lanes>(evaluation: &mut Evaluation<'_, V>, quantile: f64) -> Option<Result<()>> {
    let starts = evaluation.windows.starts();
    let ends = &evaluation.windows.ends()[..evaluation.windows.len()];
    let longest = vectorized!(V, ends.iter().zip(starts).map(|(end, start)| end - start).max())?;
    let rank = QuantileRank::new(Scalar(quantile), Scalar(f64::from(longest.max(1))));
    let from_top = longest - rank.lower.0 as u32;
    let from_bottom = rank.upper.0 as u32 + 1;
    let needed = from_top.min(from_bottom);
    Some(match (needed, from_top <= from_bottom) {
        (..=4, true) => from_extremes::<V, _, 4>(evaluation, Greatest, quantile),
        (..=4, false) => from_extremes::<V, _, 4>(evaluation, Least, quantile),
        (..=8, true) => from_extremes::<V, _, 8>(evaluation, Greatest, quantile),
        (..=8, false) => from_extremes::<V, _, 8>(evaluation, Least, quantile),
        (..=16, true) if quantile >= 0.75 => from_extremes::<V, _, 16>(evaluation, Greatest, quantile),
        (..=16, false) if quantile <= 0.25 => from_extremes::<V, _, 16>(evaluation, Least, quantile),
        _ => return None,
    })
}

fn from_extremes<V: Lanes, S: Side, const N: usize>(
    evaluation: &mut Evaluation<'_, V>,
    side: S,
    quantile: f64,
) -> Result<()> {
    merged!(evaluation, Top(side), |windows, extremes| {
        let extremes: [V; N] = extremes;
        let count = windows.count();
        let nth = inlined!(|nth: V| {
            let is_greatest_first = S::WORST < 0.0;
            let place = if is_greatest_first { count - V::one() - nth } else { nth };
            let mut found = extremes[0];
            for (index, &value) in extremes.iter().enumerate().skip(1) {
                found = place.eq(V::splat(index as f64)).select(value, found);
            }
            found
        });
        let rank = QuantileRank::new(V::splat(quantile), count);
        (rank.interpolate(nth(rank.lower), nth(rank.upper)), windows.holds_at_least(1))
    })
}
