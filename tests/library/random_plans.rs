//! Random queries against the naive evaluator, through a plan file, and in any batches.

use proptest::prelude::*;
use proptest::sample::select;
use windrow::Function::*;
use windrow::*;

use crate::naive::{self, Expr};
use crate::support::*;

/// The functions whose results on the test's values are exact, so that they can be compared on.
const EXACT: &[Function] =
    &[SumOverTime, MaxOverTime, MinOverTime, CountOverTime, LastOverTime, Changes, Idelta, QuantileOverTime];

fn expression() -> impl Strategy<Value = Expr> {
    let window = || select(&[10_000_i64, 45_000, 120_000][..]);
    let offset = || select(&[0_i64, 0, 20_000, -7_500][..]);
    let leaf = (select([EXACT, &[InstantSelector; 4]].concat()), select(&["m", "n"][..]), window(), offset())
        .prop_map(|(function, metric, window, offset)| Expr::Rollup { function, metric, window, offset });
    leaf.prop_recursive(3, 8, 2, move |inner| {
        let inner = inner.prop_map(Box::new);
        prop_oneof![
            (select(EXACT), inner.clone(), window(), select(&[15_000_i64, 40_000][..]), offset()).prop_map(
                |(function, inner, window, step, offset)| Expr::Subquery {
                    function,
                    inner,
                    window,
                    step,
                    offset
                }
            ),
            (
                select(&["sum", "min", "max", "count"][..]),
                any::<bool>(),
                select(&["job", "i"][..]),
                inner.clone()
            )
                .prop_map(|(name, by, label, inner)| Expr::Aggregate { name, by, label, inner }),
            (select(&["+", "*", ">", "> bool"][..]), inner.clone(), select(&[0.5, 2.0, 20.0][..]))
                .prop_map(|(operator, inner, number)| Expr::WithNumber { operator, inner, number }),
            (
                select(&["+", ">", "> bool", "and", "or", "unless"][..]),
                prop::bool::weighted(0.3),
                inner.clone(),
                inner
            )
                .prop_map(|(operator, on_job, left, right)| Expr::Binary {
                    operator,
                    on_job,
                    left,
                    right
                }),
        ]
    })
}

/// A source that yields its samples in batches of these sizes, cutting series anywhere.
pub struct Batched(pub Vec<SeriesSet>);

impl Batched {
    pub fn new(data: &[Series], sizes: &[usize]) -> Self {
        let rows: Vec<Series> = data
            .iter()
            .flat_map(|series| {
                series
                    .samples
                    .iter()
                    .map(|&sample| Series { labels: series.labels.clone(), samples: vec![sample] })
            })
            .collect();
        let mut rest = &rows[..];
        Self(
            sizes
                .iter()
                .cycle()
                .map_while(|&size| {
                    rest.split_off(..size.min(rest.len())).filter(|rows| !rows.is_empty()).map(set)
                })
                .collect(),
        )
    }
}

impl Source for Batched {
    fn scan(&self, _: &ScanRequest<'_>) -> Result<Batches<'_>> {
        Ok(Box::new(self.0.iter().cloned().map(Ok)))
    }
}

/// Whether the inner expression of a subquery in `expr` has a conflict somewhere on its steps.
fn conflicts_in_a_subquery(expr: &Expr, data: &[Series]) -> bool {
    match expr {
        Expr::Rollup { .. } => false,
        Expr::Subquery { inner, step, .. } => {
            // This starts at a multiple of every step before the samples, and ends after every grid.
            let steps = grid(-120_000, 840_000, *step);
            naive::evaluate(inner, data, steps).is_none() || conflicts_in_a_subquery(inner, data)
        }
        Expr::Aggregate { inner, .. } | Expr::WithNumber { inner, .. } => {
            conflicts_in_a_subquery(inner, data)
        }
        Expr::Binary { left, right, .. } => {
            conflicts_in_a_subquery(left, data) || conflicts_in_a_subquery(right, data)
        }
    }
}

fn check_plan(queries: &[Expr], data: &[Series], grid: Grid, sizes: &[usize]) -> Result<(), TestCaseError> {
    let compiled = Plan::compile(Dialect::PromQl, queries.iter().map(Expr::to_string)).unwrap();
    let plan = Plan::from_json(&compiled.to_json()).unwrap();
    prop_assert_eq!(plan.to_json(), compiled.to_json());

    let expected = |data: &[Series]| -> Option<Vec<Table>> {
        queries.iter().map(|query| naive::evaluate(query, data, grid)).collect()
    };
    let on_nothing: Vec<Table> = match Executor::new().run(&plan, &set(&[]), grid) {
        Ok(answer) => answer.results().iter().map(table).collect(),
        Err(_) => Vec::new(),
    };
    prop_assert_eq!(exact(&on_nothing), exact(&expected(&[]).unwrap_or_default()));

    match (Executor::new().run(&plan, &set(data), grid), expected(data)) {
        (Ok(answer), Some(want)) => {
            let got: Vec<Table> = answer.results().iter().map(table).collect();
            for (got, want) in got.iter().zip(&want) {
                assert_close(got, want);
            }
            prop_assert_eq!(exact(&run(&plan, &Batched::new(data, sizes), grid)), exact(&got));
        }
        (Ok(_), None) => prop_assert!(false, "it should fail"),
        // A subquery runs on one grid for all points, and so may meet a conflict that no point's window
        // holds.
        (Err(error), want) => {
            prop_assert!(matches!(error, Error::Matching { .. } | Error::DuplicateSeries { .. }), "{error}");
            prop_assert!(
                want.is_none() || queries.iter().any(|query| conflicts_in_a_subquery(query, data)),
                "{error}"
            );
        }
    }
    Ok(())
}

proptest! {
    #![proptest_config(config(200))]

    #[test]
    fn plans_agree_with_the_naive_evaluator(
        queries in prop::collection::vec(expression(), 1..4),
        data in random_series(),
        (start, points, step) in (0..500_000_i64, 0..8_i64, select(&[5_000_i64, 37_000][..])),
        sizes in prop::collection::vec(1..90_usize, 1..4),
    ) {
        check_plan(&queries, &data, grid(start, start + points * step, step), &sizes)?;
    }
}

#[test]
fn plans_of_short_lived_series_agree_with_the_naive_evaluator() {
    let outcomes = count_outcomes(250, (expression(), short_lived_series()), |(query, data)| {
        match (
            Executor::new().run(&promql(&query.to_string()), &set(&data), hour()),
            naive::evaluate(&query, &data, hour()),
        ) {
            (Ok(got), Some(want)) => {
                assert_close(&table(&got.results()[0]), &want);
                if want.is_empty() { "empty" } else { "compared" }
            }
            (Ok(_), None) => panic!("{query} should fail"),
            (Err(error), want) => {
                assert!(want.is_none() || query.to_string().contains(':'), "{query}: {error}");
                "refused"
            }
        }
    });
    assert!(outcomes.share("compared") > 0.5, "{outcomes:?}");
}
