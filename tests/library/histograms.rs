//! What a caller sees of histograms, of `limitk` and of results that are no series on a grid.

use windrow::kernels::histogram::ResetHint;
use windrow::plan::PlanBuilder;
use windrow::*;

use crate::mixed_support::*;
use crate::support::*;

fn with_buckets(count: u32) -> NativeHistogram {
    NativeHistogram {
        schema: 8,
        count: count.into(),
        sum: 1.0,
        positive_spans: vec![(0, count)],
        positive_counts: vec![1.0; count as usize],
        ..NativeHistogram::default()
    }
}

/// Series with the same two samples, at 30 s and 60 s. `f` is a float series with the same labels.
fn pairs(histograms: &[(&str, NativeHistogram)]) -> SeriesSet {
    let mut builder = SeriesSet::builder(TimeUnit::Milliseconds);
    for time in [30_000, 60_000] {
        for (name, histogram) in histograms {
            let series = builder.series([(METRIC_NAME, *name)]).unwrap();
            builder.push_histogram(series, time, 0, histogram).unwrap();
        }
        let floats = builder.series([(METRIC_NAME, "f")]).unwrap();
        builder.push(floats, time, 1.0).unwrap();
    }
    builder.build().unwrap()
}

#[test]
fn what_prometheus_remarks_on_is_a_typed_warning() {
    use WarningKind::*;
    let custom = |bound| NativeHistogram { schema: -53, custom_values: vec![bound], ..with_buckets(2) };
    let gauge = NativeHistogram { reset_hint: ResetHint::Gauge, ..with_buckets(2) };
    let data = pairs(&[("h", with_buckets(2)), ("c", custom(1.0)), ("d", custom(2.0)), ("g", gauge)]);
    for (dialect, query, kinds, has_result) in [
        (Dialect::PromQl, "rate(h[1m])", &[][..], true),
        (Dialect::PromQl, r#"sum({__name__=~"h|f"})"#, &[FloatsAndHistograms], false),
        (Dialect::PromQl, "h + c", &[ExponentialAndCustomHistograms], false),
        (Dialect::PromQl, "c + d", &[CustomBoundsDiffer], true),
        (Dialect::PromQl, "rate(g[1m])", &[NotACounter], true),
        (Dialect::PromQl, "delta(h[1m])", &[NotAGauge], true),
        (Dialect::PromQl, "max(h)", &[HistogramsIgnored], false),
        (Dialect::PromQl, "h * h", &[InvalidOperands], false),
        (Dialect::MetricsQl, "rate(h[1m])", &[HistogramsIgnored], false),
    ] {
        let answer =
            Executor::new().run_instant(&Plan::compile(dialect, [query]).unwrap(), &data, 60_000).unwrap();
        assert_eq!(answer.typed_warnings().iter().map(Warning::kind).collect::<Vec<_>>(), kinds, "{query}");
        assert_eq!(!answer.results()[0].is_empty(), has_result, "{query}");
    }
}

#[test]
fn an_invalid_histogram_is_refused_with_its_series_and_time() {
    let mut builder = SeriesSet::builder(TimeUnit::Microseconds);
    let series = builder.series([(METRIC_NAME, "h"), ("job", "a")]).unwrap();
    let short = NativeHistogram { positive_counts: vec![1.0], ..with_buckets(2) };
    let wide = with_buckets(limits::MAX_BUCKETS as u32 + 1);
    for (histogram, kind) in [(short, ErrorKind::Input), (wide, ErrorKind::Limit)] {
        let error = builder.push_histogram(series, 61_000_000, 0, &histogram).unwrap_err();
        let Error::InvalidHistogram { series, time_ms, .. } = &error else { panic!("{error:?}") };
        assert_eq!((&**series, *time_ms), (r#"h{job="a"}"#, 61_000));
        assert_eq!(error.kind(), kind);
    }
    assert!(builder.build().unwrap().is_empty());
}

#[test]
fn buckets_count_in_the_memory_budget() {
    let grid = grid(60_000, 80_000, 10);
    for query in [
        "rate(h[1m])",
        "sum(rate(h[1m]))",
        "h * 2",
        "h + h",
        "sum_over_time(h[1m])",
        "sum(h)",
        "last_over_time((-h)[1s:10ms])",
    ] {
        let run = |buckets| {
            let executor = Executor::new().memory_budget(4 << 20);
            executor.run(&promql(query), &pairs(&[("h", with_buckets(buckets))]), grid).map(drop)
        };
        assert!(run(4).is_ok(), "{query}");
        assert_eq!(run(2_000).unwrap_err().kind(), ErrorKind::Memory, "{query}");
    }
}

#[test]
fn start_times_are_used_only_on_request() {
    let data = mixed_set(&histogram_counters(1));
    let plan = promql("histogram_count(increase(m[1m]))");
    let at_first_sample =
        |executor: Executor| executor.run_instant(&plan, &data, 15_000).unwrap().results()[0].len();
    assert_eq!(at_first_sample(Executor::new()), 0);
    assert_eq!(at_first_sample(Executor::new().start_timestamps(true)), 1);
}

#[test]
fn limitk_takes_the_same_series_from_any_order_and_ratios_split_the_input() {
    let mut data = counters(30, 20);
    let grid = grid(20_000, 80_000, 20_000);
    let answer = |query, data: &[Series]| run(&promql(query), &set(data), grid).remove(0);
    let first = answer("limitk by (job) (2, m)", &data);
    data.reverse();
    assert_eq!((first.len(), &first), (6, &answer("limitk by (job) (2, m)", &data)));
    let per_point =
        Executor::new().mode(Mode::PerPoint).run(&promql("limitk(1, sort_desc(m))"), &set(&data), grid);
    assert_eq!(table(&per_point.unwrap().results()[0]), answer("topk(1, m)", &data));
    let mut kept = answer("limit_ratio(0.3, m)", &data);
    let rest = answer("limit_ratio(-0.7, m)", &data);
    assert!(kept.len() + rest.len() == 30 && !kept.is_empty() && !rest.is_empty());
    kept.extend(rest);
    assert_eq!(kept, answer("m", &data));
}

#[test]
fn an_instant_query_may_be_a_range_or_a_string() {
    let plan = |query| {
        let mut builder = PlanBuilder::new(Dialect::PromQl).any_result_type(true);
        builder.query(query).unwrap();
        Plan::from_json(&builder.build().unwrap().to_json()).unwrap()
    };
    let data = set(&[series(
        "m",
        [(0, 1.0), (10_001, 2.0), (20_000, kernels::STALE_MARKER), (30_000, 3.0), (40_000, 4.0)],
    )]);
    let result =
        |query| Executor::new().run_instant(&plan(query), &data, 40_000).unwrap().into_results().remove(0);
    let times = |query| {
        result(query)
            .as_range()
            .unwrap()
            .runs(0)
            .flat_map(|run| run.timestamps().to_vec())
            .collect::<Vec<_>>()
    };
    assert_eq!(times("m[30s] offset 10s"), [10_001, 30_000]);
    assert_eq!(times("(m * 2)[20s:10s]"), [30_000, 40_000]);
    assert_eq!(result("'up'").as_text(), Some("up"));
    for query in ["m[30s]", "'up'"] {
        assert!(Executor::new().run(&plan(query), &data, grid(0, 40_000, 10_000)).is_err(), "{query}");
        assert!(Plan::compile(Dialect::PromQl, [query]).is_err(), "{query}");
    }
}
