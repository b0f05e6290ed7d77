//! Rollups and accumulators of histograms and start times give what the reference does.

use std::cell::Cell;

use proptest::prelude::*;
use proptest::sample::select;
use proptest::test_runner::TestRunner;
use windrow_kernels::histogram::*;
use windrow_kernels::mixed::{HistogramPoints, MixedBuffer, MixedSample};
use windrow_kernels::reduce::Reducer;
use windrow_kernels::*;

use crate::cases::{EPOCH_MS, Query, config, query};
use crate::mixed_cases::{Event, SCRAPE_MS, mixed_series, without};
use crate::mixed_check::{check_accumulator, check_rollup, evaluate};

const UNIT: TimeUnit = TimeUnit::Milliseconds;

fn bytes() -> impl Strategy<Value = Vec<u8>> {
    prop::collection::vec(any::<u8>(), 3..200)
}

/// Runs a property that counts the histograms it compared. Over all `cases`, it must compare at `least` this
/// many.
fn check<S: Strategy>(cases: u32, least: usize, inputs: S, property: impl Fn(S::Value) -> usize) {
    let compared = Cell::new(0);
    let config = config(cases);
    let is_cut_short = config.cases < cases;
    let run = TestRunner::new(config).run(&inputs, |input| {
        compared.set(compared.get() + property(input));
        Ok(())
    });
    run.unwrap_or_else(|failure| panic!("{failure}"));
    assert!(is_cut_short || compared.get() >= least, "only {} histograms were compared", compared.get());
}

fn check_function(function: Function, modifier: Option<Modifier>, cases: u32, least: usize) {
    check(cases, least, (query(), bytes()), |(query, bytes)| {
        let mut builder = query.builder(Dialect::PromQl, function, UNIT);
        if let Some(modifier) = modifier {
            builder = builder.modifier(modifier);
        }
        check_rollup(&builder, mixed_series(&bytes, EPOCH_MS).samples(UNIT).unwrap(), &mut Scratch::new())
    });
}

#[test]
fn every_function_agrees_with_the_reference() {
    use Function::*;
    for function in Dialect::PromQl.functions().iter().map(Signature::function) {
        let (cases, least) = match function {
            Rate | Increase | Delta | Irate | Idelta | SumOverTime | AvgOverTime => (120, 200),
            InstantSelector | FirstOverTime | LastOverTime => (25, 50),
            _ => (25, 0),
        };
        check_function(function, None, cases, least);
    }
}

#[test]
fn anchored_and_smoothed_selectors_agree_with_the_reference() {
    for function in [Function::Rate, Function::Increase, Function::Delta] {
        check_function(function, Some(Modifier::Anchored), 60, 200);
        check_function(function, Some(Modifier::Smoothed), 60, 200);
    }
    check_function(Function::InstantSelector, Some(Modifier::Smoothed), 60, 200);
    for function in [Function::Changes, Function::Resets] {
        check_function(function, Some(Modifier::Anchored), 40, 0);
    }
}

#[test]
fn long_series_with_many_resets_agree_with_the_reference() {
    let functions = select(&[Function::Increase, Function::SumOverTime][..]);
    let inputs = (query(), prop::collection::vec(any::<u8>(), 1_400), functions, 2..60_i64);
    check(10, 3_000, inputs, |(query, mut bytes, function, scrapes)| {
        // Events are frequent, and resets are among them.
        bytes[0] |= 1;
        bytes[2] = bytes[2] / 3 * 3;
        let series = mixed_series(&without(bytes, &[Event::NewKind, Event::NewType, Event::Gap]), EPOCH_MS);
        let query = Query { step: SCRAPE_MS, points: 700, window: scrapes * SCRAPE_MS, at: None, ..query };
        check_rollup(
            &query.builder(Dialect::PromQl, function, UNIT),
            series.samples(UNIT).unwrap(),
            &mut Scratch::new(),
        )
    });
}

#[test]
fn metricsql_sees_only_the_floats() {
    let functions = select(&[Function::SumOverTime, Function::Increase, Function::CountOverTime][..]);
    check(60, 0, (query(), bytes(), functions), |(query, bytes, function)| {
        let builder = query.builder(Dialect::MetricsQl, function, UNIT);
        check_rollup(&builder, mixed_series(&bytes, EPOCH_MS).samples(UNIT).unwrap(), &mut Scratch::new())
    });
}

#[test]
fn accumulators_agree_with_the_reference() {
    let grid = Grid::new(EPOCH_MS, EPOCH_MS + 69 * SCRAPE_MS, SCRAPE_MS).unwrap();
    let reducers = prop_oneof![select(&[Reducer::Sum, Reducer::Avg][..]), select(Reducer::ALL)];
    let functions = select(&[Function::LastOverTime, Function::Idelta][..]);
    let inputs = (prop::collection::vec(bytes(), 1..6), reducers, functions, prop::option::of(0..4_usize));
    check(200, 2_000, inputs, |(all, reducer, function, cut)| {
        let rollup = Rollup::builder(Dialect::PromQl, function, grid).window(60_000).build().unwrap();
        let rows = all.into_iter().map(|bytes| {
            // How far a zero bucket is widened depends on the order of the terms, in Prometheus too.
            let bytes = if cut.is_some() { without(bytes, &[Event::NewThreshold]) } else { bytes };
            evaluate(&rollup, mixed_series(&bytes, EPOCH_MS).samples(UNIT).unwrap(), &mut Scratch::new())
                .unwrap()
        });
        check_accumulator(reducer, &rows.collect::<Vec<_>>(), grid.points(), cut)
    });
}

/// Two buckets that both have this count.
fn two_buckets(count: f64) -> HistogramBuf {
    let layout = Layout::new(0, 0.0, &[], &[(0, 2)], &[]).unwrap();
    HistogramBuf::new(layout, [count, count, 0.0], &[count, count], &[], ResetHint::Gauge).unwrap()
}

#[test]
fn sums_are_compensated_in_every_bucket_and_means_do_not_overflow() {
    let of = |function, counts: &[f64]| {
        let mut series = MixedBuffer::new();
        for (time, &count) in (1..).zip(counts) {
            series.push(MixedSample::new(time, Value::Histogram(two_buckets(count).view())));
        }
        let rollup = Rollup::builder(Dialect::PromQl, function, Grid::new(9, 9, 1).unwrap())
            .window(9)
            .build()
            .unwrap();
        let (_, result) = evaluate(&rollup, series.samples(UNIT).unwrap(), &mut Scratch::new()).unwrap();
        result.get(0).unwrap().counts(Sign::Positive).to_vec()
    };
    assert_eq!(of(Function::SumOverTime, &[1e100, 1.0, -1e100, 2.0]), [3.0; 2]);
    assert_eq!(of(Function::AvgOverTime, &[f64::MAX; 4]), [f64::MAX; 2]);
}

#[test]
fn fields_that_describe_no_histogram_are_refused() {
    let layouts = [
        Layout::new(9, 0.0, &[], &[], &[]),
        Layout::new(0, -1.0, &[], &[], &[]),
        Layout::new(0, 0.0, &[1.0], &[], &[]),
        Layout::new(0, 0.0, &[], &[(0, 1), (-1, 1)], &[]),
        Layout::new(0, 0.0, &[], &[(i32::MAX, 1)], &[]),
        Layout::new(CUSTOM_SCHEMA, 0.0, &[2.0, 1.0], &[], &[]),
        Layout::new(CUSTOM_SCHEMA, 0.0, &[1.0], &[(0, 3)], &[]),
        Layout::new(CUSTOM_SCHEMA, 0.0, &[1.0], &[], &[(0, 1)]),
    ];
    assert!(
        layouts.iter().all(|layout| matches!(layout, Err(Error::InvalidHistogram { .. }))),
        "{layouts:?}"
    );
    let with = |buckets: usize| Layout::new(8, 0.0, &[], &[(0, buckets as u32)], &[]).map(drop);
    assert_eq!(with(Layout::MAX_BUCKETS), Ok(()));
    assert!(matches!(with(Layout::MAX_BUCKETS + 1), Err(Error::TooManyBuckets { .. })));
    let layout = Layout::new(0, 0.0, &[], &[(0, 2)], &[]).unwrap();
    assert!(matches!(Histogram::new(&layout, &[0.0; 4], ResetHint::No), Err(Error::InvalidHistogram { .. })));
}

#[test]
fn results_stop_at_their_limit() {
    let series = mixed_series(&[1; 200], EPOCH_MS);
    let grid = Grid::new(EPOCH_MS, EPOCH_MS + 1_000_000, 1_000).unwrap();
    let rollup = Rollup::builder(Dialect::PromQl, Function::Rate, grid).window(60_000).build().unwrap();
    let mut floats = PointsBuffer::new(grid.points());
    let mut histograms = HistogramPoints::new();
    histograms.set_limit(4_000);
    let result = rollup.evaluate_mixed(
        series.samples(UNIT).unwrap(),
        floats.as_points_mut(),
        &mut histograms,
        &mut Scratch::new(),
    );
    assert!(matches!(result, Err(Error::OverLimit { .. })) && histograms.bytes() < 5_000, "{result:?}");
}

#[test]
fn a_histogram_over_the_limit_is_not_kept() {
    let first = two_buckets(1.0);
    let other_layout = Layout::new(1, 0.0, &[], &[(0, 1)], &[]).unwrap();
    let in_other_layout =
        HistogramBuf::new(other_layout, [2.0, 2.0, 0.0], &[2.0], &[], ResetHint::Gauge).unwrap();
    for second in [two_buckets(2.0), in_other_layout] {
        let mut points = HistogramPoints::new();
        points.set_limit(0);
        assert!(matches!(points.push(0, first.view()), Err(Error::OverLimit { .. })));
        assert_eq!((points.len(), points.bytes()), (0, 0));

        points.set_limit(usize::MAX);
        points.push(0, first.view()).unwrap();
        let bytes = points.bytes();
        points.set_limit(bytes);
        let Err(Error::OverLimit { needed }) = points.push(1, second.view()) else { panic!("it fits") };
        assert_eq!((points.len(), points.bytes()), (1, bytes));

        points.set_limit(needed);
        points.push(1, second.view()).unwrap();
        assert_eq!(points.iter().collect::<Vec<_>>(), [(0, first.view()), (1, second.view())]);
    }
}
