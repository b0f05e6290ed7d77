//! MetricsQL's own mergeable functions, but for those that count.

use super::common::{Timeline, leading_nan, leading_nan_wins};
use super::walk;
use crate::asof::{Window, Windows};
use crate::edge::{WindowContext, metricsql as edge};
use crate::error::Result;
use crate::evaluation::{Evaluation, merged, merged_with};
use crate::pane::states::{
    Comparison, GapUpTo, Integral, Line, Matching, PairTerm, Pairs, Product, Spread, Sum, SumAndSpread, Term,
    Value, Variance,
};
use crate::parameter::Scalars;
use crate::simd::{Floats, Lanes, Scalar, Ticks};

fn sum_of(values: &[f64], term: impl Term) -> f64 {
    walk::plain_sum(values.iter().map(|&value| term.of(Scalar(value)).0))
}

fn mean_of(values: &[f64]) -> f64 {
    sum_of(values, Value) / values.len() as f64
}

pub(crate) fn sum<V: Lanes>(evaluation: &mut Evaluation<'_, V>, term: impl Term, divisor: f64) -> Result<()> {
    merged!(evaluation, Sum(term), |windows, state| (
        Sum::total(state) / V::splat(divisor),
        windows.holds_at_least(1)
    ))?;
    evaluation.walk_huge(|window| sum_of(window.values, term) / divisor)
}

pub(crate) fn sum_matching<V: Lanes>(
    evaluation: &mut Evaluation<'_, V>,
    comparison: Comparison,
) -> Result<()> {
    match evaluation.parameter(0) {
        Scalars::Constant(threshold) => sum(evaluation, Matching { comparison, threshold }, 1.0),
        thresholds => evaluation.walk(|window| {
            let threshold = thresholds.get(window.point);
            sum_of(window.values, Matching { comparison, threshold })
        }),
    }
}

pub(crate) fn mean<V: Lanes>(evaluation: &mut Evaluation<'_, V>) -> Result<()> {
    merged!(evaluation, Sum(Value), |windows, state| (
        Sum::total(state) / windows.count(),
        windows.holds_at_least(1)
    ))?;
    evaluation.walk_huge(|window| mean_of(window.values))
}

pub(crate) fn geomean<V: Lanes>(evaluation: &mut Evaluation<'_, V>) -> Result<()> {
    merged!(evaluation, Product, |windows, state| {
        let [products, ..] = state;
        let products = products.to_array();
        let exponents = (V::one() / windows.count()).to_array();
        let means = V::from_fn(|lane| products[lane].powf(exponents[lane]));
        (means, Product::is_order_free(state) & windows.holds_at_least(1))
    })?;
    // A window whose product depends on the order of its factors has no result yet.
    evaluation.windows.walk_where(
        &mut evaluation.out,
        |window, merged| merged.is_none() && !window.values.is_empty(),
        |window| Some(window.values.iter().product::<f64>().powf(1.0 / window.values.len() as f64)),
    )
}

pub(crate) fn range<V: Lanes>(evaluation: &mut Evaluation<'_, V>) -> Result<()> {
    let nan_wins = leading_nan_wins(evaluation);
    merged!(evaluation, Spread, |windows, [least, greatest]| {
        (greatest - least, windows.holds_at_least(1) & !leading_nan(windows, nan_wins))
    })
}

pub(crate) fn zscore<V: Lanes>(evaluation: &mut Evaluation<'_, V>) -> Result<()> {
    let neighbours = evaluation.query.neighbours;
    merged!(evaluation, Variance, |windows, state| {
        let context = WindowContext::new(windows, neighbours, None);
        let (interval, has_interval) = edge::scrape_interval(&context);
        let [_, pivot, mean_offset, _] = state;
        let score = standard_score((context.last() - pivot) - mean_offset, Variance::variance(state));
        let (lag, _) = edge::lag(&context);
        (score, has_interval & lag.le(interval))
    })?;
    evaluation.walk_huge(|window| {
        let deviation = window.values[window.values.len() - 1] - mean_of(window.values);
        standard_score(Scalar(deviation), Scalar(walk::variance(window.values, false))).0
    })
}

#[inline(always)]
fn standard_score<V: Floats>(deviation: V, variance: V) -> V {
    (deviation / variance.sqrt()) & !deviation.eq(V::zero())
}

/// `hoeffding_bound_lower` and `hoeffding_bound_upper`: the mean plus `sign` times the bound.
pub(crate) fn hoeffding_bound<V: Lanes>(evaluation: &mut Evaluation<'_, V>, sign: f64) -> Result<()> {
    let confidences = evaluation.parameter(0);
    let surprise = |confidence: f64| (1.0 / (1.0 - confidence)).ln();
    let constant_surprise = surprise(confidences.get(0));
    merged!(evaluation, SumAndSpread, |windows, [sum, error, least, greatest]| {
        let confidence = confidences.load::<V>(windows.point);
        let surprises = match confidences {
            Scalars::Constant(_) => V::splat(constant_surprise),
            Scalars::PerPoint(_) => V::new(confidence.to_array().map(surprise)),
        };
        let bound = hoeffding(greatest - least, windows.count(), confidence, surprises);
        (Sum::total([sum, error]) / windows.count() + V::splat(sign) * bound, windows.holds_at_least(1))
    })?;
    evaluation.walk_huge(|window| {
        let (least, greatest) =
            window.values.iter().fold((f64::INFINITY, f64::NEG_INFINITY), |(least, greatest), &value| {
                (value.min(least), value.max(greatest))
            });
        let confidence = confidences.get(window.point);
        let range = Scalar(greatest - least);
        let count = Scalar(window.values.len() as f64);
        let Scalar(bound) = hoeffding(range, count, Scalar(confidence), Scalar(surprise(confidence)));
        mean_of(window.values) + sign * bound
    })
}

/// Hoeffding's bound on the mean of `count` values within a `range`. `surprise` is `−ln(1 − confidence)`.
#[inline(always)]
fn hoeffding<V: Floats>(range: V, count: V, confidence: V, surprise: V) -> V {
    let is_zero = count.eq(V::one()) | range.le(V::zero()) | confidence.le(V::zero());
    let bound = range * (surprise / (count + count)).sqrt();
    confidence.ge(V::one()).select(V::splat(f64::INFINITY), bound) & !is_zero
}

/// Below this spread of times, in square seconds, a line is taken to be flat.
const LEAST_TIME_SPREAD: f64 = 1e-6;

/// `deriv` and `predict_linear`: the slope of the least-squares line, or its value `seconds_ahead`.
pub(crate) fn line<V: Lanes>(
    evaluation: &mut Evaluation<'_, V>,
    seconds_ahead: Option<Scalars<'_>>,
) -> Result<()> {
    let timeline = Timeline::new(evaluation.windows);
    let least_spread = LEAST_TIME_SPREAD * timeline.per_second * timeline.per_second;
    merged_with!(evaluation, Line, |_, time| timeline.time(time), |windows, state| {
        let slope = Line::slope(state) & Line::time_spread(state).ge(V::splat(least_spread));
        let per_second = slope * V::splat(timeline.per_second);
        let value = match seconds_ahead {
            Some(ahead) => {
                Line::at(state, slope, timeline.times(windows.end)) + per_second * ahead.load(windows.point)
            }
            None => per_second,
        };
        (value, windows.holds_at_least(1))
    })?;
    let windows = evaluation.windows;
    if !windows.samples.facts.has_infinities() {
        return Ok(());
    }
    // A flat line keeps an infinite level, which the merged state cannot tell from NaN.
    windows.walk_where(
        &mut evaluation.out,
        |window, merged| merged.is_some_and(f64::is_nan) && is_flat(windows, window),
        |window| match seconds_ahead {
            Some(ahead) => Some(mean_of(window.values) + 0.0 * ahead.get(window.point)),
            None => Some(0.0),
        },
    )
}

/// Whether a window's line has no slope: its times hardly differ, or its values are all the same infinity.
fn is_flat(windows: &Windows<'_>, window: &Window<'_>) -> bool {
    let times = &windows.samples.timestamps[window.range.clone()];
    let seconds = |time: &i64| windows.samples.unit.seconds(time - times[0]);
    let has_no_spread = || {
        let mean = walk::plain_sum(times.iter().map(seconds)) / times.len() as f64;
        walk::plain_sum(times.iter().map(|time| (seconds(time) - mean).powi(2))) < LEAST_TIME_SPREAD
    };
    let is_brief = times.last().is_some_and(|last| seconds(last).powi(2) < 2.0 * LEAST_TIME_SPREAD);
    (is_brief && has_no_spread())
        || (window.values[0].is_infinite() && window.values.iter().all(|&value| value == window.values[0]))
}

/// `duration_over_time`: the sum of the gaps between samples that are no longer than the parameter.
pub(crate) fn duration<V: Lanes>(evaluation: &mut Evaluation<'_, V>) -> Result<()> {
    let samples = evaluation.windows.samples;
    let origin = evaluation.windows.edges.end(0);
    let ticks = |seconds: f64| (seconds * 1e3).trunc() * samples.unit.per_millisecond() as f64;
    match evaluation.parameter(0) {
        Scalars::Constant(limit) => {
            let time_as_value = |_: usize, time: i64| (time - origin) as f64;
            merged_with!(evaluation, Pairs(GapUpTo(ticks(limit))), time_as_value, |windows, [total, ..]| {
                // Adding zero turns the −0 of an empty sum into 0.
                ((total + V::zero()) / V::splat(samples.unit.per_second()), windows.holds_at_least(1))
            })
        }
        limits => evaluation.walk(|window| {
            let gaps = samples.timestamps[window.range.clone()].windows(2).map(|pair| pair[1] - pair[0]);
            let limit = ticks(limits.get(window.point));
            samples.unit.seconds(gaps.filter(|&gap| gap as f64 <= limit).sum())
        }),
    }
}

/// `ascent_over_time` and `descent_over_time`. The terms are positive, so they overflow in any order.
pub(crate) fn sum_of_moves<V: Lanes>(evaluation: &mut Evaluation<'_, V>, term: impl PairTerm) -> Result<()> {
    let neighbours = evaluation.query.neighbours;
    merged!(evaluation, Pairs(term), |windows, [total, _, first, ..]| {
        let context = WindowContext::new(windows, neighbours, None);
        let entering = Pairs(term).term(context.before(), first, context.has_previous());
        context.or_zero_after_previous(entering + total + V::zero())
    })
}

pub(crate) fn integrate<V: Lanes>(evaluation: &mut Evaluation<'_, V>) -> Result<()> {
    let neighbours = evaluation.query.neighbours;
    let timeline = Timeline::new(evaluation.windows);
    merged_with!(evaluation, Integral, |_, time| timeline.time(time), |windows, [area, .., last, filled]| {
        let context = WindowContext::new(windows, neighbours, None);
        let first_time = Ticks(filled.select(windows.time(windows.first()).0, windows.end.0));
        let lead = (context.before() * windows.seconds(windows.start, first_time)) & context.has_previous();
        let last_until_end = last * windows.seconds(windows.time(windows.last()), windows.end);
        let (_, has_after) = context.after();
        let trail = last_until_end & has_after & filled;
        (lead + area / V::splat(timeline.per_second) + trail, filled | context.has_previous())
    })
}
