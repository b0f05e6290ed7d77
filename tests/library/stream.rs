//! The ingestion runtime gives the query-time answer, or a typed error.

use proptest::prelude::*;
use proptest::sample::select;
use windrow::plan::*;
use windrow::stream::{Reason, Runtime, replay};
use windrow::workload::{Query, Workload};
use windrow::*;

use crate::naive::{self, Expr};
use crate::support::*;

fn plan_of(keep_raw_data: bool, queries: impl IntoIterator<Item = Query>) -> Plan {
    queries
        .into_iter()
        .fold(Workload::new(Dialect::PromQl).keep_raw_data(keep_raw_data), Workload::query)
        .plan()
        .unwrap()
        .0
}

fn minutely(query: &str) -> Plan {
    plan_of(false, [Query::new(query).every_ms(60_000)])
}

/// The samples of `data` whose times pass `test`.
fn part(data: &[Series], test: impl Fn(i64) -> bool) -> SeriesSet {
    let kept =
        |series: &Series| series.samples.iter().rev().copied().filter(|&(time, _)| test(time)).collect();
    set(&data
        .iter()
        .map(|series| Series { labels: series.labels.clone(), samples: kept(series) })
        .collect::<Vec<_>>())
}

/// Holds a read of the only query to what the samples of `data` give.
#[track_caller]
fn assert_reads_right(runtime: &Runtime, data: &[Series], time: i64) {
    let want = &run(&promql(&runtime.plan().query_texts()[0]), &set(data), grid(time, time, 1))[0];
    assert_eq!(want.len(), data.len());
    assert_close(&table(&runtime.evaluate_at(0, time).unwrap().results()[0]), want);
}

fn reason(outcome: Result<Answer>) -> Reason {
    match outcome {
        Err(Error::Unavailable(unavailable)) => unavailable.reason,
        other => panic!("{other:?}"),
    }
}

#[test]
fn queries_every_10_and_15_seconds_are_right_at_each_evaluation() {
    let inner = |function| Box::new(Expr::Rollup { function, metric: "m", window: 60_000, offset: 0 });
    let queries = [Function::Rate, Function::SumOverTime].map(|function| Expr::Aggregate {
        name: "sum",
        by: true,
        label: "job",
        inner: inner(function),
    });
    let readers: Vec<(&Expr, i64)> =
        queries.iter().flat_map(|query| [(query, 10_000), (query, 15_000)]).collect();
    let plan =
        plan_of(false, readers.iter().map(|(query, every)| Query::new(query.to_string()).every_ms(*every)));
    let data = counters(6, 60);
    let mut runtime = Runtime::builder(plan, 0).build().unwrap();
    for now in (0..=180_000).step_by(5_000) {
        runtime.push(&part(&data, |time| now - 5_000 < time && time <= now)).unwrap();
        runtime.advance(now).unwrap();
        assert_eq!(runtime.usage().raw_samples, 0);
        for (number, (query, _)) in
            readers.iter().enumerate().filter(|(_, (_, every))| now >= 120_000 && now % every == 0)
        {
            let got = runtime.evaluate_at(number, now).unwrap();
            assert_close(
                &table(&got.results()[0]),
                &naive::evaluate(query, &data, grid(now, now, 1)).unwrap(),
            );
        }
    }
}

#[test]
fn what_is_not_stored_is_an_error_that_names_node_width_and_time() {
    let mut runtime = Runtime::builder(minutely("rate(m[2m])"), 30_000).build().unwrap();
    let data = counters(2, 200);
    runtime.push(&set(&data)).unwrap();
    runtime.advance(200_000).unwrap();
    assert_reads_right(&runtime, &data, 180_000);
    let error = runtime.evaluate_at(0, 190_000).unwrap_err().to_string();
    assert_eq!(
        error,
        "node 1 (panes of 1m) cannot be read at 1970-01-01T00:03:10Z: that is not a boundary of its panes"
    );
    assert_eq!(reason(runtime.evaluate(0, grid(180_000, 200_000, 10_000))), Reason::OffBoundary);
    assert_eq!(reason(runtime.evaluate_at(0, 240_000)), Reason::NotClosed);
    assert_eq!(reason(runtime.evaluate_at(0, 120_000)), Reason::NeverBuilt);
    runtime.advance(600_000).and(runtime.advance(660_000)).unwrap();
    assert_reads_right(&runtime, &data, 600_000);
    assert_eq!(reason(runtime.evaluate_at(0, 540_000)), Reason::Evicted);
}

#[test]
fn raw_samples_are_kept_as_long_as_the_plan_says() {
    let plan = Plan::compile(Dialect::PromQl, ["rate(m[1m])"]).unwrap();
    let data = counters(1, 1_000);
    let mut runtime = Runtime::builder(plan, 0).build().unwrap();
    for now in (0..4_000_000).step_by(10_000) {
        runtime
            .push(&part(&data, |time| now - 10_000 < time && time <= now))
            .and(runtime.advance(now))
            .unwrap();
        assert!(runtime.usage().raw_samples <= 17);
    }
    assert_reads_right(&runtime, &data, 3_985_123);
    assert_eq!(reason(runtime.evaluate_at(0, 3_900_000)), Reason::Evicted);
    assert_eq!(reason(runtime.evaluate_at(0, 3_990_001)), Reason::NotClosed);
}

#[test]
fn late_samples_are_counted_and_handed_back() {
    let mut runtime =
        Runtime::builder(minutely("sum_over_time(m[1m])"), 0).lateness_ms(20_000).build().unwrap();
    runtime.advance(50_000).unwrap();
    let late = runtime.push(&set(&[series("m", [(45_000, 1.0), (30_000, 10.0), (31_000, 2.0)])])).unwrap();
    assert_eq!((late.runs(0).next().unwrap().timestamps(), runtime.usage().late_samples), (&[30_000][..], 1));
    runtime.advance(79_999).unwrap();
    assert_eq!(reason(runtime.evaluate_at(0, 60_000)), Reason::NotClosed);
    runtime.advance(80_000).unwrap();
    assert_eq!(runtime.evaluate_at(0, 60_000).unwrap().results()[0].get(0).unwrap().1.get(0), Some(3.0));
}

#[test]
fn a_refused_batch_changes_nothing() {
    let mut runtime = Runtime::builder(minutely("sum_over_time(m[1m])"), 0).build().unwrap();
    runtime.push(&set(&[series("m i=1", [(10, 1.0)])])).unwrap();
    let before = runtime.to_bytes().unwrap();
    let conflicting =
        set(&[series("m i=0", [(-5, 1.0), (10, 1.0)]), series("m i=1", [(10, 2.0), (20, 1.0)])]);
    assert!(matches!(runtime.push(&conflicting), Err(Error::ConflictingSamples { time_ms: 10, .. })));
    assert_eq!(runtime.to_bytes().unwrap(), before);
}

#[test]
fn ended_series_are_forgotten() {
    let mut runtime = Runtime::builder(minutely("sum(rate(m[2m]))"), 0).build().unwrap();
    for minute in 1..200 {
        let born: Vec<_> = (0..10)
            .map(|nth| {
                series(&format!("m i={minute}.{nth}"), [(minute * 60_000 - 9, 1.0), (minute * 60_000, 2.0)])
            })
            .collect();
        runtime.push(&set(&born)).and(runtime.advance(minute * 60_000)).unwrap();
        assert!(runtime.usage().series <= 50 && runtime.usage().panes <= 40);
    }
    assert_eq!(runtime.evaluate_at(0, 199 * 60_000).unwrap().results()[0].len(), 1);
}

/// Chains of every state, one refreshed on first read, a kept vector, and raw samples.
fn plan_with_every_view() -> Plan {
    let mut builder = PlanBuilder::new(Dialect::PromQl);
    let scan = builder.scan([Matcher::metric("m")]).unwrap();
    let half = builder.number(0.5).unwrap();
    let exact = [
        Function::Rate,
        Function::AvgOverTime,
        Function::TsOfMaxOverTime,
        Function::StddevOverTime,
        Function::Changes,
        Function::Deriv,
        Function::MadOverTime,
    ];
    let exact = exact.map(|function| {
        (function, StateKind::Exact(SummaryKind::of(function).unwrap()), format!("{function}(m[1m])"))
    });
    // So few values fit a KLL sketch whole, and the DDSketch is finer than the comparison.
    let sketches = [StateKind::DdSketch(1e-4), StateKind::Kll(200)]
        .map(|state| (Function::QuantileOverTime, state, "quantile_over_time(0.5, m[1m])".to_owned()));
    for (function, state, text) in exact.into_iter().chain(sketches) {
        let refresh = if function == Function::Changes { Refresh::OnFirstRead } else { Refresh::AtIngestion };
        let segment = builder
            .panes(scan, state, 20_000, refresh)
            .and_then(|panes| builder.merge_panes(panes, 60_000, 0))
            .unwrap();
        let result = builder
            .finish_segments(
                function,
                &[segment],
                if function == Function::QuantileOverTime { std::slice::from_ref(&half) } else { &[] },
            )
            .unwrap();
        builder.root(text, result);
    }
    let total = builder.expression("sum(m)").and_then(|total| builder.to_vector(total)).unwrap();
    builder.materialize(total);
    builder.query("max_over_time(sum(m)[1m:20s])").unwrap();
    builder.build().unwrap()
}

/// Feeds the `times` of two counters, and checks every query every 20 s.
fn feed_and_check(runtime: &mut Runtime, times: std::ops::Range<i64>) {
    let data = counters(2, 200);
    let texts = Plan::compile(Dialect::PromQl, runtime.plan().query_texts()).unwrap();
    for now in times.step_by(20_000) {
        runtime
            .push(&part(&data, |time| now - 20_000 < time && time <= now))
            .and(runtime.advance(now))
            .unwrap();
        for (number, want) in run(&texts, &set(&data), grid(now, now, 1)).iter().enumerate() {
            assert_within(&table(&runtime.evaluate_at(number, now).unwrap().results()[0]), want, 2e-4, 1e-9);
        }
    }
}

#[test]
fn state_saved_by_version_1_goes_on_as_if_it_never_stopped() {
    let stored = project_file("tests/fixtures/state-v1.bin");
    if std::env::var_os("WRITE_FIXTURE").is_some() {
        let mut runtime = Runtime::builder(plan_with_every_view(), -900_000).build().unwrap();
        feed_and_check(&mut runtime, 0..200_000);
        runtime.save(&stored).unwrap();
    }
    feed_and_check(
        &mut Runtime::restore(stored, plan_with_every_view(), Executor::new()).unwrap(),
        200_000..400_000,
    );
}

#[test]
fn a_file_that_is_cut_altered_or_of_another_plan_is_refused() {
    let mut runtime = Runtime::builder(plan_with_every_view(), -900_000).build().unwrap();
    feed_and_check(&mut runtime, 0..100_000);
    let path = tempfile::NamedTempFile::new().unwrap().into_temp_path();
    runtime.save(&path).unwrap();
    assert!(matches!(Runtime::restore(&path, promql("m"), Executor::new()), Err(Error::SavedState(_))));

    let bytes = std::fs::read(&path).unwrap();
    let is_refused = |bytes: &[u8]| {
        matches!(
            Runtime::from_bytes(bytes, runtime.plan().clone(), Executor::new()),
            Err(Error::SavedState(_))
        )
    };
    assert!(!is_refused(&bytes));
    for at in (0..20).chain((20..bytes.len()).step_by(97)) {
        let mut altered = bytes.clone();
        altered[at] ^= 1;
        assert!(is_refused(&bytes[..at]) && is_refused(&altered));
    }
}

fn reader() -> impl Strategy<Value = (Expr, i64, i64)> {
    let functions: Vec<_> = Dialect::PromQl
        .functions()
        .iter()
        .map(|signature| signature.function())
        .filter(|&function| SummaryKind::of(function).is_some())
        .collect();
    let rollup = (
        select(functions),
        select(&["m", "n"][..]),
        select(&[20_000_i64, 45_000, 120_000, 400_000][..]),
        select(&[0_i64, 0, 15_000, -10_000][..]),
    )
        .prop_map(|(function, metric, window, offset)| Expr::Rollup { function, metric, window, offset });
    let query = (rollup, 0..4).prop_map(|(rollup, shape)| match shape {
        0 => Expr::Aggregate { name: "sum", by: true, label: "job", inner: Box::new(rollup) },
        1 => Expr::Subquery {
            function: Function::MaxOverTime,
            inner: Box::new(rollup),
            window: 50_000,
            step: 25_000,
            offset: 0,
        },
        _ => rollup,
    });
    (query, select(&[10_000_i64, 15_000, 60_000][..]), select(&[0_i64, 0, 5_000][..]))
}

/// Each of the `advances` says how far the watermark moves, and whether the runtime is then restored.
fn check_workload(
    readers: &[(Expr, i64, i64)],
    data: &[Series],
    keep_raw_data: bool,
    lateness: i64,
    advances: &[(i64, bool)],
) -> Result<(), TestCaseError> {
    let queries = readers
        .iter()
        .map(|(query, every, phase)| Query::new(query.to_string()).every_ms(*every).phase_ms(*phase));
    let plan = plan_of(keep_raw_data, queries);
    let mut runtime = Runtime::builder(plan.clone(), -1_000_000).lateness_ms(lateness).build().unwrap();
    let arrival = |time: i64| time + (time * 7 + 3) % (lateness + 1);
    let mut watermark = -1;
    for &(length, restores) in advances {
        let previous = watermark;
        watermark = previous + length;
        let arrived = part(data, |time| (previous + 1..=watermark).contains(&arrival(time)));
        prop_assert!(runtime.push(&arrived).unwrap().is_empty());
        runtime.advance(watermark).unwrap();
        if restores {
            runtime =
                Runtime::from_bytes(&runtime.to_bytes().unwrap(), plan.clone(), Executor::new()).unwrap();
        }
        for (number, (query, every, phase)) in readers.iter().enumerate() {
            let behind = if query.to_string().contains("offset -") { lateness + 10_000 } else { lateness };
            let first = ((previous - behind - phase).div_euclid(*every) + 1) * every + phase;
            let last = watermark - behind;
            if let Ok(grid) = Grid::new(first, last, *every) {
                let got = runtime.evaluate(number, grid).unwrap();
                assert_close(&table(&got.results()[0]), &naive::evaluate(query, data, grid).unwrap());
            }
        }
    }
    Ok(())
}

proptest! {
    #![proptest_config(config(60))]

    /// Each sample arrives up to the lateness after its time, and the runtime is restored now and then.
    #[test]
    fn any_workload_and_arrival_gives_the_reference(
        readers in prop::collection::vec(reader(), 1..5),
        data in random_series(),
        (keep_raw_data, lateness) in (any::<bool>(), select(&[0_i64, 32_000][..])),
        advances in prop::collection::vec((1..170_000_i64, prop::bool::weighted(0.3)), 12),
    ) {
        check_workload(&readers, &data, keep_raw_data, lateness, &advances)?;
    }
}

#[test]
fn a_query_that_only_looks_ahead_still_has_its_samples() {
    let data = set(&counters(2, 150));
    let grid = grid(60_000, 240_000, 60_000);
    for query in ["sum_over_time(m[1m] offset -1m)", "m offset -5m"] {
        let answer = replay(&Executor::new(), &promql(query), &data, grid).unwrap();
        assert_close(&table(&answer.results()[0]), &run(&promql(query), &data, grid)[0]);
    }
}

#[test]
fn a_subquery_does_not_change_what_a_view_keeps() {
    let mut builder = PlanBuilder::new(Dialect::MetricsQl);
    let count = builder.expression("count_over_time(m)").and_then(|count| builder.to_vector(count)).unwrap();
    builder.materialize(count);
    builder.query("max_over_time(count_over_time(m)[2m:1m])").unwrap();
    builder.root("count", count);
    builder.query("count_over_time(m[1h])").unwrap();
    let plan = builder.build().unwrap();
    let data = set(&counters(2, 300));
    let grid = grid(600_000, 900_000, 60_000);
    let want = Executor::new().mode(Mode::PerPoint).run(&plan, &data, grid).unwrap();
    let got = replay(&Executor::new(), &plan, &data, grid).unwrap();
    for (got, want) in got.results().iter().zip(want.results()) {
        assert_close(&table(got), &table(want));
    }
}

#[test]
fn one_read_can_be_cancelled_and_leave_the_next_alone() {
    let mut runtime = Runtime::builder(promql("m"), -300_000).build().unwrap();
    let cancellation = Cancellation::new();
    runtime.advance(0).unwrap();
    cancellation.cancel();
    let cancelled = runtime.evaluate_with(&Executor::new().cancellation(cancellation), 0, grid(0, 0, 1));
    assert!(matches!(cancelled, Err(Error::Cancelled)) && runtime.evaluate_at(0, 0).is_ok());
}

#[test]
fn a_replay_breaks_ties_and_looks_ahead_as_a_query_does() {
    let data =
        set(&[series("m job=a", [(1_980_000, 1.0)]), series("m job=b", [(60_000, 1.0), (1_980_000, 1.0)])]);
    let grid = grid(60_000, 2_400_000, 60_000);
    let executor = Executor::new().mode(Mode::PerPoint);
    for query in ["topk(1, m)", "m @ 2000", "m @ 9000", "m offset -1i"] {
        let plan = Plan::compile(Dialect::MetricsQl, [query]).unwrap();
        let [got, want] =
            [replay(&executor, &plan, &data, grid), executor.run(&plan, &data, grid)].map(Result::unwrap);
        assert_eq!(table(&got.results()[0]), table(&want.results()[0]), "{query}");
    }
}

#[test]
fn a_replay_warns_if_a_range_query_may_differ() {
    let warns = |query| {
        replay(&Executor::new(), &promql(query), &set(&[]), grid(0, 9, 1)).unwrap().warnings().count()
    };
    assert_eq!([warns("m @ end()"), warns("m")], [1, 0]);
}
