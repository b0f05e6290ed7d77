//! Laying out the series of a finished builder as a set.

use std::sync::Arc;

use windrow_kernels::TimeUnit;

use super::copy::SampleCopy;
use super::pending::{OWN_COPY, PendingSeries, ValidatedSeries};
use super::set::{Run, SampleColumns, SampleSpan, SeriesEntry, SeriesSet, SetContent};
use super::sharing::Sharing;
use crate::error::Result;
use crate::labels::LabelTable;

/// A series with this many copied samples keeps their memory. Fewer are packed into one pair of columns with
/// those of other series, to be read in one stream.
const LEAST_UNPACKED_SAMPLES: usize = 1 << 12;

/// Validates the `series`, which have a row each in `labels`, and leaves out those without samples.
pub(super) fn assemble(
    series: Vec<PendingSeries>,
    labels: &LabelTable,
    mut columns: Vec<SampleColumns>,
    unit: TimeUnit,
) -> Result<SeriesSet> {
    let mut kept_rows = Vec::new();
    let mut entries = Vec::new();
    let mut spans = Vec::new();
    let mut more_runs = Vec::new();
    let mut mixed = Vec::new();
    // The packed copies get their position among the columns now, and go there once they are complete.
    let mut packed = SampleCopy::default();
    let packed_columns = columns.len() as u32;
    columns.push(into_columns(SampleCopy::default()));
    for (row, mut pending) in (0..).zip(series) {
        let Some(ValidatedSeries { facts, span, len }) = pending.finish(&columns, unit)? else {
            continue;
        };
        if pending.mixed.is_some() {
            mixed.resize(entries.len(), None);
            mixed.push(pending.mixed);
        }
        let (copy_columns, copy_start) = if pending.copies.values.len() < LEAST_UNPACKED_SAMPLES {
            let start = packed.values.len();
            packed.extend_from_slices(&pending.copies.timestamps, &pending.copies.values);
            (packed_columns, start)
        } else {
            columns.push(into_columns(pending.copies));
            (columns.len() as u32 - 1, 0)
        };
        let placed = |&run: &Run| match run.columns {
            OWN_COPY => Run { start: copy_start + run.start, columns: copy_columns, ..run },
            _ => run,
        };
        let first_run =
            pending.runs.first().map_or(Run { start: 0, len: 0, columns: packed_columns }, placed);
        let more_start = more_runs.len() as u32;
        more_runs.extend(pending.runs.iter().skip(1).map(placed));
        entries.push(SeriesEntry {
            run: first_run,
            more_runs: more_start..more_runs.len() as u32,
            len,
            facts,
        });
        spans.push(span);
        kept_rows.push(row);
    }
    columns[packed_columns as usize] = into_columns(packed);

    let span = spans.iter().copied().reduce(SampleSpan::hull);
    let labels = labels.take(&kept_rows, |_| true);
    let sample_count = entries.iter().map(|entry| entry.len as usize).sum();
    let sharing = find_shared_timestamps(&entries, &columns);
    let content =
        SetContent { labels, unit, columns, entries, spans, span, sample_count, more_runs, sharing, mixed };
    Ok(SeriesSet(Arc::new(content)))
}

/// Only series in one run, and with one sample per time, take part.
fn find_shared_timestamps(entries: &[SeriesEntry], columns: &[SampleColumns]) -> Sharing {
    Sharing::by_content(entries.len(), |series| {
        let SeriesEntry { run, more_runs, facts, .. } = &entries[series as usize];
        if !more_runs.is_empty() || facts.has_duplicates() {
            return &[];
        }
        let (timestamps, _) = columns[run.columns as usize].slices();
        &timestamps[run.rows()]
    })
}

fn into_columns(mut copy: SampleCopy) -> SampleColumns {
    copy.timestamps.shrink_to_fit();
    copy.values.shrink_to_fit();
    SampleColumns { timestamps: Arc::new(copy.timestamps), values: Arc::new(copy.values) }
}
