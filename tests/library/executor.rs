//! What the executor promises its host.

use std::sync::Mutex;
use std::time::Instant;

use windrow::*;

use crate::random_plans::Batched;
use crate::support::*;

#[test]
fn results_have_the_same_bits_for_any_threads_batches_and_back_end() {
    let data = counters(400, 120);
    let grid = grid(0, 600_000, 2_000);
    for queries in [
        &["sum by (job) (rate(m[1m]))"][..],
        &["avg(rate(m[1m]))", "stddev by (job) (rate(m[1m]))", "sum(stddev_over_time(m[1m]) * 3)"],
    ] {
        let plan = Plan::compile(Dialect::PromQl, queries).unwrap();
        let with = |executor: Executor, source: &dyn Source| {
            exact(&executor.run(&plan, source, grid).unwrap().results().iter().map(table).collect::<Vec<_>>())
        };
        let want = with(Executor::new().sequential(), &set(&data));
        for backend in Backend::supported() {
            assert_eq!(with(Executor::new().backend(backend), &set(&data)), want);
        }
        for threads in [1, 2, 7] {
            let pool = rayon::ThreadPoolBuilder::new().num_threads(threads).build().unwrap();
            assert_eq!(pool.install(|| with(Executor::new(), &set(&data))), want);
            assert_eq!(pool.install(|| with(Executor::new(), &Batched::new(&data, &[9_001, 50, 777]))), want);
        }
    }
}

#[test]
fn many_short_series_fold_to_the_bits_of_their_kept_rates() {
    let data = set(&counters(40_000, 7));
    let grid = grid(0, 60_000, 10_000);
    let folded = run(&promql("sum by (job) (rate(m[20s]))"), &data, grid);
    assert_eq!(exact(&folded), exact(&run(&promql("sum by (job) (sort(rate(m[20s])))"), &data, grid)));
    assert!(folded[0].len() > 1);
}

#[test]
fn threads_share_one_long_series_without_changing_it() {
    let data = set(&counters(1, 600_000));
    let plan = Plan::compile(Dialect::PromQl, ["sum(rate(m[1h]))", "avg_over_time(m[1d])"]).unwrap();
    let grid = grid(0, 3_000_000_000, 1_000_000);
    let alone = Executor::new().sequential().run(&plan, &data, grid).unwrap();
    let shared =
        rayon::ThreadPoolBuilder::new().num_threads(3).build().unwrap().install(|| run(&plan, &data, grid));
    assert_eq!(exact(&shared), exact(&alone.results().iter().map(table).collect::<Vec<_>>()));
}

/// Remembers what it was asked.
struct Recording(SeriesSet, Mutex<Vec<String>>);

impl Source for Recording {
    fn scan(&self, request: &ScanRequest<'_>) -> Result<Batches<'_>> {
        let matchers: Vec<String> = request.matchers().iter().map(Matcher::to_string).collect();
        self.1.lock().unwrap().push(format!("{} {:?}", matchers.join(" "), request.times_ms()));
        self.0.scan(request)
    }
}

#[test]
fn queries_share_a_scan_that_asks_for_just_their_range() {
    let source = Recording(set(&counters(6, 100)), Mutex::default());
    let plan = Plan::compile(
        Dialect::PromQl,
        [r#"sum(rate(m{job="a"}[1m]))"#, r#"max_over_time({job="a", __name__="m"}[2m] offset 10s)"#],
    )
    .unwrap();
    let answer = Executor::new().run(&plan, &source, grid(200_000, 300_000, 50_000)).unwrap();
    assert_eq!(*source.1.lock().unwrap(), [r#"__name__="m" job="a" 70000..=300000"#]);
    let statistics = answer.statistics();
    assert_eq!((statistics.scans(), statistics.series(), statistics.samples()), (1, 2, 47 + 46));
    assert!(statistics.node_times().count() >= 3);
}

#[test]
fn a_source_error_reaches_the_host() {
    struct Failing;
    impl Source for Failing {
        fn scan(&self, _: &ScanRequest<'_>) -> Result<Batches<'_>> {
            Ok(Box::new([Ok(set(&counters(2, 9))), Err(Error::Source("disk".into()))].into_iter()))
        }
    }
    assert!(matches!(Executor::new().run(&promql("sum(m)"), &Failing, grid(0, 0, 1)), Err(Error::Source(_))));
}

#[test]
fn cancellation_is_noticed_inside_one_long_series() {
    /// Cancels once the executor has the batch, so only a check during the work can notice.
    struct Cancelling(SeriesSet, Cancellation);
    impl Source for Cancelling {
        fn scan(&self, _: &ScanRequest<'_>) -> Result<Batches<'_>> {
            let cancellation = self.1.clone();
            std::thread::spawn(move || {
                std::thread::sleep(std::time::Duration::from_millis(30));
                cancellation.cancel();
            });
            Ok(Box::new(std::iter::once(Ok(self.0.clone()))))
        }
    }
    // Uncancelled, this would take hours.
    let source = Cancelling(set(&counters(1, 1_000_000)), Cancellation::new());
    let plan = promql("double_exponential_smoothing(m[50d], 0.5, 0.5)");
    let executor = Executor::new().sequential().cancellation(source.1.clone());
    assert!(matches!(executor.run(&plan, &source, grid(0, 5_000_000_000, 1_000)), Err(Error::Cancelled)));
    assert!(matches!(
        Executor::new().deadline(Instant::now()).run(&plan, &source.0, grid(0, 0, 1)),
        Err(Error::Deadline)
    ));
}

#[test]
fn an_aggregation_needs_memory_for_its_groups_and_not_its_series() {
    let data = counters(300, 100);
    let grid = grid(0, 500_000, 100);
    let executor = Executor::new().sequential().memory_budget(2 << 20);
    assert!(matches!(executor.run(&promql("rate(m[1m])"), &set(&data), grid), Err(Error::Memory { .. })));
    for source in [&set(&data) as &dyn Source, &Batched::new(&data, &[1_234])] {
        assert_eq!(
            executor.run(&promql("sum by (job) (rate(m[1m]))"), source, grid).unwrap().results()[0].len(),
            3
        );
    }
}

#[test]
fn results_go_to_the_memory_that_the_host_supplies() {
    let executor = Executor::new();
    let buffer = vec![f64::NAN; 3 * 11];
    let address = buffer.as_ptr();
    executor.supply(buffer);
    let result = executor
        .run(&promql("m"), &set(&counters(3, 30)), grid(50_000, 60_000, 1_000))
        .unwrap()
        .into_results()
        .remove(0);
    let values = result.into_values();
    assert_eq!(values.as_ptr(), address);
}

#[test]
fn promql_resolves_duplicates_as_told_and_metricsql_keeps_them() {
    let data = set(&[series("m", [(10, 1.0), (10, 1.0), (20, 5.0), (20, 9.0), (20, 7.0)])]);
    let sum = |dialect, policy, end| {
        let answer = Executor::new().duplicates(policy).run(
            &Plan::compile(dialect, ["sum_over_time(m[1m])"])?,
            &data,
            grid(end, end, 1),
        );
        answer.map(|answer| answer.results()[0].get(0).unwrap().1.get(0).unwrap())
    };
    assert_eq!(sum(Dialect::PromQl, Duplicates::Refuse, 10).unwrap(), 1.0);
    assert!(matches!(
        sum(Dialect::PromQl, Duplicates::Refuse, 20),
        Err(Error::ConflictingSamples { time_ms: 20, .. })
    ));
    let resolved = [Duplicates::First, Duplicates::Last, Duplicates::Max]
        .map(|policy| sum(Dialect::PromQl, policy, 20).unwrap());
    assert_eq!(resolved, [6.0, 8.0, 10.0]);
    assert_eq!(sum(Dialect::MetricsQl, Duplicates::Refuse, 20).unwrap(), 23.0);
}

#[test]
fn nanoseconds_are_never_rounded() {
    let mut builder = SeriesSet::builder(TimeUnit::Nanoseconds);
    let id = builder.series([(METRIC_NAME, "m")]).unwrap();
    builder.extend(id, &[0, 1, 1_000_000_000, 1_000_000_001], &[1.0, 2.0, 4.0, 8.0]).unwrap();
    let sums = run(&promql("sum_over_time(m[1s])"), &builder.build().unwrap(), grid(1_000, 1_000, 1));
    assert_eq!(sums[0].values().next().unwrap(), &[Some(6.0)]);
}

#[test]
fn instant_queries_keep_their_order() {
    let data = set(&[
        series("m i=10", [(0, 2.0)]),
        series("m i=9", [(0, f64::NAN)]),
        series("m i=2", [(0, 3.0)]),
        series("m i=1", [(0, 1.0)]),
    ]);
    let orders = [
        ("sort(m)", "1 10 2 9"),
        ("sort_desc(m)", "2 10 1 9"),
        ("topk(2, m)", "2 10"),
        ("bottomk(3, m)", "1 10 2"),
        ("sort_by_label(m, 'i')", "1 2 9 10"),
    ];
    for (query, order) in orders {
        let answer = Executor::new().run_instant(&promql(query), &data, 0).unwrap();
        assert_eq!(
            answer.results()[0].iter().map(|(labels, _)| labels.get("i")).collect::<Vec<_>>().join(" "),
            order,
            "{query}"
        );
        assert!(promql(query).is_ordered(0));
    }
}

#[test]
fn questionable_queries_get_warnings() {
    for (query, warning) in [
        ("quantile(2, m)", "between 0 and 1"),
        ("sort(m)", "no effect"),
        ("histogram_quantile(0.5, m)", "`le`"),
    ] {
        let answer =
            Executor::new().run(&promql(query), &set(&counters(2, 9)), grid(0, 9_000, 1_000)).unwrap();
        assert!(answer.warnings().any(|text| text.contains(warning)), "{query}");
    }
}

#[test]
fn a_subquery_without_series_folds_to_nothing() {
    let plan = promql("sum(last_over_time(nothing[5m:1m]))");
    assert_eq!(run(&plan, &set(&counters(2, 9)), grid(0, 60_000, 60_000)), [Table::new()]);
}

#[test]
fn a_renamed_metric_collides_with_itself_only_within_one_query() {
    let data = set(&[series("old", [(0, 1.0)]), series("new", [(60_000, 2.0)])]);
    for query in [r#"max_over_time({__name__=~".+"}[1m])"#, r#"sum(max_over_time({__name__=~".+"}[1m]))"#] {
        let answer = |mode| Executor::new().mode(mode).run(&promql(query), &data, grid(0, 60_000, 60_000));
        assert!(matches!(answer(Mode::Range), Err(Error::DuplicateSeries { .. })));
        assert!(table(&answer(Mode::PerPoint).unwrap().results()[0]).values().eq([&[Some(1.0), Some(2.0)]]));
    }
}

#[test]
fn a_source_is_not_asked_for_the_time_between_distant_windows() {
    struct Asked(std::sync::Mutex<Vec<std::ops::RangeInclusive<i64>>>);
    impl Source for Asked {
        fn scan(&self, request: &ScanRequest<'_>) -> Result<Batches<'_>> {
            self.0.lock().unwrap().push(request.times_ms());
            Ok(Box::new(std::iter::empty()))
        }
    }
    let asked = Asked(Default::default());
    run(&promql("m - m offset 1m - m offset 1d"), &asked, grid(0, 0, 1));
    assert_eq!(*asked.0.lock().unwrap(), [-86_700_000..=-86_400_000, -360_000..=0]);
}

#[test]
fn a_scalar_without_a_value_is_still_a_scalar() {
    let json = promql("clamp(vector(5), 5, 2) + 2").to_json();
    let mut file: serde_json::Value = serde_json::from_str(&json).unwrap();
    let map = file["dag"]["nodes"]
        .as_array_mut()
        .unwrap()
        .iter_mut()
        .find_map(|node| node["op"].get_mut("map"))
        .unwrap();
    map["input"] = map["parameters"][0].clone();
    assert_eq!(run(&Plan::from_json(&file.to_string()).unwrap(), &set(&[]), grid(0, 0, 1)), [Table::new()]);
}
