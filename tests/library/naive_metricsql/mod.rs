//! MetricsQL's operators and functions, held to a naive evaluator, with a file of twins for each family.
//!
//! Unlike PromQL, MetricsQL pairs whole series, and tells a series that is all holes from one that
//! is absent. So a value here is a list of series over the whole grid, in which NaN is a hole.

mod aggregations;
mod along_grid;
mod buckets;
mod labels;
mod operators;
mod rows;

use std::fmt;

use proptest::prelude::*;
use proptest::sample::select;
use windrow::kernels::{Rollup, Samples, reference};
use windrow::*;

use self::operators::{Matching, calculate, choose, either, is_comparison, union};
use self::rows::*;
use crate::support::*;

const WINDOW_MS: i64 = 20_000;

#[derive(Clone)]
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
    Call(Twin, Box<Expr>),
    Union(Box<Expr>, Box<Expr>),
    Binary {
        operator: &'static str,
        matching: Matching,
        fills: [Option<f64>; 2],
        left: Box<Expr>,
        right: Box<Expr>,
    },
}

/// Its text.
impl fmt::Debug for Expr {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Last { metric, job: None } => write!(f, "last_over_time({metric}[{WINDOW_MS}ms])"),
            // Two groups that overlap.
            Self::Last { metric, job: Some(job) } => {
                write!(f, "last_over_time({metric}{{job='{job}', i='1' or job='{job}'}}[{WINDOW_MS}ms])")
            }
            Self::Number(number) => write!(f, "{number}"),
            Self::Sum { by_job, inner } => {
                write!(f, "sum({inner:?}) by ({})", if *by_job { "job" } else { "" })
            }
            Self::Call((text, _), inner) => write!(f, "WITH (Q = {inner:?}) {text}"),
            // Without `vector`, `!=` would compare with each of its series.
            Self::Union(left, right) => write!(f, "vector(({left:?}, {right:?}))"),
            Self::Binary { operator, matching, fills, left, right } => {
                let matching = match matching {
                    Matching::Default => "",
                    Matching::OnJob => "on (job)",
                    Matching::OnJobGroupLeft => "on (job) group_left ()",
                    Matching::OnJobWithAll => "on (job) group_left (*) prefix 'p_'",
                };
                let fill = |side: usize| {
                    fills[side]
                        .map_or(String::new(), |fill| format!("fill_{}({fill})", ["left", "right"][side]))
                };
                write!(f, "({left:?}) {operator} {matching} {} {} ({right:?})", fill(0), fill(1))
            }
        }
    }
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
        Expr::Call((_, twin), ref inner) => twin(evaluate(inner, data, grid)?, grid),
        Expr::Union(ref left, ref right) => {
            Some(union([evaluate(left, data, grid)?, evaluate(right, data, grid)?]))
        }
        Expr::Binary { operator, matching, fills, ref left, ref right } => {
            let sides = [evaluate(left, data, grid)?, evaluate(right, data, grid)?];
            let is_filtered = matches!(**right, Expr::Binary { operator, .. } if is_comparison(operator));
            match operator {
                "and" | "if" | "unless" | "ifnot" | "default" => Some(choose(operator, matching, sides)),
                "or" => Some(either(matching, sides)),
                _ => calculate(operator, matching, fills, sides, is_filtered),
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

/// The answers of an instant query at each point.
fn answers(expr: &Expr, data: &[Series], points: Grid) -> Option<Table> {
    let mut all = Table::new();
    for (point, time) in points.times().enumerate() {
        for (labels, value) in answer(expr, data, grid(time, time, 300_000))? {
            all.entry(labels).or_insert_with(|| vec![None; points.points()])[point] = value[0];
        }
    }
    Some(all)
}

fn last() -> impl Strategy<Value = Expr> + Clone {
    (select(&["m", "n"][..]), prop::option::of(select(&["a", "b"][..])))
        .prop_map(|(metric, job)| Expr::Last { metric, job })
}

fn call(families: &[&[Twin]], inner: impl Strategy<Value = Expr> + 'static) -> BoxedStrategy<Expr> {
    (select(families.concat()), inner).prop_map(|(twin, inner)| Expr::Call(twin, inner.into())).boxed()
}

fn binary(
    operators: &'static [&'static str],
    matchings: &'static [Matching],
    fills: &'static [[Option<f64>; 2]],
    left: BoxedStrategy<Expr>,
    right: BoxedStrategy<Expr>,
) -> impl Strategy<Value = Expr> {
    (select(operators), select(matchings), select(fills), left, right).prop_map(
        |(operator, matching, fills, left, right)| Expr::Binary {
            operator,
            matching,
            fills,
            left: left.into(),
            right: right.into(),
        },
    )
}

/// Expressions whose values are exact. The higher `calls` is, the more of their nodes are functions.
fn expr(calls: u32) -> BoxedStrategy<Expr> {
    const CALCULATING: &[&str] = &["+", "-", ">", "> bool", "!="];
    const CHOOSING: &[&str] = &["and", "or", "if", "unless", "ifnot", "default"];
    const FILLS: &[[Option<f64>; 2]] =
        &[[None; 2], [None; 2], [None; 2], [Some(1.0), None], [None, Some(30.0)], [Some(2.0); 2]];
    let leaf = prop_oneof![5 => last(), calls => call(&[labels::ORDERED], last())];
    let exact = leaf.prop_recursive(3, 8, 2, move |inner| {
        let sum = (any::<bool>(), inner.clone())
            .prop_map(|(by_job, inner)| Expr::Sum { by_job, inner: inner.into() });
        let union =
            (inner.clone(), inner.clone()).prop_map(|(left, right)| Expr::Union(left.into(), right.into()));
        let number = select(&[20.0, 45.0][..]).prop_map(Expr::Number).boxed();
        let matchings =
            &[Matching::Default, Matching::OnJob, Matching::OnJobGroupLeft, Matching::OnJobWithAll];
        prop_oneof![
            1 => sum,
            1 => union,
            1 => binary(CALCULATING, matchings, FILLS, inner.clone(), inner.clone()),
            1 => binary(CHOOSING, &matchings[..2], &FILLS[..1], inner.clone(), inner.clone()),
            1 => binary(CALCULATING, &matchings[..1], FILLS, inner.clone(), number.clone()),
            1 => binary(CHOOSING, &matchings[..1], &FILLS[..1], inner.clone(), number),
            3 * calls => call(&[along_grid::EXACT, labels::EXACT, aggregations::EXACT], inner),
        ]
    });
    exact.boxed()
}

fn compare(expr: &Expr, data: &[Series], grid: Grid, mode: Mode) -> &'static str {
    let compiled = Plan::compile(Dialect::MetricsQl, [format!("{expr:?}")]).unwrap();
    let plan = Plan::from_json(&compiled.to_json()).unwrap();
    let want = if mode == Mode::PerPoint { answers(expr, data, grid) } else { answer(expr, data, grid) };
    match (Executor::new().mode(mode).run(&plan, &set(data), grid), want) {
        (Ok(got), Some(want)) => {
            assert_close(&table(&got.results()[0]), &want);
            if want.is_empty() { "empty" } else { "compared" }
        }
        (Err(Error::Matching { .. } | Error::DuplicateSeries { .. }), None) => "refused",
        (got, want) => panic!("{expr:?}: got {got:?}, want {want:?}"),
    }
}

/// In both modes, on a grid within the series or at their end, where they leave the lists of instant queries.
fn check(
    cases: u32,
    expr: impl Strategy<Value = Expr>,
    data: impl Strategy<Value = Vec<Series>>,
) -> Outcomes {
    let inputs = (
        expr,
        data,
        0..800_000_i64,
        select(&[20_000_i64, 70_000][..]),
        select(&[Mode::Range, Mode::PerPoint][..]),
    );
    count_outcomes(cases, inputs, |(expr, data, start, step, mode)| {
        let start = start - 200_000;
        compare(&expr, &data, grid(start, start + 6 * step, step), mode)
    })
}

#[test]
fn operators_give_what_the_naive_evaluator_does() {
    let outcomes = check(2_000, expr(0), random_series());
    assert!(outcomes.share("compared") > 0.5 && outcomes.share("refused") > 0.0, "{outcomes:?}");
}

#[test]
fn so_do_functions() {
    let rounding = call(&[along_grid::ROUNDING, aggregations::ROUNDING], expr(1));
    let outcomes = check(2_500, prop_oneof![3 => expr(2), 1 => rounding], random_series());
    assert!(outcomes.share("compared") > 0.4, "{outcomes:?}");
}

#[test]
fn so_do_the_functions_of_buckets() {
    const CLASSIC: [&str; 6] = ["le=1", "le=2", "le=4", "le=8", "le=+Inf", "le=3 job=b"];
    const RANGES: [&str; 6] = [
        "vmrange=0...1",
        "vmrange=1...2",
        "vmrange=4...8",
        "vmrange=8...9",
        "vmrange=2...+Inf job=b",
        "le=5 job=c",
    ];
    let data = (random_series(), select(&[CLASSIC, RANGES][..])).prop_map(|(all, buckets)| {
        all.into_iter()
            .zip(buckets)
            .map(|(own, bucket)| series(&format!("m {bucket}"), own.samples))
            .collect()
    });
    let outcomes = check(600, call(&[buckets::ROUNDING], Just(Expr::Last { metric: "m", job: None })), data);
    assert!(outcomes.share("compared") > 0.6, "{outcomes:?}");
}

#[test]
fn so_they_do_on_short_lived_series() {
    let modes = prop_oneof![5 => Just(Mode::Range), 1 => Just(Mode::PerPoint)];
    let inputs = (prop_oneof![expr(0), expr(1)], short_lived_series(), modes);
    let outcomes = count_outcomes(300, inputs, |(expr, data, mode)| compare(&expr, &data, hour(), mode));
    assert!(outcomes.share("compared") > 0.4, "{outcomes:?}");
}
