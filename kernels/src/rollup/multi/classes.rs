//! The functions that count a window's samples by class: by value, or by histogram bucket.

use std::sync::LazyLock;

use super::outputs::Outputs;
use crate::error::Result;
use crate::pointwise::{format_compact, go_exponent};
use crate::rollup::Series;
use crate::simd::Lanes;

const BUCKETS_PER_DECADE: usize = 18;
const LEAST_EXPONENT: f64 = -9.0;
/// From 1e-9 to 1e18. One more lies on either side.
const INNER_BUCKETS: usize = 27 * BUCKETS_PER_DECADE;

static BUCKET_LABELS: LazyLock<Vec<String>> = LazyLock::new(|| {
    let growth = 10_f64.powf(1.0 / BUCKETS_PER_DECADE as f64);
    let bounds = std::iter::successors(Some(1e-9), |bound| Some(bound * growth)).take(INNER_BUCKETS + 1);
    let inner = bounds.map(|bound| go_exponent(&format!("{bound:.3e}")));
    let bounds: Vec<String> = ["0".to_owned()].into_iter().chain(inner).chain(["+Inf".to_owned()]).collect();
    bounds.windows(2).map(|pair| pair.join("...")).collect()
});

pub(super) fn count_values<V: Lanes>(series: &Series<'_>, outputs: &mut Outputs<'_, '_>) -> Result<()> {
    count_classes::<V>(
        series,
        outputs,
        |value| Some(value.to_bits()),
        |bits| format_compact(f64::from_bits(bits)),
    )
}

pub(super) fn histogram<V: Lanes>(series: &Series<'_>, outputs: &mut Outputs<'_, '_>) -> Result<()> {
    let bucket = |value: f64| {
        // As Go computes the decimal logarithm; values on a bound depend on its last bit.
        let position = (value.ln() * std::f64::consts::LOG10_E - LEAST_EXPONENT) * BUCKETS_PER_DECADE as f64;
        match position {
            ..0.0 => Some(0),
            _ if position >= INNER_BUCKETS as f64 => Some(INNER_BUCKETS as u64 + 1),
            0.0.. => Some((position.ceil() as u64).max(1)),
            _ => None,
        }
    };
    count_classes::<V>(series, outputs, bucket, |bucket| BUCKET_LABELS[bucket as usize].clone())
}

fn count_classes<V: Lanes>(
    series: &Series<'_>,
    outputs: &mut Outputs<'_, '_>,
    class_of: impl Fn(f64) -> Option<u64>,
    label_of: impl Fn(u64) -> String,
) -> Result<()> {
    let edges = series.edges;
    let samples = series.samples.between(edges.start(0), edges.last_end());
    let classes = samples
        .values
        .iter()
        .zip(0_u32..)
        .filter_map(|(&value, position)| Some((class_of(value)?, position)));
    let mut members: Vec<(u64, u32)> = classes.collect();
    members.sort_unstable();
    let ranks = outputs.scratch.search.run::<V>(
        samples.timestamps,
        edges,
        None,
        &Default::default(),
        series.rollup.settings.backend,
    );
    for class in members.chunk_by(|a, b| a.0 == b.0) {
        outputs.meter.charge(class.len() + edges.points)?;
        let (mut left, mut entered) = (0, 0);
        let advance = |passed: &mut usize, rank: u32| {
            *passed += class[*passed..].iter().take_while(|&&(_, position)| position < rank).count();
        };
        outputs.row.as_points_mut().fill_with(|point| {
            advance(&mut left, ranks[point]);
            advance(&mut entered, ranks[edges.shift() + point]);
            (entered > left).then_some((entered - left) as f64)
        });
        (outputs.emit)(Some(&label_of(class[0].0)), outputs.row.as_points())?;
    }
    Ok(())
}
