//! The functions of histograms whose buckets are series.

use windrow_kernels::pointwise::{ClassicBucket, format_compact};
use windrow_kernels::transform::{Buckets, Estimate, choose_buckets};

use super::vmrange::{VMRANGE, prometheus_buckets};
use crate::error::{Error, Result};
use crate::exec::ops::histogram::{BOUND, buckets, warn_of_bad_bounds};
use crate::exec::ops::parameters::warn_of_bad_quantiles;
use crate::exec::ops::task::TaskContext;
use crate::labels::{Groups, LabelTable, METRIC_NAME};
use crate::plan::BucketFunction;
use crate::series::{Matrix, Presence, Row, Span};

/// `label` tells the results of one histogram apart.
pub(super) fn apply(
    task: TaskContext<'_>,
    function: BucketFunction,
    input: &Matrix,
    parameters: &[Vec<f64>],
    label: Option<&String>,
) -> Result<Matrix> {
    if function == BucketFunction::Prometheus {
        return prometheus_buckets(task, input);
    }
    let has_ranges = input.labels.column(VMRANGE).is_some();
    let input = if has_ranges { &prometheus_buckets(task, input)? } else { input };
    let (labels, histograms) = histograms(task, function, input);
    // A bucket that has no value for a while may be part of its histogram in one query, and not in another.
    task.context.fall_back_if(|| has_ranges || histograms.iter().any(ClassicHistogram::has_uneven_holes));
    if function == BucketFunction::Limit {
        return limit(task, input, &histograms, &parameters[0]);
    }
    let label = label.filter(|label| !label.is_empty());
    let outputs = outputs(task, function, parameters, label.is_some())?;
    let bytes_per_output = histograms.iter().map(|histogram| Matrix::bytes_of_span(histogram.span)).sum();
    task.context.memory.fits(outputs.len(), bytes_per_output)?;
    // The result has a row for each output of the first histogram, then for each of the second, and so on.
    let origins: Vec<u32> =
        labels.all_rows().into_iter().flat_map(|row| std::iter::repeat_n(row, outputs.len())).collect();
    let mut labels = labels.take(&origins, |_| true);
    if let Some(label) = label {
        let value = |(row, output): (usize, &HistogramOutput)| {
            output.label.clone().unwrap_or_else(|| labels.row(row).get(label).to_owned())
        };
        let values: Vec<String> = (0..origins.len()).zip(outputs.iter().cycle()).map(value).collect();
        labels.set(label, values.into_iter());
    }

    let histogram_of = |row: usize| &histograms[row / outputs.len()];
    let result = task.context.map_rows(
        labels,
        task.grid,
        |row| histogram_of(row).span,
        |row, mut out| {
            let output = &outputs[row % outputs.len()];
            let mut buckets = Buckets::default();
            out.fill_with(|point| {
                histogram_of(row).read(point, &mut buckets);
                let value = output.of(function, &mut buckets, |nth| parameters[nth][point]);
                Some(value).filter(|value| !value.is_nan())
            });
            task.context.workers.check()
        },
    )?;
    Ok(task.list(result, || (0..origins.len()).map(|row| Presence::union(histogram_of(row).listed.iter()))))
}

/// One of the series that each histogram gives.
struct HistogramOutput {
    /// The position of its quantile among the parameters.
    parameter: usize,
    part: fn(Estimate) -> f64,
    label: Option<String>,
}

fn outputs(
    task: TaskContext<'_>,
    function: BucketFunction,
    parameters: &[Vec<f64>],
    has_label: bool,
) -> Result<Vec<HistogramOutput>> {
    let plain = || HistogramOutput { parameter: 0, part: |estimate| estimate.value, label: None };
    if matches!(function, BucketFunction::Quantile | BucketFunction::Quantiles) {
        warn_of_bad_quantiles(
            task.context,
            parameters.iter().flatten().copied().filter(|quantile| !quantile.is_nan()),
        );
    }
    match function {
        BucketFunction::Quantiles => {
            let of_quantile = |(parameter, values): (usize, &Vec<f64>)| HistogramOutput {
                parameter,
                label: Some(format_compact(values[0])),
                ..plain()
            };
            Ok(parameters.iter().enumerate().map(of_quantile).collect())
        }
        BucketFunction::Fraction if has_empty_interval(task, &parameters[0], &parameters[1]) => {
            Err(Error::Value("the lower limit of histogram_fraction must be below the upper one".to_owned()))
        }
        _ if has_label => Ok(vec![
            plain(),
            HistogramOutput { part: |estimate| estimate.lower, label: Some("lower".to_owned()), ..plain() },
            HistogramOutput { part: |estimate| estimate.upper, label: Some("upper".to_owned()), ..plain() },
        ]),
        _ => Ok(vec![plain()]),
    }
}

/// Whether `lower` is at least `upper` at the first point of some query.
fn has_empty_interval(task: TaskContext<'_>, lower: &[f64], upper: &[f64]) -> bool {
    task.queries(Span::of(0..task.grid.points())).any(|query| lower[query.start] >= upper[query.start])
}

impl HistogramOutput {
    fn of(&self, function: BucketFunction, buckets: &mut Buckets, parameter: impl Fn(usize) -> f64) -> f64 {
        match function {
            BucketFunction::Share => (self.part)(buckets.share(parameter(0))),
            BucketFunction::Fraction => buckets.fraction(parameter(0), parameter(1)),
            BucketFunction::Avg => {
                let (mean, _) = buckets.mean_and_variance();
                mean
            }
            BucketFunction::Stdvar | BucketFunction::Stddev => {
                let (_, variance) = buckets.mean_and_variance();
                if function == BucketFunction::Stddev { variance.sqrt() } else { variance }
            }
            _ => (self.part)(buckets.quantile(parameter(self.parameter))),
        }
    }
}

/// The buckets of one histogram, in the order of their bounds.
struct ClassicHistogram<'a> {
    rows: Vec<u32>,
    bounds: Vec<f64>,
    counts: Vec<Row<'a>>,
    /// In the per-point mode, the points at which each bucket is part of the histogram. Otherwise this is
    /// empty, and all buckets always are.
    listed: Vec<Presence>,
    /// Where it may have results.
    span: Span,
}

impl ClassicHistogram<'_> {
    /// The positions of the buckets that are part of it at a point.
    fn buckets_at(&self, point: usize) -> impl Iterator<Item = usize> {
        (0..self.rows.len()).filter(move |&nth| self.listed.get(nth).is_none_or(|listed| listed.has(point)))
    }

    fn read(&self, point: usize, buckets: &mut Buckets) {
        let bucket = |nth: usize| ClassicBucket {
            bound: self.bounds[nth],
            count: self.counts[nth].get(point).unwrap_or(f64::NAN),
        };
        buckets.0.clear();
        buckets.0.extend(self.buckets_at(point).map(bucket));
    }

    /// Whether some bucket has a hole where another has none. A lone bound counts as uneven too.
    fn has_uneven_holes(&self) -> bool {
        let differ_in =
            |word| self.counts.iter().any(|counts| counts.word(word) != self.counts[0].word(word));
        self.bounds.first() == self.bounds.last() || self.span.words().any(differ_in)
    }
}

/// The histograms of `input`, with a row of labels for each.
fn histograms<'a>(
    task: TaskContext<'_>,
    function: BucketFunction,
    input: &'a Matrix,
) -> (LabelTable, Vec<ClassicHistogram<'a>>) {
    let mut buckets = buckets(input);
    if buckets.len() < input.len() {
        warn_of_bad_bounds(task, function.name());
    }
    let is_shared = |name: &str| name != BOUND && (name != METRIC_NAME || function == BucketFunction::Limit);
    buckets.sort_by(|(_, a), (_, b)| a.total_cmp(b));
    let bucket_rows: Vec<u32> = buckets.iter().map(|&(row, _)| row).collect();
    let groups = Groups::of(&input.labels, &bucket_rows, is_shared);
    let histogram = |members: &[u32]| {
        let (rows, bounds): (Vec<u32>, Vec<f64>) =
            members.iter().map(|&member| buckets[member as usize]).unzip();
        let counts: Vec<Row<'a>> = rows.iter().map(|&row| input.row(row as usize)).collect();
        if task.is_per_point() {
            let listed: Vec<Presence> = rows.iter().map(|&row| input.listed(row as usize)).collect();
            let span = Span::around(listed.iter().map(Presence::span));
            return ClassicHistogram { rows, bounds, counts, listed, span };
        }
        // A share needs no count, and the holes of a lone bucket are not made zeros.
        let fills_holes = matches!(function, BucketFunction::Share | BucketFunction::Fraction)
            || bounds.first() == bounds.last();
        let span = if fills_holes || function == BucketFunction::Limit {
            input.whole_span()
        } else {
            Span::around(counts.iter().map(|counts| counts.span()))
        };
        ClassicHistogram { rows, bounds, counts, listed: Vec::new(), span }
    };
    (input.labels.take(&groups.first_rows, is_shared), groups.members().iter().map(histogram).collect())
}

/// `buckets_limit`.
fn limit(
    task: TaskContext<'_>,
    input: &Matrix,
    histograms: &[ClassicHistogram<'_>],
    limits: &[f64],
) -> Result<Matrix> {
    if let Some(limit) =
        task.queries(input.whole_span()).map(|query| limits[query.start]).find(|&limit| limit as usize == 0)
    {
        return Err(Error::Value(format!("buckets_limit needs a limit of at least 1, not {limit}")));
    }
    let mut rows = Vec::new();
    let mut kept = Vec::new();
    for histogram in histograms {
        let first = rows.len();
        rows.extend_from_slice(&histogram.rows);
        kept.resize(rows.len(), Presence::from_fn(histogram.span, |_| 0));
        let mut counts = vec![Vec::new(); histogram.rows.len()];
        for query in task.queries(histogram.span) {
            task.context.workers.check()?;
            let members: Vec<usize> = histogram.buckets_at(query.start).collect();
            task.context.memory.fits(members.len(), query.len() * size_of::<f64>())?;
            for &nth in &members {
                histogram.counts[nth].to_nans(query.clone(), &mut counts[nth]);
            }
            let own: Vec<&[f64]> = members.iter().map(|&nth| &counts[nth][..]).collect();
            for chosen in choose_buckets(&own, limits[query.start] as usize) {
                kept[first + members[chosen]].insert(query.clone());
            }
        }
    }
    let (rows, kept): (Vec<u32>, Vec<Presence>) =
        rows.into_iter().zip(kept).filter(|(_, kept)| kept.any()).unzip();
    let result = task.take_rows(input, &rows, |nth, word| kept[nth].word(word))?;
    Ok(task.list(result, || kept))
}
