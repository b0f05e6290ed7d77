//! An aggregation across series is its `_over_time` function across the series' values.

use proptest::prelude::*;
use proptest::sample::select;
use windrow_kernels::reduce::{Accumulator, Reducer};
use windrow_kernels::*;

use crate::bounds::Seen;
use crate::cases::{Query, Series, bits, config, query, series};

/// Each reducer, and the rollup that computes the same over time.
const TWINS: [(Reducer, Function); 10] = [
    (Reducer::Sum, Function::SumOverTime),
    (Reducer::Avg, Function::AvgOverTime),
    (Reducer::Min, Function::MinOverTime),
    (Reducer::Max, Function::MaxOverTime),
    (Reducer::Count, Function::CountOverTime),
    (Reducer::Group, Function::PresentOverTime),
    (Reducer::Stddev, Function::StddevOverTime),
    (Reducer::Stdvar, Function::StdvarOverTime),
    (Reducer::Sum2, Function::Sum2OverTime),
    (Reducer::Geomean, Function::GeomeanOverTime),
];

fn rows() -> impl Strategy<Value = Vec<Vec<Option<f64>>>> {
    let value =
        prop_oneof![30 => -1e3..1e3_f64, 1 => select(&[f64::NAN, f64::INFINITY, f64::NEG_INFINITY, 0.0][..])];
    (1..150_usize, select(&[0.1, 0.9, 0.9999][..])).prop_flat_map(move |(points, density)| {
        prop::collection::vec(
            prop::collection::vec(prop::option::weighted(density, value.clone()), points),
            1..7,
        )
    })
}

/// The aggregate of `rows`. Those from `cut` on are added to a second accumulator, which is then merged.
fn aggregate(
    reducer: Reducer,
    dialect: Dialect,
    rows: &[Vec<Option<f64>>],
    cut: usize,
    backend: Backend,
) -> Vec<Option<f64>> {
    let mut total = Accumulator::new(reducer, dialect, rows[0].len(), backend);
    let mut rest = total.clone();
    for (index, row) in rows.iter().enumerate() {
        let row: PointsBuffer = row
            .iter()
            .map(|point| point.filter(|value| dialect == Dialect::PromQl || !value.is_nan()))
            .collect();
        let accumulator = if index < cut { &mut total } else { &mut rest };
        accumulator.add(row.as_points()).unwrap();
    }
    total.merge(&rest).unwrap();
    results(&total, rows[0].len())
}

fn results(accumulator: &Accumulator, points: usize) -> Vec<Option<f64>> {
    let mut out = PointsBuffer::new(points);
    accumulator.finish(out.as_points_mut()).unwrap();
    out.to_vec()
}

/// Where MetricsQL's aggregation differs from its rollup: among several series, a lone infinity gives no
/// point.
fn has_no_variance(reducer: Reducer, rows: &[Vec<Option<f64>>], point: usize) -> bool {
    let members = rows.iter().filter(|row| row.iter().flatten().any(|value| !value.is_nan())).count();
    let has_infinity = rows.iter().any(|row| row[point].is_some_and(f64::is_infinite));
    matches!(reducer, Reducer::Stddev | Reducer::Stdvar) && members > 1 && has_infinity
}

/// Checks every reducer on `rows`, of which those from `cut` on go through a second accumulator.
fn check_reducers(rows: &[Vec<Option<f64>>], cut: usize) -> Result<(), TestCaseError> {
    for dialect in [Dialect::PromQl, Dialect::MetricsQl] {
        for (reducer, function) in
            TWINS.into_iter().filter(|&(_, function)| dialect.signature(function).is_some())
        {
            let got = aggregate(reducer, dialect, rows, cut, Backend::detect());
            for backend in Backend::supported() {
                prop_assert_eq!(bits(&got), bits(&aggregate(reducer, dialect, rows, cut, backend)));
            }
            let rollup = Rollup::builder(dialect, function, Grid::new(9000, 9000, 1).unwrap())
                .window(9000)
                .build()
                .unwrap();
            for (point, got) in got.into_iter().enumerate() {
                let column = Series::regular(&rows.iter().filter_map(|row| row[point]).collect::<Vec<_>>());
                let mut want = reference::evaluate(&rollup, column.samples()).unwrap()[0];
                if dialect == Dialect::MetricsQl && has_no_variance(reducer, rows, point) {
                    want = None;
                }
                let bound =
                    Seen::between(&column, 0, 9000, 9000).bound(dialect, Mode::Range, function, 9.0, want);
                prop_assert!(bound.holds(got, want) || got == want, "{reducer}: got {got:?}, want {want:?}");
            }
        }
    }
    Ok(())
}

proptest! {
    #![proptest_config(config(40))]

    #[test]
    fn accumulators_agree_with_the_reference(rows in rows(), cut in 0..7_usize) {
        check_reducers(&rows, cut)?;
    }
}

/// The counter functions, which have the most rules for packs, come up most often.
fn edge_function() -> impl Strategy<Value = (Dialect, Function)> {
    select(Dialect::ALL).prop_flat_map(|dialect| {
        let edge = dialect.functions().iter().filter(|signature| signature.class() == Class::Edge);
        let functions: Vec<Function> = edge.map(Signature::function).collect();
        (Just(dialect), prop_oneof![select(&[Function::Rate, Function::Increase][..]), select(functions)])
    })
}

/// A `series` in another `unit`, and moved in time by `shift` half scrapes. If it `rises`, its values are
/// sorted.
fn moved(mut series: Series, shift: i64, rises: bool, unit: TimeUnit) -> Series {
    for time in &mut series.timestamps {
        *time = (*time / series.unit.per_millisecond() + shift * 7_500) * unit.per_millisecond();
    }
    if rises {
        series.values.sort_by(f64::total_cmp);
    }
    Series { unit, ..series }
}

/// Checks that folding `all` series gives the same bits as evaluating and adding each.
fn check_fold(
    all: Vec<Series>,
    query: Query,
    reducer: Reducer,
    dialect: Dialect,
    function: Function,
) -> Result<(), TestCaseError> {
    let unit = all[0].unit;
    for backend in Backend::supported() {
        let rollup = query.builder(dialect, function, unit).backend(backend).build().unwrap();
        let points = rollup.grid().points();
        let scratch = &mut Scratch::new();
        let mut each = Accumulator::new(reducer, dialect, points, backend);
        let mut folded = each.clone();
        let mut fold = rollup.fold(&mut folded, scratch);
        let mut out = PointsBuffer::new(points);
        for series in all.iter().cycle().take(12 * all.len()) {
            fold.add(series.samples()).unwrap();
            rollup.evaluate(series.samples(), out.as_points_mut(), &mut Scratch::new()).unwrap();
            each.add(out.as_points()).unwrap();
        }
        fold.finish().unwrap();
        prop_assert_eq!(bits(&results(&folded, points)), bits(&results(&each, points)));
    }
    Ok(())
}

proptest! {
    #![proptest_config(config(1_000))]

    /// The series are moved to various times, and repeated so that they fill several packs.
    #[test]
    fn a_fold_has_the_bits_of_adding_each_result(
        all in prop::collection::vec((series(false), -40..40_i64, any::<bool>()), 1..8),
        query in query(),
        (reducer, _) in select(&TWINS[..]),
        (dialect, function) in edge_function(),
        steps in prop::option::weighted(0.8, 1..50_i64),
    ) {
        let unit = all[0].0.unit;
        let all = all.into_iter().map(|(series, shift, rises)| moved(series, shift, rises, unit)).collect();
        let query = Query { window: steps.map_or(query.window, |steps| steps * query.step), ..query };
        check_fold(all, query, reducer, dialect, function)?;
    }
}

#[test]
fn nan_is_no_point_in_metricsql() {
    for (reducer, want) in [(Reducer::Sum, 3.0), (Reducer::Count, 1.0)] {
        let mut all = Accumulator::new(reducer, Dialect::MetricsQl, 2, Backend::detect());
        let mut out = PointsBuffer::new(2);
        for series in [[Some(f64::NAN); 2], [Some(3.0), None]] {
            all.add(PointsBuffer::from_iter(series).as_points()).unwrap();
        }
        all.finish(out.as_points_mut()).unwrap();
        assert_eq!(out.to_vec(), [Some(want), None]);
        assert!(all.merge(&Accumulator::new(reducer, Dialect::PromQl, 2, Backend::detect())).is_err());
    }
}

#[test]
fn a_series_that_the_host_computes_starts_without_points() {
    let grid = Grid::new(10, 10, 1).unwrap();
    let rollup = Rollup::builder(Dialect::PromQl, Function::LastOverTime, grid).window(5).build().unwrap();
    let mut sum = Accumulator::new(Reducer::Sum, Dialect::PromQl, 1, Backend::detect());
    let mut scratch = Scratch::new();
    let mut fold = rollup.fold(&mut sum, &mut scratch);
    let mut out = PointsBuffer::new(1);
    fold.add(Samples::new(&[10], &[3.0], TimeUnit::Milliseconds).unwrap()).unwrap();
    fold.add_with(|_, _, _| Ok::<_, Error>(())).unwrap();
    fold.finish().unwrap();
    sum.finish(out.as_points_mut()).unwrap();
    assert_eq!(out.to_vec(), [Some(3.0)]);
}

#[test]
fn a_merged_accumulator_keeps_its_own_mode() {
    let of = |series: [Option<f64>; 2], mode| {
        let mut variance = Accumulator::new(Reducer::Stdvar, Dialect::MetricsQl, 2, Backend::detect());
        variance.set_mode(mode);
        variance.add(PointsBuffer::from_iter(series).as_points()).unwrap();
        variance
    };
    for (mode, of_infinity) in [(Mode::Range, None), (Mode::PerPoint, Some(0.0))] {
        for other_mode in [Mode::Range, Mode::PerPoint] {
            let mut merged = of([Some(f64::INFINITY), None], mode);
            merged.merge(&of([None, Some(1.0)], other_mode)).unwrap();
            assert_eq!(results(&merged, 2), [of_infinity, Some(0.0)]);
        }
    }
}
