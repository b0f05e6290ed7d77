//! Random query text of both dialects gives one answer, however it is evaluated.

use proptest::sample::select;
use windrow::*;

use crate::random_queries::query;
use crate::support::*;

fn instants(plan: &Plan, data: &SeriesSet, grid: Grid) -> Result<Table> {
    let mut all = Table::new();
    for (point, time) in grid.times().enumerate() {
        for (labels, value) in table(&Executor::new().run_instant(plan, data, time)?.results()[0]) {
            all.entry(labels).or_insert_with(|| vec![None; grid.points()])[point] = value[0];
        }
    }
    Ok(all)
}

fn is_conflict(error: &Error) -> bool {
    matches!(error, Error::Matching { .. } | Error::DuplicateSeries { .. })
}

/// The inner expression and the step of each subquery that [`query`] wrote.
fn subqueries(query: &str) -> impl Iterator<Item = (&str, i64)> {
    query.match_indices("[1m:").map(|(end, opening)| {
        let mut depth = 0;
        let start = query[..end].rfind(|c| {
            depth += i32::from(c == ')') - i32::from(c == '(');
            depth == 0
        });
        let (seconds, _) = query[end + opening.len()..].split_once('s').unwrap();
        (&query[start.unwrap()..end], seconds.parse::<i64>().unwrap() * 1_000)
    })
}

/// Whether the inner expression of a PromQL subquery has a conflict somewhere on its steps.
fn conflicts_in_a_subquery(query: &str, data: &SeriesSet, outer: Grid) -> bool {
    subqueries(query).any(|(inner, step)| {
        // The offsets of nested subqueries reach this far.
        let steps = grid(-2_400_000 / step * step, 2_400_000, step);
        outer.times().any(|end| {
            let plan = promql(&inner.replace("@ end()", &format!("@ {}", end as f64 / 1e3)));
            Executor::new().run(&plan, data, steps).is_err_and(|error| is_conflict(&error))
        })
    })
}

fn compare(dialect: Dialect, query: &str, data: &SeriesSet, grid: Grid) -> &'static str {
    let plan = Plan::compile(dialect, [query]).unwrap();
    for source in [data, &set(&[])] {
        assert!(Executor::new().run(&plan, source, grid).err().is_none_or(|error| is_conflict(&error)));
    }
    let want = instants(&plan, data, grid);
    let mut outcome = match &want {
        Ok(table) if table.is_empty() => "empty",
        Ok(_) => "compared",
        Err(_) => "refused",
    };
    let per_point = Executor::new().mode(Mode::PerPoint).run(&plan, data, grid);
    for got in [per_point, stream::replay(&Executor::new(), &plan, data, grid)] {
        match (&got, &want) {
            (Ok(got), Ok(want)) => assert_close(&table(&got.results()[0]), want),
            (Err(got), Err(want)) => assert!(is_conflict(got) && is_conflict(want), "{got}; {want}"),
            // A PromQL subquery runs on one grid for all points, so it may meet a conflict that no
            // point's window holds. And there, equal labels conflict only if they meet at a step.
            (Err(error), Ok(_)) | (Ok(_), Err(error @ Error::DuplicateSeries { .. })) => {
                assert!(dialect == Dialect::PromQl && is_conflict(error), "{error}");
                assert!(conflicts_in_a_subquery(query, data, grid), "{error}");
                outcome = "excused";
            }
            (Ok(_), Err(error)) => panic!("only the instant queries fail: {error}"),
        }
    }
    outcome
}

#[test]
fn per_point_mode_and_the_runtime_give_a_row_of_instant_queries() {
    let inputs = (query(), random_series(), 0..300_000_i64, select(&[20_000_i64, 170_000][..]));
    let outcomes = count_outcomes(2_000, inputs, |((dialect, query), data, start, step)| {
        compare(dialect, &query, &set(&data), grid(start, start + 4 * step, step))
    });
    assert!(outcomes.share("compared") > 0.4 && outcomes.share("excused") < 0.01, "{outcomes:?}");
}
