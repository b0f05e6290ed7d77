//! The numbers that functions take beside their series.

use windrow_kernels::pointwise::format_plain;

use crate::error::{Error, Result};
use crate::exec::context::Context;
use crate::exec::warning::WarningKind;
use crate::series::Matrix;

/// A scalar's value at each point. A hole is NaN.
pub(crate) fn numbers(scalar: &Matrix) -> Vec<f64> {
    let row = scalar.row(0);
    (0..scalar.points()).map(|point| row.get(point).unwrap_or(f64::NAN)).collect()
}

pub(crate) fn warn_of_bad_quantile(context: Context<'_>, quantiles: &Matrix) {
    warn_of_bad_quantiles(context, quantiles.row(0).present().map(|(_, quantile)| quantile));
}

pub(super) fn warn_of_bad_quantiles(context: Context<'_>, mut quantiles: impl Iterator<Item = f64>) {
    if let Some(bad) = quantiles.find(|quantile| !(0.0..=1.0).contains(quantile)) {
        let message = format!("a quantile should be between 0 and 1, but one is {bad}");
        context.report.warn(WarningKind::QuantileOutOfRange, message);
    }
}

/// Fails unless the k of some `functions` fits a 64-bit integer at each point, or is below 1 at all of them.
pub(super) fn expect_counts(functions: &str, counts: &[f64]) -> Result<()> {
    match counts.iter().find(|count| count.is_nan() || count.abs() >= i64::MAX as f64) {
        Some(&invalid) if !counts.iter().all(|&count| count < 1.0) => Err(Error::Value(format!(
            "the k of {functions} must be a 64-bit integer, not {}",
            format_plain(invalid)
        ))),
        _ => Ok(()),
    }
}
