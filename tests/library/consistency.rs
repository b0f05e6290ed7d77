//! Random query text of both dialects gives one answer, however it is evaluated.

use proptest::prelude::*;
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

/// Counters that are scraped evenly for an hour, but for a few events: a late start, an end, an outage, a
/// reset, a spike. Most inner points of a subquery can then be shared.
fn mostly_steady_series() -> impl Strategy<Value = Vec<Series>> {
    type Events = Vec<(i64, i32)>;
    let one = (
        prop::collection::vec((0..240_i64, 0..8), 0..3),
        select(&[0_i64, 1, 90][..]),
        select(&[1.0, 0.37][..]),
    );
    let names = ["m job=a i=1", "m job=a i=2", "m job=b i=1", "n job=a i=1", "n job=b i=1"];
    prop::collection::vec(one, names.len()).prop_map(move |all| {
        let series_of = |((events, jitter, scale), labels): ((Events, i64, f64), &str)| {
            let mut samples: Vec<_> = (0..240)
                .map(|nth| (nth * 15_000 + nth * nth % 7 * jitter, (nth * nth / 9) as f64 * scale))
                .collect();
            for (scrape, event) in events {
                let time = scrape * 15_000;
                samples.retain(|sample| match event {
                    0 => sample.0 >= time,
                    1 => sample.0 < time,
                    2 => !(time..time + 20_000).contains(&sample.0),
                    3 => !(time..time + 800_000).contains(&sample.0),
                    _ => true,
                });
                let later = samples.iter().position(|sample| sample.0 >= time).unwrap_or(samples.len());
                match (event, &mut samples[later..]) {
                    (4, later @ [_, ..]) => {
                        let first = later[0].1;
                        for sample in later {
                            sample.1 -= first;
                        }
                    }
                    (5, [sample, ..]) => sample.1 = kernels::STALE_MARKER,
                    (6, [sample, ..]) => sample.1 = 1e17,
                    (7, [sample, ..]) => sample.1 = f64::INFINITY,
                    _ => {}
                }
            }
            series(labels, samples)
        };
        all.into_iter().zip(names).map(series_of).collect()
    })
}

#[test]
fn a_shared_subquery_gives_a_row_of_instant_queries() {
    const ROLLUPS: &[&str] = &[
        "X",
        "X offset 2m",
        "rate(X[1m])",
        "rate(X)",
        "rate(X[10s])",
        "increase(X[2m])",
        "irate(X[1m])",
        "delta(X[40s])",
        "changes(X[1m])",
        "max_over_time(X[1m])",
        "integrate(X[1m])",
        "increase_prometheus(X[1m])",
        "lifetime(X[1m])",
    ];
    const INNER: &[&str] = &[
        "M",
        "M",
        "sum(M) by (job)",
        "M * 2",
        "M + N",
        "sum(M) / sum(N)",
        "max(M) by (i) or N",
        "M unless N",
    ];
    const OUTER: &[&str] = &[
        "max_over_time",
        "sum_over_time",
        "count_over_time",
        "delta",
        "lag",
        "idelta",
        "default_rollup",
        "integrate",
    ];
    const WINDOWS: &[&str] =
        &["[10m:1m]", "[3m:20s]", "[20s:1m]", "[15m:]", "[:]", "[12m:7m]", "[5m:10s] offset 90s"];
    let query = (select(ROLLUPS), select(INNER), select(OUTER), select(WINDOWS)).prop_map(
        |(rollup, inner, outer, window)| {
            let inner = inner.replace('M', &rollup.replace('X', "m")).replace('N', &rollup.replace('X', "n"));
            format!("{outer}(({inner}){window})")
        },
    );
    let inputs = (query, mostly_steady_series(), -200_000..3_600_000_i64, select(&[30_000_i64, 77_000][..]));
    let outcomes = count_outcomes(500, inputs, |(query, data, start, step)| {
        let plan = Plan::compile(Dialect::MetricsQl, [query]).unwrap();
        let data = set(&data);
        let points = grid(start, start + 11 * step, step);
        match (Executor::new().mode(Mode::PerPoint).run(&plan, &data, points), instants(&plan, &data, points))
        {
            (Ok(got), Ok(want)) => {
                assert_within(&table(&got.results()[0]), &want, 1e-9, 1e-7);
                if got.statistics().scans() <= 2 { "shared" } else { "repeated" }
            }
            (Err(_), Err(_)) => "refused",
            (got, want) => panic!("got {got:?}, want {want:?}"),
        }
    });
    assert!(outcomes.share("shared") > 0.5 && outcomes.share("repeated") > 0.02, "{outcomes:?}");
}
