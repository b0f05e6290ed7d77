//! Bad input gets a typed error, and nothing panics.

use proptest::prelude::*;
use windrow_kernels::reduce::{Accumulator, Reducer};
use windrow_kernels::*;

use crate::cases::{Series, config, evaluate};

const MS: TimeUnit = TimeUnit::Milliseconds;

fn rate(grid: Grid) -> RollupBuilder {
    Rollup::builder(Dialect::PromQl, Function::Rate, grid).window(2000)
}

#[test]
fn columns_must_be_sorted_and_equally_long() {
    assert_eq!(Samples::new(&[1, 3, 2], &[0.0; 3], MS).unwrap_err(), Error::Unsorted { index: 2 });
    assert!(matches!(Samples::new(&[1, 2], &[0.0], MS), Err(Error::Length { expected: 2, found: 1, .. })));
}

#[test]
fn grids_must_advance_and_fit() {
    assert!(matches!(Grid::new(0, 10, 0), Err(Error::NotPositive { what: "step", .. })));
    assert!(matches!(Grid::new(0, 10, -1), Err(Error::NotPositive { .. })));
    assert!(matches!(Grid::new(10, 0, 1), Err(Error::EndBeforeStart { .. })));
    assert_eq!(Grid::new(i64::MIN, i64::MAX, 1), Err(Error::TimeOverflow));
    assert!(matches!(rate(Grid::new(0, 1 << 60, 1).unwrap()).build(), Err(Error::TooManyPoints { .. })));
    assert_eq!(rate(Grid::new(i64::MIN, i64::MIN, 1).unwrap()).build().unwrap_err(), Error::TimeOverflow);
}

#[test]
fn settings_must_suit_the_function() {
    let grid = Grid::new(0, 10, 1).unwrap();
    let promql = |function| Rollup::builder(Dialect::PromQl, function, grid);
    let metricsql = |function| Rollup::builder(Dialect::MetricsQl, function, grid);
    let refusal = |builder: RollupBuilder| builder.build().unwrap_err();

    assert_eq!(refusal(rate(grid).window(0)), Error::NotPositive { what: "window", found: 0 });
    assert_eq!(
        refusal(rate(grid).parameter(1.0)),
        Error::Length { what: "parameters", expected: 0, found: 1 }
    );
    let too_few_values = promql(Function::QuantileOverTime).window(1).parameter(vec![0.5]);
    assert!(matches!(refusal(too_few_values), Error::Length { expected: 11, found: 1, .. }));

    let unsupported = [
        (rate(grid).output("max"), "has no outputs"),
        (metricsql(Function::Rate).lookback(5), "takes no lookback"),
        (promql(Function::Rate), "needs a window"),
        (promql(Function::Lag).window(1), "is not in this dialect"),
        (promql(Function::Irate).window(1).modifier(Modifier::Anchored), "anchored"),
        (metricsql(Function::Rollup).output("open"), "gives only"),
        (metricsql(Function::AggrOverTime).output("quantile_over_time"), "no parameter"),
    ];
    for (builder, words) in unsupported {
        let error = refusal(builder);
        assert!(matches!(error, Error::Unsupported { reason, .. } if reason.contains(words)), "{error}");
    }
}

#[test]
fn buffers_units_and_host_windows_must_match() {
    let series = Series::regular(&[1.0, 2.0, 3.0]);
    let scratch = &mut Scratch::new();
    let builder = rate(Grid::new(3000, 3000, 1).unwrap());
    let mut out = PointsBuffer::new(1);
    let rollup = builder.clone().build().unwrap();
    assert!(matches!(
        rollup.evaluate(series.samples(), PointsBuffer::new(2).as_points_mut(), scratch),
        Err(Error::Length { .. })
    ));
    assert_eq!(
        evaluate(&builder.unit(TimeUnit::Nanoseconds).build().unwrap(), series.samples(), scratch),
        Err(Error::UnitMismatch)
    );
    for window in [(0, 3), (1, 1), (0, 0), (u32::MAX, u32::MAX)] {
        let result = rollup.evaluate_windows(series.samples(), &[window], out.as_points_mut(), scratch);
        assert_eq!(result, Err(Error::WrongWindow { point: 0 }));
    }
}

#[test]
fn a_fold_refuses_the_shared_windows_of_another_rollup() {
    let grid = Grid::new(3000, 3000, 1).unwrap();
    let rollup = |function| Rollup::builder(Dialect::PromQl, function, grid).window(2000).build().unwrap();
    let last = rollup(Function::LastOverTime);
    let count = rollup(Function::CountOverTime);
    let scratch = &mut Scratch::new();
    // A short series is packed with others, and a long one is evaluated on its own.
    for len in [3, 100] {
        let series = Series::regular(&vec![7.0; len]);
        let own_windows = last.share_windows(series.samples(), scratch).unwrap();
        let other_windows = count.share_windows(series.samples(), scratch).unwrap();
        let mut sum = Accumulator::new(Reducer::Sum, Dialect::PromQl, 1, Backend::detect());
        let mut fold = last.fold(&mut sum, scratch);
        assert!(matches!(fold.add_shared(&other_windows, series.samples()), Err(Error::Unsupported { .. })));
        fold.add_shared(&own_windows, series.samples()).unwrap();
        fold.finish().unwrap();

        let mut out = PointsBuffer::new(1);
        sum.finish(out.as_points_mut()).unwrap();
        assert_eq!(out.to_vec(), [Some(7.0)]);
    }
}

#[test]
fn promql_refuses_equal_timestamps_even_between_two_tiles() {
    let rollup = rate(Grid::new(0, 40_960, 10).unwrap()).window(2).build().unwrap();
    for timestamp in [5, 40_955] {
        let series = Series { timestamps: vec![timestamp; 2], values: vec![1.0, 2.0], unit: MS };
        assert_eq!(
            evaluate(&rollup, series.samples(), &mut Scratch::new()),
            Err(Error::DuplicateTimestamp { timestamp })
        );
    }
}

#[test]
fn bits_past_the_last_point_are_no_points() {
    assert!(!Points::new(&[1.0], &[0b10]).unwrap().any());
}

#[test]
fn an_interrupt_stops_one_long_window() {
    let series = Series::regular(&(0..600_000).map(f64::from).collect::<Vec<_>>());
    let grid = Grid::new(600_000_000, 600_000_000, 1).unwrap();
    for function in [Function::Rate, Function::SumOverTime, Function::Changes, Function::MadOverTime] {
        let rollup = Rollup::builder(Dialect::PromQl, function, grid).window(600_000_000).interrupt(|| true);
        assert_eq!(
            evaluate(&rollup.build().unwrap(), series.samples(), &mut Scratch::new()),
            Err(Error::Interrupted)
        );
    }
}

fn extreme_time() -> impl Strategy<Value = i64> {
    let anchor = prop::sample::select(
        &[i64::MIN, i64::MIN / 2, i64::MIN / 9, 0, 0, 0, 1 << 51, i64::MAX / 9, i64::MAX / 2, i64::MAX][..],
    );
    (anchor, -3..4_i64).prop_map(|(anchor, near)| anchor.saturating_add(near))
}

proptest! {
    #![proptest_config(config(1500))]

    #[test]
    fn times_at_the_ends_of_i64_are_refused_or_right(
        mut timestamps in prop::collection::vec(extreme_time(), 0..6),
        [start, step, window, offset] in [extreme_time(), extreme_time(), extreme_time(), extreme_time()],
        (points, metricsql, omits_window) in (0..6_i64, any::<bool>(), any::<bool>()),
    ) {
        timestamps.sort_unstable();
        timestamps.dedup();
        let values = (0..timestamps.len()).map(|nth| (nth % 4) as f64).collect();
        let series = Series { timestamps, values, unit: MS };
        let step = step.saturating_abs();
        let end = start.saturating_add(step.saturating_mul(points));
        let Ok(grid) = Grid::new(start, end, step) else { return Ok(()) };
        let dialect = if metricsql { Dialect::MetricsQl } else { Dialect::PromQl };
        for function in [Function::Rate, Function::Irate, Function::MaxOverTime, Function::Changes] {
            let mut builder = Rollup::builder(dialect, function, grid).offset(offset);
            if !(metricsql && omits_window) {
                builder = builder.window(window.saturating_abs());
            }
            if let Ok(rollup) = builder.build() {
                let got = evaluate(&rollup, series.samples(), &mut Scratch::new());
                prop_assert_eq!(got, reference::evaluate(&rollup, series.samples()), "{}", function);
            }
        }
    }
}
