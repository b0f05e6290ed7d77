//! The buckets of VictoriaMetrics's histograms: 18 to a decade, from 1e-9 to 1e18.

use std::sync::LazyLock;

use crate::pointwise::go_exponent;

const BUCKETS_PER_DECADE: usize = 18;
const LEAST_EXPONENT: f64 = -9.0;
/// The number of buckets from 1e-9 to 1e18. One more lies on either side.
const INNER_BUCKETS: usize = 27 * BUCKETS_PER_DECADE;

static LABELS: LazyLock<Vec<String>> = LazyLock::new(|| {
    let growth = 10_f64.powf(1.0 / BUCKETS_PER_DECADE as f64);
    let bounds = std::iter::successors(Some(1e-9), |bound| Some(bound * growth)).take(INNER_BUCKETS + 1);
    let inner = bounds.map(|bound| go_exponent(&format!("{bound:.3e}")));
    let bounds: Vec<String> = ["0".to_owned()].into_iter().chain(inner).chain(["+Inf".to_owned()]).collect();
    bounds.windows(2).map(|pair| pair.join("...")).collect()
});

/// The number of the bucket that `value` falls in. A negative value has none.
pub fn vmrange_of(value: f64) -> Option<u64> {
    // As Go computes the decimal logarithm; values on a bound depend on its last bit.
    let position = (value.ln() * std::f64::consts::LOG10_E - LEAST_EXPONENT) * BUCKETS_PER_DECADE as f64;
    match position {
        ..0.0 => Some(0),
        _ if position >= INNER_BUCKETS as f64 => Some(INNER_BUCKETS as u64 + 1),
        0.0.. => Some((position.ceil() as u64).max(1)),
        _ => None,
    }
}

/// The `vmrange` label of the bucket with this number, such as `1.000e+00...1.136e+00`.
pub fn vmrange_label(bucket: u64) -> &'static str {
    LABELS.get(bucket as usize).map_or("", String::as_str)
}
