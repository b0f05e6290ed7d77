//! Functions of classic histograms, whose buckets are series with an `le` label.

use windrow_kernels::pointwise::{
    Bucket, BucketColumns, format_compact, histogram_fraction, histogram_quantile,
};

use super::parameters::{numbers, warn_of_bad_quantile};
use super::step::StepContext;
use crate::error::{Error, Result};
use crate::exec::warning::WarningKind;
use crate::labels::{Groups, METRIC_NAME, goes_with_name};
use crate::plan::{Histogram, HistogramFunction};
use crate::series::{Matrix, Row, RowMut, Span, WORD};

const BOUND: &str = "le";

pub(super) fn histogram(
    step: StepContext<'_>,
    histogram: &Histogram,
    input: &Matrix,
    parameters: &[&Matrix],
) -> Result<Matrix> {
    if !step.is_promql()
        && input.labels.column("vmrange").is_some_and(|column| column.codes.iter().any(|&code| code != 0))
    {
        return Err(Error::Unsupported(format!("{} of `vmrange` buckets", histogram.function)));
    }
    let mut buckets = buckets(input);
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
    let buckets_of = |histogram: usize| members.of(histogram).iter().map(|&member| buckets[member as usize]);
    let span_of =
        |histogram| Span::around(buckets_of(histogram).map(|(row, _)| input.row(row as usize).span()));
    let spans: Vec<Span> = (0..groups.len()).map(span_of).collect();
    step.context.memory.fits(variants.len(), spans.iter().map(|&span| Matrix::bytes_of_span(span)).sum())?;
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

    let result = step.context.map_rows(
        labels,
        step.grid,
        |row| spans[row / variants.len()],
        |row, out| {
            let (parameter, only) = variants[row % variants.len()];
            let (counts, bounds) =
                buckets_of(row / variants.len()).map(|(row, bound)| (input.row(row as usize), bound)).unzip();
            let upper_limits = is_fraction.then(|| &parameters[1][..]);
            Formula { step, counts, bounds, parameters: &parameters[parameter], upper_limits, only }
                .write(out);
            Ok(())
        },
    )?;
    step.settle_labels(result)
}

/// The rows that have a bound, each with it.
fn buckets(input: &Matrix) -> Vec<(u32, f64)> {
    let Some(column) = input.labels.column(BOUND) else {
        return Vec::new();
    };
    let mut bounds = vec![None; column.dictionary.len()];
    let rows = (0..).zip(&column.codes).filter_map(|(row, &code)| {
        let parse = || column.dictionary.value(code).parse::<f64>().ok().filter(|bound| !bound.is_nan());
        Some((row, (*bounds[code as usize].get_or_insert_with(parse))?))
    });
    rows.collect()
}

/// One result of one histogram.
struct Formula<'a> {
    step: StepContext<'a>,
    /// The buckets, in the order of their bounds.
    counts: Vec<Row<'a>>,
    bounds: Vec<f64>,
    /// At each point: the quantile, or the lower limit of a fraction.
    parameters: &'a [f64],
    /// Set for a fraction.
    upper_limits: Option<&'a [f64]>,
    /// Set if there is a result only where the parameter has this value.
    only: Option<f64>,
}

impl Formula<'_> {
    fn write(&self, mut out: RowMut<'_>) {
        let has_vector_form = self.step.is_promql() && self.upper_limits.is_none() && self.only.is_none();
        let span = out.span();
        let (mut buckets, mut columns, mut scratch) = (Vec::new(), Vec::new(), Vec::new());
        for word in span.words() {
            let part = span.in_word(word);
            let complete = self.counts.iter().fold(u64::MAX, |all, counts| all & counts.word(word));
            let mut left = self.counts.iter().fold(0, |any, counts| any | counts.word(word));
            if has_vector_form && complete != 0 {
                columns.clear();
                columns.extend(self.counts.iter().map(|counts| counts.within(part).values()));
                let (values, validity) = out.within(part).into_slices();
                let histogram = BucketColumns { bounds: &self.bounds, counts: &columns };
                let quantiles = &self.parameters[part.points()];
                validity[0] = complete
                    & histogram.quantiles(self.step.context.backend, quantiles, values, &mut scratch);
                left &= !validity[0];
            }
            while left != 0 {
                let point = word * WORD + left.trailing_zeros() as usize;
                out.set(point, self.at(point, &mut buckets));
                left &= left - 1;
            }
        }
    }

    /// The result at a point where some bucket has a count.
    fn at(&self, point: usize, buckets: &mut Vec<Bucket>) -> Option<f64> {
        let parameter = self.parameters[point];
        if self.only.is_some_and(|only| only.to_bits() != parameter.to_bits()) {
            return None;
        }
        let hole = (!self.step.is_promql()).then_some(f64::NAN);
        let series = self.counts.iter().zip(&self.bounds);
        buckets.clear();
        buckets.extend(
            series.filter_map(|(counts, &bound)| Some(Bucket { bound, count: counts.get(point).or(hole)? })),
        );
        let value = match self.upper_limits {
            Some(limits) => histogram_fraction(parameter, limits[point], buckets),
            None => histogram_quantile(self.step.dialect, parameter, buckets),
        };
        (self.step.is_promql() || !value.is_nan()).then_some(value)
    }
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
