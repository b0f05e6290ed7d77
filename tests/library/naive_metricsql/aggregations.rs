//! The twins of the aggregations that only MetricsQL has. All group by `job`.

use super::rows::*;
use crate::support::LabelSet;

pub const EXACT: &[Twin] = &[
    ("distinct(Q) by (job)", |rows, _| {
        reduce(rows, |all| {
            sum(&(0..all.len())
                .filter(|&nth| !all[..nth].contains(&all[nth]))
                .map(|_| 1.0)
                .collect::<Vec<_>>())
        })
    }),
    ("mode(Q) by (job)", |rows, _| {
        reduce(rows, |all| {
            let count = |value: f64| all.iter().filter(|&&other| other == value).count();
            least(
                &all.iter()
                    .copied()
                    .filter(|&value| all.iter().all(|&other| count(other) <= count(value)))
                    .collect::<Vec<_>>(),
            )
        })
    }),
    ("mad(Q) by (job)", |rows, _| reduce(rows, mad)),
    ("sum(Q, Q) by (job)", |rows, _| {
        reduce(rows, |all| 2.0 * sum(all)).map(|rows| rows.into_iter().filter(has_value).collect())
    }),
    (r#"quantiles("t", 0.25, 1, Q) by (job)"#, |rows, _| {
        let of = |share: f64| {
            reduce(rows.clone(), |all| quantile(share, all))
                .unwrap()
                .into_iter()
                .map(move |row| (with(&row.0, "t", &share.to_string()), row.1))
        };
        Some(of(0.25).chain(of(1.0)).collect())
    }),
    ("topk_min(1, Q) by (job)", |rows, _| best(rows, |all, _| least(all), false)),
    (r#"topk_max(1, Q, "t=rest") by (job)"#, |rows, _| best(rows, |all, _| most(all), true)),
    ("topk_avg(1, Q) by (job)", |rows, _| best(rows, |all, _| mean(all), false)),
    ("topk_median(1, Q) by (job)", |rows, _| best(rows, |all, _| quantile(0.5, all), false)),
    ("topk_last(1, Q) by (job)", |rows, _| best(rows, |all, _| last(all), false)),
    ("bottomk_min(1, Q) by (job)", |rows, _| best(rows, |all, _| -least(all), false)),
    ("bottomk_max(1, Q) by (job)", |rows, _| best(rows, |all, _| -most(all), false)),
    (r#"bottomk_avg(1, Q, "t=rest") by (job)"#, |rows, _| best(rows, |all, _| -mean(all), true)),
    ("bottomk_median(1, Q) by (job)", |rows, _| best(rows, |all, _| -quantile(0.5, all), false)),
    ("bottomk_last(1, Q) by (job)", |rows, _| best(rows, |all, _| -last(all), false)),
    ("outliersk(1, Q) by (job)", |rows, _| {
        best(
            rows,
            |all, group| (0..all.len()).map(|at| (all[at] - quantile(0.5, &column(group, at))).powi(2)).sum(),
            false,
        )
    }),
    ("outliers_mad(0.5, Q) by (job)", |rows, _| {
        outliers(rows, |value, all| (value - quantile(0.5, all)).abs() > 0.5 * mad(all))
    }),
    ("outliers_iqr(Q) by (job)", |rows, _| {
        outliers(rows, |value, all| {
            let low = quantile(0.25, all);
            let high = quantile(0.75, all);
            value > high + 1.5 * (high - low) || value < low - 1.5 * (high - low)
        })
    }),
    ("limitk(99, Q) by (job)", |rows, _| Some(rows.into_iter().filter(has_value).collect())),
];

pub const ROUNDING: &[Twin] = &[
    ("share(Q) by (job)", |rows, _| {
        replace(rows, |value, all| {
            if value < 0.0 { HOLE } else { value / all.iter().filter(|&&other| other >= 0.0).sum::<f64>() }
        })
    }),
    ("zscore(Q) by (job)", |rows, _| replace(rows, |value, all| (value - mean(all)) / variance(all).sqrt())),
];

/// Ties are broken by labels.
fn by_job(mut rows: Vec<Row>) -> Vec<(LabelSet, Vec<Row>)> {
    rows.retain(has_value);
    rows.sort_by(|a, b| a.0.cmp(&b.0));
    groups(rows, |labels| keep(labels, |name| name == "job"))
}

fn column(group: &[Row], at: usize) -> Vec<f64> {
    present(&group.iter().map(|row| row.1[at]).collect::<Vec<_>>())
}

fn reduce(rows: Vec<Row>, value: impl Fn(&[f64]) -> f64) -> Option<Vec<Row>> {
    let reduced = |(labels, group): (LabelSet, Vec<Row>)| {
        (labels, (0..group[0].1.len()).map(|at| value(&column(&group, at))).collect())
    };
    Some(by_job(rows).into_iter().map(reduced).collect())
}

fn replace(rows: Vec<Row>, value: impl Fn(f64, &[f64]) -> f64) -> Option<Vec<Row>> {
    let mut result = Vec::new();
    for (_, group) in by_job(rows) {
        for (labels, own) in &group {
            result.push((
                labels.clone(),
                (0..own.len()).map(|at| value(own[at], &column(&group, at))).collect(),
            ));
        }
    }
    Some(result)
}

/// The series of each group with the greatest `score`, and perhaps the sum of the others.
fn best(rows: Vec<Row>, score: impl Fn(&[f64], &[Row]) -> f64, sums_others: bool) -> Option<Vec<Row>> {
    let mut result = Vec::new();
    for (labels, mut group) in by_job(rows) {
        let scores: Vec<f64> = group.iter().map(|row| score(&row.1, &group)).collect();
        let winner = group.remove(scores.iter().position(|&score| score == most(&scores)).unwrap_or(0));
        if sums_others && !group.is_empty() {
            result.push((
                with(&labels, "t", "rest"),
                (0..winner.1.len()).map(|at| sum(&column(&group, at))).collect(),
            ));
        }
        result.push(winner);
    }
    Some(result)
}

fn outliers(rows: Vec<Row>, is_outlier: impl Fn(f64, &[f64]) -> bool) -> Option<Vec<Row>> {
    let mut result = Vec::new();
    for (_, group) in by_job(rows) {
        result.extend(
            group
                .iter()
                .filter(|row| (0..row.1.len()).any(|at| is_outlier(row.1[at], &column(&group, at))))
                .cloned(),
        );
    }
    Some(result)
}
