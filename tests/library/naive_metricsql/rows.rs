//! Lists of series over a whole grid, in which NaN is a hole.

use windrow::{Grid, METRIC_NAME};

use crate::support::LabelSet;

pub const HOLE: f64 = f64::NAN;

pub type Row = (LabelSet, Vec<f64>);

/// A query with `Q` for its operand, and what it makes of that operand's series. `None` if it must fail.
pub type Twin = (&'static str, fn(Vec<Row>, Grid) -> Option<Vec<Row>>);

pub fn has_value(row: &Row) -> bool {
    row.1.iter().any(|value| !value.is_nan())
}

pub fn is_scalar(rows: &[Row]) -> bool {
    matches!(rows, [(labels, _)] if labels.is_empty())
}

pub fn keep(labels: &LabelSet, is_kept: impl Fn(&str) -> bool) -> LabelSet {
    let mut labels = labels.clone();
    labels.retain(|name, _| is_kept(name));
    labels
}

/// The rows with each key, in the order in which the keys first appear.
pub fn groups(rows: Vec<Row>, key_of: impl Fn(&LabelSet) -> LabelSet) -> Vec<(LabelSet, Vec<Row>)> {
    let mut groups: Vec<(LabelSet, Vec<Row>)> = Vec::new();
    for row in rows {
        let key = key_of(&row.0);
        match groups.iter_mut().find(|group| group.0 == key) {
            Some(group) => group.1.push(row),
            None => groups.push((key, vec![row])),
        }
    }
    groups
}

pub fn get<'a>(labels: &'a LabelSet, name: &str) -> &'a str {
    labels.get(name).map_or("", String::as_str)
}

pub fn with(labels: &LabelSet, name: &str, value: &str) -> LabelSet {
    let mut labels = keep(labels, |other| other != name);
    if !value.is_empty() {
        labels.insert(name.to_owned(), value.to_owned());
    }
    labels
}

pub fn nameless(rows: Option<Vec<Row>>) -> Option<Vec<Row>> {
    Some(rows?.into_iter().map(|row| (with(&row.0, METRIC_NAME, ""), row.1)).collect())
}

pub fn present(values: &[f64]) -> Vec<f64> {
    values.iter().copied().filter(|value| !value.is_nan()).collect()
}

pub fn sum(values: &[f64]) -> f64 {
    present(values).into_iter().reduce(|sum, value| sum + value).unwrap_or(HOLE)
}

pub fn mean(values: &[f64]) -> f64 {
    sum(values) / present(values).len() as f64
}

pub fn least(values: &[f64]) -> f64 {
    values.iter().copied().fold(HOLE, f64::min)
}

pub fn most(values: &[f64]) -> f64 {
    values.iter().copied().fold(HOLE, f64::max)
}

pub fn last(values: &[f64]) -> f64 {
    present(values).pop().unwrap_or(HOLE)
}

pub fn quantile(share: f64, values: &[f64]) -> f64 {
    let mut sorted = present(values);
    sorted.sort_by(f64::total_cmp);
    let Some(last) = sorted.len().checked_sub(1) else { return HOLE };
    let rank = share * last as f64;
    sorted[rank as usize] * (1.0 - rank.fract()) + sorted[last.min(rank as usize + 1)] * rank.fract()
}

pub fn mad(values: &[f64]) -> f64 {
    let median = quantile(0.5, values);
    quantile(0.5, &values.iter().map(|value| (value - median).abs()).collect::<Vec<_>>())
}

pub fn variance(values: &[f64]) -> f64 {
    mean(&values.iter().map(|value| (value - mean(values)).powi(2)).collect::<Vec<_>>())
}
