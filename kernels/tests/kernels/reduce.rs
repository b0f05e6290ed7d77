//! An aggregation across series is its `_over_time` function across the series' values.

use proptest::prelude::*;
use windrow_kernels::reduce::{Accumulator, Reducer};
use windrow_kernels::*;

use crate::bounds::Seen;
use crate::cases::{Series, bits, config};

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
    let value = prop_oneof![30 => -1e3..1e3_f64, 1 => prop::sample::select(&[f64::NAN, f64::INFINITY, f64::NEG_INFINITY, 0.0][..])];
    (1..150_usize, prop::sample::select(&[0.1, 0.9, 0.9999][..])).prop_flat_map(move |(points, density)| {
        prop::collection::vec(
            prop::collection::vec(prop::option::weighted(density, value.clone()), points),
            1..7,
        )
    })
}

fn fold(
    reducer: Reducer,
    dialect: Dialect,
    rows: &[Vec<Option<f64>>],
    cut: usize,
    backend: Backend,
) -> Vec<Option<f64>> {
    let mut halves = [(); 2].map(|()| Accumulator::new(reducer, dialect, rows[0].len(), backend));
    for (index, row) in rows.iter().enumerate() {
        let row: PointsBuffer = row
            .iter()
            .map(|point| point.filter(|value| dialect == Dialect::PromQl || !value.is_nan()))
            .collect();
        halves[usize::from(index >= cut)].add(row.as_points()).unwrap();
    }
    let ([mut total, rest], mut out) = (halves, PointsBuffer::new(rows[0].len()));
    total.merge(&rest).and(total.finish(out.as_points_mut())).unwrap();
    out.to_vec()
}

proptest! {
    #![proptest_config(config(40))]

    #[test]
    fn accumulators_agree_with_the_reference(rows in rows(), cut in 0..7_usize) {
        for dialect in [Dialect::PromQl, Dialect::MetricsQl] {
            for (reducer, function) in TWINS.into_iter().filter(|&(_, function)| dialect.signature(function).is_some()) {
                let got = fold(reducer, dialect, &rows, cut, Backend::detect());
                prop_assert_eq!(bits(&got), bits(&fold(reducer, dialect, &rows, cut, Backend::portable())));
                let rollup = Rollup::builder(dialect, function, Grid::new(9000, 9000, 1).unwrap()).window(9000).build().unwrap();
                for (point, got) in got.into_iter().enumerate() {
                    let column = Series::regular(&rows.iter().filter_map(|row| row[point]).collect::<Vec<_>>());
                    let want = reference::evaluate(&rollup, column.samples()).unwrap()[0];
                    let bound = Seen::between(&column, 0, 9000, 9000).bound(dialect, Mode::Range, function, 9.0, want);
                    prop_assert!(bound.holds(got, want) || got == want, "{reducer}: got {got:?}, want {want:?}");
                }
            }
        }
    }
}
