//! Shared windows and spans give the bits of evaluating each series on its own, on the whole grid.

use proptest::prelude::*;
use proptest::sample::{Index, select};
use windrow_kernels::*;

use crate::cases::{Query, Series, bits, config, evaluate, query, series, steady};

fn function() -> impl Strategy<Value = (Dialect, Function)> {
    let any = select(Dialect::ALL).prop_flat_map(|dialect| {
        let single = dialect.functions().iter().filter(|signature| signature.class() != Class::MultiOutput);
        (Just(dialect), select(single.map(Signature::function).collect::<Vec<_>>()))
    });
    prop_oneof![
        any,
        (Just(Dialect::PromQl), select(&[Function::Rate, Function::Increase, Function::Delta][..]))
    ]
}

/// The series itself, one that starts later, one that ends earlier, and one that does both.
fn slices(series: &Series, cuts: [Index; 2]) -> [Samples<'_>; 4] {
    let len = series.values.len();
    let [start, end] = cuts.map(|cut| cut.index(len + 1));
    [0..len, start..len, 0..end, start.min(end)..start.max(end)].map(|rows| {
        Samples::new(&series.timestamps[rows.clone()], &series.values[rows], series.unit).unwrap()
    })
}

/// `write` gets memory that is full of junk for the points of `span`.
fn in_span(
    points: usize,
    span: std::ops::Range<usize>,
    write: impl FnOnce(PointsMut<'_>) -> Result<()>,
) -> Result<Vec<Option<u64>>> {
    let mut out: PointsBuffer = span.clone().map(|_| Some(-7.0)).collect();
    write(out.as_points_mut())?;
    let mut whole = vec![None; points];
    whole[span].copy_from_slice(&out.to_vec());
    Ok(bits(&whole))
}

fn check((dialect, function): (Dialect, Function), query: &Query, series: &Series, cuts: [Index; 2]) {
    let scratch = &mut Scratch::new();
    for backend in Backend::supported() {
        let rollup = query.builder(dialect, function, series.unit).backend(backend).build().unwrap();
        let points = rollup.grid().points();
        let windows = rollup.share_windows(series.samples(), scratch).unwrap();
        for samples in slices(series, cuts) {
            let want = evaluate(&rollup, samples, scratch).map(|points| bits(&points));
            let times = samples.timestamps();
            let span = rollup.span(times.first().copied().unwrap_or(1)..=times.last().copied().unwrap_or(0));
            let first = span.start;
            assert_eq!(
                in_span(points, span.clone(), |out| rollup.evaluate_span(samples, first, out, scratch)),
                want
            );
            assert_eq!(
                in_span(points, span, |out| windows.evaluate_span(samples, first, out, scratch)),
                want
            );
            assert_eq!(in_span(points, 0..points, |out| windows.evaluate(samples, out, scratch)), want);
        }
    }
}

proptest! {
    #![proptest_config(config(1_000))]

    #[test]
    fn any_series(function in function(), query in query(), series in series(false), cuts: [Index; 2]) {
        check(function, &query, &series, cuts);
    }
}

proptest! {
    #![proptest_config(config(150))]

    /// A finer step makes several tiles.
    #[test]
    fn long_series_at_a_steady_pace(
        function in function(),
        (query, mut series) in steady(),
        finer in select(&[1, 1, 1, 3][..]),
        ends_with_a_marker: bool,
        cuts: [Index; 2],
    ) {
        if ends_with_a_marker {
            series.values.pop();
            series.values.push(STALE_MARKER);
        }
        let window = query.window.min(40 * query.step);
        let query = Query { step: query.step / finer, points: query.points * finer, window, ..query };
        check(function, &query, &series, cuts);
    }
}

#[test]
fn a_series_with_other_timestamps_is_searched_on_its_own() {
    let column = Series::regular(&[1.0, 2.0, 4.0, 8.0]);
    let other = Series { timestamps: vec![1_000, 1_500, 3_500, 4_000], ..column.clone() };
    let rollup = Rollup::builder(Dialect::PromQl, Function::Rate, Grid::new(0, 5_000, 500).unwrap())
        .window(2_000)
        .build()
        .unwrap();
    let scratch = &mut Scratch::new();
    let windows = rollup.share_windows(column.samples(), scratch).unwrap();
    let got = in_span(11, 0..11, |out| windows.evaluate(other.samples(), out, scratch)).unwrap();
    assert_eq!(got, bits(&evaluate(&rollup, other.samples(), scratch).unwrap()));
}

#[test]
fn a_span_that_would_lose_a_result_is_refused() {
    let series = Series::regular(&[1.0; 100]);
    let grid = Grid::new(0, 200_000, 1_000).unwrap();
    let rollup = Rollup::builder(Dialect::PromQl, Function::Idelta, grid).window(2_000).build().unwrap();
    for span in [0..64, 64..200, 1..200, 192..256] {
        let mut out = PointsBuffer::new(span.len());
        let outcome =
            rollup.evaluate_span(series.samples(), span.start, out.as_points_mut(), &mut Scratch::new());
        assert_eq!(outcome, Err(Error::WrongSpan { first: span.start, len: span.len() }));
    }
}
