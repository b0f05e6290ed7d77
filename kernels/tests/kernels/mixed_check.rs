//! Histograms and start times, against the reference and on every back end. The fuzz targets use it too.

use windrow_kernels::histogram::{Histogram, HistogramBuf};
use windrow_kernels::mixed::{HistogramPoints, MixedSamples};
use windrow_kernels::reduce::{Accumulator, Reducer};
use windrow_kernels::*;

use crate::cases::bits;
use crate::mixed_cases::{are_close, is_close};

pub type Row = (PointsBuffer, HistogramPoints);

pub fn evaluate(rollup: &Rollup, samples: MixedSamples<'_>, scratch: &mut Scratch) -> Result<Row> {
    let mut floats: PointsBuffer = (0..rollup.grid().points()).map(|_| Some(-7.0)).collect();
    let mut histograms = HistogramPoints::new();
    rollup.evaluate_mixed(samples, floats.as_points_mut(), &mut histograms, scratch)?;
    Ok((floats, histograms))
}

/// Equal only for the same bits, NaNs aside.
fn exact((floats, histograms): &Row) -> (Vec<Option<u64>>, Vec<(usize, String)>) {
    (
        bits(&floats.to_vec()),
        histograms.iter().map(|(point, histogram)| (point, format!("{:?}", histogram.to_buf()))).collect(),
    )
}

#[track_caller]
fn assert_agrees(got: Option<Histogram<'_>>, want: Option<&HistogramBuf>, case: impl std::fmt::Display) {
    let want = want.map(HistogramBuf::view);
    let agrees = got.zip(want).map_or(got.is_none() && want.is_none(), |(got, want)| are_close(got, want));
    assert!(agrees, "{case}:\n got {got:?}\nwant {want:?}");
}

/// Returns how many points were histograms.
pub fn check_rollup(builder: &RollupBuilder, samples: MixedSamples<'_>, scratch: &mut Scratch) -> usize {
    let rollup = builder.clone().build().unwrap();
    let (got, (floats, histograms)) =
        match (evaluate(&rollup, samples, scratch), reference::evaluate_mixed(&rollup, samples)) {
            (Ok(got), Ok(want)) => (got, want),
            (got, want) => {
                assert_eq!(got.map(drop), want.map(drop), "{builder:?}");
                return 0;
            }
        };
    for (point, (float, want)) in got.0.to_vec().into_iter().zip(floats).enumerate() {
        let agrees = float.zip(want).map_or(float == want, |(got, want)| is_close(got, want));
        assert!(agrees, "{builder:?} at {point}: got {float:?}, want {want:?}");
        assert_agrees(got.1.get(point), histograms[point].as_ref(), format_args!("{builder:?} at {point}"));
    }
    for backend in Backend::supported().filter(|&backend| backend != Backend::detect()) {
        let same = evaluate(&builder.clone().backend(backend).build().unwrap(), samples, scratch).unwrap();
        assert!(exact(&same) == exact(&got), "{builder:?} on {backend:?}");
    }
    got.1.len()
}

fn accumulate(reducer: Reducer, rows: &[Row], points: usize, backend: Backend) -> Accumulator {
    let mut accumulator = Accumulator::new(reducer, Dialect::PromQl, points, backend);
    for (floats, histograms) in rows {
        accumulator.add(floats.as_points()).and(accumulator.add_histograms(histograms)).unwrap();
    }
    accumulator
}

fn finish(accumulator: &Accumulator, points: usize) -> Row {
    let mut row = (PointsBuffer::new(points), HistogramPoints::new());
    accumulator.finish(row.0.as_points_mut()).and(accumulator.finish_histograms(&mut row.1)).unwrap();
    row
}

/// Reduces `rows` in one accumulator; or in two, of which the second has those from `cut` on and is merged.
/// Returns how many points were histograms.
pub fn check_accumulator(reducer: Reducer, rows: &[Row], points: usize, cut: Option<usize>) -> usize {
    let (earlier, later) = rows.split_at(cut.map_or(rows.len(), |cut| cut.min(rows.len())));
    let results = Backend::supported().map(|backend| {
        let [mut merged, mut sent] = [0; 2].map(|_| accumulate(reducer, earlier, points, backend));
        let other = accumulate(reducer, later, points, backend);
        merged.merge(&other).unwrap();
        let mut received = Accumulator::new(reducer, Dialect::PromQl, points, backend);
        received
            .set_words(&other.to_words())
            .and(received.add_histogram_words(&other.to_histogram_words()))
            .unwrap();
        sent.merge(&received).unwrap();
        [finish(&merged, points), finish(&sent, points)]
    });
    let results: Vec<Row> = results.flatten().collect();
    assert!(results.iter().all(|result| exact(result) == exact(&results[0])), "{reducer:?}");

    let (floats, histograms) = &results[0];
    let only_floats: Vec<Row> = rows.iter().map(|row| (row.0.clone(), HistogramPoints::new())).collect();
    let of_floats = finish(&accumulate(reducer, &only_floats, points, Backend::detect()), points).0.to_vec();
    for (point, (got, of_floats)) in floats.to_vec().into_iter().zip(of_floats).enumerate() {
        let terms: Vec<_> = rows.iter().filter_map(|row| row.1.get(point)).collect();
        let want = match reducer {
            _ if terms.is_empty() => of_floats,
            Reducer::Sum | Reducer::Avg => None,
            Reducer::Count => Some(of_floats.unwrap_or(0.0) + terms.len() as f64),
            Reducer::Group => Some(1.0),
            _ => of_floats,
        };
        assert!(
            got.zip(want).map_or(got == want, |(got, want)| is_close(got, want)),
            "{reducer:?} at {point}: {got:?}"
        );
        let want = if of_floats.is_none() { reference::reduce_histograms(reducer, &terms) } else { None };
        assert_agrees(histograms.get(point), want.as_ref(), format_args!("{reducer:?} at {point}"));
    }
    histograms.len()
}
