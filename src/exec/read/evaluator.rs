//! Evaluating one rollup on the series of one batch.
//!
//! The series of one scrape target usually have the same timestamps. The samples in each window are then
//! found once for all of them, as *shared windows*.

use std::borrow::Cow;
use std::sync::OnceLock;
use std::sync::atomic::{AtomicUsize, Ordering};

use windrow_kernels::mixed::HistogramPoints;
use windrow_kernels::reduce::Accumulator;
use windrow_kernels::{Rollup, Samples, Scratch, SharedWindows};

use super::batch::{Batch, Cursor};
use super::kernel::Kernel;
use super::long_series::{evaluate_in_parts, evaluate_in_tiles, is_long};
use crate::error::Result;
use crate::exec::context::Context;
use crate::exec::fold::Block;
use crate::exec::resources::{MOST_TASK_WORK, Worker};
use crate::series::{RowMut, Sharing, Span};

/// Shared windows pay for themselves from this many series, and on grids of this many points.
const LEAST_SHARERS: u32 = 3;
const LEAST_SHARED_POINTS: usize = 16;

/// The most memory for the shared windows of one rollup. Beyond the caches they would gain little.
const MOST_SHARED_BYTES: usize = 64 << 20;

/// A series with fewer samples is done before the next has arrived, so memory is asked for further ahead.
const SHORT_SERIES: usize = 64;
const SHORT_PREFETCH_DISTANCE: usize = 16;

/// About how many numbers a histogram has. It serves only to share out work.
const NUMBERS_PER_HISTOGRAM: usize = 32;

pub(super) struct Evaluator<'a> {
    context: Context<'a>,
    batch: &'a Batch<'a>,
    pub(super) kernel: &'a Kernel,
    sharing: Cow<'a, Sharing>,
    /// For each column of timestamps: how many selected series have it, and its windows once one needs them.
    columns: Vec<(u32, OnceLock<Option<SharedWindows<'a>>>)>,
    shared_bytes: AtomicUsize,
}

impl<'a> Evaluator<'a> {
    pub(super) fn new(context: Context<'a>, batch: &'a Batch<'a>, kernel: &'a Kernel) -> Self {
        let sharing =
            if kernel.grid.points() >= LEAST_SHARED_POINTS { batch.sharing() } else { Cow::default() };
        let mut columns = Vec::new();
        if !sharing.owners.is_empty() {
            columns.resize_with(sharing.owners.len(), || (0, OnceLock::new()));
            for share in batch.rows.iter().filter_map(|&row| sharing.of(row)) {
                columns[share.column as usize].0 += 1;
            }
        }
        Self { context, batch, kernel, sharing, columns, shared_bytes: AtomicUsize::new(0) }
    }

    /// Where a series may have results. One that may be shared between threads gets the whole grid.
    #[inline]
    pub(super) fn span(&self, row: u32) -> Span {
        let (lifetime, samples) = self.batch.extent(row);
        let span = self.kernel.rollup.span(lifetime);
        Span::of(if samples + span.len() > MOST_TASK_WORK / 2 { 0..self.kernel.grid.points() } else { span })
    }

    /// Samples and points to get through for one series.
    pub(super) fn work_each(&self) -> usize {
        let sampled = self.batch.rows.iter().step_by(self.batch.rows.len() / 8 + 1);
        self.batch.samples_each() + sampled.map(|&row| self.weight(row, self.span(row))).max().unwrap_or(0)
    }

    /// About how many numbers the results of a series in `span` are.
    #[inline]
    pub(super) fn weight(&self, row: u32, span: Span) -> usize {
        span.len() * if self.batch.is_mixed(self.context, row) { NUMBERS_PER_HISTOGRAM } else { 1 }
    }

    /// The windows that a series shares with others, if that is worth it.
    #[inline]
    fn windows(&self, row: u32, scratch: &mut Scratch) -> Option<&SharedWindows<'a>> {
        let column = self.sharing.of(row)?.column as usize;
        let (sharers, windows) = &self.columns[column];
        let search = || {
            let room = MOST_SHARED_BYTES.min(self.context.memory.limit() / 8);
            if *sharers < LEAST_SHARERS || self.shared_bytes.load(Ordering::Relaxed) > room {
                return None;
            }
            let owner = self.batch.first_run(self.sharing.owners[column])?;
            // What fails here fails again when the series is evaluated on its own.
            let windows = self.kernel.rollup.share_windows(owner, scratch).ok()?;
            self.shared_bytes.fetch_add(windows.bytes(), Ordering::Relaxed);
            Some(windows)
        };
        windows.get_or_init(search).as_ref()
    }

    /// The windows that a series shares, if another has already needed them.
    #[inline]
    fn found_windows(&self, row: u32) -> Option<&SharedWindows<'a>> {
        self.columns[self.sharing.of(row)?.column as usize].1.get()?.as_ref()
    }

    /// Brings the places of these series and of their windows into the cache. A tight loop has many loads
    /// under way at once, whereas between two short evaluations each would be waited for alone.
    pub(super) fn load_places(&self, rows: impl Iterator<Item = u32> + Clone) {
        self.batch.load_places(rows.clone());
        if !self.columns.is_empty() {
            for windows in rows.filter_map(|row| self.found_windows(row)) {
                // Counting the bytes reads where the ranks and the factors are.
                std::hint::black_box(windows.bytes());
            }
        }
    }

    /// Evaluates the `rows` of a block's members, and adds each to `accumulator` while it is in the cache.
    pub(super) fn fold(
        &self,
        block: Block<'_>,
        rows: &[u32],
        accumulator: &mut Accumulator,
        worker: &mut Worker,
    ) -> Result<()> {
        let Self { context, batch, kernel, .. } = *self;
        let workers = context.workers;
        let distance = if batch.samples_each() < SHORT_SERIES { SHORT_PREFETCH_DISTANCE } else { 1 };
        let row_of = |&member: &u32| rows[member as usize];
        let onward = block.with_next(distance).iter().map(row_of);
        self.load_places(onward.clone());
        let mut ahead = onward.skip(distance);
        let uses_tiles = batch.has_long_series() && kernel.rollup.has_tiles();
        let mut cursor = batch.cursor(context, kernel.dialect, kernel.grid.points(), &mut worker.copies);
        let mut fold = kernel.rollup.fold(accumulator, &mut worker.scratch);
        for row in block.members().iter().map(row_of) {
            if let Some(ahead) = ahead.next()
                && let Some(following) = batch.first_run(ahead)
            {
                match self.found_windows(ahead) {
                    Some(windows) => fold.prefetch_shared(windows, &following),
                    None => fold.prefetch(&following),
                }
            }
            if batch.is_mixed(context, row) {
                worker.histograms.set_limit(context.memory.room());
                context.report.note(fold.add_mixed(cursor.mixed(row)?, &mut worker.histograms)?);
                context.memory.fits(1, fold.histogram_bytes())?;
                continue;
            }
            if uses_tiles && let Some(series) = batch.long_series(row) {
                fold.add_with(|rollup, out, _| {
                    evaluate_in_tiles(workers, rollup, &series, out)
                        .map(|samples| batch.count_as_read(samples))
                })?;
                continue;
            }
            let samples = cursor.samples(row)?;
            if is_long(workers, &samples, kernel.grid.points())
                && is_long(workers, &samples, self.span(row).len())
            {
                fold.add_with(|rollup, out, scratch| {
                    evaluate_in_parts(workers, rollup, samples, out, scratch)
                })?;
            } else if let Some(windows) = self.windows(row, &mut worker.search_scratch) {
                fold.add_shared(windows, samples)?;
            } else {
                fold.add(samples)?;
            }
        }
        Ok(fold.finish()?)
    }

    /// Writes the results of one series, whose `samples` are at hand.
    #[inline]
    fn write(&self, row: u32, samples: Samples<'_>, out: RowMut<'_>, scratch: &mut Scratch) -> Result<()> {
        let rollup = &self.kernel.rollup;
        let span = out.span();
        if self.is_split(&samples, span) {
            evaluate_in_parts(self.context.workers, rollup, samples, out.into_points(), scratch)
        } else if let Some(windows) = self.windows(row, scratch) {
            Ok(windows.evaluate_span(samples, span.start(), out.into_points(), scratch)?)
        } else {
            Ok(rollup.evaluate_span(samples, span.start(), out.into_points(), scratch)?)
        }
    }

    /// Whether threads share the work on a series that is written to `span`.
    #[inline]
    fn is_split(&self, samples: &Samples<'_>, span: Span) -> bool {
        span.len() == self.kernel.grid.points() && is_long(self.context.workers, samples, span.len())
    }
}

/// Writes the results of one series for each evaluator, at its [span](Evaluator::span) or a wider one.
/// All have the batch of the `cursor`. The `next` series is loaded meanwhile.
///
/// Each evaluator has its own `histograms`, which are replaced if the series is mixed, and else not touched.
#[inline]
pub(super) fn write_row<'o>(
    evaluators: &[Evaluator<'_>],
    [row, next]: [u32; 2],
    outputs: impl Iterator<Item = RowMut<'o>>,
    histograms: &mut [HistogramPoints],
    cursor: &mut Cursor<'_>,
    scratch: &mut Scratch,
) -> Result<()> {
    let Evaluator { context, batch, .. } = evaluators[0];
    if let Some(following) = batch.first_run(next) {
        match evaluators[0].found_windows(next) {
            Some(windows) => windows.prefetch(&following, scratch),
            None => scratch.prefetch(&following),
        }
    }
    let outputs = evaluators.iter().zip(outputs);
    if batch.is_mixed(context, row) {
        let samples = cursor.mixed(row)?;
        for ((Evaluator { kernel, .. }, out), histograms) in outputs.zip(histograms) {
            histograms.set_limit(context.memory.room());
            let first = out.span().start();
            context.report.note(kernel.rollup.evaluate_mixed_span(
                samples,
                first,
                out.into_points(),
                histograms,
                scratch,
            )?);
        }
        return Ok(());
    }
    if batch.has_long_series()
        && evaluators.iter().all(|evaluator| evaluator.kernel.rollup.has_tiles())
        && let Some(series) = batch.long_series(row)
    {
        let mut samples_read = 0;
        for (evaluator, out) in outputs {
            let samples =
                evaluate_in_tiles(context.workers, &evaluator.kernel.rollup, &series, out.into_points())?;
            samples_read = samples.max(samples_read);
        }
        batch.count_as_read(samples_read);
        return Ok(());
    }
    let samples = cursor.samples(row)?;
    // Several rollups of a series with timestamps of its own can at least share a search with each other.
    let shares_search = evaluators.len() > 1
        && evaluators.iter().all(|evaluator| {
            evaluator.windows(row, scratch).is_none()
                && !is_long(context.workers, &samples, evaluator.kernel.grid.points())
        });
    if shares_search {
        let spans =
            outputs.map(|(evaluator, out)| (&evaluator.kernel.rollup, out.span().start(), out.into_points()));
        return Ok(Rollup::evaluate_spans(samples, spans, scratch)?);
    }
    for (evaluator, out) in outputs {
        evaluator.write(row, samples, out, scratch)?;
    }
    Ok(())
}
