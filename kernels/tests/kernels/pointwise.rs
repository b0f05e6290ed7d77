//! The vector forms of what is computed across series, against their plain forms.

use proptest::prelude::*;
use proptest::sample::select;
use windrow_kernels::pointwise::*;
use windrow_kernels::*;

use crate::cases::{bits, config};

/// Increments from one bucket's count to the next. Some fall, and some are only rounding.
fn increment() -> impl Strategy<Value = f64> {
    prop_oneof![
        20 => 0.0..50.0_f64,
        10 => Just(0.0),
        3 => select(&[-3.0, 1e-13, 2e-10][..]),
        1 => select(&[f64::NAN, f64::INFINITY][..]),
    ]
}

fn value() -> impl Strategy<Value = Option<f64>> {
    prop::option::weighted(
        0.8,
        prop_oneof![10 => (-5..6).prop_map(f64::from), 1 => select(&[f64::NAN, f64::INFINITY][..])],
    )
}

/// This many columns of one length, up to `most_points`.
fn columns<S: Strategy>(
    count: std::ops::Range<usize>,
    most_points: usize,
    cell: fn() -> S,
) -> impl Strategy<Value = Vec<Vec<S::Value>>> {
    (1..=most_points).prop_flat_map(move |points| {
        prop::collection::vec(prop::collection::vec(cell(), points), count.clone())
    })
}

/// `counts` has the own counts of each bucket at each point, and `lowest` is the first bound.
fn check_histogram_quantiles(
    mut counts: Vec<Vec<f64>>,
    lowest: f64,
    quantile: f64,
) -> Result<(), TestCaseError> {
    for bucket in 1..counts.len() {
        counts[bucket] =
            counts[bucket].iter().zip(&counts[bucket - 1]).map(|(more, below)| below + more).collect();
    }
    let bounds: Vec<f64> =
        (1..counts.len()).map(|nth| lowest + (nth - 1) as f64 * 0.7).chain([f64::INFINITY]).collect();
    let counts: Vec<&[f64]> = counts.iter().map(Vec::as_slice).collect();
    let points = counts[0].len();
    for backend in Backend::supported() {
        let mut out = vec![0.0; points];
        let done = BucketColumns { bounds: &bounds, counts: &counts }.quantiles(
            backend,
            &vec![quantile; points],
            &mut out,
            &mut Vec::new(),
        );
        for point in 0..points {
            let mut buckets: Vec<_> = bounds
                .iter()
                .zip(&counts)
                .map(|(&bound, counts)| ClassicBucket { bound, count: counts[point] })
                .collect();
            let is_finite = buckets.iter().all(|bucket| bucket.count.is_finite());
            let want = is_finite.then(|| histogram_quantile(Dialect::PromQl, quantile, &mut buckets));
            prop_assert_eq!(bits(&[(done >> point & 1 == 1).then_some(out[point])]), bits(&[want]));
        }
    }
    Ok(())
}

/// Checks the choice of the `count` best of `rows` at each point.
fn check_ranking(rows: Vec<Vec<Option<f64>>>, count: usize, largest: bool) -> Result<(), TestCaseError> {
    let points = rows[0].len();
    let mut want = Vec::new();
    for point in 0..points {
        let mut column: Vec<_> =
            (0_u32..).zip(&rows).filter_map(|(series, row)| Some((series, row[point]?))).collect();
        column.sort_by(|a, b| compare_for_ranking(a.1, b.1, largest));
        want.extend(column.iter().take(count).map(|&(series, _)| (point, series)));
    }
    want.sort_unstable();
    for backend in Backend::supported() {
        let mut best = TopSeries::new(&vec![count as f64; points], largest);
        for (series, row) in (0..).zip(&rows) {
            let row: PointsBuffer = row.iter().copied().collect();
            best.add(backend, series, row.as_points().values(), row.as_points().validity()[0]);
        }
        let mut got: Vec<_> = best.finish().map(|(point, _, series)| (point, series)).collect();
        got.sort_unstable();
        prop_assert_eq!(&got, &want);
    }
    Ok(())
}

/// Each NaN in `rows` is first replaced by `special`, so that only some cases have values that are hard to
/// sort.
fn check_quantiles(
    mut rows: Vec<Vec<Option<f64>>>,
    special: f64,
    quantiles: Vec<f64>,
    dialect: Dialect,
) -> Result<(), TestCaseError> {
    for value in rows.iter_mut().flatten().flatten() {
        if value.is_nan() {
            *value = special;
        }
    }
    let want = (0..rows[0].len()).map(|point| {
        let mut column: Vec<f64> = rows.iter().filter_map(|row| row[point]).collect();
        let found = (!column.is_empty()).then(|| quantile(&mut column, quantiles[point], dialect));
        found.filter(|found| dialect == Dialect::PromQl || !found.is_nan())
    });
    let want: Vec<_> = want.collect();
    let rows: Vec<PointsBuffer> = rows.into_iter().map(PointsBuffer::from_iter).collect();
    let series: Vec<_> =
        rows.iter().map(|row| (row.as_points().values(), row.as_points().validity()[0])).collect();
    for backend in Backend::supported() {
        let mut out: PointsBuffer = want.iter().map(|_| Some(-7.0)).collect();
        Quantiles::default().of_series(backend, dialect, &series, &quantiles, out.as_points_mut());
        prop_assert_eq!(bits(&out.to_vec()), bits(&want));
    }
    Ok(())
}

/// `sides` has the left and the right operand.
fn check_operator(
    sides: Vec<Vec<Option<f64>>>,
    operator: Operator,
    dialect: Dialect,
    filters: bool,
    keeps_right: bool,
) -> Result<(), TestCaseError> {
    let filters = filters && operator.is_comparison();
    let want = sides[0].iter().zip(&sides[1]).map(|(&left, &right)| {
        let mut result = operator.apply(left?, right?);
        if filters {
            if result != 1.0 {
                return None;
            }
            result = if keeps_right { right? } else { left? };
        }
        // Only a histogram can be trimmed.
        Some(result).filter(|result| !operator.is_trim() && (dialect == Dialect::PromQl || !result.is_nan()))
    });
    let want: Vec<_> = want.collect();
    let [left, right] = [0, 1].map(|side| PointsBuffer::from_iter(sides[side].iter().copied()));
    for backend in Backend::supported() {
        let mut out: PointsBuffer = want.iter().map(|_| Some(-7.0)).collect();
        let binary = Binary { operator, dialect, filters, keeps_right, fill: [None; 2], backend };
        binary.apply(left.as_points(), right.as_points(), out.as_points_mut()).unwrap();
        prop_assert_eq!(bits(&out.to_vec()), bits(&want));
    }
    Ok(())
}

proptest! {
    #![proptest_config(config(200))]

    #[test]
    fn histogram_quantiles_in_vectors_have_the_bits_of_single_ones(
        counts in columns(2..7, 64, increment),
        lowest in select(&[-2.0, 0.0, 0.25][..]),
        quantile in select(&[0.0, 0.3, 0.99, 1.0][..]),
    ) {
        check_histogram_quantiles(counts, lowest, quantile)?;
    }

    #[test]
    fn the_best_series_are_the_first_of_a_stable_sort(
        rows in columns(1..30, 64, value),
        count in 0..6_usize,
        largest: bool,
    ) {
        check_ranking(rows, count, largest)?;
    }

    #[test]
    fn quantiles_across_series_have_the_bits_of_single_ones(
        rows in prop_oneof![8 => columns(1..70, 64, value), 1 => columns(250..262, 20, value)],
        special in select(&[f64::NAN, -0.0, 0.5, f64::NEG_INFINITY][..]),
        quantiles in prop::collection::vec(select(&[-1.0, 0.0, 0.3, 0.5, 0.9, 1.0, f64::NAN][..]), 64),
        dialect in select(Dialect::ALL),
    ) {
        check_quantiles(rows, special, quantiles, dialect)?;
    }

    #[test]
    fn operators_in_vectors_give_what_they_do_point_by_point(
        sides in columns(2..3, 150, value),
        operator in select(Operator::ALL),
        dialect in select(Dialect::ALL),
        (filters, keeps_right) in any::<(bool, bool)>(),
    ) {
        check_operator(sides, operator, dialect, filters, keeps_right)?;
    }
}
