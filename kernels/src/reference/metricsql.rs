//! MetricsQL's single-output functions, one window at a time.

use super::inputs::{Sample, values_of};
use super::statistics::{self, plain_sum, smoothed_level, sorted};
use crate::function::Function::{self, *};
use crate::samples::is_stale_marker;
use crate::time::TimeUnit;

/// What a function sees at one time.
pub(super) struct Seen<'a> {
    pub(super) window: &'a [Sample],
    pub(super) before: Option<f64>,
    pub(super) previous: Option<Sample>,
    pub(super) after: Option<f64>,
    pub(super) time: i64,
    pub(super) width: i64,
    pub(super) unit: TimeUnit,
}

pub(super) fn evaluate(function: Function, seen: &Seen<'_>, parameters: &[f64]) -> Option<f64> {
    if seen.window.is_empty() {
        return match function {
            AbsentOverTime => Some(1.0),
            Rate | DerivFast | Increase | Delta | IncreasePure | Idelta | AscentOverTime
            | DescentOverTime | Changes | IncreasesOverTime | DecreasesOverTime | Resets => {
                seen.previous.map(|_| 0.0)
            }
            Lag => seen.previous.map(|(time, _)| seen.unit.seconds(seen.time - time)),
            Integrate => seen.previous.map(|(_, value)| value * seen.unit.seconds(seen.width)),
            ModeOverTime => seen.previous.map(|(_, value)| value),
            _ => None,
        };
    }
    let chain: Vec<Sample> = seen.previous.iter().chain(seen.window).copied().collect();
    edge(function, seen, &chain).or_else(|| whole(function, seen, &chain, parameters))
}

fn edge(function: Function, seen: &Seen<'_>, chain: &[Sample]) -> Option<f64> {
    let window = seen.window;
    let n = seen.window.len();
    let seconds = |ticks| seen.unit.seconds(ticks);
    let first = window[0];
    let last = window[n - 1];
    let slope_from = |(time, value): Sample| (last.1 - value) / seconds(last.0 - time);
    let lifetime = (chain.len() > 1).then(|| seconds(last.0 - chain[0].0));
    Some(match function {
        Rate | DerivFast => (chain.len() > 1).then(|| slope_from(chain[0]))?,
        Increase | Delta => seen.before.map_or_else(
            || {
                let pace =
                    window.get(1).map(|second| second.1).or(seen.after).map_or(0.0, |next| next - first.1);
                match n {
                    _ if first.1.abs() < 10.0 * (pace.abs() + 1.0) => last.1,
                    1 => 0.0,
                    _ => last.1 - first.1,
                }
            },
            |before| last.1 - before,
        ),
        IncreasePure => last.1 - seen.before.unwrap_or(0.0),
        Irate | Ideriv => chain
            .iter()
            .rfind(|sample| sample.0 < last.0)
            .copied()
            .map(slope_from)
            .or((n > 1).then_some(0.0))?,
        Idelta => last.1 - chain.iter().nth_back(1).map_or(0.0, |sample| sample.1),
        IncreasePrometheus | DeltaPrometheus => (n > 1).then_some(last.1 - first.1)?,
        RatePrometheus => (n > 1).then_some(last.1 - first.1)? / seconds(seen.width),
        DefaultRollup | LastOverTime => last.1,
        FirstOverTime => first.1,
        CountOverTime => n as f64,
        PresentOverTime => 1.0,
        TfirstOverTime => seconds(first.0),
        TlastOverTime | Timestamp | TimestampWithName => seconds(last.0),
        Lag => seconds(seen.time - last.0),
        Lifetime => lifetime?,
        ScrapeInterval => lifetime? / (chain.len() - 1) as f64,
        _ => return None,
    })
}

fn whole(function: Function, seen: &Seen<'_>, chain: &[Sample], parameters: &[f64]) -> Option<f64> {
    let window = seen.window;
    let values = values_of(seen.window);
    let chain_values = values_of(chain);
    let n = window.len() as f64;
    let last = values[window.len() - 1];
    let seconds = |ticks| seen.unit.seconds(ticks);
    let x = parameters.first().copied().unwrap_or(f64::NAN);
    let matching = |test: fn(&f64, &f64) -> bool| values.iter().copied().filter(move |value| test(value, &x));
    let sum = plain_sum(values.clone());
    let (least, greatest) = extremes(&values);
    let time_of =
        |extreme: f64| seconds(window.iter().rfind(|sample| sample.1 == extreme).unwrap_or(&window[0]).0);
    let moves = || chain_values.windows(2).map(|pair| pair[1] - pair[0]);
    let hoeffding = || match x {
        _ if n == 1.0 || greatest - least <= 0.0 || x <= 0.0 => 0.0,
        1.0.. => f64::INFINITY,
        _ => (greatest - least) * ((1.0 / (1.0 - x)).ln() / (2.0 * n)).sqrt(),
    };
    Some(match function {
        SumOverTime => sum,
        Sum2OverTime => plain_sum(values.iter().map(|value| value * value)),
        AvgOverTime => sum / n,
        RateOverSum => sum / seconds(seen.width),
        GeomeanOverTime => values.iter().product::<f64>().powf(1.0 / n),
        MinOverTime => least,
        MaxOverTime => greatest,
        RangeOverTime => greatest - least,
        TminOverTime => time_of(least),
        TmaxOverTime => time_of(greatest),
        StdvarOverTime => variance(&values),
        StddevOverTime => variance(&values).sqrt(),
        ZscoreOverTime if edge(Lag, seen, chain)? > edge(ScrapeInterval, seen, chain)? => return None,
        ZscoreOverTime if last - sum / n == 0.0 => 0.0,
        ZscoreOverTime => (last - sum / n) / variance(&values).sqrt(),
        CountEqOverTime => matching(f64::eq).count() as f64,
        CountNeOverTime => matching(f64::ne).count() as f64,
        CountGtOverTime => matching(f64::gt).count() as f64,
        CountLeOverTime => matching(f64::le).count() as f64,
        ShareEqOverTime => matching(f64::eq).count() as f64 / n,
        ShareGtOverTime => matching(f64::gt).count() as f64 / n,
        ShareLeOverTime => matching(f64::le).count() as f64 / n,
        SumEqOverTime => plain_sum(matching(f64::eq)),
        SumGtOverTime => plain_sum(matching(f64::gt)),
        SumLeOverTime => plain_sum(matching(f64::le)),
        StaleSamplesOverTime => values.iter().filter(|&&value| is_stale_marker(value)).count() as f64,
        HoeffdingBoundLower => sum / n - hoeffding(),
        HoeffdingBoundUpper => sum / n + hoeffding(),
        Deriv => line(seen).0,
        PredictLinear => line(seen).1 + line(seen).0 * x,
        DurationOverTime => {
            let limit = (x * 1000.0).trunc() * seen.unit.per_millisecond() as f64;
            seconds(
                window.windows(2).map(|pair| pair[1].0 - pair[0].0).filter(|&gap| gap as f64 <= limit).sum(),
            )
        }
        AscentOverTime => plain_sum(moves().filter(|&rise| rise > 0.0)),
        DescentOverTime => plain_sum(moves().filter(|&rise| rise < 0.0).map(f64::abs)),
        Integrate => {
            let times = chain
                .iter()
                .map(|sample| sample.0.max(seen.time - seen.width))
                .chain(seen.after.map(|_| seen.time));
            let times: Vec<i64> = times.collect();
            plain_sum(
                times.windows(2).zip(&chain_values).map(|(pair, value)| value * seconds(pair[1] - pair[0])),
            )
        }
        TlastChangeOverTime => {
            let changed = chain.windows(2).rfind(|pair| pair[1].1 != pair[0].1).map(|pair| pair[1]);
            seconds(changed.or(seen.previous.is_none().then_some(window[0]))?.0)
        }
        Changes => match seen.before {
            Some(before) => count_moves(before, &values, f64::ne),
            None => 1.0 + count_moves(values[0], &values[1..], f64::ne),
        },
        ChangesPrometheus => count_moves(values[0], &values[1..], f64::ne),
        IncreasesOverTime => count_moves(chain_values[0], &chain_values[1..], f64::gt),
        DecreasesOverTime | Resets => count_moves(chain_values[0], &chain_values[1..], f64::lt),
        QuantileOverTime => quantile(x, &values),
        MedianOverTime => quantile(0.5, &values),
        MadOverTime => {
            let median = quantile(0.5, &values);
            quantile(0.5, &values.iter().map(|value| (value - median).abs()).collect::<Vec<_>>())
        }
        OutlierIqrOverTime => {
            let lower = quantile(0.25, &values);
            let upper = quantile(0.75, &values);
            let margin = 1.5 * (upper - lower);
            (n > 1.0 && (last > upper + margin || last < lower - margin)).then_some(last)?
        }
        DistinctOverTime => sorted(&values).chunk_by(f64::eq).count() as f64,
        ModeOverTime => {
            let ordered = seen.previous.map(|sample| sample.1).into_iter().chain(sorted(&values));
            let ordered: Vec<f64> = ordered.filter(|value| !value.is_nan()).collect();
            ordered.chunk_by(f64::eq).rev().max_by_key(|run| run.len())?[0]
        }
        HoltWinters if parameters.iter().any(|&factor| factor < 0.0) => return None,
        HoltWinters if parameters.iter().any(|&factor| factor > 1.0) => return None,
        HoltWinters => smoothed_level(&chain_values, parameters[0], parameters[1]),
        _ => return None,
    })
}

/// The least and the greatest. A NaN wins only if it comes first.
pub(super) fn extremes(values: &[f64]) -> (f64, f64) {
    values.iter().fold((values[0], values[0]), |(least, greatest), &value| {
        (if value < least { value } else { least }, if value > greatest { value } else { greatest })
    })
}

pub(super) fn quantile(phi: f64, values: &[f64]) -> f64 {
    statistics::quantile(phi, &values.iter().copied().filter(|value| !value.is_nan()).collect::<Vec<_>>())
}

fn variance(values: &[f64]) -> f64 {
    let mut mean = 0.0;
    let mut squares = 0.0;
    for (seen, &value) in values.iter().enumerate() {
        let next = mean + (value - mean) / (seen + 1) as f64;
        squares += (value - mean) * (value - next);
        mean = next;
    }
    if values.len() == 1 { 0.0 } else { squares / values.len() as f64 }
}

/// The slope, and the level at the evaluation time.
fn line(seen: &Seen<'_>) -> (f64, f64) {
    let first = seen.window[0].1;
    if seen.window[1..].iter().all(|sample| sample.1 == first) {
        return (0.0, first);
    }
    let sum = |term: fn(f64, f64) -> f64| {
        plain_sum(seen.window.iter().map(|&(time, value)| term(seen.unit.seconds(time - seen.time), value)))
    };
    let n = seen.window.len() as f64;
    let u = sum(|u, _| u);
    let v = sum(|_, v| v);
    let spread = sum(|u, _| u * u) - u * u / n;
    let slope = if spread.abs() < 1e-6 { 0.0 } else { (sum(|u, v| u * v) - u * v / n) / spread };
    (slope, v / n - slope * u / n)
}

fn count_moves(mut held: f64, values: &[f64], counts: fn(&f64, &f64) -> bool) -> f64 {
    let mut count = 0.0;
    for &value in values {
        let is_tiny = (value - held).abs() < 1e-12 * value.abs();
        if !counts(&value, &held) {
            held = value;
        } else if !is_tiny {
            (held, count) = (value, count + 1.0);
        }
    }
    count
}
