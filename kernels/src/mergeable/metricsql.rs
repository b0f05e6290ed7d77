//! MetricsQL's own mergeable functions, but for those that count.

use super::common::{Timeline, leading_nan, leading_nan_wins};
use super::walk;
use crate::asof::{Window, Windows};
use crate::edge::{Chain, metricsql as edge};
use crate::error::Result;
use crate::evaluation::{Evaluation, merged};
use crate::pane::states::{
    Comparison, GapUpTo, Integral, Line, Matching, PairTerm, Pairs, Product, Spread, Sum, SumAndSpread, Term,
    Value, Variance,
};
use crate::parameter::Scalars;
use crate::simd::{Floats, Lanes, Scalar};

fn sum_of(values: &[f64], term: impl Term) -> f64 {
    walk::plain_sum(values.iter().map(|&value| term.of(Scalar(value)).0))
}

fn mean_of(values: &[f64]) -> f64 {
    sum_of(values, Value) / values.len() as f64
}

pub(crate) fn sum<V: Lanes>(run: &mut Evaluation<'_, V>, term: impl Term, divisor: f64) -> Result<()> {
    merged!(run, Sum(term), |quad, state| (Sum::total(state) / V::splat(divisor), quad.holds(1)))?;
    run.walk_huge(|window| sum_of(window.values, term) / divisor)
}

pub(crate) fn sum_matching<V: Lanes>(run: &mut Evaluation<'_, V>, comparison: Comparison) -> Result<()> {
    match run.parameter(0) {
        Scalars::Constant(threshold) => sum(run, Matching(comparison, threshold), 1.0),
        thresholds => {
            run.walk(|window| sum_of(window.values, Matching(comparison, thresholds.get(window.point))))
        }
    }
}

pub(crate) fn mean<V: Lanes>(run: &mut Evaluation<'_, V>) -> Result<()> {
    merged!(run, Sum(Value), |quad, state| (Sum::total(state) / quad.count(), quad.holds(1)))?;
    run.walk_huge(|window| mean_of(window.values))
}

pub(crate) fn geomean<V: Lanes>(run: &mut Evaluation<'_, V>) -> Result<()> {
    merged!(run, Product, |quad, state| {
        let products = state[0].to_array();
        let exponents = (V::one() / quad.count()).to_array();
        (
            V::from_fn(|lane| products[lane].powf(exponents[lane])),
            Product::is_order_free(state) & quad.holds(1),
        )
    })?;
    run.windows.walk_where(
        &mut run.out,
        |window, merged| merged.is_none() && !window.values.is_empty(),
        |window| Some(window.values.iter().product::<f64>().powf(1.0 / window.values.len() as f64)),
    )
}

pub(crate) fn range<V: Lanes>(run: &mut Evaluation<'_, V>) -> Result<()> {
    let nan_wins = leading_nan_wins(run);
    merged!(run, Spread, |quad, [least, greatest]| (
        greatest - least,
        quad.holds(1) & !leading_nan(quad, nan_wins)
    ))
}

pub(crate) fn zscore<V: Lanes>(run: &mut Evaluation<'_, V>) -> Result<()> {
    let neighbours = run.query.neighbours;
    merged!(run, Variance, |quad, state| {
        let chain = Chain::new(quad, neighbours, None);
        let (interval, has_interval) = edge::scrape_interval(&chain);
        let [_, pivot, mean_offset, _] = state;
        let score = standard_score((chain.last() - pivot) - mean_offset, Variance::variance(state));
        (score, has_interval & edge::lag(&chain).0.le(interval))
    })?;
    run.walk_huge(|window| {
        let deviation = window.values[window.values.len() - 1] - mean_of(window.values);
        standard_score(Scalar(deviation), Scalar(walk::variance(window.values, false))).0
    })
}

#[inline(always)]
fn standard_score<V: Floats>(deviation: V, variance: V) -> V {
    (deviation / variance.sqrt()) & !deviation.eq(V::zero())
}

/// `hoeffding_bound_lower` and `hoeffding_bound_upper`: the mean plus `sign` times the bound.
pub(crate) fn hoeffding_bound<V: Lanes>(run: &mut Evaluation<'_, V>, sign: f64) -> Result<()> {
    let confidences = run.parameter(0);
    let surprise = |confidence: f64| (1.0 / (1.0 - confidence)).ln();
    let constant_surprise = surprise(confidences.get(0));
    merged!(run, SumAndSpread, |quad, [sum, error, least, greatest]| {
        let confidence = confidences.load::<V>(quad.point);
        let surprises = match confidences {
            Scalars::Constant(_) => V::splat(constant_surprise),
            Scalars::PerPoint(_) => V::new(confidence.to_array().map(surprise)),
        };
        let bound = hoeffding([greatest - least, quad.count(), confidence, surprises]);
        (Sum::total([sum, error]) / quad.count() + V::splat(sign) * bound, quad.holds(1))
    })?;
    run.walk_huge(|window| {
        let (least, greatest) =
            window.values.iter().fold((f64::INFINITY, f64::NEG_INFINITY), |(least, greatest), &value| {
                (value.min(least), value.max(greatest))
            });
        let confidence = confidences.get(window.point);
        let inputs = [greatest - least, window.values.len() as f64, confidence, surprise(confidence)];
        mean_of(window.values) + sign * hoeffding(inputs.map(Scalar)).0
    })
}

#[inline(always)]
fn hoeffding<V: Floats>([range, count, confidence, surprise]: [V; 4]) -> V {
    let is_zero = count.eq(V::one()) | range.le(V::zero()) | confidence.le(V::zero());
    confidence.ge(V::one()).select(V::splat(f64::INFINITY), range * (surprise / (count + count)).sqrt())
        & !is_zero
}

/// Below this spread of times, in square seconds, a line is taken to be flat.
const LEAST_TIME_SPREAD: f64 = 1e-6;

/// `deriv` and `predict_linear`: the slope of the least-squares line, or its value `seconds_ahead`.
pub(crate) fn line<V: Lanes>(run: &mut Evaluation<'_, V>, seconds_ahead: Option<Scalars<'_>>) -> Result<()> {
    let windows = run.windows;
    let timeline = Timeline::new(run.windows);
    let least_spread = LEAST_TIME_SPREAD * timeline.per_second * timeline.per_second;
    merged!(run, Line, with | _, time | timeline.time(time), |quad, state| {
        let slope = Line::slope(state) & Line::time_spread(state).ge(V::splat(least_spread));
        let per_second = slope * V::splat(timeline.per_second);
        let value = match seconds_ahead {
            Some(ahead) => {
                Line::at(state, slope, timeline.times(quad.end)) + per_second * ahead.load(quad.point)
            }
            None => per_second,
        };
        (value, quad.holds(1))
    })?;
    if !windows.samples.facts.has_infinities() {
        return Ok(());
    }
    // A flat line keeps an infinite level, which the merged state cannot tell from NaN.
    windows.walk_where(
        &mut run.out,
        |window, merged| merged.is_some_and(f64::is_nan) && is_flat(windows, window),
        |window| {
            Some(seconds_ahead.map_or(0.0, |ahead| mean_of(window.values) + 0.0 * ahead.get(window.point)))
        },
    )
}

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

pub(crate) fn duration<V: Lanes>(run: &mut Evaluation<'_, V>) -> Result<()> {
    let samples = run.windows.samples;
    let origin = run.windows.edges.end(0);
    let ticks = |seconds: f64| (seconds * 1e3).trunc() * samples.unit.per_millisecond() as f64;
    match run.parameter(0) {
        Scalars::Constant(limit) => merged!(
            run,
            Pairs(GapUpTo(ticks(limit))),
            with | _,
            time | (time - origin) as f64,
            |quad, [total, ..]| {
                ((total + V::zero()) / V::splat(samples.unit.per_second()), quad.holds(1))
            }
        ),
        limits => run.walk(|window| {
            let gaps = samples.timestamps[window.range.clone()].windows(2).map(|pair| pair[1] - pair[0]);
            let limit = ticks(limits.get(window.point));
            samples.unit.seconds(gaps.filter(|&gap| gap as f64 <= limit).sum())
        }),
    }
}

/// `ascent_over_time` and `descent_over_time`. The terms are positive, so they overflow in any order.
pub(crate) fn travel<V: Lanes>(run: &mut Evaluation<'_, V>, term: impl PairTerm) -> Result<()> {
    let neighbours = run.query.neighbours;
    merged!(run, Pairs(term), |quad, [total, _, first, ..]| {
        let chain = Chain::new(quad, neighbours, None);
        chain.or_zero_after_previous(
            Pairs(term).term(chain.before(), first, chain.has_previous()) + total + V::zero(),
        )
    })
}

pub(crate) fn integrate<V: Lanes>(run: &mut Evaluation<'_, V>) -> Result<()> {
    let neighbours = run.query.neighbours;
    let timeline = Timeline::new(run.windows);
    merged!(run, Integral, with | _, time | timeline.time(time), |quad, [area, .., last, filled]| {
        let chain = Chain::new(quad, neighbours, None);
        let first_time = crate::simd::Ticks(filled.select(quad.time(quad.first()).0, quad.end.0));
        let lead = (chain.before() * quad.seconds(quad.start, first_time)) & chain.has_previous();
        let trail = (last * quad.seconds(quad.time(quad.last()), quad.end)) & chain.after().1 & filled;
        (lead + area / V::splat(timeline.per_second) + trail, filled | chain.has_previous())
    })
}
