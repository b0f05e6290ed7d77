//! Functions of classic histograms, whose buckets are series with an `le` label.

use windrow_kernels::pointwise::{Bucket, format_compact, histogram_fraction, histogram_quantile};

use super::parameters::{numbers, warn_of_bad_quantile};
use super::step::StepContext;
use crate::error::{Error, Result};
use crate::exec::warning::WarningKind;
use crate::labels::{Groups, METRIC_NAME, goes_with_name};
use crate::plan::{Histogram, HistogramFunction};
use crate::series::Matrix;

const BOUND: &str = "le";

pub(super) fn histogram(
    step: StepContext<'_>,
    histogram: &Histogram,
    input: &Matrix,
    parameters: &[&Matrix],
) -> Result<Matrix> {
    if !step.is_promql() && input.iter().any(|(labels, _)| !labels.get("vmrange").is_empty()) {
        return Err(Error::Unsupported(format!("{} of `vmrange` buckets", histogram.function)));
    }
    let bound_of = |row: u32| {
        input.labels.row(row as usize).get(BOUND).parse::<f64>().ok().filter(|bound| !bound.is_nan())
    };
    let mut buckets: Vec<(u32, f64)> =
        input.labels.all_rows().into_iter().filter_map(|row| Some((row, bound_of(row)?))).collect();
    if buckets.len() < input.len() {
        step.context.report.warn(
            WarningKind::InvalidBucketBound,
            format!("{} ignored series whose `le` label is missing or not a number", histogram.function),
        );
    }
    buckets.sort_by(|a, b| a.1.total_cmp(&b.1));
    let rows: Vec<u32> = buckets.iter().map(|&(row, _)| row).collect();
    let groups =
        Groups::of(&input.labels, &rows, |name| name != BOUND && (step.is_promql() || name != METRIC_NAME));
    let members = groups.members();

    let is_fraction = histogram.function == HistogramFunction::Fraction;
    if !is_fraction {
        for quantiles in parameters {
            warn_of_bad_quantile(step.context, quantiles);
        }
    }
    let parameters: Vec<Vec<f64>> = parameters.iter().map(|scalar| numbers(scalar)).collect();
    let variants = variants(histogram, &parameters);
    step.context
        .memory
        .fits(groups.len().saturating_mul(variants.len()), Matrix::bytes_per_row(step.grid))?;
    let origins: Vec<u32> =
        groups.first_rows.iter().flat_map(|&row| std::iter::repeat_n(row, variants.len())).collect();
    let mut labels = input.labels.take(&origins, |name| name != BOUND && !goes_with_name(step.dialect, name));
    if let Some(label) = &histogram.label {
        labels.set(
            label,
            variants
                .iter()
                .filter_map(|&(_, quantile)| quantile.map(format_quantile))
                .cycle()
                .take(origins.len()),
        );
    }

    let result =
        step.context.map_rows(labels, step.grid, |row, mut out| {
            let (parameter, only) = variants[row % variants.len()];
            let series = members.of(row / variants.len()).iter().map(|&member| buckets[member as usize]);
            let series: Vec<_> = series.map(|(row, bound)| (input.row(row as usize), bound)).collect();
            let mut buckets = Vec::new();
            out.fill_with(|point| {
                let (first, hole) = (parameters[parameter][point], (!step.is_promql()).then_some(f64::NAN));
                buckets.clear();
                buckets.extend(series.iter().filter_map(|&(counts, bound)| {
                    Some(Bucket { bound, count: counts.get(point).or(hole)? })
                }));
                let value = match is_fraction {
                    _ if buckets.is_empty() || only.is_some_and(|only| only.to_bits() != first.to_bits()) => {
                        return None;
                    }
                    true => histogram_fraction(first, parameters[1][point], &mut buckets),
                    false => histogram_quantile(step.dialect, first, &mut buckets),
                };
                (step.is_promql() || !value.is_nan()).then_some(value)
            });
            Ok(())
        })?;
    step.settle_labels(result)
}

/// The results per histogram: which parameter each reads and, if it is labelled, at which value.
fn variants(histogram: &Histogram, parameters: &[Vec<f64>]) -> Vec<(usize, Option<f64>)> {
    if histogram.label.is_none() {
        return vec![(0, None)];
    }
    let distinct = |values: &[f64]| {
        values.iter().map(|value| value.to_bits()).collect::<std::collections::BTreeSet<_>>()
    };
    let of_parameter = |(index, values): (usize, &Vec<f64>)| {
        distinct(values).into_iter().map(move |bits| (index, Some(f64::from_bits(bits))))
    };
    parameters.iter().enumerate().flat_map(of_parameter).collect()
}

/// As OpenMetrics writes a float: `1.0`, not `1`.
fn format_quantile(quantile: f64) -> String {
    let text = format_compact(quantile + 0.0);
    if quantile.is_finite() && !text.contains(['.', 'e']) { text + ".0" } else { text }
}
