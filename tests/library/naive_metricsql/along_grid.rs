//! The twins of the functions of a series' points. Each computes one point at a time, from all of them.

use super::rows::*;

/// The functions whose results are exact, so that other functions may compare them.
pub const EXACT: &[Twin] = &[
    ("keep_last_value(Q)", |rows, _| each(rows, |all, at| last(&all[..=at]))),
    ("keep_next_value(Q)", |rows, _| each(rows, |all, at| first(&all[at..]))),
    ("running_sum(Q)", |rows, _| nameless(each(rows, |all, at| sum(&all[..=at])))),
    ("running_min(Q)", |rows, _| nameless(each(rows, |all, at| least(&all[..=at])))),
    ("running_max(Q) keep_metric_names", |rows, _| nameless(each(rows, |all, at| most(&all[..=at])))),
    ("range_sum(Q)", |rows, _| nameless(each(rows, |all, _| sum(all)))),
    ("range_min(Q)", |rows, _| nameless(each(rows, |all, _| least(all)))),
    ("range_max(Q)", |rows, _| nameless(each(rows, |all, _| most(all)))),
    ("range_first(Q)", |rows, _| each(rows, |all, _| first(all))),
    ("range_last(Q)", |rows, _| each(rows, |all, _| last(all))),
    ("range_quantile(0.25, Q)", |rows, _| each(rows, |all, _| quantile(0.25, all))),
    ("range_median(Q)", |rows, _| each(rows, |all, _| quantile(0.5, all))),
    ("range_mad(Q)", |rows, _| each(rows, |all, _| mad(all))),
    ("range_trim_outliers(1.5, Q)", |rows, _| {
        each(rows, |all, at| unless((all[at] - quantile(0.5, all)).abs() > 1.5 * mad(all), all[at]))
    }),
    ("range_trim_spikes(0.5, Q)", |rows, _| {
        each(rows, |all, at| unless(all[at] < quantile(0.25, all) || all[at] > quantile(0.75, all), all[at]))
    }),
    ("remove_resets(Q)", |rows, _| each(rows, |all, at| all[at] + resets(&present(&all[..=at])))),
    ("drop_empty_series(Q)", |rows, _| Some(rows.into_iter().filter(has_value).collect())),
    ("sgn(Q)", |rows, _| nameless(each(rows, |all, at| f64::from(all[at] > 0.0) - f64::from(all[at] < 0.0)))),
    ("bitmap_and(Q, 21)", |rows, _| {
        nameless(each(rows, |all, at| unless(all[at].is_nan(), (all[at] as i64 & 21) as f64)))
    }),
    ("scalar(Q)", |rows, grid| {
        Some(vec![(
            Default::default(),
            if let [only] = &rows[..] { only.1.clone() } else { vec![HOLE; grid.points()] },
        )])
    }),
    ("(Q == (20, 1, 2.5))", |rows, _| {
        each(rows, |all, at| unless(![20.0, 1.0, 2.5].contains(&all[at]), all[at]))
    }),
    ("(Q != (20, 1, 2.5))", |rows, _| {
        each(rows, |all, at| unless([20.0, 1.0, 2.5].contains(&all[at]), all[at]))
    }),
];

pub const ROUNDING: &[Twin] = &[
    ("interpolate(Q)", |rows, _| each(rows, interpolated)),
    ("running_avg(Q)", |rows, _| nameless(each(rows, |all, at| running_avg(&all[..=at])))),
    ("range_avg(Q)", |rows, _| nameless(each(rows, |all, _| running_avg(all)))),
    ("range_stdvar(Q)", |rows, _| each(rows, |all, _| if all.len() == 1 { 0.0 } else { variance(all) })),
    ("range_stddev(Q)", |rows, _| {
        each(rows, |all, _| if all.len() == 1 { 0.0 } else { variance(all).sqrt() })
    }),
    ("range_zscore(Q)", |rows, _| each(rows, zscore)),
    ("range_trim_zscore(1.0123, Q)", |rows, _| {
        each(rows, |all, at| unless(zscore(all, at).abs() > 1.0123, all[at]))
    }),
    ("range_normalize(Q)", |rows, _| each(rows, |all, at| (all[at] - least(all)) / (most(all) - least(all)))),
    ("range_linear_regression(Q)", |rows, _| each(rows, on_line)),
    ("smooth_exponential(Q, 0.3)", |rows, _| {
        each(rows, |all, at| {
            present(&all[..=at])
                .into_iter()
                .reduce(|level, value| 0.7 * level + 0.3 * value)
                .map_or(HOLE, |level| level + 0.0 * all[at])
        })
    }),
];

fn each(rows: Vec<Row>, value: impl Fn(&[f64], usize) -> f64) -> Option<Vec<Row>> {
    Some(
        rows.into_iter()
            .map(|(labels, all)| (labels, (0..all.len()).map(|at| value(&all, at)).collect()))
            .collect(),
    )
}

fn unless(is_hole: bool, value: f64) -> f64 {
    if is_hole { HOLE } else { value }
}

fn first(values: &[f64]) -> f64 {
    present(values).first().copied().unwrap_or(HOLE)
}

fn resets(values: &[f64]) -> f64 {
    let falls = values.windows(2).filter(|pair| pair[1] < pair[0]);
    falls.map(|pair| if 8.0 * (pair[0] - pair[1]) < pair[0] { pair[0] - pair[1] } else { pair[0] }).sum()
}

fn interpolated(all: &[f64], at: usize) -> f64 {
    let before = (0..=at).rfind(|&point| !all[point].is_nan());
    match before.zip((at..all.len()).find(|&point| !all[point].is_nan())) {
        Some((from, to)) if from < to => {
            all[from] + (all[to] - all[from]) * (at - from) as f64 / (to - from) as f64
        }
        _ => all[at],
    }
}

fn running_avg(values: &[f64]) -> f64 {
    let counted =
        values.iter().skip_while(|value| value.is_nan()).zip(1..).filter(|(value, _)| !value.is_nan());
    counted
        .fold(None, |mean: Option<f64>, (&value, points)| {
            Some(mean.map_or(value, |mean| mean + (value - mean) / f64::from(points)))
        })
        .unwrap_or(HOLE)
}

fn zscore(all: &[f64], at: usize) -> f64 {
    (all[at] - mean(all)) / variance(all).sqrt()
}

fn on_line(all: &[f64], at: usize) -> f64 {
    let points: Vec<f64> = (0..all.len()).map(|point| point as f64 + 0.0 * all[point]).collect();
    let middle = mean(&points);
    let level = mean(all);
    let products: Vec<f64> =
        points.iter().zip(all).map(|(point, value)| (point - middle) * (value - level)).collect();
    let slope = if present(all).len() > 1 { mean(&products) / variance(&points) } else { 0.0 };
    level + slope * (at as f64 - middle)
}
