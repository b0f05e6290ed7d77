//! Every function agrees with the reference, and every way of evaluating gives the same bits.

use proptest::prelude::*;
use proptest::strategy::ValueTree;
use proptest::test_runner::TestRunner;
use windrow_kernels::*;

use crate::cases::{EPOCH_MS, Query, Series, bits, config, evaluate, query, series, steady};
use crate::check::check;

fn check_class(dialect: Dialect, class: Class, query: &Query, series: &Series) {
    let scratch = &mut Scratch::new();
    for signature in dialect.functions().iter().filter(|signature| signature.class() == class) {
        check(dialect, signature.function(), None, query, series, scratch);
    }
}

fn check_shared_searches_and_host_windows(
    dialect: Dialect,
    query: Query,
    series: &Series,
) -> Result<(), TestCaseError> {
    let query = Query { at: None, omits_window: false, ..query };
    let samples = series.samples();
    let scratch = &mut Scratch::new();
    let per_ms = series.unit.per_millisecond();
    let functions = [Function::Rate, Function::MaxOverTime, Function::Irate, Function::CountOverTime];
    let rollups = functions.map(|function| query.builder(dialect, function, series.unit).build().unwrap());
    let mut together = functions.map(|_| PointsBuffer::new(query.points as usize));
    let outputs = together.iter_mut().map(PointsBuffer::as_points_mut);
    Rollup::evaluate_together(samples, rollups.iter().zip(outputs), scratch).unwrap();

    let windows = query.grid(series.unit).times().map(|time| {
        let rank = |before: i64| {
            series.timestamps.partition_point(|&sample| sample <= time - before * per_ms) as u32
        };
        let start = rank(query.offset + query.window);
        let end = rank(query.offset);
        (if start < end { start } else { 0 }, end - start)
    });
    let windows: Vec<_> = windows.collect();
    for (rollup, together) in rollups.iter().zip(&mut together) {
        let alone = bits(&evaluate(rollup, samples, scratch).unwrap());
        prop_assert_eq!(&bits(&together.to_vec()), &alone);
        rollup.evaluate_windows(samples, &windows, together.as_points_mut(), scratch).unwrap();
        prop_assert_eq!(&bits(&together.to_vec()), &alone);
    }
    Ok(())
}

proptest! {
    #![proptest_config(config(300))]

    #[test]
    fn promql_edge(query in query(), series in series(false)) {
        check_class(Dialect::PromQl, Class::Edge, &query, &series);
    }

    #[test]
    fn promql_mergeable(query in query(), series in series(false)) {
        check_class(Dialect::PromQl, Class::Mergeable, &query, &series);
    }

    #[test]
    fn promql_holistic(query in query(), series in series(false)) {
        check_class(Dialect::PromQl, Class::Holistic, &query, &series);
    }

    #[test]
    fn promql_extended(query in query(), series in series(false)) {
        use Function::*;
        let scratch = &mut Scratch::new();
        for function in [Rate, Increase, Delta, Changes, Resets] {
            check(Dialect::PromQl, function, Some(Modifier::Anchored), &query, &series, scratch);
        }
        for function in [Rate, Increase, Delta, InstantSelector] {
            check(Dialect::PromQl, function, Some(Modifier::Smoothed), &query, &series, scratch);
        }
    }

    #[test]
    fn promql_refuses_the_duplicates_that_it_reaches(query in query(), series in series(true)) {
        check(Dialect::PromQl, Function::Rate, None, &query, &series, &mut Scratch::new());
    }

    #[test]
    fn metricsql_edge(query in query(), series in series(true)) {
        check_class(Dialect::MetricsQl, Class::Edge, &query, &series);
    }

    #[test]
    fn metricsql_mergeable(query in query(), series in series(true)) {
        check_class(Dialect::MetricsQl, Class::Mergeable, &query, &series);
    }

    #[test]
    fn metricsql_holistic(query in query(), series in series(true)) {
        check_class(Dialect::MetricsQl, Class::Holistic, &query, &series);
    }

    #[test]
    fn metricsql_multi_output(query in query(), series in series(true)) {
        check_class(Dialect::MetricsQl, Class::MultiOutput, &query, &series);
    }

    #[test]
    fn shared_searches_and_host_windows_change_nothing(
        query in query(),
        series in series(false),
        metricsql: bool,
    ) {
        let dialect = if metricsql { Dialect::MetricsQl } else { Dialect::PromQl };
        check_shared_searches_and_host_windows(dialect, query, &series)?;
    }
}

proptest! {
    #![proptest_config(config(60))]

    #[test]
    fn long_series_at_a_steady_pace((query, series) in steady(), metricsql: bool) {
        let dialect = if metricsql { Dialect::MetricsQl } else { Dialect::PromQl };
        check_class(dialect, Class::Edge, &query, &series);
        check_class(dialect, Class::Mergeable, &query, &series);
    }
}

/// `zscore_over_time` is the only function of which some values are excused from the comparison.
#[test]
fn rounding_decides_few_z_scores() {
    let mut runner = TestRunner::new(config(300));
    let mut values = 0;
    let mut undecided = 0;
    // A share of fewer cases would say nothing.
    for _ in 0..runner.config().cases.max(300) {
        let (query, series) = (query(), series(true)).new_tree(&mut runner).unwrap().current();
        let counts =
            check(Dialect::MetricsQl, Function::ZscoreOverTime, None, &query, &series, &mut Scratch::new());
        values += counts.values;
        undecided += counts.undecided;
    }
    assert!(50 * undecided < values, "{undecided} of {values} values are undecided");
}

/// Long enough for several tiles, whichever of the samples or the points are many.
#[test]
fn long_series_agree_whole_and_split() {
    let timestamps: Vec<i64> = (0..140_000)
        .filter(|nth| nth % 9_973 > 40)
        .map(|nth| EPOCH_MS + nth * 1_000 + nth * nth % 41)
        .collect();
    let values = (0..timestamps.len())
        .map(|nth| if nth % 30_011 == 0 { STALE_MARKER } else { (nth % 5_003) as f64 / 3.0 });
    let series = Series { values: values.collect(), timestamps, unit: TimeUnit::Milliseconds };
    let scratch = &mut Scratch::new();
    for (step, points, window) in [(1_000, 9_000, 20_000), (700_001, 200, 3_000_000), (250, 5_000, 7_100)] {
        for (dialect, mode) in [
            (Dialect::PromQl, Mode::Range),
            (Dialect::MetricsQl, Mode::Range),
            (Dialect::MetricsQl, Mode::PerPoint),
        ] {
            let start = EPOCH_MS + 4_000_000;
            let parameters = vec![0.5];
            let query = Query {
                start,
                step,
                points,
                overhang: 0,
                window,
                omits_window: false,
                offset: 0,
                at: None,
                mode,
                parameters,
            };
            for function in
                [Function::Rate, Function::StddevOverTime, Function::Changes, Function::QuantileOverTime]
            {
                check(dialect, function, None, &query, &series, scratch);
                let rollup = query.builder(dialect, function, series.unit).build().unwrap();
                let mut out = PointsBuffer::new(points as usize);
                let parts = rollup.split(series.samples(), out.as_points_mut(), scratch).unwrap();
                assert!(parts.len() > 1);
                for part in parts.into_iter().rev() {
                    part.evaluate(&mut Scratch::new()).unwrap();
                }
                assert_eq!(bits(&out.to_vec()), bits(&evaluate(&rollup, series.samples(), scratch).unwrap()));
            }
        }
    }
}

/// Differences of months do not fit the fast conversion from nanoseconds.
#[test]
fn windows_of_years_work_in_nanoseconds() {
    const DAY: i64 = 86_400_000;
    let timestamps = (0..300).map(|day| (EPOCH_MS + day * DAY) * 1_000_000 + day % 3).collect();
    let series = Series {
        timestamps,
        values: (0..300).map(|day| f64::from(day % 170)).collect(),
        unit: TimeUnit::Nanoseconds,
    };
    let mode = Mode::Range;
    let parameters = vec![0.5];
    let query = Query {
        start: EPOCH_MS,
        step: 9 * DAY,
        points: 60,
        overhang: 0,
        window: 365 * DAY,
        omits_window: false,
        offset: 0,
        at: None,
        mode,
        parameters,
    };
    check_class(Dialect::PromQl, Class::Edge, &query, &series);
    check_class(Dialect::MetricsQl, Class::Edge, &query, &series);
}
