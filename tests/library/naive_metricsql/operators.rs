//! The twins of the operators and of unions.

use windrow::METRIC_NAME;

use super::rows::*;
use crate::support::LabelSet;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Matching {
    Default,
    OnJob,
    OnJobGroupLeft,
    /// `on (job) group_left (*) prefix "p_"`
    OnJobWithAll,
}

pub fn is_comparison(operator: &str) -> bool {
    operator.starts_with(['>', '!'])
}

fn key(labels: &LabelSet, matching: Matching) -> LabelSet {
    keep(labels, |name| if matching == Matching::Default { name != METRIC_NAME } else { name == "job" })
}

/// The operators that choose points of the left side, or fill its holes.
pub fn choose(operator: &str, matching: Matching, [left, right]: [Vec<Row>; 2]) -> Vec<Row> {
    if operator == "default" && left.is_empty() {
        return right;
    }
    let matches_all = !matches!(operator, "and" | "unless") && is_scalar(&right);
    let mut result = Vec::new();
    for mut row in left {
        let is_partner = |other: &&Row| matches_all || key(&other.0, matching) == key(&row.0, matching);
        let partners: Vec<_> = right.iter().filter(is_partner).collect();
        for (point, value) in row.1.iter_mut().enumerate() {
            let other = partners.iter().map(|partner| partner.1[point]).find(|value| !value.is_nan());
            match (operator, other) {
                ("default", Some(other)) if value.is_nan() => *value = other,
                ("and" | "if", None) | ("unless" | "ifnot", Some(_)) => *value = f64::NAN,
                _ => {}
            }
        }
        let stays_when_empty =
            operator == "default" || matches!(operator, "unless" | "ifnot") && partners.is_empty();
        if stays_when_empty || has_value(&row) {
            result.push(row);
        }
    }
    result
}

/// `or`: the left side, and the points of the right side at which its key has none on the left.
pub fn either(matching: Matching, mut sides: [Vec<Row>; 2]) -> Vec<Row> {
    // Each side is sorted by name, and then by the other labels with `job` first.
    for side in &mut sides {
        side.sort_by_key(|(labels, _)| {
            let mut others = Vec::from_iter(keep(labels, |name| name != METRIC_NAME));
            others.sort_by_key(|(name, _)| name != "job");
            (labels.get(METRIC_NAME).cloned(), others)
        });
    }
    let [left, right] = sides;
    let mut result: Vec<Row> = left.iter().filter(|row| has_value(row)).cloned().collect();
    for mut row in right {
        let partners: Vec<_> =
            left.iter().filter(|other| key(&other.0, matching) == key(&row.0, matching)).collect();
        for (point, value) in row.1.iter_mut().enumerate() {
            if partners.iter().any(|partner| !partner.1[point].is_nan()) {
                *value = f64::NAN;
            }
        }
        if partners.is_empty() {
            result.push(row);
        } else if let Some(twin) = result.iter_mut().find(|kept| kept.0 == row.0) {
            for (own, value) in twin.1.iter_mut().zip(row.1) {
                if own.is_nan() {
                    *own = value;
                }
            }
        } else if has_value(&row) {
            result.push(row);
        }
    }
    result
}

/// Arithmetic and comparisons. If the right side `is_filtered` by a comparison, its holes match nothing.
pub fn calculate(
    operator: &str,
    matching: Matching,
    [fill_left, fill_right]: [Option<f64>; 2],
    mut sides: [Vec<Row>; 2],
    is_filtered: bool,
) -> Option<Vec<Row>> {
    if !is_comparison(operator) {
        for side in &mut sides {
            side.retain(has_value);
        }
    }
    let value = |(&left, &right): (&f64, &f64)| {
        let (left, right) = match (left.is_nan(), right.is_nan()) {
            (true, false) => (fill_left.unwrap_or(left), right),
            (false, true) => (left, fill_right.unwrap_or(right)),
            _ => (left, right),
        };
        match operator {
            "+" => left + right,
            "-" => left - right,
            _ if left.is_nan() || right.is_nan() && is_filtered => HOLE,
            "> bool" => f64::from(left > right),
            ">" if left > right => left,
            "!=" if left != right => left,
            _ => HOLE,
        }
    };
    let combine = |labels: &LabelSet, left: &Row, right: &Row| {
        let labels = keep(labels, |name| name != METRIC_NAME || matches!(operator, ">" | "!="));
        (labels, left.1.iter().zip(&right.1).map(value).collect())
    };
    let [left, right] = sides;
    if matching == Matching::Default && is_scalar(&left) {
        return Some(right.iter().map(|row| combine(&row.0, &left[0], row)).collect());
    }
    if matching == Matching::Default && is_scalar(&right) {
        return Some(left.iter().map(|row| combine(&row.0, row, &right[0])).collect());
    }
    let mut result = Vec::new();
    for (own_key, all) in groups([&left[..], &right].concat(), |labels| key(labels, matching)) {
        let [rows, partners] = [(&left, fill_left), (&right, fill_right)].map(|(side, fill)| {
            let rows: Vec<Row> =
                side.iter().filter(|row| key(&row.0, matching) == own_key).cloned().collect();
            if rows.is_empty() && fill.is_some() {
                vec![(own_key.clone(), vec![HOLE; all[0].1.len()])]
            } else {
                rows
            }
        });
        if rows.is_empty() || partners.is_empty() {
            continue;
        }
        match matching {
            Matching::Default => result.push(combine(&rows[0].0, &merged(&rows)?, &merged(&partners)?)),
            Matching::OnJob => result.push(combine(&own_key, &merged(&rows)?, &merged(&partners)?)),
            Matching::OnJobGroupLeft | Matching::OnJobWithAll => {
                for row in &rows {
                    let labels_with = |partner: &LabelSet| {
                        let copied = keep(partner, |name| {
                            matching == Matching::OnJobWithAll && !["job", METRIC_NAME].contains(&name)
                        });
                        row.0
                            .clone()
                            .into_iter()
                            .chain(copied.into_iter().map(|(name, value)| (format!("p_{name}"), value)))
                            .collect()
                    };
                    for (labels, same) in groups(partners.clone(), labels_with) {
                        result.push(combine(&labels, row, &merged(&same)?));
                    }
                }
            }
        }
    }
    Some(result)
}

/// Several series with one key are one series if each overlaps the rest in at most two points of three or
/// more.
fn merged(rows: &[Row]) -> Option<Row> {
    let mut first = rows[0].clone();
    for (_, values) in rows[1..].iter().rev() {
        let mut overlaps = 0;
        for (kept, &value) in first.1.iter_mut().zip(values).filter(|(_, value)| !value.is_nan()) {
            overlaps += usize::from(!kept.is_nan());
            *kept = value;
        }
        if overlaps > 2 || values.len() < 3 {
            return None;
        }
    }
    Some(first)
}

pub fn union(sides: [Vec<Row>; 2]) -> Vec<Row> {
    if sides.iter().all(|side| is_scalar(side)) {
        return sides.concat();
    }
    groups(sides.concat(), LabelSet::clone).into_iter().map(|(_, mut rows)| rows.remove(0)).collect()
}
