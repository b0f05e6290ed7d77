//! Reading the batches of a [`Source`](crate::Source) as whole series.

use std::ops::Range;

use super::batch::Batch;
use super::seen::SeenSeries;
use crate::error::{Error, Result};
use crate::exec::context::Context;
use crate::labels::LabelTable;
use crate::series::{SeriesId, SeriesSet, SeriesSetBuilder};
use crate::storage::{Batches, ScanRequest};

/// Takes a batch, and tells how many of its samples it has read.
pub(in crate::exec) type ReadBatch<'a> = &'a mut dyn FnMut(Batch<'_>) -> Result<usize>;

/// Passes batches on, but holds the last series of each back, since the next batch may continue it.
pub(super) struct WholeSeries<'a> {
    context: Context<'a>,
    request: &'a ScanRequest<'a>,
    read: ReadBatch<'a>,
    held: Option<HeldSeries>,
    /// The series so far, if repeats are looked for.
    seen: Option<SeenSeries>,
    /// Whether a batch may continue the last series of the one before.
    splits_series: bool,
}

impl<'a> WholeSeries<'a> {
    pub(super) fn new(context: Context<'a>, request: &'a ScanRequest<'a>, read: ReadBatch<'a>) -> Self {
        Self { context, request, read, held: None, seen: None, splits_series: true }
    }

    /// Makes it refuse a series that comes a second time, which an aggregation would count twice.
    pub(super) fn of_host(self, splits_series: bool) -> Self {
        Self { seen: Some(SeenSeries::default()), splits_series, ..self }
    }

    pub(super) fn read(mut self, mut batches: Batches<'_>) -> Result<()> {
        let mut unit = None;
        let mut has_ended = false;
        while let Some(set) = batches.next().transpose()? {
            self.context.workers.check()?;
            if set.is_empty() {
                continue;
            }
            if has_ended {
                return Err(Error::input(
                    "source",
                    "it gave a batch after its `size_hint` said that none was left",
                ));
            }
            // An iterator that knows its length saves copying the last series.
            has_ended = batches.size_hint().1 == Some(0);
            let is_first = unit.is_none();
            if *unit.get_or_insert(set.unit()) != set.unit() {
                return Err(Error::input("source", "its batches have different time units"));
            }
            if is_first && has_ended {
                self.pass_on(&set, 0..set.len(), true)?;
            } else {
                self.take(&set, has_ended)?;
            }
        }
        self.release()
    }

    /// Takes one of several batches.
    fn take(&mut self, set: &SeriesSet, is_last: bool) -> Result<()> {
        let labels = set.label_table();
        let mut whole = 0..set.len();
        if let Some(held) = &mut self.held
            && held.labels.row(0).iter().eq(labels.row(0).iter())
        {
            held.extend(self.context, set, 0)?;
            whole.start = 1;
        }
        if whole.is_empty() {
            return Ok(());
        }
        self.release()?;
        if is_last || !self.splits_series {
            return self.pass_on(set, whole, false);
        }
        let last = whole.end - 1;
        self.pass_on(set, whole.start..last, false)?;
        let matchers = self.request.matchers();
        let is_selected =
            matchers.iter().all(|matcher| matcher.matches(labels.row(last).get(matcher.label())));
        if is_selected {
            let labels = labels.take(&[last as u32], |_| true);
            let held = self.held.insert(HeldSeries::new(labels, set));
            held.extend(self.context, set, last)?;
        }
        Ok(())
    }

    /// Passes on the series that is held back, if there is one.
    fn release(&mut self) -> Result<()> {
        match self.held.take() {
            Some(held) => self.pass_on(&held.samples.build()?, 0..1, false),
            None => Ok(()),
        }
    }

    fn pass_on(&mut self, set: &SeriesSet, series: Range<usize>, holds_all_series: bool) -> Result<()> {
        let times = self.request.times(set.unit());
        let rows = set.select(series, self.request.matchers(), &times);
        if !holds_all_series && let Some(seen) = &mut self.seen {
            let mut labels = rows.iter().map(|&row| set.label_table().row(row as usize));
            if let Some(labels) = labels.find(|&labels| !seen.insert(labels)) {
                let reason = format_args!(
                    "{labels} is in two batches; for series that are split by time, implement `Storage`"
                );
                return Err(Error::input("source", reason));
            }
        }
        (self.read)(Batch::of_set(set, rows, times, holds_all_series)).map(drop)
    }
}

/// A batch's last series, which the next batch may continue.
struct HeldSeries {
    labels: LabelTable,
    samples: SeriesSetBuilder,
    id: SeriesId,
    bytes: usize,
}

impl HeldSeries {
    fn new(labels: LabelTable, like: &SeriesSet) -> Self {
        let mut samples = SeriesSet::builder(like.unit());
        let id = samples.sorted_series(labels.row(0).iter());
        Self { labels, samples, id, bytes: 0 }
    }

    fn extend(&mut self, context: Context<'_>, set: &SeriesSet, series: usize) -> Result<()> {
        for run in set.mixed_runs(series) {
            self.samples.extend_mixed(self.id, run)?;
        }
        self.bytes += set.bytes_of(series);
        context.memory.fits(1, self.bytes)
    }
}
