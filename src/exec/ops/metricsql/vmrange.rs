//! `prometheus_buckets`: from VictoriaMetrics's buckets, each with a count of its own, to cumulative ones.
//!
//! ```text
//! vmrange="1...2"  3          le="1" 0    le="2" 3
//! vmrange="4...8"  5    ─▶    le="4" 3    le="8" 8    le="+Inf" 8
//! ```

use hashbrown::HashMap;
use windrow_kernels::transform::{accumulate, has_observations};

use crate::error::Result;
use crate::exec::ops::histogram::BOUND;
use crate::exec::ops::task::TaskContext;
use crate::labels::{Groups, parse_number};
use crate::series::{Matrix, Row, RowBuffer, Span};

pub(super) const VMRANGE: &str = "vmrange";

/// A bound, and how it was spelled.
struct BucketBound<'a> {
    value: f64,
    text: &'a str,
}

impl<'a> BucketBound<'a> {
    fn parse(text: &'a str) -> Option<Self> {
        Some(Self { value: parse_number(text)?, text })
    }
}

struct RangeBucket<'a> {
    lower: BucketBound<'a>,
    upper: BucketBound<'a>,
    counts: Row<'a>,
}

impl<'a> RangeBucket<'a> {
    fn of(input: &'a Matrix, row: u32) -> Option<Self> {
        let (lower, upper) = input.labels.row(row as usize).get(VMRANGE).split_once("...")?;
        Some(Self {
            lower: BucketBound::parse(lower)?,
            upper: BucketBound::parse(upper)?,
            counts: input.row(row as usize),
        })
    }
}

pub(super) fn prometheus_buckets(task: TaskContext<'_>, input: &Matrix) -> Result<Matrix> {
    let has = |row: u32, name: &str| !input.labels.row(row as usize).get(name).is_empty();
    let mut classic = input.labels.all_rows();
    classic.retain(|&row| !has(row, VMRANGE) && has(row, BOUND));
    let mut result = task.take_rows(input, &classic, |_, _| u64::MAX)?;
    if task.is_per_point() {
        result.set_listing(classic.iter().map(|&row| input.listed(row as usize)));
    }

    let (rows, buckets): (Vec<u32>, Vec<RangeBucket<'_>>) =
        (0..input.len() as u32).filter_map(|row| Some((row, RangeBucket::of(input, row)?))).unzip();
    let is_shared = |name: &str| name != VMRANGE && name != BOUND;
    let histograms = Groups::of(&input.labels, &rows, is_shared);
    let labels = input.labels.take(&histograms.first_rows, is_shared);
    for (histogram, members) in histograms.members().iter().enumerate() {
        task.context.workers.check()?;
        let mut own: Vec<&RangeBucket<'_>> =
            members.iter().map(|&member| &buckets[member as usize]).collect();
        own.sort_by(|a, b| a.upper.value.total_cmp(&b.upper.value));
        for (bound, counts) in cumulative(task, &own)? {
            result.push(labels.row(histogram), Some((BOUND, bound)), counts.row(), None);
        }
    }
    Ok(result)
}

/// The `le` and the counts of each bucket that one histogram gives. Its `buckets` are in the order of their
/// bounds.
fn cumulative<'a>(task: TaskContext<'_>, buckets: &[&RangeBucket<'a>]) -> Result<Vec<(&'a str, RowBuffer)>> {
    // The results have no holes, so in a range query they cover all of it.
    let own_span = Span::around(buckets.iter().map(|bucket| bucket.counts.span()));
    let span = if task.is_per_point() { own_span } else { Span::of(0..task.grid.points()) };
    let mut results: Vec<(&str, RowBuffer)> = Vec::new();
    let mut positions = HashMap::new();
    let mut write = |bound: &'a str, first: usize, sums: &[f64]| {
        let position = *positions.entry(bound).or_insert(results.len());
        if position == results.len() {
            task.context.memory.reserve(2, Matrix::bytes_of_span(span))?;
            let mut counts = RowBuffer::default();
            counts.reset(span);
            results.push((bound, counts));
        }
        let (_, counts) = &mut results[position];
        counts.row_mut().set_from_nans(first, sums);
        Ok::<(), crate::Error>(())
    };
    let mut counts = Vec::new();
    let mut sums = Vec::new();
    for query in task.queries(span) {
        sums.clear();
        sums.resize(query.len(), 0.0);
        let mut previous_upper = None;
        for bucket in buckets {
            bucket.counts.to_nans(query.clone(), &mut counts);
            if !has_observations(&counts) {
                continue;
            }
            if bucket.lower.value != previous_upper.unwrap_or(0.0) {
                write(bucket.lower.text, query.start, &sums)?;
            }
            accumulate(&mut sums, &counts);
            write(bucket.upper.text, query.start, &sums)?;
            previous_upper = Some(bucket.upper.value);
        }
        if previous_upper.is_some_and(|last| last != f64::INFINITY) {
            write("+Inf", query.start, &sums)?;
        }
    }
    Ok(results)
}
