//! A naive PromQL evaluator: a tree, one instant at a time, on the kernels' reference.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt;

use windrow::kernels::{Rollup, Samples, reference};
use windrow::*;

use crate::support::{LabelSet, Series, Table};

#[derive(Clone, Debug)]
pub enum Expr {
    /// The instant selector if the function is [`Function::InstantSelector`].
    Rollup {
        function: Function,
        metric: &'static str,
        window: i64,
        offset: i64,
    },
    Subquery {
        function: Function,
        inner: Box<Expr>,
        window: i64,
        step: i64,
        offset: i64,
    },
    Aggregate {
        name: &'static str,
        by: bool,
        label: &'static str,
        inner: Box<Expr>,
    },
    WithNumber {
        operator: &'static str,
        inner: Box<Expr>,
        number: f64,
    },
    /// With `on (job)` if `on_job`.
    Binary {
        operator: &'static str,
        on_job: bool,
        left: Box<Expr>,
        right: Box<Expr>,
    },
}

const QUANTILE: f64 = 0.75;

impl fmt::Display for Expr {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut call = |function: Function, range: String| match function {
            Function::QuantileOverTime => write!(f, "{function}({QUANTILE}, {range})"),
            Function::PredictLinear => write!(f, "{function}({range}, {QUANTILE})"),
            Function::DoubleExponentialSmoothing => write!(f, "{function}({range}, {QUANTILE}, {QUANTILE})"),
            _ => write!(f, "{function}({range})"),
        };
        match self {
            Self::Rollup { function: Function::InstantSelector, metric, offset, .. } => {
                write!(f, "{metric} offset {offset}ms")
            }
            Self::Rollup { function, metric, window, offset } => {
                call(*function, format!("{metric}[{window}ms] offset {offset}ms"))
            }
            Self::Subquery { function, inner, window, step, offset } => {
                call(*function, format!("({inner})[{window}ms:{step}ms] offset {offset}ms"))
            }
            Self::Aggregate { name, by, label, inner } => {
                write!(f, "{name} {} ({label}) ({inner})", if *by { "by" } else { "without" })
            }
            Self::WithNumber { operator, inner, number } => write!(f, "({inner}) {operator} {number}"),
            Self::Binary { operator, on_job, left, right } => {
                write!(f, "({left}) {operator} {} ({right})", if *on_job { "on (job)" } else { "" })
            }
        }
    }
}

type Vector = BTreeMap<LabelSet, f64>;

/// `None` if the query must fail.
pub fn evaluate(expr: &Expr, data: &[Series], grid: Grid) -> Option<Table> {
    let mut table = Table::new();
    for (point, time) in grid.times().enumerate() {
        for (labels, value) in at(expr, data, time)? {
            table.entry(labels).or_insert_with(|| vec![None; grid.points()])[point] = Some(value);
        }
    }
    Some(table)
}

fn roll_up(function: Function, samples: &[(i64, f64)], time: i64, window: i64, offset: i64) -> Option<f64> {
    let (timestamps, values): (Vec<i64>, Vec<f64>) = samples.iter().copied().unzip();
    let builder =
        Rollup::builder(Dialect::PromQl, function, Grid::new(time, time, 1).unwrap()).offset(offset);
    let builder = if function == Function::InstantSelector { builder } else { builder.window(window) };
    let parameters = Dialect::PromQl.signature(function).unwrap().arguments().len() - 1;
    let rollup = (0..parameters).fold(builder, |builder, _| builder.parameter(QUANTILE)).build().unwrap();
    reference::evaluate(&rollup, Samples::new(&timestamps, &values, TimeUnit::Milliseconds).unwrap()).unwrap()
        [0]
}

fn keep(labels: &LabelSet, kept: impl Fn(&str) -> bool) -> LabelSet {
    labels.iter().filter(|(name, _)| kept(name)).map(|(name, value)| (name.clone(), value.clone())).collect()
}

fn distinct(series: impl IntoIterator<Item = (LabelSet, f64)>) -> Option<Vector> {
    let mut vector = Vector::new();
    series.into_iter().all(|(labels, value)| vector.insert(labels, value).is_none()).then_some(vector)
}

fn at(expr: &Expr, data: &[Series], time: i64) -> Option<Vector> {
    let named = |function: Function, labels: &LabelSet| {
        keep(labels, |name| name != METRIC_NAME || Dialect::PromQl.signature(function).unwrap().keeps_name())
    };
    match *expr {
        Expr::Rollup { function, metric, window, offset } => {
            let selected = data.iter().filter(|series| series.labels[METRIC_NAME] == metric);
            distinct(selected.filter_map(|series| {
                Some((
                    named(function, &series.labels),
                    roll_up(function, &series.samples, time, window, offset)?,
                ))
            }))
        }
        Expr::Subquery { function, ref inner, window, step, offset } => {
            let mut series = BTreeMap::<LabelSet, Vec<(i64, f64)>>::new();
            for inner_time in ((time - offset - window).div_euclid(step) + 1
                ..=(time - offset).div_euclid(step))
                .map(|nth| nth * step)
            {
                for (labels, value) in at(inner, data, inner_time)? {
                    series.entry(labels).or_default().push((inner_time, value));
                }
            }
            distinct(series.iter().filter_map(|(labels, samples)| {
                Some((named(function, labels), roll_up(function, samples, time, window, offset)?))
            }))
        }
        Expr::Aggregate { name, by, label, ref inner } => {
            let mut groups = BTreeMap::<LabelSet, Vec<(i64, f64)>>::new();
            for (nth, (labels, value)) in (1..).zip(at(inner, data, time)?) {
                groups
                    .entry(keep(&labels, |name| name != METRIC_NAME && (name == label) == by))
                    .or_default()
                    .push((nth, value));
            }
            let function = Function::from_name(&format!("{name}_over_time")).unwrap();
            Some(
                groups
                    .into_iter()
                    .map(|(labels, values)| (labels, roll_up(function, &values, 1_000, 1_000, 0).unwrap()))
                    .collect(),
            )
        }
        Expr::WithNumber { operator, ref inner, number } => {
            let results = at(inner, data, time)?
                .into_iter()
                .filter_map(|(labels, value)| combine(operator, &labels, value, number));
            distinct(results)
        }
        Expr::Binary { operator, on_job, ref left, ref right } => {
            binary(operator, on_job, at(left, data, time)?, at(right, data, time)?)
        }
    }
}

fn combine(operator: &str, labels: &LabelSet, left: f64, right: f64) -> Option<(LabelSet, f64)> {
    let unnamed = keep(labels, |name| name != METRIC_NAME);
    match operator {
        "+" => Some((unnamed, left + right)),
        "*" => Some((unnamed, left * right)),
        "> bool" => Some((unnamed, f64::from(left > right))),
        _ => (left > right).then(|| (labels.clone(), left)),
    }
}

fn binary(operator: &str, on_job: bool, left: Vector, right: Vector) -> Option<Vector> {
    let key =
        |labels: &LabelSet| keep(labels, |name| if on_job { name == "job" } else { name != METRIC_NAME });
    let keys = |side: &Vector| side.keys().map(key).collect::<BTreeSet<_>>();
    let left_keys = keys(&left);
    let right_keys = keys(&right);
    match operator {
        "and" | "unless" => distinct(
            left.into_iter().filter(|(labels, _)| right_keys.contains(&key(labels)) == (operator == "and")),
        ),
        "or" => distinct(
            left.into_iter().chain(right.into_iter().filter(|(labels, _)| !left_keys.contains(&key(labels)))),
        ),
        _ if left.is_empty() || right.is_empty() => Some(Vector::new()),
        _ => {
            let partners = distinct(right.iter().map(|(labels, &value)| (key(labels), value)))?;
            let matched: Vec<_> =
                left.iter().filter(|(labels, _)| partners.contains_key(&key(labels))).collect();
            distinct(matched.iter().map(|&(labels, &value)| (key(labels), value)))?;
            let results = matched.into_iter().filter_map(|(labels, &value)| {
                combine(
                    operator,
                    &keep(labels, |name| !on_job || name == "job"),
                    value,
                    partners[&key(labels)],
                )
            });
            distinct(results)
        }
    }
}
