//! MetricsQL's operators, held to a naive evaluator.
//!
//! Unlike PromQL, MetricsQL pairs whole series, and tells a series that is all holes from one that
//! is absent. So a value here is a list of series over the whole grid, in which NaN is a hole.

use std::fmt;

use proptest::prelude::*;
use proptest::sample::select;
use windrow::kernels::{Rollup, Samples, reference};
use windrow::*;

use crate::support::*;

const WINDOW_MS: i64 = 20_000;

#[derive(Clone, Debug)]
enum Expr {
    /// The last values of the series of a metric, or of one job of it.
    Last {
        metric: &'static str,
        job: Option<&'static str>,
    },
    Number(f64),
    Sum {
        by_job: bool,
        inner: Box<Expr>,
    },
    Binary {
        operator: &'static str,
        matching: Matching,
        left: Box<Expr>,
        right: Box<Expr>,
    },
}

#[derive(Clone, Copy, Debug, PartialEq)]
enum Matching {
    Default,
    OnJob,
    OnJobGroupLeft,
}

impl fmt::Display for Expr {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Last { metric, job } => {
                write!(f, "last_over_time({metric}{{job=~'{}'}}[{WINDOW_MS}ms])", job.unwrap_or(".*"))
            }
            Self::Number(number) => write!(f, "{number}"),
            Self::Sum { by_job, inner } => {
                write!(f, "sum({inner}) by ({})", if *by_job { "job" } else { "" })
            }
            Self::Binary { operator, matching, left, right } => {
                let matching = match matching {
                    Matching::Default => "",
                    Matching::OnJob => "on (job)",
                    Matching::OnJobGroupLeft => "on (job) group_left ()",
                };
                write!(f, "({left}) {operator} {matching} ({right})")
            }
        }
    }
}

type Row = (LabelSet, Vec<f64>);

fn has_value(row: &Row) -> bool {
    row.1.iter().any(|value| !value.is_nan())
}

fn is_comparison(operator: &str) -> bool {
    operator.starts_with(['>', '!'])
}

fn is_scalar(rows: &[Row]) -> bool {
    matches!(rows, [(labels, _)] if labels.is_empty())
}

fn keep(labels: &LabelSet, is_kept: impl Fn(&str) -> bool) -> LabelSet {
    let mut labels = labels.clone();
    labels.retain(|name, _| is_kept(name));
    labels
}

fn key(labels: &LabelSet, matching: Matching) -> LabelSet {
    keep(labels, |name| if matching == Matching::Default { name != METRIC_NAME } else { name == "job" })
}

/// The rows with each key, in the order in which the keys first appear.
fn groups(rows: Vec<Row>, key_of: impl Fn(&LabelSet) -> LabelSet) -> Vec<(LabelSet, Vec<Row>)> {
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

/// `None` if the query must fail.
fn evaluate(expr: &Expr, data: &[Series], grid: Grid) -> Option<Vec<Row>> {
    match *expr {
        Expr::Last { metric, job } => {
            let visible = grid.start() - WINDOW_MS.max(grid.step())..=grid.end();
            let selected = data.iter().filter(|series| {
                series.labels[METRIC_NAME] == metric
                    && job.is_none_or(|job| series.labels["job"] == job)
                    && series.samples.iter().any(|(time, _)| visible.contains(time))
            });
            Some(selected.map(|series| (series.labels.clone(), last_values(series, grid))).collect())
        }
        Expr::Number(number) => Some(vec![(LabelSet::new(), vec![number; grid.points()])]),
        Expr::Sum { by_job, ref inner } => {
            let mut rows = evaluate(inner, data, grid)?;
            // A sum that is folded while the samples are read also gives the groups that have no value.
            if !matches!(**inner, Expr::Last { .. }) {
                rows.retain(has_value);
            }
            let groups = groups(rows, |labels| keep(labels, |name| by_job && name == "job"));
            let sum = |rows: &[Row], point: usize| {
                let values = rows.iter().map(|row| row.1[point]).filter(|value| !value.is_nan());
                values.reduce(|sum, value| sum + value).unwrap_or(f64::NAN)
            };
            let sums = |rows: &[Row]| (0..grid.points()).map(|point| sum(rows, point)).collect();
            Some(groups.into_iter().map(|(labels, rows)| (labels, sums(&rows))).collect())
        }
        Expr::Binary { operator, matching, ref left, ref right } => {
            let sides = [evaluate(left, data, grid)?, evaluate(right, data, grid)?];
            let is_filtered = matches!(**right, Expr::Binary { operator, .. } if is_comparison(operator));
            match operator {
                "and" | "if" | "unless" | "ifnot" | "default" => Some(choose(operator, matching, sides)),
                "or" => Some(either(matching, sides)),
                _ => calculate(operator, matching, sides, is_filtered),
            }
        }
    }
}

fn last_values(series: &Series, grid: Grid) -> Vec<f64> {
    let (timestamps, values): (Vec<i64>, Vec<f64>) = series.samples.iter().copied().unzip();
    let rollup = Rollup::builder(Dialect::MetricsQl, Function::LastOverTime, grid).window(WINDOW_MS);
    let samples = Samples::new(&timestamps, &values, TimeUnit::Milliseconds).unwrap();
    let points = reference::evaluate(&rollup.build().unwrap(), samples).unwrap();
    points.into_iter().map(|point| point.unwrap_or(f64::NAN)).collect()
}

/// The operators that choose points of the left side, or fill its holes.
fn choose(operator: &str, matching: Matching, [left, right]: [Vec<Row>; 2]) -> Vec<Row> {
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
fn either(matching: Matching, [left, right]: [Vec<Row>; 2]) -> Vec<Row> {
    let mut result: Vec<Row> = left.iter().filter(|row| has_value(row)).cloned().collect();
    for mut row in right {
        let partners: Vec<_> =
            left.iter().filter(|other| key(&other.0, matching) == key(&row.0, matching)).collect();
        for (point, value) in row.1.iter_mut().enumerate() {
            if partners.iter().any(|partner| !partner.1[point].is_nan()) {
                *value = f64::NAN;
            }
        }
        match result.iter_mut().find(|kept| kept.0 == row.0).filter(|_| !partners.is_empty()) {
            Some(twin) => *twin = merged(&[twin.clone(), row]).unwrap(),
            None if partners.is_empty() || has_value(&row) => result.push(row),
            None => {}
        }
    }
    result
}

/// Arithmetic and comparisons. If the right side `is_filtered` by a comparison, its holes match nothing.
fn calculate(
    operator: &str,
    matching: Matching,
    mut sides: [Vec<Row>; 2],
    is_filtered: bool,
) -> Option<Vec<Row>> {
    if !is_comparison(operator) {
        sides.iter_mut().for_each(|side| side.retain(has_value));
    }
    let value = |(&left, &right): (&f64, &f64)| match operator {
        "+" => left + right,
        "-" => left - right,
        _ if left.is_nan() || right.is_nan() && is_filtered => f64::NAN,
        "> bool" => f64::from(left > right),
        ">" if left > right => left,
        "!=" if left != right => left,
        _ => f64::NAN,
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
    let right = groups(right, |labels| key(labels, matching));
    let mut result = Vec::new();
    for (key, rows) in groups(left, |labels| key(labels, matching)) {
        let Some((_, partners)) = right.iter().find(|group| group.0 == key) else { continue };
        let partner = merged(partners)?;
        match matching {
            Matching::Default => result.push(combine(&rows[0].0, &merged(&rows)?, &partner)),
            Matching::OnJob => result.push(combine(&key, &merged(&rows)?, &partner)),
            Matching::OnJobGroupLeft => result.extend(rows.iter().map(|row| combine(&row.0, row, &partner))),
        }
    }
    Some(result)
}

/// Several series with one key are one series if each overlaps the rest in at most two points.
fn merged(rows: &[Row]) -> Option<Row> {
    let mut first = rows[0].clone();
    for (_, values) in rows[1..].iter().rev() {
        let mut overlaps = 0;
        for (kept, &value) in first.1.iter_mut().zip(values).filter(|(_, value)| !value.is_nan()) {
            overlaps += usize::from(!kept.is_nan());
            *kept = value;
        }
        if overlaps > 2 {
            return None;
        }
    }
    Some(first)
}

fn answer(expr: &Expr, data: &[Series], grid: Grid) -> Option<Table> {
    let mut table = Table::new();
    for (labels, values) in evaluate(expr, data, grid)?.into_iter().filter(has_value) {
        let points = values.into_iter().map(|value| Some(value).filter(|value| !value.is_nan())).collect();
        if table.insert(labels, points).is_some() {
            return None;
        }
    }
    Some(table)
}

fn expr() -> impl Strategy<Value = Expr> {
    const CALCULATING: &[&str] = &["+", "-", ">", "> bool", "!="];
    const CHOOSING: &[&str] = &["and", "or", "if", "unless", "ifnot", "default"];
    let job = prop::option::of(select(&["a", "b"][..]));
    let last = (select(&["m", "n"][..]), job).prop_map(|(metric, job)| Expr::Last { metric, job });
    last.prop_recursive(3, 8, 2, |inner| {
        let binary = |operators, matchings: &'static [Matching], right: BoxedStrategy<Expr>| {
            (select(operators), select(matchings), inner.clone(), right).prop_map(
                |(operator, matching, left, right)| Expr::Binary {
                    operator,
                    matching,
                    left: left.into(),
                    right: right.into(),
                },
            )
        };
        let number = select(&[20.0, 45.0][..]).prop_map(Expr::Number).boxed();
        prop_oneof![
            (any::<bool>(), inner.clone())
                .prop_map(|(by_job, inner)| Expr::Sum { by_job, inner: inner.into() }),
            binary(
                CALCULATING,
                &[Matching::Default, Matching::OnJob, Matching::OnJobGroupLeft],
                inner.clone()
            ),
            binary(CHOOSING, &[Matching::Default, Matching::OnJob], inner.clone()),
            binary(CALCULATING, &[Matching::Default], number.clone()),
            binary(CHOOSING, &[Matching::Default], number),
        ]
    })
}

fn compare(expr: &Expr, data: &[Series], grid: Grid) -> &'static str {
    let plan = Plan::compile(Dialect::MetricsQl, [expr.to_string()]).unwrap();
    match (Executor::new().run(&plan, &set(data), grid), answer(expr, data, grid)) {
        (Ok(got), Some(want)) => {
            assert_eq!(table(&got.results()[0]), want, "{expr}");
            if want.is_empty() { "empty" } else { "compared" }
        }
        (Err(Error::Matching { .. } | Error::DuplicateSeries { .. }), None) => "refused",
        (got, want) => panic!("{expr}: got {got:?}, want {want:?}"),
    }
}

#[test]
fn operators_give_what_the_naive_evaluator_does() {
    let outcomes = count_outcomes(1_500, (expr(), random_series(), 0..500_000_i64), |(expr, data, start)| {
        compare(&expr, &data, grid(start, start + 120_000, 20_000))
    });
    assert!(outcomes.share("compared") > 0.5 && outcomes.share("refused") > 0.0, "{outcomes:?}");
}

#[test]
fn so_they_do_on_short_lived_series() {
    let outcomes =
        count_outcomes(300, (expr(), short_lived_series()), |(expr, data)| compare(&expr, &data, hour()));
    assert!(outcomes.share("compared") > 0.4, "{outcomes:?}");
}
