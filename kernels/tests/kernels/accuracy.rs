//! Sums that only careful arithmetic gets right, wherever the panes are cut.

use windrow_kernels::pane::{Pane, Span};
use windrow_kernels::summary::{Summary, SummaryKind};
use windrow_kernels::*;

use crate::cases::{Series, evaluate};

/// The result for the window of all `values`: from grids that cut it in different places, and from
/// two summaries cut at each sample.
fn every_way(function: Function, values: &[f64]) -> Vec<f64> {
    let series = Series::regular(values);
    let end = values.len() as i64 * 1000;
    let by_grid = [300, 1000, 1500, 2000, 3000, end].into_iter().map(|step| {
        let grid = Grid::new(end - 9 * step, end + 9 * step, step).unwrap();
        let rollup = Rollup::builder(Dialect::PromQl, function, grid).window(end).build().unwrap();
        evaluate(&rollup, series.samples(), &mut Scratch::new()).unwrap()[9]
    });
    let by_summary = (0..values.len()).map(|cut| {
        let empty = Summary::new(SummaryKind::of(function).unwrap());
        let mut earlier = Pane::new(&empty);
        let mut later = Pane::new(&empty);
        let runs = series.samples().split_at(cut);
        earlier.add(runs.0).and(later.add(runs.1)).and(earlier.merge(&later)).unwrap();
        earlier.state().read(function, &[], Span::new(0, end, series.unit), end).unwrap()
    });
    by_grid.chain(by_summary).map(Option::unwrap).collect()
}

#[track_caller]
fn assert_always(function: Function, values: &[f64], want: f64) {
    for got in every_way(function, values) {
        assert_eq!(got, want);
    }
}

#[test]
fn compensation_survives_a_merge() {
    assert_always(Function::SumOverTime, &[1e100, 3.0, 5.0, -1e100], 8.0);
    assert_always(Function::AvgOverTime, &[1e100, 3.0, 5.0, -1e100], 2.0);
}

#[test]
fn constants_have_no_variance_and_are_their_own_mean() {
    for constant in [0.1, 1e9 + 0.1, -7e200] {
        assert_always(Function::StdvarOverTime, &[constant; 100], 0.0);
        assert_always(Function::Deriv, &[constant; 100], 0.0);
    }
    assert_always(Function::AvgOverTime, &[0.1; 3], 0.1);
}

#[test]
fn variance_is_sound_around_a_large_mean() {
    let values: Vec<f64> = (0..400).map(|nth| 1e15 + [4.0, 7.0, 13.0, 16.0][nth % 4]).collect();
    for got in every_way(Function::StdvarOverTime, &values) {
        approx::assert_relative_eq!(got, 22.5, max_relative = 1e-13);
    }
}

#[test]
fn finite_values_never_average_to_infinity() {
    assert_always(Function::AvgOverTime, &[f64::MAX; 7], f64::MAX);
    assert_always(Function::AvgOverTime, &[f64::MAX, f64::MAX, -f64::MAX, -f64::MAX, 5.0], 1.0);
}

#[test]
fn a_huge_first_value_does_not_swallow_later_resets() {
    let values: Vec<f64> = [1e18].into_iter().chain([0.0, 10.0].repeat(40)).chain([0.0]).collect();
    for got in every_way(Function::Increase, &values) {
        approx::assert_relative_eq!(got, 400.0 * 82.0 / 81.0, max_relative = 1e-15);
    }
}

#[test]
fn a_spike_leaves_no_trace() {
    for function in [Function::SumOverTime, Function::StddevOverTime, Function::Deriv, Function::Increase] {
        let rollup = Rollup::builder(Dialect::PromQl, function, Grid::new(1000, 90_000, 2000).unwrap());
        let rollup = rollup.window(9000).build().unwrap();
        let after = |spike: f64| {
            let values: Vec<f64> =
                (0..90).map(|nth| if nth == 20 { spike } else { f64::from(nth % 3) / 10.0 }).collect();
            evaluate(&rollup, Series::regular(&values).samples(), &mut Scratch::new()).unwrap().split_off(16)
        };
        for spike in [1e100, f64::INFINITY, f64::NAN] {
            assert_eq!(after(spike), after(0.2), "{function}");
        }
    }
}

#[test]
fn a_huge_value_changes_no_window_but_its_own() {
    let values: Vec<f64> = [0.0, 1e16, 1.0, -1e16, 0.1, 0.7, 1e9, 0.3].into();
    let ordinary = Series::regular(&values);
    let huge = Series::regular(&[&[1e200], &values[1..]].concat());
    let grid = Grid::new(ordinary.timestamps[3], ordinary.timestamps[7], 1000).unwrap();
    for &dialect in Dialect::ALL {
        for function in [Function::SumOverTime, Function::AvgOverTime, Function::StdvarOverTime] {
            let rollup = Rollup::builder(dialect, function, grid).window(3000).build().unwrap();
            let [ordinary, huge] = [&ordinary, &huge]
                .map(|series| evaluate(&rollup, series.samples(), &mut Scratch::new()).unwrap());
            assert_eq!(ordinary, huge, "{dialect} {function}");
        }
    }
}
