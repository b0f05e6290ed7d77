//! PromQL's quantiles and fractions of histograms: native ones, and classic ones, whose buckets are series
//! with an `le` label.

use std::collections::BTreeSet;

use windrow_kernels::histogram::Note;
use windrow_kernels::pointwise::{
    BucketColumns, ClassicBucket, format_compact, histogram_fraction, histogram_quantile,
};

use super::parameters::{numbers, warn_of_bad_quantile};
use super::task::TaskContext;
use crate::error::Result;
use crate::exec::warning::WarningKind;
use crate::labels::{Groups, LabelIndex, LabelTable, goes_with_name};
use crate::plan::{Histogram, HistogramFunction};
use crate::series::{Matrix, MixedRow, Presence, Row, RowMut, Span, WORD};

pub(super) const BOUND: &str = "le";

pub(super) fn histogram(
    task: TaskContext<'_>,
    histogram: &Histogram,
    input: &Matrix,
    parameters: &[&Matrix],
) -> Result<Matrix> {
    let is_fraction = histogram.function == HistogramFunction::Fraction;
    if !is_fraction {
        for quantiles in parameters {
            warn_of_bad_quantile(task.context, quantiles);
        }
    }
    let parameters: Vec<Vec<f64>> = parameters.iter().map(|scalar| numbers(scalar)).collect();
    let variants = variants(histogram, &parameters);
    let (labels, sources) = sources(task, histogram.function, input);
    let bytes_per_variant = sources.iter().map(|source| Matrix::bytes_of_span(source.span)).sum();
    task.context.memory.fits(variants.len(), bytes_per_variant)?;
    let origins: Vec<u32> =
        labels.all_rows().into_iter().flat_map(|row| std::iter::repeat_n(row, variants.len())).collect();
    let mut labels = labels.take(&origins, |name| !goes_with_name(task.dialect, name));
    if let Some(label) = &histogram.label {
        let quantiles = variants.iter().filter_map(|variant| variant.only.map(format_quantile));
        labels.set(label, quantiles.cycle().take(origins.len()));
    }

    let span = |row: usize| sources[row / variants.len()].span;
    let result = task.context.map_rows(labels, task.grid, span, |row, mut out| {
        let Variant { parameter, only } = variants[row % variants.len()];
        let InputHistogram { counts, bounds, native, clashes, span } = &sources[row / variants.len()];
        let upper_limits = is_fraction.then(|| &parameters[1][..]);
        let formula =
            HistogramFormula { task, counts, bounds, parameters: &parameters[parameter], upper_limits, only };
        if counts.is_empty() {
            formula.write_native(*native, &mut out);
        } else {
            formula.write(out.within(*span));
        }
        out.retain(|word| !clashes.word(word));
        Ok(())
    })?;
    task.resolve_equal_labels(result)
}

/// One histogram of the input, of either kind.
#[derive(Default)]
struct InputHistogram<'a> {
    /// The buckets of a classic one, in the order of their bounds.
    counts: Vec<Row<'a>>,
    bounds: Vec<f64>,
    native: MixedRow<'a>,
    /// Where a histogram of the other kind has the same labels, so that neither has a result.
    clashes: Presence,
    span: Span,
}

/// The classic histograms and then the native ones, with a row of labels for each.
fn sources<'a>(
    task: TaskContext<'_>,
    function: HistogramFunction,
    input: &'a Matrix,
) -> (LabelTable, Vec<InputHistogram<'a>>) {
    let mut natives = input.labels.all_rows();
    natives.retain(|&row| input.mixed_row(row as usize).has_histograms());
    let mut buckets = buckets(input);
    let has_floats = |row: usize| !input.mixed_row(row).has_histograms() || input.row(row).any();
    buckets.retain(|&(row, _)| has_floats(row as usize));
    if buckets.len() < (0..input.len()).filter(|&row| has_floats(row)).count() {
        warn_of_bad_bounds(task, function.name());
    }
    buckets.sort_by(|(_, a), (_, b)| a.total_cmp(b));
    let rows: Vec<u32> = buckets.iter().map(|&(row, _)| row).collect();
    let groups = Groups::of(&input.labels, &rows, |name| name != BOUND);
    let mut labels = input.labels.take(&groups.first_rows, |name| name != BOUND);
    let mut sources = Vec::new();
    for members in groups.members().iter() {
        let members = members.iter().map(|&member| buckets[member as usize]);
        let (counts, bounds): (Vec<_>, _) =
            members.map(|(row, bound)| (input.row(row as usize), bound)).unzip();
        let span = Span::around(counts.iter().map(|counts| counts.span()));
        sources.push(InputHistogram { counts, bounds, span, ..InputHistogram::default() });
    }
    if natives.is_empty() {
        return (labels, sources);
    }

    let native_labels = input.labels.take(&natives, |_| true);
    let mut classics = LabelIndex::default();
    for row in 0..labels.len() {
        classics.intern(labels.row(row).iter());
    }
    for (&row, classic) in natives.iter().zip(classics.find_rows(&native_labels, |_| true)) {
        let native = input.mixed_row(row as usize);
        let mut source = InputHistogram { native, span: native.span(), ..InputHistogram::default() };
        if let Some(classic) = classic.map(|classic| &mut sources[classic as usize]) {
            let counted = Presence::of(classic.counts.iter().map(|&counts| counts.into()));
            source.clashes =
                Presence::from_fn(source.span, |word| native.histogram_word(word) & counted.word(word));
            classic.clashes = source.clashes.clone();
        }
        if source.clashes.any() {
            let message = format!(
                "{function} gives no points where a native and a classic histogram have the same labels"
            );
            task.context.report.warn(WarningKind::NativeAndClassicHistograms, message);
        }
        sources.push(source);
    }
    labels.append(native_labels);
    (labels, sources)
}

pub(super) fn warn_of_bad_bounds(task: TaskContext<'_>, function: &str) {
    let message = format!("{function} ignored series whose `le` label is missing or not a number");
    task.context.report.warn(WarningKind::InvalidBucketBound, message);
}

/// The rows that have an `le` bound, each with that bound.
pub(super) fn buckets(input: &Matrix) -> Vec<(u32, f64)> {
    let Some(column) = input.labels.column(BOUND) else {
        return Vec::new();
    };
    // Each value in the dictionary is parsed once.
    let mut bounds = vec![None; column.dictionary.len()];
    let rows = (0..).zip(&column.codes).filter_map(|(row, &code)| {
        let parse = || column.dictionary.value(code).parse::<f64>().ok().filter(|bound| !bound.is_nan());
        let bound = *bounds[code as usize].get_or_insert_with(parse);
        Some((row, bound?))
    });
    rows.collect()
}

/// One result of one histogram.
struct HistogramFormula<'a> {
    task: TaskContext<'a>,
    counts: &'a [Row<'a>],
    bounds: &'a [f64],
    /// At each point: the quantile, or the lower limit of a fraction.
    parameters: &'a [f64],
    /// Set for a fraction.
    upper_limits: Option<&'a [f64]>,
    /// Set if there is a result only where the parameter has this value.
    only: Option<f64>,
}

impl HistogramFormula<'_> {
    fn write(&self, mut out: RowMut<'_>) {
        let has_vector_form = self.upper_limits.is_none() && self.only.is_none();
        let span = out.span();
        let mut buckets = Vec::new();
        let mut columns = Vec::new();
        let mut scratch = Vec::new();
        for word in span.words() {
            let part = span.in_word(word);
            let complete = self.counts.iter().fold(u64::MAX, |all, counts| all & counts.word(word));
            let mut remaining = self.counts.iter().fold(0, |any, counts| any | counts.word(word));
            if has_vector_form && complete != 0 {
                columns.clear();
                columns.extend(self.counts.iter().map(|counts| counts.within(part).values()));
                let (values, validity) = out.within(part).into_slices();
                let histogram = BucketColumns { bounds: self.bounds, counts: &columns };
                let quantiles = &self.parameters[part.points()];
                validity[0] = complete
                    & histogram.quantiles(self.task.context.backend, quantiles, values, &mut scratch);
                remaining &= !validity[0];
            }
            while remaining != 0 {
                let point = word * WORD + remaining.trailing_zeros() as usize;
                out.set(point, self.at(point, &mut buckets));
                remaining &= remaining - 1;
            }
        }
    }

    fn write_native(&self, native: MixedRow<'_>, out: &mut RowMut<'_>) {
        let mut has_nans = false;
        for (point, histogram) in native.histograms() {
            has_nans |= histogram.has_nan_observations();
            let result = |parameter| match self.upper_limits {
                Some(limits) => histogram.fraction(parameter, limits[point]),
                None => histogram.quantile(parameter),
            };
            out.set(point, self.parameter(point).map(result));
        }
        if has_nans {
            self.task.context.report.note(Note::NanObservations);
        }
    }

    /// `None` where this result has no point.
    fn parameter(&self, point: usize) -> Option<f64> {
        let parameter = self.parameters[point];
        self.only.is_none_or(|only| only.to_bits() == parameter.to_bits()).then_some(parameter)
    }

    /// The result at a point where some bucket has a count.
    fn at(&self, point: usize, buckets: &mut Vec<ClassicBucket>) -> Option<f64> {
        let parameter = self.parameter(point)?;
        let series = self.counts.iter().zip(self.bounds);
        buckets.clear();
        buckets.extend(
            series.filter_map(|(counts, &bound)| Some(ClassicBucket { bound, count: counts.get(point)? })),
        );
        Some(match self.upper_limits {
            Some(limits) => histogram_fraction(parameter, limits[point], buckets),
            None => histogram_quantile(self.task.dialect, parameter, buckets),
        })
    }
}

/// One of the result series that each histogram gives.
#[derive(Clone, Copy)]
struct Variant {
    /// The position of the parameter that it reads.
    parameter: usize,
    /// The quantile in its label, if it has one. It has points only where the parameter has this value.
    only: Option<f64>,
}

/// A function that writes its quantile to a label has a variant for each value of each parameter.
fn variants(histogram: &Histogram, parameters: &[Vec<f64>]) -> Vec<Variant> {
    if histogram.label.is_none() {
        return vec![Variant { parameter: 0, only: None }];
    }
    let mut variants = Vec::new();
    for (parameter, values) in parameters.iter().enumerate() {
        let distinct: BTreeSet<u64> = values.iter().map(|value| value.to_bits()).collect();
        for bits in distinct {
            variants.push(Variant { parameter, only: Some(f64::from_bits(bits)) });
        }
    }
    variants
}

/// As OpenMetrics writes a float: `1.0`, not `1`.
fn format_quantile(quantile: f64) -> String {
    let text = format_compact(quantile + 0.0);
    if quantile.is_finite() && !text.contains(['.', 'e']) { text + ".0" } else { text }
}
